/* Running statements, ours and users'. */
#include <errmsg.h>
#include <mysqld_error.h>

#include "driver.h"
#include "spoolfs/number.h"

bool my_fail(Mysql *my, GError **error)
{
    unsigned code = my->refusal = mysql_errno(my->handle);
    const char *state = mysql_sqlstate(my->handle);
    g_autofree char *said = g_utf8_make_valid(mysql_error(my->handle), -1);
    if (my->is_broken || (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR) || g_str_has_prefix(state, "08") ||
        g_str_has_prefix(state, "70")) {
        my->is_broken = true;
        return cancel_check(my->base.cancel, error) &&
               fail(error, EIO, "the connection to the server was lost (%s); try again", said);
    }
    switch (code) {
    case ER_LOCK_WAIT_TIMEOUT:
    case ER_LOCK_DEADLOCK:
        return fail(error, EBUSY, "%s; try again, or raise lock_timeout", said);
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
    case ER_DBACCESS_DENIED_ERROR:
    case ER_SPECIFIC_ACCESS_DENIED_ERROR:
        return fail(error, EACCES, "%s; ask for that privilege", said);
    case ER_NO_SUCH_TABLE:
    case ER_BAD_DB_ERROR:
        return fail(error, ENOENT, "%s", said);
    case ER_TABLE_EXISTS_ERROR:
    case ER_DB_CREATE_EXISTS:
        return fail(error, EEXIST, "%s", said);
    case ER_RECORD_FILE_FULL:
    case ER_DISK_FULL:
        return fail(error, ENOSPC, "%s; make room on the server", said);
    default:
        return fail(error, ERROR_DATA, "%s%s", said,
                    strstr(said, "local") || strstr(said, "not allowed with this")
                        ? "; loads need SET GLOBAL local_infile = 1"
                        : "");
    }
}

bool my_send(Mysql *my, const char *sql, GError **error)
{
    WATCH(my->watch, my->base.cancel);
    return cancel_check(my->base.cancel, error) &&
           (mysql_real_query(my->handle, sql, strlen(sql)) == 0 || my_fail(my, error));
}

Answer *my_ask_text(Mysql *my, char *sql, GError **error)
{
    g_autofree char *owned = sql;
    if (!my_send(my, owned, error))
        return NULL;
    WATCH(my->watch, my->base.cancel);
    g_autoptr(MYSQL_RES) result = mysql_store_result(my->handle);
    if (!result && mysql_field_count(my->handle)) {
        my_fail(my, error);
        return NULL;
    }
    Answer *answer = answer_new();
    answer->width = mysql_field_count(my->handle);
    answer->changed = (int64_t)mysql_affected_rows(my->handle);
    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result)); answer->count++)
        for (size_t i = 0; i < answer->width; i++)
            g_ptr_array_add(answer->cells, g_strdup(row[i]));
    return answer;
}

bool my_run_text(Mysql *my, char *sql, GError **error)
{
    g_autoptr(Answer) answer = my_ask_text(my, sql, error);
    return answer != NULL;
}

bool my_try_preparing(Mysql *my, char *sql, GError **error)
{
    g_autofree char *owned = sql;
    return my_run(my, error, "PREPARE spoolfs_trial FROM %Q", owned) &&
           my_run(my, error, "DEALLOCATE PREPARE spoolfs_trial");
}

void my_append_value(GString *sql, const Value *value)
{
    g_autofree char *text = value_to_string(value);
    size_t length = value_has_bytes(value) ? value->length : strlen(text);
    bool is_number = value->kind == VALUE_INTEGER || value->kind == VALUE_REAL || value->kind == VALUE_NUMBER;
    if (value->kind == VALUE_BOOLEAN) {
        g_string_append(sql, value->integer ? "1" : "0");
    } else if (is_number && decimal_parse(text, length, &(Decimal){0})) {
        g_string_append_printf(sql, "(%s)", text);
    } else {
        g_autofree char *hex = g_malloc0(2 * length + BUFFER_SLACK);
        *hex_put(hex, value_has_bytes(value) ? value->bytes : text, length) = '\0';
        g_string_append_printf(sql, "%sX'%s'", value->kind == VALUE_BLOB ? "" : "_utf8mb4 ", hex);
    }
}

