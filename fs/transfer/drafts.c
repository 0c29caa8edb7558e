/* Writes a feed as drafts of files. */
#include "steps/conform.h"
#include "steps/present.h"
#include "transfer/plan.h"

bool options_respell_values(const Options *options)
{
    return options->decimal || options->thousands || options->date_format || options->timestamp_format ||
           options->timestamptz_format;
}

bool feed_open_typed(Worker *worker, const Input *input, Feed *feed, Mapping *mapping, Table **table,
                     GError **error)
{
    return (*table = feed->propose(feed, &FILE_VALUES, error)) &&
           mapping_open(mapping, feed, *table, &FILE_VALUES, MODE_REPLACE, input->options, worker->notes,
                        error);
}

/* Between files, values pass as they are, unless the result must tell numbers from text or respell them. */
bool feed_open_for_file(Worker *worker, const Input *input, Feed *feed, FileType type, Mapping *mapping,
                        Table **table, GError **error)
{
    if (input->path && ((input->type.format->delimiter && !type.format->delimiter) ||
                        options_respell_values(input->options)))
        return feed_open_typed(worker, input, feed, mapping, table, error);
    return (mapping->rows = feed->open(feed, NULL, error)) != NULL;
}

static Options *options_for_writing(const Transfer *transfer, const Input *input)
{
    static const char *const KEPT[] = {"split_rows", "split_bytes", "spreadsheet"};
    if (!input->path)
        return options_copy(input->options);
    /* The keys on spelling describe the files that are read. */
    Options *options = options_new();
    for (size_t i = 0; i < G_N_ELEMENTS(KEPT); i++)
        if (options_given(transfer->keys, KEPT[i]))
            options_set(options, KEPT[i], options_given(transfer->keys, KEPT[i]), SCOPE_JOB, NULL);
    return options;
}

static bool check_read_back(Worker *worker, const DraftJob *job, const Shape *shape, const Checksum *sent,
                            GError **error)
{
    Checksum read = {0};
    g_autoptr(GPtrArray) locations = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < job->drafts->len; i++)
        g_ptr_array_add(locations, shipment_draft_location(job->drafts->pdata[i]));
    if (!sum_files(worker, job->unit, locations, job->type, shape, &read, error)) {
        g_prefix_error(error, "validation failed: the file cannot be read back: ");
        return false;
    }
    return (read.sum == sent->sum && read.rows == sent->rows) ||
           fail(error, ERROR_DATA,
                "validation failed: the file does not read back as the rows that were written; look at the "
                "keys "
                "on spelling, or use format=jsonl");
}

bool write_drafts(Worker *worker, const DraftJob *job, Feed *feed, Tally *added, GError **error)
{
    Transfer *transfer = worker->transfer;
    const Input *input = unit_input(job->unit);
    g_autoptr(Table) table = NULL;
    g_auto(Mapping) mapping = {0};
    service_batch_tell(transfer->batch, "writing", job->path);
    if (!feed_open_for_file(worker, input, feed, job->type, &mapping, &table, error))
        return false;
    const Shape *shape = mapping.shape ? mapping.shape : mapping.rows->shape;
    g_autoptr(Options) options = options_for_writing(transfer, input);
    g_autoptr(Shape) read_as = job->is_result && transfer->options->validate == VALIDATE_CHECKSUM
                                   ? checksum_shape(shape, shape)
                                   : NULL;
    Checksum sent = {0};
    g_autoptr(RowStep) sum = read_as ? checksum_step_new(read_as, &sent) : NULL;
    g_autoptr(RowStep) present = present_step_new(shape, options, job->type.format->delimiter);
    g_autoptr(RowSink) sink = draft_sink_new(&(DraftPlan){transfer->target_store, job->path, job->first_part,
                                                          job->type, shape, options, job->drafts});
    UnitRejects rejects = unit_rejects(transfer, job->unit);
    Pump pump = {mapping.rows,
                 {mapping.conform, sum, present, job->is_result ? &transfer->counter.step : NULL},
                 sink,
                 pump_usual_helpers(),
                 &transfer->cancel,
                 input->options->max_errors,
                 &rejects.sink};
    if (!pump_run(&pump, error))
        return false;
    *added = (Tally){.read = pump.rows + pump.rejected,
                     .loaded = pump.rows,
                     .rejected = pump.rejected,
                     .has_checksum = sum != NULL,
                     .checksum = sent.sum};
    return !sum || check_read_back(worker, job, shape, &sent, error);
}

bool copy_verbatim(Transfer *transfer, Unit *unit, GPtrArray *drafts, GError **error)
{
    const Input *input = unit_input(unit);
    g_autoptr(ByteSource) bytes = store_read(transfer->origin_store, input->path, &input->info, error);
    g_autoptr(ByteSink) draft = bytes ? store_write(transfer->target_store, unit->path, drafts, error) : NULL;
    unit->tally.detail = "copied as bytes";
    return draft && bytes_copy(bytes, draft, error);
}
