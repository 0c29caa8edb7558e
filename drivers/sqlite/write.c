/* Loading rows. Each batch is shown to SQLite as the feed, and goes from there:
 *
 *   append    into the table;
 *   replace   likewise, once the table is emptied, and for truncate has lost its indexes until the end;
 *   upsert    likewise, once its keys have passed through the stage, which refuses one that repeats;
 *   merge     into the stage alone. That is a replace of a table that others refer to: see merge.c. */
#include "driver.h"

const char *sqlite_load_source(const Load *load, const char *column)
{
    for (size_t i = 0; load->columns && load->columns[i]; i++)
        if (strcmp(load->columns[i], column) == 0)
            return load->sources[i];
    return NULL;
}

bool sqlite_fail_swallowed(GError **error)
{
    return fail(error, ERROR_DATA, "a trigger dropped the row; remove the row, or set triggers=no");
}

static bool fail_feeding(Load *load, sqlite3_stmt *statement, GError **error)
{
    int code = sqlite3_errcode(sqlite_of(load->db)->handle) & 0xff;
    if (code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG || code == SQLITE_ERROR)
        load->sink.blame.row = load->written + MIN(load->feed.at, load->feed.end - 1) + 1;
    if (statement != load->stage || code != SQLITE_CONSTRAINT)
        return sqlite_fail_row(load->db, load->plan->table, error);
    g_autofree char *subject = sql_format("column%s %L", load->key[1] ? "s" : "", load->key);
    if (sqlite3_extended_errcode(sqlite_of(load->db)->handle) == SQLITE_CONSTRAINT_NOTNULL)
        return fail(error, ERROR_DATA, "%s: an upsert's key cannot be null; give the row a key", subject);
    return fail(error, ERROR_DATA, "%s: an earlier row has the same key; keep one row for each key", subject);
}

static bool feed_rows(Load *load, sqlite3_stmt *statement, size_t first, size_t end, GError **error)
{
    load->feed.first = load->feed.at = first;
    load->feed.end = end;
    bool done = sqlite3_step(statement) == SQLITE_DONE || fail_feeding(load, statement, error);
    sqlite3_reset(statement);
    return done;
}

static bool insert_rows(Load *load, size_t count, GError **error)
{
    /* In these cases SQLite reads all the feed first, so only single rows can be blamed. */
    size_t step = load->firing.has_triggers || load->firing.is_journalled || load->reads_table ? 1 : count;
    for (size_t first = 0; first < count; first += step) {
        if (!feed_rows(load, load->insert, first, first + step, error))
            return false;
        if (load->firing.has_triggers && !load->may_skip && !sqlite3_changes(sqlite_of(load->db)->handle)) {
            load->sink.blame.row = load->written + first + 1;
            return sqlite_fail_swallowed(error);
        }
    }
    return true;
}

static bool write_batch(RowSink *sink, Batch *batch, GError **error)
{
    Load *load = (Load *)sink;
    if (!batch->rows)
        return true;
    load->feed.batch = batch;
    if (load->written && !load->flusher)
        load->flusher = sqlite_flusher_start(load->db);
    if (!cancel_check(load->db->cancel, error) ||
        (load->stage && !feed_rows(load, load->stage, 0, batch->rows, error)) ||
        (load->insert && !insert_rows(load, batch->rows, error)))
        return false;
    load->written += batch->rows;
    /* When readers keep it from writing pages out, SQLite carries on and hoards them in memory. */
    return !sqlite_of(load->db)->gave_up || sqlite_fail_locked(load->db, error);
}

static bool drop_indexes(Load *load, GError **error)
{
    load->indexes = sqlite_list_indexes(load->db, load->table, error);
    for (size_t i = 0; load->indexes && i < load->indexes->count; i++)
        if (!sqlite_run(load->db, error, "DROP INDEX main.%N", answer_text(load->indexes, i, 0)))
            return false;
    return load->indexes != NULL;
}

static bool rebuild_indexes(Load *load, GError **error)
{
    for (size_t i = 0; load->indexes && i < load->indexes->count; i++) {
        const char *sql = answer_text(load->indexes, i, 1);
        if (!sqlite_run(load->db, NULL, "%s", sql))
            return sqlite_fail_index(load->db, load->plan->table, sql, &load->sink.blame, error);
    }
    return true;
}

