/* The definitions that a transfer finds in its target, and those that it brings along. */
#include "copy/create.h"
#include "core/names.h"
#include "spoolfs/ddl.h"
#include "transfer/increment.h"

bool survey_target(Transfer *transfer, GError **error)
{
    const DatabaseDriver *driver = transfer->target->driver;
    g_auto(Lease) lease = {0};
    size_t count = 1;
    if (!source_borrow(transfer->target, BORROW_BULK, &transfer->cancel, NULL, &lease, error) ||
        !driver->begin_read(&lease.db, &count, NULL, 0, transfer->options, error))
        return false;
    for (guint i = 0; i < transfer->units->len; i++) {
        Unit *unit = unit_at(transfer, i);
        if (unit->is_elsewhere)
            continue;
        if (!unit->exists && !transfer->options->create && !transfer->options->before)
            return fail(
                error, ENOENT,
                "there is no table %s, and create=no forbids making it; check the name, or set create=yes",
                unit->label);
        if (unit->exists && !(unit->existing = driver->define(lease.db, &unit->target.table, error))) {
            g_prefix_error(error, "%s: ", unit->label);
            return false;
        }
        if (unit->exists && unit->existing->kind == TABLE_VIEW)
            return fail(error, EROFS, "%s is a view, which is read-only; write to the tables behind it",
                        unit->label);
    }
    return progress_read(transfer, lease.db, error) &&
           (transfer->options->compare || increments_read(transfer, lease.db, error));
}

/* A table that keeps its name and all its columns keeps its whole definition. Any other is a plain copy. */
static bool keeps_definition(const Transfer *transfer, const Unit *unit)
{
    const Input *input = unit_input(unit);
    g_autofree char *own = name_restyle(input->name.name, NAMES_SNAKE);
    g_autofree char *given = unit->path ? NULL : name_restyle(unit->target.table.name, NAMES_SNAKE);
    if (transfer->recipe || (unit->path ? !transfer->has_definitions : strcmp(own, given) != 0))
        return false;
    return input->ddl_path ||
           (unit->inputs->len == 1 && input->relation.table.name && !input->options->columns);
}

/* Sets no error, and gives NULL, where there is none to keep. */
static Table *read_definition(Worker *worker, const Unit *unit, GError **error)
{
    const Input *input = unit_input(unit);
    Connection *db = worker->reader.db;
    if (!keeps_definition(worker->transfer, unit))
        return NULL;
    if (input->ddl_path) {
        g_autofree char *text = store_read_text(worker->transfer->origin_store, input->ddl_path, error);
        Table *table = text ? ddl_parse(text, error) : NULL;
        if (!table)
            g_prefix_error(error, "%s: ", input->ddl_path);
        return table;
    }
    g_autoptr(Table) table = db->driver->define(db, &input->relation.table, error);
    return table && table->kind != TABLE_VIEW ? g_steal_pointer(&table) : NULL;
}

