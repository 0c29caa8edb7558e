#pragma once

#include "recipe/step.h"
#include "spoolfs/sql.h"

typedef enum {
    FORM_PLAIN,
    FORM_TEXT, /* a file's field, even if it looks like a number */
    FORM_TIME, /* as SQLite's date functions can read it */
} Form;

/* A column of the table that an expression is evaluated on. */
typedef struct {
    size_t read; /* among the operation's */
    Form form;
} Operand;

typedef struct {
    GString *sql;
    GString *columns; /* their definitions, each followed by a comma */
    GArray *operands;
} ExpressionText;

/* Has the operation read the columns that the text mentions. */
bool expression_read(const Planner *planner, Operation *operation, const char *text, ExpressionText *result,
                     GError **error);
void expression_text_clear(ExpressionText *text);

const Column *column_named_by(Token token, const Shape *shape);
