/* A rejected row as an error table keeps it. People may edit the row, so each value is a string. Its kind is
 * kept apart, because the text 12 from a table and the field 12 from a file load differently. */
#include "core/names.h"
#include "format/json.h"
#include "spoolfs/number.h"
#include "transfer/increment.h"

static const char *const KIND_NAMES[] = {
    [VALUE_NULL] = "field",      [VALUE_BOOLEAN] = "boolean",   [VALUE_INTEGER] = "integer",
    [VALUE_REAL] = "real",       [VALUE_DATE] = "field",        [VALUE_TIME] = "field",
    [VALUE_TIMESTAMP] = "field", [VALUE_TIMESTAMPTZ] = "field", [VALUE_NUMBER] = "number",
    [VALUE_TEXT] = "text",       [VALUE_BLOB] = "blob",         [VALUE_JSON] = "json",
    [VALUE_FIELD] = "field"};

static char *spell(const Reject *reject, bool kinds)
{
    bool is_named = rule_sees_columns(reject->rule);
    g_auto(Buffer) out = {0};
    buffer_append_text(&out, is_named ? "{" : "[");
    for (size_t i = 0; i < reject->count; i++) {
        const Value *form = &reject->forms[i];
        buffer_append_text(&out, i ? "," : "");
        if (is_named) {
            json_append_text(&out, reject->shape->columns[i].name);
            buffer_append_byte(&out, ':');
        }
        g_autofree char *kind = kinds ? g_strdup_printf("%s %u", KIND_NAMES[form->kind], form->flags) : NULL;
        if (kind)
            json_append_text(&out, kind);
        else if (!reject->values[i])
            buffer_append_text(&out, "null");
        else if (utf8_valid_length(reject->values[i], form->length) == form->length)
            json_append_string(&out, reject->values[i], form->length);
        else
            json_append_text(&out, reject->values[i]);
    }
    buffer_append_text(&out, is_named ? "}" : "]");
    return g_strndup(out.data, out.length);
}

char *reject_spell_row(const Reject *reject)
{
    return spell(reject, false);
}

char *reject_spell_kinds(const Reject *reject)
{
    return rule_sees_columns(reject->rule) ? spell(reject, true) : NULL;
}

/* Takes the checked JSON value at *at. Whatever is no string is taken as it is written. */
static Value take_value(const char **at, const char *end, Batch *batch)
{
    const char *problem, *start = json_skip_space(*at, end);
    const char *stop = json_skip_value(start, end, &problem);
    *at = json_skip_space(stop, end) + 1;
    if (*start != '"')
        return *start == 'n' ? value_null() : batch_store(batch, VALUE_FIELD, start, (size_t)(stop - start));
    char *text = batch_allocate(batch, (size_t)(stop - start));
    char *text_end = json_unescape(text, start + 1, (size_t)(stop - start - 2));
    return text_end ? value_slice(VALUE_FIELD, text, (size_t)(text_end - text))
                    : batch_store(batch, VALUE_FIELD, start, (size_t)(stop - start));
}

/* Fills a value for each of the shape's columns. False unless the object has exactly those. */
static bool parse_object(const char *json, const Shape *shape, Batch *batch, Value *values)
{
    Value copy = batch_store(batch, VALUE_TEXT, json, strlen(json));
    const char *end = copy.bytes + copy.length, *at = json_skip_space(copy.bytes, end);
    if (json_check(copy.bytes, copy.length) || *at++ != '{' || *json_skip_space(at, end) == '}')
        return false;
    g_autofree bool *seen = g_new0(bool, shape->count);
    size_t count = 0;
    for (; at[-1] != '}'; count++) {
        Value key = take_value(&at, end, batch);
        g_autofree char *name = value_to_string(&key);
        const Column *column = shape_find(shape, name);
        if (!(column = column ? column : name_match(name, shape)) || seen[column - shape->columns])
            return false;
        seen[column - shape->columns] = true;
        values[column - shape->columns] = take_value(&at, end, batch);
    }
    return count == shape->count;
}

/* A value that was edited into something else stays a field, for its column to judge. */
static void restore_kind(Value *value, const char *kind)
{
    const char *space = strchr(kind, ' ');
    Decimal decimal;
    int64_t integer;
    bool is_number = value->kind != VALUE_NULL && decimal_parse(value->bytes, value->length, &decimal) &&
                     !json_check(value->bytes, value->length);
    if (value->kind == VALUE_NULL)
        ;
    else if (g_str_has_prefix(kind, "text") ||
             (g_str_has_prefix(kind, "json") && !json_check(value->bytes, value->length)))
        value->kind = *kind == 't' ? VALUE_TEXT : VALUE_JSON;
    else if (g_str_has_prefix(kind, "integer") && integer_parse(value->bytes, value->length, &integer))
        *value = value_scalar(VALUE_INTEGER, integer);
    else if (g_str_has_prefix(kind, "boolean") && (value_is(value, "true") || value_is(value, "false")))
        *value = value_scalar(VALUE_BOOLEAN, *value->bytes == 't');
    else if (g_str_has_prefix(kind, "number") && is_number)
        value->kind = VALUE_NUMBER;
    else if (g_str_has_prefix(kind, "real") && is_number) {
        g_autofree char *text = value_to_string(value);
        *value = value_real(g_ascii_strtod(text, NULL));
    } else if (g_str_has_prefix(kind, "blob") && text_spells_blob(value->bytes, value->length)) {
        hex_decode((char *)value->bytes, value->bytes + 2, value->length - 2);
        *value = value_slice(VALUE_BLOB, value->bytes, value->length / 2 - 1);
    }
    value->flags =
        space ? g_ascii_strtoull(space, NULL, 10) & (VALUE_MARKED | VALUE_DELIMITED | VALUE_TAGGED) : 0;
}

bool reject_parse(const char *row, const char *kinds, const Shape *shape, Batch *batch, GError **error)
{
    Value *values = batch_next_row(batch);
    g_autofree Value *names = g_new0(Value, shape->count);
    if (!row || !parse_object(row, shape, batch, values)) {
        g_autofree char *excerpt = error_excerpt(row ? row : "", row ? strlen(row) : 0);
        g_autofree char *columns = shape_list_names(shape);
        return fail(
            error, ERROR_DATA,
            "the row %s is not a JSON object of the input's columns, which are %s; correct it, or delete it",
            excerpt, columns);
    }
    bool has_kinds = kinds && parse_object(kinds, shape, batch, names);
    for (size_t i = 0; has_kinds && i < shape->count; i++) {
        g_autofree char *kind = value_to_string(&names[i]);
        restore_kind(&values[i], kind);
    }
    return true;
}
