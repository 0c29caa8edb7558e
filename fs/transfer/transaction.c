/* What every transaction on the target does around its own work. */
#include "catalog/listing.h"
#include "transfer/increment.h"

static bool run_hook(Connection *db, const char *key, const char *statements, GError **error)
{
    if (!statements || db->driver->execute(db, statements, error))
        return true;
    g_prefix_error(error, "%s: ", key);
    return false;
}

bool create_new_schemas(const Transfer *transfer, Connection *db, GError **error)
{
    for (guint i = 0; i < transfer->new_schemas->len; i++) {
        const char *name = transfer->new_schemas->pdata[i];
        transfer_log(transfer, transfer->target->name, "making the new schema \"%s\"", name);
        if (!db->driver->create_schema(db, name, error))
            return false;
    }
    return true;
}

static bool open_job(Transfer *transfer, Connection *db, GError **error)
{
    /* If there are marks to go on from, `before` committed with the first of them. */
    return create_new_schemas(transfer, db, error) &&
           (transfer->resumes || run_hook(db, "before", transfer->options->before, error)) &&
           progress_open(transfer, db, error) && increments_prepare(transfer, db, error) &&
           error_table_prepare(transfer, db, error);
}

static bool add_references(Worker *worker, Step *step, GError **error)
{
    Connection *db = worker->writer.db;
    for (guint i = 0; step->completes && i < step->units->len; i++) {
        const Unit *unit = step->current = step->units->pdata[i];
        if (unit_is_new(unit) && !db->driver->create_foreign_keys(db, unit->definition, error))
            return false;
    }
    step->current = NULL;
    return db->driver->restore_references(db, error);
}

static void report_commit(Worker *worker, const Step *step, const Tally *tallies)
{
    const Transfer *transfer = worker->transfer;
    worker_report(worker, step->units->len == 1 ? tallies->to : "");
    for (guint i = 0; i < step->units->len; i++) {
        Unit *unit = step->units->pdata[i];
        unit->tally = tallies[i];
        if (step->completes && unit_is_new(unit))
            unit_list_omissions(transfer, unit);
        if (step->completes)
            unit_log_load(transfer, unit);
        if (step->completes && unit->tally.rejected)
            transfer_log(transfer, unit->label,
                         "%" G_GUINT64_FORMAT " bad rows were set aside in rejects.jsonl",
                         unit->tally.rejected);
    }
}

static bool commit(Worker *worker, const Step *step, GError **error)
{
    Transfer *transfer = worker->transfer;
    Observer *observer = transfer->observer;
    Connection *db = worker->writer.db;
    g_autofree Tally *tallies = g_new0(Tally, step->units->len + 1);
    for (guint i = 0; i < step->units->len; i++)
        tallies[i] = tally_add(((Unit *)step->units->pdata[i])->tally, &step->added[i]);
    g_autofree char *name = db->driver->name_transaction ? db->driver->name_transaction(db, error) : NULL;
    Intent intent = {db->identity, name, step->is_last, tallies, step->units->len};
    if ((db->driver->name_transaction && !name) || !cancel_check(db->cancel, error) ||
        !observer->intend(observer, &intent, error))
        return false;
    g_autoptr(GError) cause = NULL;
    service_batch_tell(transfer->batch, "committing", NULL);
    bool committed = db->driver->commit(db, &cause);
    listings_expire(transfer->target);
    if (!committed) {
        bool unknown = error_code(cause) == ERROR_OUTCOME_UNKNOWN;
        /* The intent stays open, so no other may follow it. */
        if (unknown)
            cancel_request(&transfer->cancel, "the outcome of a commit is unknown");
        observer->conclude(observer, unknown ? FATE_UNKNOWN : FATE_ABORTED);
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    observer->conclude(observer, FATE_COMMITTED);
    report_commit(worker, step, tallies);
    return true;
}

static void report_trial(Worker *worker, const Step *step)
{
    for (guint i = 0; i < step->units->len; i++) {
        Unit *unit = step->units->pdata[i];
        unit->tally.read = step->added[i].read;
        unit->tally.rejected = step->added[i].rejected;
        unit_settle(worker->transfer, unit, "tried",
                    g_strdup_printf("%" G_GUINT64_FORMAT " rows loaded, and were rolled back",
                                    step->added[i].loaded));
    }
}

static bool transact(Worker *worker, Step *step, GError **error)
{
    Transfer *transfer = worker->transfer;
    Connection *db = worker->writer.db;
    if (step->is_last)
        transfer->is_closing = true;
    if (!db->driver->begin_write(db, transfer->options, error) ||
        (step->is_first && !open_job(transfer, db, error)) || !step->work(worker, step, error))
        return false;
    if (transfer->options->dry_run) {
        report_trial(worker, step);
        return true;
    }
    /* A new foreign key locks the table that it refers to, so two transactions could deadlock over them. */
    HOLD(&transfer->committing);
    return (!transfer->share || progress_claim_share(transfer, db, step, error)) &&
           add_references(worker, step, error) &&
           (!step->is_last || (run_hook(db, "after", transfer->options->after, error) &&
                               progress_close(transfer, db, error))) &&
           commit(worker, step, error);
}

bool step_run(Worker *worker, void *item, GError **error)
{
    Step *step = item;
    const DatabaseDriver *driver = worker->transfer->target->driver;
    if (transact(worker, step, error))
        return true;
    lease_return(&worker->writer);
    const Unit *unit = step->current;
    if (unit) {
        write_name_blamed_line(&step->write, driver, &step->written, error);
        g_prefix_error(error, "%s to %s: ", step->piece ? step->piece->input->label : unit->origin,
                       unit->label);
    }
    return false;
}
