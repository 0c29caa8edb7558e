/* Running statements, and turning SQLite's failures into errors. */
#include "driver.h"

bool sqlite_fail_locked(Connection *db, GError **error)
{
    return cancel_check(db->cancel, error) &&
           fail(error, EBUSY,
                "the database is locked by another reader or writer; try again, or raise lock_timeout");
}

static int code_of_message(const char *message)
{
    if (g_str_has_prefix(message, "no such table"))
        return ENOENT;
    if (g_str_has_suffix(message, "already exists") || g_str_has_prefix(message, "there is already"))
        return EEXIST;
    return ERROR_DATA;
}

bool sqlite_fail(Connection *db, GError **error)
{
    const Sqlite *sqlite = sqlite_of(db);
    g_autofree char *message = g_utf8_make_valid(sqlite3_errmsg(sqlite->handle), -1);
    switch (sqlite3_errcode(sqlite->handle) & 0xff) {
    case SQLITE_BUSY:
        return sqlite_fail_locked(db, error);
    case SQLITE_INTERRUPT:
        return cancel_check(db->cancel, error) && fail(error, ERROR_CANCELLED, "cancelled");
    case SQLITE_ERROR:
        return fail(error, code_of_message(message), "%s", message);
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_TOOBIG:
        return fail(error, ERROR_DATA, "%s", message);
    case SQLITE_READONLY:
        return fail(error, EROFS, "%s; check that %s and its folder are writable, and still in place",
                    message, sqlite->path);
    case SQLITE_FULL:
        return fail(error, ENOSPC, "%s; make room beside %s and in the temporary folder", message,
                    sqlite->path);
    case SQLITE_NOTADB:
        return fail(error, ERROR_DATA, "%s is not a SQLite database, or is encrypted; check the path",
                    sqlite->path);
    case SQLITE_CORRUPT:
        return fail(error, EIO, "%s: %s; run PRAGMA integrity_check on it", sqlite->path, message);
    default:
        return fail(error, EIO, "%s: %s", sqlite->path, message);
    }
}

sqlite3_stmt *sqlite_prepare_text(Connection *db, char *sql, GError **error)
{
    g_autofree char *text = sql;
    g_autoptr(sqlite3_stmt) statement = NULL;
    const char *tail = NULL;
    if (sqlite3_prepare_v2(sqlite_of(db)->handle, text, -1, &statement, &tail) != SQLITE_OK) {
        sqlite_fail(db, error);
        return NULL;
    }
    if (!statement || sql_token(tail, SQL_BRACKET_NAMES).kind != TOKEN_END)
        return fail_null(error, ERROR_DATA, "the SQL is not exactly one statement; remove its semicolon");
    return g_steal_pointer(&statement);
}

Answer *sqlite_collect(Connection *db, sqlite3_stmt *statement, GError **error)
{
    g_autoptr(Answer) result = answer_new();
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        result->width = (size_t)sqlite3_column_count(statement);
        for (size_t i = 0; i < result->width; i++)
            g_ptr_array_add(result->cells, g_strdup((const char *)sqlite3_column_text(statement, (int)i)));
        result->count++;
    }
    result->changed = sqlite3_changes64(sqlite_of(db)->handle);
    return code == SQLITE_DONE || sqlite_fail(db, error) ? g_steal_pointer(&result) : NULL;
}

Answer *sqlite_query_text(Connection *db, char *sql, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = sqlite_prepare_text(db, sql, error);
    return statement ? sqlite_collect(db, statement, error) : NULL;
}

bool sqlite_run_text(Connection *db, char *sql, GError **error)
{
    g_autoptr(Answer) result = sqlite_query_text(db, sql, error);
    return result != NULL;
}

bool sqlite_integer_text(Connection *db, char *sql, int64_t *integer, GError **error)
{
    g_autoptr(Answer) result = sqlite_query_text(db, sql, error);
    *integer = result && result->count ? answer_integer(result, 0, 0) : 0;
    return result != NULL;
}

bool sqlite_touch(Connection *db, GError **error)
{
    return sqlite_run(db, error, "SELECT 1 FROM main.sqlite_schema LIMIT 1");
}

bool sqlite_mentions(const char *sql, const char *first, const char *second)
{
    for (Token token = sql_token(sql, SQL_BRACKET_NAMES); token.kind != TOKEN_END;) {
        Token next = sql_token(token_end(token), SQL_BRACKET_NAMES);
        if (token_is(token, first) && (!second || token_is(next, second)))
            return true;
        token = next;
    }
    return false;
}

void sqlite_add_name(char ***names, const char *name)
{
    size_t count = *names ? g_strv_length(*names) : 0;
    *names = g_renew(char *, *names, count + 2);
    (*names)[count] = g_strdup(name);
    (*names)[count + 1] = NULL;
}
