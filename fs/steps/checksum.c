#include "steps/checksum.h"

#include "format/array.h"
#include "format/json.h"
#include "spoolfs/calendar.h"
#include "spoolfs/number.h"
#include "steps/hash.h"

enum { AS_NULL = 1, AS_NUMBER, AS_TEXT, AS_BLOB, AS_MOMENT, AS_DOCUMENT };

typedef struct {
    RowStep step;
    const Shape *shape;
    Checksum *checksum;
} Summer;

Shape *checksum_shape(const Shape *origin, const Shape *target)
{
    Shape *shape = shape_copy(target);
    for (size_t i = 0; origin && i < shape->count; i++) {
        Column *column = &shape->columns[i];
        const Type *type = &origin->columns[i].type;
        bool padded = column->type.padded || type->padded;
        int bits = column->type.kind == TYPE_REAL ? column->type.bits : type->bits;
        if (type->array || (type->kind != TYPE_TEXT && type->kind != TYPE_ANY))
            column->type = *type;
        column->type.padded = padded;
        column->type.bits = type->kind == TYPE_REAL ? MIN(bits, type->bits) : column->type.bits;
        g_clear_pointer(&column->generated_sql, g_free);
    }
    return shape;
}

static uint64_t hash_decimal(uint64_t state, const Decimal *decimal)
{
    DigitSpan span = decimal_span(decimal);
    state = hash_word(state, AS_NUMBER);
    if (span.first == span.end)
        return state;
    state = hash_word(hash_word(state, decimal->negative), (uint64_t)(span.point - span.first));
    uint64_t digits = 1;
    for (int64_t i = span.first; i < span.end; i++) {
        digits = digits * 10 + (uint64_t)decimal_digit(decimal, i);
        if (digits >= UINT64_C(1000000000000000000)) {
            state = hash_word(state, digits);
            digits = 1;
        }
    }
    return hash_word(state, digits);
}

static uint64_t hash_moment(uint64_t state, const Moment *moment)
{
    int64_t micros = moment->micros - moment->offset * MICROS_PER_SECOND;
    uint64_t instant = (uint64_t)moment->days * (uint64_t)MICROS_PER_DAY + (uint64_t)micros;
    return hash_word(hash_word(hash_word(state, AS_MOMENT), (uint64_t)moment->infinite), instant);
}

static uint64_t hash_scalar_in_json(uint64_t state, const char *at, const char *end, Buffer *room)
{
    Decimal decimal;
    if (decimal_parse(at, (size_t)(end - at), &decimal))
        return hash_decimal(state, &decimal);
    char *plain = buffer_reserve(room, (size_t)(end - at));
    const char *stop = *at == '"' ? json_unescape(plain, at + 1, (size_t)(end - at - 2)) : NULL;
    return stop ? hash_bytes(hash_word(state, AS_TEXT), plain, (size_t)(stop - plain))
                : hash_bytes(state, at, (size_t)(end - at));
}

/* The sum, over every value in a checked document, of a hash of it and the path to it. */
static uint64_t hash_document(const char *at, const char *end, Buffer *room)
{
    struct {
        uint64_t path;
        uint64_t items;
    } open[JSON_MAX_DEPTH + 1] = {{0}};
    size_t depth = 0;
    uint64_t path = 1;
    uint64_t sum = 0;
    while ((at = json_skip_space(at, end)) < end) {
        const char *problem;
        const char *next = at + 1;
        if (*at == '{' || *at == '[') {
            sum += hash_finish(hash_word(path, (guchar)*at));
            open[++depth].path = path;
            path = hash_word(path, open[depth].items = 1);
        } else if (*at == '}' || *at == ']') {
            depth--;
        } else if (*at == ',') {
            path = hash_word(open[depth].path, ++open[depth].items);
        } else if (*at != ':') {
            next = json_skip_value(at, end, &problem);
            const char *after = json_skip_space(next, end);
            if (after < end && *after == ':')
                path = hash_scalar_in_json(open[depth].path, at, next, room);
            else
                sum += hash_finish(hash_scalar_in_json(path, at, next, room));
        }
        at = next;
    }
    return sum;
}

