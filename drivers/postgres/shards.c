/* A shard is a range of pages in one table or partition. The first and last of each are open-ended, so a
 * stale size cannot lose rows. */
#include "postgres.h"

/* Before this version a condition on ctid scans the whole table. */
enum { TID_RANGE_VERSION = 140000 };

static const char LEAVES_SQL[] = PG_WITH_TREE
    "SELECT n.nspname, c.relname, pg_relation_size(c.oid) / current_setting('block_size')::int,"
    " c.relkind = 'r' AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')"
    "  AND NOT row_security_active(c.oid) AND NOT row_security_active($1::regclass)"
    " FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE c.relkind <> 'p' ORDER BY c.relname, n.nspname";
enum { SCHEMA, NAME, PAGES, READS_DIRECTLY };

static void add_shards(GArray *shards, const TableName *part, int64_t pages, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        Shard shard = {table_name_copy(part), i > 0, i + 1 < count, pages * i / count,
                       pages * (i + 1) / count};
        g_array_append_val(shards, shard);
    }
}

GArray *pg_plan_shards(Connection *db, const Selection *selection, size_t wanted, GError **error)
{
    g_autoptr(PGresult) leaves = pg_query_about(pg_of(db), LEAVES_SQL, &selection->table->name, error);
    if (!leaves)
        return NULL;
    bool direct = PQntuples(leaves) > 0;
    int64_t total = 0;
    for (int row = 0; row < PQntuples(leaves); row++) {
        direct = direct && pg_flag(leaves, row, READS_DIRECTLY);
        total += pg_integer(leaves, row, PAGES);
    }
    GArray *shards = shards_new();
    if (!direct)
        return g_array_set_size(shards, 1);

    bool splits = PQserverVersion(pg_of(db)->conn) >= TID_RANGE_VERSION && total > 0;
    for (int row = 0; row < PQntuples(leaves); row++) {
        TableName part = {0};
        if (selection->table->kind == TABLE_PARTITIONED)
            part = (TableName){PQgetvalue(leaves, row, SCHEMA), PQgetvalue(leaves, row, NAME)};
        int64_t pages = pg_integer(leaves, row, PAGES);
        int64_t share = splits ? (pages * (int64_t)wanted + total / 2) / total : 1;
        add_shards(shards, &part, pages, MAX(MIN(share, pages), 1));
    }
    return shards;
}
