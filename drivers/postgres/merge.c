/* Moves staged rows into their table by key. In the SQL here, `t` is the table, `s` the stage and `r` a table
 * that references `t`. */
#include "postgres.h"

const TableName PG_STAGE = {(char *)"pg_temp", (char *)"spoolfs_stage"};

/* A foreign key has a copy for each partition at either end. The topmost that points into the tree serves. */
#define REFERRING_COLUMNS PG_COLUMN_NAMES("k.conrelid", "k.conkey")
#define REFERRED_COLUMNS PG_COLUMN_NAMES("k.confrelid", "k.confkey")
static const char REFERENCES_SQL[] = PG_WITH_TREE
    "SELECT CASE r.relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || r.oid::regclass,"
    " CASE t.relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || t.oid::regclass, r.relname, " REFERRING_COLUMNS
    ", " REFERRED_COLUMNS ", r.oid IN (SELECT oid FROM tree)"
    " FROM pg_constraint k JOIN pg_class r ON r.oid = k.conrelid JOIN pg_class t ON t.oid = k.confrelid"
    " WHERE k.contype = 'f' AND t.oid IN (SELECT oid FROM tree) AND NOT EXISTS (SELECT FROM pg_constraint p"
    "  WHERE p.oid = k.conparentid AND p.confrelid IN (SELECT oid FROM tree)) ORDER BY r.relname, k.conname";
enum { FROM_ROWS, TO_ROWS, FROM_NAME, FROM_COLUMNS, TO_COLUMNS, IS_OWN };

static const char STAGE_COLUMNS_SQL[] =
    "SELECT attname, format_type(atttypid, atttypmod) || coalesce((SELECT format(' COLLATE %s.%I',"
    " collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = attcollation), '')"
    " FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

static const char GUARDED_SQL[] = PG_WITH_TREE
    "SELECT true FROM tree JOIN pg_class c USING (oid) WHERE relhasrules OR row_security_active(c.oid)"
    " OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled <> 'D'"
    " AND NOT " PG_IS_OURS("tgname") ")";

bool pg_loads_all(const Load *load, char *const *columns)
{
    for (; *columns; columns++)
        if (!pg_loads(load, *columns))
            return false;
    return true;
}

bool pg_find_references(Load *load, GError **error)
{
    load->references = pg_query_about(load->pg, REFERENCES_SQL, &load->table->name, error);
    return load->references != NULL;
}

static bool has_reference(const Load *load, bool own)
{
    for (int row = 0; row < PQntuples(load->references); row++)
        if (pg_flag(load->references, row, IS_OWN) == own)
            return true;
    return false;
}

bool pg_is_referenced_by_others(const Load *load)
{
    return has_reference(load, false);
}

char **pg_choose_merge_key(const Load *load)
{
    char **primary = load->table->shape->key;
    if (primary && pg_loads_all(load, primary))
        return g_strdupv(primary);
    for (int row = 0; row < PQntuples(load->references); row++) {
        g_auto(GStrv) unique = pg_list(load->references, row, TO_COLUMNS);
        if (pg_loads_all(load, unique))
            return g_steal_pointer(&unique);
    }
    return NULL;
}

static char *spell_match(const char *left, char *const *lefts, const char *right, char *const *rights)
{
    GString *sql = g_string_new(NULL);
    for (size_t i = 0; lefts[i]; i++)
        sql_append(sql, "%s%s.%N = %s.%N", i ? " AND " : "", left, lefts[i], right, rights[i]);
    return g_string_free(sql, false);
}

GPtrArray *pg_list_referrers(Connection *db, const Table *table, GError **error)
{
    g_autoptr(PGresult) references = pg_query_about(pg_of(db), REFERENCES_SQL, &table->name, error);
    GPtrArray *referrers = references ? referrers_new() : NULL;
    for (int row = 0; row < PQntuples(references); row++) {
        g_auto(GStrv) from = pg_list(references, row, FROM_COLUMNS);
        g_auto(GStrv) to = pg_list(references, row, TO_COLUMNS);
        Referrer referrer = {pg_text(references, row, FROM_NAME), pg_text(references, row, FROM_ROWS),
                             spell_match("r", from, "t", to), pg_flag(references, row, IS_OWN)};
        g_ptr_array_add(referrers, g_memdup2(&referrer, sizeof referrer));
    }
    return referrers;
}

