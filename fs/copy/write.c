#include "copy/attempt.h"

#include "steps/hash.h"

static void add_fresh(RejectSink *sink, const Reject *reject)
{
    FreshRejects *self = (FreshRejects *)sink;
    uint64_t hash = hash_word(0, reject->id);
    for (const char *at = reject->reason; *at; at++)
        hash = hash_word(hash, (guchar)*at);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): GLib keeps integers so, and a reject then costs no
     * allocation */
    if (self->next && g_hash_table_add(self->told, GSIZE_TO_POINTER(hash)))
        self->next->add(self->next, reject);
}

static void attempt_clear(Attempt *attempt)
{
    mapping_clear(&attempt->mapping);
    stage_free(attempt->stage);
    mapping_clear(&attempt->staged);
    g_clear_pointer(&attempt->files, g_array_unref);
    shape_free(attempt->read_as);
    g_hash_table_unref(attempt->rejects.told);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)

bool could_deadlock(const Connection *reader, const Connection *writer)
{
    return (reader->driver == writer->driver && strcmp(reader->identity, writer->identity) == 0) ||
           (reader->driver->writer_locks_database && writer->driver->writer_locks_database);
}

void write_aim_at_new_table(TableWrite *write, Table *table, const Table *definition,
                            const DatabaseDriver *driver)
{
    char **key = definition->shape->key, **wanted = write->options->key;
    bool is_keyed = key && (!wanted || g_strv_equal((const char *const *)key, (const char *const *)wanted));
    bool has_keys = definition->indexes->len;
    for (guint i = 0; i < definition->constraints->len; i++)
        has_keys |= ((Constraint *)definition->constraints->pdata[i])->kind != CONSTRAINT_CHECK;
    write->terms.promised = has_keys ? definition : NULL;
    if (!table->shape->key)
        table->shape->key = g_strdupv(key);
    /* A stage names the keys that repeat, as a file's may. */
    if (write->mode == MODE_UPSERT && wanted && !write->feed->shape && !write->is_part && driver->stager)
        write->mode = MODE_SYNC;
    if (!write->terms.strategy &&
        (!mode_has_strategy(write->mode) || (write->mode == MODE_SYNC && is_keyed && write->feed->shape)))
        write->mode = MODE_APPEND;
}

bool write_reads_again(const Options *options)
{
    g_auto(GStrv) checks = options_list_checks(options);
    return options->max_errors || (*checks && !mode_has_strategy(options->mode));
}

bool attempt_open(Attempt *attempt, GError **error)
{
    const TableWrite *write = attempt->write;
    mapping_clear(&attempt->mapping);
    return mapping_open(&attempt->mapping, write->feed, write->table, attempt->db->driver, write->mode,
                        write->options, write->notes, error);
}

LoadPlan attempt_plan(const Attempt *attempt, LoadMode mode)
{
    const TableWrite *write = attempt->write;
    return (LoadPlan){write->table,         attempt->mapping.shape, mode,
                      attempt->mapping.key, write->options,         write->counts};
}

enum { STEP_FAULTS, STEP_CONFORM, STEP_SUM, STEP_PROGRESS };

static Pump plan_pump(Attempt *attempt, RowStep *faults, RejectSink *rejects)
{
    const TableWrite *write = attempt->write;
    return (Pump){attempt->mapping.rows, {faults, attempt->mapping.conform}, NULL,   pump_usual_helpers(),
                  write->cancel,         write->options->max_errors,         rejects};
}

static RowStep *start_sum(Attempt *attempt)
{
    attempt->sent.sum = 0;
    return attempt->read_as ? checksum_step_new(attempt->read_as, &attempt->sent) : NULL;
}

bool attempt_send(Attempt *attempt, const LoadPlan *plan, RejectSink *rejects, GError **error)
{
    g_autoptr(RowSink) sink = plan ? load_plan_open(attempt->db, plan, error) : NULL;
    g_autoptr(RowStep) sum = start_sum(attempt);
    g_autoptr(RowStep) faults = fault_step_new(attempt);
    if (plan && !sink)
        return false;
    Pump pump = plan_pump(attempt, faults, rejects);
    const DatabaseDriver *driver = attempt->db->driver;
    if (sink && !plan->stage && !sum && !faults && driver->relay && driver->relay(pump.source, sink))
        pump.steps[STEP_CONFORM] = NULL;
    pump.steps[STEP_SUM] = sum;
    pump.steps[STEP_PROGRESS] = attempt->has_counted ? NULL : attempt->write->progress;
    attempt->has_counted = true;
    pump.sink = sink;
    bool done = pump_run(&pump, error);
    blame_clear(&attempt->result->blame);
    *attempt->result = (WriteResult){pump.rows, pump.rejected};
    if (sink) {
        attempt->result->blame = sink->blame;
        sink->blame = (Blame){0};
    }
    return done;
}

