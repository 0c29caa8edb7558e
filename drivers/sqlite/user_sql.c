/* Parameters in the SQL that users write, and their statements. */
#include "driver.h"
#include "spoolfs/number.h"

char *sqlite_harden_names(const char *sql)
{
    GString *hardened = g_string_new(NULL);
    const char *copied = sql;
    for (Token token = sql_token(sql, SQL_BRACKET_NAMES); token.kind != TOKEN_END;
         token = sql_token(token_end(token), SQL_BRACKET_NAMES)) {
        if (token.kind != TOKEN_NAME || *token.start != '"')
            continue;
        g_autofree char *name = token_text(token);
        g_string_append_len(hardened, copied, token.start - copied);
        g_string_append(hardened, " `");
        for (const char *at = name; *at; at++)
            g_string_append_len(hardened, *at == '`' ? "``" : at, *at == '`' ? 2 : 1);
        g_string_append(hardened, "` ");
        copied = token_end(token);
    }
    return g_string_free(g_string_append(hardened, copied), false);
}

static bool is_cast(const char *sql, const char *name)
{
    g_autofree char *escaped = g_regex_escape_string(name, -1);
    g_autofree char *bare = g_strconcat(escaped, "\\b(?!\\s+AS\\b)", NULL);
    return !g_regex_match_simple(bare, sql, G_REGEX_CASELESS, 0);
}

bool sqlite_bind_parameters(Connection *db, sqlite3_stmt *statement, GError **error)
{
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        const char *name = sqlite3_bind_parameter_name(statement, i);
        if (name && g_str_has_prefix(name, SQLITE_OWN_PARAMETER))
            continue;
        if (!name || *name != ':')
            return fail(error, ERROR_DATA, "the SQL has a parameter such as ?; write it as :NAME");
        const char *value = options_parameter(db->parameters, name + 1, error);
        int64_t integer;
        if (!value)
            return false;
        /* Text is greater than every number, unless a column's affinity converts it. */
        Decimal decimal;
        bool is_integer = integer_parse(value, strlen(value), &integer);
        if (is_integer)
            sqlite3_bind_int64(statement, i, integer);
        else
            sqlite3_bind_text(statement, i, value, -1, SQLITE_TRANSIENT);
        if (decimal_parse(value, strlen(value), &decimal) && !is_cast(sqlite3_sql(statement), name))
            notes_add(db->notes,
                      "%s is bound as %s, and SQLite's functions give values that never equal one of another "
                      "type; to be sure, write CAST(%s AS TEXT) or CAST(%s AS NUMERIC)",
                      name, is_integer ? "an integer" : "text", name, name);
    }
    return true;
}

static bool check_no_control(const char *sql, GError **error)
{
    return !sql_controls_transaction(sql, SQL_BRACKET_NAMES) ||
           fail(error, ERROR_DATA,
                "the SQL runs inside the job's transaction, and may not begin or end one; take that "
                "statement out");
}

Answer *sqlite_ask(Connection *db, const char *sql, const char *const *values, GError **error)
{
    g_autoptr(sqlite3_stmt) statement =
        check_no_control(sql, error) ? sqlite_prepare_text(db, sqlite_harden_names(sql), error) : NULL;
    if (!statement || (!values && !sqlite_bind_parameters(db, statement, error)))
        return NULL;
    for (size_t i = 0; values && values[i]; i++) {
        g_autofree char *name = g_strdup_printf("$%zu", i + 1);
        sqlite3_bind_text(statement, sqlite3_bind_parameter_index(statement, name), values[i], -1,
                          SQLITE_STATIC);
    }
    return sqlite_collect(db, statement, error);
}

static bool execute_all(Connection *db, const char *rest, GError **error)
{
    while (*rest) {
        g_autoptr(sqlite3_stmt) statement = NULL;
        if (!check_no_control(rest, error))
            return false;
        if (sqlite3_prepare_v2(sqlite_of(db)->handle, rest, -1, &statement, &rest) != SQLITE_OK)
            return sqlite_fail(db, error);
        if (!statement)
            continue;
        if (!sqlite_bind_parameters(db, statement, error))
            return false;
        int code;
        do
            code = sqlite3_step(statement);
        while (code == SQLITE_ROW);
        if (code != SQLITE_DONE)
            return sqlite_fail(db, error);
    }
    return true;
}

bool sqlite_execute(Connection *db, const char *statements, GError **error)
{
    sqlite_switch(db, SQLITE_DBCONFIG_ENABLE_FKEY, true);
    bool done = execute_all(db, statements, error);
    sqlite_switch(db, SQLITE_DBCONFIG_ENABLE_FKEY, false);
    return done;
}
