/* Opens a `from` without a target: for a pipe's reader, or for a step that names another source. */
#include "transfer/origin.h"

#include "copy/batch_spool.h"

static void pass_log(Observer *observer, const char *subject, const char *text)
{
    Observer *outer = ((Origin *)observer)->outer;
    outer->log(outer, subject, text);
}

static void pass_leaving_out(Observer *observer, const char *what)
{
    Observer *outer = ((Origin *)observer)->outer;
    outer->leave_out(outer, what);
}

static void pass_reject(Observer *observer, const char *subject, const Reject *reject)
{
    Observer *outer = ((Origin *)observer)->outer;
    outer->reject(outer, subject, reject);
}

void origin_free(Origin *origin)
{
    if (!origin)
        return;
    transfer_clear(&origin->transfer);
    spool_free(origin->spool);
    shape_free(origin->shape);
    g_free(origin);
}

static bool take_sample(Transfer *transfer, int64_t rows, GError **error)
{
    g_autofree char *text = g_strdup_printf("limit %" G_GINT64_FORMAT, rows);
    transfer->recipe = transfer->recipe ? transfer->recipe : recipe_new();
    GPtrArray *instructions = transfer->recipe->instructions;
    if (!recipe_add(transfer->recipe, text, "the sample", error))
        return false;
    g_ptr_array_insert(instructions, 0, g_ptr_array_steal_index(instructions, instructions->len - 1));
    transfer->recipe->is_trial = true;
    return true;
}

static bool gather(Origin *origin, GError **error)
{
    Transfer *transfer = &origin->transfer;
    g_autoptr(GHashTable) by_label = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < transfer->inputs->len; i++)
        if (!(origin->unit = unit_gather(transfer, by_label, "", transfer->inputs->pdata[i], true, error)))
            return false;
    return true;
}

/* Shards would each count max_errors apart, and would scan for what an index finds. */
static bool cut(Origin *origin, GError **error)
{
    Worker *worker = origin->transfer.workers;
    Input *input = unit_input(origin->unit);
    Piece *whole = origin->unit->pieces->pdata[0];
    if (!input_estimate(worker, input, error) || !piece_source(worker, whole, error))
        return false;
    size_t wanted = shards_for(input->estimated_bytes, input->options);
    return wanted < 2 || program_narrowing(whole->program)->matches->len ||
           unit_cut_by_driver(worker, origin->unit, wanted, error);
}

/* NOLINTBEGIN(misc-no-recursion): it goes as deep as pipes read pipes, and a cycle has been refused */
Origin *origin_open(const Surroundings *around, const Options *keys, OriginTerms terms, GError **error)
{
    g_autoptr(Origin) origin = g_new0(Origin, 1);
    Transfer *transfer = &origin->transfer;
    *origin = (Origin){{pass_log, pass_leaving_out, pass_reject}, .outer = terms.observer};
    transfer_init(transfer, around, &origin->observer, terms.cancel);
    if (!transfer_unfold(transfer, keys, error) ||
        (terms.sample != NO_COUNT && !take_sample(transfer, terms.sample, error)))
        return NULL;
    keys_join_batch(transfer->unfolded, keys->batch_id);
    transfer->options = options_copy(transfer->keys);
    if (!transfer_find_inputs(transfer, error) || !gather(origin, error) ||
        !transfer_open_sides(transfer, terms.side_sample, error))
        return NULL;
    const Input *input = unit_input(origin->unit);
    bool in_shards = terms.in_shards && transfer->inputs->len == 1 && input->relation.table.name &&
                     !input->options->max_errors && !recipe_find(transfer->recipe, STEP_NEEDS_ALL);
    return crew_begin(transfer, in_shards ? crew_wanted(transfer) : 1, error) &&
                   (!in_shards || cut(origin, error))
               ? g_steal_pointer(&origin)
               : NULL;
}

