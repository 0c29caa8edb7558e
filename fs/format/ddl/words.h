/* What the readers and the writers of DDL must agree on. */
#pragma once

#include "spoolfs/sql.h"

#define DIALECT_COMMENT "-- dialect:"
#define TRAIT_COMMENT "-- trait:"
#define OMISSION_COMMENT "-- omitted:"
#define NATIVE_COMMENT "/* native:"

/* It is kept at the front of a constraint's extras, though SQL wants it before the columns. */
#define NULLS_NOT_DISTINCT "NULLS NOT DISTINCT"

SqlSyntax dialect_syntax(const char *dialect);

/* Whether the token is one of these keywords or symbols, which have a space between them. */
bool token_among(Token token, const char *words);

/* Whether the token ends a column's type or default, by starting another clause. */
bool token_starts_clause(Token token, SqlSyntax syntax);

/* A declared type in a form that can stand in a comment or a statement and be nothing but a type. */
char *native_type_make_safe(const char *declared);

/* The column's type in the DDL dialect. */
char *column_spell_type(const Column *column);
