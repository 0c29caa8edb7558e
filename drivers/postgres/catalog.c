/* Listings and descriptions. None of these queries locks a table, so they answer while one is being
 * rewritten. */
#include "postgres.h"

#define IS_USER_SCHEMA "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
#define IS_READABLE "c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relispopulated"

/* pg_class knows nothing of a table until it is analysed, so the running count of rows fills in. */
#define ESTIMATED_ROWS "greatest(c.reltuples::int8, pg_stat_get_live_tuples(c.oid), 0)"
#define ESTIMATED_BYTES                                                                                      \
    "greatest(c.relpages * current_setting('block_size')::int8, " ESTIMATED_ROWS " * (24 + 8 * c.relnatts))"

static const char LIST_TABLES_SQL[] =
    "WITH RECURSIVE tree(oid, parent, depth) AS ("
    " SELECT c.oid, 0::oid, 0 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE n.nspname = $1 AND NOT c.relispartition AND " IS_USER_SCHEMA " AND " IS_READABLE
    " UNION ALL SELECT inhrelid, inhparent, depth + 1 FROM tree JOIN pg_inherits ON inhparent = tree.oid"
    " JOIN pg_class p ON p.oid = inhrelid AND p.relispartition)"
    "SELECT c.oid, parent, n.nspname, c.relname, c.relkind, CASE c.relkind WHEN 'p' THEN 0 "
    "ELSE " ESTIMATED_BYTES " END"
    " FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace ORDER BY depth, "
    "c.relname";

static const char TABLE_SQL[] = PG_WITH_TREE "SELECT t.relkind, sizes.*, (SELECT " PG_COLUMN_NAMES(
    "conrelid", "conkey") "  FROM pg_constraint WHERE conrelid = t.oid AND contype = 'p')"
                          " FROM pg_class t, (SELECT sum(" ESTIMATED_BYTES "), sum(" ESTIMATED_ROWS ")"
                          "  FROM tree JOIN pg_class c USING (oid) WHERE c.relkind <> 'p') sizes"
                          " WHERE t.oid = $1::regclass AND t.relkind IN ('r', 'p', 'v', 'm', 'f')";

/* A column is serial only if the word would make its sequence again. A default names no column, so it can be
 * printed without its table, which would be locked. Given the table outside a subquery, the server would plan
 * anew each time. */
static const char COLUMNS_SQL[] =
    "SELECT " PG_TYPE_FIELDS ", a.attname, a.attnotnull, a.attidentity, a.attgenerated <> '',"
    " CASE a.attgenerated WHEN '' THEN coalesce(pg_get_expr(d.adbin, 0),"
    "  (SELECT pg_get_expr(typdefaultbin, 0) FROM pg_type WHERE oid = a.atttypid)) END,"
    " EXISTS (SELECT FROM pg_depend o JOIN pg_sequence s ON s.seqrelid = o.objid"
    "  WHERE o.classid = 'pg_class'::regclass AND o.refclassid = o.classid AND o.refobjid = a.attrelid"
    "  AND o.refobjsubid = a.attnum AND o.deptype = 'a' AND a.attnotnull AND a.atttypid IN (20, 21, 23)"
    "  AND (seqstart, seqincrement, seqmin, seqcycle) = (1, 1, 1, false) AND CASE a.attgenerated WHEN '' THEN"
    "  pg_get_expr(d.adbin, 0) = format('nextval(%L::regclass)', s.seqrelid::regclass) END)"
    " FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = "
    "a.attnum" PG_BASE_TYPE_JOIN
    " WHERE a.attrelid = (SELECT $1::regclass) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum";
enum { NAME = PG_TYPE_FIELD_COUNT, NOT_NULL, IDENTITY, IS_GENERATED, DEFAULT, IS_SERIAL };

PGresult *pg_query_about(Postgres *pg, const char *sql, const TableName *name, GError **error)
{
    g_autofree char *quoted = sql_format("%T", name);
    return pg_query_often(pg, sql, quoted, error);
}

