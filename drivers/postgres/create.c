/* Making and dropping schemas and bare tables. A definition in another dialect is translated where it can be,
 * and the server has the last word on each piece. */
#include "postgres.h"
#include "spoolfs/ddl.h"

/* The server would cut a longer name without a word. */
static bool check_name(const char *name, GError **error)
{
    return strlen(name) <= PG_MAX_NAME_BYTES ||
           fail(error, ENAMETOOLONG, "the name \"%s\" is longer than PostgreSQL's %d bytes; shorten it", name,
                PG_MAX_NAME_BYTES);
}

bool pg_create_schema(Connection *db, const char *name, GError **error)
{
    return check_name(name, error) && pg_run(pg_of(db), error, "CREATE SCHEMA %N", name);
}

bool pg_drop_table(Connection *db, const TableName *name, GError **error)
{
    return pg_run(pg_of(db), error, "DROP TABLE %T RESTRICT", name);
}

/* Whether the fault lies in the statement, and not in the rows, the rights or the server. */
static bool was_refused_as_sql(const Postgres *pg)
{
    const char *state = pg_refusal_field(pg, PG_DIAG_SQLSTATE);
    return (g_str_has_prefix(state, "42") && !g_str_equal(state, "42501")) || g_str_has_prefix(state, "0A") ||
           g_str_has_prefix(state, "22") || g_str_has_prefix(state, "54");
}

static bool attempt(Postgres *pg, const Table *table, const char *sql, const char *what, bool *accepted,
                    GError **error)
{
    *accepted = false;
    if (!sql) {
        notes_add(pg->base.notes, "table \"%s\": left out %s, which has no form in PostgreSQL",
                  table->name.name, what);
        return true;
    }
    if (!pg_script(pg, "SAVEPOINT attempt", error))
        return false;
    g_autoptr(GError) cause = NULL;
    *accepted = pg_run(pg, &cause, "%s", sql);
    if (*accepted)
        return pg_script(pg, "RELEASE attempt", error);
    if (!was_refused_as_sql(pg)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    notes_add(pg->base.notes, "table \"%s\": left out %s: %s", table->name.name, what,
              pg_refusal_field(pg, PG_DIAG_MESSAGE_PRIMARY));
    return pg_script(pg, "ROLLBACK TO attempt; RELEASE attempt", error);
}

bool pg_try(Postgres *pg, const Table *table, const char *sql, const char *what, GError **error)
{
    bool accepted;
    return attempt(pg, table, sql, what, &accepted, error);
}

static char *spell_create(const Table *table, const Shape *shape)
{
    GString *sql = g_string_new(NULL);
    sql_append(sql, "CREATE TABLE %T (", &table->name);
    for (size_t i = 0; i < shape->count; i++) {
        Column column = shape->columns[i];
        column.native_type = NULL;
        if (column.type.kind == TYPE_ANY)
            column.type = type_of(TYPE_TEXT);
        if (column.generated_sql && !*column.generated_sql)
            column.generated_sql = NULL;
        g_string_append(sql, i ? ", " : "");
        ddl_append_column(sql, &column);
    }
    g_string_append_c(sql, ')');
    if (table->partition_by && table_speaks(table, PG_DIALECT))
        sql_append(sql, " PARTITION BY %s", table->partition_by);
    return g_string_free(sql, false);
}

static bool create_native(Postgres *pg, const Table *table, GError **error)
{
    if (!pg_create_prerequisites(pg, table, error) ||
        !pg_succeeded(pg_ask_owned(pg, spell_create(table, table->shape), error)))
        return false;
    for (guint i = 0; i < table->partitions->len; i++) {
        const Partition *partition = table->partitions->pdata[i];
        g_autoptr(GString) sql = g_string_new(NULL);
        ddl_append_partition(sql, partition, table->name.schema);
        if (!check_name(partition->name, error) || !pg_run(pg, error, "%s", sql->str))
            return false;
    }
    return true;
}

/* The columns without anything that is written in their own dialect. */
static Shape *strip_dialect(const Shape *foreign)
{
    Shape *shape = shape_new();
    for (size_t i = 0; i < foreign->count; i++) {
        const Column *from = &foreign->columns[i];
        Column *column =
            shape_add(shape, from->name, from->type.kind == TYPE_OTHER ? type_of(TYPE_TEXT) : from->type);
        column->not_null = from->not_null;
        if (from->type.kind == TYPE_INTEGER && !from->type.array)
            column->numbering = from->numbering;
    }
    return shape;
}

/* A column cannot become generated later, so the whole table is made on trial with the expression in place.
 */
static bool translate_generated(Postgres *pg, const Table *table, Shape *shape, size_t place, GError **error)
{
    Column *column = &shape->columns[place];
    column->generated_sql = sql_make_portable_generated(&table->shape->columns[place], table->shape);
    g_autofree char *sql = column->generated_sql ? spell_create(table, shape) : NULL;
    g_autofree char *what = g_strdup_printf("the expression that generates column \"%s\"", column->name);
    bool accepted;
    if (!attempt(pg, table, sql, what, &accepted, error))
        return false;
    if (!accepted)
        g_clear_pointer(&column->generated_sql, g_free);
    return !accepted || pg_drop_table(&pg->base, &table->name, error);
}

static bool translate_default(Postgres *pg, const Table *table, const Column *column, GError **error)
{
    g_autofree char *value = sql_make_portable_default(column);
    g_autofree char *sql =
        value ? sql_format("ALTER TABLE %T ALTER %N SET DEFAULT %s", &table->name, column->name, value)
              : NULL;
    g_autofree char *what = g_strdup_printf("the default of column \"%s\"", column->name);
    return pg_try(pg, table, sql, what, error);
}

static bool create_translated(Postgres *pg, const Table *table, GError **error)
{
    const Column *foreign = table->shape->columns;
    g_autoptr(Shape) shape = strip_dialect(table->shape);
    for (size_t i = 0; i < shape->count; i++)
        if (foreign[i].generated_sql && !translate_generated(pg, table, shape, i, error))
            return false;
    if (!pg_succeeded(pg_ask_owned(pg, spell_create(table, shape), error)))
        return false;
    for (size_t i = 0; i < shape->count; i++) {
        if (foreign[i].default_sql && !translate_default(pg, table, &foreign[i], error))
            return false;
        if (foreign[i].collation)
            notes_add(pg->base.notes, "table \"%s\": left out the collation %s of column \"%s\"",
                      table->name.name, foreign[i].collation, foreign[i].name);
    }
    return true;
}

bool pg_create_table(Connection *db, const Table *table, GError **error)
{
    Postgres *pg = pg_of(db);
    if (!check_name(table->name.name, error))
        return false;
    for (size_t i = 0; i < table->shape->count; i++)
        if (!check_name(table->shape->columns[i].name, error))
            return false;
    g_autofree char *path = pg_enter_schema(pg, table->name.schema, false, error);
    if (path && (table_speaks(table, PG_DIALECT) ? create_native : create_translated)(pg, table, error))
        return pg_leave_schema(pg, path, error);
    pg_advise_on_missing_object(pg, error);
    return false;
}
