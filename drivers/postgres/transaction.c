/* Beginning transactions: their settings, their locks and their snapshots. */
#include "postgres.h"

/* All that would change how a value is spelled or rows are ordered, or would cut long work short. */
static const char PINNED[] =
    "SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3;"
    "SET LOCAL bytea_output = hex; SET LOCAL TimeZone = 'UTC'; SET LOCAL lc_monetary = 'C';"
    "SET LOCAL standard_conforming_strings = on; SET LOCAL array_nulls = on; SET LOCAL xmloption = content;"
    "SET LOCAL synchronize_seqscans = off; SET LOCAL client_min_messages = error;"
    "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;";

static bool begin(Postgres *pg, const char *kind, const Options *options, const char *then, GError **error)
{
    pg->row_security = options && !options->strict;
    pg->scans_pinned = false;
    g_clear_slist(&pg->deferred, (GDestroyNotify)PQclear);
    g_autoptr(GString) sql = g_string_new(NULL);
    sql_append(sql, "BEGIN ISOLATION LEVEL %s; %s SET LOCAL row_security = %s;", kind, PINNED,
               pg->row_security ? "on" : "off");
    if (options)
        sql_append(sql, "SET LOCAL lock_timeout = %I;", (int64_t)MIN(options->lock_timeout, INT_MAX));
    if (PQserverVersion(pg->conn) >= 170000)
        sql_append(sql, "SET LOCAL transaction_timeout = 0;");
    /* Otherwise a statement of a daemon that was killed would keep its locks until it ended. */
    if (pg->watches_client)
        sql_append(sql, "SET LOCAL client_connection_check_interval = 1000;");
    g_string_append(sql, then);
    return pg_script(pg, sql->str, error) && pg_show_batch(pg, error);
}

/* Each statement takes its snapshot after its locks, so it cannot see a rewritten table as empty. */
bool pg_begin_lone_read(Postgres *pg, const Options *options, GError **error)
{
    return begin(pg, "READ COMMITTED READ ONLY", options, "", error);
}

char *pg_name_array(const TableName *tables, size_t count)
{
    GString *names = g_string_new("{");
    for (size_t i = 0; i < count; i++) {
        g_autofree char *quoted = sql_format("%T", &tables[i]);
        g_string_append(names, i ? ",\"" : "\"");
        for (const char *at = quoted; *at; at++)
            g_string_append_printf(names, strchr("\"\\", *at) ? "\\%c" : "%c", *at);
        g_string_append_c(names, '"');
    }
    return g_string_free(g_string_append_c(names, '}'), false);
}

/* LOCK takes no materialized view or foreign table, nor a table of which only some columns are granted. */
static char *list_lockable(Postgres *pg, const TableName *tables, size_t count, GError **error)
{
    if (!count)
        return g_strdup("");
    g_autofree char *names = pg_name_array(tables, count);
    g_autoptr(PGresult) result = pg_query_often(
        pg,
        "SELECT string_agg(CASE relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || name, ', ' ORDER BY c.oid)"
        " FROM unnest($1::text[]) name JOIN pg_class c ON c.oid = name::regclass"
        " WHERE relkind IN ('r', 'p', 'v') AND has_table_privilege(c.oid, 'SELECT')",
        names, error);
    return result ? g_strdup(PQgetvalue(result, 0, 0)) : NULL;
}

/* A follower never queues for a lock: behind a TRUNCATE that waits for the leader, it would wait for ever. */
static bool join(Postgres *pg, const char *lockable, const char *snapshot, const Options *options,
                 GError **error)
{
    g_autofree char *sql =
        sql_format("LOCK %s IN ACCESS SHARE MODE NOWAIT; SET TRANSACTION SNAPSHOT %Q", lockable, snapshot);
    return begin(pg, "REPEATABLE READ READ ONLY", options, sql, error);
}

bool pg_export_snapshot(Connection *db, char **name, GError **error)
{
    g_autoptr(PGresult) result = pg_ask(pg_of(db), error,
                                        "SELECT CASE current_setting('transaction_isolation') WHEN "
                                        "'repeatable read' THEN pg_export_snapshot() END");
    *name = result ? pg_text(result, 0, 0) : NULL;
    return result != NULL;
}

bool pg_join_snapshot(Connection *db, const char *name, const TableName *tables, size_t table_count,
                      const Options *options, GError **error)
{
    g_autofree char *lockable = list_lockable(pg_of(db), tables, table_count, error);
    return lockable && join(pg_of(db), lockable, name, options, error);
}

