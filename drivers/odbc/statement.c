/* Running statements, ours and users'. */
#include "driver.h"

enum { PIECE_BYTES = 64 * 1024 };

Statement statement_of(Odbc *odbc)
{
    Statement statement = {odbc, NULL, g_ptr_array_new_with_free_func(g_free)};
    SQLAllocHandle(SQL_HANDLE_STMT, odbc->handle, &statement.handle);
    return statement;
}

void statement_clear(Statement *statement)
{
    if (statement->handle)
        SQLFreeHandle(SQL_HANDLE_STMT, statement->handle);
    g_clear_pointer(&statement->values, g_ptr_array_unref);
    statement->handle = NULL;
}

bool odbc_fail(Odbc *odbc, SQLSMALLINT kind, SQLHANDLE handle, GError **error)
{
    char state[SQL_SQLSTATE_SIZE + 1] = "08", said[1024] = "the ODBC driver gave no reason";
    SQLINTEGER native;
    SQLSMALLINT length;
    for (SQLSMALLINT i = 1; SQL_SUCCEEDED(SQLGetDiagRec(kind, handle, i, (SQLCHAR *)state, &native,
                                                        (SQLCHAR *)said, sizeof said, &length));
         i++)
        if (!g_str_has_prefix(state, "01"))
            break;
    g_autofree char *valid = g_strdelimit(g_utf8_make_valid(said, -1), "\n", ' ');
    odbc->is_broken |=
        g_str_has_prefix(state, "08") || g_str_has_prefix(state, "57P") || g_str_has_prefix(state, "70");
    int code = odbc->is_broken                                                   ? EIO
               : g_str_has_prefix(state, "HYT") || g_str_has_prefix(state, "40") ? EBUSY
               : g_str_has_prefix(state, "28") || strcmp(state, "42501") == 0    ? EACCES
                                                                                 : ERROR_DATA;
    return cancel_check(odbc->base.cancel, error) && fail(error, code, "%s (SQLSTATE %s)", valid, state);
}

bool statement_check(const Statement *statement, SQLRETURN outcome, GError **error)
{
    return SQL_SUCCEEDED(outcome) || outcome == SQL_NO_DATA ||
           odbc_fail(statement->odbc, SQL_HANDLE_STMT, statement->handle, error);
}

Watch *statement_aim_watch(const Statement *statement)
{
    statement->odbc->running = statement->handle;
    return statement->odbc->watch;
}

char *odbc_requote(const Odbc *odbc, const char *sql)
{
    GString *out = g_string_new(NULL);
    const char *copied = sql;
    for (Token token = sql_token(sql, 0); token.kind != TOKEN_END; token = sql_token(token_end(token), 0)) {
        if (token.kind != TOKEN_NAME)
            continue;
        g_autofree char *name = token_text(token);
        g_string_append_c(g_string_append_len(out, copied, token.start - copied), *odbc->quote);
        for (const char *at = name; *at; at++)
            g_string_append_len(g_string_append_c(out, *at), at, *at == *odbc->quote);
        g_string_append_c(out, *odbc->quote);
        copied = token_end(token);
    }
    return g_string_free(g_string_append(out, copied), false);
}

bool statement_run(Statement *statement, const char *sql, GError **error)
{
    for (guint i = 0; i < statement->values->len; i++) {
        char *text = statement->values->pdata[i];
        if (!statement_check(statement,
                             SQLBindParameter(statement->handle, (SQLUSMALLINT)(i + 1), SQL_PARAM_INPUT,
                                              SQL_C_CHAR, SQL_VARCHAR, MAX(strlen(text), 1), 0, text,
                                              (SQLLEN)strlen(text) + 1, NULL),
                             error))
            return false;
    }
    WATCH_STATEMENT(statement);
    return cancel_check(statement->odbc->base.cancel, error) &&
           statement_check(statement, SQLExecDirect(statement->handle, (SQLCHAR *)sql, SQL_NTS), error);
}

bool statement_read(const Statement *statement, size_t column, SQLSMALLINT form, Buffer *out, bool *is_null,
                    GError **error)
{
    size_t ending = form == SQL_C_CHAR;
    out->length = 0;
    for (size_t room = PIECE_BYTES;; room = MAX(room, out->length)) {
        SQLLEN left = 0;
        SQLRETURN outcome = SQLGetData(statement->handle, (SQLUSMALLINT)(column + 1), form,
                                       buffer_reserve(out, room + ending), (SQLLEN)(room + ending), &left);
        *is_null = left == SQL_NULL_DATA;
        if (!statement_check(statement, outcome, error))
            return false;
        if (outcome == SQL_NO_DATA || *is_null)
            return true;
        bool has_more = left == SQL_NO_TOTAL || (size_t)left > room;
        out->length += has_more ? room : (size_t)left;
        if (!has_more)
            return true;
        if (out->length > VALUE_MAX_BYTES)
            return fail(error, ERROR_DATA, "a value is over the limit of 1 GiB; leave its column out");
    }
}