static RowSource *open_spooled(Feed *feed, G_GNUC_UNUSED const Table *target, G_GNUC_UNUSED GError **error)
{
    const Origin *origin = (Origin *)(void *)((char *)feed - offsetof(Origin, spooled));
    return batch_spool_source_new(origin->spool, origin->shape);
}

/* Rows go to a spool at once, since nothing may queue for a connection while it holds one, and the other
 * source has its own rules for bad rows. Fields get types if the two sources may spell them differently. */
static Feed *settle_side(Origin *origin, const Options *reader, GError **error)
{
    Transfer *transfer = &origin->transfer;
    const Input *input = unit_input(origin->unit);
    Feed *feed = unit_feed(transfer->workers, origin->unit, error);
    g_autoptr(Table) table = NULL;
    g_auto(Mapping) mapping = {.rows = feed ? feed->open(feed, NULL, error) : NULL};
    if (!mapping.rows)
        return NULL;
    if (input->path && (feed->decimal_in_doubt || options_respell_values(input->options) ||
                        options_respell_values(reader))) {
        mapping_clear(&mapping);
        if (!feed_open_typed(transfer->workers, input, feed, &mapping, &table, error))
            return NULL;
    }
    origin->shape = shape_copy(mapping.shape ? mapping.shape : mapping.rows->shape);
    if (input->is_range)
        return feed;
    if (!(origin->spool = spool_new(transfer->around->spools, error)))
        return NULL;
    g_autoptr(RowSink) sink = batch_spool_sink_new(origin->spool);
    UnitRejects rejects = unit_rejects(transfer, origin->unit);
    Pump pump = {mapping.rows,      {mapping.conform},          sink,         pump_usual_helpers(),
                 &transfer->cancel, transfer->keys->max_errors, &rejects.sink};
    bool done = pump_run(&pump, error);
    if (pump.rejected)
        transfer_log(transfer, input->label, "%" G_GUINT64_FORMAT " bad rows were set aside in rejects.jsonl",
                     pump.rejected);
    mapping_clear(&mapping);
    g_ptr_array_set_size(transfer->units, 0);
    crew_end(transfer);
    origin->spooled = (Feed){.open = open_spooled};
    return done ? &origin->spooled : NULL;
}

static bool open_side(Transfer *transfer, Instruction *instruction, int64_t sample, GError **error)
{
    g_autofree char *text = step_side(instruction->text);
    g_autoptr(Options) keys = options_new();
    for (guint i = 0; i < transfer->keys->given->len; i++) {
        const char *pair = transfer->keys->given->pdata[i];
        if (g_str_has_prefix(pair, "param.") || g_str_has_prefix(pair, "source=") ||
            g_str_has_prefix(pair, "lock_timeout="))
            options_set_pair(keys, pair, SCOPE_JOB, NULL);
    }
    if (!text)
        return fail(error, ERROR_DATA, "write it as: %s %s", instruction->kind->verb,
                    instruction->kind->form);
    options_set(keys, "from", text, SCOPE_JOB, NULL);
    keys_join_batch(keys, transfer->keys->batch_id);
    Origin *side = origin_open(transfer->around, keys,
                               (OriginTerms){transfer->observer, &transfer->cancel, sample, sample}, error);
    if (!side)
        return false;
    g_ptr_array_add(transfer->sides, side);
    instruction->side = settle_side(side, transfer->recipe->options, error);
    instruction->side_shape = side->shape;
    instruction->side_may_be_longer = g_str_has_prefix(text, RANGE_PREFIX);
    return instruction->side != NULL;
}

bool transfer_open_sides(Transfer *transfer, int64_t sample, GError **error)
{
    for (guint i = 0; transfer->recipe && i < transfer->recipe->instructions->len; i++) {
        Instruction *instruction = transfer->recipe->instructions->pdata[i];
        if (instruction->kind->traits & STEP_HAS_SIDE && !open_side(transfer, instruction, sample, error)) {
            instruction_blame(instruction, error);
            return false;
        }
    }
    return true;
}
/* NOLINTEND(misc-no-recursion) */
