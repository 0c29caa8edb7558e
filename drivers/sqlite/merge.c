/* Replacing a table that other tables' rows refer to.
 *
 * The new rows wait in the stage, where a row's rowid is its position in the input. Rows whose key is gone
 * are deleted, changed ones updated and new ones inserted, with foreign keys off so that nothing cascades.
 * The load is refused if that leaves an orphan that was not one before. */
#include "driver.h"

#define OLD_ORPHANS "temp.\"spoolfs/orphans/%I\""

bool sqlite_stage_open(Load *load, bool keys_only, GError **error)
{
    g_auto(GStrv) sources = NULL;
    g_auto(GStrv) key = NULL;
    g_autoptr(GString) columns = g_string_new(NULL);
    for (char **name = keys_only ? load->key : load->columns; *name; name++) {
        const char *source = sqlite_load_source(load, *name);
        sql_append(columns, "%s%N %s", sources ? ", " : "", source,
                   sqlite_affinity_name(shape_find(load->plan->shape, *name)));
        if (load->key && g_strv_contains((const char *const *)load->key, *name)) {
            /* A NULL in an upsert's key would match nothing, so its row would be added again by every load.
             */
            bool required = keys_only && !shape_find(load->plan->shape, *name)->null_is_numbered;
            sql_append(columns, " COLLATE %N%s", sqlite_collation(load->db, load->table, *name),
                       required ? " NOT NULL" : "");
            sqlite_add_name(&key, source);
        }
        sqlite_add_name(&sources, source);
    }
    if (key)
        sql_append(columns, ", UNIQUE (%L)", key);
    if (!sqlite_run(load->db, error, "CREATE TABLE " SQLITE_STAGE " (%s)", columns->str))
        return false;
    load->stage = sqlite_prepare(load->db, error,
                                 "INSERT OR FAIL INTO " SQLITE_STAGE " SELECT %L FROM " SQLITE_FEED, sources);
    return load->stage != NULL;
}

static void try_key(Load *load, char **columns)
{
    for (char **column = columns; column && *column; column++)
        if (!sqlite_load_source(load, *column))
            return;
    if (!load->key)
        load->key = g_strdupv(columns);
}

bool sqlite_merge_plan(Load *load, GError **error)
{
    g_autoptr(GPtrArray) references = sqlite_references_to(load->db, load->table, error);
    if (!references)
        return false;
    for (guint i = references->len; i-- > 0;) {
        const Reference *reference = references->pdata[i];
        int64_t has_rows;
        if (!sqlite_integer(load->db, &has_rows, error, "SELECT 1 FROM main.%N LIMIT 1", reference->child))
            return false;
        bool together =
            sqlite_is_deferred(load->db, load->table) && sqlite_is_deferred(load->db, reference->child);
        if (!has_rows || !reference->parent_columns || together)
            g_ptr_array_remove_index(references, i);
    }
    if (!references->len)
        return true;
    try_key(load, load->plan->table->shape->key);
    for (size_t i = 0; i < references->len; i++)
        try_key(load, ((Reference *)references->pdata[i])->parent_columns);
    load->referrers = g_steal_pointer(&references);
    return true;
}

static bool record_orphans(Load *load, GError **error)
{
    for (int64_t i = 0; i < load->referrers->len; i++) {
        g_autofree char *select = sqlite_select_children(load->referrers->pdata[i], true);
        if (!sqlite_run(load->db, error, "CREATE TABLE " OLD_ORPHANS " AS %s", i, select))
            return false;
    }
    return true;
}

static bool refuse_new_orphans(Load *load, GError **error)
{
    for (int64_t i = 0; i < load->referrers->len; i++) {
        const Reference *reference = load->referrers->pdata[i];
        g_autofree char *select = sqlite_select_children(reference, true);
        g_autoptr(Answer) orphan =
            sqlite_query(load->db, error, "%s EXCEPT SELECT * FROM " OLD_ORPHANS " LIMIT 1", select, i);
        if (!orphan || !sqlite_run(load->db, error, "DROP TABLE " OLD_ORPHANS, i))
            return false;
        if (!orphan->count)
            continue;
        g_autofree char *columns = sql_format("%L", reference->parent_columns);
        g_autofree char *values = sqlite_join_values(orphan, 0);
        g_autofree char *excerpt = error_excerpt(values, strlen(values));
        return fail(error, ERROR_DATA,
                    "rows of \"%s\" refer to the row whose %s is %s, which the replace would remove; "
                    "use mode=upsert, or empty or replace \"%s\" first",
                    reference->child, columns, excerpt, reference->child);
    }
    return true;
}

/* The condition that a row t of the table and a row s of the stage have one key. */
static char *match_keys(const Load *load)
{
    GString *sql = g_string_new(load->key ? "1" : "0");
    for (char **column = load->key; column && *column; column++)
        sql_append(sql, " AND t.%N = s.%N", *column, sqlite_load_source(load, *column));
    return g_string_free(sql, false);
}

static bool delete_missing(Load *load, const char *match, GError **error)
{
    g_autofree char *missing = sql_format(
        "FROM main.%N AS t WHERE NOT EXISTS (SELECT 1 FROM " SQLITE_STAGE " s WHERE %s)", load->table, match);
    int64_t kept = 0;
    if (!sqlite_run(load->db, error, "DELETE %s", missing) ||
        (load->firing.has_triggers &&
         !sqlite_integer(load->db, &kept, error, "SELECT 1 %s LIMIT 1", missing)))
        return false;
    return !kept || fail(error, ERROR_DATA, "a trigger keeps rows from being deleted; set triggers=no");
}

