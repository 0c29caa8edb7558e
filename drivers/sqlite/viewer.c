/* A stored view can see neither a temporary table nor a function that its reader lacks. But printf() without
 * arguments is NULL in every SQLite, and on our connections it is the batch. Two stored views take that
 * apart. */
#include "driver.h"

static const Options *job_of(sqlite3_context *call)
{
    const Options *job = ((Connection *)sqlite3_user_data(call))->parameters;
    return job && job->batch ? job : NULL;
}

static void give_batch(sqlite3_context *call, G_GNUC_UNUSED int count,
                       G_GNUC_UNUSED sqlite3_value **arguments)
{
    if (job_of(call))
        sqlite3_result_text(call, job_of(call)->batch, -1, SQLITE_TRANSIENT);
}

static void give_batch_id(sqlite3_context *call, G_GNUC_UNUSED int count,
                          G_GNUC_UNUSED sqlite3_value **arguments)
{
    if (job_of(call))
        sqlite3_result_int64(call, job_of(call)->batch_id);
}

static void give_parameter(sqlite3_context *call, G_GNUC_UNUSED int count, sqlite3_value **arguments)
{
    const char *name = (const char *)sqlite3_value_text(arguments[0]);
    if (name)
        sqlite3_result_text(call, options_parameter(job_of(call), name, NULL), -1, SQLITE_TRANSIENT);
}

void sqlite_add_batch_functions(Connection *db)
{
    sqlite3 *handle = sqlite_of(db)->handle;
    /* Deterministic, they are called once for a statement. */
    int flags = SQLITE_UTF8 | SQLITE_INNOCUOUS | SQLITE_DETERMINISTIC;
    sqlite3_create_function(handle, "printf", 0, flags, db, give_batch, NULL, NULL);
    sqlite3_create_function(handle, "spoolfs_batch", 0, flags, db, give_batch_id, NULL, NULL);
    sqlite3_create_function(handle, "spoolfs_param", 1, flags, db, give_parameter, NULL, NULL);
}

static char *find_default_schema(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED GError **error)
{
    return g_strdup(SQLITE_SCHEMA_NAME);
}

static bool offer_batches(Connection *db, G_GNUC_UNUSED const char *schema, GError **error)
{
    return sqlite_execute(db,
                          "CREATE VIEW IF NOT EXISTS " OWN_NAME_PREFIX
                          "params AS SELECT key AS name, value FROM json_each(printf(), '$.params');"
                          "CREATE VIEW IF NOT EXISTS " OWN_NAME_PREFIX
                          "batch AS SELECT json_extract(printf(), '$.id') AS id",
                          error);
}

static void begin_trigger(GString *sql, const ViewPlan *plan, const char *event)
{
    g_autofree char *name = g_strconcat(OWN_NAME_PREFIX, event, "_", plan->name->name, NULL);
    sql_append(sql, "CREATE TRIGGER %N INSTEAD OF %s ON %N BEGIN\n  ", name, event, plan->name->name);
}

/* Rows may be alike, and the trigger fires for each, so each firing takes just one. */
static void append_triggers(GString *sql, const ViewPlan *plan)
{
    const char *table = plan->table->name;
    g_autofree char *new = sql_qualify("NEW", plan->columns), *old = sql_qualify("OLD", plan->columns);
    g_autofree char *one =
        sql_format("_rowid_ = (SELECT _rowid_ FROM %N WHERE (%L) IS (%s))", table, plan->columns, old);
    begin_trigger(sql, plan, "INSERT");
    sql_append(sql, "INSERT INTO %N (%L) VALUES (%s);\nEND;\n", table, plan->columns, new);
    begin_trigger(sql, plan, "UPDATE");
    sql_append(sql, "UPDATE %N SET (%L) = (%s)\n  WHERE %s;\nEND;\n", table, plan->columns, new, one);
    begin_trigger(sql, plan, "DELETE");
    sql_append(sql, "DELETE FROM %N WHERE %s;\nEND;\n", table, one);
}

static char *spell(const ViewPlan *plan)
{
    GString *sql = g_string_new(NULL);
    sql_append(sql, "DROP VIEW IF EXISTS %T;\nCREATE VIEW %T AS\n%s;\n", plan->name, plan->name, plan->query);
    if (plan->table)
        append_triggers(sql, plan);
    return g_string_free(sql, false);
}

static bool try_view(Connection *db, const char *name, bool is_strict, GError **error)
{
    /* Otherwise a column that has gone would be taken for a string. */
    sqlite_switch(db, SQLITE_DBCONFIG_DQS_DML, !is_strict);
    sqlite_switch(db, SQLITE_DBCONFIG_DQS_DDL, !is_strict);
    g_autoptr(sqlite3_stmt) statement = sqlite_prepare(db, error, "SELECT * FROM main.%N", name);
    sqlite_switch(db, SQLITE_DBCONFIG_DQS_DML, true);
    sqlite_switch(db, SQLITE_DBCONFIG_DQS_DDL, true);
    return statement != NULL;
}

/* Dropping a view drops the triggers that users have put on it. Making one checks nothing. */
static bool install(Connection *db, const TableName *name, const char *statements, GError **error)
{
    g_autoptr(Answer) triggers = sqlite_query(db, error,
                                              "SELECT sql FROM main.sqlite_schema WHERE type = 'trigger' AND "
                                              "tbl_name = %Q COLLATE NOCASE AND NOT " SQLITE_IS_OURS,
                                              name->name);
    bool done = triggers && sqlite_execute(db, statements, error) && try_view(db, name->name, false, error);
    for (size_t i = 0; done && i < triggers->count; i++)
        done = sqlite_execute(db, answer_text(triggers, i, 0), error);
    return done;
}

static char *show(Connection *db, const TableName *name, GError **error)
{
    g_autoptr(Answer) found = sqlite_query(
        db, error, "SELECT sql FROM main.sqlite_schema WHERE type = 'view' AND name = %Q COLLATE NOCASE",
        name->name);
    return found ? g_strdup(found->count ? answer_text(found, 0, 0) : "") : NULL;
}

static GHashTable *list_broken(Connection *db, GError **error)
{
    g_autoptr(Answer) views =
        sqlite_query(db, error, "SELECT name FROM main.sqlite_schema WHERE type = 'view'");
    GHashTable *broken = views ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) : NULL;
    for (size_t i = 0; views && i < views->count; i++) {
        g_autoptr(GError) reason = NULL;
        if (!try_view(db, answer_text(views, i, 0), true, &reason))
            g_hash_table_insert(broken, g_strdup(answer_text(views, i, 0)), g_strdup(reason->message));
    }
    return broken;
}

const Viewer SQLITE_VIEWER = {find_default_schema, offer_batches, spell, install, show, list_broken};
