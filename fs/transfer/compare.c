/* Compares the two sides of each unit by count and checksum. Values are first made what a load would make of
 * them, so that the sums mean the same in any database or format. */
#include "core/names.h"
#include "steps/conform.h"
#include "transfer/plan.h"

static bool sum_rows(Worker *worker, RowSource *rows, RowStep *conform, const Shape *read_as, Checksum *sum,
                     GError **error)
{
    Transfer *transfer = worker->transfer;
    bool comparing = transfer->options->compare;
    g_autoptr(RowStep) step = checksum_step_new(read_as, sum);
    Pump pump = {rows,
                 {conform, step, comparing && conform ? &transfer->counter.step : NULL},
                 NULL,
                 pump_usual_helpers(),
                 &transfer->cancel,
                 comparing ? 0 : transfer->options->max_errors};
    return pump_run(&pump, error);
}

/* An empty file has no rows, and so a sum of 0. */
static bool pass_if_empty(GError *cause, GError **error)
{
    bool empty = error_code(cause) == ENODATA;
    g_propagate_error(empty ? NULL : error, cause);
    return empty;
}

static bool check_columns(const Unit *unit, const Table *table, const Shape *given, GError **error)
{
    const Input *input = unit_input(unit);
    bool in_part = input->options->columns || (input->path && input->type.format->find_columns);
    for (size_t i = 0; !in_part && i < table->shape->count; i++) {
        const Column *column = &table->shape->columns[i];
        if (!column_has_default(column) && !shape_find(given, column->name))
            return fail(error, ERROR_DATA, "only the target has column \"%s\"", column->name);
    }
    return true;
}

bool sum_unit_and_table(Worker *worker, Unit *unit, const Table *table, Sums *sums, GError **error)
{
    const Options *options = worker->transfer->options;
    Connection *db = worker->writer.db;
    Feed *feed = unit_feed(worker, unit, error);
    g_auto(Mapping) mapping = {0};
    GError *cause = NULL;
    if (!feed)
        return false;
    if (!mapping_open(&mapping, feed, table, db->driver, MODE_APPEND, options, NULL, &cause))
        return pass_if_empty(cause, error) &&
               table_checksum(db, table, table->shape, table->shape, &sums->target, error);
    g_autoptr(Shape) read_as = checksum_shape(feed->shape, mapping.shape);
    return (!options->compare || check_columns(unit, table, mapping.shape, error)) &&
           sum_rows(worker, mapping.rows, mapping.conform, read_as, &sums->origin, error) &&
           table_checksum(db, table, mapping.shape, read_as, &sums->target, error);
}

bool sum_files(Worker *worker, const Unit *unit, const GPtrArray *paths, FileType type, const Shape *shape,
               Checksum *sum, GError **error)
{
    Transfer *transfer = worker->transfer;
    Store *store = transfer->target_store;
    const Options *options = unit_input(unit)->options;
    g_autoptr(GPtrArray) feeds = g_ptr_array_new_with_free_func((GDestroyNotify)feed_free);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < paths->len; i++) {
        StoredInfo info;
        if (!store_stat(store, paths->pdata[i], &info, error))
            return false;
        g_ptr_array_add(feeds,
                        stored_feed_new(store, paths->pdata[i], &info,
                                        (FileFeedPlan){NULL, type, options, .cancel = &transfer->cancel}));
        g_ptr_array_add(names, unit->label);
    }
    g_autoptr(Table) table = table_new(NULL, NULL);
    for (size_t i = 0; i < shape->count; i++) {
        Column *column = shape_add_copy(table->shape, &shape->columns[i]);
        g_clear_pointer(&column->generated_sql, g_free);
    }
    g_autoptr(Feed) feed =
        joined_feed_new(g_steal_pointer(&feeds), names, table->shape, options, &transfer->cancel, NULL);
    g_auto(Mapping) mapping = {0};
    g_autoptr(Shape) read_as = checksum_shape(shape, shape);
    return mapping_open(&mapping, feed, table, transfer->origin ? transfer->origin->driver : &FILE_VALUES,
                        MODE_APPEND, options, NULL, error) &&
           sum_rows(worker, mapping.rows, mapping.conform, read_as, sum, error);
}

