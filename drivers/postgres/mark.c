/* Telling that nothing has been committed. The end of any transaction that wrote changes the server's
 * snapshot. The time of its start tells it from a server that was restored, and counts the same numbers
 * again. */
#include "postgres.h"

/* A standby's snapshot does not list every transaction that is running. */
#define SELECT_MARK                                                                                          \
    "SELECT txid_current_snapshot()::text || ' ' || extract(epoch FROM pg_postmaster_start_time())"          \
    " WHERE NOT pg_is_in_recovery()"

/* A crash empties an unlogged table, and a policy may ask the time. */
static const char TABLE_MARK_SQL[] = PG_WITH_TREE SELECT_MARK
    " AND (SELECT bool_and(c.relpersistence = 'p' AND NOT c.relrowsecurity"
    "  AND (c.relkind = 'p' OR c.relkind IN ('r', 'm') AND m.amname IS NOT DISTINCT FROM 'heap'))"
    "  FROM tree JOIN pg_class c USING (oid) LEFT JOIN pg_am m ON m.oid = c.relam)";

char *pg_mark(Connection *db, const TableName *table)
{
    Postgres *pg = pg_of(db);
    if (PQtransactionStatus(pg->conn) != PQTRANS_IDLE)
        return NULL;
    g_autoptr(PGresult) result =
        table ? pg_query_about(pg, TABLE_MARK_SQL, table, NULL) : pg_query(pg, SELECT_MARK, NULL, NULL);
    return result && PQntuples(result) ? pg_text(result, 0, 0) : NULL;
}
