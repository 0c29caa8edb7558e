/* What lets one transaction load several tables, or try a load and take it back. */
#include "postgres.h"

enum { DROP, RESTORE, COMMENT };

/* A key that is not deferrable cannot wait, so it is dropped and made again, which also checks it in one
 * pass. Those of tables that are not ours stay, and their parents are then merged by key. */
static const char KEYS_SQL[] =
    "WITH member AS (SELECT t::oid FROM unnest($1::regclass[]) t"
    " UNION SELECT relid FROM unnest($1::regclass[]) t, pg_partition_tree(t))"
    " SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),"
    " format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, "
    "pg_get_constraintdef(k.oid)),"
    " format('COMMENT ON CONSTRAINT %I ON %s IS %L', conname, conrelid::regclass,"
    "  obj_description(k.oid, 'pg_constraint'))"
    " FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid"
    " WHERE contype = 'f' AND conparentid = 0 AND conrelid IN (TABLE member) AND confrelid IN (TABLE member)"
    " AND pg_has_role(c.relowner, 'USAGE') AND has_table_privilege(confrelid, 'REFERENCES') ORDER BY k.oid";

bool pg_savepoint(Connection *db, SavepointAction action, GError **error)
{
    static const char *const SCRIPTS[] = {[SAVEPOINT_SET] = "SAVEPOINT attempt",
                                          [SAVEPOINT_KEEP] = "RELEASE attempt",
                                          [SAVEPOINT_UNDO] = "ROLLBACK TO attempt; RELEASE attempt"};
    return pg_script(pg_of(db), SCRIPTS[action], error);
}

bool pg_defer_references(Connection *db, const TableName *tables, size_t count, GError **error)
{
    Postgres *pg = pg_of(db);
    g_autofree char *names = pg_name_array(tables, count);
    PGresult *keys = pg_query(pg, KEYS_SQL, PARAMETERS(names), error);
    if (keys)
        pg->deferred = g_slist_append(pg->deferred, keys);
    return keys && pg_run_column(pg, keys, DROP, error);
}

bool pg_restore_references(Connection *db, GError **error)
{
    Postgres *pg = pg_of(db);
    bool done = true;
    for (const GSList *keys = pg->deferred; done && keys; keys = keys->next)
        done = pg_run_column(pg, keys->data, RESTORE, error) && pg_run_column(pg, keys->data, COMMENT, error);
    g_clear_slist(&pg->deferred, (GDestroyNotify)PQclear);
    return done;
}
