/* The constraints that a load cannot escape, and the rows that would break them. */
#include "postgres.h"

enum { FOR_EACH_ROW = 1, BEFORE = 2 }; /* as in pg_trigger.tgtype */

/* A row for each kind of trigger, or one with NULL. A foreign partition enforces nothing. */
static const char GUARDS_SQL[] =
    PG_WITH_TREE "SELECT DISTINCT relhasrules OR relkind = 'f'"
                 "  OR current_setting('session_replication_role') = 'replica', tgtype"
                 " FROM tree JOIN pg_class c USING (oid) LEFT JOIN pg_trigger ON tgrelid = c.oid"
                 " AND tgenabled IN ('O', 'A') AND (NOT tgisinternal OR tgconstraint = 0)"
                 " AND NOT " PG_IS_OURS("tgname");
enum { IS_BEYOND_TELLING, TRIGGER_TYPE };

/* Compares column `p` of a stored row with the text of column `a` of a new one, as the key itself does: by
 * operator `o` and its own types, and under a collation. */
#define CAST_TO(type)                                                                                        \
    "(SELECT '::' || format_type(oid, -1) FROM pg_type WHERE oid = " type " AND typtype <> 'p')"
#define LEFT_CAST CAST_TO("oprleft")
#define RIGHT_CAST CAST_TO("oprright")
#define MATCH(collation)                                                                                     \
    "string_agg(format('p.%I%s OPERATOR(%s.%s) v.c%s::%s%s%s', p.attname, " LEFT_CAST ","                    \
    " oprnamespace::regnamespace, oprname, place, format_type(a.atttypid, a.atttypmod), " RIGHT_CAST ","     \
    " (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname)"                               \
    "  FROM pg_collation WHERE oid = " collation ")), ' AND ')"
/* NULL unless the role sees all the rows of table `t`. */
#define LOOKUP                                                                                               \
    "CASE WHEN has_any_column_privilege(t.oid, 'SELECT') AND NOT row_security_active(t.oid) THEN"            \
    " format('SELECT FROM %s%s.%I p WHERE ', CASE t.relkind WHEN 'r' THEN 'ONLY ' END,"                      \
    " t.relnamespace::regnamespace, t.relname) || m.match END"

#define UNIQUE_MATCH MATCH("indcollation[place - 1]")
/* Before version 15, pg_index has no indnullsnotdistinct. */
static const char UNIQUE_KEYS_SQL[] =
    "SELECT c.relname, m.columns, NULL, " LOOKUP ", NOT indimmediate, m.is_usual,"
    " (to_jsonb(pg_index) ->> 'indnullsnotdistinct')::boolean"
    " FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_class t ON t.oid = indrelid,"
    " LATERAL (SELECT array_agg(a.attname ORDER BY place) AS columns, " UNIQUE_MATCH " AS match,"
    "  bool_and(opcdefault) AS is_usual"
    "  FROM generate_series(1, indnkeyatts) place"
    "  JOIN pg_attribute a ON a.attrelid = indrelid AND a.attnum = indkey[place - 1]"
    "  JOIN pg_attribute p ON p.attrelid = indrelid AND p.attnum = a.attnum"
    "  JOIN pg_opclass s ON s.oid = indclass[place - 1]"
    "  JOIN pg_amop ON amopfamily = opcfamily AND amoplefttype = opcintype AND amoprighttype = opcintype"
    "   AND amopstrategy = 3 JOIN pg_operator o ON o.oid = amopopr) m"
    " WHERE indrelid = (SELECT $1::regclass) AND indisunique AND indisvalid AND indpred IS NULL"
    " AND indexprs IS NULL AND cardinality(m.columns) = indnkeyatts"
    " AND c.relam = (SELECT oid FROM pg_am WHERE amname = 'btree') ORDER BY NOT indisprimary, c.relname";

/* A key to a partitioned table has a copy for each partition, which is no demand by itself. */
#define FOREIGN_MATCH MATCH("p.attcollation")
static const char FOREIGN_KEYS_SQL[] =
    "SELECT k.conname, m.columns, t.relname, " LOOKUP ", true, false, false"
    " FROM pg_constraint k JOIN pg_class t ON t.oid = k.confrelid,"
    " LATERAL (SELECT array_agg(a.attname ORDER BY place) AS columns, " FOREIGN_MATCH " AS match"
    "  FROM generate_series(1, cardinality(k.conkey)) place"
    "  JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = k.conkey[place]"
    "  JOIN pg_attribute p ON p.attrelid = k.confrelid AND p.attnum = k.confkey[place]"
    "  JOIN pg_operator o ON o.oid = k.conpfeqop[place]) m"
    " WHERE k.conrelid = (SELECT $1::regclass) AND k.contype = 'f'"
    " AND coalesce(pg_partition_root(t.oid), t.oid) <> coalesce(pg_partition_root(k.conrelid), k.conrelid)"
    " AND NOT EXISTS (SELECT FROM pg_constraint WHERE oid = k.conparentid AND confrelid <> k.confrelid)"
    " AND (SELECT bool_and(tgenabled IN ('O', 'A')) FROM pg_trigger WHERE tgconstraint = k.oid)"
    " AND NOT EXISTS (SELECT FROM pg_partition_tree(k.conrelid) JOIN pg_trigger ON tgrelid = relid"
    "  WHERE tgisinternal AND tgenabled NOT IN ('O', 'A')) ORDER BY k.conname";
