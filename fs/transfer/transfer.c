#include "catalog/place.h"
#include "transfer/increment.h"
#include "transfer/origin.h"

void transfer_init(Transfer *transfer, const Surroundings *around, Observer *observer, Cancel *cancel)
{
    *transfer = (Transfer){around,
                           .observer = observer,
                           {.parent = cancel},
                           counter_for(observer),
                           .sides = g_ptr_array_new_with_free_func((GDestroyNotify)origin_free),
                           .inputs = g_ptr_array_new_with_free_func((GDestroyNotify)input_free),
                           .globs_used = g_hash_table_new(g_str_hash, g_str_equal),
                           .passed_over = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           .schemas = g_ptr_array_new_with_free_func(g_free),
                           .new_schemas = g_ptr_array_new_with_free_func(g_free),
                           .units = g_ptr_array_new_with_free_func((GDestroyNotify)unit_free),
                           .present = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                           .committing = PTHREAD_MUTEX_INITIALIZER};
}

void transfer_clear(Transfer *transfer)
{
    g_ptr_array_unref(transfer->units);
    crew_end(transfer);
    g_ptr_array_unref(transfer->sides);
    recipe_free(transfer->recipe);
    options_free(transfer->unfolded);
    g_free(transfer->pipe_name);
    g_free(transfer->from_place);
    g_ptr_array_unref(transfer->inputs);
    g_ptr_array_unref(transfer->schemas);
    g_ptr_array_unref(transfer->new_schemas);
    g_hash_table_unref(transfer->present);
    g_hash_table_unref(transfer->globs_used);
    g_hash_table_unref(transfer->passed_over);
    store_free(transfer->origin_store);
    store_free(transfer->target_store);
    options_free(transfer->options);
    share_free(transfer->share);
    g_free(transfer->snapshot);
    g_free(transfer->strategy);
    table_name_clear(&transfer->error_table);
}

static bool estimate(Worker *worker, void *item, GError **error)
{
    const Unit *unit = item;
    for (guint i = 0; !unit->skipped && i < unit->inputs->len; i++)
        if (!input_estimate(worker, unit->inputs->pdata[i], error)) {
            g_prefix_error(error, "%s: ", ((Input *)unit->inputs->pdata[i])->label);
            return false;
        }
    return true;
}

static void record_units(Transfer *transfer)
{
    g_autofree Tally *tallies = g_new(Tally, transfer->units->len);
    for (guint i = 0; i < transfer->units->len; i++) {
        Unit *unit = unit_at(transfer, i);
        unit->tally.mode = unit_mode(transfer, unit);
        tallies[i] = unit->tally;
    }
    transfer->observer->record(transfer->observer, tallies, transfer->units->len);
    for (guint i = 0; i < transfer->units->len; i++)
        if (unit_at(transfer, i)->skipped && !transfer->share)
            unit_settle(transfer, unit_at(transfer, i), "skipped", g_strdup("an earlier run committed it"));
}

bool transfer_begin(Transfer *transfer, GError **error)
{
    const Options *options = transfer->options;
    bool in_shards = transfer->target ? options->commit == COMMIT_SHARD : options->split == SPLIT_SHARD;
    record_units(transfer);
    return crew_begin(transfer, MIN(crew_wanted(transfer), in_shards ? MAX_WORKERS : transfer->inputs->len),
                      error) &&
           (options->compare || options->audit || transfer->share || list_left_out(transfer, error)) &&
           crew_run(transfer, transfer->units->pdata, transfer->units->len, estimate, error);
}

static int compare_labels(const void *a, const void *b)
{
    return strverscmp((*(Input *const *)a)->label, (*(Input *const *)b)->label);
}

static void add_range(Transfer *transfer, const Location *from)
{
    Input *input = input_add(transfer, transfer->keys->from, NULL, NULL);
    input->name.name = g_strdup("range");
    input->is_range = true;
    input->range = from->range;
    input->range.count = MIN(input->range.count, (uint64_t)input->options->limit);
}

/* Whatever a pipe reads, it is one plain table, and has the pipe's name. */
static void name_after_pipe(Transfer *transfer)
{
    for (guint i = 0; i < transfer->inputs->len; i++) {
        Input *input = transfer->inputs->pdata[i];
        table_name_clear(&input->name);
        input->name.name = g_strdup(transfer->pipe_name);
        input->keeps_schema = false;
    }
    g_ptr_array_set_size(transfer->schemas, 0);
    transfer->is_set = false;
}