bool table_write_nothing(Connection *db, const Table *table, LoadMode mode, const Options *options,
                         GError **error)
{
    LoadPlan plan = {table, table->shape, mode, NULL, options};
    g_autoptr(RowSink) sink = db->driver->write(db, &plan, error);
    return sink && sink->finish(sink, error);
}

bool attempt_defer_own_references(const Attempt *attempt, bool *has_any, GError **error)
{
    Connection *db = attempt->db;
    g_autoptr(Table) table = db->driver->define(db, &attempt->write->table->name, error);
    *has_any = table && table_refers_to_itself(table);
    return table && (!*has_any || db->driver->defer_references(db, &table->name, 1, error));
}

bool attempt_sift(Attempt *attempt, const LoadPlan *plan, RejectSink *rejects, GError **error)
{
    uint64_t refused = 0;
    g_autoptr(RowStep) faults = fault_step_new(attempt);
    Pump pump = plan_pump(attempt, faults, rejects);
    g_autoptr(RowStep) sum = start_sum(attempt);
    g_autoptr(RowSink) sink = sifting_sink_new(attempt->db, plan, &pump, sum, &refused);
    pump.sink = sink;
    bool done = pump_run(&pump, error);
    blame_clear(&attempt->result->blame);
    *attempt->result = (WriteResult){pump.rows - refused, pump.rejected};
    return done;
}

bool attempt_was_refused(const Attempt *attempt, const GError *error)
{
    const Blame *blame = &attempt->result->blame;
    return error_code(error) == ERROR_DATA && (blame->row || blame->values || blame->is_of_a_row);
}

static bool send_all(Attempt *attempt, GError **error)
{
    LoadPlan plan = attempt_plan(attempt, attempt->write->mode);
    return attempt_send(attempt, &plan, &attempt->rejects.sink, error);
}

/* On a failure, says in `refused` whether a row is to blame, and all is as it was before. */
static bool try_sending(Attempt *attempt, bool *refused, GError **error)
{
    GError *failure = NULL;
    *refused = false;
    if (!attempt->db->driver->savepoint(attempt->db, SAVEPOINT_SET, error))
        return false;
    bool is_blamed = !send_all(attempt, &failure) && attempt_was_refused(attempt, failure);
    bool done = db_conclude(attempt->db, failure, refused, error);
    *refused &= is_blamed;
    return done;
}

/* Whether the table's rules found more faults. Where a trigger may mend a row, or there can be no stage, they
 * are left to the database. */
static bool screen_by_table_rules(Attempt *attempt)
{
    Connection *db = attempt->db;
    LoadPlan plan = attempt_plan(attempt, attempt->write->mode);
    bool is_new = !attempt->stage, undone;
    guint before = is_new ? 0 : attempt->stage->faults->len;
    Guards guards;
    GError *failure = NULL;
    if (!db->driver->stager || !db->driver->savepoint(db, SAVEPOINT_SET, NULL))
        return false;
    if (db->driver->stager->find_guards(db, &plan, &guards, &failure) && !(guards & GUARD_TRIGGERS) &&
        (!is_new || (attempt_open(attempt, &failure) && attempt_screen(attempt, &failure))))
        stage_apply_table_rules(attempt->stage, &failure);
    if (!db_conclude(db, failure, &undone, NULL) && is_new)
        g_clear_pointer(&attempt->stage, stage_free);
    return attempt->stage && attempt->stage->faults->len > before;
}

static bool send_sifting(Attempt *attempt, GError **refusal, GError **error)
{
    const TableWrite *write = attempt->write;
    if (mode_replaces(write->mode) &&
        !table_write_nothing(attempt->db, write->table, write->mode, write->options, NULL)) {
        error_append(refusal,
                     "; max_errors cannot set such a row aside while replacing a table that others refer to");
        g_propagate_error(error, g_steal_pointer(refusal));
        return false;
    }
    bool has_any;
    if (!attempt_open(attempt, error) || !attempt_defer_own_references(attempt, &has_any, error))
        return false;
    LoadPlan plan = attempt_plan(attempt, mode_replaces(write->mode) ? MODE_APPEND : write->mode);
    return attempt_sift(attempt, &plan, &attempt->rejects.sink, error);
}

