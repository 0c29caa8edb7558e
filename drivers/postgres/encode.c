/* Rows as COPY takes them. The binary format spares the server all parsing; the text format serves the types
 * whose binary form is the server's own affair. */
#include <math.h>

#include "postgres.h"
#include "spoolfs/calendar.h"
#include "spoolfs/digits.h"
#include "spoolfs/number.h"

/* Beyond the bound of its text, a field may take its length and a numeric's header. */
enum { FIELD_OVERHEAD = 32, UUID_TEXT_LENGTH = 36, JSONB_VERSION = 1 };

enum {
    NUMERIC_NEGATIVE = 0x4000,
    NUMERIC_NAN = 0xc000,
    NUMERIC_INFINITY = 0xd000,
    NUMERIC_MINUS_INFINITY = 0xf000,
    NUMERIC_MAX_SCALE = 0x3fff,
};

static inline char *put_16(char *to, int64_t number)
{
    uint16_t bytes = GUINT16_TO_BE((uint16_t)number);
    return put_bytes(to, (char *)&bytes, sizeof bytes);
}

static inline char *put_32(char *to, int64_t number)
{
    uint32_t bytes = GUINT32_TO_BE((uint32_t)number);
    return put_bytes(to, (char *)&bytes, sizeof bytes);
}

static inline char *put_64(char *to, int64_t number)
{
    uint64_t bytes = GUINT64_TO_BE((uint64_t)number);
    return put_bytes(to, (char *)&bytes, sizeof bytes);
}

/* From here on, a function that puts a value returns NULL if the type cannot hold it. */
static inline char *put_integer(char *to, int64_t integer, int bits)
{
    if (bits == 64)
        return put_64(to, integer);
    if (bits == 32)
        return integer == (int32_t)integer ? put_32(to, integer) : NULL;
    return integer == (int16_t)integer ? put_16(to, integer) : NULL;
}

static inline char *put_real(char *to, double real, int bits)
{
    union {
        double real;
        int64_t bits;
    } wide = {real};
    union {
        float real;
        int32_t bits;
    } narrow = {(float)real};
    if (bits == 64)
        return put_64(to, wide.bits);
    return isinf(narrow.real) && !isinf(real) ? NULL : put_32(to, narrow.bits);
}

static char *put_numeric_header(char *to, int64_t groups, int64_t weight, int sign, int64_t scale)
{
    return put_16(put_16(put_16(put_16(to, groups), weight), sign), scale);
}

static char *put_nonfinite_numeric(char *to, const char *text, size_t length)
{
    double real;
    if (!nonfinite_parse(text, length, &real))
        return NULL;
    int sign = isnan(real) ? NUMERIC_NAN : real > 0 ? NUMERIC_INFINITY : NUMERIC_MINUS_INFINITY;
    return put_numeric_header(to, 0, 0, sign, 0);
}

/* A numeric is digits in groups of four, aligned on the point. Its weight is the first group's power of
 * 10000. */
static char *put_long_numeric(char *to, const char *text, size_t length)
{
    Decimal decimal;
    if (!decimal_parse(text, length, &decimal))
        return put_nonfinite_numeric(to, text, length);
    DigitSpan span = decimal_span(&decimal);
    int64_t scale = CLAMP((int64_t)decimal.fraction_length - decimal.exponent, 0, NUMERIC_MAX_SCALE);
    if (span.first == span.end)
        return put_numeric_header(to, 0, 0, 0, scale);
    int64_t weight = (span.point - 1 - span.first) >> 2;
    int64_t last_weight = (span.point - span.end) >> 2;
    if (weight > INT16_MAX || span.end - span.point > NUMERIC_MAX_SCALE)
        return NULL;
    to = put_numeric_header(to, weight - last_weight + 1, weight, decimal.negative ? NUMERIC_NEGATIVE : 0,
                            scale);
    for (int64_t at = span.point - 4 * (weight + 1); at < span.end; at += 4)
        to = put_16(to, decimal_digit(&decimal, at) * 1000 + decimal_digit(&decimal, at + 1) * 100 +
                            decimal_digit(&decimal, at + 2) * 10 + decimal_digit(&decimal, at + 3));
    return to;
}

/* The server drops the groups of zeros at either end. */
static inline char *put_numeric(char *to, const char *text, size_t length)
{
    ShortNumber number;
    if (!short_number_read(text, length, &number) || number.whole + number.places > WORD_DIGITS - 3)
        return put_long_numeric(to, text, length);
    size_t whole = (number.whole + 3) / 4, groups = whole + (number.places + 3) / 4;
    uint64_t digits = number.digits * POWERS_OF_TEN[-number.places & 3];
    to = put_numeric_header(to, (int64_t)groups, (int64_t)whole - 1, number.negative ? NUMERIC_NEGATIVE : 0,
                            number.places);
    for (size_t group = groups; group--; digits /= 10000)
        put_16(to + 2 * group, (int64_t)(digits % 10000));
    return to + 2 * groups;
}

static inline char *put_date(char *to, int64_t days)
{
    if (days == MOMENT_INFINITY || days == MOMENT_MINUS_INFINITY)
        return put_32(to, days > 0 ? INT32_MAX : INT32_MIN);
    return days > INT32_MIN && days < INT32_MAX ? put_32(to, days) : NULL;
}

