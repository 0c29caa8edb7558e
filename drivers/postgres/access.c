/* Whether the role may run a load, by the privileges that the statements of write.c and merge.c need. */
#include "postgres.h"

static const char SESSION_SQL[] = "SELECT current_setting('transaction_read_only') = 'on', current_user,"
                                  " has_schema_privilege(oid, 'USAGE'), has_schema_privilege(oid, 'CREATE'),"
                                  " has_database_privilege(current_database(), 'TEMP')"
                                  " FROM pg_namespace WHERE nspname = $1";
enum { IS_READ_ONLY, ROLE, MAY_USE, MAY_CREATE, MAY_STAGE };

static const char TABLE_SQL[] =
    "SELECT has_any_column_privilege(oid, 'INSERT'), has_any_column_privilege(oid, 'SELECT'),"
    " has_any_column_privilege(oid, 'UPDATE'), has_table_privilege(oid, 'DELETE'),"
    " has_table_privilege(oid, 'TRUNCATE'), has_table_privilege(oid, 'UPDATE, DELETE, TRUNCATE'),"
    " row_security_active(oid),"
    " ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped"
    "  AND NOT has_column_privilege(c.oid, attnum, 'INSERT')),"
    " ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped"
    "  AND attidentity <> 'a' AND NOT has_column_privilege(c.oid, attnum, 'UPDATE'))"
    " FROM pg_class c WHERE oid = to_regclass($1)";
enum {
    MAY_INSERT,
    MAY_SELECT,
    MAY_UPDATE,
    MAY_DELETE,
    MAY_TRUNCATE,
    MAY_LOCK,
    IS_RESTRICTED,
    NOT_INSERTABLE,
    NOT_UPDATABLE
};

typedef struct {
    Postgres *pg;
    const LoadIntent *intent;
    const PGresult *session, *table;
} Access;

static bool refuse(const Access *access, const char *privilege, const char *kind, const char *name,
                   GError **error)
{
    return fail(error, EACCES,
                "permission denied: this load needs %s on %s \"%s\", which role \"%s\" lacks; ask for that "
                "privilege%s",
                privilege, kind, name, PQgetvalue(access->session, 0, ROLE),
                mode_replaces(access->intent->mode) && access->table && strcmp(privilege, "INSERT") != 0
                    ? ", or append with >>"
                    : "");
}

static bool need(const Access *access, int fact, const char *privilege, GError **error)
{
    return pg_flag(access->table, 0, fact) ||
           refuse(access, privilege, "table", access->intent->table->name, error);
}

static bool need_for_columns(const Access *access, int fact, const char *privilege, GError **error)
{
    const LoadIntent *intent = access->intent;
    g_auto(GStrv) denied = pg_list(access->table, 0, fact);
    for (char *const *name = intent->columns; name && *name; name++) {
        bool is_left_alone = fact == NOT_UPDATABLE && mode_has_strategy(intent->mode) && intent->key &&
                             g_strv_contains((const char *const *)intent->key, *name);
        if (!is_left_alone && g_strv_contains((const char *const *)denied, *name))
            return refuse(access, privilege, "column", *name, error);
    }
    return true;
}

static bool gives_key(const LoadIntent *intent, const Shape *shape)
{
    for (char **name = shape->key; intent->columns && name && *name; name++)
        if (!g_strv_contains((const char *const *)intent->columns, *name))
            return false;
    return intent->columns && shape->key;
}

/* A table that others refer to is never truncated. Unless it is empty, its rows are merged by key. */
static bool check_referenced(const Access *access, const Table *table, GError **error)
{
    bool occupied = false;
    if (!need(access, MAY_LOCK, "DELETE", error) || !need(access, MAY_SELECT, "SELECT", error))
        return false;
    g_autofree char *rows = pg_own_rows(table);
    pg_ask_flag(access->pg, &occupied, NULL, "SELECT true FROM %s LIMIT 1", rows);
    if (!occupied)
        return true;
    return need(access, MAY_DELETE, "DELETE", error) &&
           (!gives_key(access->intent, table->shape) ||
            need_for_columns(access, NOT_UPDATABLE, "UPDATE", error));
}

static bool check_replace(const Access *access, GError **error)
{
    const LoadIntent *intent = access->intent;
    bool truncates = intent->mode == MODE_TRUNCATE;
    if (pg_flag(access->table, 0, MAY_DELETE) && pg_flag(access->table, 0, MAY_SELECT) &&
        need_for_columns(access, NOT_UPDATABLE, "UPDATE", NULL) &&
        (!truncates || pg_flag(access->table, 0, MAY_TRUNCATE)))
        return true;
    g_autoptr(Table) table = pg_describe(&access->pg->base, intent->table, NULL);
    Load load = {access->pg, table};
    if (!table || !pg_find_references(&load, NULL))
        return true;
    bool is_referenced = pg_is_referenced_by_others(&load);
    PQclear(load.references);
    if (is_referenced)
        return check_referenced(access, table, error);
    return truncates ? need(access, MAY_TRUNCATE, "TRUNCATE", error)
                     : need(access, MAY_DELETE, "DELETE", error) && need(access, MAY_SELECT, "SELECT", error);
}

static bool check_merge(const Access *access, GError **error)
{
    LoadMode mode = access->intent->mode;
    if (mode == MODE_SYNC && !need(access, MAY_DELETE, "DELETE", error))
        return false;
    if (!need(access, MAY_LOCK, "UPDATE", error) || !need(access, MAY_SELECT, "SELECT", error))
        return false;
    if (!pg_flag(access->session, 0, MAY_STAGE))
        return refuse(access, "TEMPORARY", "database", PQdb(access->pg->conn), error);
    return mode == MODE_HISTORY ? need(access, MAY_UPDATE, "UPDATE", error)
                                : need_for_columns(access, NOT_UPDATABLE, "UPDATE", error);
}

static bool check_table(const Access *access, GError **error)
{
    LoadMode mode = access->intent->mode;
    if (!need(access, MAY_INSERT, "INSERT", error) ||
        !need_for_columns(access, NOT_INSERTABLE, "INSERT", error))
        return false;
    if (mode_mirrors(mode) && pg_flag(access->table, 0, IS_RESTRICTED))
        return fail(error, EACCES,
                    "row-level security may hide some of the table's rows, so %s; append or upsert, or use a "
                    "role that bypasses it",
                    mode_replaces(mode) ? "it cannot be replaced" : "they cannot be compared");
    return mode == MODE_APPEND || (mode_replaces(mode) ? check_replace : check_merge)(access, error);
}

bool pg_check_access(Connection *db, const LoadIntent *intent, GError **error)
{
    const TableName *name = intent->table;
    g_autoptr(PGresult) session = pg_query_often(pg_of(db), SESSION_SQL, name->schema, NULL);
    Access access = {pg_of(db), intent, session};
    /* The server would cut a long name, and find another table. */
    if (!session || !PQntuples(session) || strlen(name->name) > PG_MAX_NAME_BYTES)
        return true;
    if (pg_flag(session, 0, IS_READ_ONLY))
        return fail(error, EROFS,
                    "the server allows only read-only transactions; write to the primary, or turn "
                    "default_transaction_read_only off");
    if (!pg_flag(session, 0, MAY_USE))
        return refuse(&access, "USAGE", "schema", name->schema, error);
    g_autoptr(PGresult) table = pg_query_about(pg_of(db), TABLE_SQL, name, NULL);
    if (!table)
        return true;
    if (!PQntuples(table))
        return pg_flag(session, 0, MAY_CREATE) || refuse(&access, "CREATE", "schema", name->schema, error);
    access.table = table;
    return check_table(&access, error);
}
