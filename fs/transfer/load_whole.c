/* Loads whole tables in one transaction. */
#include "transfer/increment.h"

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
    if (table)
        return db->driver->lock_table(db, &table->name, terms_lock(worker->transfer), error);
    if (!options->create)
        return fail(
            error, ENOENT,
            "there is no such table, and create=no forbids making it; check the name, or set create=yes");
    if (!unit->definition && unit_input(unit)->path && !unit_define(worker, unit, error))
        return false;
    if (!unit->definition)
        return fail(error, ENOENT, "the table was dropped while the job ran; run it again");
    return db->driver->create_table(db, unit->definition, error);
}

static void choose_terms(const Transfer *transfer, Step *step, const Unit *unit)
{
    TableWrite *write = &step->write;
    terms_fill(transfer, unit, step->table, write);
    if (step->piece) {
        write->terms.promised = NULL;
        write->mode = unit->unfinished || mode_replaces(write->mode) ? MODE_APPEND : write->mode;
    } else if (unit->unfinished) {
        write->mode = MODE_REPLACE;
    } else if (unit->exists && step->defers && unit->parents->len) {
        write->terms.promised = unit->existing;
    }
}

static GPtrArray *list_unloaded(const Step *step, const Unit *unit)
{
    GPtrArray *names = g_ptr_array_new();
    for (guint i = step->units->len; i-- > 0 && step->units->pdata[i] != unit;)
        g_ptr_array_add(names, &((Unit *)step->units->pdata[i])->target.table);
    return names;
}

static bool has_nothing_new(const Options *options, const Unit *unit)
{
    return options->mode == MODE_CHANGES && !unit->increment->next && !options->recycle;
}

static Tally tally_of_write(const Options *options, const TableWrite *write, const WriteResult *written)
{
    bool by_strategy = uses_strategy(write->mode, &write->terms);
    return (Tally){.state = "committed",
                   .read = written->rows + written->rejected,
                   .loaded = written->rows,
                   .rejected = written->rejected,
                   .has_checksum = write->sums,
                   .checksum = written->checksum,
                   .has_changes = by_strategy || mode_has_strategy(options->mode) || options->cursor,
                   .changes = by_strategy ? written->changes : (Changes){written->rows}};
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
    g_autoptr(GPtrArray) unloaded = list_unloaded(step, unit);
    g_autoptr(GError) cause = NULL;
    service_batch_tell(transfer->batch, "loading", unit->label);
    table_free(step->table);
    if (!(step->table = db->driver->describe(db, &unit->target.table, error)))
        return false;
    step->write = (TableWrite){step->table,
                               options->mode,
                               options,
                               feed,
                               &transfer->cancel,
                               worker->notes,
                               NULL,
                               &transfer->counter.step,
                               options->validate != VALIDATE_NO,
                               options->validate == VALIDATE_CHECKSUM && !step->piece,
                               step->piece != NULL,
                               {.unloaded = unloaded}};
    choose_terms(transfer, step, unit);
    if (options->cursor && unit->exists && step->write.mode == MODE_APPEND)
        unit->tally.mode = mode_name(MODE_APPEND);
    bool done = increment_advance(transfer, db, unit, &cause) &&
                (has_nothing_new(options, unit) ||
                 unit_write_keeping_errors(worker, unit, table_write, step->write, &step->written, &cause));
    step->write.terms.unloaded = NULL;
    *added = tally_of_write(options, &step->write, &step->written);
    if (done)
        return true;
    if (error_code(cause) == ENODATA)
        return step->piece || unit_accept_empty_file(db, unit, &step->write, error);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

/* A parent's rows are deleted before its children's are. */
static bool deletes_rows(const Transfer *transfer, const Step *step)
{
    LoadMode mode = transfer->options->mode;
    bool deletes = mode_replaces(mode) || (mode == MODE_SYNC && !transfer->is_partial);
    for (guint i = 0; mode == MODE_CHANGES && i < step->units->len; i++)
        deletes |= ((Unit *)step->units->pdata[i])->increment->may_delete;
    return deletes;
}

static bool defer_references(Worker *worker, Step *step, GError **error)
{
    Connection *db = worker->writer.db;
    bool deletes = deletes_rows(worker->transfer, step);
    g_autoptr(GArray) tables = g_array_new(false, false, sizeof(TableName));
    for (guint i = 0; i < step->units->len; i++) {
        const Unit *unit = step->units->pdata[i];
        if (unit->exists && (deletes || unit->in_cycle))
            g_array_append_val(tables, unit->target.table);
    }
    step->defers = tables->len > 1;
    return !step->defers ||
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
