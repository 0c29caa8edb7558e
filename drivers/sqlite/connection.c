/* Opening a database file, and waiting for its locks.
 *
 * Only SQLite may open the file: closing any other descriptor on it would drop the process's locks. */
#include <stdlib.h>
#include <sys/stat.h>

#include "driver.h"

enum {
    IDLE_LOCK_TIMEOUT_MS = 30 * 1000, /* outside a transaction, where no options apply */
    STEPS_BETWEEN_POLLS = 100 * 1000, /* a millisecond or two of SQLite's virtual machine */
    CACHE_KIB = 2048,
};

bool sqlite_accepts(const char *location)
{
    size_t scheme = 0;
    while (g_ascii_isalnum(location[scheme]) || (location[scheme] && strchr("+-.", location[scheme])))
        scheme++;
    return !(scheme && g_str_has_prefix(location + scheme, "://")) && !g_str_has_prefix(location, "odbc:");
}

char *sqlite_locate(const char *location, char **name, GError **error)
{
    if (!*location)
        return fail_null(error, ERROR_DATA, "the source is empty; give the path of a SQLite file");
    if (name) {
        *name = g_path_get_basename(location);
        char *dot = strrchr(*name, '.');
        if (dot && dot != *name)
            *dot = '\0';
    }
    /* After a symbolic link, only the file system knows where ".." leads. */
    if (strstr(location, "..") && !g_path_is_absolute(location)) {
        g_autofree char *folder = g_get_current_dir();
        return g_build_filename(folder, location, NULL);
    }
    return g_path_is_absolute(location) ? g_strdup(location) : g_canonicalize_filename(location, NULL);
}

static int wait_for_lock(void *pointer, int attempts)
{
    Sqlite *db = pointer;
    if (db->lock_timeout == SQLITE_NO_WAIT)
        return false;
    int64_t now = g_get_monotonic_time();
    if (!attempts)
        db->waiting_since = now;
    bool expired = db->lock_timeout && (now - db->waiting_since) / 1000 >= db->lock_timeout;
    if (expired || cancel_requested(db->base.cancel)) {
        db->gave_up = true;
        return false;
    }
    g_usleep((gulong)MIN(attempts + 1, CANCEL_POLL_MS) * 1000);
    return true;
}

static int should_stop(void *db)
{
    return cancel_requested(((Connection *)db)->cancel);
}

/* Counting allocations takes a global lock, on which parallel readers would queue. It can be switched off
 * only before the first use. */
