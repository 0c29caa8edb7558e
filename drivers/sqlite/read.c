/* The SQL that reads a table or a query. */
#include "driver.h"
#include "spoolfs/number.h"

bool sqlite_check_is_query(const char *sql, GError **error)
{
    Token first = sql_token(sql, SQL_BRACKET_NAMES);
    return token_is(first, "SELECT") || token_is(first, "WITH") || token_is(first, "VALUES") ||
           fail(error, ERROR_DATA, "the SQL is not a query; only a SELECT may run");
}

bool sqlite_check_only_reads(sqlite3_stmt *statement, GError **error)
{
    return sqlite3_stmt_readonly(statement) ||
           fail(error, ERROR_DATA, "the SQL would change the database; only a SELECT may run");
}

static sqlite3_stmt *prepare_select(Connection *db, const char *sql, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = sqlite_prepare_text(db, sqlite_harden_names(sql), error);
    if (!statement) {
        /* A table that a query lacks is a fault of the query, and not a file that is missing. */
        if (error && error_code(*error) == ENOENT)
            error_adopt(error, ERROR_DATA);
        return NULL;
    }
    return sqlite_check_only_reads(statement, error) ? g_steal_pointer(&statement) : NULL;
}

Shape *sqlite_describe_query(Connection *db, const char *query, GError **error)
{
    g_autofree char *select = sql_single_statement(query, SQL_BRACKET_NAMES, error);
    if (!select || !sqlite_touch(db, error) || !sqlite_check_is_query(select, error))
        return NULL;

    g_autofree char *nested = sql_format("SELECT * FROM (\n%s\n)", select);
    g_autoptr(sqlite3_stmt) checked = prepare_select(db, nested, error);
    /* Nesting renames repeated columns, so the names come from the query as written. It is never stepped. */
    g_autoptr(sqlite3_stmt) written = checked ? sqlite_prepare(db, error, "%s", select) : NULL;
    return written ? sqlite_statement_shape(written) : NULL;
}

/* A query's columns are named afresh by position. Names that differ only in letter case are one to SQLite. */
static void append_column(GString *sql, const Selection *selection, const char *name)
{
    const Column *column = selection->query ? shape_find(selection->whole, name) : NULL;
    if (column && column != sqlite_find_column(selection->whole, name))
        sql_append(sql, "\"spoolfs/%I\"", (int64_t)(column - selection->whole->columns));
    else
        sql_append_name(sql, name);
}

static void append_columns(GString *sql, const Selection *selection, const Shape *shape)
{
    for (size_t i = 0; i < shape->count; i++) {
        g_string_append(sql, i ? ", " : "");
        append_column(sql, selection, shape->columns[i].name);
    }
    g_string_append(sql, shape->count ? "" : "NULL");
}

static bool append_source(GString *sql, const Selection *selection, bool through_function, GError **error)
{
    if (!selection->table) {
        g_autofree char *select = sql_single_statement(selection->query, SQL_BRACKET_NAMES, error);
        if (!select)
            return false;
        g_string_append(sql, "WITH \"spoolfs/query\" (");
        append_columns(sql, selection, selection->whole);
        sql_append(sql, ") AS (\n%s\n) ", select);
    }
    g_string_append(sql, through_function ? "SELECT " SQLITE_TAKE_ROW "(?, " : "SELECT ");
    append_columns(sql, selection, selection->shape);
    g_string_append(sql, through_function ? ")" : "");
    if (!selection->table)
        g_string_append(sql, " FROM \"spoolfs/query\"");
    else
        sql_append(sql, " FROM main.%N", selection->table->name.name);
    return true;
}

static bool append_filter(GString *sql, const Selection *selection, const Shard *shard, const ScanOrder *scan,
                          GError **error)
{
    /* Without an order to ask for, keep SQLite from choosing an index by the columns that are wanted. */
    if (selection_is_stretch(selection) && !scan->order)
        g_string_append(sql, " NOT INDEXED");
    g_string_append(sql, " WHERE 1");
    g_autofree char *key = shard && shard->column ? sql_format("%N", shard->column) : g_strdup(scan->key);
    if (shard && key && shard->has_low)
        sql_append(sql, " AND %s >= %I", key, shard->low);
    if (shard && key && shard->has_high)
        sql_append(sql, " AND %s < %I", key, shard->high);
    if (selection->floor.column) {
        g_string_append(sql, " AND ");
        append_column(sql, selection, selection->floor.column);
        g_string_append(sql, selection->floor.value.kind == VALUE_NULL ? " NOT NULL" : " >= " SQLITE_FLOOR);
    }
    /* A column without an affinity may have the value as it is meant, or as text. */
    for (int64_t i = 0; i < (int64_t)selection_count_matches(selection); i++) {
        g_string_append(sql, " AND ");
        append_column(sql, selection, ((Match *)selection->matches->pdata[i])->column);
        sql_append(sql, " IN (" SQLITE_OWN_PARAMETER "value_%I, " SQLITE_OWN_PARAMETER "text_%I)", i, i);
    }
    if (!selection->where)
        return true;
    sql_append(sql, " AND (\n%s\n)", selection->where);
    return sql_check_fragment(selection->where, SQL_BRACKET_NAMES, error);
}

