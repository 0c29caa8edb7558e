/* A column that holds any value must get each one back in the class that it left in, and yet a stray word
 * must not pass for a number. So text that is out of place is kept only if its origin marked it as text. */
#include "spoolfs/number.h"
#include "steps/fit.h"

static inline bool is_marked(const Value *value)
{
    return value->flags & VALUE_MARKED;
}

static inline const char *keep_as_text(Value *value)
{
    value->kind = VALUE_TEXT;
    return NULL;
}

static void note_stray(Fitting *fitting, const Column *column)
{
    atomic_bool *noted = &fitting->has_strays[column - fitting->shape->columns];
    if (!*noted)
        *noted = true;
}

static const char *keep_as_stray_text(Fitting *fitting, const Column *column, Value *value)
{
    note_stray(fitting, column);
    return keep_as_text(value);
}

/* As an export writes a real. A time's infinity has no capital. */
static inline bool is_infinite_real(const Value *value)
{
    return value->kind == VALUE_FIELD && (value_is(value, "Infinity") || value_is(value, "-Infinity"));
}

/* For text that is known to be a plain number. */
static inline const char *store_number(Fitting *fitting, const Column *column, Value *value,
                                       const Decimal *decimal)
{
    int64_t integer;
    bool whole = column->storage == STORAGE_PREFERS_NUMBER ||
                 (column->storage == STORAGE_AS_GIVEN && !decimal->has_point && !decimal->has_exponent);
    if (decimal_has_leading_zero(decimal) && fitting->options->strict)
        return LEADING_ZEROS;
    if (whole && decimal_to_integer(decimal, &integer)) {
        *value = value_scalar(VALUE_INTEGER, integer);
        return NULL;
    }
    value->kind = VALUE_NUMBER;
    return fit_real_of(fitting, 64, value);
}

/* A number has quotes only where they protect a delimiter. */
static inline bool may_be_respelled_number(const Fitting *fitting, const Value *value)
{
    return !fitting->numbers->plain && (value->kind == VALUE_FIELD || (value->flags & VALUE_DELIMITED));
}

/* With no preference, a field is a number only if it would be written back as it is. */
static const char *fit_without_preference(Fitting *fitting, const Column *column, Value *value)
{
    Value number = *value;
    const char *problem;
    Decimal decimal;
    if ((value->kind != VALUE_FIELD && !may_be_respelled_number(fitting, value)) || !value->length ||
        value_is_padded(value))
        return keep_as_text(value);
    if (is_infinite_real(value))
        return fit_real_of(fitting, 64, value);
    if (!fitting->numbers->plain &&
        !number_read(fitting->numbers, fitting->batch, fitting->line, &number, &problem))
        return keep_as_text(value);
    if (!decimal_parse(number.bytes, number.length, &decimal) || decimal.has_plus ||
        decimal_has_leading_zero(&decimal) || store_number(fitting, column, &number, &decimal))
        return keep_as_text(value);
    bool is_code = number.kind == VALUE_REAL && !decimal.has_point &&
                   !(decimal.has_exponent && !g_ascii_isdigit(decimal.fraction[1]));
    if (is_code || value_is(value, "-0"))
        return keep_as_text(value);
    *value = number;
    return NULL;
}

static const char *fit_time_as_text(Fitting *fitting, const Column *column, Value *value)
{
    TypeKind kind = column->type.kind;
    Moment moment;
    bool patterned = time_pattern(fitting->options, kind) || fitting->options->date_format;
    if (!patterned && moment_parse(value->bytes, value->length, &moment)) {
        const char *separator = is_marked(value) || value->length < 11 ? NULL : value->bytes + 10;
        if (separator && *separator == 'T') {
            char *text = batch_allocate(fitting->batch, value->length);
            put_bytes(text, value->bytes, value->length);
            text[10] = ' ';
            value->bytes = text;
        }
        return keep_as_text(value);
    }
    if (is_marked(value) && !patterned) {
        bool doubtful = (value->flags & VALUE_DELIMITED) && fitting->options->strict &&
                        time_read_loosely(value->bytes, value->length, &moment) != TIME_UNREADABLE;
        return doubtful
                   ? fit_refuse(fitting, "could be a date or text; set %s, or strict=no to keep it as text",
                                time_pattern_key(kind))
                   : keep_as_stray_text(fitting, column, value);
    }
    const char *problem = fit_read_moment(fitting, kind, value, &moment);
    if (problem)
        return is_marked(value) ? keep_as_stray_text(fitting, column, value) : problem;
    if (moment.too_fine && fitting->options->strict)
        return "is more precise than a microsecond; write it in ISO 8601 form, or set strict=no";
    moment.has_time |= kind != TYPE_DATE;
    char *text = batch_allocate(fitting->batch, SCALAR_TEXT_MAX);
    *value = value_slice(VALUE_TEXT, text, (size_t)(moment_put(text, &moment) - text));
    return NULL;
}

static bool prints_as(const Value *number, const Value *text)
{
    char printed[SCALAR_TEXT_MAX + 1];
    *value_put_text(printed, number) = '\0';
    return value_is(text, printed);
}

