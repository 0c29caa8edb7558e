/* A journal keeps each changed row as the text of its record, so its trigger names no column and survives any
 * ALTER TABLE. Transactions commit in another order than they write, so a position is a whole snapshot, and
 * an entry is behind it if the entry's transaction is visible there. */
#include "postgres.h"

/* Writers need no right to the log, and their settings must not change how a value is spelled. */
static const char FUNCTION_SQL[] =
    "CREATE FUNCTION %T() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER"
    " SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres"
    " SET extra_float_digits = 3 SET lc_monetary = 'C' AS %Q";

static const char BODY_SQL[] =
    "BEGIN IF TG_OP <> 'TRUNCATE' THEN INSERT INTO %T (old_row, new_row) VALUES (OLD::text, NEW::text);"
    " ELSE EXECUTE %Q || CASE (SELECT relkind FROM pg_class WHERE oid = TG_RELID) WHEN 'r' THEN 'ONLY '"
    " ELSE '' END || TG_RELID::regclass || ' t'; END IF; RETURN NULL; END";

#define LAYOUT(relation)                                                                                     \
    "ARRAY(SELECT (attname, format_type(atttypid, atttypmod))::text FROM pg_attribute"                       \
    " WHERE attrelid = " relation " AND attnum > 0 AND NOT attisdropped ORDER BY attnum)"

static const char ODD_PARTITION_SQL[] = PG_WITH_TREE
    "SELECT oid::regclass FROM tree WHERE " LAYOUT("tree.oid") " <> " LAYOUT("$1::regclass") " LIMIT 1";

/* Whatever decides if the text of an older entry can still be read. */
#define TYPE_RULES_SQL                                                                                       \
    "WITH RECURSIVE used(type) AS (SELECT reltype FROM pg_class WHERE oid = $1::regclass UNION SELECT part " \
    "FROM used"                                                                                              \
    " JOIN pg_type t ON t.oid = type, LATERAL (VALUES (typbasetype), (typelem) UNION ALL SELECT atttypid "   \
    "FROM pg_attribute"                                                                                      \
    " WHERE attrelid = typrelid AND attnum > 0) parts(part)) SELECT (typnotnull, " LAYOUT(                   \
        "typrelid") ", ARRAY(SELECT"                                                                         \
                    " pg_get_constraintdef(oid) FROM pg_constraint WHERE contypid = type ORDER BY "          \
                    "1))::text FROM used JOIN pg_type t ON t.oid = type"                                     \
                    " WHERE typtype IN ('c', 'd') ORDER BY 1"

/* The first part has one member while all partitions are alike. */
static const char FIT_SQL[] = PG_WITH_TREE "SELECT (ARRAY(SELECT DISTINCT (" LAYOUT(
    "tree.oid") ", ARRAY(SELECT tgenabled FROM pg_trigger"
                "  WHERE tgrelid = tree.oid AND tgname = $2))::text FROM tree ORDER BY 1),"
                " (SELECT tgenabled FROM pg_trigger WHERE tgrelid = $1::regclass AND tgname = $2 || "
                "'_truncate'), (SELECT bool_or(relpersistence = 'u') FROM tree JOIN pg_class USING (oid)),"
                " ARRAY(" TYPE_RULES_SQL "))";

/* A rewrite gives a table a new file, and a trigger that was off for a while has a new row. */
static const char STORAGE_SQL[] =
    PG_WITH_TREE "SELECT ARRAY(SELECT (c.oid, c.relfilenode,"
                 " ARRAY(SELECT xmin::text FROM pg_trigger WHERE tgrelid = c.oid AND " PG_IS_OURS(
                     "tgname") " ORDER BY tgname),"
                               " ARRAY(SELECT (attnum, ARRAY(SELECT enumlabel FROM pg_enum JOIN pg_type t ON "
                               "enumtypid IN (t.oid, typelem,"
                               "  typbasetype) WHERE t.oid = atttypid ORDER BY 1))::text FROM pg_attribute "
                               "WHERE attrelid = c.oid"
                               "  AND attnum > 0 ORDER BY attnum))::text FROM tree JOIN pg_class c USING "
                               "(oid) ORDER BY c.oid)";

static char *take_text(PGresult *result)
{
    g_autoptr(PGresult) owned = result;
    return owned ? g_strdup(PQgetvalue(owned, 0, 0)) : NULL;
}

static bool check_partitions(Postgres *pg, const Table *table, GError **error)
{
    g_autoptr(PGresult) odd = pg_query_about(pg, ODD_PARTITION_SQL, &table->name, error);
    return odd && (!PQntuples(odd) || fail(error, ERROR_DATA,
                                           "partition %s has its columns in another order than the table; "
                                           "give each partition a journal of its own",
                                           PQgetvalue(odd, 0, 0)));
}

static bool check_logged(Postgres *pg, const Table *table, GError **error)
{
    g_autoptr(PGresult) unlogged = pg_query_about(
        pg,
        PG_WITH_TREE "SELECT oid::regclass FROM tree JOIN pg_class USING (oid) WHERE relpersistence = 'u'",
        &table->name, error);
    return unlogged && (!PQntuples(unlogged) || fail(error, ERROR_DATA,
                                                     "%s is UNLOGGED, so a crash would empty it unseen; use "
                                                     "ALTER TABLE to SET LOGGED, or copy it with mode=sync",
                                                     PQgetvalue(unlogged, 0, 0)));
}

