#include "transfer/marks.h"

#include "staging/ask.h"

enum { TARGET, OWNER, KIND, DETAIL, ROWS, REJECTED, FIELDS };

static void mark_free(void *pointer)
{
    Mark *mark = pointer;
    g_free(mark->detail);
    g_free(mark->target);
    g_free(mark->owner);
    g_free(mark->kind);
    g_free(mark);
}

GPtrArray *marks_new(void)
{
    return g_ptr_array_new_with_free_func(mark_free);
}

/* A glob may find other files the next time, so files are known by their folder. */
static char *mark_owner_of(const Unit *unit)
{
    const Input *input = unit_input(unit);
    return input->path ? g_path_get_dirname(input->path) : g_strdup(input->label);
}

Mark *mark_new(const Unit *unit, const char *kind, size_t number, const Mark *content)
{
    Mark mark = {g_strdup(content->detail), content->rows,
                 content->rejected,         g_strdup(unit->target.table.name),
                 mark_owner_of(unit),       g_strdup_printf("%s %zu", kind, number)};
    return g_memdup2(&mark, sizeof mark);
}

bool mark_is_owned(const Mark *mark, const Unit *unit)
{
    g_autofree char *owner = mark_owner_of(unit);
    return g_strcmp0(mark->owner, owner) == 0;
}

static TableName table_in(const char *schema)
{
    return (TableName){(char *)schema, (char *)PROGRESS_TABLE};
}

/* Sets `table` to NULL where there is none. */
static bool find_table(Connection *db, const char *schema, Table **table, GError **error)
{
    TableName name = table_in(schema);
    return db_find_table(db, &name, table, error) &&
           (!*table || (*table)->shape->count == FIELDS ||
            fail(error, ERROR_DATA,
                 "table " PROGRESS_TABLE " was left by a later spoolfs; resume with that, or drop it"));
}

typedef struct {
    RowSink sink;
    GPtrArray *marks;
} MarkReader;

static char *text_of(const Value *value)
{
    return value_has_bytes(value) ? g_strndup(value->bytes, value->length) : NULL;
}

static uint64_t count_of(const Value *value)
{
    int64_t count;
    return value_to_integer(value, &count) ? (uint64_t)count : 0;
}

static bool keep_marks(RowSink *sink, Batch *batch, G_GNUC_UNUSED GError **error)
{
    for (size_t r = 0; r < batch->rows; r++) {
        const Value *row = batch_row(batch, r);
        Mark mark = {text_of(&row[DETAIL]), count_of(&row[ROWS]), count_of(&row[REJECTED]),
                     text_of(&row[TARGET]), text_of(&row[OWNER]), text_of(&row[KIND])};
        g_ptr_array_add(((MarkReader *)sink)->marks, g_memdup2(&mark, sizeof mark));
    }
    return true;
}

static bool read_marks(Connection *db, const Table *table, GPtrArray *marks, GError **error)
{
    Selection selection = selection_of_table(table);
    g_autoptr(RowSource) rows = db->driver->read(db, &selection, NULL, error);
    MarkReader reader = {{.write = keep_marks}, marks};
    Pump pump = {rows, {NULL}, &reader.sink, 0, db->cancel};
    return rows && pump_run(&pump, error);
}

bool marks_read(Connection *db, const char *schema, bool locking, GPtrArray *marks, bool *exists,
                GError **error)
{
    g_autoptr(Table) table = NULL;
    if (!find_table(db, schema, &table, error))
        return false;
    if (exists)
        *exists = table != NULL;
    return !table || ((!locking || db->driver->lock_table(db, &table->name, MODE_REPLACE, error)) &&
                      read_marks(db, table, marks, error));
}

bool marks_glance(Connection *db, const char *schema, GPtrArray *marks, GError **error)
{
    if (!db->driver->reserve_name)
        return marks_read(db, schema, false, marks, NULL, error);
    g_autoptr(GError) cause = NULL;
    if (!db->driver->savepoint(db, SAVEPOINT_SET, error))
        return false;
    if (marks_read(db, schema, false, marks, NULL, &cause) || error_code(cause) == ENOENT)
        return db->driver->savepoint(db, SAVEPOINT_UNDO, error);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

bool marks_take_turn(Connection *db, const char *schema, GError **error)
{
    TableName name = table_in(schema);
    return db_reserve_name(db, &name, error);
}

bool marks_drop_table(Connection *db, const char *schema, GError **error)
{
    TableName name = table_in(schema);
    return db->driver->drop_table(db, &name, error);
}

static Value value_of(Batch *batch, const char *text)
{
    return text ? batch_store(batch, VALUE_TEXT, text, strlen(text)) : value_null();
}

bool marks_write(Connection *db, const char *schema, const GPtrArray *marks, LoadMode mode, GError **error)
{
    TableName name = table_in(schema);
    g_autoptr(Options) options = options_new();
    g_autoptr(Table) table = db->driver->describe(db, &name, error);
    g_autoptr(Batch) batch = batch_new(FIELDS);
    for (guint i = 0; i < marks->len; i++) {
        const Mark *mark = marks->pdata[i];
        Value *row = batch_next_row(batch);
        row[TARGET] = value_of(batch, mark->target);
        row[OWNER] = value_of(batch, mark->owner);
        row[KIND] = value_of(batch, mark->kind);
        row[DETAIL] = value_of(batch, mark->detail);
        row[ROWS] = value_scalar(VALUE_INTEGER, (int64_t)mark->rows);
        row[REJECTED] = value_scalar(VALUE_INTEGER, (int64_t)mark->rejected);
        batch_keep_row(batch, i + 1);
    }
    LoadPlan plan = {table, table ? table->shape : NULL, mode, NULL, options};
    g_autoptr(RowSink) sink = table ? db->driver->write(db, &plan, error) : NULL;
    if (sink && (!sink->encode || sink->encode(sink, batch, error)) && sink->write(sink, batch, error) &&
        sink->finish(sink, error))
        return true;
    g_prefix_error(error, "cannot record progress, perhaps because another run is loading the same rows: ");
    return false;
}

bool marks_create_table(Connection *db, const char *schema, GError **error)
{
    static const char *const NAMES[FIELDS] = {"target", "owner", "kind", "detail", "loaded", "rejected"};
    g_autoptr(Table) table = table_new(schema, PROGRESS_TABLE);
    g_auto(Blame) blame = {0};
    for (size_t i = 0; i < FIELDS; i++)
        shape_add(table->shape, NAMES[i], type_parse(i < ROWS ? "text" : "bigint"))->not_null = i != DETAIL;
    table->shape->key = g_strsplit("target,owner,kind", ",", -1);
    table_add_constraint(table, CONSTRAINT_PRIMARY)->columns = g_strdupv(table->shape->key);
    if (db->driver->create_table(db, table, error) && db->driver->create_indexes(db, table, &blame, error))
        return true;
    g_prefix_error(error, "cannot make the table that records progress, which commit=job would not need: ");
    return false;
}

GPtrArray *schemas_written(const Transfer *transfer)
{
    GPtrArray *schemas = g_ptr_array_new();
    for (guint i = 0; i < transfer->units->len; i++)
        if (!g_ptr_array_find_with_equal_func(schemas, unit_at(transfer, i)->target.table.schema, g_str_equal,
                                              NULL))
            g_ptr_array_add(schemas, unit_at(transfer, i)->target.table.schema);
    return schemas;
}