/* Gives the connection back as it was, so that another load can begin before this sink is freed. */
static void release_connection(Load *load)
{
    if (!load->db)
        return;
    g_clear_pointer(&load->stage, sqlite3_finalize);
    g_clear_pointer(&load->insert, sqlite3_finalize);
    sqlite_feed_detach(load->db);
    sqlite_firing_clear(&load->firing);
    sqlite_switch(load->db, SQLITE_DBCONFIG_ENABLE_FKEY, false);
    load->db = NULL;
}

static bool finish_load(RowSink *sink, GError **error)
{
    Load *load = (Load *)sink;
    if (!sqlite_flusher_stop(g_steal_pointer(&load->flusher), error) ||
        (load->referrers && !sqlite_merge(load, error)) || !rebuild_indexes(load, error))
        return false;
    if (load->watched ? !sqlite_judge_references(load->db, load->table, &sink->blame, error)
                      : !sqlite_check_references(load->db, load->table, false, &sink->blame, error))
        return false;
    if ((load->stage && !sqlite_run(load->db, error, "DROP TABLE " SQLITE_STAGE)) ||
        !sqlite_firing_finish(&load->firing, error))
        return false;
    release_connection(load);
    return true;
}

static void load_free(RowSink *sink)
{
    Load *load = (Load *)sink;
    sqlite_flusher_stop(load->flusher, NULL);
    release_connection(load);
    g_strfreev(load->columns);
    g_strfreev(load->sources);
    g_strfreev(load->key);
    g_clear_pointer(&load->referrers, g_ptr_array_unref);
    answer_free(load->indexes);
    g_free(load);
}

static bool choose_columns(Load *load, GError **error)
{
    const Shape *shape = load->plan->shape;
    for (size_t i = 0; i < shape->count; i++) {
        if (shape->columns[i].generated_sql)
            continue;
        g_autofree char *source = g_strdup_printf("c%zu", i);
        sqlite_add_name(&load->columns, shape->columns[i].name);
        sqlite_add_name(&load->sources, source);
    }
    return load->columns ||
           fail(error, ERROR_DATA, "no column is given that can be written; add one that is not generated");
}

/* OR FAIL overrides a declared ON CONFLICT IGNORE or REPLACE, which would drop rows silently. Unlike ABORT it
 * needs no journal for each statement, and a failure ends the transaction anyway. But it would also override
 * the statements inside triggers, so a table with triggers gets it only if it has to. */
static bool prepare_triggers(Load *load, GError **error)
{
    g_autofree char *create = sqlite_table_sql(load->db, load->table, error);
    if (!create ||
        !sqlite_firing_begin(&load->firing, load->db, load->table, load->plan->options->triggers, error))
        return false;
    load->override = load->firing.has_triggers && !sqlite_mentions(create, "ON", "CONFLICT") ? "" : "OR FAIL";
    return true;
}

/* SQLite judges NOT NULL before it finds that a key exists. So where an upsert leaves such a column out, the
 * value that the row has is offered in its place. */
static void append_kept_columns(Load *load, GString *names, GString *values)
{
    const Shape *shape = load->plan->table->shape;
    for (const Column *column = shape->columns; column < shape->columns + shape->count; column++) {
        if (!column->not_null || column_has_default(column) || sqlite_load_source(load, column->name))
            continue;
        sql_append(names, ", %N", column->name);
        sql_append(values, ", (SELECT t.%N FROM main.%N t WHERE 1", column->name, load->table);
        for (char **key = load->key; *key; key++)
            sql_append(values, " AND t.%N = s.%N", *key, sqlite_load_source(load, *key));
        g_string_append_c(values, ')');
        load->reads_table = true;
    }
}

static bool prepare_insert(Load *load, const char *on_conflict, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    if (load->plan->mode == MODE_UPSERT)
        append_kept_columns(load, names, values);
    load->insert = sqlite_prepare(
        load->db, error, "INSERT %s INTO main.%N (%L%s) SELECT %L%s FROM " SQLITE_FEED " s%s", load->override,
        load->table, load->columns, names->str, load->sources, values->str, on_conflict);
    return load->insert != NULL;
}

