/* Most values are spelled as an export spells them, and plainly fit. A shortcut settles those in a few
 * instructions, and leaves any other untouched for its column's rule. It refuses nothing, and gives exactly
 * what the rule would. */
#pragma once

#include <math.h>

#include "spoolfs/digits.h"
#include "steps/fit.h"

typedef enum {
    SHORTCUT_NONE,
    SHORTCUT_BOOLEAN,
    SHORTCUT_INTEGER,
    SHORTCUT_DECIMAL,
    SHORTCUT_REAL,
    SHORTCUT_TEXT,
    SHORTCUT_DATE,
    SHORTCUT_TIMESTAMP,
    SHORTCUT_TIMESTAMPTZ,
    SHORTCUT_UUID,
    SHORTCUT_LOOSE_BOOLEAN,
    SHORTCUT_LOOSE_NUMBER,
    SHORTCUT_LOOSE_TEXT,
    SHORTCUT_LOOSE_TIME,
} ShortcutKind;

typedef struct {
    ShortcutKind kind;
    int places;      /* the most after a decimal's point */
    int64_t largest; /* integer, count of a decimal's whole digits, or length of text */
} Shortcut;

Shortcut shortcut_for(const Column *column, const Options *options, const NumberSpelling *numbers);

static inline bool is_field_or(const Value *value, ValueKind kind)
{
    return value->kind == VALUE_FIELD || value->kind == kind;
}

static inline bool read_short_number(const Value *value, ShortNumber *number)
{
    return is_field_or(value, VALUE_NUMBER) && short_number_read(value->bytes, value->length, number);
}

static inline bool take_integer(int64_t largest, const ShortNumber *number, Value *value)
{
    if (number->places || number->digits > (uint64_t)largest)
        return false;
    *value =
        value_scalar(VALUE_INTEGER, number->negative ? -(int64_t)number->digits : (int64_t)number->digits);
    return true;
}

static inline bool take_real(const ShortNumber *number, Value *value)
{
    double real;
    if (!short_number_to_real(*number, &real))
        return false;
    *value = value_real(real);
    return true;
}

static inline bool take_boolean(ValueKind kind, Value *value)
{
    bool truth = value->integer == 1;
    if (value->kind == VALUE_FIELD) {
        truth = value->length == 1 && *value->bytes == 't';
        if (value->length != 1 || !(truth | (*value->bytes == 'f')) || value->flags)
            return false;
    } else if ((value->kind != VALUE_BOOLEAN && value->kind != VALUE_INTEGER) ||
               (uint64_t)value->integer > 1) {
        return false;
    }
    *value = value_scalar(kind, truth);
    return true;
}

static inline bool take_text(int64_t longest, Value *value)
{
    if (!is_field_or(value, VALUE_TEXT) || value->length > longest ||
        scan_for(value->bytes, value->bytes + value->length, 0, 0, 0, 0) < value->bytes + value->length)
        return false;
    value->kind = VALUE_TEXT;
    return true;
}

static inline bool take_moment(ValueKind kind, Value *value)
{
    Moment moment;
    if (!is_field_or(value, VALUE_TEXT) || !moment_parse_usual(value->bytes, value->length, &moment) ||
        (kind == VALUE_DATE && moment.micros))
        return false;
    *value =
        value_scalar(kind, kind == VALUE_DATE ? moment.days : moment.days * MICROS_PER_DAY + moment.micros);
    return true;
}

static inline bool take_uuid(Value *value)
{
    const uint64_t dashes = 1 << 8 | 1 << 13 | 1 << 18 | 1 << 23, all = (UINT64_C(1) << 36) - 1;
    if (!is_field_or(value, VALUE_TEXT) || value->length != 36)
        return false;
    uint64_t found_hex = 0, found_dashes = 0;
    for (int at = 0; at < 36; at += 16) {
        Lanes lanes = lanes_load(value->bytes + at);
        found_hex |= (uint64_t)lanes_mask(lanes_between(lanes, '0', '9') | lanes_between(lanes, 'a', 'f'))
                     << at;
        found_dashes |= (uint64_t)lanes_mask(lanes_equal(lanes, '-')) << at;
    }
    if ((found_hex & all) != (all ^ dashes) || (found_dashes & all) != dashes)
        return false;
    value->kind = VALUE_TEXT;
    return true;
}

static inline bool take_loose_number(Value *value)
{
    ShortNumber number;
    if (!read_short_number(value, &number))
        return value->kind == VALUE_INTEGER;
    if (!number.places)
        return take_integer(INT64_MAX, &number, value);
    /* A whole number is stored as an integer, however it is written. */
    return number.digits % POWERS_OF_TEN[number.places] && take_real(&number, value);
}

/* False if the value, which is not NULL, needs the rule. */
static inline bool shortcut_take(const Shortcut *shortcut, Value *value)
{
    ShortNumber number;
    Moment moment;
    switch (shortcut->kind) {
    case SHORTCUT_BOOLEAN:
        return take_boolean(VALUE_BOOLEAN, value);
    case SHORTCUT_INTEGER:
        if (value->kind == VALUE_INTEGER)
            return value->integer <= shortcut->largest && value->integer >= -shortcut->largest;
        return read_short_number(value, &number) && take_integer(shortcut->largest, &number, value);
    case SHORTCUT_DECIMAL:
        if (!read_short_number(value, &number) || number.whole > shortcut->largest ||
            (int)number.places > shortcut->places)
            return false;
        value->kind = VALUE_NUMBER;
        return true;
    case SHORTCUT_REAL:
        if (value->kind == VALUE_REAL)
            return !isnan(value->real);
        return read_short_number(value, &number) && take_real(&number, value);
    case SHORTCUT_TEXT:
        return take_text(shortcut->largest, value);
    case SHORTCUT_DATE:
        return take_moment(VALUE_DATE, value);
    case SHORTCUT_TIMESTAMP:
        return take_moment(VALUE_TIMESTAMP, value);
    case SHORTCUT_TIMESTAMPTZ:
        return take_moment(VALUE_TIMESTAMPTZ, value);
    case SHORTCUT_UUID:
        return take_uuid(value);
    case SHORTCUT_LOOSE_BOOLEAN:
        return take_boolean(VALUE_INTEGER, value);
    case SHORTCUT_LOOSE_NUMBER:
        return take_loose_number(value);
    case SHORTCUT_LOOSE_TEXT:
        if (!is_field_or(value, VALUE_TEXT) || !value->length || *value->bytes == '\\')
            return false;
        value->kind = VALUE_TEXT;
        return true;
    case SHORTCUT_LOOSE_TIME:
        if (!is_field_or(value, VALUE_TEXT) || !moment_parse_usual(value->bytes, value->length, &moment) ||
            (moment.has_time && value->bytes[10] != ' '))
            return false;
        value->kind = VALUE_TEXT;
        return true;
    default:
        return false;
    }
}
