/* Reading SQL: its tokens, statements and terms. */
#include <string.h>

#include "spoolfs/sql.h"

static bool starts_word(char letter)
{
    return g_ascii_isalpha(letter) || letter == '_' || (guchar)letter > 127;
}

static bool continues_word(char letter)
{
    return starts_word(letter) || g_ascii_isdigit(letter) || letter == '$';
}

/* These return the end of what starts at `at`, or NULL if it has none. */
static const char *skip_block_comment(const char *at, bool nests)
{
    int depth = 1;
    for (at += 2; *at; at++) {
        bool opens = nests && at[0] == '/' && at[1] == '*';
        if (!opens && (at[0] != '*' || at[1] != '/'))
            continue;
        at++;
        depth += opens ? 1 : -1;
        if (!depth)
            return at + 1;
    }
    return NULL;
}

static const char *skip_quoted(const char *at, char quote, bool backslashes)
{
    for (at++; *at; at++) {
        if ((backslashes && *at == '\\' && at[1]) || (*at == quote && at[1] == quote && quote != ']'))
            at++;
        else if (*at == quote)
            return at + 1;
    }
    return NULL;
}

/* PostgreSQL continues an E string across a line break, with its escapes. That is refused as unclosed. */
static const char *skip_escape_string(const char *at)
{
    const char *end = skip_quoted(at + 1, '\'', true);
    const char *next = end;
    while (next && (g_ascii_isspace(*next) || (next[0] == '-' && next[1] == '-')))
        next += *next == '-' ? strcspn(next, "\r\n") : 1;
    return next && *next == '\'' ? NULL : end;
}

static size_t dollar_tag_length(const char *at)
{
    size_t length = 1;
    while (starts_word(at[length]) || (length > 1 && g_ascii_isdigit(at[length])))
        length++;
    return at[length] == '$' ? length + 1 : 0;
}

static const char *skip_dollar_string(const char *at, size_t tag_length)
{
    for (const char *close = at + tag_length; (close = strchr(close, '$')); close++)
        if (strncmp(close, at, tag_length) == 0)
            return close + tag_length;
    return NULL;
}

static const char *skip_number(const char *at)
{
    while (g_ascii_isdigit(*at) || *at == '.')
        at++;
    if ((*at | 0x20) == 'e' && g_ascii_isdigit(at[at[1] == '+' || at[1] == '-' ? 2 : 1]))
        for (at += 2; g_ascii_isdigit(*at);)
            at++;
    return at;
}

static const char *skip_symbol(const char *at)
{
    static const char *const PAIRS[] = {"::", "<=", ">=", "<>", "!=", "==", "||", "->", "<<", ">>"};
    for (size_t i = 0; i < G_N_ELEMENTS(PAIRS); i++)
        if (at[0] == PAIRS[i][0] && at[1] == PAIRS[i][1])
            return at + 2;
    return at + 1;
}

__attribute__((nonnull(2))) static Token token_until(TokenKind kind, const char *start, const char *end)
{
    return end ? (Token){kind, start, (size_t)(end - start)} : (Token){TOKEN_UNCLOSED, start, strlen(start)};
}

Token sql_token(const char *text, SqlSyntax syntax)
{
    bool rich = syntax & SQL_RICH_STRINGS;
    const char *at = text;
    for (;;) {
        const char *next = at + 1;
        if (at[0] == '-' && at[1] == '-')
            next = at + strcspn(at, rich ? "\r\n" : "\n");
        else if (at[0] == '/' && at[1] == '*')
            next = skip_block_comment(at, rich);
        else if (!g_ascii_isspace(*at))
            break;
        if (!next)
            return token_until(TOKEN_UNCLOSED, at, NULL);
        at = next;
    }
    if (!*at)
        return (Token){TOKEN_END, at, 0};
    if (*at == '\'')
        return token_until(TOKEN_STRING, at, skip_quoted(at, '\'', false));
    if (rich && (*at | 0x20) == 'e' && at[1] == '\'')
        return token_until(TOKEN_STRING, at, skip_escape_string(at));
    if (rich && *at == '$' && dollar_tag_length(at))
        return token_until(TOKEN_STRING, at, skip_dollar_string(at, dollar_tag_length(at)));
    if (*at == '"' || ((syntax & SQL_BRACKET_NAMES) && (*at == '`' || *at == '[')))
        return token_until(TOKEN_NAME, at, skip_quoted(at, (char)(*at == '[' ? ']' : *at), false));
    if (g_ascii_isdigit(*at) || (*at == '.' && g_ascii_isdigit(at[1])))
        return token_until(TOKEN_NUMBER, at, skip_number(at));
    if (!starts_word(*at))
        return token_until(TOKEN_SYMBOL, at, skip_symbol(at));
    const char *end = at;
    while (continues_word(*end))
        end++;
    return token_until(TOKEN_WORD, at, end);
}

