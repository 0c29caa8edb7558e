/* Connections and their transactions. */
#include "driver.h"

/* These make the drivers that know them stream results, keep whole numbers and booleans, and leave text
 * alone. */
static const char *const USUAL_KEYS[] = {
    "UseDeclareFetch=1", "Fetch=2000", "BoolsAsChar=0", "LFConversion=0", "ByteaAsLongVarBinary=1",
    "StepAPI=1",         "BigInt=1",   "NO_CACHE=1",    "FORWARDONLY=1",  "CHARSET=utf8mb4"};

bool odbc_accepts(const char *location)
{
    return g_str_has_prefix(location, ODBC_PREFIX);
}

char *odbc_locate(const char *location, char **name, GError **error)
{
    const char *rest = location + strlen(ODBC_PREFIX);
    g_auto(GStrv) named =
        g_regex_split_simple("(?:^|;)\\s*(?:DSN|Database)=([\\w-]+)\\s*(?:;|$)", rest, G_REGEX_CASELESS, 0);
    if (!*rest)
        return fail_null(error, ERROR_DATA,
                         "write " ODBC_PREFIX "DSN, or " ODBC_PREFIX "Driver=NAME;KEY=VALUE;...");
    if (name)
        *name = g_strdup(!strchr(rest, '=') ? rest : g_strv_length(named) > 1 ? named[1] : NULL);
    return g_strdup(location);
}

static char *spell_connection_string(const char *location)
{
    const char *rest = location + strlen(ODBC_PREFIX);
    GString *text = g_string_new(strchr(rest, '=') ? "" : "DSN=");
    g_string_append(text, rest);
    for (size_t i = 0; i < G_N_ELEMENTS(USUAL_KEYS); i++) {
        g_autofree char *key = g_strndup(USUAL_KEYS[i], strcspn(USUAL_KEYS[i], "=") + 1);
        if (!strcasestr(rest, key))
            g_string_append_printf(text, "%s%s", g_str_has_suffix(text->str, ";") ? "" : ";", USUAL_KEYS[i]);
    }
    return g_string_free(text, false);
}

static void interrupt(void *odbc)
{
    SQLCancel(((Odbc *)odbc)->running);
}

static bool set_attribute(Odbc *odbc, SQLINTEGER attribute, uintptr_t value)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): ODBC passes numbers so */
    return SQL_SUCCEEDED(SQLSetConnectAttr(odbc->handle, attribute, (SQLPOINTER)value, 0));
}

static bool learn_abilities(Odbc *odbc, GError **error)
{
    char name[128] = "";
    SQLUINTEGER schemas = 0, catalogs = 0, levels = 0;
    SQLGetInfo(odbc->handle, SQL_DBMS_NAME, name, sizeof name, NULL);
    SQLGetInfo(odbc->handle, SQL_IDENTIFIER_QUOTE_CHAR, odbc->quote, sizeof odbc->quote, NULL);
    SQLGetInfo(odbc->handle, SQL_SCHEMA_USAGE, &schemas, sizeof schemas, NULL);
    SQLGetInfo(odbc->handle, SQL_CATALOG_USAGE, &catalogs, sizeof catalogs, NULL);
    SQLGetInfo(odbc->handle, SQL_TXN_CAPABLE, &odbc->transactions, sizeof odbc->transactions, NULL);
    SQLGetInfo(odbc->handle, SQL_TXN_ISOLATION_OPTION, &levels, sizeof levels, NULL);
    odbc->product = odbc_find_product(name);
    odbc->schemas = odbc->product->has_loose_types ? SCHEMAS_NONE
                    : schemas                      ? SCHEMAS_OWN
                    : catalogs                     ? SCHEMAS_ARE_CATALOGS
                                                   : SCHEMAS_NONE;
    /* Two strings may reach one database, so all of a product are taken for one. */
    odbc->base.identity = g_strconcat(ODBC_PREFIX, name, NULL);
    if (strlen(odbc->quote) != 1 || *odbc->quote == ' ')
        return fail(error, ERROR_DATA,
                    "this ODBC driver cannot quote names, so no name would be safe; use another");
    g_auto(GStrv) settings = g_strsplit(odbc->product->settings ? odbc->product->settings : "", ";", -1);
    for (char **setting = settings; *setting; setting++)
        if (!odbc_run(odbc, error, "%s", *setting))
            return false;
    const char *question = odbc->product->find_obstacle;
    g_autoptr(Answer) obstacle = question ? odbc_ask_text(odbc, g_strdup(question), error) : answer_new();
    if (!obstacle || obstacle->count)
        return obstacle && fail(error, ERROR_DATA, "%s", answer_text(obstacle, 0, 0));
    if (levels & SQL_TXN_REPEATABLE_READ)
        set_attribute(odbc, SQL_ATTR_TXN_ISOLATION, SQL_TXN_REPEATABLE_READ);
    return odbc->transactions == SQL_TC_NONE ||
           set_attribute(odbc, SQL_ATTR_AUTOCOMMIT, SQL_AUTOCOMMIT_OFF) ||
           odbc_fail(odbc, SQL_HANDLE_DBC, odbc->handle, error);
}

