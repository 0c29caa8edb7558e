/* A batch is a setting of the transaction, which two stored functions read. */
#include "postgres.h"

#define SETTING "spoolfs.batch"
#define READ_BATCH "NULLIF(pg_catalog.current_setting('" SETTING "', true), '')::pg_catalog.json"
#define SET_ASIDE OWN_NAME_PREFIX "old_view"
#define COLUMNS_CANNOT_CHANGE "42P16"

bool pg_show_batch(Postgres *pg, GError **error)
{
    const Options *job = pg->base.parameters;
    return !job || !job->batch ||
           pg_succeeded(
               pg_query(pg, "SELECT set_config('" SETTING "', $1, true)", PARAMETERS(job->batch), error));
}

static char *find_default_schema(Connection *db, GError **error)
{
    g_autoptr(PGresult) result =
        pg_ask(pg_of(db), error,
               "SELECT coalesce((SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
               "WHERE c.oid = to_regclass('" VIEWER_REGISTER "')), current_schema())");
    if (result && PQgetisnull(result, 0, 0))
        return fail_null(error, ENOENT, "no schema on the search_path exists; make one with mkdir");
    return result ? pg_text(result, 0, 0) : NULL;
}

static bool offer_function(Postgres *pg, const char *schema, const char *signature, const char *type,
                           const char *value, GError **error)
{
    bool exists;
    g_autofree char *name = sql_format("%N.%s", schema, signature);
    g_autofree char *body = sql_format("SELECT (%s)::%s", value, type);
    return pg_ask_flag(pg, &exists, error, "SELECT to_regprocedure(%Q) IS NOT NULL", name) &&
           (exists ||
            (pg_run(pg, error, "CREATE FUNCTION %s RETURNS %s LANGUAGE sql STABLE PARALLEL SAFE AS %Q", name,
                    type, body) &&
             pg_run(pg, error, "GRANT EXECUTE ON FUNCTION %s TO PUBLIC", name)));
}

static bool offer_batches(Connection *db, const char *schema, GError **error)
{
    return offer_function(pg_of(db), schema, "spoolfs_param(text)", "text", READ_BATCH " -> 'params' ->> $1",
                          error) &&
           offer_function(pg_of(db), schema, "spoolfs_batch()", "bigint", READ_BATCH " ->> 'id'", error);
}

/* A view of one table is updatable as it is. */
static char *spell(const ViewPlan *plan)
{
    return sql_format("CREATE OR REPLACE VIEW %T AS\n%s;\n", plan->name, plan->query);
}

static const char REBIND_SQL[] =
    "SELECT format('CREATE OR REPLACE VIEW %s %s AS %s', c.oid::regclass,"
    " 'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(c.oid))"
    " FROM pg_class c WHERE relkind = 'v' AND c.oid <> $1::regclass AND c.oid IN (SELECT ev_class FROM "
    "pg_rewrite r"
    "  JOIN pg_depend ON classid = r.tableoid AND objid = r.oid AND refclassid = c.tableoid AND refobjid = "
    "$1::regclass)"
    " UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = $1::regclass"
    " UNION ALL SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class = $1::regclass AND rulename <> "
    "'_RETURN'";