/* Most loads have no row that the database refuses, so the fast way is tried first. Then the table's rules
 * are applied to a stage, and only what they cannot find is searched for by trial. */
static bool send_tolerantly(Attempt *attempt, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    bool refused;
    if (try_sending(attempt, &refused, &refusal))
        return true;
    if (refused && screen_by_table_rules(attempt)) {
        g_clear_error(&refusal);
        if (!attempt_open(attempt, error))
            return false;
        if (try_sending(attempt, &refused, &refusal))
            return true;
    }
    if (refused)
        return send_sifting(attempt, &refusal, error);
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

static bool send_directly(Attempt *attempt, GError **error)
{
    const TableWrite *write = attempt->write;
    g_auto(GStrv) checks = options_list_checks(write->options);
    /* A key that comes after the rows could only fail the whole load. */
    bool has_late_keys = write->terms.promised && write->options->max_errors && attempt->db->driver->stager;
    if ((*checks || has_late_keys || write->terms.recycled) &&
        !(attempt_screen(attempt, error) &&
          (!has_late_keys || stage_apply_table_rules(attempt->stage, error)) &&
          attempt_judge_faults(attempt, error) && attempt_open(attempt, error)))
        return false;
    return write->options->max_errors ? send_tolerantly(attempt, error) : send_all(attempt, error);
}

static Attempt attempt_of(Connection *db, const TableWrite *write, WriteResult *result)
{
    return (Attempt){db, write, result,
                     .rejects = {{add_fresh}, write->rejects, g_hash_table_new(NULL, NULL)}};
}

/* Recycled rows are not of this run's input. */
static bool check_counts(const Attempt *attempt, int64_t rows_before, GError **error)
{
    uint64_t others = attempt->result->rejected - attempt->write->terms.recycled;
    for (guint i = 0; attempt->stage && i < attempt->stage->faults->len; i++)
        others += !g_array_index(attempt->stage->faults, Fault, i).rule;
    return attempt->write->is_part ||
           write_check_counts(attempt->write->options, rows_before, attempt->result->rows, others, error);
}

bool table_write(Connection *db, const TableWrite *write, WriteResult *result, GError **error)
{
    g_auto(Attempt) attempt = attempt_of(db, write, result);
    int64_t rows_before = 0;
    Checksum before = {0};
    if (!attempt_open(&attempt, error) ||
        (mode_replaces(write->mode) && write->options->max_delete.amount >= 0 &&
         !db->driver->count_rows(db, write->table, INT64_MAX, &rows_before, error)))
        return false;
    attempt.read_as = write->sums ? checksum_shape(write->feed->shape, attempt.mapping.shape) : NULL;
    if (write->sums && !mode_mirrors(write->mode) && !attempt_sum_table(&attempt, &before, error))
        return false;
    if ((uses_strategy(write->mode, &write->terms) ? attempt_apply_strategy : send_directly)(&attempt, error))
        return (!attempt.stage || stage_drop(attempt.stage, error)) &&
               check_counts(&attempt, rows_before, error) && attempt_validate(&attempt, &before, error);
    /* Without its faults, the rows that were sent cannot be counted again. */
    if (attempt.stage && attempt.stage->faults->len)
        blame_clear(&result->blame);
    return false;
}

bool table_audit(Connection *db, const TableWrite *write, WriteResult *result, GError **error)
{
    g_auto(Attempt) attempt = attempt_of(db, write, result);
    return attempt_open(&attempt, error) && attempt_screen(&attempt, error) &&
           stage_apply_table_rules(attempt.stage, error) && attempt_report(&attempt, error) &&
           stage_drop(attempt.stage, error);
}

/* An empty file is more often a producer that failed than a wish to empty the table. */
bool write_accept_empty_file(Connection *db, const TableWrite *write, GError **error)
{
    int64_t rows = 0;
    if (write->table && mode_mirrors(write->mode) && !write->terms.is_partial &&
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
    if (result->blame.values && error && *error && !strstr((*error)->message, result->blame.values)) {
        g_autofree char *shown = error_excerpt(result->blame.values, strlen(result->blame.values));
        error_append(error, " (the value is %s)", shown);
    }
    if (line && error && *error)
        g_prefix_error(error, "%s %" G_GUINT64_FORMAT "%s ", mapping.rows ? mapping.rows->unit : "row", line,
                       g_str_has_prefix((*error)->message, "column") ? "," : ":");
}
