/* Rows as LOAD DATA reads them. The server warns of most changes to a value; those that it makes without a
 * word are refused here. */
#include <math.h>

#include "driver.h"
#include "spoolfs/number.h"
#include "spoolfs/scan.h"

typedef struct {
    const Column *column;
    size_t position;
    bool is_bits, is_year, refuses_null;
    char **labels;
    size_t exact_length; /* of a BINARY, which would be padded */
    int places;          /* of a FLOAT(M,D), which would be rounded; or -1 */
} Field;

struct Encoder {
    Field *fields;
    size_t count;
    bool is_strict;
};

Encoder *my_encoder_new(const LoadPlan *plan)
{
    Encoder *encoder = g_memdup2(&(Encoder){g_new(Field, plan->shape->count + 1), 0, plan->options->strict},
                                 sizeof(Encoder));
    for (size_t i = 0; i < plan->shape->count; i++) {
        const Column *column = &plan->shape->columns[i];
        const char *type = column->native_type ? column->native_type : "", *comma = strchr(type, ',');
        if (!column->generated_sql)
            encoder->fields[encoder->count++] = (Field){
                column,
                i,
                g_str_has_prefix(type, "bit("),
                g_str_has_prefix(type, "year"),
                column->not_null && column->type.kind == TYPE_TIMESTAMPTZ,
                my_list_labels(column),
                g_str_has_prefix(type, "binary(") ? g_ascii_strtoull(type + strlen("binary("), NULL, 10) : 0,
                column->type.kind == TYPE_REAL && comma ? (int)g_ascii_strtoll(comma + 1, NULL, 10) : -1};
    }
    return encoder;
}

void my_encoder_free(Encoder *encoder)
{
    for (size_t i = 0; i < encoder->count; i++)
        g_strfreev(encoder->fields[i].labels);
    g_free(encoder->fields);
    g_free(encoder);
}

char *my_encoder_spell(const Encoder *encoder)
{
    g_autoptr(GString) columns = g_string_new(NULL), settings = g_string_new(NULL);
    for (size_t i = 0; i < encoder->count; i++) {
        const Field *field = &encoder->fields[i];
        g_string_append(columns, i ? ", " : "");
        if (!field->is_bits && field->column->type.kind != TYPE_BLOB) {
            sql_append_name(columns, field->column->name);
            continue;
        }
        sql_append(columns, "@v%I", (int64_t)i);
        sql_append(settings, field->is_bits ? "%s %N = CAST(@v%I AS UNSIGNED)" : "%s %N = UNHEX(@v%I)",
                   settings->len ? "," : " SET", field->column->name, (int64_t)i);
    }
    return sql_format(
        "CHARACTER SET utf8mb4 FIELDS TERMINATED BY X'09' ESCAPED BY X'5C' LINES TERMINATED BY X'0A' (%s)%s",
        columns->str, settings->str);
}

/* The server would also take a label's number, other letters, and members in any order. */
static bool has_labels(const Field *field, const Value *value)
{
    g_autofree char *text = value_to_string(value);
    g_auto(GStrv) members = g_strsplit(text, ",", -1);
    if (*field->column->native_type == 'e')
        return g_strv_contains((const char *const *)field->labels, text);
    char **member = members;
    for (char **label = field->labels; *label && *member; label++)
        member += strcmp(*label, *member) == 0;
    return !*member;
}

static const char *find_silent_change(const Field *field, const Value *value)
{
    if (value->kind == VALUE_NULL)
        return field->refuses_null ? "is NULL, and would become the time of the load" : NULL;
    if (field->labels && !has_labels(field, value))
        return "is not among the column's labels, spelled and ordered as they are";
    if (field->exact_length && value->length < field->exact_length)
        return "would be padded with zeros";
    if (field->is_year && value->kind == VALUE_INTEGER && value->integer > 0 && value->integer < 100)
        return "would become a year of four digits";
    if (field->places >= 0 && value->kind == VALUE_REAL) {
        double unit = pow(10, field->places), rounded = round(value->real * unit) / unit;
        return (field->column->type.bits == 32 ? (float)rounded == (float)value->real
                                               : rounded == value->real)
                   ? NULL
                   : "would be rounded";
    }
    return NULL;
}

static char *put_escaped(char *to, const char *at, const char *end)
{
    for (;;) {
        const char *stop = scan_for(at, end, '\\', '\t', '\n', '\0');
        to = put_bytes(to, at, (size_t)(stop - at));
        if (stop == end)
            return to;
        *to++ = '\\';
        *to++ = (char)(*stop == '\t' ? 't' : *stop == '\n' ? 'n' : *stop ? *stop : '0');
        at = stop + 1;
    }
}

static char *put_value(char *to, const Value *value)
{
    switch (value->kind) {
    case VALUE_NULL:
        return PUT_LITERAL(to, "\\N");
    case VALUE_BOOLEAN:
    case VALUE_INTEGER:
        return integer_put(to, value->integer);
    case VALUE_BLOB:
        return hex_put(to, value->bytes, value->length);
    case VALUE_TIMESTAMPTZ:
        return value_put_text(to, &(Value){.integer = value->integer, .kind = VALUE_TIMESTAMP});
    default:
        return value_has_bytes(value) ? put_escaped(to, value->bytes, value->bytes + value->length)
                                      : value_put_text(to, value);
    }
}

bool my_encode(const Encoder *encoder, Batch *batch, GError **error)
{
    for (size_t r = 0; r < batch->rows; r++) {
        for (size_t i = 0; i < encoder->count; i++) {
            const Field *field = &encoder->fields[i];
            const Value *value = &batch_row(batch, r)[field->position];
            const char *change = encoder->is_strict ? find_silent_change(field, value) : NULL;
            if (G_UNLIKELY(change)) {
                g_autofree char *text = value_to_string(value), *shown = error_excerpt(text, strlen(text));
                return fail(error, ERROR_DATA,
                            "line or row %" G_GUINT64_FORMAT
                            ", column \"%s\": %s %s; correct it, or set strict=no",
                            batch->lines[r], field->column->name, shown, change);
            }
            /* A lone 0 is the year 2000. */
            if (field->is_year && value->kind == VALUE_INTEGER && !value->integer)
                buffer_append_text(&batch->encoded, "000");
            char *to = put_value(buffer_reserve(&batch->encoded, 2 * (size_t)value->length + SCALAR_TEXT_MAX),
                                 value);
            *to++ = i + 1 < encoder->count ? '\t' : '\n';
            buffer_end_at(&batch->encoded, to);
        }
    }
    return true;
}
