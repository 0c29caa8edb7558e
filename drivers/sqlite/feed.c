/* A virtual table over a batch. One INSERT … SELECT then stores the whole batch, which saves starting and
 * stopping a statement, and opening the table and its indexes, for every row. */
#include "driver.h"

static const char MODULE_NAME[] = "spoolfs/feed";

typedef struct {
    sqlite3_vtab base;
    Feed *feed;
} FeedTable;

typedef struct {
    sqlite3_vtab_cursor base;
    Feed *feed;
    const Value *row;
} FeedCursor;

static int feed_connect(sqlite3 *handle, void *feed, G_GNUC_UNUSED int count,
                        G_GNUC_UNUSED const char *const *arguments, sqlite3_vtab **made,
                        G_GNUC_UNUSED char **message)
{
    g_autoptr(GString) sql = g_string_new("CREATE TABLE feed (c0");
    for (size_t i = 1; i < ((Feed *)feed)->width; i++)
        g_string_append_printf(sql, ", c%zu", i);
    int code = sqlite3_declare_vtab(handle, g_string_append_c(sql, ')')->str);
    if (code != SQLITE_OK)
        return code;
    FeedTable *table = g_new0(FeedTable, 1);
    table->feed = feed;
    *made = &table->base;
    return SQLITE_OK;
}

static int feed_disconnect(sqlite3_vtab *table)
{
    g_free(table);
    return SQLITE_OK;
}

static int feed_plan(G_GNUC_UNUSED sqlite3_vtab *table, G_GNUC_UNUSED sqlite3_index_info *plan)
{
    return SQLITE_OK;
}

static int feed_open(sqlite3_vtab *table, sqlite3_vtab_cursor **made)
{
    FeedCursor *cursor = g_new0(FeedCursor, 1);
    cursor->feed = ((FeedTable *)table)->feed;
    *made = &cursor->base;
    return SQLITE_OK;
}

static int feed_close(sqlite3_vtab_cursor *cursor)
{
    g_free(cursor);
    return SQLITE_OK;
}

static int feed_rewind(sqlite3_vtab_cursor *base, G_GNUC_UNUSED int plan, G_GNUC_UNUSED const char *plan_text,
                       G_GNUC_UNUSED int count, G_GNUC_UNUSED sqlite3_value **arguments)
{
    FeedCursor *cursor = (FeedCursor *)base;
    cursor->feed->at = cursor->feed->first;
    cursor->row = batch_row(cursor->feed->batch, cursor->feed->first);
    return SQLITE_OK;
}

static int feed_next(sqlite3_vtab_cursor *base)
{
    FeedCursor *cursor = (FeedCursor *)base;
    cursor->feed->at++;
    cursor->row += cursor->feed->batch->width;
    return SQLITE_OK;
}

static int feed_ended(sqlite3_vtab_cursor *base)
{
    const Feed *feed = ((FeedCursor *)base)->feed;
    return feed->at >= feed->end;
}

static int feed_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    const Value *value = &((FeedCursor *)base)->row[column];
    if (value_has_bytes(value)) {
        /* SQLite would take an empty value without a pointer for NULL. */
        const char *bytes = value->length ? value->bytes : "";
        if (value->kind == VALUE_BLOB)
            sqlite3_result_blob(result, bytes, (int)value->length, SQLITE_STATIC);
        else
            sqlite3_result_text(result, bytes, (int)value->length, SQLITE_STATIC);
    } else if (value->kind == VALUE_INTEGER || value->kind == VALUE_BOOLEAN) {
        sqlite3_result_int64(result, value->integer);
    } else if (value->kind == VALUE_REAL) {
        sqlite3_result_double(result, value->real);
    } else if (value->kind == VALUE_NULL) {
        sqlite3_result_null(result);
    } else {
        char text[SCALAR_TEXT_MAX];
        sqlite3_result_text(result, text, (int)(value_put_text(text, value) - text), SQLITE_TRANSIENT);
    }
    return SQLITE_OK;
}

static int feed_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const Feed *feed = ((FeedCursor *)base)->feed;
    *rowid = (sqlite3_int64)batch_row_id(feed->batch, feed->at);
    return SQLITE_OK;
}

/* Without xCreate the table exists under the module's name, and leaves no trace in any schema. */
static const sqlite3_module MODULE = {
    .xConnect = feed_connect,
    .xBestIndex = feed_plan,
    .xDisconnect = feed_disconnect,
    .xOpen = feed_open,
    .xClose = feed_close,
    .xFilter = feed_rewind,
    .xNext = feed_next,
    .xEof = feed_ended,
    .xColumn = feed_column,
    .xRowid = feed_rowid,
};

bool sqlite_feed_attach(Connection *db, Feed *feed, GError **error)
{
    return sqlite3_create_module(sqlite_of(db)->handle, MODULE_NAME, &MODULE, feed) == SQLITE_OK ||
           sqlite_fail(db, error);
}

void sqlite_feed_detach(Connection *db)
{
    sqlite3_create_module(sqlite_of(db)->handle, MODULE_NAME, NULL, NULL);
}