/* The server has comments that run, and others that start where standard ones do not. */
static bool check_reads_alike(const char *gap, Token token, GError **error)
{
    g_autofree char *between = g_strndup(gap, (size_t)(token.start - gap));
    return !(token_is(token, "#") || *token.start == '[' ||
             g_regex_match_simple("/\\*M?!|--\\S", between, G_REGEX_RAW, 0)) ||
           fail(error, ERROR_DATA,
                "write comments as /* this */, or after -- and a space, and no [ outside quotes");
}

/* A parameter is text, since beside a number the server would read any text as one. But a count cannot be
 * text, and in arithmetic text would become a float. */
static void append_parameter(GString *sql, const char *text, const char *rest)
{
    int64_t count;
    GRegexCompileFlags flags = G_REGEX_CASELESS | G_REGEX_RAW;
    if (g_regex_match_simple("\\b(LIMIT(\\s+\\d+\\s*,)?|OFFSET)\\s*$", sql->str, flags, 0) &&
        integer_parse(text, strlen(text), &count) && count >= 0) {
        sql_append(sql, " %I ", count);
        return;
    }
    bool is_operand = g_regex_match_simple("([-+*%]|(?<!\\*)/|\\bDIV|\\bMOD)\\s*$", sql->str, flags, 0) ||
                      g_regex_match_simple("^\\s*([+*%]|-(?!-)|/(?!\\*)|DIV\\b|MOD\\b)", rest, flags, 0);
    Value value = value_slice(is_operand ? VALUE_NUMBER : VALUE_TEXT, text, strlen(text));
    my_append_value(g_string_append_c(sql, ' '), &value);
    g_string_append_c(sql, ' ');
}

char *my_prepare_fragment(Mysql *my, const char *sql, GError **error)
{
    g_autoptr(GString) ready = g_string_new(NULL);
    if (!sql_check_fragment(sql, SQL_BRACKET_NAMES, error))
        return NULL;
    for (const char *at = sql;;) {
        Token token = sql_token(at, SQL_BRACKET_NAMES), word = sql_token(token_end(token), SQL_BRACKET_NAMES);
        if (!check_reads_alike(at, token, error))
            return NULL;
        if (token.kind == TOKEN_END)
            return g_strdup(ready->str);
        bool is_parameter = token_is(token, ":") && word.kind == TOKEN_WORD && word.start == token_end(token);
        g_string_append_len(ready, at, (is_parameter ? token.start : token_end(token)) - at);
        at = token_end(is_parameter ? word : token);
        if (!is_parameter)
            continue;
        g_autofree char *name = token_text(word);
        const char *text = options_parameter(my->base.parameters, name, error);
        if (!text)
            return NULL;
        append_parameter(ready, text, at);
    }
}

bool my_execute(Connection *db, const char *statements, GError **error)
{
    Mysql *my = my_of(db);
    g_auto(GStrv) each = sql_split_statements(statements, SQL_BRACKET_NAMES);
    for (char **statement = each; *statement; statement++) {
        g_autofree char *verb = token_text(sql_token(*statement, SQL_BRACKET_NAMES));
        if (!g_regex_match_simple("^(SELECT|INSERT|UPDATE|DELETE|REPLACE|WITH|DO)$", verb, G_REGEX_CASELESS,
                                  0))
            return fail(error, ERROR_DATA,
                        "%s may commit, and so cannot be a part of the job here; run it by itself", verb);
        char *sql = my_note_change(my, error) ? my_prepare_fragment(my, *statement, error) : NULL;
        if (!sql || !my_run_text(my, sql, error))
            return false;
    }
    return true;
}
