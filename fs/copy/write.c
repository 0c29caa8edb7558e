#include "copy/write.h"

#include "steps/hash.h"

/* Passes rejects on, but not those that an earlier attempt already did. */
typedef struct {
    RejectSink sink;
    RejectSink *next;
    GHashTable *told; /* hashes of the reasons, each of which names its line */
} FreshRejects;

static void add_fresh(RejectSink *sink, const Reject *reject)
{
    FreshRejects *self = (FreshRejects *)sink;
    uint64_t hash = reject->line;
    for (const char *at = reject->reason; *at; at++)
        hash = hash_word(hash, (guchar)*at);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): GLib keeps integers so, and a reject then costs no
     * allocation */
    if (self->next && g_hash_table_add(self->told, GSIZE_TO_POINTER(hash)))
        self->next->add(self->next, reject);
}

typedef struct {
    Connection *db;
    const TableWrite *write;
    WriteResult *result;
    Mapping mapping;
    Shape *read_as;
    Checksum sent;
    FreshRejects rejects;
} Attempt;

static void attempt_clear(Attempt *attempt)
{
    mapping_clear(&attempt->mapping);
    shape_free(attempt->read_as);
    g_hash_table_unref(attempt->rejects.told);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)

bool could_deadlock(const Connection *reader, const Connection *writer)
{
    return (reader->driver == writer->driver && strcmp(reader->identity, writer->identity) == 0) ||
           (reader->driver->writer_locks_database && writer->driver->writer_locks_database);
}

static bool open_feed(Attempt *attempt, GError **error)
{
    const TableWrite *write = attempt->write;
    mapping_clear(&attempt->mapping);
    return mapping_open(&attempt->mapping, write->feed, write->table, attempt->db->driver, write->mode,
                        write->options, write->notes, error);
}

static LoadPlan plan_load(const Attempt *attempt, LoadMode mode)
{
    const TableWrite *write = attempt->write;
    return (LoadPlan){write->table,         attempt->mapping.shape, mode,
                      attempt->mapping.key, write->options,         write->counts};
}

static Pump plan_pump(Attempt *attempt)
{
    const TableWrite *write = attempt->write;
    return (Pump){
        attempt->mapping.rows,      {attempt->mapping.conform}, NULL, pump_usual_helpers(), write->cancel,
        write->options->max_errors, &attempt->rejects.sink};
}

static RowStep *start_sum(Attempt *attempt)
{
    attempt->sent.sum = 0;
    return attempt->read_as ? checksum_step_new(attempt->read_as, &attempt->sent) : NULL;
}

static bool send_all(Attempt *attempt, GError **error)
{
    LoadPlan plan = plan_load(attempt, attempt->write->mode);
    g_autoptr(RowSink) sink = attempt->db->driver->write(attempt->db, &plan, error);
    g_autoptr(RowStep) sum = start_sum(attempt);
    if (!sink)
        return false;
    Pump pump = plan_pump(attempt);
    const DatabaseDriver *driver = attempt->db->driver;
    if (!sum && driver->relay && driver->relay(pump.source, sink))
        pump.steps[0] = NULL;
    pump.steps[1] = sum;
    pump.steps[2] = attempt->write->progress;
    pump.sink = sink;
    bool done = pump_run(&pump, error);
    *attempt->result = (WriteResult){pump.rows, pump.rejected, 0, sink->blame};
    sink->blame = (Blame){0};
    return done;
}

bool table_write_nothing(Connection *db, const Table *table, LoadMode mode, const Options *options,
                         GError **error)
{
    LoadPlan plan = {table, table->shape, mode, NULL, options};
    g_autoptr(RowSink) sink = db->driver->write(db, &plan, error);
    return sink && sink->finish(sink, error);
}

/* A row that is sent apart from a later one that it refers to would seem an orphan. */
static bool defer_own_references(Connection *db, const TableName *name, GError **error)
{
    g_autoptr(Table) table = db->driver->define(db, name, error);
    return table && (!table_refers_to_itself(table) || db->driver->defer_references(db, name, 1, error));
}

static bool send_sifting(Attempt *attempt, GError **error)
{
    if (!defer_own_references(attempt->db, &attempt->write->table->name, error))
        return false;
    uint64_t refused = 0;
    LoadPlan plan =
        plan_load(attempt, mode_replaces(attempt->write->mode) ? MODE_APPEND : attempt->write->mode);
    Pump pump = plan_pump(attempt);
    g_autoptr(RowStep) sum = start_sum(attempt);
    g_autoptr(RowSink) sink = sifting_sink_new(attempt->db, &plan, &pump, sum, &refused);
    pump.sink = sink;
    bool done = pump_run(&pump, error);
    blame_clear(&attempt->result->blame);
    *attempt->result = (WriteResult){pump.rows - refused, pump.rejected};
    return done;
}

