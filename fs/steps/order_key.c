#include "steps/order_key.h"

#include <math.h>

#include "spoolfs/calendar.h"
#include "spoolfs/number.h"

enum {
    RANK_NULL,
    RANK_MINUS_INFINITY,
    RANK_NEGATIVE,
    RANK_ZERO,
    RANK_POSITIVE,
    RANK_INFINITY,
    RANK_NAN,
    RANK_TIME,
    RANK_TEXT,
    RANK_BLOB
};

static bool is_code(const Decimal *decimal)
{
    return decimal->has_plus || decimal_has_leading_zero(decimal) ||
           (decimal->has_exponent && !decimal->has_point && g_ascii_isdigit(decimal->fraction[1]));
}

bool field_is_number(const Value *field)
{
    Decimal decimal;
    int64_t integer;
    return decimal_parse(field->bytes, field->length, &decimal) && !is_code(&decimal) &&
           (decimal.has_point || decimal.has_exponent || decimal_to_integer(&decimal, &integer));
}

static char *put_ordered(char *to, int64_t integer)
{
    uint64_t biased = GUINT64_TO_BE((uint64_t)integer ^ UINT64_C(1) << 63);
    return put_bytes(to, (const char *)&biased, sizeof biased);
}

/* The place of the point, the digits that matter, and an end that sorts before any digit. */
static void append_decimal(Buffer *key, const Decimal *decimal)
{
    DigitSpan span = decimal_span(decimal);
    buffer_append_byte(key, (char)(span.first == span.end ? RANK_ZERO
                                   : decimal->negative    ? RANK_NEGATIVE
                                                          : RANK_POSITIVE));
    if (span.first == span.end)
        return;
    char *start = buffer_reserve(key, sizeof(int64_t) + (size_t)(span.end - span.first) + 1);
    char *to = put_ordered(start, span.point - span.first);
    for (int64_t at = span.first; at < span.end; at++)
        *to++ = (char)(decimal_digit(decimal, at) + 1);
    *to++ = 0;
    for (; decimal->negative && start < to; start++)
        *start = (char)~*start;
    buffer_end_at(key, to);
}

static void append_number(Buffer *key, const Value *value)
{
    char text[SCALAR_TEXT_MAX + BUFFER_SLACK];
    Value number = *value;
    /* A large float prints as a nearby round number, which is another integer. */
    if (value->kind == VALUE_REAL && fabs(value->real) < 0x1p63 && value->real == trunc(value->real))
        number = value_scalar(VALUE_INTEGER, (int64_t)value->real);
    if (value->kind == VALUE_BOOLEAN)
        number.kind = VALUE_INTEGER;
    if (!value_has_bytes(&number))
        number = value_slice(VALUE_NUMBER, text, (size_t)(value_put_text(text, &number) - text));
    Decimal decimal;
    double real = NAN;
    if (decimal_parse(number.bytes, number.length, &decimal)) {
        append_decimal(key, &decimal);
        return;
    }
    nonfinite_parse(number.bytes, number.length, &real);
    buffer_append_byte(key, isnan(real) ? RANK_NAN : real < 0 ? RANK_MINUS_INFINITY : RANK_INFINITY);
}

static void append_bytes(Buffer *key, const Value *value, const Type *type)
{
    char *to = buffer_reserve(key, 2 * (size_t)value->length + 3);
    const char *end = value->bytes + value->length;
    *to++ = value->kind == VALUE_BLOB ? RANK_BLOB : RANK_TEXT;
    while (type->padded && end > value->bytes && end[-1] == ' ')
        end--;
    for (const char *at = value->bytes; at < end; at++) {
        *to++ = (char)(type->kind == TYPE_UUID ? g_ascii_tolower(*at) : *at);
        if (!*at)
            *to++ = 1;
    }
    buffer_end_at(key, put_bytes(to, "\0", 2));
}

/* Text would put zones, years BC, and those after 9999 out of order. */
static bool append_time(Buffer *key, const Value *value)
{
    Moment moment;
    if (!moment_parse(value->bytes, value->length, &moment))
        return false;
    /* An offset is less than a day. */
    int64_t micros = moment.micros - moment.offset * MICROS_PER_SECOND + MICROS_PER_DAY;
    buffer_append_byte(key, RANK_TIME);
    char *to =
        put_ordered(buffer_reserve(key, 2 * sizeof(int64_t)),
                    moment.infinite ? moment.infinite * INT64_MAX : moment.days + micros / MICROS_PER_DAY);
    buffer_end_at(key, put_ordered(to, micros % MICROS_PER_DAY));
    return true;
}

Value money_as_number(const Value *money, char *room)
{
    size_t length = 0;
    for (size_t i = 0; i < money->length && length < SCALAR_TEXT_MAX; i++)
        if (money->bytes[i] != '$' && money->bytes[i] != ',')
            room[length++] = money->bytes[i];
    return value_slice(VALUE_NUMBER, room, length);
}

void order_key_append(Buffer *key, const Value *value, const Column *column)
{
    const Type *type = column && !column->type.array ? &column->type : &(Type){TYPE_ANY};
    char room[SCALAR_TEXT_MAX + BUFFER_SLACK];
    Value amount = type->money && value_has_bytes(value) ? money_as_number(value, room) : *value;
    Decimal decimal;
    if (value->kind == VALUE_NULL)
        buffer_append_byte(key, RANK_NULL);
    else if (value->kind == VALUE_FIELD && decimal_parse(value->bytes, value->length, &decimal) &&
             !is_code(&decimal))
        append_decimal(key, &decimal);
    else if (!value_has_bytes(value) || amount.kind == VALUE_NUMBER)
        append_number(key, &amount);
    else if (!type_is_temporal(type->kind) || !append_time(key, value))
        append_bytes(key, value, type);
}

/* 1.10 may be a version, and no repeat of 1.1. */
void spelling_key_append(Buffer *key, const Value *value)
{
    char *start = buffer_reserve(key, value_text_bound(value) + sizeof(uint32_t));
    char *end = value_put_text(start, value);
    buffer_end_at(key, put_bytes(end, (const char *)&(uint32_t){(uint32_t)(end - start)}, sizeof(uint32_t)));
}