/* A referenced row survives if the stage has its key, with the referenced values unchanged. */
static char *spell_survives(const Load *load, char *const *key, char *const *referenced)
{
    if (!key)
        return g_strdup("false");
    g_autofree char *same_key = spell_match("s", key, "t", key);
    GString *sql = g_string_new(NULL);
    sql_append(sql, "EXISTS (SELECT FROM %T s WHERE %s", &PG_STAGE, same_key);
    for (; *referenced; referenced++)
        if (pg_loads(load, *referenced))
            sql_append(sql, " AND s.%N = t.%N", *referenced, *referenced);
    return g_string_free(g_string_append_c(sql, ')'), false);
}

static bool check_reference(const Load *load, int row, char *const *key, GError **error)
{
    const PGresult *references = load->references;
    g_auto(GStrv) from = pg_list(references, row, FROM_COLUMNS);
    g_auto(GStrv) to = pg_list(references, row, TO_COLUMNS);
    bool own = pg_flag(references, row, IS_OWN);
    if (own && !key)
        return true;
    /* The table's references to itself count as they will be, not as they are. */
    g_autofree char *referrers =
        own && pg_loads_all(load, from) ? sql_format("%T", &PG_STAGE) : pg_text(references, row, FROM_ROWS);
    g_autofree char *values = sql_qualify("t", to);
    g_autofree char *refers = spell_match("r", from, "t", to);
    g_autofree char *survives = spell_survives(load, key, to);
    g_autoptr(PGresult) lost = pg_ask(
        load->pg, error,
        "SELECT min(concat_ws(', ', %s)) FROM %s t WHERE NOT %s AND EXISTS (SELECT FROM %s r WHERE %s)",
        values, PQgetvalue(references, row, TO_ROWS), survives, referrers, refers);
    if (!lost || PQgetisnull(lost, 0, 0))
        return lost != NULL;
    g_autofree char *names = g_strjoinv(", ", to);
    return fail(error, ERROR_DATA,
                "replacing the table would delete the row with (%s)=(%s), which table \"%s\" references; %s",
                names, PQgetvalue(lost, 0, 0), PQgetvalue(references, row, FROM_NAME),
                own ? "keep that row, or change the rows that reference it"
                    : "use mode=upsert, or empty or replace the referencing table first");
}

bool pg_check_references(const Load *load, char *const *key, GError **error)
{
    /* A cascade would reach rows that a policy hides from this check. */
    bool row_security = load->pg->row_security;
    if (!pg_set_row_security(load->pg, false, error))
        return false;
    for (int row = 0; row < PQntuples(load->references); row++)
        if (!check_reference(load, row, key, error))
            return false;
    return pg_set_row_security(load->pg, row_security, error);
}

char *pg_spell_stage_columns(Postgres *pg, const TableName *table, char *const *columns, char *const *key,
                             GError **error)
{
    g_autoptr(PGresult) types = pg_query_about(pg, STAGE_COLUMNS_SQL, table, error);
    if (!types)
        return NULL;
    GString *list = g_string_new(NULL);
    for (int row = 0; row < PQntuples(types); row++) {
        const char *name = PQgetvalue(types, row, 0);
        /* A NULL in a key would match nothing, so its row would be added again by every load. */
        bool required = key && g_strv_contains((const char *const *)key, name);
        if (g_strv_contains((const char *const *)columns, name))
            sql_append(list, "%s%N %s%s", list->len ? ", " : "", name, PQgetvalue(types, row, 1),
                       required ? " NOT NULL" : "");
    }
    return g_string_free(list, false);
}