static bool type_untyped_columns(Worker *worker, Unit *unit, Table *table, GError **error)
{
    const DatabaseDriver *driver = worker->transfer->target->driver;
    g_autoptr(Table) proposal = NULL;
    for (size_t i = 0; !driver->has_untyped_columns && i < table->shape->count; i++) {
        Column *column = &table->shape->columns[i];
        if (column->type.kind != TYPE_ANY)
            continue;
        Feed *feed = proposal ? NULL : unit_feed(worker, unit, error);
        g_autoptr(GError) cause = NULL;
        if (!proposal &&
            (!feed || (!(proposal = feed->propose(feed, driver, &cause)) && error_code(cause) != ENODATA))) {
            if (cause)
                g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        const Column *typed = proposal ? name_match(column->name, proposal->shape) : NULL;
        column->type = typed ? typed->type : type_of(TYPE_TEXT);
    }
    return true;
}

static Unit *find_origin(const Transfer *transfer, const Unit *child, const TableName *referenced)
{
    const char *schema = referenced->schema ? referenced->schema : unit_input(child)->name.schema;
    for (guint i = 0; i < transfer->units->len; i++) {
        const TableName *name = &unit_input(unit_at(transfer, i))->name;
        if (strcmp(name->name, referenced->name) == 0 && g_strcmp0(name->schema, schema) == 0)
            return unit_at(transfer, i);
    }
    return NULL;
}

/* Why a foreign key cannot come along, or NULL. */
static const char *repoint(const Transfer *transfer, const Unit *unit, const Unit *parent, Constraint *key)
{
    const char *own = unit->target.table.schema;
    const Options *options = unit_input(unit)->options;
    if (options_select_rows(options))
        return "only some rows are copied";
    if (parent) {
        table_name_clear(&key->referenced);
        key->referenced = table_name_copy(&parent->target.table);
    }
    if (g_strcmp0(key->referenced.schema, own) == 0)
        g_clear_pointer(&key->referenced.schema, g_free);
    /* Of a table in another schema, the driver finds out. */
    bool present =
        parent || (key->referenced.schema ? transfer->target->driver->create_schema != NULL
                                          : target_table_name(transfer, own, key->referenced.name) != NULL);
    return present ? NULL : "the table that it refers to is neither in the job nor in the target";
}

static bool adapt(const Transfer *transfer, const Unit *unit, Table *table, GError **error)
{
    g_autofree Unit **parents = g_new0(Unit *, table->constraints->len + 1);
    for (guint i = 0; i < table->constraints->len; i++) {
        const Constraint *key = table->constraints->pdata[i];
        parents[i] = key->kind == CONSTRAINT_FOREIGN ? find_origin(transfer, unit, &key->referenced) : NULL;
    }
    if (!definition_adapt(table, &unit->target.table, transfer->target->driver, transfer->options, error))
        return false;
    for (guint i = table->constraints->len; i-- > 0;) {
        Constraint *key = table->constraints->pdata[i];
        const char *obstacle =
            key->kind == CONSTRAINT_FOREIGN ? repoint(transfer, unit, parents[i], key) : NULL;
        if (!obstacle)
            continue;
        g_autofree char *what = ddl_name_constraint(key);
        notes_add(table->omissions, "%s, because %s", what, obstacle);
        g_ptr_array_remove_index(table->constraints, i);
    }
    return true;
}

static Table *define(Worker *worker, Unit *unit, GError **error)
{
    const Transfer *transfer = worker->transfer;
    g_autoptr(Table) table = read_definition(worker, unit, error);
    if (*error || unit->path)
        return g_steal_pointer(&table);
    if (table && !type_untyped_columns(worker, unit, table, error))
        return NULL;
    if (!table) {
        Feed *feed = unit_feed(worker, unit, error);
        table = feed ? feed->propose(feed, transfer->target->driver, error) : NULL;
    }
    return table && adapt(transfer, unit, table, error) &&
                   definition_suit_mode(table, transfer->options->mode, transfer->options, error)
               ? g_steal_pointer(&table)
               : NULL;
}

bool unit_define(Worker *worker, Unit *unit, GError **error)
{
    g_autoptr(GError) cause = NULL;
    unit->definition = define(worker, unit, &cause);
    unit_release(unit);
    if (cause && error_code(cause) == ENODATA) {
        unit->skipped = true;
        unit_settle(worker->transfer, unit, "skipped",
                    g_strdup("the file is empty, so no table can be made of it"));
        return write_check_counts(worker->transfer->options, 0, 0, 0, error);
    }
    if (!cause)
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

void unit_list_omissions(const Transfer *transfer, const Unit *unit)
{
    const Table *table = unit->definition;
    if (table && transfer->recipe && transfer->is_set && unit_input(unit)->relation.table.name)
        transfer_leave_out(
            transfer,
            "table \"%s\": any defaults, checks, indexes and foreign keys, since it went through steps",
            table->name.name);
    for (guint i = 0; table && i < table->omissions->len; i++)
        transfer_leave_out(transfer, "table \"%s\": %s", table->name.name,
                           (const char *)table->omissions->pdata[i]);
}

bool list_left_out(Transfer *transfer, GError **error)
{
    Connection *db = transfer->workers[0].reader.db;
    g_autoptr(Notes) extras = notes_new();
    for (guint i = 0; i < transfer->schemas->len && db->driver->list_extras; i++)
        if (!db->driver->list_extras(db, transfer->schemas->pdata[i], extras, error))
            return false;
    for (guint i = 0; i < extras->len; i++)
        transfer_leave_out(transfer, "%s", (const char *)extras->pdata[i]);
    return true;
}