static size_t join_followers(Connection **dbs, size_t count, const char *lockable, const char *snapshot,
                             const Options *options)
{
    size_t joined = 1;
    for (size_t i = 1; i < count; i++) {
        Connection *db = dbs[i];
        if (join(pg_of(db), lockable, snapshot, options, NULL)) {
            dbs[i] = dbs[joined];
            dbs[joined++] = db;
        } else {
            pg_reset(db);
        }
    }
    return joined;
}

bool pg_begin_read(Connection **dbs, size_t *count, const TableName *tables, size_t table_count,
                   const Options *options, GError **error)
{
    Postgres *leader = pg_of(dbs[0]);
    g_autofree char *lockable = list_lockable(leader, tables, table_count, error);
    if (!lockable)
        return false;
    if (!*lockable) {
        *count = 1;
        /* A cursor reads more than once. If it sees a rewritten table as empty, it only copies nothing. */
        return options && options->cursor ? begin(leader, "REPEATABLE READ READ ONLY", options, "", error)
                                          : pg_begin_lone_read(leader, options, error);
    }
    /* The lock comes first, because a snapshot from before a TRUNCATE sees the table as empty. */
    g_autofree char *lock = sql_format("LOCK %s IN ACCESS SHARE MODE", lockable);
    if (!begin(leader, "REPEATABLE READ READ ONLY", options, lock, error))
        return false;
    if (*count == 1)
        return true;
    g_autoptr(PGresult) snapshot = pg_ask(leader, error, "SELECT pg_export_snapshot()");
    if (snapshot)
        *count = join_followers(dbs, *count, lockable, PQgetvalue(snapshot, 0, 0), options);
    return snapshot != NULL;
}

bool pg_begin_write(Connection *db, const Options *options, GError **error)
{
    if (pg_of(db)->read_only)
        return fail(error, EROFS, "this source is read-only; mount it writable to change it");
    return begin(pg_of(db), "READ COMMITTED", options, "", error);
}

bool pg_lock_table(Connection *db, const TableName *name, LoadMode mode, GError **error)
{
    /* EXCLUSIVE admits readers, but no new reference to a row. An upsert must keep other writers from adding
     * a key between its update and its insert. */
    static const char *const LOCKS[] = {
        [MODE_REPLACE] = "EXCLUSIVE",    [MODE_TRUNCATE] = "ACCESS EXCLUSIVE",
        [MODE_APPEND] = "ROW EXCLUSIVE", [MODE_UPSERT] = "SHARE ROW EXCLUSIVE",
        [MODE_SYNC] = "EXCLUSIVE",       [MODE_HISTORY] = "SHARE ROW EXCLUSIVE",
        [MODE_CHANGES] = "EXCLUSIVE"};
    bool may_lock = true;
    if (mode == MODE_APPEND &&
        !pg_take_flag(
            pg_query_about(pg_of(db), "SELECT has_table_privilege($1::regclass, 'INSERT')", name, error),
            &may_lock))
        return false;
    /* LOCK does not count the grants on columns. Parsing an INSERT takes the same lock, and needs none. */
    if (!may_lock) {
        g_autofree char *insert = sql_format("INSERT INTO %T DEFAULT VALUES", name);
        return pg_prepare(pg_of(db), insert, error);
    }
    return pg_run(pg_of(db), error, "LOCK %T IN %s MODE", name, LOCKS[mode]);
}

bool pg_reserve_name(Connection *db, const TableName *name, GError **error)
{
    g_autofree char *key = sql_format("spoolfs %T", name);
    /* A session that has found a name missing remembers that until it locks a table that it does not hold
     * yet. Any will do. */
    return pg_run(pg_of(db), error, "SELECT pg_advisory_xact_lock(hashtextextended(%Q, 0))", key) &&
           pg_script(pg_of(db),
                     "SAVEPOINT refresh; SELECT FROM pg_catalog.pg_seclabel LIMIT 0;"
                     " ROLLBACK TO refresh; RELEASE refresh",
                     error);
}

bool pg_set_row_security(Postgres *pg, bool on, GError **error)
{
    if (pg->row_security == on)
        return true;
    pg->row_security = on;
    return pg_run(pg, error, "SET LOCAL row_security = %s", on ? "on" : "off");
}

char *pg_enter_schema(Postgres *pg, const char *schema, bool alone, GError **error)
{
    g_autoptr(PGresult) old = pg_ask(pg, error, "SHOW search_path");
    if (!old)
        return NULL;
    const char *rest = alone ? "" : PQgetvalue(old, 0, 0);
    g_autofree char *path = sql_format("%N%s%s", schema, *rest ? ", " : "", rest);
    return pg_leave_schema(pg, path, error) ? pg_text(old, 0, 0) : NULL;
}

bool pg_leave_schema(Postgres *pg, const char *old_path, GError **error)
{
    return pg_run(pg, error, "SELECT set_config('search_path', %Q, true)", old_path);
}
