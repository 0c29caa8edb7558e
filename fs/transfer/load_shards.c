/* Loads one table in many transactions: one that makes or empties it, one for each shard, and one that builds
 * its indexes and validates it. */
#include "transfer/plan.h"

static Table *describe(Worker *worker, const Unit *unit, GError **error)
{
    return worker->writer.db->driver->describe(worker->writer.db, &unit->target.table, error);
}

static bool starts_empty(const Transfer *transfer, const Unit *unit)
{
    return unit_is_new(unit) || mode_replaces(transfer->options->mode);
}

static bool check_possible(const Transfer *transfer, const Unit *unit, GError **error)
{
    const Options *options = transfer->options;
    if (options->validate == VALIDATE_CHECKSUM && !starts_empty(transfer, unit))
        return fail(error, ERROR_DATA,
                    "validate=checksum cannot tell appended shards from other rows; use commit=table");
    if (options->validate == VALIDATE_CHECKSUM && options->max_errors)
        return fail(error, ERROR_DATA,
                    "validate=checksum cannot allow for the rows that shards set aside; use commit=table");
    return options->max_delete.amount < 0 || unit_is_new(unit) || !mode_replaces(options->mode) ||
           fail(error, ERROR_DATA,
                "max_delete cannot guard a table that commit=shard empties first; use commit=table");
}

/* What a whole load would refuse at its start must be refused before the table is emptied. */
static bool check_input(Worker *worker, Unit *unit, const Table *table, LoadMode mode, GError **error)
{
    const Options *options = worker->transfer->options;
    Piece *first = unit->pieces->pdata[0];
    Feed *feed = first->is_cut ? piece_feed(worker, first, error) : unit_feed(worker, unit, error);
    g_autoptr(GError) cause = NULL;
    Mapping mapping = {0};
    bool fits = feed && (worker->writer.db->driver->keeps_documents ||
                         mapping_check(&mapping, feed, table, mode, options, &cause));
    mapping_clear(&mapping);
    unit_release(unit);
    if (cause && error_code(cause) == ENODATA)
        return unit_accept_empty_file(worker->writer.db, unit, &(TableWrite){table, mode, options}, error);
    if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    return fits;
}

bool shards_set_up(Worker *worker, Step *step, GError **error)
{
    Transfer *transfer = worker->transfer;
    Connection *db = worker->writer.db;
    Unit *unit = step->current = step->units->pdata[0];
    if (!unit_prepare_table(worker, unit, error) || !check_possible(transfer, unit, error))
        return false;
    *step->added = (Tally){.state = "partial"};
    if (unit->pieces_resume && progress_find(unit, MARK_BEGUN, 0)) {
        transfer_log(transfer, unit->label, "going on from the shards that an earlier run committed");
        return true;
    }
    g_autoptr(Table) table = describe(worker, unit, error);
    g_autofree char *cuts = unit_spell_cuts(unit);
    LoadMode mode = unit->unfinished ? MODE_REPLACE : transfer->options->mode;
    return table && (!unit->exists || check_input(worker, unit, table, mode, error)) &&
           (!unit->exists || !mode_replaces(mode) ||
            table_write_nothing(db, table, mode, transfer->options, error)) &&
           (unit->exists || progress_mark(transfer, db, unit, MARK_CREATED, 0, &(Mark){0}, error)) &&
           progress_mark_inputs(transfer, db, unit, error) &&
           progress_mark(transfer, db, unit, MARK_BEGUN, 0, &(Mark){cuts}, error);
}

bool shards_check_rejects(const Transfer *transfer, uint64_t rejected, GError **error)
{
    return rejected <= (uint64_t)transfer->options->max_errors ||
           fail(error, ERROR_DATA,
                "the shards have more bad rows than max_errors=%" G_GINT64_FORMAT
                " allows; see rejects.jsonl",
                transfer->options->max_errors);
}

bool shards_load_one(Worker *worker, Step *step, GError **error)
{
    Transfer *transfer = worker->transfer;
    Connection *db = worker->writer.db;
    Unit *unit = step->current = step->units->pdata[0];
    Tally *added = step->added;
    Feed *feed = piece_feed(worker, step->piece, error);
    if (!feed ||
        !db->driver->lock_table(db, &unit->target.table,
                                transfer->options->mode == MODE_UPSERT ? MODE_UPSERT : MODE_APPEND, error) ||
        !step_write(worker, step, unit, feed, added, error))
        return false;
    added->state = "partial";
    piece_release(step->piece);
    if (!shards_check_rejects(
            transfer, atomic_fetch_add(&unit->rejected_in_shards, added->rejected) + added->rejected, error))
        return false;
    return !unit->pieces_resume || progress_mark(transfer, db, unit, MARK_SHARD, step->piece->number,
                                                 &(Mark){NULL, added->loaded, added->rejected}, error);
}

static bool validate(Worker *worker, Unit *unit, const Table *table, uint64_t loaded, Tally *added,
                     GError **error)
{
    const Options *options = worker->transfer->options;
    Connection *db = worker->writer.db;
    Sums sums = {0};
    int64_t rows = 0;
    if (options->validate == VALIDATE_NO || !starts_empty(worker->transfer, unit))
        return true;
    if (!db->driver->count_rows(db, table, INT64_MAX, &rows, error))
        return false;
    if ((uint64_t)rows != loaded)
        return fail(error, ERROR_DATA,
                    "validation failed: %" G_GUINT64_FORMAT
                    " rows were sent, and the table has %" G_GINT64_FORMAT
                    "; look for triggers and other writers",
                    loaded, rows);
    if (options->validate != VALIDATE_CHECKSUM)
        return true;
    if (!sum_unit_and_table(worker, unit, table, &sums, error))
        return false;
    added->has_checksum = true;
    added->checksum = sums.target.sum;
    return sums.origin.sum == sums.target.sum ||
           fail(error, ERROR_DATA,
                "validation failed: the checksum of the table differs from that of its source; if that "
                "changed "
                "since an interrupted run, run the job without resume=yes");
}

bool shards_finish(Worker *worker, Step *step, GError **error)
{
    Transfer *transfer = worker->transfer;
    Connection *db = worker->writer.db;
    Unit *unit = step->current = step->units->pdata[0];
    Mark all = {NULL, unit->tally.loaded, unit->tally.rejected};
    for (guint i = 0; i < unit->pieces->len; i++) {
        const Mark *earlier = progress_find(unit, MARK_SHARD, i);
        all.rows += earlier ? earlier->rows : 0;
        all.rejected += earlier ? earlier->rejected : 0;
    }
    step->completes = true;
    *step->added = (Tally){.state = "committed"};
    g_autoptr(Table) table = describe(worker, unit, error);
    g_auto(Blame) blame = {0};
    /* Shards that advanced a sequence side by side may have left it behind the highest key. */
    return table && db->driver->lock_table(db, &table->name, MODE_UPSERT, error) &&
           write_check_counts(transfer->options, 0, all.rows, all.rejected, error) &&
           validate(worker, unit, table, all.rows, step->added, error) &&
           table_write_nothing(db, table, MODE_APPEND, transfer->options, error) &&
           (!unit_is_new(unit) || db->driver->create_indexes(db, unit->definition, &blame, error)) &&
           progress_mark(transfer, db, unit, MARK_DONE, 0, &all, error);
}