Connection *odbc_connect(const char *location, ConnectFlags flags, Cancel *cancel, GError **error)
{
    enum { CONNECT_SECONDS = 10 };
    g_autofree char *text = spell_connection_string(location);
    Odbc *odbc = g_new(Odbc, 1);
    *odbc = (Odbc){{&ODBC_DRIVER, cancel},
                   .is_read_only = flags & CONNECT_READ_ONLY,
                   .watch = watch_new(interrupt, odbc),
                   .undoing = g_ptr_array_new_with_free_func(g_free),
                   .drops = g_ptr_array_new_with_free_func(g_free)};
    SQLAllocHandle(SQL_HANDLE_ENV, SQL_NULL_HANDLE, &odbc->environment);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): ODBC passes numbers so */
    SQLSetEnvAttr(odbc->environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER)SQL_OV_ODBC3, 0);
    SQLAllocHandle(SQL_HANDLE_DBC, odbc->environment, &odbc->handle);
    set_attribute(odbc, SQL_ATTR_LOGIN_TIMEOUT, CONNECT_SECONDS);
    if (!SQL_SUCCEEDED(SQLDriverConnect(odbc->handle, NULL, (SQLCHAR *)text, SQL_NTS, NULL, 0, NULL,
                                        SQL_DRIVER_NOPROMPT))) {
        odbc_fail(odbc, SQL_HANDLE_DBC, odbc->handle, error);
        error_adopt(error, EIO);
        error_append(error, "; check the data source in odbc.ini, and that its server is running");
    } else if (learn_abilities(odbc, error)) {
        return &odbc->base;
    }
    odbc_disconnect(&odbc->base);
    return NULL;
}

void odbc_disconnect(Connection *db)
{
    Odbc *odbc = odbc_of(db);
    if (!odbc)
        return;
    watch_free(odbc->watch);
    SQLEndTran(SQL_HANDLE_DBC, odbc->handle, SQL_ROLLBACK);
    SQLDisconnect(odbc->handle);
    SQLFreeHandle(SQL_HANDLE_DBC, odbc->handle);
    SQLFreeHandle(SQL_HANDLE_ENV, odbc->environment);
    g_ptr_array_unref(odbc->undoing);
    g_ptr_array_unref(odbc->drops);
    g_free(db->identity);
    g_free(odbc);
}

static bool end_transaction(Odbc *odbc, SQLSMALLINT how)
{
    odbc->has_changed_tables = false;
    odbc->savepoints = 0;
    return SQL_SUCCEEDED(SQLEndTran(SQL_HANDLE_DBC, odbc->handle, how));
}

/* Takes them from the last to the first, and commits each. */
static bool run_each(Odbc *odbc, GPtrArray *statements, GError **error)
{
    while (statements->len)
        if (!odbc_run_text(odbc, g_ptr_array_steal_index(statements, statements->len - 1), error) ||
            !(end_transaction(odbc, SQL_COMMIT) || odbc_fail(odbc, SQL_HANDLE_DBC, odbc->handle, error)))
            return false;
    return true;
}

