/* What a schema has that no copy of its tables brings along. */
#include "postgres.h"

#define IS_OUR_FUNCTION "(proname IN ('spoolfs_param', 'spoolfs_batch') OR " PG_IS_OURS("proname") ")"

/* Whatever belongs to an extension comes with that extension. */
static const char EXTRAS_SQL[] =
    "WITH here AS (SELECT oid FROM pg_namespace WHERE nspname = $1), extra(class, id, name) AS ("
    " SELECT tableoid, oid, format('%s \"%s\"(%s)', CASE prokind WHEN 'p' THEN 'procedure'"
    "  WHEN 'a' THEN 'aggregate' ELSE 'function' END, proname, pg_get_function_identity_arguments(oid))"
    "  FROM pg_proc WHERE pronamespace IN (TABLE here) AND NOT " IS_OUR_FUNCTION
    " UNION ALL SELECT tableoid, oid, format('sequence \"%s\"', relname) FROM pg_class c"
    "  WHERE relnamespace IN (TABLE here) AND relkind = 'S' AND NOT EXISTS (SELECT FROM "
    "pg_depend"
    "   WHERE (classid = c.tableoid AND objid = c.oid AND deptype = 'i')"
    "   OR (classid = 'pg_attrdef'::regclass AND refclassid = c.tableoid AND refobjid = "
    "c.oid))"
    " UNION ALL SELECT tableoid, oid, format('type \"%s\"', typname) FROM pg_type t"
    "  WHERE typnamespace IN (TABLE here) AND (typtype = 'r'"
    "   OR (typtype = 'c' AND (SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c')"
    "   OR (typtype IN ('d', 'e') AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = "
    "t.tableoid"
    "    AND refobjid IN (t.oid, t.typarray) AND deptype = 'n'"
    "    AND classid IN (t.tableoid, 'pg_class'::regclass))))"
    " UNION ALL SELECT tableoid, oid, format('extension \"%s\"', extname) FROM pg_extension"
    "  WHERE extnamespace IN (TABLE here)"
    " UNION ALL SELECT tableoid, oid, format('view \"%s\"', relname) FROM pg_class"
    "  WHERE relnamespace IN (TABLE here) AND relkind = 'm' AND NOT relispopulated)"
    "SELECT name FROM extra"
    " WHERE NOT EXISTS (SELECT FROM pg_depend WHERE classid = class AND objid = id AND "
    "deptype IN ('e', 'i'))"
    " ORDER BY name";

bool pg_list_extras(Connection *db, const char *schema, Notes *extras, GError **error)
{
    g_autoptr(PGresult) result = pg_query(pg_of(db), EXTRAS_SQL, PARAMETERS(schema), error);
    for (int row = 0; result && row < PQntuples(result); row++)
        notes_add(extras, "%s", PQgetvalue(result, row, 0));
    return result != NULL;
}
