/* Listings and descriptions. The catalog's functions take patterns, so their rows are matched again here. */
#include "driver.h"

enum { CATALOG, SCHEMA, TABLE, FOURTH };

/* The catalog and the schema, as two arguments each. */
#define PART(odbc, kind, schema)                                                                             \
    (SQLCHAR *)((odbc)->schemas == (kind) ? (schema) : NULL),                                                \
        (SQLSMALLINT)((odbc)->schemas == (kind) ? SQL_NTS : 0)
#define WITHIN(odbc, schema) PART(odbc, SCHEMAS_ARE_CATALOGS, schema), PART(odbc, SCHEMAS_OWN, schema)
#define TABLE_OF(odbc, table) WITHIN(odbc, (table)->schema), (SQLCHAR *)(table)->name, SQL_NTS

char *odbc_name_table(const Odbc *odbc, const TableName *name)
{
    return odbc->schemas == SCHEMAS_NONE ? sql_format("%N", name->name) : sql_format("%T", name);
}

static bool is_in(const Odbc *odbc, const Answer *rows, size_t row, const char *schema)
{
    return odbc->schemas == SCHEMAS_NONE ||
           g_strcmp0(answer_text(rows, row, odbc->schemas == SCHEMAS_OWN ? SCHEMA : CATALOG), schema) == 0;
}

char **odbc_list_schemas(Connection *db, GError **error)
{
    static const char *const SYSTEM[] = {
        "information_schema", "performance_schema", "pg_catalog", "pg_toast", "mysql", "sys", NULL};
    Odbc *odbc = odbc_of(db);
    bool are_own = odbc->schemas == SCHEMAS_OWN;
    g_auto(Statement) statement = statement_of(odbc);
    if (odbc->schemas == SCHEMAS_NONE)
        return g_strsplit(ODBC_ONLY_SCHEMA, ",", -1);
    g_autoptr(Answer) rows =
        statement_collect(&statement,
                          SQLTables(statement.handle, (SQLCHAR *)(are_own ? "" : "%"), SQL_NTS,
                                    (SQLCHAR *)(are_own ? "%" : ""), SQL_NTS, (SQLCHAR *)"", 0, NULL, 0),
                          error);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; rows && i < rows->count; i++) {
        const char *name = answer_text(rows, i, are_own ? SCHEMA : CATALOG);
        if (name && !g_strv_contains(SYSTEM, name))
            g_strv_builder_add(names, name);
    }
    return rows ? g_strv_builder_end(names) : NULL;
}

GPtrArray *odbc_list_tables(Connection *db, const char *schema, GError **error)
{
    Odbc *odbc = odbc_of(db);
    g_auto(Statement) statement = statement_of(odbc);
    g_autoptr(Answer) rows =
        statement_collect(&statement,
                          SQLTables(statement.handle, WITHIN(odbc, schema), (SQLCHAR *)"%", SQL_NTS,
                                    (SQLCHAR *)"TABLE,VIEW", SQL_NTS),
                          error);
    GPtrArray *entries = rows ? table_entries_new() : NULL;
    for (size_t i = 0; rows && i < rows->count; i++)
        if (is_in(odbc, rows, i, schema) && !g_str_has_prefix(answer_text(rows, i, TABLE), "sqlite_"))
            table_entries_add(entries, schema, answer_text(rows, i, TABLE),
                              strcmp(answer_text(rows, i, FOURTH), "VIEW") == 0 ? TABLE_VIEW : TABLE_PLAIN);
    return entries;
}

static Shape *read_shape(Statement *statement, const char *select, GError **error)
{
    g_autoptr(Shape) shape = shape_new();
    SQLSMALLINT count = 0;
    if (!statement_run(statement, select, error) ||
        !statement_check(statement, SQLNumResultCols(statement->handle, &count), error))
        return NULL;
    for (size_t i = 0; i < (size_t)count; i++)
        if (!odbc_add_column(statement, i, shape, error))
            return NULL;
    return g_steal_pointer(&shape);
}

Shape *odbc_describe_query(Connection *db, const char *query, GError **error)
{
    g_auto(Statement) statement = statement_of(odbc_of(db));
    g_autofree char *single = sql_single_statement(query, SQL_BRACKET_NAMES, error);
    g_autoptr(GString) sql = g_string_new("SELECT * FROM (");
    return single && statement_append_fragment(&statement, sql, single, error)
               ? read_shape(&statement, g_string_append(sql, "\n) q WHERE 1 = 0")->str, error)
               : NULL;
}

static bool add_column_rules(Odbc *odbc, Table *table, GError **error)
{
    enum { NULLABLE = 10, DEFAULT = 12 };
    g_auto(Statement) statement = statement_of(odbc);
    g_autoptr(Answer) rows = statement_collect(
        &statement, SQLColumns(statement.handle, TABLE_OF(odbc, &table->name), (SQLCHAR *)"%", SQL_NTS),
        error);
    for (size_t i = 0; rows && i < rows->count; i++) {
        Column *column = shape_find(table->shape, answer_text(rows, i, FOURTH));
        const char *given = answer_text(rows, i, DEFAULT);
        if (!column || !is_in(odbc, rows, i, table->name.schema) ||
            strcmp(answer_text(rows, i, TABLE), table->name.name) != 0)
            continue;
        column->not_null = answer_integer(rows, i, NULLABLE) == SQL_NO_NULLS;
        g_free(column->default_sql);
        column->default_sql = given && *given && strcmp(given, "NULL") != 0 ? g_strdup(given) : NULL;
    }
    return rows != NULL;
}

