#include "format/ddl/words.h"

#include <string.h>

SqlSyntax dialect_syntax(const char *dialect)
{
    return g_strcmp0(dialect, "sqlite") == 0 ? SQL_BRACKET_NAMES : SQL_RICH_STRINGS;
}

bool token_among(Token token, const char *words)
{
    if (token.kind != TOKEN_WORD && token.kind != TOKEN_SYMBOL)
        return false;
    while (*words) {
        size_t length = strcspn(words, " ");
        if (length == token.length && g_ascii_strncasecmp(words, token.start, length) == 0)
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

bool token_starts_clause(Token token, SqlSyntax syntax)
{
    if (token_is(token, "GENERATED"))
        return token_among(sql_token(token_end(token), syntax), "ALWAYS BY");
    return token_among(token, "CONSTRAINT PRIMARY NOT NULL UNIQUE CHECK DEFAULT COLLATE REFERENCES AS "
                              "DEFERRABLE AUTOINCREMENT ON SELECT FOREIGN CREATE");
}

/* Words, and then perhaps numbers in parentheses. */
static bool is_plain_type(const char *text)
{
    if (strpbrk(text, "/*$\r\n") || strstr(text, "--"))
        return false;
    Token token = sql_token(text, 0);
    while (token.kind == TOKEN_WORD && !token_starts_clause(token, 0))
        token = sql_token(token_end(token), 0);
    if (token_is(token, "(") && token.start != text) {
        do
            token = sql_token(token_end(token), 0);
        while (token.kind == TOKEN_NUMBER || token_among(token, ", + -"));
        if (!token_is(token, ")"))
            return false;
        token = sql_token(token_end(token), 0);
    }
    return token.kind == TOKEN_END;
}

char *native_type_make_safe(const char *declared)
{
    g_autofree char *text = g_strstrip(g_utf8_make_valid(declared, -1));
    if (is_plain_type(text))
        return g_steal_pointer(&text);
    /* SQLite goes by the letters that a type contains, so one word with the same letters acts the same. */
    return g_strconcat("_", g_strcanon(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '_'), NULL);
}

char *column_spell_type(const Column *column)
{
    return column->type_name ? g_strdup(column->type_name) : type_spell(&column->type);
}
