/* Listing tables, and describing their columns. */
#include "driver.h"

#define USER_TABLES "schema = 'main' AND type <> 'shadow' AND substr(name, 1, 7) <> 'sqlite_'"

/* What a value is taken to need in the file, at least and usually. */
enum { LEAST_VALUE_BYTES = 2, USUAL_VALUE_BYTES = 12, ROW_OVERHEAD_BYTES = 6, SAMPLE_ROWS = 1000 };

char **sqlite_list_schemas(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED GError **error)
{
    char **names = NULL;
    sqlite_add_name(&names, SQLITE_SCHEMA_NAME);
    return names;
}

static bool check_schema(const char *schema, GError **error)
{
    return !schema || strcmp(schema, SQLITE_SCHEMA_NAME) == 0 ||
           fail(error, ENOENT, "there is no schema \"%s\"; a SQLite database has only \"main\"", schema);
}

static bool measure_file(Connection *db, int64_t *bytes, GError **error)
{
    int64_t pages, page_size;
    if (!sqlite_integer(db, &pages, error, "PRAGMA main.page_count") ||
        !sqlite_integer(db, &page_size, error, "PRAGMA main.page_size"))
        return false;
    *bytes = pages * page_size;
    return true;
}

GPtrArray *sqlite_list_tables(Connection *db, const char *schema, GError **error)
{
    int64_t bytes;
    if (!check_schema(schema, error) || !sqlite_touch(db, error) || !measure_file(db, &bytes, error))
        return NULL;
    g_autoptr(Answer) tables = sqlite_query(
        db, error, "SELECT name, type = 'view' FROM pragma_table_list WHERE " USER_TABLES " ORDER BY name");
    if (!tables)
        return NULL;

    GPtrArray *entries = table_entries_new();
    for (size_t i = 0; i < tables->count; i++) {
        TableKind kind = answer_integer(tables, i, 1) ? TABLE_VIEW : TABLE_PLAIN;
        TableEntry *entry = table_entries_add(entries, SQLITE_SCHEMA_NAME, answer_text(tables, i, 0), kind);
        entry->estimated_bytes = (uint64_t)bytes / tables->count;
    }
    return entries;
}

bool sqlite_find_layout(Connection *db, const TableName *name, Layout *layout, GError **error)
{
    if (!check_schema(name->schema, error) || !sqlite_touch(db, error))
        return false;
    g_autoptr(Answer) found = sqlite_query(db, error,
                                           "SELECT type = 'view', type = 'virtual', wr, strict "
                                           "FROM pragma_table_list(%Q) WHERE name = %Q AND " USER_TABLES,
                                           name->name, name->name);
    if (!found)
        return false;
    if (!found->count)
        return fail(error, ENOENT, "there is no table \"%s\"", name->name);
    *layout = (Layout){answer_integer(found, 0, 0), answer_integer(found, 0, 1), answer_integer(found, 0, 2),
                       answer_integer(found, 0, 3)};
    return true;
}

Column *sqlite_find_column(const Shape *shape, const char *name)
{
    for (size_t i = 0; i < shape->count; i++)
        if (g_ascii_strcasecmp(shape->columns[i].name, name) == 0)
            return &shape->columns[i];
    return NULL;
}

const char *sqlite_rowid_name(const Shape *shape)
{
    static const char *const NAMES[] = {"rowid", "_rowid_", "oid"};
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++)
        if (!sqlite_find_column(shape, NAMES[i]))
            return NAMES[i];
    for (size_t i = 0; i < shape->count; i++)
        if (shape->columns[i].null_is_numbered)
            return shape->columns[i].name;
    return NULL;
}

const char *sqlite_collation(Connection *db, const char *table, const char *column)
{
    const char *collation = NULL;
    sqlite3_table_column_metadata(sqlite_of(db)->handle, SQLITE_SCHEMA_NAME, table, column, NULL, &collation,
                                  NULL, NULL, NULL);
    return collation ? collation : "BINARY";
}

Answer *sqlite_list_triggers(Connection *db, const char *table, GError **error)
{
    return sqlite_query(db, error,
                        "SELECT name FROM main.sqlite_schema "
                        "WHERE type = 'trigger' AND tbl_name = %Q COLLATE NOCASE AND NOT " SQLITE_IS_OURS
                        " ORDER BY name",
                        table);
}

Answer *sqlite_list_indexes(Connection *db, const char *table, GError **error)
{
    return sqlite_query(
        db, error,
        "SELECT name, sql FROM main.sqlite_schema "
        "WHERE type = 'index' AND tbl_name = %Q COLLATE NOCASE AND sql NOT NULL ORDER BY name",
        table);
}

char *sqlite_table_sql(Connection *db, const char *table, GError **error)
{
    g_autoptr(Answer) found = sqlite_query(
        db, error, "SELECT sql FROM main.sqlite_schema WHERE type = 'table' AND name = %Q AND sql NOT NULL",
        table);
    if (found && !found->count)
        return fail_null(error, ENOENT, "there is no table \"%s\"", table);
    return found ? g_strdup(answer_text(found, 0, 0)) : NULL;
}

Shape *sqlite_statement_shape(sqlite3_stmt *statement)
{
    Shape *shape = shape_new();
    for (int i = 0; i < sqlite3_column_count(statement); i++)
        sqlite_add_column(shape, sqlite3_column_name(statement, i), sqlite3_column_decltype(statement, i),
                          false);
    return shape;
}