/* ODBC's catalog has no place for these. */
static bool add_product_facts(Odbc *odbc, Table *table, GError **error)
{
    enum { NAME, IS_GENERATED, TRUE_TYPE };
    g_autoptr(Answer) rows = odbc_ask_about(odbc, odbc->product->ask_columns, &table->name, error);
    for (size_t i = 0; rows && i < rows->count; i++) {
        Column *column = shape_find(table->shape, answer_text(rows, i, NAME));
        if (!column)
            return fail(error, ERROR_DATA,
                        "column \"%s\" is invisible through ODBC; name it in a view or a query",
                        answer_text(rows, i, NAME));
        if (answer_integer(rows, i, IS_GENERATED))
            column->generated_sql = g_strdup("");
        if (answer_text(rows, i, TRUE_TYPE))
            column->type = type_parse(answer_text(rows, i, TRUE_TYPE));
        if (answer_text(rows, i, TRUE_TYPE) && column->type.kind == TYPE_BOOLEAN)
            column->storage = STORAGE_PREFERS_NUMBER;
    }
    return rows != NULL;
}

static bool add_key(Odbc *odbc, Table *table, GError **error)
{
    enum { PLACE = 4 };
    g_auto(Statement) statement = statement_of(odbc);
    g_autoptr(Answer) rows =
        statement_collect(&statement, SQLPrimaryKeys(statement.handle, TABLE_OF(odbc, &table->name)), error);
    g_autoptr(GStrvBuilder) key = g_strv_builder_new();
    for (size_t place = 1; rows && place <= rows->count; place++)
        for (size_t i = 0; i < rows->count; i++)
            if ((size_t)answer_integer(rows, i, PLACE) == place &&
                strcmp(answer_text(rows, i, TABLE), table->name.name) == 0)
                g_strv_builder_add(key, answer_text(rows, i, FOURTH));
    table->shape->key = g_strv_builder_end(key);
    if (!*table->shape->key)
        g_clear_pointer(&table->shape->key, g_strfreev);
    return rows != NULL;
}

/* A statement that fails may end the transaction, so the listing says whether there is such a table. */
Table *odbc_describe(Connection *db, const TableName *name, GError **error)
{
    Odbc *odbc = odbc_of(db);
    g_autoptr(GPtrArray) entries = odbc_list_tables(db, name->schema, error);
    const TableEntry *entry = NULL;
    for (guint i = 0; entries && i < entries->len && !entry; i++)
        entry = table_name_equal(&((TableEntry *)entries->pdata[i])->name, name) ? entries->pdata[i] : NULL;
    if (!entry)
        return entries
                   ? fail_null(error, ENOENT, "schema \"%s\" has no table \"%s\"", name->schema, name->name)
                   : NULL;
    g_autofree char *quoted = odbc_name_table(odbc, name),
                    *ours = sql_format("SELECT * FROM %s WHERE 1 = 0", quoted),
                    *select = odbc_requote(odbc, ours);
    Statement statement = statement_of(odbc);
    Shape *shape = read_shape(&statement, select, error);
    statement_clear(&statement);
    if (!shape)
        return NULL;
    g_autoptr(Table) table = table_new(name->schema, name->name);
    shape_free(table->shape);
    table->shape = shape;
    table->kind = entry->kind;
    return add_column_rules(odbc, table, error) && add_product_facts(odbc, table, error) &&
                   add_key(odbc, table, error)
               ? g_steal_pointer(&table)
               : NULL;
}

/* Drivers spell a default in ways of their own, some without its quotes. */
Table *odbc_define(Connection *db, const TableName *name, GError **error)
{
    Table *table = odbc_describe(db, name, error);
    if (!table)
        return NULL;
    table->dialect = g_strdup(ODBC_DIALECT);
    for (size_t i = 0; i < table->shape->count; i++) {
        g_clear_pointer(&table->shape->columns[i].default_sql, g_free);
        g_clear_pointer(&table->shape->columns[i].generated_sql, g_free);
    }
    if (table->shape->key)
        table_add_constraint(table, CONSTRAINT_PRIMARY)->columns = g_strdupv(table->shape->key);
    notes_add(table->omissions,
              "any defaults, formulas, checks, indexes and foreign keys, which are not read through ODBC");
    return table;
}

bool odbc_check_no_cascade(Odbc *odbc, const TableName *name, GError **error)
{
    enum { CHILD_CATALOG = 4, CHILD_SCHEMA, CHILD, ON_DELETE = 10 };
    g_auto(Statement) statement = statement_of(odbc);
    g_autoptr(Answer) keys = statement_collect(
        &statement, SQLForeignKeys(statement.handle, TABLE_OF(odbc, name), NULL, 0, NULL, 0, NULL, 0), error);
    for (size_t i = 0; keys && i < keys->count; i++) {
        int64_t rule = answer_integer(keys, i, ON_DELETE);
        const char *schema =
            answer_text(keys, i, odbc->schemas == SCHEMAS_OWN ? CHILD_SCHEMA : CHILD_CATALOG);
        bool is_itself = strcmp(answer_text(keys, i, CHILD), name->name) == 0 &&
                         (odbc->schemas == SCHEMAS_NONE || g_strcmp0(schema, name->schema) == 0);
        if (rule != SQL_RESTRICT && rule != SQL_NO_ACTION && !is_itself)
            return fail(error, ERROR_DATA,
                        "a replace would change the rows of \"%s\", through its foreign key; use mode=upsert",
                        answer_text(keys, i, CHILD));
    }
    return keys != NULL;
}
