#include "staging/ask.h"

Answer *ask_text(Connection *db, char *sql, const char *const *values, GError **error)
{
    g_autofree char *owned = sql;
    return db->driver->ask(db, owned, values, error);
}

bool ask_succeeded(Answer *answer)
{
    bool succeeded = answer != NULL;
    answer_free(answer);
    return succeeded;
}

bool ask_take_integer(Answer *answer, int64_t *integer)
{
    *integer = answer && answer->count ? answer_integer(answer, 0, 0) : 0;
    return ask_succeeded(answer);
}

bool db_find_table(Connection *db, const TableName *name, Table **table, GError **error)
{
    g_autoptr(GError) missing = NULL;
    *table = db->driver->describe(db, name, &missing);
    if (*table || error_code(missing) == ENOENT)
        return true;
    g_propagate_error(error, g_steal_pointer(&missing));
    return false;
}

bool db_reserve_name(Connection *db, const TableName *name, GError **error)
{
    return !db->driver->reserve_name || db->driver->reserve_name(db, name, error);
}

bool db_find_or_reserve(Connection *db, const TableName *name, Table **table, GError **error)
{
    return db_find_table(db, name, table, error) &&
           (*table || (db_reserve_name(db, name, error) && db_find_table(db, name, table, error)));
}

bool db_conclude(Connection *db, GError *failure, bool *undone, GError **error)
{
    *undone = failure && error_code(failure) != ERROR_CANCELLED && error_code(failure) != EBUSY &&
              db->driver->savepoint(db, SAVEPOINT_UNDO, NULL);
    if (!failure)
        return db->driver->savepoint(db, SAVEPOINT_KEEP, error);
    g_propagate_error(error, failure);
    return false;
}