/* The unit's file, or else its parts. */
static GPtrArray *find_files(Store *store, const Unit *unit, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (unit->exists)
        g_ptr_array_add(paths, g_strdup(unit->path));
    for (StoredInfo info = {STORED_FILE}; !unit->exists && info.kind == STORED_FILE;) {
        g_autofree char *part = part_path(unit->path, paths->len + 1);
        if (!store_stat(store, part, &info, error))
            return NULL;
        if (info.kind == STORED_FILE)
            g_ptr_array_add(paths, g_steal_pointer(&part));
    }
    return paths->len ? g_steal_pointer(&paths) : fail_null(error, ERROR_DATA, "there is no such file");
}

static bool sum_unit_and_files(Worker *worker, Unit *unit, Sums *sums, GError **error)
{
    g_autoptr(GPtrArray) paths = find_files(worker->transfer->target_store, unit, error);
    Feed *feed = paths ? unit_feed(worker, unit, error) : NULL;
    g_autoptr(RowSource) rows = feed ? feed->open(feed, NULL, error) : NULL;
    g_autoptr(Shape) read_as = rows ? checksum_shape(rows->shape, rows->shape) : NULL;
    return rows && sum_rows(worker, rows, NULL, read_as, &sums->origin, error) &&
           sum_files(worker, unit, paths, unit->type, rows->shape, &sums->target, error);
}

static bool sum_both(Worker *worker, Unit *unit, Sums *sums, GError **error)
{
    Connection *db = worker->writer.db;
    if (unit->path)
        return sum_unit_and_files(worker, unit, sums, error);
    if (!unit->exists)
        return fail(error, ERROR_DATA, "there is no such table");
    g_autoptr(Table) table = db->driver->describe(db, &unit->target.table, error);
    return table && sum_unit_and_table(worker, unit, table, sums, error);
}

static bool compare_unit(Worker *worker, void *item, GError **error)
{
    Unit *unit = item;
    Sums sums = {0};
    g_autoptr(GError) cause = NULL;
    /* What cannot even be read as the other side's rows is different, and no failure. */
    if (!sum_both(worker, unit, &sums, &cause) && error_code(cause) != ERROR_DATA) {
        g_propagate_prefixed_error(error, g_steal_pointer(&cause), "%s and %s: ", unit->origin, unit->label);
        return false;
    }
    unit_release(unit);
    char *difference = NULL;
    if (cause)
        difference = g_strdup(cause->message);
    else if (sums.origin.rows != sums.target.rows)
        difference =
            g_strdup_printf("the source has %" G_GUINT64_FORMAT " rows, and the target %" G_GUINT64_FORMAT,
                            sums.origin.rows, sums.target.rows);
    else if (sums.origin.sum != sums.target.sum)
        difference = g_strdup_printf("both have %" G_GUINT64_FORMAT " rows, but their values differ",
                                     sums.origin.rows);
    unit->tally.read = sums.origin.rows;
    unit->tally.has_checksum = !cause;
    unit->tally.checksum = sums.origin.sum;
    unit_settle(worker->transfer, unit, difference ? "different" : "equal", difference);
    return true;
}

bool transfer_compare(Transfer *transfer, GError **error)
{
    if (!transfer_begin(transfer, error) || (transfer->target && !crew_add_target_readers(transfer, error)) ||
        !crew_run(transfer, transfer->units->pdata, transfer->units->len, compare_unit, error))
        return false;
    const Unit *first = NULL;
    guint different = 0;
    for (guint i = transfer->units->len; i-- > 0;)
        if (unit_at(transfer, i)->detail) {
            first = unit_at(transfer, i);
            different++;
        }
    return !first || fail(error, ERROR_DATA, "%u of %u differ, the first being %s: %s", different,
                          transfer->units->len, first->label, first->detail);
}