static bool install(Connection *db, const Table *table, const TableName *log, GError **error)
{
    Postgres *pg = pg_of(db);
    g_autofree char *emptying = sql_format("INSERT INTO %T (old_row) SELECT ROW(t.*)::text FROM ", log);
    g_autofree char *body = sql_format(BODY_SQL, log, emptying);
    g_autofree char *on_truncate = g_strconcat(log->name, "_truncate", NULL);
    /* The odd numbers are for the first half of an update that changes a key. */
    return check_partitions(pg, table, error) && check_logged(pg, table, error) &&
           pg_run(pg, error,
                  "CREATE TABLE %T (seq int8 GENERATED ALWAYS AS IDENTITY (START 2 INCREMENT 2) PRIMARY KEY,"
                  " txid int8 NOT NULL DEFAULT txid_current(), old_row text, new_row text)",
                  log) &&
           pg_run(pg, error, "CREATE INDEX ON %T (txid)", log) &&
           pg_run(pg, error, FUNCTION_SQL, log, body) &&
           pg_run(pg, error, "REVOKE ALL ON FUNCTION %T() FROM PUBLIC", log) &&
           pg_run(
               pg, error,
               "CREATE TRIGGER %N AFTER INSERT OR UPDATE OR DELETE ON %T FOR EACH ROW EXECUTE FUNCTION %T()",
               log->name, &table->name, log) &&
           pg_run(pg, error, "CREATE TRIGGER %N BEFORE TRUNCATE ON %T EXECUTE FUNCTION %T()", on_truncate,
                  &table->name, log) &&
           pg_run(pg, error, "ALTER TABLE %T ENABLE ALWAYS TRIGGER %N, ENABLE ALWAYS TRIGGER %N",
                  &table->name, log->name, on_truncate);
}

static bool remove_all(Connection *db, const TableName *log, GError **error)
{
    return pg_run(pg_of(db), error, "DROP FUNCTION IF EXISTS %T() CASCADE", log) &&
           pg_run(pg_of(db), error, "DROP TABLE IF EXISTS %T", log);
}

/* The server spells a type by the search path, which differs among roles. */
static char *describe_fit(Connection *db, const Table *table, const TableName *log, GError **error)
{
    Postgres *pg = pg_of(db);
    g_autofree char *name = sql_format("%T", &table->name);
    g_autofree char *path = pg_enter_schema(pg, "pg_catalog", true, error);
    g_autofree char *fit = path ? take_text(pg_query(pg, FIT_SQL, PARAMETERS(name, log->name), error)) : NULL;
    return fit && pg_leave_schema(pg, path, error) ? g_steal_pointer(&fit) : NULL;
}

static char *describe_storage(Connection *db, const Table *table, GError **error)
{
    return take_text(pg_query_about(pg_of(db), STORAGE_SQL, &table->name, error));
}

static char *find_position(Connection *db, G_GNUC_UNUSED const TableName *log, GError **error)
{
    return take_text(pg_ask(pg_of(db), error, "SELECT txid_current_snapshot()"));
}

static bool prune(Connection *db, const TableName *log, char *const *positions, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    sql_append(sql, "DELETE FROM %T WHERE true", log);
    for (int64_t i = 1; positions[i - 1]; i++)
        sql_append(sql, " AND txid < txid_snapshot_xmax($%I) AND txid_visible_in_snapshot(txid, $%I)", i, i);
    return pg_succeeded(pg_query(pg_of(db), sql->str, (const char *const *)positions, error));
}

/* OFFSET 0 has each text parsed once, and not once for each column. */
static char *select_changes(const Table *table, const TableName *log)
{
    g_autofree char *before = sql_qualify("(was)", table->shape->key);
    g_autofree char *after = sql_qualify("(becomes)", table->shape->key);
    return sql_format(
        "SELECT c.op AS _op, c.seq AS _seq, (c.image).* FROM (SELECT seq, old_row::%T AS was, new_row::%T AS"
        " becomes, old_row IS NULL AS is_new, new_row IS NULL AS is_gone FROM %T ORDER BY seq OFFSET 0) e,"
        " LATERAL (SELECT is_new OR is_gone OR ROW(%s) <> ROW(%s)) m(moves),"
        " LATERAL (SELECT 'delete'::text, seq - (NOT is_gone)::int, was WHERE moves AND NOT is_new UNION ALL"
        "  SELECT CASE WHEN moves THEN 'insert' ELSE 'update' END, seq, becomes WHERE NOT is_gone)"
        " c(op, seq, image) ORDER BY c.seq",
        &table->name, &table->name, log, before, after);
}

/* Keys that are equal here may be different ones in a target. */
static char *select_keys(const Table *table, const TableName *log, const char *position)
{
    g_autofree char *key = sql_qualify("(image)", table->shape->key);
    return sql_format(
        "SELECT DISTINCT ON (ROW(%s)::text COLLATE \"C\") %s FROM (SELECT spelled::%T AS image FROM %T,"
        " LATERAL (VALUES (old_row), (new_row)) sides(spelled) WHERE spelled IS NOT NULL"
        " AND txid >= txid_snapshot_xmin(%Q) AND NOT txid_visible_in_snapshot(txid, %Q)"
        " OFFSET 0) entries",
        key, key, &table->name, log, position, position);
}

const Journaler PG_JOURNALER = {install,       remove_all, describe_fit,   describe_storage,
                                find_position, prune,      select_changes, select_keys};
