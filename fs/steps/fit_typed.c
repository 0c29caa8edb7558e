/* The rule for each type, other than those for numbers and times. */
#include "format/array.h"
#include "format/json.h"
#include "spoolfs/number.h"
#include "spoolfs/scan.h"
#include "steps/fit.h"

const char *fit_refuse(Fitting *fitting, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(fitting->problem, sizeof fitting->problem, format, arguments);
    va_end(arguments);
    return fitting->problem;
}

const char *fit_refuse_for_type(Fitting *fitting, const char *problem, const Column *column,
                                const char *remedy)
{
    g_autofree char *name = type_spell(&column->type);
    return fit_refuse(fitting, "%s %s; %s", problem, column->type_name ? column->type_name : name, remedy);
}

void fit_make_text(Batch *batch, Value *value)
{
    if (value->kind == VALUE_BOOLEAN) {
        *value = batch_store(batch, VALUE_TEXT, value->integer ? "true" : "false", value->integer ? 4 : 5);
    } else if (!value_has_bytes(value) || value->kind == VALUE_BLOB) {
        char *text = batch_allocate(batch, value_text_bound(value));
        *value = value_slice(VALUE_TEXT, text, (size_t)(value_put_text(text, value) - text));
    }
    value->kind = VALUE_TEXT;
}

bool fit_read_boolean(const Value *value, bool *truth)
{
    static const char *const WORDS[] = {"f",  "t",   "false", "true", "0",   "1",
                                        "no", "yes", "n",     "y",    "off", "on"};
    if (value->kind == VALUE_BOOLEAN || value->kind == VALUE_INTEGER) {
        *truth = value->integer;
        return (uint64_t)value->integer <= 1;
    }
    if (!value_has_bytes(value) || value->kind == VALUE_BLOB)
        return false;
    *truth = value->length == 1 && *value->bytes == 't';
    if (*truth || (value->length == 1 && *value->bytes == 'f'))
        return true;
    Value word = *value;
    value_trim(&word);
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++)
        if (word.length == strlen(WORDS[i]) && g_ascii_strncasecmp(word.bytes, WORDS[i], word.length) == 0) {
            *truth = i % 2;
            return true;
        }
    return false;
}

static const char *fit_boolean(G_GNUC_UNUSED Fitting *fitting, G_GNUC_UNUSED const Column *column,
                               Value *value)
{
    bool truth;
    if (!fit_read_boolean(value, &truth))
        return "is not a boolean; write true or false, yes or no, or 1 or 0";
    *value = value_scalar(VALUE_BOOLEAN, truth);
    return NULL;
}

static inline const char *fit_plain_text(Fitting *fitting, Value *value)
{
    if (G_UNLIKELY(value->kind == VALUE_BLOB && fitting->options->strict))
        return "is binary, and the column holds text; use a binary column, or set strict=no to store it as "
               "hex";
    if (!fit_is_text(value))
        fit_make_text(fitting->batch, value);
    value->kind = VALUE_TEXT;
    const char *end = value->bytes + value->length;
    if (!fitting->driver->text_holds_nul && scan_for(value->bytes, end, 0, 0, 0, 0) < end)
        return "holds a NUL character, which this database's text cannot; remove it, or use a binary column";
    return NULL;
}

static const char *fit_text(Fitting *fitting, const Column *column, Value *value)
{
    const char *problem = fit_plain_text(fitting, value);
    size_t limit = (size_t)column->type.size;
    if (problem || !limit || value->length <= limit || !fitting->options->strict)
        return problem;
    size_t length = value->length;
    while (column->type.padded && length && value->bytes[length - 1] == ' ')
        length--;
    if ((size_t)g_utf8_strlen(value->bytes, (gssize)length) > limit)
        return fit_refuse_for_type(fitting, "is too long for", column, "widen the column");
    return NULL;
}

const char *fit_decode_blob(Batch *batch, Value *value)
{
    char *bytes = batch_allocate(batch, value->length / 2);
    if (value->length < 2 || memcmp(value->bytes, "\\x", 2) != 0 ||
        !hex_decode(bytes, value->bytes + 2, value->length - 2))
        return "is not binary; write it as \\x and pairs of hex digits";
    *value = value_slice(VALUE_BLOB, bytes, value->length / 2 - 1);
    return NULL;
}

static const char *fit_blob(Fitting *fitting, G_GNUC_UNUSED const Column *column, Value *value)
{
    if (value->kind == VALUE_BLOB)
        return NULL;
    if (!fit_is_text(value) || (value->flags & VALUE_TAGGED))
        return "is not binary; write it as \\x and pairs of hex digits";
    return fit_decode_blob(fitting->batch, value);
}

static const char *fit_uuid(Fitting *fitting, G_GNUC_UNUSED const Column *column, Value *value)
{
    const char *problem = "is not a UUID; write 32 hex digits, as in 123e4567-e89b-12d3-a456-426614174000";
    if (!fit_is_text(value))
        return problem;
    Value text = *value;
    value_trim(&text);
    bool braced = text.length > 2 && text.bytes[0] == '{' && text.bytes[text.length - 1] == '}';
    char *canonical = batch_allocate(fitting->batch, 36);
    size_t length = 0;
    for (size_t i = braced; i < text.length - braced; i++) {
        if (text.bytes[i] == '-')
            continue;
        if (length == 36 || !g_ascii_isxdigit(text.bytes[i]))
            return problem;
        if (length == 8 || length == 13 || length == 18 || length == 23)
            canonical[length++] = '-';
        canonical[length++] = (char)(text.bytes[i] | 0x20);
    }
    *value = value_slice(VALUE_TEXT, canonical, length);
    return length == 36 ? NULL : problem;
}

