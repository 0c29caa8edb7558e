/* A field as a value: as what a table's column would hold, or as Extended JSON that keeps its type. */
#include <math.h>

#include "driver.h"
#include "spoolfs/calendar.h"
#include "spoolfs/number.h"

#define MILLISECONDS_TO_2000 INT64_C(946684800000)

/* The library writes only whole documents. */
static void append_extended(Buffer *out, const bson_iter_t *field, bool is_canonical)
{
    static const char OPENING[] = "{ \"\" : ", CLOSING[] = " }";
    bson_t alone = BSON_INITIALIZER;
    size_t length = 0;
    bson_append_iter(&alone, "", 0, field);
    char *json =
        (is_canonical ? bson_as_canonical_extended_json : bson_as_relaxed_extended_json)(&alone, &length);
    if (json)
        buffer_append(out, json + strlen(OPENING), length - strlen(OPENING) - strlen(CLOSING));
    bson_free(json);
    bson_destroy(&alone);
}

/* The library would write 0.1 with twenty digits. */
/* NOLINTNEXTLINE(misc-no-recursion): the server keeps documents to a hundred levels */
static void append_plain(Buffer *out, const bson_iter_t *field)
{
    bool is_object = BSON_ITER_HOLDS_DOCUMENT(field);
    bson_iter_t member;
    if (BSON_ITER_HOLDS_DOUBLE(field) && isfinite(bson_iter_double(field))) {
        buffer_end_at(out, real_put(buffer_reserve(out, SCALAR_TEXT_MAX), bson_iter_double(field)));
        return;
    }
    if (!(is_object || BSON_ITER_HOLDS_ARRAY(field)) || !bson_iter_recurse(field, &member)) {
        append_extended(out, field, false);
        return;
    }
    buffer_append_byte(out, is_object ? '{' : '[');
    for (const char *comma = ""; bson_iter_next(&member); comma = ", ") {
        char *key = is_object ? bson_utf8_escape_for_json(bson_iter_key(&member), -1) : NULL;
        g_autofree char *start = g_strconcat(comma, key ? "\"" : NULL, key, "\": ", NULL);
        bson_free(key);
        buffer_append_text(out, start);
        append_plain(out, &member);
    }
    buffer_append_byte(out, is_object ? '}' : ']');
}

static Value as_json(Batch *batch, const bson_iter_t *field, bool as_document)
{
    g_auto(Buffer) json = {0};
    if (as_document && !BSON_ITER_HOLDS_INT32(field))
        append_extended(&json, field, true);
    else
        append_plain(&json, field);
    return batch_store(batch, VALUE_JSON, json.data, json.length);
}

static Value as_time(Batch *batch, int64_t milliseconds, TypeKind kind)
{
    Value value = value_scalar(VALUE_TIMESTAMPTZ, (milliseconds - MILLISECONDS_TO_2000) * 1000);
    Moment moment = moment_of_value(&value);
    moment.has_zone = kind != TYPE_TIMESTAMP && kind != TYPE_DATE;
    moment.has_time = kind != TYPE_DATE || moment.micros;
    char *text = batch_allocate(batch, SCALAR_TEXT_MAX);
    return value_slice(VALUE_TEXT, text, (size_t)(moment_put(text, &moment) - text));
}

Value mongo_decode(Batch *batch, const bson_iter_t *field, const Type *type, bool as_document)
{
    const bson_value_t *given = bson_iter_value((bson_iter_t *)field);
    char text[BSON_DECIMAL128_STRING];
    if (as_document || (type->kind == TYPE_JSON && !type->array))
        return as_json(batch, field, as_document);
    switch (given->value_type) {
    case BSON_TYPE_NULL:
        return value_null();
    case BSON_TYPE_BOOL:
        return value_scalar(VALUE_BOOLEAN, given->value.v_bool);
    case BSON_TYPE_INT32:
    case BSON_TYPE_INT64:
        return value_scalar(VALUE_INTEGER, bson_iter_as_int64(field));
    case BSON_TYPE_DOUBLE:
        return value_real(given->value.v_double);
    case BSON_TYPE_DECIMAL128:
        bson_decimal128_to_string(&given->value.v_decimal128, text);
        return batch_store(batch, VALUE_NUMBER, text, strlen(text));
    case BSON_TYPE_UTF8:
        return batch_store(batch, VALUE_TEXT, given->value.v_utf8.str, given->value.v_utf8.len);
    case BSON_TYPE_OID:
        bson_oid_to_string(&given->value.v_oid, text);
        return batch_store(batch, VALUE_TEXT, text, strlen(text));
    case BSON_TYPE_BINARY:
        return batch_store(batch, VALUE_BLOB, (const char *)given->value.v_binary.data,
                           given->value.v_binary.data_len);
    case BSON_TYPE_DATE_TIME:
        if (given->value.v_datetime > INT64_MIN / 2000 && given->value.v_datetime < INT64_MAX / 2000)
            return as_time(batch, given->value.v_datetime, type->kind);
        return as_json(batch, field, false);
    default:
        return as_json(batch, field, false);
    }
}
