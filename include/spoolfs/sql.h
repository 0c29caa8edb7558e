/* Just enough knowledge of SQL's words to quote names, to keep a user's fragment inside its parentheses, and
 * to carry simple expressions from one database to another. */
#pragma once

#include "spoolfs/table.h"

/* The ways in which databases disagree about where a token ends. */
typedef enum {
    SQL_BRACKET_NAMES = 1 << 0, /* [name] and `name` */
    SQL_RICH_STRINGS = 1 << 1,  /* E'…', $tag$…$tag$, and comments that nest */
} SqlSyntax;

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_NAME, /* quoted */
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
    TOKEN_UNCLOSED, /* a string, name or comment that runs to the end */
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *start;
    size_t length;
} Token;

/* The next token at or after `text`, past white space and comments. */
Token sql_token(const char *text, SqlSyntax syntax);

static inline const char *token_end(Token token)
{
    return token.start + token.length;
}

/* Whether it is this keyword, in any letter case, or this symbol. */
bool token_is(Token token, const char *text);

/* What a word, a name or a plain string says, without its quotes. */
char *token_text(Token token);

/* Checks that the text is closed (strings, comments, parentheses) and has no semicolon. */
bool sql_check_fragment(const char *text, SqlSyntax syntax, GError **error);

/* A user's query as a checked fragment, without its final semicolon. */
char *sql_single_statement(const char *text, SqlSyntax syntax, GError **error);

/* The statements between semicolons, other than empty ones. */
char **sql_split_statements(const char *text, SqlSyntax syntax);

/* Whether a statement would begin or end a transaction, judged by its first words. */
bool sql_controls_transaction(const char *statement, SqlSyntax syntax);

/* Whether a query has a LIMIT or a FETCH outside all parentheses. An OFFSET does not count: alone in a
 * subquery, MariaDB ignores it. */
bool sql_has_limit(const char *query, SqlSyntax syntax);

void sql_append_name(GString *sql, const char *name);
void sql_append_names(GString *sql, char *const *names);
void sql_append_string(GString *sql, const char *text);

/* A list of the names, each after the alias and a dot. */
char *sql_qualify(const char *alias, char *const *names);

/* The expressions in an index's list of keys, without their directions. */
char **sql_index_terms(const char *keys, SqlSyntax syntax);

/* Like printf, with %s for SQL, %N for a name, %L for a list of names, %T for a TableName, %Q for a string,
 * and %I for an int64_t. */
void sql_append(GString *sql, const char *format, ...);
char *sql_format(const char *format, ...);

/* Rewrites an expression over `shape` in the SQL that every database reads alike. NULL if it has no such
 * form. */
char *sql_make_portable(const char *expression, const Shape *shape);

/* Likewise for what generates a column, for its default, and for an index's list of keys. */
char *sql_make_portable_generated(const Column *column, const Shape *shape);
char *sql_make_portable_default(const Column *column);
char *sql_make_portable_keys(const char *keys, const Shape *shape);