bool pg_create_stage(const Load *load, char *const *key, GError **error)
{
    g_autofree char *list = pg_spell_stage_columns(load->pg, &load->table->name, load->columns, key, error);
    return list && pg_run(load->pg, error, "CREATE TEMP TABLE %T (%s) ON COMMIT DROP", &PG_STAGE, list);
}

static bool check_repeats(const Load *load, char *const *key, GError **error)
{
    g_autoptr(PGresult) repeated =
        pg_ask(load->pg, error, "SELECT concat_ws(', ', %L) FROM %T GROUP BY %L HAVING count(*) > 1 LIMIT 1",
               key, &PG_STAGE, key);
    if (!repeated || !PQntuples(repeated))
        return repeated != NULL;
    *load->blame = (Blame){0, g_strdupv((char **)key), pg_text(repeated, 0, 0), true};
    g_autofree char *names = g_strjoinv(", ", (char **)key);
    return fail(error, ERROR_DATA, "duplicate key: more than one row has (%s)=(%s); keep one of them", names,
                load->blame->values);
}

static bool is_always_numbered(const Load *load, const char *name)
{
    return shape_find(load->table->shape, name)->numbering == NUMBERING_ALWAYS;
}

/* No UPDATE can set such a column, and to pass over a different value would lose it silently. */
static bool check_identities(const Load *load, char *const *key, const char *same_key, GError **error)
{
    for (char **name = load->columns; *name; name++) {
        if (!is_always_numbered(load, *name) || g_strv_contains((const char *const *)key, *name))
            continue;
        bool differs;
        if (!pg_ask_flag(load->pg, &differs, error,
                         "SELECT true FROM %s t JOIN %T s ON %s WHERE s.%N IS DISTINCT FROM t.%N LIMIT 1",
                         load->own_rows, &PG_STAGE, same_key, *name, *name))
            return false;
        if (differs)
            return fail(error, ERROR_DATA,
                        "column \"%s\": it is GENERATED ALWAYS, so it cannot change in a row that "
                        "exists; leave the column out",
                        *name);
    }
    return true;
}

/* NULL if no column can be set. Rows are compared as stored, since some types have no equality and others
 * call different values equal. */
static char *spell_update(const Load *load, const char *same_key)
{
    g_autoptr(GString) changes = g_string_new(NULL);
    for (char **name = load->columns; *name; name++)
        if (!is_always_numbered(load, *name))
            sql_append(changes, "%s%N = s.%N", changes->len ? ", " : "", *name, *name);
    if (!changes->len)
        return NULL;
    g_autofree char *before = sql_qualify("t", load->columns);
    g_autofree char *after = sql_qualify("s", load->columns);
    return sql_format("UPDATE %s t SET %s FROM %T s WHERE %s AND record_image_ne(ROW(%s), ROW(%s))",
                      load->own_rows, changes->str, &PG_STAGE, same_key, before, after);
}

static char *spell_insert(const Load *load)
{
    return sql_format("INSERT INTO %T (%L) OVERRIDING SYSTEM VALUE SELECT %L FROM %T s", &load->table->name,
                      load->columns, load->columns, &PG_STAGE);
}

/* Foreign keys are checked at the end of a statement, so rows that reference each other must change in one.
 * Each step counts the rows of the one before, which keeps them in order. */
static bool run_together(Postgres *pg, char *const *steps, size_t uncounted, int64_t *written, GError **error)
{
    g_autoptr(GString) sql = g_string_new("WITH spoolfs_0 AS (SELECT)");
    g_autoptr(GString) sum = g_string_new("0");
    for (int64_t i = 0; steps[i]; i++) {
        sql_append(sql, ", spoolfs_%I AS (%s AND (SELECT count(*) FROM spoolfs_%I) >= 0 RETURNING 1)", i + 1,
                   steps[i], i);
        if (i >= (int64_t)uncounted)
            sql_append(sum, " + (SELECT count(*) FROM spoolfs_%I)", i + 1);
    }
    g_autoptr(PGresult) result = pg_ask(pg, error, "%s SELECT %s", sql->str, sum->str);
    *written = result ? pg_integer(result, 0, 0) : 0;
    return result != NULL;
}