/* For any value that has been turned into text. */
static uint64_t hash_spelled(uint64_t state, const Type *type, Value text, Buffer *room)
{
    Decimal decimal;
    Moment moment;
    double real;
    char shortest[SCALAR_TEXT_MAX];
    if (type->kind == TYPE_BOOLEAN && (value_is(&text, "t") || value_is(&text, "f")))
        text.bytes = *text.bytes == 't' ? "1" : "0";
    bool numeric = text.kind == VALUE_NUMBER || type_is_numeric(type->kind) || type->kind == TYPE_BOOLEAN;
    if (numeric && decimal_parse(text.bytes, text.length, &decimal)) {
        /* A float's digits depend on who printed it, and its bits do not. */
        if (type->kind == TYPE_REAL) {
            decimal_to_real(&decimal, type->bits, &real);
            decimal_parse(shortest, (size_t)(real_put(shortest, real) - shortest), &decimal);
        }
        return hash_decimal(state, &decimal);
    }
    if (type_is_temporal(type->kind) && moment_parse(text.bytes, text.length, &moment))
        return hash_moment(state, &moment);
    if (type->kind == TYPE_JSON && !json_check(text.bytes, text.length))
        return hash_word(hash_word(state, AS_DOCUMENT),
                         hash_document(text.bytes, text.bytes + text.length, room));
    while (type->padded && text.length && text.bytes[text.length - 1] == ' ')
        text.length--;
    return hash_bytes(hash_word(state, AS_TEXT), text.bytes, text.length);
}

static uint64_t hash_array(uint64_t state, const Type *type, const Value *literal, Buffer *room)
{
    g_auto(Buffer) text = {0};
    const char *at = literal->bytes;
    for (ArrayToken token; (token = array_next(&at, literal->bytes + literal->length, &text)) != ARRAY_END;) {
        Value element = value_slice(VALUE_TEXT, text.data, text.length);
        if (type->kind == TYPE_BOOLEAN && (value_is(&element, "true") || value_is(&element, "false")))
            element.length = 1;
        state = hash_word(state, token);
        state = token == ARRAY_NULL ? state : hash_spelled(state, type, element, room);
    }
    return state;
}

static uint64_t hash_value(uint64_t state, const Type *type, Value value, Buffer *room)
{
    char text[SCALAR_TEXT_MAX + BUFFER_SLACK];
    if (value.kind == VALUE_NULL)
        return hash_word(state, AS_NULL);
    if (value.kind == VALUE_BLOB)
        return hash_bytes(hash_word(state, AS_BLOB), value.bytes, value.length);
    if (value.kind == VALUE_BOOLEAN)
        value.kind = VALUE_INTEGER;
    if (!value_has_bytes(&value)) {
        bool number = (value.kind == VALUE_INTEGER || value.kind == VALUE_REAL) && type->kind != TYPE_TEXT;
        value = value_slice(number ? VALUE_NUMBER : VALUE_TEXT, text,
                            (size_t)(value_put_text(text, &value) - text));
    }
    return type->array ? hash_array(state, type, &value, room) : hash_spelled(state, type, value, room);
}

static bool add_batch(RowStep *step, Batch *batch, G_GNUC_UNUSED GError **error)
{
    const Summer *self = (Summer *)step;
    g_auto(Buffer) room = {0};
    uint64_t sum = 0;
    for (size_t r = 0; r < batch->rows; r++) {
        uint64_t state = 1;
        for (size_t i = 0; i < batch->width; i++)
            if (!self->shape->columns[i].generated_sql)
                state = hash_value(state, &self->shape->columns[i].type, batch_row(batch, r)[i], &room);
        sum += hash_finish(state);
    }
    self->checksum->sum += sum;
    self->checksum->rows += batch->rows;
    return true;
}

static void free_summer(RowStep *step)
{
    g_free(step);
}

RowStep *checksum_step_new(const Shape *shape, Checksum *checksum)
{
    Summer *self = g_new(Summer, 1);
    *self = (Summer){{add_batch, NULL, free_summer}, shape, checksum};
    return &self->step;
}