static const char *fit_json(Fitting *fitting, G_GNUC_UNUSED const Column *column, Value *value)
{
    bool checked = value->kind == VALUE_JSON;
    const char *problem = fit_plain_text(fitting, value);
    if (problem || checked)
        return problem;
    problem = json_check(value->bytes, value->length);
    return problem ? fit_refuse(fitting, "is not JSON: %s", problem) : NULL;
}

/* The database parses it. All that can be told here is whether a fraction has more digits than it keeps. */
static const char *fit_other(Fitting *fitting, const Column *column, Value *value)
{
    const char *problem = fit_plain_text(fitting, value);
    if (problem || column->type.scale == NO_SCALE)
        return problem;
    int places = -1;
    for (size_t i = 0; i < value->length; i++) {
        char byte = value->bytes[i];
        places = byte == '.' ? 0 : places >= 0 && g_ascii_isdigit(byte) ? places + 1 : -1;
        if (places > column->type.scale && byte != '0')
            return fit_refuse_for_type(fitting, "would be rounded by", column,
                                       "shorten it, or set strict=no");
    }
    return NULL;
}

/* The database passes over commas wherever they stand, and so would read 12,50 as 1250. */
static const char *fit_money(Fitting *fitting, const Column *column, Value *value)
{
    bool negative = value_has_bytes(value) && value->length && *value->bytes == '-';
    const char *problem;
    if (value_has_bytes(value) && value->length > negative && value->bytes[negative] == '$') {
        Value amount = value_slice(VALUE_FIELD, value->bytes + negative + 1, value->length - negative - 1);
        NumberSpelling exported = {.decimal = '.', .thousands = ","};
        if (!number_read(&exported, fitting->batch, fitting->line, &amount, &problem))
            return "is not an amount; write it as $1,234.50, or as a number";
    } else {
        Decimal decimal;
        problem = fit_read_decimal(fitting, value, &decimal);
        if (problem)
            return problem;
    }
    return fit_other(fitting, column, value);
}

static const char *check_elements(Fitting *fitting, const Column *column, const Value *literal)
{
    Column element = *column;
    element.type.array = false;
    element.type_name = NULL;
    Fit *fit = fit_for_type(&element.type);
    /* Inside a literal, numbers are always plain. */
    ValueKind kind = type_is_numeric(element.type.kind) || element.type.money ? VALUE_NUMBER : VALUE_FIELD;
    const char *end = literal->bytes + literal->length;
    const char *at = memchr(literal->bytes, '{', literal->length);
    g_auto(Buffer) text = {0};
    for (ArrayToken token; at && (token = array_next(&at, end, &text)) != ARRAY_END;) {
        Value value = value_slice(kind, text.data, text.length);
        Moment moment;
        if (token != ARRAY_ELEMENT)
            continue;
        g_autofree char *problem = g_strdup(fit(fitting, &element, &value));
        if (!problem && type_is_temporal(element.type.kind) && !moment_parse(text.data, text.length, &moment))
            problem = g_strdup("is not in ISO 8601 form");
        if (problem)
            return fit_refuse(fitting, "has an element that %s", problem);
    }
    return NULL;
}

static const char *fit_array(Fitting *fitting, const Column *column, Value *value)
{
    bool is_json =
        value->kind == VALUE_JSON || (fit_is_text(value) && !json_check(value->bytes, value->length));
    if (is_json && *value->bytes == '[') {
        g_auto(Buffer) literal = {0};
        if (!array_append_from_json(&literal, value->bytes, value->length))
            return "has half of a surrogate pair, which is no character";
        *value = batch_store(fitting->batch, VALUE_TEXT, literal.data, literal.length);
    } else if (!fit_is_text(value) || !memchr(value->bytes, '{', value->length)) {
        return "is not an array; write it as {1,2} or [1,2]";
    }
    const char *problem = fit_plain_text(fitting, value);
    return problem || !fitting->options->strict ? problem : check_elements(fitting, column, value);
}

Fit *fit_for_type(const Type *type)
{
    static Fit *const RULES[] = {
        [TYPE_ANY] = fit_other,       [TYPE_BOOLEAN] = fit_boolean,  [TYPE_INTEGER] = fit_integer,
        [TYPE_DECIMAL] = fit_decimal, [TYPE_REAL] = fit_real,        [TYPE_TEXT] = fit_text,
        [TYPE_BLOB] = fit_blob,       [TYPE_DATE] = fit_time,        [TYPE_TIME] = fit_time,
        [TYPE_TIMESTAMP] = fit_time,  [TYPE_TIMESTAMPTZ] = fit_time, [TYPE_UUID] = fit_uuid,
        [TYPE_JSON] = fit_json,       [TYPE_OTHER] = fit_other};
    return type->array ? fit_array : type->money ? fit_money : RULES[type->kind];
}