/* Most loads have no row that the database refuses, so the fast way is tried first. */
static bool send_tolerantly(Attempt *attempt, GError **error)
{
    Connection *db = attempt->db;
    g_autoptr(GError) refusal = NULL;
    if (!db->driver->savepoint(db, SAVEPOINT_SET, error))
        return false;
    if (send_all(attempt, &refusal))
        return db->driver->savepoint(db, SAVEPOINT_KEEP, error);
    const Blame *blame = &attempt->result->blame;
    if (error_code(refusal) == ERROR_DATA && (blame->row || blame->values) &&
        db->driver->savepoint(db, SAVEPOINT_UNDO, NULL) && open_feed(attempt, NULL)) {
        const TableWrite *write = attempt->write;
        if (!mode_replaces(write->mode) ||
            table_write_nothing(db, write->table, write->mode, write->options, NULL))
            return send_sifting(attempt, error);
        error_append(&refusal,
                     "; max_errors cannot set such a row aside while replacing a table that others refer to");
    }
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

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
                    ", which is more than max_delete=%s allows",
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

static bool sum_table(Attempt *attempt, Checksum *checksum, GError **error)
{
    return table_checksum(attempt->db, attempt->write->table, attempt->mapping.shape, attempt->read_as,
                          checksum, error);
}

static bool validate(Attempt *attempt, const Checksum *before, GError **error)
{
    const TableWrite *write = attempt->write;
    WriteResult *result = attempt->result;
    Checksum after = {0};
    int64_t rows = (int64_t)result->rows;
    /* A driver vouches for the rows of an append, since other writers may be adding to the count. */
    if (write->counts && !write->sums && mode_replaces(write->mode) &&
        !attempt->db->driver->count_rows(attempt->db, write->table, INT64_MAX, &rows, error))
        return false;
    if (write->sums && !sum_table(attempt, &after, error))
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
                "sent, so a "
                "trigger or the database changed values; set triggers=no, or validate=count to accept that");
}

bool table_write(Connection *db, const TableWrite *write, WriteResult *result, GError **error)
{
    const Options *options = write->options;
    g_auto(Attempt)
        attempt = {db, write, result, .rejects = {{add_fresh}, write->rejects, g_hash_table_new(NULL, NULL)}};
    int64_t rows_before = 0;
    Checksum before = {0};
    if (!open_feed(&attempt, error) ||
        (mode_replaces(write->mode) && options->max_delete.amount >= 0 &&
         !db->driver->count_rows(db, write->table, INT64_MAX, &rows_before, error)))
        return false;
    attempt.read_as = write->sums ? checksum_shape(write->feed->shape, attempt.mapping.shape) : NULL;
    if (write->sums && !mode_replaces(write->mode) && !sum_table(&attempt, &before, error))
        return false;
    return (options->max_errors ? send_tolerantly(&attempt, error) : send_all(&attempt, error)) &&
           (write->is_part ||
            write_check_counts(options, rows_before, result->rows, result->rejected, error)) &&
           validate(&attempt, &before, error);
}

/* An empty file is more often a producer that failed than a wish to empty the table. */
bool write_accept_empty_file(Connection *db, const TableWrite *write, GError **error)
{
    int64_t rows = 0;
    if (write->table && mode_replaces(write->mode) &&
        !db->driver->count_rows(db, write->table, 1, &rows, error))
        return false;
    if (rows)
        return fail(error, ERROR_DATA,
                    "the file is empty, and the table is not; to empty a table, write its CSV header alone");
    return write_check_counts(write->options, 0, 0, 0, error);
}

void write_name_blamed_line(const TableWrite *write, const DatabaseDriver *driver, const WriteResult *result,
                            GError **error)
{
    if (!result->blame.row && !result->blame.values)
        return;
    g_auto(Mapping) mapping = {0};
    uint64_t line = result->rejected ? 0 : result->blame.row;
    if (!write->feed->db &&
        mapping_open(&mapping, write->feed, write->table, driver, write->mode, write->options, NULL, NULL))
        line = mapping_find_line(&mapping, &result->blame, write->options, write->cancel);
    if (line && error && *error)
        g_prefix_error(error, "%s %" G_GUINT64_FORMAT "%s ", mapping.rows ? mapping.rows->unit : "row", line,
                       g_str_has_prefix((*error)->message, "column") ? "," : ":");
}
