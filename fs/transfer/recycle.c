/* Rows from an error table go in front of the input, so that they are read and judged just as it is. */
#include "copy/batch_spool.h"
#include "transfer/increment.h"

typedef struct {
    Feed feed;
    Feed *input;
    Shape *shape;
    Spool *spool;
    uint64_t count;
} RecycledFeed;

/* The recycled rows have the ids from 1 to their count, and so the only batches without a line_base. */
typedef struct {
    RowSource source;
    RowSource *earlier; /* until its end */
    RowSource *input;
    uint64_t count;
} RecycledRows;

static Fetch fetch_rows(RowSource *source, Batch *batch, GError **error)
{
    RecycledRows *self = (RecycledRows *)source;
    Fetch outcome = self->earlier ? self->earlier->fetch(self->earlier, batch, error) : FETCH_END;
    if (outcome == FETCH_MORE)
        return self->earlier->decode(self->earlier, batch, error) ? FETCH_MORE : FETCH_FAILED;
    if (outcome == FETCH_FAILED)
        return outcome;
    g_clear_pointer(&self->earlier, row_source_free);
    outcome = self->input->fetch(self->input, batch, error);
    batch->line_base += self->count;
    return outcome;
}

static bool decode_rows(const RowSource *source, Batch *batch, GError **error)
{
    const RowSource *input = ((const RecycledRows *)source)->input;
    return !batch->line_base || !input->decode || input->decode(input, batch, error);
}

static void free_rows(RowSource *source)
{
    row_source_free(((RecycledRows *)source)->earlier);
    row_source_free(((RecycledRows *)source)->input);
    g_free(source);
}

static RowSource *open_rows(Feed *feed, const Table *target, GError **error)
{
    const RecycledFeed *self = (RecycledFeed *)feed;
    RowSource *input = self->input->open(self->input, target, error);
    if (!input)
        return NULL;
    feed->decimal_in_doubt = self->input->decimal_in_doubt;
    RecycledRows rows = {
        {input->shape, input->unit, fetch_rows, decode_rows, free_rows, input->one_at_a_time},
        batch_spool_source_new(self->spool, self->shape),
        input,
        self->count};
    return g_memdup2(&rows, sizeof rows);
}

static void free_feed(Feed *feed)
{
    shape_free(((RecycledFeed *)feed)->shape);
    spool_free(((RecycledFeed *)feed)->spool);
    g_free(feed);
}

typedef struct {
    RowSink sink;
    RecycledFeed *feed;
    RowSink *spooler;
    Batch *parsed;
} Parser;

static bool parse_rows(RowSink *sink, Batch *batch, GError **error)
{
    Parser *self = (Parser *)sink;
    batch_reset(self->parsed);
    for (size_t r = 0; r < batch->rows; r++) {
        g_autofree char *row = value_to_string(&batch_row(batch, r)[0]);
        g_autofree char *kinds = value_to_string(&batch_row(batch, r)[1]);
        if (!reject_parse(row, kinds, self->feed->shape, self->parsed, error))
            return false;
        batch_keep_row(self->parsed, ++self->feed->count);
    }
    return self->spooler->encode(self->spooler, self->parsed, error) &&
           self->spooler->write(self->spooler, self->parsed, error);
}

/* Another job's rows are taken only if it spelled values as this one does. */
static const char OURS_SQL[] = "target = :target AND \"rule\" NOT IN ('" RULE_FORMAT "', '" RULE_STEP
                               "') AND coalesce(spelling, '') <> '" AUDIT_SPELLING
                               "' AND (spelling = :spelling OR substr(run, 1, length(:job)) = :job)";

static bool take_rows(Worker *worker, RecycledFeed *feed, GError **error)
{
    const Transfer *transfer = worker->transfer;
    Connection *db = worker->writer.db;
    g_autoptr(Options) options = options_new();
    options_set(options, "columns", "row,kinds", SCOPE_JOB, NULL);
    options_set(options, "where", OURS_SQL, SCOPE_JOB, NULL);
    g_autoptr(Reading) reading =
        reading_within(db, &(Relation){transfer->target, transfer->error_table}, options, error);
    g_autoptr(RowSource) rows = reading ? db->driver->read(db, &reading->selection, NULL, error) : NULL;
    g_autoptr(RowSink) spooler = batch_spool_sink_new(feed->spool);
    g_autoptr(Batch) parsed = batch_new(feed->shape->count);
    Parser parser = {{.write = parse_rows}, feed, spooler, parsed};
    Pump pump = {rows, {NULL}, &parser.sink, 0, db->cancel};
    return rows && pump_run(&pump, error) &&
           db_run(db, error, "DELETE FROM %T WHERE %s", &transfer->error_table, OURS_SQL);
}

static bool take_units_rows(Worker *worker, const Unit *unit, RecycledFeed *feed, GError **error)
{
    const Transfer *transfer = worker->transfer;
    Connection *db = worker->writer.db;
    g_autofree char *job = g_strconcat(transfer->around->job, "/", NULL);
    g_autofree char *spelling = options_list_spelling(unit_input(unit)->options);
    g_autoptr(Options) parameters = options_new();
    options_set(parameters, "param.target", unit->label, SCOPE_JOB, NULL);
    options_set(parameters, "param.job", job, SCOPE_JOB, NULL);
    options_set(parameters, "param.spelling", spelling, SCOPE_JOB, NULL);
    const Options *own = db->parameters;
    db->parameters = parameters;
    bool done = db->driver->lock_table(db, &transfer->error_table, MODE_UPSERT, error) &&
                take_rows(worker, feed, error);
    db->parameters = own;
    if (!done)
        g_prefix_error(error, "recycle: ");
    return done;
}

Feed *recycled_feed_new(Worker *worker, const Unit *unit, const TableWrite *write, uint64_t *count,
                        GError **error)
{
    Feed *input = write->feed;
    RecycledFeed *self = g_new(RecycledFeed, 1);
    *self = (RecycledFeed){{.open = open_rows, .free = free_feed, .shape = input->shape}, input};
    g_autoptr(Feed) feed = &self->feed;
    g_autoptr(RowSource) rows = input->open(input, write->table, error);
    if (!rows || !(self->spool = spool_new(worker->transfer->around->spools, error)))
        return NULL;
    self->shape = shape_copy(rows->shape);
    if (mode_replaces(write->mode) && !write->table->shape->key)
        return fail_null(
            error, ERROR_DATA,
            "recycle=yes could repeat a row of the input, since the table has no primary key; add "
            "one, or use mode=append");
    if (!take_units_rows(worker, unit, self, error) || !self->count)
        return NULL;
    if (mode_has_strategy(write->mode) && !write->terms.is_partial && !write->touched) {
        transfer_log(worker->transfer, unit->label,
                     "dropping %" G_GUINT64_FORMAT " rows of the error table, since the input is complete",
                     self->count);
        return NULL;
    }
    *count = self->count;
    transfer_log(worker->transfer, unit->label, "trying %" G_GUINT64_FORMAT " rows of the error table again",
                 *count);
    return g_steal_pointer(&feed);
}