/* The column turns whatever spells a number into one, so that is done here, exactly. */
static const char *fit_preferring_numbers(Fitting *fitting, const Column *column, Value *value)
{
    TypeKind kind = column->type.kind;
    bool expects_number = type_is_numeric(kind) || kind == TYPE_BOOLEAN;
    Decimal decimal;
    Value number = *value;
    const char *close = NULL;
    if (!expects_number && may_be_respelled_number(fitting, value))
        number_read(fitting->numbers, fitting->batch, fitting->line, &number, &close);
    value_trim(&number);
    bool is_plain = decimal_parse(number.bytes, number.length, &decimal);
    if (is_plain && (fitting->numbers->plain || !expects_number || value->kind == VALUE_JSON)) {
        Value given = *value;
        *value = number;
        const char *problem = store_number(fitting, column, value, &decimal);
        if (problem || expects_number || given.kind != VALUE_TEXT || (given.flags & VALUE_DELIMITED) ||
            !fitting->options->strict || prints_as(value, &given))
            return problem;
        return "would be stored as a number, and so change; declare the column as TEXT, or set strict=no";
    }
    double real;
    bool truth;
    if (expects_number ? !is_marked(value) && nonfinite_parse(number.bytes, number.length, &real)
                       : is_infinite_real(value))
        return fit_real_of(fitting, 64, value);
    if (type_is_temporal(kind) && value->kind != VALUE_JSON)
        return fit_time_as_text(fitting, column, value);
    if (!expects_number)
        return keep_as_text(value);
    if (kind == TYPE_BOOLEAN && !is_marked(value) && fit_read_boolean(value, &truth)) {
        *value = value_scalar(VALUE_INTEGER, truth);
        return NULL;
    }
    bool may_be_number = !is_marked(value) || (value->flags & VALUE_DELIMITED) || is_plain;
    if (may_be_number && number_read(fitting->numbers, fitting->batch, fitting->line, value, &close)) {
        decimal_parse(value->bytes, value->length, &decimal);
        return store_number(fitting, column, value, &decimal);
    }
    if (is_marked(value) && !close)
        return keep_as_stray_text(fitting, column, value);
    if (close)
        return fit_refuse(fitting, "%s; or set strict=no to keep it as text", close);
    return kind == TYPE_BOOLEAN
               ? "is not a boolean; write true or false, or set strict=no to keep it as text"
               : "is not a number; if it stands for NULL, set null=, and to keep it as text, "
                 "quote it or set strict=no";
}

static const char *fit_loosely(Fitting *fitting, const Column *column, Value *value)
{
    Storage storage = column->storage;
    if (value->kind == VALUE_FIELD) {
        int64_t integer;
        if (storage == STORAGE_PREFERS_NUMBER && integer_parse(value->bytes, value->length, &integer)) {
            *value = value_scalar(VALUE_INTEGER, integer);
            return NULL;
        }
        if (value->length && *value->bytes == '\\' && text_spells_blob(value->bytes, value->length))
            return fit_decode_blob(fitting->batch, value);
    }
    if (value->kind == VALUE_BLOB)
        return NULL;
    if (storage == STORAGE_PREFERS_TEXT && value_has_bytes(value))
        return keep_as_text(value);
    if (storage == STORAGE_PREFERS_TEXT || (value->kind >= VALUE_DATE && value->kind <= VALUE_TIMESTAMPTZ)) {
        fit_make_text(fitting->batch, value);
        return NULL;
    }
    Decimal decimal;
    switch (value->kind) {
    case VALUE_BOOLEAN:
    case VALUE_INTEGER:
        value->kind = VALUE_INTEGER;
        return storage == STORAGE_PREFERS_REAL ? fit_real_of(fitting, 64, value) : NULL;
    case VALUE_REAL:
        return fit_real_of(fitting, 64, value);
    case VALUE_NUMBER:
        return decimal_parse(value->bytes, value->length, &decimal)
                   ? store_number(fitting, column, value, &decimal)
                   : fit_real_of(fitting, 64, value);
    default:
        return (storage == STORAGE_AS_GIVEN ? fit_without_preference : fit_preferring_numbers)(fitting,
                                                                                               column, value);
    }
}

static bool spells_number(const Value *value)
{
    Decimal decimal;
    return (value->kind == VALUE_FIELD || value->kind == VALUE_TEXT || value->kind == VALUE_NUMBER) &&
           decimal_parse(value->bytes, value->length, &decimal);
}

/* Digits such as 20210131 are a time under a pattern. Otherwise they stay a number, as many tables have it.
 */
static const char *fit_loose_time(Fitting *fitting, const Column *column, Value *value)
{
    if (time_pattern(fitting->options, column->type.kind) && spells_number(value)) {
        value->flags = 0;
        return fit_time_as_text(fitting, column, value);
    }
    const char *problem = fit_loosely(fitting, column, value);
    if (!problem && value->kind != VALUE_TEXT)
        note_stray(fitting, column);
    return problem;
}

Fit *fit_for_loose_type(const Type *type)
{
    return type_is_temporal(type->kind) ? fit_loose_time : fit_loosely;
}
