/* The parser's cursor, and the fragments of SQL that it keeps. */
#include "format/ddl/parser.h"

#include <string.h>

void parser_fail(Parser *parser, const char *place, const char *format, ...)
{
    if (parser->error)
        return;
    size_t line = 1;
    for (const char *at = parser->text; at < place; at++)
        line += *at == '\n';
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    error_set(&parser->error, ERROR_DATA, "line %zu: %s", line, message);
    parser->token = (Token){TOKEN_END, parser->token.start + strlen(parser->token.start), 0};
}

/* notes_add looks for repeats, which would take quadratic time over a file full of them. */
void parser_omit(Parser *parser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(parser->table->omissions, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void parser_fail_expecting(Parser *parser, const char *expected)
{
    Token token = parser->token;
    if (token.kind == TOKEN_END) {
        parser_fail(parser, parser->read_end, "expected %s, but the text ends", expected);
        return;
    }
    g_autofree char *found = error_excerpt(token.start, token.length);
    parser_fail(parser, token.start, "expected %s, but found %s", expected, found);
}

static Token look_at(const Parser *parser, const char *place)
{
    Token token = sql_token(place, parser->syntax);
    if (parser->met_end && !parser->error && (token.kind == TOKEN_END || token.kind == TOKEN_UNCLOSED))
        *parser->met_end = true;
    return token;
}

void parser_advance(Parser *parser)
{
    if (parser->error)
        return;
    parser->read_end = token_end(parser->token);
    parser->token = look_at(parser, parser->read_end);
    if (parser->token.kind != TOKEN_UNCLOSED)
        return;
    /* SQLite lets the end of the text close a comment. */
    if (parser->native && *parser->token.start == '/')
        parser->token = (Token){TOKEN_END, token_end(parser->token), 0};
    else
        parser_fail(parser, parser->token.start, "a quote or a comment starts here and is never closed");
}

/* The number of words in the phrase if they come next, and otherwise 0. */
static int match_phrase(const Parser *parser, const char *phrase)
{
    Token token = parser->token;
    for (int count = 1;; count++) {
        size_t length = strcspn(phrase, " ");
        if (token.length != length || g_ascii_strncasecmp(token.start, phrase, length) != 0)
            return 0;
        if (!phrase[length])
            return count;
        phrase += length + 1;
        token = look_at(parser, token_end(token));
    }
}

bool parser_sees(const Parser *parser, const char *phrase)
{
    return match_phrase(parser, phrase) > 0;
}

bool parser_accept(Parser *parser, const char *phrase)
{
    int count = match_phrase(parser, phrase);
    for (int i = 0; i < count; i++)
        parser_advance(parser);
    return count > 0;
}

bool parser_accept_among(Parser *parser, const char *words)
{
    if (!token_among(parser->token, words))
        return false;
    parser_advance(parser);
    return true;
}

void parser_expect(Parser *parser, const char *phrase)
{
    if (parser_accept(parser, phrase))
        return;
    g_autofree char *quoted = g_strdup_printf("\"%s\"", phrase);
    parser_fail_expecting(parser, quoted);
}

void parser_expect_among(Parser *parser, const char *words, const char *expected)
{
    if (!parser_accept_among(parser, words))
        parser_fail_expecting(parser, expected);
}

char *parser_name(Parser *parser)
{
    Token token = parser->token;
    if (token.kind != TOKEN_WORD && token.kind != TOKEN_NAME &&
        (token.kind != TOKEN_STRING || parser->folds)) {
        parser_fail_expecting(parser, "a name");
        return g_strdup("");
    }
    parser_advance(parser);
    return token.kind == TOKEN_WORD && parser->folds ? g_ascii_strdown(token.start, (gssize)token.length)
                                                     : token_text(token);
}

TableName parser_qualified_name(Parser *parser)
{
    char *first = parser_name(parser);
    return parser_accept(parser, ".") ? (TableName){first, parser_name(parser)} : (TableName){NULL, first};
}

void parser_skip_name(Parser *parser)
{
    TableName name = parser_qualified_name(parser);
    table_name_clear(&name);
}

void parser_skip_term(Parser *parser)
{
    const char *start = parser->token.start;
    g_autoptr(GString) closers = g_string_new(NULL);
    do {
        Token token = parser->token;
        if (token_among(token, "( [")) {
            g_string_append_c(closers, *token.start == '(' ? ')' : ']');
        } else if (closers->len && token.length == 1 && *token.start == closers->str[closers->len - 1]) {
            g_string_truncate(closers, closers->len - 1);
        } else if (token_is(token, "SELECT")) {
            parser_fail(parser, token.start, "a definition cannot hold a query; put that in a .sql file");
        } else if (token.kind == TOKEN_END || token_among(token, "; ) ]")) {
            if (closers->len)
                parser_fail(parser, start, "a parenthesis or a bracket opens here and is never closed");
            parser_fail_expecting(parser, "an expression");
        }
        parser_advance(parser);
    } while (closers->len && !parser->error);
}

void parser_skip_group(Parser *parser)
{
    if (parser_sees(parser, "("))
        parser_skip_term(parser);
    else
        parser_expect(parser, "(");
}

/* SQL of no stated dialect may be given to any database, so its quotes must end in the same places for all.
 * `bracket_end` is where a name in brackets would end, while one is open. */
static bool reads_alike(Token token, const char **bracket_end)
{
    if (*bracket_end) {
        bool alike = token_end(token) <= *bracket_end && !token_is(token, "[");
        if (token_is(token, "]"))
            *bracket_end = NULL;
        return alike;
    }
    if (token_is(token, "["))
        *bracket_end = token_end(sql_token(token.start, SQL_BRACKET_NAMES));
    if (token.kind == TOKEN_STRING && *token.start != '\'')
        return *token.start != '$' && token_end(sql_token(token.start + 1, 0)) == token_end(token);
    return !token_is(token, "`");
}

char *parser_fragment(Parser *parser, const char *start)
{
    if (parser->error || start >= parser->read_end)
        return NULL;
    g_autoptr(GString) sql = g_string_new(NULL);
    const char *bracket_end = NULL;
    for (const char *at = start; at < parser->read_end;) {
        Token token = sql_token(at, parser->syntax);
        if (!parser->table->dialect && !parser->native && !reads_alike(token, &bracket_end)) {
            parser_fail(parser, token.start,
                        "databases disagree about where this quote or bracket ends; start the file with "
                        "\"" DIALECT_COMMENT " postgresql\" or \"" DIALECT_COMMENT " sqlite\"");
            return NULL;
        }
        if (at + strspn(at, " \t\r\n") == token.start)
            g_string_append_len(sql, at, token.start - at);
        else
            g_string_append_c(sql, ' ');
        g_string_append_len(sql, token.start, (gssize)token.length);
        at = token_end(token);
    }
    return g_strdup(sql->str);
}

char *parser_group(Parser *parser)
{
    parser_expect(parser, "(");
    const char *start = parser->token.start;
    do
        parser_skip_term(parser);
    while (parser->token.kind != TOKEN_END && !token_among(parser->token, ") ;"));
    char *sql = parser_fragment(parser, start);
    parser_expect(parser, ")");
    return sql;
}
