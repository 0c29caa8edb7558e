/* cast, by the rules that a load has for a column of that type. */
#include "recipe/step.h"
#include "spoolfs/number.h"

typedef struct {
    Column column;
    Options *options;
} Cast;

static void cast_free(void *cast)
{
    options_free(((Cast *)cast)->options);
    g_free(cast);
}

/* To ask for a number is to give up a code's leading zeros. */
static void drop_leading_zeros(Batch *batch, Value *text)
{
    size_t sign = text->length && (*text->bytes == '-' || *text->bytes == '+'), end = sign;
    while (end + 1 < text->length && text->bytes[end] == '0' && g_ascii_isdigit(text->bytes[end + 1]))
        end++;
    if (end == sign)
        return;
    char *digits = batch_allocate(batch, text->length);
    char *stop = put_bytes(put_bytes(digits, text->bytes, sign), text->bytes + end, text->length - end);
    *text = value_slice(text->kind, digits, (size_t)(stop - digits));
}

/* In JSON's syntax, which +1, .5 and 5. are not. */
static void respell_decimal(Batch *batch, Value *value)
{
    Decimal decimal;
    if (!decimal_parse(value->bytes, value->length, &decimal))
        return;
    char *text = batch_allocate(batch, value->length + SCALAR_TEXT_MAX), *to = text;
    to = put_bytes(to, "-", decimal.negative);
    to = decimal.whole_length ? put_bytes(to, decimal.whole, decimal.whole_length) : PUT_LITERAL(to, "0");
    if (decimal.fraction_length)
        to = put_bytes(PUT_LITERAL(to, "."), decimal.fraction, decimal.fraction_length);
    if (decimal.has_exponent)
        to = integer_put(PUT_LITERAL(to, "e"), decimal.exponent);
    *value = value_slice(VALUE_NUMBER, text, (size_t)(to - text));
}

/* Gives the value the form in which a table of that type would. */
static void settle(Batch *batch, const Type *type, Value *value)
{
    value->flags = type->kind == TYPE_TEXT && !type->array ? VALUE_MARKED : 0;
    if (type->array)
        return;
    if (type_is_temporal(type->kind))
        fit_make_text(batch, value);
    else if (type->kind == TYPE_DECIMAL)
        respell_decimal(batch, value);
    else if (type->kind == TYPE_JSON)
        value->kind = VALUE_JSON;
}

static const char *apply_cast(const Operation *self, Pass *pass, Value *row)
{
    const Cast *cast = self->data;
    const Type *type = &cast->column.type;
    Value value = *operation_input(self, row, 0);
    pass->fitting.options = cast->options;
    if ((value.kind == VALUE_TEXT || value.kind == VALUE_FIELD) && type->kind != TYPE_TEXT) {
        value_trim(&value);
        if (!value.length || value_is(&value, cast->options->null))
            value = value_null();
        else if (type_is_numeric(type->kind))
            drop_leading_zeros(pass->fitting.batch, &value);
    }
    if (value.kind == VALUE_BOOLEAN && type_is_numeric(type->kind))
        value.kind = VALUE_INTEGER;
    const char *problem =
        value.kind == VALUE_NULL ? NULL : fit_for_type(type)(&pass->fitting, &cast->column, &value);
    if (!problem && value.kind != VALUE_NULL)
        settle(pass->fitting.batch, type, &value);
    *operation_output(self, row, 0) = value;
    return problem;
}

/* The type runs up to the quote of a pattern. Integers and floats have all the bits that a step's have. */
static bool take_type(Planner *planner, Type *type, GError **error)
{
    size_t length = strcspn(planner->at, "\"'");
    g_autofree char *name = g_strstrip(g_strndup(planner->at, length));
    planner->at += length;
    *type = type_parse(name);
    if (type->kind == TYPE_INTEGER || type->kind == TYPE_REAL)
        type->bits = 64;
    return (*name && type->kind != TYPE_OTHER && type->kind != TYPE_ANY) ||
           fail(error, ERROR_DATA,
                "\"%s\" is no type here; the types are integer, numeric, real, text, boolean, date, time, "
                "timestamp, timestamptz, uuid, json and bytea",
                name);
}

static bool take_pattern(Planner *planner, TypeKind kind, Options *options, GError **error)
{
    if (words_ended(planner))
        return true;
    if (!type_is_temporal(kind) || kind == TYPE_TIME)
        return fail(error, ERROR_DATA, "only a date, a timestamp or a timestamptz takes a pattern");
    g_autofree char *pattern = words_take(planner, error);
    return pattern && options_set(options, time_pattern_key(kind), pattern, SCOPE_JOB, error);
}

bool plan_cast(Planner *planner, GError **error)
{
    g_auto(GStrv) names = words_take_list(planner, error);
    g_autoptr(Options) options = options_copy(planner->program->recipe->options);
    Column typed = {0};
    if (names && !words_take_if(planner, "as"))
        words_take_if(planner, "to");
    if (!names || !take_type(planner, &typed.type, error) ||
        !take_pattern(planner, typed.type.kind, options, error))
        return false;
    for (char **name = names; *name; name++) {
        const Column *column = planner_find(planner, *name, error);
        if (!column)
            return false;
        Operation *operation = planner_add(planner, OPERATION_MAY_REFUSE);
        operation->apply = apply_cast;
        operation->data = g_memdup2(&(Cast){typed, options_copy(options)}, sizeof(Cast));
        operation->free_data = cast_free;
        planner_read(planner, operation, column);
        planner_write(planner, operation, column->name, &typed);
    }
    return true;
}
