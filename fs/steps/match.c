#include "steps/match.h"

#include "core/names.h"
#include "spoolfs/number.h"
#include "steps/fit.h"
#include "steps/order_key.h"

void match_free(Match *match)
{
    if (!match)
        return;
    g_free(match->column);
    g_free(match->text);
    batch_free(match->memory);
    g_free(match);
}

/* A name may hold a colon too. */
static const Column *find_column(const char *pair, const Shape *shape, const char **text, GError **error)
{
    for (const char *colon = strchr(pair, ':'); colon; colon = strchr(colon + 1, ':')) {
        g_autofree char *name = g_strndup(pair, (size_t)(colon - pair));
        const Column *column = name_match(name, shape);
        *text = colon + 1;
        if (column)
            return column;
    }
    g_autofree char *names = shape_list_names(shape);
    int length = (int)strcspn(pair, ":");
    return pair[length]
               ? fail_null(error, ERROR_DATA, "find: there is no column \"%.*s\"; the columns are %s", length,
                           pair, names)
               : fail_null(error, ERROR_DATA, "write find=COLUMN:VALUE; the columns are %s", names);
}

static void read_loosely(Batch *memory, const Column *column, Value *value)
{
    bool truth;
    double real;
    if (column->type.kind == TYPE_BOOLEAN && fit_read_boolean(value, &truth))
        *value = value_scalar(VALUE_INTEGER, truth);
    else if (text_spells_blob(value->bytes, value->length))
        fit_decode_blob(memory, value);
    else if (column->storage != STORAGE_PREFERS_TEXT &&
             (field_is_number(value) ||
              (memchr(value->bytes, 'e', value->length) &&
               decimal_parse(value->bytes, value->length, &(Decimal){0})) ||
              (value->length > 3 && nonfinite_parse(value->bytes, value->length, &real))))
        value->kind = VALUE_NUMBER;
}

/* A number keeps its digits, since a row's will have been printed too. */
static const char *read_as_typed(Fitting *fitting, const Column *column, Value *value)
{
    Value given = *value;
    if (column->type.array || column->type.kind == TYPE_TEXT || column->type.kind >= TYPE_JSON)
        return NULL;
    const char *problem = fit_for_type(&column->type)(fitting, column, value);
    value_trim(&given);
    if (!problem && type_is_numeric(column->type.kind))
        *value = value_slice(VALUE_NUMBER, given.bytes, given.length);
    else if (!problem && type_is_temporal(column->type.kind))
        fit_make_text(fitting->batch, value);
    return problem;
}

Match *match_parse(const char *pair, const Shape *shape, GError **error)
{
    const char *text;
    const Column *column = find_column(pair, shape, &text, error);
    if (!column)
        return NULL;
    Match *match = g_new(Match, 1);
    *match = (Match){g_strdup(column->name), g_strdup(text), .memory = batch_new(1)};
    match->value = batch_store(match->memory, VALUE_TEXT, text, strlen(text));
    g_autoptr(Options) options = options_new();
    NumberSpelling numbers;
    number_spelling_init(&numbers, options, false);
    Fitting fitting = {&FILE_VALUES, options, &numbers, match->memory};
    const char *problem = NULL;
    if (column->storage == STORAGE_TYPED && column->type.kind != TYPE_ANY)
        problem = read_as_typed(&fitting, column, &match->value);
    else
        read_loosely(match->memory, column, &match->value);
    if (!problem)
        return match;
    error_set(error, ERROR_DATA, "find: for column \"%s\", \"%s\" %.*s", column->name, text,
              (int)strcspn(problem, ";"), problem);
    match_free(match);
    return NULL;
}

bool match_holds(const Match *match, const Value *value, const Column *column, Buffer *scratch)
{
    Value given = *value;
    while (column->type.padded && given.kind == VALUE_TEXT && given.length > strlen(match->text) &&
           given.bytes[given.length - 1] == ' ')
        given.length--;
    if (given.kind >= VALUE_TEXT && given.kind != VALUE_BLOB && value_is(&given, match->text))
        return true;
    if (given.kind == VALUE_FIELD)
        return false;
    /* Where a column holds any value, its database compares what is stored. */
    column = column->storage == STORAGE_TYPED ? column : NULL;
    scratch->length = 0;
    order_key_append(scratch, &match->value, column);
    size_t length = scratch->length;
    order_key_append(scratch, &given, column);
    return scratch->length == 2 * length && memcmp(scratch->data, scratch->data + length, length) == 0;
}
