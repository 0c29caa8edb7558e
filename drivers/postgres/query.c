/* A user's query: whether it may run, and what it returns. The server parses it alone before it is put inside
 * anything, so it cannot reach out of its parentheses. */
#include "postgres.h"

static const char TYPES_SQL[] =
    "SELECT " PG_TYPE_FIELDS
    " FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY a(atttypid, atttypmod, place)" PG_BASE_TYPE_JOIN
    " ORDER BY place";

bool pg_prepare(Postgres *pg, const char *sql, GError **error)
{
    g_autofree char *numbered = pg_number_parameters(pg, sql, NULL, error);
    return numbered && pg_ready(pg, error) &&
           pg_succeeded(pg_collect(pg, PQsendPrepare(pg->conn, "", numbered, 0, NULL), error));
}

/* What is valid alone but not as a subquery has INTO, or a WITH that writes. */
bool pg_prepare_nested(Postgres *pg, const char *statement, GError **error)
{
    g_autofree char *wrapped = sql_format("SELECT * FROM (%s\n) query", statement);
    if (pg_prepare(pg, wrapped, error))
        return true;
    if (pg->refusal)
        g_prefix_error(error, "a query may only read: ");
    return false;
}

bool pg_check_is_query(const char *statement, GError **error)
{
    return sql_starts_query(statement, SQL_RICH_STRINGS) ||
           fail(error, ERROR_DATA, "a query may only read; start it with SELECT, WITH, VALUES or TABLE");
}

char *pg_check_query(Postgres *pg, const char *query, GError **error)
{
    g_autofree char *statement = sql_single_statement(query, SQL_RICH_STRINGS, error);
    return statement && pg_check_is_query(statement, error) && pg_prepare(pg, statement, error)
               ? g_steal_pointer(&statement)
               : NULL;
}

static Shape *read_shape(Postgres *pg, const PGresult *fields, GError **error)
{
    g_autoptr(GString) oids = g_string_new("{");
    g_autoptr(GString) modifiers = g_string_new("{");
    for (int i = 0; i < PQnfields(fields); i++) {
        g_string_append_printf(oids, "%s%u", i ? "," : "", PQftype(fields, i));
        g_string_append_printf(modifiers, "%s%d", i ? "," : "", PQfmod(fields, i));
    }
    g_string_append_c(oids, '}');
    g_string_append_c(modifiers, '}');
    g_autoptr(PGresult) types = pg_query(pg, TYPES_SQL, PARAMETERS(oids->str, modifiers->str), error);
    if (!types)
        return NULL;
    Shape *shape = shape_new();
    for (int i = 0; i < PQnfields(fields); i++)
        pg_read_type(types, i, shape_add(shape, PQfname(fields, i), type_of(TYPE_OTHER)));
    return shape;
}

static Shape *describe(Postgres *pg, const char *query, GError **error)
{
    g_autofree char *statement = pg_check_query(pg, query, error);
    if (!statement || !pg_prepare_nested(pg, statement, error))
        return NULL;
    g_autoptr(PGresult) fields = pg_collect(pg, PQsendDescribePrepared(pg->conn, ""), error);

    return fields ? read_shape(pg, fields, error) : NULL;
}

Shape *pg_describe_query(Connection *db, const char *query, GError **error)
{
    Postgres *pg = pg_of(db);
    if (PQtransactionStatus(pg->conn) != PQTRANS_IDLE)
        return describe(pg, query, error);
    /* The query must be parsed under the settings that it will run under. */
    bool begun = pg_begin_lone_read(pg, NULL, error) && pg_set_row_security(pg, true, error);
    Shape *shape = begun ? describe(pg, query, error) : NULL;
    pg_reset(db);
    return shape;
}
