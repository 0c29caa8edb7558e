#include <math.h>

#include "format/array.h"
#include "format/json.h"
#include "format/jsonl.h"
#include "spoolfs/number.h"

typedef struct {
    RowWriter writer;
    const Shape *shape;
    Buffer keys;        /* `,"name":` for each column */
    size_t *key_starts; /* in `keys`, and then its end */
} JsonlWriter;

static void append_quoted_scalar(Buffer *out, const Value *value)
{
    char *to = PUT_LITERAL(buffer_reserve(out, value_text_bound(value) + 3), "\"");
    if (value->kind == VALUE_BLOB)
        *to++ = '\\';
    buffer_end_at(out, PUT_LITERAL(value_put_text(to, value), "\""));
}

static void append_tagged(Buffer *out, const Value *value)
{
    if (value->kind == VALUE_BLOB) {
        buffer_append_text(out, "{\"" TAG_BLOB "\":\"");
        char *to = hex_put(buffer_reserve(out, value_text_bound(value)), value->bytes, value->length);
        buffer_end_at(out, PUT_LITERAL(to, "\""));
    } else if (value->kind == VALUE_REAL) {
        buffer_append_text(out, "{\"" TAG_REAL "\":");
        append_quoted_scalar(out, value);
    } else {
        buffer_append_text(out, "{\"" TAG_TEXT "\":");
        json_append_string(out, value->bytes, value->length);
    }
    buffer_append_byte(out, '}');
}

/* A line break in a document can only be white space. */
static void append_document(Buffer *out, const Value *value)
{
    char *to = buffer_reserve(out, value->length);
    for (size_t i = 0; i < value->length; i++)
        to[i] = (char)(value->bytes[i] == '\n' || value->bytes[i] == '\r' ? ' ' : value->bytes[i]);
    out->length += value->length;
}

/* Whether text in a JSON column that enforces nothing would come back byte for byte if it were nested. */
static bool nests_exactly(const Value *value)
{
    const char *text = value->bytes;
    const char *end = text + value->length;
    if (json_check(text, value->length) || g_ascii_isspace(*text) || g_ascii_isspace(end[-1]) ||
        memchr(text, '\n', value->length) || memchr(text, '\r', value->length))
        return false;
    return value->length < 3 || memcmp(text, "{\"$", 3) != 0;
}

static inline void append_text(Buffer *out, const Value *value, const Column *column)
{
    TypeKind kind = column->type.kind;
    bool loose = column->storage != STORAGE_TYPED;
    double real;
    if (column->type.array)
        array_append_as_json(out, value->bytes, value->length, kind);
    else if (kind == TYPE_JSON && nests_exactly(value))
        buffer_append(out, value->bytes, value->length);
    else if (loose &&
             (kind == TYPE_JSON || (kind == TYPE_BLOB && text_spells_blob(value->bytes, value->length)) ||
              (kind == TYPE_REAL && nonfinite_parse(value->bytes, value->length, &real))))
        append_tagged(out, value);
    else
        json_append_string(out, value->bytes, value->length);
}

static inline void append_value(Buffer *out, const Value *value, const Column *column)
{
    TypeKind kind = column->type.kind;
    switch ((ValueKind)value->kind) {
    case VALUE_NULL:
        buffer_append_text(out, "null");
        break;
    case VALUE_BOOLEAN:
    case VALUE_INTEGER:
        if (value->kind == VALUE_BOOLEAN || (kind == TYPE_BOOLEAN && (uint64_t)value->integer <= 1))
            buffer_append_text(out, value->integer ? "true" : "false");
        else
            buffer_end_at(out, integer_put(buffer_reserve(out, SCALAR_TEXT_MAX), value->integer));
        break;
    case VALUE_REAL:
        if (isfinite(value->real))
            buffer_end_at(out, real_put(buffer_reserve(out, SCALAR_TEXT_MAX), value->real));
        else
            (kind == TYPE_REAL ? append_quoted_scalar : append_tagged)(out, value);
        break;
    case VALUE_NUMBER:
        if (g_ascii_isdigit(value->bytes[value->length - 1]))
            buffer_end_at(out, put_bytes(buffer_reserve(out, value->length), value->bytes, value->length));
        else
            append_quoted_scalar(out, value);
        break;
    case VALUE_BLOB:
        (kind == TYPE_BLOB ? append_quoted_scalar : append_tagged)(out, value);
        break;
    case VALUE_JSON:
        append_document(out, value);
        break;
    case VALUE_TEXT:
    case VALUE_FIELD:
        append_text(out, value, column);
        break;
    default:
        append_quoted_scalar(out, value);
    }
}

static void encode_rows(const RowWriter *writer, const Batch *batch, Buffer *out)
{
    const JsonlWriter *self = (const JsonlWriter *)writer;
    for (size_t r = 0; r < batch->rows; r++) {
        const Value *row = batch_row(batch, r);
        size_t start = out->length;
        for (size_t i = 0; i < batch->width; i++) {
            const Column *column = &self->shape->columns[i];
            /* In a JSON column, null is JSON's own. */
            if (row[i].kind == VALUE_NULL && column->type.kind == TYPE_JSON && !column->type.array)
                continue;
            size_t length = self->key_starts[i + 1] - self->key_starts[i];
            buffer_end_at(
                out, put_bytes(buffer_reserve(out, length), self->keys.data + self->key_starts[i], length));
            append_value(out, &row[i], column);
        }
        if (out->length == start)
            buffer_append_byte(out, ',');
        out->data[start] = '{';
        buffer_append(out, "}\n", 2);
    }
}

static void free_writer(RowWriter *writer)
{
    JsonlWriter *self = (JsonlWriter *)writer;
    buffer_clear(&self->keys);
    g_free(self->key_starts);
    g_free(self);
}

RowWriter *jsonl_open_writer(G_GNUC_UNUSED const Format *format, const Shape *shape,
                             G_GNUC_UNUSED const Options *options)
{
    JsonlWriter *self = g_new(JsonlWriter, 1);
    *self = (JsonlWriter){{NULL, encode_rows, free_writer}, shape, {0}, g_new0(size_t, shape->count + 1)};
    for (size_t i = 0; i < shape->count; i++) {
        buffer_append_byte(&self->keys, ',');
        json_append_text(&self->keys, shape->columns[i].name);
        buffer_append_byte(&self->keys, ':');
        self->key_starts[i + 1] = self->keys.length;
    }
    return &self->writer;
}