/* Only a statement shows that the server is still there. */
bool odbc_reset(Connection *db)
{
    Odbc *odbc = odbc_of(db);
    Cancel *cancel = g_steal_pointer(&db->cancel);
    g_ptr_array_set_size(odbc->drops, 0);
    odbc->drops_users_table = false;
    /* A cancelled statement counts as a break, after which the undoing still works. */
    bool is_usable = (!odbc->is_broken || odbc->undoing->len) && end_transaction(odbc, SQL_ROLLBACK) &&
                     run_each(odbc, odbc->undoing, NULL) && !odbc->is_broken;
    if (is_usable)
        is_usable =
            (odbc_run(odbc, NULL, "SELECT 1") || !odbc->is_broken) && end_transaction(odbc, SQL_ROLLBACK);
    db->cancel = cancel;
    return is_usable;
}

bool odbc_begin_read(G_GNUC_UNUSED Connection **dbs, size_t *count, G_GNUC_UNUSED const TableName *tables,
                     G_GNUC_UNUSED size_t table_count, G_GNUC_UNUSED const Options *options,
                     G_GNUC_UNUSED GError **error)
{
    *count = 1;
    return true;
}

bool odbc_begin_write(Connection *db, const Options *options, GError **error)
{
    if (odbc_of(db)->is_read_only)
        return fail(error, EROFS, "this source is read-only; mount it writable to change it");
    if (!options->triggers)
        notes_add(db->notes, "the " ODBC_DIALECT " driver has no triggers=no, so any triggers fire");
    return odbc_of(db)->transactions != SQL_TC_NONE ||
           fail(error, EROFS,
                "this database has no transactions, so a load that failed would stay half done; export a "
                "file, and load it with its own tools");
}

/* There is no standard way to lock a table, so its rows' own locks must do. */
bool odbc_lock_table(Connection *db, const TableName *name, G_GNUC_UNUSED LoadMode mode, GError **error)
{
    Odbc *odbc = odbc_of(db);
    odbc->has_changed_tables |= !g_str_has_prefix(name->name, OWN_NAME_PREFIX);
    g_autoptr(Answer) engine = odbc_ask_about(odbc, odbc->product->find_engine, name, error);
    return engine && (!engine->count || fail(error, ERROR_DATA,
                                             "%s has no transactions, so a load that failed would stay half "
                                             "done; change the table's engine",
                                             answer_text(engine, 0, 0)));
}

bool odbc_savepoint(Connection *db, SavepointAction action, GError **error)
{
    Odbc *odbc = odbc_of(db);
    if (!odbc->product->has_savepoints)
        return action != SAVEPOINT_UNDO ||
               fail(error, ENOTSUP,
                    "the " ODBC_DIALECT " driver has no savepoints for this database; correct the row, since "
                    "it cannot be set aside");
    if (action == SAVEPOINT_SET)
        return odbc_run(odbc, error, "SAVEPOINT attempt_%I", (int64_t)++odbc->savepoints);
    return odbc_run(odbc, error, "%s SAVEPOINT attempt_%I",
                    action == SAVEPOINT_UNDO ? "ROLLBACK TO" : "RELEASE", (int64_t)odbc->savepoints--);
}

bool odbc_commit(Connection *db, GError **error)
{
    Odbc *odbc = odbc_of(db);
    if (!cancel_check(db->cancel, error))
        return false;
    if (end_transaction(odbc, SQL_COMMIT)) {
        g_ptr_array_set_size(odbc->undoing, 0);
        /* No harm comes of it if one of our own tables stays, for it has been emptied. */
        bool matters = odbc->drops_users_table;
        return run_each(odbc, odbc->drops, matters ? error : NULL) || !matters;
    }
    odbc_fail(odbc, SQL_HANDLE_DBC, odbc->handle, error);
    if (odbc->is_broken) {
        error_adopt(error, ERROR_OUTCOME_UNKNOWN);
        error_append(error, "; that was during the commit, so its outcome is unknown");
    }
    return false;
}