static bool begin_replace(Load *load, GError **error)
{
    if (!sqlite_merge_plan(load, error))
        return false;
    if (load->referrers)
        return sqlite_stage_open(load, false, error);

    Layout layout;
    if (!sqlite_find_layout(load->db, &load->plan->table->name, &layout, error))
        return false;
    if (layout.virtual)
        notes_add(load->db->notes,
                  "\"%s\" is a virtual table, and a file has no rowids, so its rows were numbered afresh",
                  load->table);
    int64_t kept;
    if (!sqlite_run(load->db, error, "DELETE FROM main.%N", load->table) ||
        !sqlite_count_rows(load->db, load->plan->table, 1, &kept, error))
        return false;
    if (kept)
        return fail(error, ERROR_DATA, "a trigger keeps rows from being deleted; set triggers=no");
    return (load->plan->mode != MODE_TRUNCATE || drop_indexes(load, error)) &&
           prepare_insert(load, "", error);
}

static bool choose_upsert_key(Load *load, GError **error)
{
    load->key = g_strdupv((char **)load->plan->key);
    if (!load->key || !load->key[0])
        return fail(error, ERROR_DATA, "an upsert needs a key; set key to the columns of a unique index");
    for (char **column = load->key; *column; column++)
        if (!sqlite_load_source(load, *column))
            return fail(error, ERROR_DATA, "column \"%s\": an upsert's key must be given, and not generated",
                        *column);
    return true;
}

static bool begin_upsert(Load *load, GError **error)
{
    if (!choose_upsert_key(load, error) || !sqlite_stage_open(load, true, error))
        return false;
    g_autoptr(GString) changes = g_string_new(NULL);
    for (char **column = load->columns; *column; column++)
        /* Under another collation, a key that matches may be spelled anew. */
        if (!g_strv_contains((const char *const *)load->key, *column) ||
            g_ascii_strcasecmp(sqlite_collation(load->db, load->table, *column), "BINARY") != 0)
            sql_append(changes, "%s%N = excluded.%N", changes->len ? ", " : "UPDATE SET ", *column, *column);
    load->may_skip = !changes->len;

    /* Without a WHERE, the ON would be read as a join's. */
    g_autofree char *clause =
        sql_format(" WHERE 1 ON CONFLICT (%L) DO %s", load->key, changes->len ? changes->str : "NOTHING");
    if (prepare_insert(load, clause, error))
        return true;
    if (!strstr(sqlite3_errmsg(sqlite_of(load->db)->handle), "ON CONFLICT clause does not match"))
        return false;
    g_autofree char *key = sql_format("%L", load->key);
    g_clear_error(error);
    return fail(error, ERROR_DATA,
                "no primary key or unique index has exactly the columns %s; "
                "set key to the columns of one, or create one",
                key);
}

static bool begin_addition(Load *load, GError **error)
{
    int64_t has_rows;
    if (!sqlite_count_rows(load->db, load->plan->table, 1, &has_rows, error))
        return false;
    load->watched = (has_rows || load->firing.has_triggers) && !sqlite_is_deferred(load->db, load->table);
    if (load->watched && !sqlite_watch_references(load->db, error))
        return false;
    return load->plan->mode == MODE_UPSERT ? begin_upsert(load, error) : prepare_insert(load, "", error);
}

RowSink *sqlite_write(Connection *db, const LoadPlan *plan, GError **error)
{
    Load *load = g_new(Load, 1);
    *load = (Load){.sink = {.write = write_batch, .finish = finish_load, .free = load_free},
                   .db = db,
                   .plan = plan,
                   .table = plan->table->name.name,

                   .feed = {.width = plan->shape->count}};
    g_autoptr(RowSink) sink = &load->sink;
    if (!choose_columns(load, error) || !sqlite_feed_attach(db, &load->feed, error) ||
        !prepare_triggers(load, error))
        return NULL;
    bool begun = mode_replaces(plan->mode) ? begin_replace(load, error) : begin_addition(load, error);
    return begun ? g_steal_pointer(&sink) : NULL;
}