/* The new view may have been given default privileges that the old one had lost. */
static const char CARRY_OVER_SQL[] =
    "WITH old AS (SELECT * FROM pg_class WHERE oid = $1::regclass), new AS (SELECT * FROM pg_class WHERE oid "
    "= $2::regclass),"
    " grants(is_old, columns, acl) AS (SELECT false, '', relacl FROM new UNION ALL SELECT true, '', relacl "
    "FROM old"
    "  UNION ALL SELECT true, format('(%I)', attname), a.attacl FROM pg_attribute a JOIN pg_attribute b "
    "USING (attname)"
    "  WHERE a.attrelid = $1::regclass AND b.attrelid = $2::regclass)"
    "SELECT statement FROM (SELECT is_old::int, format(CASE WHEN is_old THEN 'GRANT %s %s ON %s TO %s %s'"
    "  ELSE 'REVOKE %s %s ON %s FROM %s' END, privilege_type, columns, $2::regclass,"
    "  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN 'WITH "
    "GRANT OPTION' END)"
    "  FROM grants, aclexplode(acl) WHERE is_old OR grantee <> (SELECT relowner FROM new)"
    " UNION ALL SELECT 2, format('COMMENT ON VIEW %s IS %L', $2::regclass, obj_description($1::regclass, "
    "'pg_class'))"
    " UNION ALL SELECT 2, unnest(ARRAY[format('COMMENT ON COLUMN %s.%I IS %L', $2::regclass, attname, "
    "col_description(a.attrelid, a.attnum)),"
    "  format('ALTER VIEW %s ALTER %I %s', $2::regclass, attname, coalesce('SET DEFAULT ' || "
    "pg_get_expr(adbin, adrelid), 'DROP DEFAULT'))])"
    "  FROM pg_attribute a JOIN pg_attribute b USING (attname) LEFT JOIN pg_attrdef ON (adrelid, adnum) = "
    "(a.attrelid, a.attnum)"
    "  WHERE a.attrelid = $1::regclass AND b.attrelid = $2::regclass"
    " UNION ALL SELECT 3, format('ALTER VIEW %s OWNER TO %s', $2::regclass, relowner::regrole) FROM old"
    ") s(turn, statement) ORDER BY turn";

/* A view can neither lose a column nor be dropped while others read it. So it steps aside, and each of those
 * is defined again in the same words, which then mean the new view. */
static bool replace_reshaped(Postgres *pg, const TableName *name, const char *statements, GError **error)
{
    g_autofree char *view = sql_format("%T", name);
    g_autofree char *aside = sql_format("%N.%N", name->schema, SET_ASIDE);
    g_autoptr(PGresult) rebinding = pg_query(pg, REBIND_SQL, PARAMETERS(view), error);
    if (!rebinding || !pg_run(pg, error, "ALTER VIEW %s RENAME TO %N", view, SET_ASIDE) ||
        !pg_execute(&pg->base, statements, error))
        return false;
    g_autoptr(PGresult) carried = pg_query(pg, CARRY_OVER_SQL, PARAMETERS(aside, view), error);
    if (carried && pg_run_column(pg, carried, 0, error) && pg_run_column(pg, rebinding, 0, error) &&
        pg_run(pg, error, "DROP VIEW %s", aside))
        return true;
    error_append(error, "; its columns change, so first change or drop what reads the old ones");
    return false;
}

static bool replace(Connection *db, const TableName *name, const char *statements, GError **error)
{
    g_autoptr(GError) refused = NULL;
    if (!pg_savepoint(db, SAVEPOINT_SET, error))
        return false;
    if (pg_execute(db, statements, &refused))
        return pg_savepoint(db, SAVEPOINT_KEEP, error);
    if (strcmp(pg_refusal_field(pg_of(db), PG_DIAG_SQLSTATE), COLUMNS_CANNOT_CHANGE) == 0)
        return pg_savepoint(db, SAVEPOINT_UNDO, error) &&
               replace_reshaped(pg_of(db), name, statements, error);
    g_propagate_error(error, g_steal_pointer(&refused));
    return false;
}

/* Replacing a view takes away its options, security_invoker among them. Only reading one shows that it reads
 * itself. */
static bool install(Connection *db, const TableName *name, const char *statements, GError **error)
{
    g_autoptr(PGresult) options = pg_query_about(pg_of(db),
                                                 "SELECT format('ALTER VIEW %s SET (%s)', oid::regclass, "
                                                 "array_to_string(reloptions, ', ')) FROM pg_class"
                                                 " WHERE oid = to_regclass($1) AND reloptions IS NOT NULL",
                                                 name, error);
    g_autofree char *read = sql_format("SELECT * FROM %T", name);
    return options && replace(db, name, statements, error) && pg_run_column(pg_of(db), options, 0, error) &&
           pg_prepare(pg_of(db), read, error);
}

static char *show(Connection *db, const TableName *name, GError **error)
{
    g_autoptr(PGresult) result = pg_query_about(
        pg_of(db),
        "SELECT (SELECT pg_get_viewdef(oid) FROM pg_class WHERE oid = to_regclass($1) AND relkind = 'v')",
        name, error);
    return result ? g_strdup(PQgetvalue(result, 0, 0)) : NULL;
}

const Viewer PG_VIEWER = {find_default_schema, offer_batches, spell, install, show};
