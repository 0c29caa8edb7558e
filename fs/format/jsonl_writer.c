#include <math.h>

#include "format/array.h"
#include "format/json.h"
#include "format/jsonl.h"
#include "spoolfs/number.h"
#include "spoolfs/scan.h"

typedef struct {
    size_t key_start, key_length;
    bool has_plain_text; /* its text is a string, whatever it spells */
    bool has_plain_integers;
    bool omits_null; /* in a JSON column, null is JSON's own */
} Member;

typedef struct {
    RowWriter writer;
    const Shape *shape;
    Buffer keys; /* `,"name":` for each column */
    Member *members;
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

/* Writes a value that takes no more room than its text and two quotes. NULL for any other. */
static inline char *put_simple(char *to, const Value *value, const Member *member)
{
    const char *end = value_has_bytes(value) ? value->bytes + value->length : "";
    if (value->kind == VALUE_TEXT && member->has_plain_text && scan_json_string(value->bytes, end) == end) {
        *to = '"';
        return PUT_LITERAL(put_with_slack(to + 1, value->bytes, value->length), "\"");
    }
    if (value->kind == VALUE_NUMBER && end[-1] <= '9')
        return put_with_slack(to, value->bytes, value->length);
    if (value->kind == VALUE_INTEGER && member->has_plain_integers)
        return integer_put(to, value->integer);
    if (value->kind == VALUE_REAL && isfinite(value->real))
        return real_put(to, value->real);
    return value->kind == VALUE_NULL ? PUT_LITERAL(to, "null") : NULL;
}

static void encode_rows(const RowWriter *writer, const Batch *batch, Buffer *out)
{
    /* Writing bytes could change anything but a local copy, as far as the compiler knows. */
    const JsonlWriter self = *(const JsonlWriter *)writer;
    const size_t width = batch->width;
    for (size_t r = 0; r < batch->rows; r++) {
        const Value *row = batch_row(batch, r);
        size_t start = out->length, bound = self.keys.length + (width + 1) * SCALAR_TEXT_MAX;
        for (size_t i = 0; i < width; i++)
            bound += row[i].length;
        char *to = buffer_reserve(out, bound);
        for (size_t i = 0; i < width; i++) {
            const Member *member = &self.members[i];
            if (member->omits_null && row[i].kind == VALUE_NULL)
                continue;
            bound -= row[i].length;
            to = put_with_slack(to, self.keys.data + member->key_start, member->key_length);
            char *end = put_simple(to, &row[i], member);
            if (!end) {
                buffer_end_at(out, to);
                append_value(out, &row[i], &self.shape->columns[i]);
                end = buffer_reserve(out, bound);
            }
            to = end;
        }
        to += to == out->data + start;
        out->data[start] = '{';
        buffer_end_at(out, PUT_LITERAL(to, "}\n"));
    }
}

static void free_writer(RowWriter *writer)
{
    JsonlWriter *self = (JsonlWriter *)writer;
    buffer_clear(&self->keys);
    g_free(self->members);
    g_free(self);
}

RowWriter *jsonl_open_writer(G_GNUC_UNUSED const Format *format, const Shape *shape,
                             G_GNUC_UNUSED const Options *options)
{
    JsonlWriter *self = g_new(JsonlWriter, 1);
    *self = (JsonlWriter){{NULL, encode_rows, free_writer}, shape, {0}, g_new0(Member, shape->count + 1)};
    for (size_t i = 0; i < shape->count; i++) {
        const Type *type = &shape->columns[i].type;
        size_t start = self->keys.length;
        buffer_append_byte(&self->keys, ',');
        json_append_text(&self->keys, shape->columns[i].name);
        buffer_append_byte(&self->keys, ':');
        self->members[i] = (Member){start, self->keys.length - start,
                                    .has_plain_text = !type->array && type->kind != TYPE_JSON &&
                                                      type->kind != TYPE_BLOB && type->kind != TYPE_REAL,
                                    .has_plain_integers = type->kind != TYPE_BOOLEAN,
                                    .omits_null = type->kind == TYPE_JSON && !type->array};
    }
    return &self->writer;
}