enum { NAME, COLUMNS, PARENT, KEY_LOOKUP, IS_JUDGED_LATE, IS_BY_VALUE, NULLS_ARE_EQUAL };

/* What the triggers that a load fires could do, from the least to the most. */
typedef enum { MENDS_NOTHING, MENDS_AFTERWARDS, MENDS_BEFOREHAND, MENDS_ROWS } Mending;

static Mending find_mending(Postgres *pg, const Table *table, LoadMode mode, const Options *options)
{
    g_autoptr(PGresult) guards = pg_query_about(pg, GUARDS_SQL, &table->name, NULL);
    int events = mode == MODE_APPEND ? ON_INSERT : ON_INSERT | ON_UPDATE | ON_DELETE | ON_TRUNCATE;
    Mending most = guards ? MENDS_NOTHING : MENDS_ROWS;
    for (int row = 0; row < PQntuples(guards); row++) {
        int64_t type = options->triggers ? pg_integer(guards, row, TRIGGER_TYPE) : 0;
        if (pg_flag(guards, row, IS_BEYOND_TELLING) ||
            (type & events & (ON_INSERT | ON_UPDATE) && type & BEFORE && type & FOR_EACH_ROW))
            return MENDS_ROWS;
        /* A merge has several statements, so what follows one comes before the next. */
        if (type & events)
            most = MAX(most, type & BEFORE || mode != MODE_APPEND ? MENDS_BEFOREHAND : MENDS_AFTERWARDS);
    }
    return most;
}

static void add_keys(Postgres *pg, const char *sql, const Table *table, Mending mending, Demands *demands)
{
    g_autoptr(PGresult) keys = pg_query_about(pg, sql, &table->name, NULL);
    for (int row = 0; row < PQntuples(keys); row++)
        if (mending == MENDS_NOTHING || !pg_flag(keys, row, IS_JUDGED_LATE))
            demands_add_key(
                demands, (Key){.name = pg_text(keys, row, NAME),
                               .columns = pg_list(keys, row, COLUMNS),
                               .parent = pg_text(keys, row, PARENT),
                               .lookup = mending < MENDS_BEFOREHAND ? pg_text(keys, row, KEY_LOOKUP) : NULL,
                               .is_by_value = pg_flag(keys, row, IS_BY_VALUE),
                               .nulls_are_equal = pg_flag(keys, row, NULLS_ARE_EQUAL)});
}

static Demands *find_demands(Connection *db, const Table *table, LoadMode mode, const Options *options)
{
    Mending mending = find_mending(pg_of(db), table, mode, options);
    Demands *demands = demands_new();
    /* COPY reads a value as its type before any trigger sees it. */
    pg_add_column_demands(pg_of(db), table, demands);
    if (mending == MENDS_ROWS)
        return demands;
    for (size_t i = 0; i < table->shape->count; i++)
        demands_add_column(demands, &table->shape->columns[i]);
    if (mending < MENDS_BEFOREHAND || !mode_matches_keys(mode))
        add_keys(pg_of(db), UNIQUE_KEYS_SQL, table, mending, demands);
    if (mode == MODE_APPEND)
        add_keys(pg_of(db), FOREIGN_KEYS_SQL, table, mending, demands);
    return demands;
}

static bool find_breach(Connection *db, const Key *key, const Value *values, size_t count, size_t *first)
{
    size_t width = g_strv_length(key->columns);
    g_autoptr(GString) rows = g_string_new(NULL), names = g_string_new(NULL);
    for (size_t row = 0; row < count; row++) {
        sql_append(rows, "%s(%I", row ? ", " : "", (int64_t)row);
        for (size_t i = 0; i < width; i++) {
            g_autofree char *text = value_to_string(values++);
            sql_append(rows, ", %Q", text);
        }
        g_string_append_c(rows, ')');
    }
    for (size_t i = 0; i < width; i++)
        sql_append(names, ", c%I", (int64_t)i + 1);
    /* The OFFSET has each row looked up in the key's index, where a join might scan the table. */
    g_autoptr(PGresult) found = pg_ask(
        pg_of(db), NULL, "SELECT coalesce(min(n), %I) FROM (VALUES %s) v(n%s) WHERE %s EXISTS (%s OFFSET 0)",
        (int64_t)count, rows->str, names->str, key->parent ? "NOT" : "", key->lookup);
    *first = found ? (size_t)pg_integer(found, 0, 0) : count;
    return found != NULL;
}

const Checker PG_CHECKER = {
    .syntax = SQL_RICH_STRINGS,
    .check_access = pg_check_access,
    .find_demands = find_demands,
    .find_breach = find_breach,
    .find_misfit = pg_find_misfit,
    .find_flaw = pg_find_flaw,
};
