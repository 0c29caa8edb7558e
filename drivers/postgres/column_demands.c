/* What a column's type asks of its values, beyond what its neutral type says, and what its default may do. */
#include "postgres.h"

/* Whether a stored expression calls a function `f` that meets the condition. pg_depend omits the built-in
 * ones. */
#define CALLS(expression, condition)                                                                         \
    "EXISTS (SELECT FROM regexp_matches(" expression "::text, ':(?:op)?funcid ([0-9]+)', 'g') called"        \
    " JOIN pg_proc f ON f.oid = called[1]::oid WHERE " condition ")"
#define CHECK_MAY_VARY CALLS("conbin", "provolatile <> 'i'")
/* The server's own functions, such as nextval, add no rows, and nor do the makers of UUIDs in its extensions.
 */
#define DEFAULT_MAY_WRITE                                                                                    \
    CALLS("coalesce(adbin, own.typdefaultbin)",                                                              \
          "provolatile = 'v' AND pronamespace <> 'pg_catalog'::regnamespace"                                 \
          " AND coalesce(probin, '') NOT IN ('$libdir/uuid-ossp', '$libdir/pgcrypto')")

/* The layers of a type are its domains and arrays, and what they come down to. A cast must give the answer
 * that the load will get, and do nothing else. So it is not for a CHECK that depends on more than the value,
 * nor for a user's composite or range, which could hide one. */
static const char COLUMNS_SQL[] =
    "SELECT attname, l.refuses_null,"
    " CASE WHEN l.enum IS NOT NULL THEN ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = l.enum) END,"
    " CASE WHEN l.can_cast THEN format_type(atttypid, atttypmod) END, l.has_checks, " DEFAULT_MAY_WRITE
    " FROM pg_attribute a JOIN pg_type own ON own.oid = atttypid"
    " LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum,"
    " LATERAL (WITH RECURSIVE layers(oid, is_element) AS (SELECT a.atttypid, false UNION ALL"
    "  SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, is_element OR typtype <> 'd'"
    "  FROM layers JOIN pg_type USING (oid) WHERE typtype = 'd' OR typoutput = 'array_out'::regproc)"
    "  SELECT bool_or(typnotnull AND NOT is_element) AS refuses_null,"
    "  min(t.oid) FILTER (WHERE typtype = 'e' AND NOT is_element) AS enum,"
    "  bool_or(conbin IS NOT NULL) AS has_checks,"
    "  bool_and((typtype IN ('b', 'd', 'e') OR typnamespace = 'pg_catalog'::regnamespace) AND (conbin IS NULL"
    "   OR conbin::text !~ 'SQLVALUEFUNCTION|COERCETODOMAIN |COERCEVIAIO' AND NOT " CHECK_MAY_VARY
    ")) AS can_cast"
    "  FROM layers JOIN pg_type t USING (oid) LEFT JOIN pg_constraint ON contypid = t.oid) l"
    " WHERE attrelid = (SELECT $1::regclass) AND attnum > 0 AND NOT attisdropped AND attgenerated = ''"
    " ORDER BY attnum";
enum { NAME, REFUSES_NULL, LABELS, CAST, HAS_CHECKS, HAS_WRITING_DEFAULT };

static void add_demands(const PGresult *facts, int row, const Column *column, Demands *demands)
{
    /* It is not required, since COPY does not hold a column that it leaves out to its domain. */
    if (pg_flag(facts, row, REFUSES_NULL))
        g_ptr_array_add(demands->not_null, g_strdup(column->name));
    if (pg_flag(facts, row, HAS_WRITING_DEFAULT))
        g_ptr_array_add(demands->writing_defaults, g_strdup(column->name));
    bool wants_cast = pg_flag(facts, row, HAS_CHECKS) || column->type.kind == TYPE_OTHER ||
                      (column->type.array && column->type_name);
    NarrowType type = {.labels = pg_list(facts, row, LABELS),
                       .cast = wants_cast ? pg_text(facts, row, CAST) : NULL};
    if (!type.labels && !type.cast)
        return;
    type.column = g_strdup(column->name);
    demands_add_type(demands, type);
}

void pg_add_column_demands(Postgres *pg, const Table *table, Demands *demands)
{
    g_autoptr(PGresult) facts = pg_query_about(pg, COLUMNS_SQL, &table->name, NULL);
    for (int row = 0; row < PQntuples(facts); row++) {
        const Column *column = shape_find(table->shape, PQgetvalue(facts, row, NAME));
        if (column)
            add_demands(facts, row, column, demands);
    }
    /* For all that is known, any default may write. */
    for (size_t i = 0; !facts && i < table->shape->count; i++)
        if (table->shape->columns[i].default_sql)
            g_ptr_array_add(demands->writing_defaults, g_strdup(table->shape->columns[i].name));
}

/* Sets the reason if a value is refused. False if the cast fails for another cause. */
static bool try_cast(Postgres *pg, const char *type, const Value *values, size_t count, GError **reason)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *text = value_to_string(&values[i]);
        if (values[i].kind == VALUE_NULL)
            sql_append(rows, "%s(NULL::%s)", i ? ", " : "", type);
        else
            sql_append(rows, "%s(%Q::%s)", i ? ", " : "", text, type);
    }
    if (pg_run(pg, reason, "SELECT count(c) FROM (VALUES %s) v(c)", rows->str))
        return true;
    const char *state = pg_refusal_field(pg, PG_DIAG_SQLSTATE);
    return (g_str_has_prefix(state, "22") || g_str_has_prefix(state, "23")) &&
           pg_run(pg, NULL, "ROLLBACK TO SAVEPOINT spoolfs_cast");
}

/* The server does not say which value it refused, so the span that holds it is halved until it stands alone.
 */
bool pg_find_misfit(Connection *db, const NarrowType *type, const Value *values, size_t count, size_t *first,
                    GError **reason)
{
    if (!pg_run(pg_of(db), NULL, "SAVEPOINT spoolfs_cast"))
        return false;
    *first = 0;
    for (size_t span = count; *first < count;) {
        g_autoptr(GError) refusal = NULL;
        span = MIN(span, count - *first);
        if (!try_cast(pg_of(db), type->cast, values + *first, span, &refusal))
            return false;
        if (!refusal) {
            *first += span;
        } else if (span > 1) {
            span = (span + 1) / 2;
        } else {
            g_propagate_error(reason, g_steal_pointer(&refusal));
            break;
        }
    }
    return true;
}
