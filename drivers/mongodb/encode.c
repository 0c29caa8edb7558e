/* A value as a field. What BSON has no exact type for stays the text that it is. */
#include "driver.h"
#include "spoolfs/calendar.h"
#include "spoolfs/number.h"

#define MILLISECONDS_TO_2000 INT64_C(946684800000)

enum { DECIMAL_DIGITS = 34 };

/* Whether each number in the JSON is a 64-bit integer, or a float. */
static bool has_exact_numbers(const char *at, const char *end)
{
    for (; at < end; at++) {
        if (*at == '"')
            for (at++; at < end && *at != '"'; at++)
                at += *at == '\\';
        const char *start = at;
        while (at < end && (g_ascii_isdigit(*at) || *at == '-' || (at > start && strchr("+.eE", *at))))
            at++;
        Decimal decimal;
        if (at > start && decimal_parse(start, (size_t)(at - start), &decimal) &&
            !(decimal.has_point || decimal.has_exponent ? decimal_to_real(&decimal, 64, &(double){0})
                                                        : decimal_to_integer(&decimal, &(int64_t){0})))
            return false;
    }
    return true;
}

static const char *append_json(bson_t *document, const char *name, const Value *value, bool is_strict)
{
    g_autofree char *json = g_strdup_printf("{\"v\": %.*s}", (int)value->length, value->bytes);
    g_autoptr(bson_t) parsed = bson_new_from_json((const uint8_t *)json, -1, NULL);
    bson_iter_t field;
    if (is_strict && !has_exact_numbers(value->bytes, value->bytes + value->length))
        return "has a number that would be rounded; write it as {\"$numberDecimal\": \"…\"}, or set "
               "strict=no";
    if (!parsed || !bson_iter_init_find(&field, parsed, "v"))
        return "is not Extended JSON; look at its keys that start with $";
    bson_append_iter(document, name, -1, &field);
    return NULL;
}

static void append_integer(bson_t *document, const Column *column, int64_t integer)
{
    if (integer == (int32_t)integer && column->type.bits != 64)
        BSON_APPEND_INT32(document, column->name, (int32_t)integer);
    else
        BSON_APPEND_INT64(document, column->name, integer);
}

static const char *append_number(bson_t *document, const Column *column, const Value *value)
{
    TypeKind kind = column->type.kind;
    Decimal decimal;
    int64_t integer;
    double real;
    bson_decimal128_t exact;
    bool is_finite = decimal_parse(value->bytes, value->length, &decimal);
    if (kind != TYPE_DECIMAL && kind != TYPE_REAL && integer_parse(value->bytes, value->length, &integer))
        append_integer(document, column, integer);
    else if (kind != TYPE_DECIMAL && (is_finite ? (decimal_to_real(&decimal, 64, &real) &&
                                                   (decimal.has_point || decimal.has_exponent)) ||
                                                      kind == TYPE_REAL
                                                : nonfinite_parse(value->bytes, value->length, &real)))
        BSON_APPEND_DOUBLE(document, column->name, real);
    else if ((!is_finite || decimal_span(&decimal).end - decimal_span(&decimal).first <= DECIMAL_DIGITS) &&
             bson_decimal128_from_string_w_len(value->bytes, (int)value->length, &exact))
        BSON_APPEND_DECIMAL128(document, column->name, &exact);
    else
        return "has more digits than MongoDB's 34; cast it to text";
    return NULL;
}

static bool append_time(bson_t *document, const Column *column, const Value *value)
{
    Moment moment = value_has_bytes(value) ? (Moment){0} : moment_of_value(value);
    int64_t micros;
    return (!value_has_bytes(value) || moment_parse(value->bytes, value->length, &moment)) &&
           moment.has_date && !moment.infinite && !moment.too_fine &&
           (!moment.has_zone || column->type.kind == TYPE_TIMESTAMPTZ) &&
           moment_to_timestamp(&moment, &micros) && micros % 1000 == 0 &&
           BSON_APPEND_DATE_TIME(document, column->name, micros / 1000 + MILLISECONDS_TO_2000);
}

/* A NULL is null, unless its field was missing: in a JSON column, or from a line of JSON. */
const char *mongo_encode(bson_t *document, const Column *column, const Value *value, bool is_strict)
{
    TypeKind kind = column->type.array ? TYPE_TEXT : column->type.kind;
    g_autofree char *text = NULL;
    switch (value->kind) {
    case VALUE_NULL:
        if (value->flags || !(kind == TYPE_JSON || (kind == TYPE_ANY && !column->native_type)))
            BSON_APPEND_NULL(document, column->name);
        return NULL;
    case VALUE_BOOLEAN:
    case VALUE_INTEGER:
        if (value->kind == VALUE_BOOLEAN || (kind == TYPE_BOOLEAN && (uint64_t)value->integer <= 1))
            BSON_APPEND_BOOL(document, column->name, value->integer);
        else
            append_integer(document, column, value->integer);
        return NULL;
    case VALUE_REAL:
        BSON_APPEND_DOUBLE(document, column->name, value->real);
        return NULL;
    case VALUE_NUMBER:
        return append_number(document, column, value);
    case VALUE_BLOB:
        BSON_APPEND_BINARY(document, column->name, BSON_SUBTYPE_BINARY, (const uint8_t *)value->bytes,
                           value->length);
        return NULL;
    default:
        if (value->kind == VALUE_JSON || kind == TYPE_JSON)
            return append_json(document, column->name, value, is_strict);
        if (type_is_temporal(kind) && append_time(document, column, value))
            return NULL;
        text = value_has_bytes(value) ? NULL : value_to_string(value);
        bson_append_utf8(document, column->name, -1, text ? text : value->bytes,
                         text ? -1 : (int)value->length);
        return NULL;
    }
}