static void append_order(GString *sql, const Selection *selection, const ScanOrder *scan)
{
    for (size_t i = 0; i < selection->order_count; i++) {
        g_string_append(sql, i ? ", " : " ORDER BY ");
        append_column(sql, selection, selection->order[i].column);
        g_string_append(sql, selection->order[i].descending ? " DESC" : "");
    }
    if (scan->order)
        sql_append(sql, " ORDER BY %s", scan->order);
    if (selection->limit != NO_COUNT || selection->offset)
        sql_append(sql, " LIMIT %I OFFSET %I", selection->limit, selection->offset);
}

static Value read_number(const Value *number)
{
    Decimal decimal;
    int64_t integer;
    double real = 0;
    if (!decimal_parse(number->bytes, number->length, &decimal))
        nonfinite_parse(number->bytes, number->length, &real);
    else if (decimal_to_integer(&decimal, &integer))
        return value_scalar(VALUE_INTEGER, integer);
    else
        decimal_to_real(&decimal, 64, &real);
    return value_real(real);
}

static void bind_named(sqlite3_stmt *statement, const char *name, Value value)
{
    int place = sqlite3_bind_parameter_index(statement, name);
    value = value.kind == VALUE_NUMBER ? read_number(&value) : value;
    if (!place)
        return;
    if (value.kind == VALUE_INTEGER)
        sqlite3_bind_int64(statement, place, value.integer);
    else if (value.kind == VALUE_REAL)
        sqlite3_bind_double(statement, place, value.real);
    else if (value.kind == VALUE_BLOB)
        sqlite3_bind_blob(statement, place, value.bytes, (int)value.length, SQLITE_TRANSIENT);
    else
        sqlite3_bind_text(statement, place, value.bytes, (int)value.length, SQLITE_TRANSIENT);
}

static void bind_selection(sqlite3_stmt *statement, const Selection *selection)
{
    bind_named(statement, SQLITE_FLOOR, selection->floor.value);
    for (size_t i = 0; i < selection_count_matches(selection); i++) {
        const Match *match = selection->matches->pdata[i];
        g_autofree char *value = g_strdup_printf(SQLITE_OWN_PARAMETER "value_%zu", i);
        g_autofree char *text = g_strdup_printf(SQLITE_OWN_PARAMETER "text_%zu", i);
        bind_named(statement, value, match->value);
        bind_named(statement, text, value_slice(VALUE_TEXT, match->text, strlen(match->text)));
    }
}

RowSource *sqlite_read(Connection *db, const Selection *selection, const Shard *shard, GError **error)
{
    /* A filter is left free to use whichever index suits it. */
    g_auto(ScanOrder) scan = {0};
    if (selection->table && !selection->where && !selection->floor.column && !selection->order_count &&
        !sqlite_find_scan_order(db, selection->table, &scan, error))
        return NULL;

    /* The function is called as rows are found, so it serves only where nothing sorts or cuts them later. */
    bool through_function =
        selection_is_plain_scan(selection) && !(shard && shard->column) && selection->shape->count &&
        (int)selection->shape->count < sqlite3_limit(sqlite_of(db)->handle, SQLITE_LIMIT_FUNCTION_ARG, -1);
    g_autoptr(GString) sql = g_string_new(NULL);
    if (!append_source(sql, selection, through_function, error) ||
        !append_filter(sql, selection, shard, &scan, error))
        return NULL;
    append_order(sql, selection, &scan);
    g_autoptr(sqlite3_stmt) statement = prepare_select(db, sql->str, error);
    if (!statement || (!through_function && !sqlite_bind_parameters(db, statement, error)))
        return NULL;
    bind_selection(statement, selection);
    char *count_earlier = selection->table && shard && scan.key && shard->has_low
                              ? sql_format("SELECT count(*) FROM main.%N WHERE %s < %I",
                                           selection->table->name.name, scan.key, shard->low)
                              : NULL;
    return sqlite_fetcher_new(db, g_steal_pointer(&statement), selection->shape, through_function,
                              count_earlier);
}

bool sqlite_count_rows(Connection *db, const Table *table, int64_t limit, int64_t *count, GError **error)
{
    if (limit == NO_COUNT || limit == INT64_MAX)
        return sqlite_integer(db, count, error, "SELECT count(*) FROM main.%N", table->name.name);
    return sqlite_integer(db, count, error, "SELECT count(*) FROM (SELECT 1 FROM main.%N LIMIT %I)",
                          table->name.name, limit);
}
