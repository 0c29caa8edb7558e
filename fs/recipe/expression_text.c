/* Finds the columns in an expression. Where one is plainly used as text or as a time, it is replaced by a
 * twin that has its value in that form. */
#include "recipe/expression_text.h"

#include <sqlite3.h>

static const char *const FORM_SUFFIXES[] = {"", "/text", "/time"};

/* It decides what a column is turned into when it is compared with a value of another kind. */
static const char *affinity_of(const Column *column)
{
    TypeKind kind = column->type.kind;
    if (column->storage != STORAGE_TYPED)
        return column->storage == STORAGE_PREFERS_TEXT ? "TEXT"
               : column->storage == STORAGE_AS_GIVEN   ? "BLOB"
                                                       : "NUMERIC";
    if (!column->type.array && (type_is_numeric(kind) || kind == TYPE_BOOLEAN || column->type.money))
        return "NUMERIC";
    return kind == TYPE_BLOB || kind == TYPE_ANY ? "BLOB" : "TEXT";
}

const Column *column_named_by(Token token, const Shape *shape)
{
    g_autofree char *name = token.kind == TOKEN_WORD || token.kind == TOKEN_NAME ? token_text(token) : NULL;
    return name ? shape_find_namesake(shape, name) : NULL;
}

static bool is_one_of(Token token, const char *words)
{
    g_auto(GStrv) all = g_strsplit(words, " ", -1);
    for (char **word = all; *word; word++)
        if (token_is(token, *word))
            return true;
    return false;
}

static bool has_fields(const Column *column)
{
    return column->type.kind == TYPE_ANY && column->storage == STORAGE_PREFERS_NUMBER && !column->native_type;
}

static bool is_used_as_text(const char *text, Token token, Token function, Token before)
{
    g_autofree char *head = g_strndup(text, (size_t)(token.start - text));
    return (token_is(before, "(") &&
            is_one_of(function,
                      "length lower upper substr substring trim ltrim rtrim replace instr hex unicode")) ||
           g_regex_match_simple("(\\|\\||\\b(LIKE|GLOB)|'\\s*(==?|<>|!=))\\s*$", head, G_REGEX_CASELESS, 0) ||
           g_regex_match_simple(
               "^\\s*(\\|\\||(NOT\\s+)?(LIKE\\b|GLOB\\b|IN\\s*\\(\\s*')|(==?|<>|!=)\\s*'|AS\\s+TEXT\\b)",
               token_end(token), G_REGEX_CASELESS, 0);
}

typedef struct {
    const Planner *planner;
    Operation *operation;
    ExpressionText *result;
} Reader;

static bool mention(const Reader *self, const Column *column, Form form, GError **error)
{
    Operation *operation = self->operation;
    GArray *operands = self->result->operands;
    const Column *known = shape_find_namesake(operation->read, column->name);
    if (known && strcmp(known->name, column->name) != 0)
        return fail(error, ERROR_DATA, "SQLite cannot tell \"%s\" from \"%s\"; rename one first", known->name,
                    column->name);
    Operand operand = {known ? (size_t)(known - operation->read->columns) : operation->read->count, form};
    if (!known)
        planner_read(self->planner, operation, column);
    for (guint i = 0; i < operands->len; i++)
        if (g_array_index(operands, Operand, i).read == operand.read &&
            g_array_index(operands, Operand, i).form == form)
            return true;
    g_autofree char *name = g_strconcat(column->name, FORM_SUFFIXES[form], NULL);
    g_array_append_val(operands, operand);
    sql_append(self->result->columns, "%N %s, ", name, form == FORM_TEXT ? "TEXT" : affinity_of(column));
    return true;
}

bool expression_read(const Planner *planner, Operation *operation, const char *text, ExpressionText *result,
                     GError **error)
{
    Reader reader = {planner, operation, result};
    *result =
        (ExpressionText){g_string_new(NULL), g_string_new(NULL), g_array_new(false, false, sizeof(Operand))};
    Token before = {TOKEN_END}, function = before;
    const char *copied = text;
    int depth = 0, time_depth = 0;
    for (Token token = sql_token(text, SQL_BRACKET_NAMES), next; token.kind != TOKEN_END;
         function = before, before = token, token = next) {
        next = sql_token(token_end(token), SQL_BRACKET_NAMES);
        time_depth = token_is(token, ")") && depth == time_depth ? 0 : time_depth;
        depth += token_is(token, "(") - token_is(token, ")");
        if (!time_depth && token_is(token, "(") &&
            is_one_of(before, "date time datetime julianday unixepoch strftime"))
            time_depth = depth;
        const Column *column =
            token_is(next, "(") || is_one_of(before, ": AS") ? NULL : column_named_by(token, planner->shape);
        Form form = !column                                                                ? FORM_PLAIN
                    : time_depth                                                           ? FORM_TIME
                    : has_fields(column) && is_used_as_text(text, token, function, before) ? FORM_TEXT
                                                                                           : FORM_PLAIN;
        /* A column may have the name of a keyword, which must stay as it is. */
        form = token.kind == TOKEN_WORD && sqlite3_keyword_check(token.start, (int)token.length) ? FORM_PLAIN
                                                                                                 : form;
        if (column && !mention(&reader, column, form, error))
            return false;
        if (form == FORM_PLAIN)
            continue;
        g_autofree char *twin = g_strconcat(column->name, FORM_SUFFIXES[form], NULL);
        sql_append(g_string_append_len(result->sql, copied, token.start - copied), " %N ", twin);
        copied = token_end(token);
    }
    g_string_append(result->sql, copied);
    return true;
}

void expression_text_clear(ExpressionText *text)
{
    if (!text->sql)
        return;
    g_string_free(text->sql, true);
    g_string_free(text->columns, true);
    g_array_unref(text->operands);
}
