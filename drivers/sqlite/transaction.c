/* Beginning and ending transactions.
 *
 * SQLite cannot hand a snapshot from one connection to another, but data_version tells a connection whether
 * anybody has committed since it last asked. If a follower asks before the leader's snapshot is taken, and
 * gets the same answer inside its own, the two snapshots are one. No writer is held up. */
#include "driver.h"

enum { SNAPSHOT_ATTEMPTS = 3 };

#define NO_VERSION INT64_MIN

static bool roll_back(Connection *db)
{
    return sqlite3_get_autocommit(sqlite_of(db)->handle) || sqlite_run(db, NULL, "ROLLBACK");
}

static bool begin_snapshot(Connection *db, GError **error)
{
    return sqlite_run(db, error, "PRAGMA query_only = ON") && sqlite_run(db, error, "BEGIN") &&
           sqlite_touch(db, error);
}

static int64_t data_version(Connection *db)
{
    int64_t version;
    return sqlite_integer(db, &version, NULL, "PRAGMA main.data_version") ? version : NO_VERSION;
}

/* Returns how many connections, now at the front, share the leader's snapshot; or 0 on failure. */
static size_t share_snapshot(Connection **dbs, size_t count, GError **error)
{
    g_autofree int64_t *versions = g_new(int64_t, count);
    for (size_t i = 1; i < count; i++)
        versions[i] = g_strcmp0(dbs[i]->identity, dbs[0]->identity) == 0 ? data_version(dbs[i]) : NO_VERSION;
    if (!begin_snapshot(dbs[0], error))
        return 0;

    size_t joined = 1;
    for (size_t i = 1; i < count; i++) {
        Connection *follower = dbs[i];
        if (versions[i] != NO_VERSION && begin_snapshot(follower, NULL) &&
            data_version(follower) == versions[i]) {
            dbs[i] = dbs[joined];
            dbs[joined++] = follower;
        } else {
            roll_back(follower);
        }
    }
    return joined;
}

bool sqlite_begin_read(Connection **dbs, size_t *count, G_GNUC_UNUSED const TableName *tables,
                       G_GNUC_UNUSED size_t table_count, const Options *options, GError **error)
{
    /* A follower that waited could be waiting for a writer that waits for the leader. */
    for (size_t i = 0; i < *count; i++)
        sqlite_of(dbs[i])->lock_timeout = i ? SQLITE_NO_WAIT : options->lock_timeout;

    size_t joined = share_snapshot(dbs, *count, error);
    for (int attempt = 1; attempt < SNAPSHOT_ATTEMPTS && joined && joined < *count; attempt++) {
        for (size_t i = 0; i < joined; i++)
            roll_back(dbs[i]);
        joined = share_snapshot(dbs, *count, error);
    }
    for (size_t i = 0; i < *count; i++)
        sqlite_of(dbs[i])->lock_timeout = options->lock_timeout;
    if (joined)
        *count = joined;
    return joined > 0;
}

bool sqlite_check_writable(Connection *db, GError **error)
{
    return !sqlite3_db_readonly(sqlite_of(db)->handle, SQLITE_SCHEMA_NAME) ||
           fail(error, EROFS, "%s is open read-only; check the permissions of the file and of the mount",
                sqlite_of(db)->path);
}

bool sqlite_begin_write(Connection *db, const Options *options, GError **error)
{
    Sqlite *sqlite = sqlite_of(db);
    if (!sqlite_check_writable(db, error))
        return false;
    sqlite->lock_timeout = options->lock_timeout;
    sqlite->gave_up = false;
    g_hash_table_remove_all(sqlite->created);
    return sqlite_run(db, error, "PRAGMA query_only = OFF") && sqlite_run(db, error, "BEGIN IMMEDIATE") &&
           sqlite_touch(db, error);
}

/* The transaction already keeps every other writer out of the whole database. */
bool sqlite_lock_table(Connection *db, const TableName *name, G_GNUC_UNUSED LoadMode mode, GError **error)
{
    Layout layout;
    return sqlite_find_layout(db, name, &layout, error) &&
           (!layout.view || fail(error, EROFS, "\"%s\" is a view; write to its tables", name->name));
}

bool sqlite_savepoint(Connection *db, SavepointAction action, GError **error)
{
    if (action == SAVEPOINT_SET)
        return sqlite_run(db, error, "SAVEPOINT attempt");
    return (action == SAVEPOINT_KEEP || sqlite_run(db, error, "ROLLBACK TO attempt")) &&
           sqlite_run(db, error, "RELEASE attempt");
}

bool sqlite_defer_references(Connection *db, const TableName *tables, size_t count,
                             G_GNUC_UNUSED GError **error)
{
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(sqlite_of(db)->created, g_ascii_strdown(tables[i].name, -1));
    return true;
}

bool sqlite_is_deferred(Connection *db, const char *table)
{
    g_autofree char *name = g_ascii_strdown(table, -1);
    return g_hash_table_contains(sqlite_of(db)->created, name);
}

bool sqlite_restore_references(Connection *db, GError **error)
{
    GHashTableIter created;
    void *name;
    g_hash_table_iter_init(&created, sqlite_of(db)->created);
    while (g_hash_table_iter_next(&created, &name, NULL)) {
        if (!sqlite_check_references(db, name, true, NULL, error)) {
            g_prefix_error(error, "table \"%s\": ", (const char *)name);
            return false;
        }
    }
    g_hash_table_remove_all(sqlite_of(db)->created);
    return true;
}

bool sqlite_commit(Connection *db, GError **error)
{
    /* New tables may be loaded before those that they refer to, so their keys are judged last. */
    return sqlite_restore_references(db, error) && cancel_check(db->cancel, error) &&
           sqlite_run(db, error, "COMMIT");
}
