/* Reading the rows of a table or a query. Each value keeps the storage class that it has in the file. */
#include "driver.h"

typedef struct {
    RowSource source;
    Connection *db;
    sqlite3_stmt *statement;
    char *count_earlier; /* SQL that counts the rows before this shard; or NULL */
    uint64_t rows;       /* fetched so far */
    bool ended;
} Reader;

/* SQLite takes a name in double quotes for a string if nothing has that name, so a slip in a filter would
 * quietly match the wrong rows. In backticks it is always a name. */
static char *harden_names(const char *sql)
{
    GString *hardened = g_string_new(NULL);
    const char *copied = sql;
    for (Token token = sql_token(sql, SQL_BRACKET_NAMES); token.kind != TOKEN_END;
         token = sql_token(token_end(token), SQL_BRACKET_NAMES)) {
        if (token.kind != TOKEN_NAME || *token.start != '"')
            continue;
        g_autofree char *name = token_text(token);
        g_string_append_len(hardened, copied, token.start - copied);
        g_string_append(hardened, " `");
        for (const char *at = name; *at; at++)
            g_string_append_len(hardened, *at == '`' ? "``" : at, *at == '`' ? 2 : 1);
        g_string_append(hardened, "` ");
        copied = token_end(token);
    }
    return g_string_free(g_string_append(hardened, copied), false);
}

static sqlite3_stmt *prepare_select(Connection *db, const char *sql, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = sqlite_prepare_text(db, harden_names(sql), error);
    if (!statement) {
        /* A table that a query lacks is a fault of the query, and not a file that is missing. */
        if (error && error_code(*error) == ENOENT)
            error_adopt(error, ERROR_DATA);
        return NULL;
    }
    if (!sqlite3_stmt_readonly(statement))
        return fail_null(error, ERROR_DATA, "the SQL would change the database; only a SELECT may run");

    return g_steal_pointer(&statement);
}

