/* Telling that nothing has been committed. A file's version can be compared only within one connection, so
 * whichever connection sees it move, or cannot know, moves a generation that all of them share. */
#include "driver.h"

static _Atomic uint64_t generation;

/* Unlike the pragma, the file control also counts the connection's own commits. */
static bool read_version(Connection *db, unsigned *version)
{
    return sqlite_touch(db, NULL) && sqlite3_file_control(sqlite_of(db)->handle, SQLITE_SCHEMA_NAME,
                                                          SQLITE_FCNTL_DATA_VERSION, version) == SQLITE_OK;
}

static bool is_stored(Connection *db, const TableName *table)
{
    Layout layout;
    return sqlite_find_layout(db, table, &layout, NULL) && !layout.view && !layout.virtual;
}

char *sqlite_mark(Connection *db, const TableName *table)
{
    Sqlite *sqlite = sqlite_of(db);
    if (!sqlite3_get_autocommit(sqlite->handle))
        return NULL;
    int64_t lock_timeout = sqlite->lock_timeout;
    unsigned version = 0;
    sqlite->lock_timeout = SQLITE_NO_WAIT;
    bool known = (!table || is_stored(db, table)) && read_version(db, &version);
    sqlite->lock_timeout = lock_timeout;
    if (!known)
        return NULL;
    if (!sqlite->has_marked || version != sqlite->marked_version)
        generation++;
    sqlite->has_marked = true;
    sqlite->marked_version = version;
    return g_strdup_printf("%" G_GUINT64_FORMAT, (uint64_t)generation);
}
