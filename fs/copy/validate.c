/* What a load must show before it may commit: its counts, and its checksum as read back. */
#include "copy/attempt.h"

bool write_check_counts(const Options *options, int64_t before, uint64_t loaded, uint64_t rejected,
                        GError **error)
{
    int64_t rows = (int64_t)loaded;
    int64_t arrived = rows + (int64_t)rejected;
    if (options->expect_rows != NO_COUNT && arrived != options->expect_rows)
        return fail(error, ERROR_DATA,
                    "%" G_GINT64_FORMAT " rows arrived, not expect_rows=%" G_GINT64_FORMAT
                    "; check what made them",
                    arrived, options->expect_rows);
    Bound bound = options->max_delete;
    if (bound.amount >= 0 && before > rows &&
        (double)(before - rows) > (bound.percent ? bound.amount * (double)before / 100 : bound.amount))
        return fail(error, ERROR_DATA,
                    "the table would shrink from %" G_GINT64_FORMAT " rows to %" G_GINT64_FORMAT
                    ", which is more than max_delete=%s allows; check the input, or raise max_delete",
                    before, rows, options_given(options, "max_delete"));
    return true;
}

bool table_checksum(Connection *db, const Table *table, const Shape *columns, const Shape *read_as,
                    Checksum *checksum, GError **error)
{
    Selection selection = selection_of_table(table);
    selection.shape = columns;
    g_autoptr(RowSource) rows = db->driver->read(db, &selection, NULL, error);
    g_autoptr(RowStep) sum = checksum_step_new(read_as, checksum);
    Pump pump = {rows, {sum}, NULL, pump_usual_helpers(), db->cancel};
    return rows && pump_run(&pump, error);
}

bool attempt_sum_table(Attempt *attempt, Checksum *checksum, GError **error)
{
    return table_checksum(attempt->db, attempt->write->table, attempt->mapping.shape, attempt->read_as,
                          checksum, error);
}

bool attempt_validate(Attempt *attempt, const Checksum *before, GError **error)
{
    const TableWrite *write = attempt->write;
    WriteResult *result = attempt->result;
    Checksum after = {0};
    int64_t rows = (int64_t)result->rows;
    /* A driver vouches for the rows of an append, since other writers may be adding to the count. */
    if (write->counts && !write->sums && mode_replaces(write->mode) &&
        !attempt->db->driver->count_rows(attempt->db, write->table, INT64_MAX, &rows, error))
        return false;
    if (write->sums && !attempt_sum_table(attempt, &after, error))
        return false;
    rows = write->sums ? (int64_t)(after.rows - before->rows) : rows;
    if (rows != (int64_t)result->rows)
        return fail(error, ERROR_DATA,
                    "validation failed: %" G_GUINT64_FORMAT
                    " rows were sent, and the table got %" G_GINT64_FORMAT
                    "; look at its triggers, or set triggers=no or validate=no",
                    result->rows, rows);
    result->checksum = attempt->sent.sum;
    return !write->sums || after.sum - before->sum == attempt->sent.sum ||
           fail(error, ERROR_DATA,
                "validation failed: the checksum of the rows as read back differs from that of the rows "
                "sent, so a trigger or the database changed values; set triggers=no, or validate=count to "
                "accept that");
}
