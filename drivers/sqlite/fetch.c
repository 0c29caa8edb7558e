/* Fetching a statement's rows. Each value keeps the storage class that it has in the file. */
#include "driver.h"

typedef struct {
    RowSource source;
    Connection *db;
    sqlite3_stmt *statement;
    char *count_earlier; /* SQL that counts the rows before this shard; or NULL */
    uint64_t rows;       /* fetched so far */
    bool ended;
    bool through_function;
    Batch *batch; /* that is being filled... */
    size_t bytes; /* ...and how much text it has */
    size_t rows_before_step;
    GError *error;
} Reader;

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

/* Without `cells`, one call fetches a cell, and its value is then read without the checks that each
 * sqlite3_column function repeats. That is safe because no other thread has the connection. */
static inline bool copy_row(Reader *reader, sqlite3_value **cells, GError **error)
{
    Batch *batch = reader->batch;
    Value *row = batch_next_row(batch);
    reader->rows++;
    for (size_t i = 0, width = batch->width; i < width; i++) {
        sqlite3_value *cell = cells ? cells[i] : sqlite3_column_value(reader->statement, (int)i);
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
                return fail(error, ENOMEM,
                            "there is no memory for a value of %zu bytes; leave its column out", length);
            row[i] = batch_store(batch, text ? VALUE_TEXT : VALUE_BLOB, data, length);
            row[i].flags = text ? VALUE_MARKED | VALUE_TAGGED : 0;
            reader->bytes += length;
            if (text && G_UNLIKELY(utf8_valid_length(data, length) != length))
                return fail_encoding(reader, i, &row[i], error);
        }
    }
    batch_keep_row(batch, reader->rows);
    return true;
}

/* A function gets all the cells of a row at once, which is a tenth less work than asking for each. */
static void take_row(G_GNUC_UNUSED sqlite3_context *context, int count, sqlite3_value **arguments)
{
    Reader *reader = count ? sqlite3_value_pointer(*arguments, SQLITE_TAKE_ROW) : NULL;
    if (!reader || reader->error)
        return;
    /* One step gives one row, unless SQLite sorts; then they would come out of order, and overfill the batch.
     */
    if (reader->batch->rows != reader->rows_before_step)
        error_set(&reader->error, EIO,
                  "SQLite chose to sort the table's rows; read it with order= and a column");
    else
        copy_row(reader, arguments + 1, &reader->error);
}

void sqlite_add_take_row(Connection *db)
{
    sqlite3_create_function(sqlite_of(db)->handle, SQLITE_TAKE_ROW, -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL,
                            take_row, NULL, NULL);
}

static Fetch fetch_rows(RowSource *source, Batch *batch, GError **error)
{
    Reader *reader = (Reader *)source;
    if (!cancel_check(reader->db->cancel, error))
        return FETCH_FAILED;
    reader->batch = batch;
    reader->bytes = 0;
    for (size_t limit = batch_row_limit(batch->width);
         !reader->ended && batch->rows < limit && reader->bytes < BATCH_BYTES;) {
        reader->rows_before_step = batch->rows;
        int code = sqlite3_step(reader->statement);
        reader->ended = code != SQLITE_ROW;
        if (code == SQLITE_ROW && !reader->through_function)
            copy_row(reader, NULL, &reader->error);
        else if (code != SQLITE_ROW && code != SQLITE_DONE && !reader->error)
            sqlite_fail(reader->db, &reader->error);
        if (reader->error) {
            g_propagate_error(error, g_steal_pointer(&reader->error));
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

RowSource *sqlite_fetcher_new(Connection *db, sqlite3_stmt *statement, const Shape *shape,
                              bool through_function, char *count_earlier)
{
    Reader *reader = g_new(Reader, 1);
    *reader = (Reader){{shape, "row", fetch_rows, NULL, reader_free},
                       db,
                       statement,
                       count_earlier,
                       .through_function = through_function};
    if (through_function)
        sqlite3_bind_pointer(statement, 1, reader, SQLITE_TAKE_ROW, NULL);
    return &reader->source;
}
