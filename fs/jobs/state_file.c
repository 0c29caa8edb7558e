#include "jobs/state_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_VERSION = 2, BUSY_MS = 20000 };

/* Times are milliseconds since 1970. A run's `pending` columns, and its pending tallies, describe a commit
 * that has been begun and not concluded. */
static const char TABLES[] =
    "CREATE TABLE definitions(name TEXT PRIMARY KEY, text TEXT NOT NULL, every INTEGER NOT NULL,"
    " saved INTEGER NOT NULL);"
    "CREATE TABLE runs(id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT NOT NULL, number INTEGER NOT NULL,"
    " spec TEXT NOT NULL, state TEXT NOT NULL, queued INTEGER NOT NULL, started INTEGER, ended INTEGER,"
    " error TEXT, cancel INTEGER NOT NULL DEFAULT 0, last_commit INTEGER NOT NULL DEFAULT 0,"
    " pending INTEGER NOT NULL DEFAULT 0, pending_identity TEXT, pending_transaction TEXT,"
    " UNIQUE (job, number));"
    "CREATE INDEX unended ON runs(job) WHERE ended IS NULL;"
    "CREATE TABLE tallies(run INTEGER REFERENCES runs ON DELETE CASCADE, pending INTEGER, position INTEGER,"
    " origin TEXT, target TEXT, mode TEXT, state TEXT, detail TEXT, read INTEGER, loaded INTEGER,"
    " rejected INTEGER, checksum TEXT, PRIMARY KEY (run, pending, position)) WITHOUT ROWID;"
    "CREATE TABLE streams(run INTEGER REFERENCES runs ON DELETE CASCADE, name TEXT, start INTEGER,"
    " bytes BLOB NOT NULL, PRIMARY KEY (run, name, start));"
    "PRAGMA user_version = 1;";

/* Each takes a file from the version of its place to the next. */
static const char *const MIGRATIONS[FORMAT_VERSION] = {
    TABLES, "ALTER TABLE tallies ADD inserted INTEGER; ALTER TABLE tallies ADD updated INTEGER;"
            "ALTER TABLE tallies ADD deleted INTEGER; PRAGMA user_version = 2;"};

static bool fail_state(const StateFile *file, GError **error)
{
    return fail(error, EIO, "cannot use %s: %s; mend it, or choose another folder with --state", file->path,
                sqlite3_errmsg(file->handle));
}

static bool run_script(StateFile *file, const char *sql, GError **error)
{
    return sqlite3_exec(file->handle, sql, NULL, NULL, NULL) == SQLITE_OK || fail_state(file, error);
}

sqlite3_stmt *state_prepare(StateFile *file, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(file->handle, sql, -1, &statement, NULL);
    va_list values;
    va_start(values, types);
    for (int i = 0; statement && types[i]; i++)
        if (types[i] == 'i')
            sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t));
        else
            sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1, SQLITE_STATIC);
    va_end(values);
    return statement;
}

bool state_step(sqlite3_stmt *statement)
{
    return statement && sqlite3_step(statement) == SQLITE_ROW;
}

bool state_finish(StateFile *file, sqlite3_stmt *statement, GError **error)
{
    g_autoptr(sqlite3_stmt) owned = statement;
    return (owned && sqlite3_step(owned) == SQLITE_DONE) || fail_state(file, error);
}

bool state_begin(StateFile *file, bool durable, GError **error)
{
    return run_script(file, durable ? "PRAGMA synchronous = FULL; BEGIN IMMEDIATE" : "BEGIN IMMEDIATE",
                      error);
}

bool state_end(StateFile *file, bool well, GError **error)
{
    well = well && run_script(file, "COMMIT", error);
    if (!well)
        run_script(file, "ROLLBACK", NULL);
    run_script(file, "PRAGMA synchronous = NORMAL", NULL);
    return well;
}

char *state_text(sqlite3_stmt *statement, int column)
{
    return g_strdup((const char *)sqlite3_column_text(statement, column));
}

static bool prepare_format(StateFile *file, GError **error)
{
    g_autoptr(sqlite3_stmt) asked = state_prepare(file, "PRAGMA user_version", "");
    if (!state_step(asked))
        return fail_state(file, error);
    int version = sqlite3_column_int(asked, 0);
    sqlite3_reset(asked);
    if (version > FORMAT_VERSION)
        return fail(
            error, ENOTSUP,
            "%s has format version %d, and this spoolfs knows only %d; upgrade spoolfs, or choose another "
            "folder with --state",
            file->path, version, FORMAT_VERSION);
    bool done = run_script(
        file, "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_mode = WAL", error);
    if (!done || version == FORMAT_VERSION || !state_begin(file, false, error))
        return done && version == FORMAT_VERSION;
    for (version = MAX(version, 0); done && version < FORMAT_VERSION; version++)
        done = run_script(file, MIGRATIONS[version], error);
    return state_end(file, done, error);
}

bool state_file_open(StateFile *file, const char *folder, GError **error)
{
    *file = (StateFile){g_build_filename(folder, "jobs.db", NULL), .lock = PTHREAD_MUTEX_INITIALIZER};
    /* SQLite does not wait for another process that is setting the same file up. */
    int turn = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (turn < 0)
        return fail_errno(error, "cannot open %s", folder);
    flock(turn, LOCK_EX);
    /* Specs and rejected rows are for the owner alone. */
    mknod(file->path, S_IFREG | 0600, 0);
    bool done = (sqlite3_open_v2(file->path, &file->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
                                 NULL) == SQLITE_OK &&
                 sqlite3_busy_timeout(file->handle, BUSY_MS) == SQLITE_OK) ||
                fail_state(file, error);
    done = done && prepare_format(file, error);
    close(turn);
    return done;
}

void state_file_close(StateFile *file)
{
    sqlite3_close(file->handle);
    g_free(file->path);
}

char **state_texts(sqlite3_stmt *statement)
{
    g_autoptr(sqlite3_stmt) owned = statement;
    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();
    while (state_step(owned))
        g_strv_builder_add(texts, (const char *)sqlite3_column_text(owned, 0));
    return g_strv_builder_end(texts);
}
