#include "recipe/workbench.h"

#include "spoolfs/sql.h"

enum { STEPS_BETWEEN_LOOKS = 20000 };

/* The cache also bounds what a sort holds before it spills. */
static const char SETTINGS[] = "PRAGMA temp_store = FILE; PRAGMA page_size = 16384; PRAGMA cache_size = "
                               "-16384; PRAGMA journal_mode = OFF";

static int is_cancelled(void *bench)
{
    return cancel_requested(((Workbench *)bench)->recipe->cancel);
}

bool workbench_fail(Workbench *bench, GError **error)
{
    if (bench->error)
        g_propagate_error(error, g_steal_pointer(&bench->error));
    else if (cancel_check(bench->recipe->cancel, error))
        error_set(error, ERROR_DATA, "%s", sqlite3_errmsg(bench->db));
    return false;
}

bool workbench_run(Workbench *bench, const char *sql, GError **error)
{
    return sqlite3_exec(bench->db, sql, NULL, NULL, NULL) == SQLITE_OK || workbench_fail(bench, error);
}

sqlite3_stmt *workbench_prepare(Workbench *bench, const char *sql, GError **error)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(bench->db, sql, -1, &statement, NULL) != SQLITE_OK)
        workbench_fail(bench, error);
    return statement;
}

Workbench *workbench_new(const Recipe *recipe, GError **error)
{
    Workbench *bench = g_new0(Workbench, 1);
    bench->recipe = recipe;
    workbench_fill_vfs(bench);
    sqlite3_vfs_register(&bench->vfs, false);
    bool is_open =
        sqlite3_open_v2("", &bench->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        bench->name) == SQLITE_OK;
    if (!(is_open ? workbench_run(bench, SETTINGS, error) : workbench_fail(bench, error))) {
        workbench_free(bench);
        return NULL;
    }
    /* A mistyped name in double quotes must not pass for a string. */
    sqlite3_db_config(bench->db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_db_config(bench->db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    sqlite3_enable_load_extension(bench->db, false);
    sqlite3_progress_handler(bench->db, STEPS_BETWEEN_LOOKS, is_cancelled, bench);
    return bench;
}

void workbench_free(Workbench *bench)
{
    if (!bench)
        return;
    for (sqlite3_stmt *statement; bench->db && (statement = sqlite3_next_stmt(bench->db, NULL));)
        sqlite3_finalize(statement);
    sqlite3_close(bench->db);
    sqlite3_vfs_unregister(&bench->vfs);
    g_clear_error(&bench->error);
    g_free(bench);
}

typedef struct {
    sqlite3_vtab table;
    Workbench *bench;
} RowsTable;

typedef struct {
    sqlite3_vtab_cursor cursor;
    Workbench *bench;
    bool has_ended;
} RowsCursor;

/* Without a rowid, no name means anything that is not a column. */
static int connect_rows(sqlite3 *db, void *bench, G_GNUC_UNUSED int count,
                        G_GNUC_UNUSED const char *const *arguments, sqlite3_vtab **table,
                        G_GNUC_UNUSED char **problem)
{
    g_autofree char *sql = sql_format("CREATE TABLE x (%s\"spoolfs/row\" HIDDEN PRIMARY KEY) WITHOUT ROWID",
                                      ((Workbench *)bench)->columns);
    int code = sqlite3_declare_vtab(db, sql);
    if (code == SQLITE_OK)
        *table = g_memdup2(&(RowsTable){.bench = bench}, sizeof(RowsTable));
    return code;
}

static int plan_scan(G_GNUC_UNUSED sqlite3_vtab *table, G_GNUC_UNUSED sqlite3_index_info *plan)
{
    return SQLITE_OK;
}

static int disconnect_rows(sqlite3_vtab *table)
{
    g_free(table);
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor)
{
    *cursor = g_memdup2(&(RowsCursor){.bench = ((RowsTable *)table)->bench}, sizeof(RowsCursor));
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    g_free(cursor);
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *cursor)
{
    RowsCursor *self = (RowsCursor *)cursor;
    Workbench *bench = self->bench;
    self->has_ended = bench->advance && !bench->advance(bench->context, &bench->error);
    return bench->error ? SQLITE_ERROR : SQLITE_OK;
}

static int first_row(sqlite3_vtab_cursor *cursor, G_GNUC_UNUSED int plan, G_GNUC_UNUSED const char *name,
                     G_GNUC_UNUSED int count, G_GNUC_UNUSED sqlite3_value **arguments)
{
    return next_row(cursor);
}

static int has_ended(sqlite3_vtab_cursor *cursor)
{
    return ((RowsCursor *)cursor)->has_ended;
}

static int give_column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int column)
{
    const Workbench *bench = ((RowsCursor *)cursor)->bench;
    bench->give(bench->context, result, (size_t)column);
    return SQLITE_OK;
}

bool workbench_declare_rows(Workbench *bench, const char *columns, GError **error)
{
    static const sqlite3_module MODULE = {.xConnect = connect_rows,
                                          .xBestIndex = plan_scan,
                                          .xDisconnect = disconnect_rows,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = first_row,
                                          .xNext = next_row,
                                          .xEof = has_ended,
                                          .xColumn = give_column};
    bench->columns = columns;
    sqlite3_create_module(bench->db, "spoolfs/rows", &MODULE, bench);
    return workbench_run(bench, "SELECT 1 FROM " WORKBENCH_ROWS " LIMIT 0", error);
}
