/* Whether the user may run a load. The catalog does not show what roles and patterns grant, so the server is
 * asked to prepare statements like the load's, which checks their privileges and runs nothing. */
#include <mysqld_error.h>

#include "driver.h"

/* Frees the statement. */
static bool may_run(Mysql *my, char *statement, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    if (my_try_preparing(my, statement, &refusal) || error_code(refusal) != EACCES)
        return true;
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

static bool may_insert(Mysql *my, const TableName *table, char *const *columns, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL), values = g_string_new(NULL);
    for (char *const *name = columns; name && *name; name++) {
        sql_append(names, "%s%N", names->len ? ", " : "", *name);
        g_string_append(values, values->len ? ", ?" : "?");
    }
    return may_run(my, sql_format("INSERT INTO %T (%s) VALUES (%s)", table, names->str, values->str), error);
}

static bool may_upsert(Mysql *my, const TableName *table, const LoadIntent *intent, GError **error)
{
    g_autoptr(GString) settings = g_string_new(NULL);
    for (char *const *name = intent->columns; name && intent->key && *name; name++)
        if (!g_strv_contains((const char *const *)intent->key, *name))
            sql_append(settings, "%s%N = ?", settings->len ? ", " : "", *name);
    return may_run(my, sql_format("CREATE TEMPORARY TABLE %N." MY_STAGE " (n int)", table->schema), error) &&
           (!settings->len || may_run(my, sql_format("UPDATE %T SET %s", table, settings->str), error));
}

static bool check_table(Mysql *my, const TableName *table, const LoadIntent *intent, GError **error)
{
    g_autofree char *engine = NULL;
    if (my_find_unsafe_engine(my, table, &engine, NULL) && engine)
        return my_refuse_engine(engine, table, error);
    if (!may_insert(my, table, intent->columns, error) ||
        !may_run(my, sql_format("SELECT 1 FROM %T", table), error))
        return false;
    if (mode_replaces(intent->mode))
        return may_run(my, sql_format("DELETE FROM %T", table), error);
    return intent->mode != MODE_UPSERT || may_upsert(my, table, intent, error);
}

bool my_check_access(Connection *db, const LoadIntent *intent, GError **error)
{
    Mysql *my = my_of(db);
    g_auto(Located) located = my_locate_table(my, intent->table);
    my->refusal = 0;
    /* Some users may write to a read-only server, and only it knows which. */
    bool begun = my_begin_write(db, intent->options, NULL);
    bool is_read_only = !begun && my->refusal == ER_OPTION_PREVENTS_STATEMENT;
    if (!my_reset(db) || !begun)
        return !is_read_only ||
               fail(error, EROFS, "the server is read-only; write to the primary, or turn read_only off");
    g_autoptr(Answer) found = my_ask(
        my, NULL, "SELECT 1 FROM information_schema.tables WHERE table_schema = %Q AND table_name = %Q",
        located.table.schema, located.table.name);
    if (!found)
        return true;
    return found->count ? check_table(my, &located.table, intent, error)
                        : may_run(my, sql_format("CREATE TABLE %T (n int)", &located.table), error);
}