/* Lists of values, unlike a chain of ANDs, stay within SQLite's limit on the depth of an expression. */
static bool unstage_unchanged(Load *load, const char *match, GError **error)
{
    g_autoptr(GString) old = g_string_new("0");
    g_autoptr(GString) new = g_string_new("0");
    for (size_t i = 0; load->columns[i]; i++) {
        sql_append(old, ", t.%N COLLATE BINARY, typeof(t.%N)", load->columns[i], load->columns[i]);
        sql_append(new, ", s.%N, typeof(s.%N)", load->sources[i], load->sources[i]);
    }
    return sqlite_run(load->db, error,
                      "DELETE FROM " SQLITE_STAGE " AS s "
                      "WHERE EXISTS (SELECT 1 FROM main.%N t WHERE %s AND (%s) IS (%s))",
                      load->table, match, old->str, new->str);
}

/* Runs a statement for each staged row that meets the condition: one at a time, so that a row can be blamed.
 * The value of a column is the parameter that has its name in the stage. */
static bool apply_rows(Load *load, const char *condition, const char *sql, GError **error)
{
    Connection *db = load->db;
    g_autoptr(sqlite3_stmt) rows = sqlite_prepare(
        db, error, "SELECT rowid, * FROM " SQLITE_STAGE " s WHERE %s ORDER BY rowid", condition);
    g_autoptr(sqlite3_stmt) change = rows ? sqlite_prepare(db, error, "%s", sql) : NULL;
    if (!change)
        return false;
    int code;
    while ((code = sqlite3_step(rows)) == SQLITE_ROW) {
        for (int i = 1; i < sqlite3_column_count(rows); i++)
            sqlite3_bind_value(change, i, sqlite3_column_value(rows, i));
        bool done = sqlite3_step(change) == SQLITE_DONE;
        if (!done || !sqlite3_changes(sqlite_of(db)->handle)) {
            bool failed = done ? sqlite_fail_swallowed(error) : sqlite_fail_row(db, load->plan->table, error);
            load->sink.blame.row = (uint64_t)sqlite3_column_int64(rows, 0);
            return failed;
        }
        sqlite3_reset(change);
    }
    return code == SQLITE_DONE || sqlite_fail(db, error);
}

/* Parameters are numbered as they first appear, which here is the order of the stage's columns. */
static char *list_parameters(const Load *load)
{
    g_autofree char *list = g_strjoinv(", :", load->sources);
    return g_strconcat(":", list, NULL);
}

static bool insert_staged(Load *load, const char *condition, GError **error)
{
    g_autofree char *parameters = list_parameters(load);
    g_autofree char *insert = sql_format("INSERT %s INTO main.%N (%L) VALUES (%s)", load->override,
                                         load->table, load->columns, parameters);
    return apply_rows(load, condition, insert, error);
}

static bool writes_whole_rows(const Load *load)
{
    const Shape *shape = load->plan->table->shape;
    for (size_t i = 0; i < shape->count; i++)
        if (!shape->columns[i].generated_sql && !sqlite_load_source(load, shape->columns[i].name))
            return false;
    return true;
}

static bool update_changed(Load *load, const char *match, const char *present, GError **error)
{
    g_autofree char *parameters = list_parameters(load);
    g_autoptr(GString) update = g_string_new(NULL);
    sql_append(update, "UPDATE %s main.%N SET (%L) = (%s) WHERE 1", load->override, load->table,
               load->columns, parameters);
    for (char **column = load->key; *column; column++)
        sql_append(update, " AND %N = :%s", *column, sqlite_load_source(load, *column));

    g_autoptr(GError) cause = NULL;
    if (apply_rows(load, present, update->str, &cause))
        return true;
    if (error_code(cause) != ERROR_DATA || load->firing.has_triggers || !writes_whole_rows(load)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    /* Rows that trade unique values cannot be updated one by one. Where nothing can tell the difference they
     * are deleted, to be inserted with the new rows; a row that is really at fault fails again there. */
    blame_clear(&load->sink.blame);
    return sqlite_run(load->db, error,
                      "DELETE FROM main.%N AS t WHERE EXISTS (SELECT 1 FROM " SQLITE_STAGE " s WHERE %s)",
                      load->table, match);
}

static bool check_count(Load *load, GError **error)
{
    int64_t rows;
    if (!sqlite_count_rows(load->db, load->plan->table, NO_COUNT, &rows, error))
        return false;
    return load->firing.has_triggers || rows == (int64_t)load->written ||
           fail(error, ERROR_DATA,
                "other tables refer to columns that are not unique in this one, so its rows cannot be "
                "merged; give it a primary key, or replace the tables together in one job");
}

bool sqlite_merge(Load *load, GError **error)
{
    g_autofree char *match = match_keys(load);
    g_autofree char *present = sql_format("EXISTS (SELECT 1 FROM main.%N t WHERE %s)", load->table, match);
    g_autoptr(GString) keyless = g_string_new(load->key ? "0" : "1");
    for (char **column = load->key; column && *column; column++)
        sql_append(keyless, " OR s.%N IS NULL", sqlite_load_source(load, *column));
    g_autofree char *added = sql_format("NOT (%s) AND NOT %s", keyless->str, present);

    if (!record_orphans(load, error) || !delete_missing(load, match, error))
        return false;
    if (load->key && (!unstage_unchanged(load, match, error) ||
                      !update_changed(load, match, present, error) || !insert_staged(load, added, error)))
        return false;
    /* Rows without a key go in last: one might be given the number of a deleted row, and so its children. */
    return refuse_new_orphans(load, error) && insert_staged(load, keyless->str, error) &&
           check_count(load, error);
}