static inline char *put_uuid(char *to, const char *text)
{
    static const int STARTS[] = {0, 4, 9, 14, 19, 24, 28, 32}; /* of each four digits */
    for (size_t i = 0; i < G_N_ELEMENTS(STARTS); i += 2) {
        uint64_t digits = (uint32_t)word_load(text + STARTS[i]) | word_load(text + STARTS[i + 1]) << 32;
        to = put_32(to, GUINT32_SWAP_LE_BE(word_pack_hex(digits)));
    }
    return to;
}

static inline char *put_binary(char *to, const Value *value, const Type *type)
{
    switch (type->kind) {
    case TYPE_BOOLEAN:
        *to = (char)(value->integer != 0);
        return value->kind == VALUE_BOOLEAN ? to + 1 : NULL;
    case TYPE_INTEGER:
        return value->kind == VALUE_INTEGER ? put_integer(to, value->integer, type->bits) : NULL;
    case TYPE_REAL:
        return value->kind == VALUE_REAL ? put_real(to, value->real, type->bits) : NULL;
    case TYPE_DECIMAL:
        return value_has_bytes(value) ? put_numeric(to, value->bytes, value->length) : NULL;
    case TYPE_BLOB:
        return value->kind == VALUE_BLOB ? put_bytes(to, value->bytes, value->length) : NULL;
    case TYPE_DATE:
        return value->kind == VALUE_DATE ? put_date(to, value->integer) : NULL;
    case TYPE_TIME:
        return value->kind == VALUE_TIME ? put_64(to, value->integer) : NULL;
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return value->kind == VALUE_TIMESTAMP || value->kind == VALUE_TIMESTAMPTZ ? put_64(to, value->integer)
                                                                                  : NULL;
    case TYPE_UUID:
        return value_has_bytes(value) && value->length == UUID_TEXT_LENGTH ? put_uuid(to, value->bytes)
                                                                           : NULL;
    default:
        if (type->parsed)
            *to++ = JSONB_VERSION;
        return value->kind == VALUE_TEXT ? put_with_slack(to, value->bytes, value->length) : NULL;
    }
}

bool pg_has_binary_form(const Type *type)
{
    return !type->array && type->kind != TYPE_OTHER;
}

static bool fail_to_fit(const Column *column, const Value *value, GError **error)
{
    g_autofree char *text = value_to_string(value);
    g_autofree char *excerpt = error_excerpt(text, strlen(text));
    g_autofree char *type = type_spell(&column->type);
    return fail(error, ERROR_DATA, "column \"%s\": %s does not fit the type %s; correct the value",
                column->name, excerpt, type);
}

bool pg_encode_binary(const Field *fields, size_t count, bool with_ids, Batch *batch, GError **error)
{
    Buffer *out = &batch->encoded;
    for (size_t row = 0; row < batch->rows; row++) {
        const Value *values = batch_row(batch, row);
        size_t bound = FIELD_OVERHEAD + (count + 1) * (SCALAR_TEXT_MAX + FIELD_OVERHEAD);
        for (size_t i = 0; i < batch->width; i++)
            bound += values[i].length;
        char *to = put_16(buffer_reserve(out, bound), (int64_t)count + with_ids);
        for (size_t i = 0; i < count; i++) {
            const Value *value = &values[fields[i].place];
            if (value->kind == VALUE_NULL) {
                to = put_32(to, -1);
                continue;
            }
            char *end = put_binary(to + 4, value, &fields[i].column->type);
            if (G_UNLIKELY(!end))
                return fail_to_fit(fields[i].column, value, error);
            put_32(to, end - to - 4);
            to = end;
        }
        buffer_end_at(out, with_ids ? put_64(put_32(to, 8), (int64_t)batch_row_id(batch, row)) : to);
    }
    return true;
}

static char *put_escaped(char *to, const char *at, const char *end)
{
    for (;; at++) {
        const char *stop = scan_for(at, end, '\\', '\t', '\n', '\r');
        to = put_bytes(to, at, (size_t)(stop - at));
        if (stop == end)
            return to;
        at = stop;
        *to++ = '\\';
        *to++ = (char)(*at == '\t' ? 't' : *at == '\n' ? 'n' : *at == '\r' ? 'r' : '\\');
    }
}

static inline char *put_text(char *to, const Value *value)
{
    if (value->kind == VALUE_NULL)
        return PUT_LITERAL(to, "\\N");
    if (value->kind == VALUE_BLOB)
        return value_put_text(PUT_LITERAL(to, "\\"), value);
    return value_has_bytes(value) ? put_escaped(to, value->bytes, value->bytes + value->length)
                                  : value_put_text(to, value);
}

void pg_encode_text(const Field *fields, size_t count, bool with_ids, Batch *batch)
{
    Buffer *out = &batch->encoded;
    for (size_t row = 0; row < batch->rows; row++) {
        const Value *values = batch_row(batch, row);
        for (size_t i = 0; i < count; i++) {
            const Value *value = &values[fields[i].place];
            char *to = buffer_reserve(out, 2 * value_text_bound(value) + FIELD_OVERHEAD);
            if (i)
                *to++ = '\t';
            buffer_end_at(out, put_text(to, value));
        }
        if (with_ids) {
            Value id = value_scalar(VALUE_INTEGER, (int64_t)batch_row_id(batch, row));
            buffer_append_byte(out, '\t');
            buffer_end_at(out, value_put_text(buffer_reserve(out, SCALAR_TEXT_MAX), &id));
        }
        buffer_append_byte(out, '\n');
    }
}
