/* audit=yes: finds the rows that a job would set aside, and loads none. */
#include "catalog/listing.h"
#include "transfer/increment.h"

/* Its findings are its purpose, so only a bound that the job itself gives can fail it. */
static Options *without_bound(const Transfer *transfer)
{
    Options *options = options_copy(transfer->options);
    if (!options_given(transfer->keys, "max_errors"))
        options_set(options, "max_errors", "9223372036854775807", SCOPE_JOB, NULL);
    return options;
}

static void report(Worker *worker, Unit *unit, uint64_t sound, uint64_t rejected)
{
    worker_report(worker, unit->label);
    unit->tally.read = sound + rejected;
    unit->tally.rejected = rejected;
    unit_settle(worker->transfer, unit, "audited",
                g_strdup_printf("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " rows break a rule%s",
                                rejected, unit->tally.read, rejected ? ", and are in rejects.jsonl" : ""));
}

/* A table that is missing is made only to stage its rows by. */
static bool audit_table(Worker *worker, Unit *unit, const Options *options, const GPtrArray *unloaded,
                        GError **error)
{
    Transfer *transfer = worker->transfer;
    Connection *db = worker->writer.db;
    Feed *feed = unit_feed(worker, unit, error);
    if (!feed || (!unit->exists && !db->driver->create_table(db, unit->definition, error)))
        return false;
    g_autoptr(Table) table = db->driver->describe(db, &unit->target.table, error);
    if (!table)
        return false;
    TableWrite write = {table,
                        .options = options,
                        feed,
                        &transfer->cancel,
                        worker->notes,
                        .progress = &transfer->counter.step,
                        .terms = {.unloaded = unloaded}};
    terms_fill(transfer, unit, table, &write);
    WriteResult result = {0};
    g_autoptr(GError) cause = NULL;
    if (!unit_write_keeping_errors(worker, unit, table_audit, write, &result, &cause) &&
        error_code(cause) != ENODATA) {
        blame_clear(&result.blame);
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    report(worker, unit, result.rows, result.rejected);
    unit_release(unit);
    return unit->exists || db->driver->drop_table(db, &table->name, error);
}

static bool check_nothing_new(const Transfer *transfer, GError **error)
{
    for (guint i = 0; transfer->error_table.name && i < transfer->units->len; i++) {
        const Unit *unit = unit_at(transfer, i);
        if (transfer->new_schemas->len || (unit->definition && unit->definition->prerequisites->len))
            return fail(
                error, ERROR_DATA,
                "an audit with errors_to= commits, and would leave behind a schema or type that %s needs; "
                "create the table first, or leave out errors_to=",
                unit->label);
    }
    return true;
}

bool transfer_audit(Transfer *transfer, GError **error)
{
    Worker *worker = transfer->workers;
    g_autoptr(Options) options = without_bound(transfer);
    g_autoptr(GPtrArray) unloaded = g_ptr_array_new();
    for (guint i = 0; i < transfer->units->len; i++)
        g_ptr_array_add(unloaded, &unit_at(transfer, i)->target.table);
    if (!check_nothing_new(transfer, error) || !crew_drain(transfer, error) ||
        !crew_add_writers(transfer, 1, error))
        return false;
    Connection *db = worker->writer.db;
    if (!db->driver->begin_write(db, options, error) || !create_new_schemas(transfer, db, error) ||
        !error_table_prepare(transfer, db, error))
        return false;
    for (guint i = 0; i < transfer->units->len; i++) {
        Unit *unit = unit_at(transfer, i);
        if (!unit->skipped && !audit_table(worker, unit, options, unloaded, error)) {
            g_prefix_error(error, "%s to %s: ", unit->origin, unit->label);
            return false;
        }
    }
    bool done = !transfer->error_table.name || db->driver->commit(db, error);
    listings_expire(transfer->target);
    return done;
}

typedef struct {
    RowStep step;
    const Rule *rule;
    const Shape *shape;
} Breach;

/* The rows are picked by the source, so their places in it are not known. */
static bool reject_all(RowStep *step, Batch *batch, GError **error)
{
    const Breach *self = (Breach *)step;
    for (size_t r = 0; r < batch->rows; r++) {
        g_autofree char *reason = rule_explain_row(self->rule, self->shape, batch_row(batch, r));
        if (!batch_reject(batch, 0, batch_row(batch, r), batch->width, self->rule->name,
                          g_error_new_literal(SPOOLFS_ERROR, ERROR_DATA, reason), error))
            return false;
    }
    batch->rows = 0;
    return true;
}

/* With no rule, it only counts them. */
static bool read_where(const Reading *reading, const char *where, const Rule *rule, Pump *pump,
                       GError **error)
{
    Connection *db = reading->dbs[0];
    g_autoptr(Shape) nothing = shape_new();
    Selection selection = reading->selection;
    selection.where = where;
    selection.shape = rule ? selection.shape : nothing;
    g_autoptr(RowSource) rows = db->driver->read(db, &selection, NULL, error);
    Breach breach = {{reject_all}, rule, reading->shape};
    pump->source = rows;
    pump->steps[0] = rule ? &breach.step : NULL;
    bool done = rows && pump_run(pump, error);
    pump->steps[0] = NULL;
    return done;
}

static bool audit_input(Worker *worker, Unit *unit, GError **error)
{
    Transfer *transfer = worker->transfer;
    const Input *input = unit_input(unit);
    if (!driver_check_has(transfer->origin->driver, transfer->origin->driver->stager, "audit=", error))
        return false;
    SqlSyntax syntax = transfer->origin->driver->stager->syntax;
    const char *own = input->options->where;
    g_autoptr(Reading) reading = reading_within(worker->reader.db, &input->relation, input->options, error);
    g_autoptr(GPtrArray) rules =
        reading ? rules_of_checks(input->options, reading->shape, syntax, error) : NULL;
    if (!rules || (own && !sql_check_fragment(own, syntax, error)))
        return false;
    g_autoptr(Options) options = without_bound(transfer);
    UnitRejects rejects = unit_rejects(transfer, unit);
    Pump pump = {.cancel = &transfer->cancel, .max_errors = options->max_errors, .rejects = &rejects.sink};
    g_autoptr(GString) sound = g_string_new(NULL);
    sql_append(sound, "(%s\n)", own ? own : "1 = 1");
    for (guint i = 0; i < rules->len; i++) {
        const Rule *rule = rules->pdata[i];
        g_autofree char *broken = sql_format("%s AND (%s)", sound->str, rule->broken);
        if (!read_where(reading, broken, rule, &pump, error)) {
            g_prefix_error(error, CHECK_PREFIX "%s: ", rule->name);
            return false;
        }
        sql_append(sound, " AND CASE WHEN %s THEN 0 ELSE 1 END = 1", rule->broken);
    }
    if (!read_where(reading, sound->str, NULL, &pump, error))
        return false;
    report(worker, unit, pump.rows, pump.rejected);
    return true;
}

static bool audit_unit(Worker *worker, void *item, GError **error)
{
    if (audit_input(worker, item, error))
        return true;
    g_prefix_error(error, "%s: ", ((Unit *)item)->origin);
    return false;
}

bool transfer_audit_origin(Transfer *transfer, GError **error)
{
    g_auto(GStrv) checks = options_list_checks(transfer->options);
    g_autoptr(GHashTable) by_label = g_hash_table_new(g_str_hash, g_str_equal);
    if (!*checks || transfer->options->limit != NO_COUNT || transfer->options->offset)
        return fail(error, ERROR_DATA,
                    "without to=, an audit needs a check.NAME and no limit= or offset=; for a table's own "
                    "constraints, read "
                    "its .violations file");
    for (guint i = 0; i < transfer->inputs->len; i++) {
        Input *input = transfer->inputs->pdata[i];
        if (!input->relation.source)
            return fail(
                error, ERROR_DATA,
                "a file's checks need a database to run in; name the table that it is meant for in to=");
        if (!unit_gather(transfer, by_label, input->label, input, false, error))
            return false;
    }
    return transfer_begin(transfer, error) &&
           crew_run(transfer, transfer->units->pdata, transfer->units->len, audit_unit, error);
}
