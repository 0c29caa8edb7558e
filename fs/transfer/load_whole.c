/* Loads whole tables in one transaction. */
#include "transfer/plan.h"

bool unit_prepare_table(Worker *worker, Unit *unit, GError **error)
{
    const Options *options = worker->transfer->options;
    Connection *db = worker->writer.db;
    g_autoptr(GError) missing = NULL;
    /* `before` may have made or dropped it. */
    g_autoptr(Table) table = db->driver->describe(db, &unit->target.table, &missing);
    if (!table && error_code(missing) != ENOENT) {
        g_propagate_error(error, g_steal_pointer(&missing));
        return false;
    }
    unit->exists = table != NULL;
    unit->tally.mode = unit_mode(worker->transfer, unit);
    /* To sum the rows that an append adds, others must add none meanwhile. */
    bool sums = options->validate == VALIDATE_CHECKSUM && options->mode == MODE_APPEND;
    if (table)
        return db->driver->lock_table(db, &table->name, sums ? MODE_UPSERT : options->mode, error);
    if (!options->create)
        return fail(error, ENOENT, "there is no such table, and create=no forbids making it");
    if (!unit->definition && unit_input(unit)->path && !unit_define(worker, unit, error))
        return false;
    if (!unit->definition)
        return fail(error, ENOENT, "the table was dropped while the job ran; run it again");
    return db->driver->create_table(db, unit->definition, error);
}

static LoadMode choose_mode(const Options *options, const Step *step, const Unit *unit)
{
    /* A new table has no key yet for an upsert to match on. */
    if (!unit->exists || (step->piece && (unit->unfinished || mode_replaces(options->mode))))
        return MODE_APPEND;
    return unit->unfinished ? MODE_REPLACE : options->mode;
}

/* Beside a definition, an empty file is what an empty table looks like in a format without a header. */
bool unit_accept_empty_file(Connection *db, const Unit *unit, const TableWrite *write, GError **error)
{
    const Input *input = unit_input(unit);
    int64_t before = 0;
    if (!input->ddl_path || !input->type.format->find_columns || !mode_replaces(write->mode))
        return write_accept_empty_file(db, write, error);
    return db->driver->count_rows(db, write->table, INT64_MAX, &before, error) &&
           write_check_counts(write->options, before, 0, 0, error) &&
           table_write_nothing(db, write->table, write->mode, write->options, error);
}

bool step_write(Worker *worker, Step *step, Unit *unit, Feed *feed, Tally *added, GError **error)
{
    Transfer *transfer = worker->transfer;
    const Options *options = transfer->options;
    Connection *db = worker->writer.db;
    UnitRejects rejects = unit_rejects(transfer, unit);
    g_autoptr(GError) cause = NULL;
    table_free(step->table);
    if (!(step->table = db->driver->describe(db, &unit->target.table, error)))
        return false;
    step->write = (TableWrite){step->table,
                               choose_mode(options, step, unit),
                               options,
                               feed,
                               &transfer->cancel,
                               worker->notes,
                               &rejects.sink,
                               &transfer->counter.step,
                               options->validate != VALIDATE_NO,
                               options->validate == VALIDATE_CHECKSUM && !step->piece,
                               step->piece != NULL};
    bool done = table_write(db, &step->write, &step->written, &cause);
    step->write.rejects = NULL;
    *added = (Tally){.state = "committed",
                     .read = step->written.rows + step->written.rejected,
                     .loaded = step->written.rows,
                     .rejected = step->written.rejected,
                     .has_checksum = step->write.sums,
                     .checksum = step->written.checksum};
    if (done)
        return true;
    if (error_code(cause) == ENODATA)
        return step->piece || unit_accept_empty_file(db, unit, &step->write, error);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static bool defer_references(Worker *worker, const Step *step, GError **error)
{
    Connection *db = worker->writer.db;
    g_autoptr(GArray) tables = g_array_new(false, false, sizeof(TableName));
    for (guint i = 0; i < step->units->len; i++) {
        const Unit *unit = step->units->pdata[i];
        if (unit->exists && (mode_replaces(worker->transfer->options->mode) || unit->in_cycle))
            g_array_append_val(tables, unit->target.table);
    }
    return tables->len < 2 ||
           db->driver->defer_references(db, (TableName *)(void *)tables->data, tables->len, error);
}

static bool load_unit(Worker *worker, Step *step, Unit *unit, Tally *added, GError **error)
{
    Connection *db = worker->writer.db;
    step->written = (WriteResult){0};
    Feed *feed = unit_feed(worker, unit, error);
    if (!feed || !step_write(worker, step, unit, feed, added, error) ||
        (unit_is_new(unit) &&
         !db->driver->create_indexes(db, unit->definition, &step->written.blame, error)) ||
        !progress_mark_inputs(worker->transfer, db, unit, error) ||
        !progress_mark(worker->transfer, db, unit, MARK_DONE, 0,
                       &(Mark){NULL, added->loaded, added->rejected}, error))
        return false;
    worker_report(worker, unit->label);
    unit_release(unit);
    g_ptr_array_set_size(unit->pieces, 0);
    return true;
}

bool load_whole(Worker *worker, Step *step, GError **error)
{
    step->completes = true;
    for (guint i = 0; i < step->units->len; i++)
        if (!unit_prepare_table(worker, step->current = step->units->pdata[i], error))
            return false;
    step->current = NULL;
    if (!defer_references(worker, step, error))
        return false;
    for (guint i = 0; i < step->units->len; i++)
        if (!load_unit(worker, step, step->current = step->units->pdata[i], &step->added[i], error))
            return false;
    step->current = NULL;
    return true;
}