static bool run_counting(Postgres *pg, const char *sql, int64_t *written, GError **error)
{
    g_autoptr(PGresult) result = pg_query(pg, sql, NULL, error);
    *written += result ? pg_changed(result) : 0;
    return result != NULL;
}

bool pg_is_guarded(Postgres *pg, const TableName *table, bool *guarded, GError **error)
{
    return pg_take_flag(pg_query_about(pg, GUARDED_SQL, table, error), guarded);
}

/* Where the table is guarded, this counts the staged rows that are not yet in it. */
static bool count_due(const Load *load, const char *same_key, int64_t *due, GError **error)
{
    bool guarded;
    if (!pg_is_guarded(load->pg, &load->table->name, &guarded, error))
        return false;
    if (!guarded)
        return true;
    g_autofree char *before = sql_qualify("t", load->columns);
    g_autofree char *after = sql_qualify("s", load->columns);
    g_autoptr(PGresult) count = pg_ask(load->pg, error,
                                       "SELECT count(*) FROM %T s WHERE NOT EXISTS (SELECT FROM %s t WHERE "
                                       "%s AND record_image_eq(ROW(%s), ROW(%s)))",
                                       &PG_STAGE, load->own_rows, same_key, before, after);
    *due = count ? pg_integer(count, 0, 0) : 0;
    return count != NULL;
}

static bool apply_changes(const Load *load, const char *same_key, bool delete_others, int64_t *written,
                          GError **error)
{
    g_auto(GStrv) steps = g_new0(char *, 4);
    size_t count = 0;
    if (delete_others)
        steps[count++] = sql_format("DELETE FROM %s t WHERE NOT EXISTS (SELECT FROM %T s WHERE %s)",
                                    load->own_rows, &PG_STAGE, same_key);
    steps[count] = spell_update(load, same_key);
    count += steps[count] != NULL;
    g_autofree char *insert = spell_insert(load);
    steps[count] =
        sql_format("%s WHERE NOT EXISTS (SELECT FROM %s t WHERE %s)", insert, load->own_rows, same_key);

    if (has_reference(load, true))
        return run_together(load->pg, steps, delete_others, written, error);
    int64_t deleted = 0;
    for (size_t i = 0; steps[i]; i++)
        if (!run_counting(load->pg, steps[i], delete_others && !i ? &deleted : written, error))
            return false;
    return true;
}

static bool merge_by_key(const Load *load, char *const *key, bool delete_others, int64_t *stored,
                         GError **error)
{
    g_autofree char *same_key = spell_match("s", key, "t", key);
    int64_t due = 0, written = 0;
    if (!pg_run(load->pg, error, "ANALYZE %T (%L)", &PG_STAGE, key) || !check_repeats(load, key, error) ||
        !check_identities(load, key, same_key, error) ||
        (delete_others && !pg_check_references(load, key, error)) || !count_due(load, same_key, &due, error))
        return false;
    if (apply_changes(load, same_key, delete_others, &written, error)) {
        *stored -= MAX(due - written, 0);
        return true;
    }
    if (g_str_equal(pg_refusal_field(load->pg, PG_DIAG_SQLSTATE), "23505"))
        error_append(
            error,
            "; rows change one at a time here, so if some trade such values, make the constraint DEFERRABLE");
    return false;
}

bool pg_merge(const Load *load, char *const *key, bool delete_others, int64_t *stored, GError **error)
{
    g_autofree char *insert = spell_insert(load);
    *stored = key ? *stored : 0;
    return (key ? merge_by_key(load, key, delete_others, stored, error)
                : run_counting(load->pg, insert, stored, error)) &&
           pg_run(load->pg, error, "DROP TABLE %T", &PG_STAGE);
}
