/* The DDL parser's insides. It reads statements by their grammar, and passes over expressions by counting
 * parentheses, so it never recurses. The first error sticks: from then on the input seems to have ended, and
 * every loop stops by itself. */
#pragma once

#include "format/ddl/words.h"

typedef struct {
    const char *text;
    Token token;          /* the next one to be read */
    const char *read_end; /* the end of the one before */
    SqlSyntax syntax;
    bool native; /* the text is a database's own, and so known to be valid */
    bool folds;  /* bare names stand for their lower case; otherwise case does not tell names apart */
    Table *table;
    GHashTable *columns;          /* each column's name, by its comparable form */
    GHashTable *relations;        /* the comparable names of the table and its partitions */
    GPtrArray *constraint_places; /* where in the text each constraint starts */
    bool *met_end; /* optional: set if it looked at the end of the text before it had an error */
    GError *error;
} Parser;

/* parser.c: tokens and fragments. A phrase is keywords or symbols with a space between them. */
void parser_advance(Parser *parser);
void parser_fail(Parser *parser, const char *place, const char *format, ...) G_GNUC_PRINTF(3, 4);
void parser_omit(Parser *parser, const char *format, ...) G_GNUC_PRINTF(2, 3);
void parser_fail_expecting(Parser *parser, const char *expected);
bool parser_sees(const Parser *parser, const char *phrase);
bool parser_accept(Parser *parser, const char *phrase);
bool parser_accept_among(Parser *parser, const char *words);
void parser_expect(Parser *parser, const char *phrase);
void parser_expect_among(Parser *parser, const char *words, const char *expected);

/* Never NULL, even after an error. */
char *parser_name(Parser *parser);
TableName parser_qualified_name(Parser *parser);
void parser_skip_name(Parser *parser);

/* Passes over parentheses and all that they hold. */
void parser_skip_group(Parser *parser);

/* Passes over one token of an expression, or one group. */
void parser_skip_term(Parser *parser);

/* The SQL that was read since `start`, without comments; NULL if there is none. */
char *parser_fragment(Parser *parser, const char *start);

/* Reads a group, and gives the SQL between its parentheses. */
char *parser_group(Parser *parser);

/* parse_column.c */
void parse_column(Parser *parser);
char *parse_type(Parser *parser);
char *parse_domain_clauses(Parser *parser);
char *parse_sequence_options(Parser *parser);

/* parse_constraint.c. `column` is NULL for a table's constraint. False if none comes next. */
bool parse_constraint(Parser *parser, const char *name, Column *column);
bool parser_sees_table_constraint(const Parser *parser);
bool parse_deferral(Parser *parser, Constraint *constraint);
bool parse_conflict_clause(Parser *parser);
char *parse_index_extras(Parser *parser);

/* parse_names.c */
char *parser_comparable(const Parser *parser, const char *name);

/* Once all is read, ties keys to their columns and columns to their types. */
void parser_resolve(Parser *parser);