/* Not from the pragma, which in some versions makes up types for a view's expressions. */
static bool describe_view(Connection *db, Table *table, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = sqlite_prepare(db, error, "SELECT * FROM %T", &table->name);
    if (!statement) {
        /* The view is there, even if a table that it reads is not. */
        if (error && error_code(*error) == ENOENT)
            error_adopt(error, ERROR_DATA);
        g_prefix_error(error, "the view \"%s\" cannot be read: ", table->name.name);
        return false;
    }
    shape_free(table->shape);
    table->shape = sqlite_statement_shape(statement);
    table->kind = TABLE_VIEW;
    return true;
}

/* As a default, a lone name is a string. It is spelled as one, so that it means the same anywhere. */
static char *read_default(const char *sql)
{
    static const char *const KEYWORDS[] = {"TRUE", "FALSE", "CURRENT_DATE", "CURRENT_TIME",
                                           "CURRENT_TIMESTAMP"};
    if (!sql)
        return NULL;
    Token token = sql_token(sql, SQL_BRACKET_NAMES);
    if (*token_end(token) || (token.kind != TOKEN_WORD && token.kind != TOKEN_NAME))
        return g_strdup(sql);
    if (token_is(token, "NULL"))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(KEYWORDS); i++)
        if (token_is(token, KEYWORDS[i]))
            return g_strdup(sql);
    g_autofree char *text = token_text(token);
    return sql_format("%Q", text);
}

static bool describe_columns(Connection *db, Table *table, const Layout *layout, GError **error)
{
    /* Hidden is 1 for a virtual table's own columns, and more for generated ones. */
    g_autoptr(Answer) columns =
        sqlite_query(db, error,
                     "SELECT name, type, \"notnull\", dflt_value, hidden "
                     "FROM pragma_table_xinfo(%Q, 'main') WHERE hidden <> 1 ORDER BY cid",
                     table->name.name);
    for (size_t i = 0; columns && i < columns->count; i++) {
        Column *column = sqlite_add_column(table->shape, answer_text(columns, i, 0),
                                           answer_text(columns, i, 1), layout->strict);
        column->not_null = answer_integer(columns, i, 2);
        column->default_sql = read_default(answer_text(columns, i, 3));
        column->generated_sql = answer_integer(columns, i, 4) ? g_strdup("") : NULL;
    }
    return columns != NULL;
}

static bool describe_key(Connection *db, Table *table, const Layout *layout, GError **error)
{
    const char *name = table->name.name;
    g_autoptr(Answer) key =
        sqlite_query(db, error,
                     "SELECT name, EXISTS (SELECT 1 FROM pragma_index_list(%Q, 'main') WHERE origin = 'pk') "
                     "FROM pragma_table_xinfo(%Q, 'main') WHERE pk ORDER BY pk",
                     name, name);
    if (!key)
        return false;
    for (size_t i = 0; i < key->count; i++)
        sqlite_add_name(&table->shape->key, answer_text(key, i, 0));

    /* The only key that needs no index is another name for the rowid. */
    bool alias = key->count == 1 && !answer_integer(key, 0, 1) && !layout->virtual;
    Column *column = alias ? shape_find(table->shape, answer_text(key, 0, 0)) : NULL;
    if (column) {
        column->numbering = NUMBERING_BY_DEFAULT;
        column->null_is_numbered = true;
    }
    return true;
}

/* A small table is counted. A large one has at most a row for each rowid, and no more than the file holds. */
static bool estimate_size(Connection *db, Table *table, const Layout *layout, GError **error)
{
    int64_t file, rows;
    if (!measure_file(db, &file, error) || !sqlite_count_rows(db, table, SAMPLE_ROWS, &rows, error))
        return false;
    int64_t width = (int64_t)table->shape->count;
    int64_t usual_row = ROW_OVERHEAD_BYTES + width * USUAL_VALUE_BYTES;
    const char *rowid = layout->without_rowid ? NULL : sqlite_rowid_name(table->shape);
    if (rows == SAMPLE_ROWS) {
        int64_t most = file / (ROW_OVERHEAD_BYTES + width * LEAST_VALUE_BYTES);
        int64_t span = INT64_MAX;
        if (rowid &&
            !sqlite_integer(db, &span, error,
                            "SELECT CAST((SELECT max(%N) FROM %T) - (SELECT min(%N) FROM %T) + 1 AS INTEGER)",
                            rowid, &table->name, rowid, &table->name))
            return false;
        rows = MAX(rows, span <= most ? span : file / usual_row);
    }
    table->estimated_rows = (uint64_t)rows;
    table->estimated_bytes = (uint64_t)MIN(rows * usual_row, file);
    return true;
}

Table *sqlite_describe(Connection *db, const TableName *name, GError **error)
{
    Layout layout;
    if (!sqlite_find_layout(db, name, &layout, error))
        return NULL;
    g_autoptr(Table) table = table_new(SQLITE_SCHEMA_NAME, name->name);
    if (layout.view)
        return describe_view(db, table, error) ? g_steal_pointer(&table) : NULL;
    if (!describe_columns(db, table, &layout, error) || !describe_key(db, table, &layout, error))
        return NULL;
    /* There is no telling what it costs to look into a virtual table. */
    return layout.virtual || estimate_size(db, table, &layout, error) ? g_steal_pointer(&table) : NULL;
}
