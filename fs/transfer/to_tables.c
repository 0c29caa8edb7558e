/* A transfer into a database, from its plan to its last commit. */
#include "transfer/increment.h"

static bool define(Worker *worker, void *item, GError **error)
{
    Unit *unit = item;
    const Options *options = worker->transfer->options;
    /* `before` may drop the table, and by then the snapshot may have been let go. */
    bool needed = unit_is_new(unit) || (options->before && !unit_input(unit)->path);
    bool only_adds_rows = worker->transfer->share && worker->transfer->share->piece;
    if (unit->skipped || !needed || only_adds_rows || !(options->create || unit->unfinished) ||
        unit_define(worker, unit, error))
        return true;
    g_prefix_error(error, "%s to %s: ", unit->origin, unit->label);
    return false;
}

static bool cut(Transfer *transfer, const GPtrArray *ordered, GError **error)
{
    for (guint i = 0; i < ordered->len; i++) {
        Unit *unit = ordered->pdata[i];
        bool grouped = (i && ((Unit *)ordered->pdata[i - 1])->group == unit->group) ||
                       (i + 1 < ordered->len && ((Unit *)ordered->pdata[i + 1])->group == unit->group);
        const Table *table = unit->exists ? unit->existing : unit->definition;
        if (!grouped && !(table && table_refers_to_itself(table)) &&
            !unit_cut_for_commits(transfer->workers, unit, error)) {
            g_prefix_error(error, "%s: ", unit->origin);
            return false;
        }
    }
    return true;
}

static bool run_together(Transfer *transfer, Step **steps, size_t count, GError **error)
{
    bool moves_rows = steps[0]->piece || (steps[0]->work == load_whole && steps[0]->units->len);
    return transfer->dealer && moves_rows ? steps_deal(transfer, steps, count, error)
                                          : crew_run(transfer, (void **)steps, count, step_run, error);
}

static bool run_steps(Transfer *transfer, const GPtrArray *steps, GError **error)
{
    Step **all = (Step **)steps->pdata;
    for (guint first = 0, end = 1; first < steps->len; first = end++) {
        while (end < steps->len && !all[first]->runs_alone && !all[end]->runs_alone &&
               all[end]->wave == all[first]->wave)
            end++;
        if (!run_together(transfer, all + first, end - first, error))
            return false;
    }
    return true;
}

/* A folder of data and definitions is a backup, whose rows have already been through their triggers. */
static void restore_without_triggers(Transfer *transfer)
{
    for (guint i = 0; i < transfer->inputs->len; i++)
        if (!((Input *)transfer->inputs->pdata[i])->ddl_path)
            return;
    if (transfer->is_set && !options_given(transfer->options, "triggers"))
        options_set(transfer->options, "triggers", "no", SCOPE_JOB, NULL);
}

static bool plan_and_load(Transfer *transfer, GError **error)
{
    const Options *options = transfer->options;
    if (transfer->dealer && transfer->target->driver->writer_locks_database)
        return fail(
            error, ERROR_DATA,
            "%s takes one writer at a time, so its load cannot be shared out; run the job on one host",
            transfer->target->name);
    restore_without_triggers(transfer);
    if (!terms_settle(transfer, error) || !survey_target(transfer, error) ||
        !increments_subscribe(transfer, error) || !transfer_begin(transfer, error) ||
        !crew_run(transfer, transfer->units->pdata, transfer->units->len, increment_plan, error) ||
        !crew_run(transfer, transfer->units->pdata, transfer->units->len, define, error))
        return false;
    for (size_t i = 0; i < transfer->worker_count; i++)
        worker_report(&transfer->workers[i], transfer->units->len == 1 ? unit_at(transfer, 0)->label : "");
    if (options->audit)
        return transfer_audit(transfer, error);
    bool deletes =
        mode_replaces(options->mode) || options->mode == MODE_SYNC || options->mode == MODE_CHANGES;
    g_autoptr(GPtrArray) ordered = units_order(transfer, options->commit != COMMIT_JOB && deletes);
    if (transfer->share)
        return share_load(transfer, ordered, error);
    if (options->dry_run)
        print_plan(transfer, ordered);
    if (options->dry_run && !print_strategies(transfer, ordered, error))
        return false;
    if (options->dry_run && options->limit == NO_COUNT)
        return true;
    if (options->commit == COMMIT_SHARD && !options->dry_run && !cut(transfer, ordered, error))
        return false;
    g_autoptr(GPtrArray) steps = steps_plan(transfer, ordered);
    if (transfer->dealer)
        return snapshot_export(transfer, error) && crew_add_writers(transfer, 1, error) &&
               run_steps(transfer, steps, error);
    if ((write_reads_again(options) || options->keep_spool) && !crew_drain(transfer, error))
        return false;
    if (options->keep_spool && !options->dry_run && !keep_files(transfer, error))
        return false;
    size_t writers = transfer->target->driver->writer_locks_database ? 1 : steps->len;
    return crew_add_writers(transfer, writers, error) && run_steps(transfer, steps, error);
}

bool transfer_to_tables(Transfer *transfer, GError **error)
{
    bool done = plan_and_load(transfer, error);
    crew_end(transfer);
    increments_acknowledge(transfer);
    return done;
}