__attribute__((constructor)) static void configure_library(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

void sqlite_switch(Connection *db, int flag, bool on)
{
    sqlite3_db_config(sqlite_of(db)->handle, flag, (int)on, (int *)NULL);
}

static bool configure(Sqlite *sqlite, GError **error)
{
    Connection *db = &sqlite->base;
    sqlite3_extended_result_codes(sqlite->handle, true);
    sqlite3_busy_handler(sqlite->handle, wait_for_lock, sqlite);
    sqlite3_progress_handler(sqlite->handle, STEPS_BETWEEN_POLLS, should_stop, db);
    sqlite_add_take_row(db);
    sqlite_add_batch_functions(db);
    sqlite_switch(db, SQLITE_DBCONFIG_DEFENSIVE, true);
    sqlite_switch(db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, false);
    sqlite_switch(db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, false);
    /* Each load decides how its foreign keys are checked. */
    sqlite_switch(db, SQLITE_DBCONFIG_ENABLE_FKEY, false);
    /* Stored views and triggers may have strings in double quotes. read.c denies them to a user's SQL. */
    sqlite_switch(db, SQLITE_DBCONFIG_DQS_DML, true);
    sqlite_switch(db, SQLITE_DBCONFIG_DQS_DDL, true);
    return sqlite_run(db, error, "PRAGMA query_only = ON");
}

/* A locked file is a database too. How long to wait for it is up to the transaction, which has options. */
static bool check_database(Sqlite *sqlite, GError **error)
{
    g_autoptr(GError) trouble = NULL;
    sqlite->lock_timeout = SQLITE_NO_WAIT;
    if (sqlite_touch(&sqlite->base, &trouble))
        sqlite_run(&sqlite->base, &trouble, "PRAGMA cache_size = -%I", (int64_t)CACHE_KIB);
    sqlite->lock_timeout = IDLE_LOCK_TIMEOUT_MS;
    if (!trouble || error_code(trouble) == EBUSY)
        return true;
    g_propagate_error(error, g_steal_pointer(&trouble));
    return false;
}

static char *identify(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return NULL;
    return g_strdup_printf("sqlite:%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
}

static bool check_file(const char *path, ConnectFlags flags, GError **error)
{
    struct stat file;
    if (stat(path, &file) == 0)
        return S_ISREG(file.st_mode) ||
               fail(error, ERROR_DATA, "%s is not a regular file; give the path of a SQLite file", path);
    if (errno != ENOENT)
        return fail_errno(error, "cannot open %s", path);
    if ((flags & CONNECT_CREATE) && !(flags & CONNECT_READ_ONLY))
        return true;
    return fail(error, ENOENT, "%s does not exist; check the path, or give --create to make a new database",
                path);
}

static bool open_file(Sqlite *db, ConnectFlags flags, GError **error)
{
    int mode = SQLITE_OPEN_READWRITE | (flags & CONNECT_CREATE ? SQLITE_OPEN_CREATE : 0);
    if (flags & CONNECT_READ_ONLY)
        mode = SQLITE_OPEN_READONLY;
    if (sqlite3_open_v2(db->path, &db->handle, mode | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK) {
        errno = sqlite3_system_errno(db->handle);
        return fail_errno(error, "cannot open %s", db->path);
    }
    db->base.identity = identify(db->path);
    return db->base.identity || fail_errno(error, "cannot open %s", db->path);
}

Connection *sqlite_connect(const char *location, ConnectFlags flags, Cancel *cancel, GError **error)
{
    /* An absolute path cannot be taken for ":memory:" or a "file:" URI. */
    g_autofree char *path = sqlite_locate(location, NULL, error);
    if (!path || !check_file(path, flags, error))
        return NULL;

    Sqlite *db = g_new(Sqlite, 1);
    *db = (Sqlite){.base = {.driver = &SQLITE_DRIVER, .cancel = cancel},
                   .path = g_steal_pointer(&path),
                   .created = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (open_file(db, flags, error) && configure(db, error) && check_database(db, error))
        return &db->base;
    sqlite_disconnect(&db->base);
    return NULL;
}

void sqlite_disconnect(Connection *db)
{
    if (!db)
        return;
    Sqlite *sqlite = sqlite_of(db);
    sqlite3_close_v2(sqlite->handle);
    g_hash_table_unref(sqlite->created);
    g_free(sqlite->path);
    g_free(db->identity);
    g_free(sqlite);
}

/* The files behind temporary tables keep their largest size for as long as the temporary database is open,
 * which is when it has a file name. A change of temp_store closes it. */
static bool close_temporary_files(Connection *db)
{
    return !sqlite3_db_filename(sqlite_of(db)->handle, "temp") ||
           (sqlite_run(db, NULL, "PRAGMA temp_store = FILE") &&
            sqlite_run(db, NULL, "PRAGMA temp_store = DEFAULT"));
}

bool sqlite_reset(Connection *db)
{
    Sqlite *sqlite = sqlite_of(db);
    sqlite->lock_timeout = IDLE_LOCK_TIMEOUT_MS;
    sqlite->gave_up = false;
    g_hash_table_remove_all(sqlite->created);
    if (!sqlite3_get_autocommit(sqlite->handle) && !sqlite_run(db, NULL, "ROLLBACK"))
        return false;
    g_autofree char *identity = identify(sqlite->path);
    return g_strcmp0(identity, db->identity) == 0 && close_temporary_files(db) &&
           sqlite_run(db, NULL, "PRAGMA query_only = ON");
}