bool token_is(Token token, const char *text)
{
    return (token.kind == TOKEN_WORD || token.kind == TOKEN_SYMBOL) && token.length == strlen(text) &&
           g_ascii_strncasecmp(token.start, text, token.length) == 0;
}

char *token_text(Token token)
{
    if ((token.kind != TOKEN_NAME && token.kind != TOKEN_STRING) || !strchr("\"'`[", *token.start))
        return g_strndup(token.start, token.length);
    GString *text = g_string_sized_new(token.length);
    for (size_t i = 1; i + 1 < token.length; i++) {
        g_string_append_c(text, token.start[i]);
        i += token.start[i] == *token.start && *token.start != '[';
    }
    return g_string_free(text, false);
}

bool sql_check_fragment(const char *text, SqlSyntax syntax, GError **error)
{
    int depth = 0;
    Token token = sql_token(text, syntax);
    if (token.kind == TOKEN_END)
        return fail(error, ERROR_DATA, "the SQL is empty");
    for (; token.kind != TOKEN_END && depth >= 0; token = sql_token(token_end(token), syntax)) {
        if (token.kind == TOKEN_UNCLOSED)
            return fail(error, ERROR_DATA, "the SQL has a quote or a comment that is never closed");
        if (token_is(token, ";"))
            return fail(error, ERROR_DATA, "the SQL has a second statement; only one SELECT may run");
        depth += token_is(token, "(") - token_is(token, ")");
    }
    return depth == 0 || fail(error, ERROR_DATA, "the SQL's parentheses do not match");
}

char *sql_single_statement(const char *text, SqlSyntax syntax, GError **error)
{
    const char *end = text;
    for (Token token = sql_token(text, syntax); token.kind != TOKEN_END;
         token = sql_token(token_end(token), syntax))
        if (!token_is(token, ";"))
            end = token_end(token);
    g_autofree char *statement = g_strndup(text, (size_t)(end - text));
    return sql_check_fragment(statement, syntax, error) ? g_steal_pointer(&statement) : NULL;
}

char **sql_split_statements(const char *text, SqlSyntax syntax)
{
    g_autoptr(GStrvBuilder) statements = g_strv_builder_new();
    for (Token token = sql_token(text, syntax);; token = sql_token(token_end(token), syntax)) {
        if (token.kind != TOKEN_END && !token_is(token, ";"))
            continue;
        g_autofree char *statement = g_strndup(text, (size_t)(token.start - text));
        if (sql_token(statement, syntax).kind != TOKEN_END)
            g_strv_builder_add(statements, statement);
        if (token.kind == TOKEN_END)
            return g_strv_builder_end(statements);
        text = token_end(token);
    }
}

bool sql_controls_transaction(const char *statement, SqlSyntax syntax)
{
    static const char *const WORDS[] = {"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "PREPARE"};
    Token first = sql_token(statement, syntax);
    while (token_is(first, ";"))
        first = sql_token(token_end(first), syntax);
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++)
        if (token_is(first, WORDS[i]))
            return true;
    return false;
}

bool sql_has_limit(const char *query, SqlSyntax syntax)
{
    int depth = 0;
    bool is_name = false;
    for (Token token = sql_token(query, syntax); token.kind != TOKEN_END;
         token = sql_token(token_end(token), syntax)) {
        depth += token_is(token, "(") - token_is(token, ")");
        if (!depth && !is_name && (token_is(token, "LIMIT") || token_is(token, "FETCH")))
            return true;
        is_name = token_is(token, ".") || token_is(token, ":");
    }
    return false;
}

char **sql_index_terms(const char *keys, SqlSyntax syntax)
{
    g_autoptr(GStrvBuilder) terms = g_strv_builder_new();
    const char *start = keys, *end = keys;
    int depth = 0;
    bool directed = false;
    for (Token token = sql_token(keys, syntax);; token = sql_token(token_end(token), syntax)) {
        if (token.kind == TOKEN_END || (!depth && token_is(token, ","))) {
            g_autofree char *term = g_strndup(start, (size_t)(end - start));
            g_strv_builder_add(terms, term);
            if (token.kind == TOKEN_END)
                return g_strv_builder_end(terms);
            start = end = token_end(token);
            directed = false;
            continue;
        }
        depth += token_is(token, "(") - token_is(token, ")");
        directed |= !depth && end != start &&
                    (token_is(token, "ASC") || token_is(token, "DESC") || token_is(token, "NULLS"));
        end = directed ? end : token_end(token);
    }
}