Answer *statement_collect(const Statement *statement, SQLRETURN outcome, GError **error)
{
    g_autoptr(Answer) answer = answer_new();
    g_auto(Buffer) text = {0};
    SQLSMALLINT width = 0;
    if (!statement_check(statement, outcome, error))
        return NULL;
    SQLNumResultCols(statement->handle, &width);
    answer->width = (size_t)width;
    for (; width && SQL_SUCCEEDED(outcome = SQLFetch(statement->handle)); answer->count++)
        for (size_t i = 0; i < answer->width; i++) {
            bool is_null;
            if (!statement_read(statement, i, SQL_C_CHAR, &text, &is_null, error))
                return NULL;
            g_ptr_array_add(answer->cells, is_null ? NULL : g_strndup(text.data, text.length));
        }
    return statement_check(statement, outcome, error) ? g_steal_pointer(&answer) : NULL;
}

Answer *odbc_ask_text(Odbc *odbc, char *sql, GError **error)
{
    g_autofree char *owned = sql, *requoted = odbc_requote(odbc, owned);
    g_auto(Statement) statement = statement_of(odbc);
    return statement_run(&statement, requoted, error) ? statement_collect(&statement, SQL_SUCCESS, error)
                                                      : NULL;
}

Answer *odbc_ask_about(Odbc *odbc, const char *sql, const TableName *name, GError **error)
{
    if (!sql)
        return answer_new();
    g_auto(Statement) statement = statement_of(odbc);
    g_ptr_array_add(statement.values, g_strdup(name->schema));
    g_ptr_array_add(statement.values, g_strdup(name->name));
    return statement_run(&statement, sql, error) ? statement_collect(&statement, SQL_SUCCESS, error) : NULL;
}

bool odbc_run_text(Odbc *odbc, char *sql, GError **error)
{
    g_autoptr(Answer) answer = odbc_ask_text(odbc, sql, error);
    return answer != NULL;
}

/* It must end where it does in every database's reading. */
bool statement_append_fragment(Statement *statement, GString *sql, const char *fragment, GError **error)
{
    if (!sql_check_fragment(fragment, SQL_BRACKET_NAMES, error) ||
        !sql_check_fragment(fragment, SQL_RICH_STRINGS, error))
        return false;
    if (strstr(fragment, "\\'") || strstr(fragment, "/*!"))
        return fail(error, ERROR_DATA, "databases disagree on \\' and on /*!; write the SQL without them");
    for (const char *at = fragment;;) {
        Token token = sql_token(at, SQL_BRACKET_NAMES), word = sql_token(token_end(token), SQL_BRACKET_NAMES);
        bool is_parameter = token_is(token, ":") && word.kind == TOKEN_WORD && word.start == token_end(token);
        g_string_append_len(sql, at, (is_parameter ? token.start : token_end(token)) - at);
        if (token.kind == TOKEN_END)
            return true;
        at = token_end(is_parameter ? word : token);
        g_autofree char *name = is_parameter ? token_text(word) : NULL;
        const char *value = name ? options_parameter(statement->odbc->base.parameters, name, error) : NULL;
        if (name && !value)
            return false;
        if (value)
            g_ptr_array_add(statement->values, g_strdup(value));
        g_string_append(sql, value ? "?" : "");
    }
}

bool odbc_execute(Connection *db, const char *statements, GError **error)
{
    Odbc *odbc = odbc_of(db);
    g_auto(GStrv) each = sql_split_statements(statements, SQL_BRACKET_NAMES);
    for (char **text = each; *text; text++) {
        g_auto(Statement) statement = statement_of(odbc);
        g_autoptr(GString) sql = g_string_new(NULL);
        g_autofree char *verb = token_text(sql_token(*text, SQL_BRACKET_NAMES));
        if (sql_controls_transaction(*text, SQL_BRACKET_NAMES) ||
            (odbc->transactions != SQL_TC_ALL &&
             !g_regex_match_simple("^(SELECT|INSERT|UPDATE|DELETE|MERGE|WITH)$", verb, G_REGEX_CASELESS, 0)))
            return fail(error, ERROR_DATA,
                        "%s may commit, and so cannot be a part of the job here; run it by itself", verb);
        odbc->has_changed_tables = true;
        if (!statement_append_fragment(&statement, sql, *text, error) ||
            !statement_run(&statement, sql->str, error))
            return false;
    }
    return true;
}