char *pg_own_rows(const Table *table)
{
    return sql_format(table->kind == TABLE_PLAIN ? "ONLY %T" : "%T", &table->name);
}

char **pg_list_schemas(Connection *db, GError **error)
{
    g_autoptr(PGresult) result = pg_query(
        pg_of(db), "SELECT ARRAY(SELECT nspname FROM pg_namespace n WHERE " IS_USER_SCHEMA " ORDER BY 1)",
        NULL, error);
    return result ? pg_list(result, 0, 0) : NULL;
}

static TableKind kind_of(const char *relkind)
{
    return *relkind == 'r' ? TABLE_PLAIN : *relkind == 'p' ? TABLE_PARTITIONED : TABLE_VIEW;
}

GPtrArray *pg_list_tables(Connection *db, const char *schema, GError **error)
{
    g_autoptr(PGresult) result = pg_query(pg_of(db), LIST_TABLES_SQL, PARAMETERS(schema), error);
    if (!result)
        return NULL;
    GPtrArray *entries = table_entries_new();
    g_autoptr(GHashTable) by_oid = g_hash_table_new(g_str_hash, g_str_equal);
    for (int row = 0; row < PQntuples(result); row++) {
        TableEntry *entry = table_entries_add(entries, PQgetvalue(result, row, 2), PQgetvalue(result, row, 3),
                                              kind_of(PQgetvalue(result, row, 4)));
        entry->parent = g_hash_table_lookup(by_oid, PQgetvalue(result, row, 1));
        g_hash_table_insert(by_oid, PQgetvalue(result, row, 0), entry);
        for (TableEntry *holder = entry; holder; holder = (TableEntry *)holder->parent)
            holder->estimated_bytes += (uint64_t)pg_integer(result, row, 5);
    }
    return entries;
}

static void read_column(const PGresult *result, int row, Shape *shape)
{
    Column *column = shape_add(shape, PQgetvalue(result, row, NAME), type_of(TYPE_OTHER));
    pg_read_type(result, row, column);
    column->not_null = pg_flag(result, row, NOT_NULL);
    char identity = *PQgetvalue(result, row, IDENTITY);
    if (identity)
        column->numbering = identity == 'a' ? NUMBERING_ALWAYS : NUMBERING_BY_DEFAULT;
    else if (pg_flag(result, row, IS_SERIAL))
        column->numbering = NUMBERING_SERIAL;
    else if (pg_flag(result, row, IS_GENERATED))
        column->generated_sql = g_strdup("");
    else
        column->default_sql = pg_text(result, row, DEFAULT);
}

Table *pg_describe(Connection *db, const TableName *name, GError **error)
{
    /* The server would cut a long name and find another table, and an error would end the transaction. */
    bool exists = false;
    g_autoptr(PGresult) facts = NULL;
    if (strlen(name->name) <= PG_MAX_NAME_BYTES &&
        !pg_take_flag(pg_query_about(pg_of(db), "SELECT to_regclass($1) IS NOT NULL", name, error), &exists))
        return NULL;
    if (exists)
        facts = pg_query_about(pg_of(db), TABLE_SQL, name, error);
    if (exists && !facts)
        return NULL;
    if (!exists || !PQntuples(facts))
        return fail_null(error, ENOENT, "schema \"%s\" has no table \"%s\"", name->schema, name->name);
    g_autoptr(PGresult) columns = pg_query_about(pg_of(db), COLUMNS_SQL, name, error);
    if (!columns)
        return NULL;

    Table *table = table_new(name->schema, name->name);
    table->kind = kind_of(PQgetvalue(facts, 0, 0));
    table->estimated_bytes = (uint64_t)pg_integer(facts, 0, 1);
    table->estimated_rows = (uint64_t)pg_integer(facts, 0, 2);
    table->shape->key = pg_list(facts, 0, 3);
    for (int row = 0; row < PQntuples(columns); row++)
        read_column(columns, row, table->shape);
    return table;
}