Shape *sqlite_describe_query(Connection *db, const char *query, GError **error)
{
    g_autofree char *select = sql_single_statement(query, SQL_BRACKET_NAMES, error);
    if (!select || !sqlite_touch(db, error))
        return NULL;
    Token first = sql_token(select, SQL_BRACKET_NAMES);
    if (!token_is(first, "SELECT") && !token_is(first, "WITH") && !token_is(first, "VALUES"))
        return fail_null(error, ERROR_DATA, "the SQL is not a query; only a SELECT may run");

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

static bool append_source(GString *sql, const Selection *selection, GError **error)
{
    if (!selection->table) {
        g_autofree char *select = sql_single_statement(selection->query, SQL_BRACKET_NAMES, error);
        if (!select)
            return false;
        g_string_append(sql, "WITH \"spoolfs/query\" (");
        append_columns(sql, selection, selection->whole);
        sql_append(sql, ") AS (\n%s\n) ", select);
    }
    g_string_append(sql, "SELECT ");
    append_columns(sql, selection, selection->shape);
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
    if (selection_is_plain_scan(selection) && !scan->order)
        g_string_append(sql, " NOT INDEXED");
    g_string_append(sql, " WHERE 1");
    g_autofree char *key = shard && shard->column ? sql_format("%N", shard->column) : g_strdup(scan->key);
    if (shard && key && shard->has_low)
        sql_append(sql, " AND %s >= %I", key, shard->low);
    if (shard && key && shard->has_high)
        sql_append(sql, " AND %s < %I", key, shard->high);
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
    if (selection->limit != NO_COUNT)
        sql_append(sql, " LIMIT %I", selection->limit);
}

static bool fail_encoding(Reader *reader, size_t column, const Value *value, GError **error)
{
    int64_t earlier = 0;
    if (reader->count_earlier && !sqlite_integer(reader->db, &earlier, error, "%s", reader->count_earlier))
        return false;
    g_autofree char *excerpt = error_excerpt(value->bytes, value->length);
    return fail(error, ERROR_DATA,
                "row %" G_GUINT64_FORMAT ", column \"%s\": the text %s is not UTF-8; correct it, or read it "
                "with a query that casts it to BLOB",
                (uint64_t)earlier + reader->rows, reader->source.shape->columns[column].name, excerpt);
}

/* One call fetches a cell, and its value is then read without the checks that each sqlite3_column function
 * repeats. That is safe because no other thread has the connection. */
static inline bool copy_row(Reader *reader, Batch *batch, size_t *bytes, GError **error)
{
    Value *row = batch_next_row(batch);
    for (size_t i = 0, width = batch->width; i < width; i++) {
        sqlite3_value *cell = sqlite3_column_value(reader->statement, (int)i);
        int class = sqlite3_value_type(cell);
        if (class == SQLITE_INTEGER) {
            row[i] = value_scalar(VALUE_INTEGER, sqlite3_value_int64(cell));
        } else if (class == SQLITE_FLOAT) {
            row[i] = value_real(sqlite3_value_double(cell));
        } else if (class == SQLITE_NULL) {
            row[i] = value_null();
        } else {
            bool text = class == SQLITE_TEXT;
            const char *data = text ? (const char *)sqlite3_value_text(cell) : sqlite3_value_blob(cell);
            size_t length = (size_t)sqlite3_value_bytes(cell);
            if (G_UNLIKELY(!data && (text || length)))
                return fail(error, ENOMEM, "there is no memory for a value of %zu bytes", length);
            row[i] = batch_store(batch, text ? VALUE_TEXT : VALUE_BLOB, data, length);
            row[i].flags = text ? VALUE_MARKED | VALUE_TAGGED : 0;
            *bytes += length;
            if (text && G_UNLIKELY(utf8_valid_length(data, length) != length))
                return fail_encoding(reader, i, &row[i], error);
        }
    }
    batch_keep_row(batch, reader->rows);
    return true;
}

static Fetch fetch_rows(RowSource *source, Batch *batch, GError **error)
{
    Reader *reader = (Reader *)source;
    if (!cancel_check(reader->db->cancel, error))
        return FETCH_FAILED;
    size_t limit = batch_row_limit(batch->width), bytes = 0;
    while (!reader->ended && batch->rows < limit && bytes < BATCH_BYTES) {
        int code = sqlite3_step(reader->statement);
        if (code == SQLITE_ROW) {
            reader->rows++;
            if (!copy_row(reader, batch, &bytes, error))
                return FETCH_FAILED;
            continue;
        }
        reader->ended = true;
        if (code != SQLITE_DONE) {
            sqlite_fail(reader->db, error);
            return FETCH_FAILED;
        }
    }
    return batch->rows ? FETCH_MORE : FETCH_END;
}

static void reader_free(RowSource *source)
{
    Reader *reader = (Reader *)source;
    sqlite3_finalize(reader->statement);
    g_free(reader->count_earlier);
    g_free(reader);
}

RowSource *sqlite_read(Connection *db, const Selection *selection, const Shard *shard, GError **error)
{
    /* A filter is left free to use whichever index suits it. */
    g_auto(ScanOrder) scan = {0};
    if (selection->table && !selection->where && !selection->order_count &&
        !sqlite_find_scan_order(db, selection->table, &scan, error))
        return NULL;

    g_autoptr(GString) sql = g_string_new(NULL);
    if (!append_source(sql, selection, error) || !append_filter(sql, selection, shard, &scan, error))
        return NULL;
    append_order(sql, selection, &scan);
    g_autoptr(sqlite3_stmt) statement = prepare_select(db, sql->str, error);
    if (!statement || !sqlite_bind_parameters(db, statement, error))
        return NULL;

    Reader *reader = g_new(Reader, 1);
    *reader = (Reader){
        .source = {.shape = selection->shape, .unit = "row", .fetch = fetch_rows, .free = reader_free},
        .db = db,
        .statement = g_steal_pointer(&statement)};
    if (selection->table && shard && scan.key && shard->has_low)
        reader->count_earlier = sql_format("SELECT count(*) FROM main.%N WHERE %s < %I",
                                           selection->table->name.name, scan.key, shard->low);
    return &reader->source;
}

bool sqlite_count_rows(Connection *db, const Table *table, int64_t limit, int64_t *count, GError **error)
{
    if (limit == NO_COUNT || limit == INT64_MAX)
        return sqlite_integer(db, count, error, "SELECT count(*) FROM main.%N", table->name.name);
    return sqlite_integer(db, count, error, "SELECT count(*) FROM (SELECT 1 FROM main.%N LIMIT %I)",
                          table->name.name, limit);
}