static bool find_inputs(Transfer *transfer, GError **error)
{
    g_auto(Location) from = {0};
    if (!location_parse(transfer->around, "from", transfer->keys->from, &from, error))
        return false;
    transfer->copies_bytes &= from.files != NULL;
    if (from.is_range)
        add_range(transfer, &from);
    else if (!(from.path ? inputs_find_tables : inputs_find_files)(transfer, &from, error))
        return false;
    if (from.path)
        g_ptr_array_sort(transfer->inputs, compare_labels);
    return transfer_check_inputs(transfer, error);
}

bool transfer_find_inputs(Transfer *transfer, GError **error)
{
    if (!find_inputs(transfer, error)) {
        if (transfer->from_place)
            g_prefix_error(error, "%s: ", transfer->from_place);
        return false;
    }
    if (transfer->pipe_name)
        name_after_pipe(transfer);
    if (transfer->recipe) {
        transfer->recipe->options = ((Input *)transfer->inputs->pdata[0])->options;
        transfer->recipe->spools = transfer->around->spools;
        transfer->recipe->cancel = &transfer->cancel;
    }
    return true;
}

/* Documents keep their own types wherever they can. */
static void choose_documents(const Transfer *transfer)
{
    for (guint u = 0; u < transfer->units->len; u++) {
        const Unit *unit = unit_at(transfer, u);
        for (guint i = 0; i < unit->inputs->len; i++)
            ((Input *)unit->inputs->pdata[i])->options->as_documents =
                unit->path ? unit->type.format && !unit->type.format->delimiter
                           : transfer->target->driver->keeps_documents;
    }
}

static bool perform(Transfer *transfer, const Options *given, Role role, GError **error)
{
    g_auto(Location) to = {0};
    const Surroundings *around = transfer->around;
    if (!transfer_check(around, given, true, error) || !transfer_unfold(transfer, given, error))
        return false;
    const Options *keys = transfer->keys;
    if (!transfer_check(around, keys, true, error) ||
        (keys->to && !location_parse(around, "to", keys->to, &to, error)))
        return false;
    transfer->options = to.source ? options_copy(to.source->options) : options_new();
    transfer->dealer = keys->compare || keys->dry_run || keys->audit ? NULL : role.dealer;
    transfer->target = to.source;
    const char *strict = transfer->options->strict ? "yes" : "no";
    options_overlay(transfer->options, keys);
    /* A pipe may let its steps round, but not the load. */
    if (options_given(keys, "strict") && !options_given(given, "strict"))
        options_set(transfer->options, "strict", strict, SCOPE_JOB, NULL);
    if (to.path)
        options_overlay(transfer->options, to.path->options);
    transfer->copies_bytes = to.files && !transfer->recipe && !keys_concern_rows(keys);
    if ((to.files && !target_look_at_files(transfer, &to, error)) || !transfer_find_inputs(transfer, error) ||
        !transfer_enter_batch(transfer, role.share, error) || !transfer_open_sides(transfer, NO_COUNT, error))
        return false;
    if (!keys->to)
        return transfer_audit_origin(transfer, error);
    if (!(to.path ? units_aim_at_tables : units_aim_at_files)(transfer, &to, error))
        return false;
    if (!transfer->recipe)
        choose_documents(transfer);
    for (guint i = 0; transfer->dealer && i < transfer->units->len; i++)
        unit_at(transfer, i)->signature = unit_sign(transfer, unit_at(transfer, i));
    if (role.share && !share_take(transfer, role.share, error))
        return false;
    if (keys->compare)
        return transfer_compare(transfer, error);
    return to.path ? transfer_to_tables(transfer, error) : transfer_to_files(transfer, error);
}

bool transfer_run(const Surroundings *around, const Options *given, Role role, Observer *observer,
                  Cancel *cancel, GError **error)
{
    Transfer transfer;
    transfer_init(&transfer, around, observer, cancel);
    bool done = perform(&transfer, given, role, error);
    transfer_clear(&transfer);
    batch_conclude(transfer.batch, observer, done ? NULL : *error);
    return done;
}
