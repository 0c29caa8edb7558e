#include <math.h>

#include "format/array.h"
#include "format/json.h"
#include "spoolfs/number.h"
#include "spoolfs/scan.h"
#include "steps/fit.h"

/* PostgreSQL's bounds, which are the widest of any database here. */
enum { MAX_WHOLE_DIGITS = 131072, MAX_FRACTION_DIGITS = 16383, FIRST_DAY = -2451545, LAST_DAY = 2145031948 };

const char *fit_refuse(Fitting *fitting, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(fitting->problem, sizeof fitting->problem, format, arguments);
    va_end(arguments);
    return fitting->problem;
}

static const char *refuse_for_type(Fitting *fitting, const char *problem, const Column *column,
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

static inline bool is_text(const Value *value)
{
    return value->kind == VALUE_FIELD || value->kind == VALUE_TEXT;
}

const char *fit_read_number(Fitting *fitting, Value *value)
{
    const char *problem = NULL;
    if (is_text(value) && number_read(fitting->numbers, fitting->batch, fitting->line, value, &problem))
        return NULL;
    return problem ? problem : "is not a number; correct it, or if it stands for NULL, set null=";
}

/* Takes any value that is a finite number apart. */
static inline const char *read_decimal(Fitting *fitting, Value *value, Decimal *decimal)
{
    if (value->kind == VALUE_INTEGER || value->kind == VALUE_REAL) {
        fit_make_text(fitting->batch, value);
        value->kind = VALUE_NUMBER;
    }
    bool plain = value->kind == VALUE_NUMBER || value->kind == VALUE_JSON ||
                 (is_text(value) && fitting->numbers->plain);
    if (!plain || !decimal_parse(value->bytes, value->length, decimal)) {
        const char *problem = fit_read_number(fitting, value);
        if (problem)
            return problem;
        decimal_parse(value->bytes, value->length, decimal);
    }
    return decimal_has_leading_zero(decimal) && fitting->options->strict ? LEADING_ZEROS : NULL;
}

static inline bool read_nonfinite(const Value *value, double *real)
{
    if (value->kind == VALUE_REAL) {
        *real = value->real;
        return !isfinite(*real);
    }
    return value_has_bytes(value) && value->kind != VALUE_BLOB && value->length &&
           value->bytes[value->length - 1] > '9' && nonfinite_parse(value->bytes, value->length, real);
}

static const char *fit_integer(Fitting *fitting, const Column *column, Value *value)
{
    int64_t integer = value->integer;
    bool simple = value->kind == VALUE_INTEGER || (value_has_bytes(value) && value->kind != VALUE_BLOB &&
                                                   integer_parse(value->bytes, value->length, &integer));
    bool in_range = true;
    if (G_UNLIKELY(!simple)) {
        Decimal decimal;
        const char *problem = read_decimal(fitting, value, &decimal);
        if (problem)
            return problem;
        DigitSpan span = decimal_span(&decimal);
        in_range = decimal_to_integer(&decimal, &integer);
        if (!in_range && span.end > span.point) {
            double real;
            decimal_to_real(&decimal, 64, &real);
            if (fitting->options->strict)
                return "is not a whole number; make the column numeric, or set strict=no to round";
            in_range = fabs(real) < 0x1p53;
            integer = in_range ? llround(real) : 0;
        }
    }
    int bits = column->type.bits;
    if (!in_range ||
        (bits < 64 && (integer < -(INT64_C(1) << (bits - 1)) || integer >= INT64_C(1) << (bits - 1))))
        return refuse_for_type(fitting, "is out of range for", column, "widen the column");
    *value = value_scalar(VALUE_INTEGER, integer);
    return NULL;
}

static const char *fit_decimal(Fitting *fitting, const Column *column, Value *value)
{
    double real;
    if (read_nonfinite(value, &real)) {
        *value = value_real(real);
        fit_make_text(fitting->batch, value);
        value->kind = VALUE_NUMBER;
        return NULL;
    }
    Decimal decimal;
    const char *problem = read_decimal(fitting, value, &decimal);
    if (problem)
        return problem;
    const Type *type = &column->type;
    DigitSpan span = decimal_span(&decimal);
    bool zero = span.first == span.end;
    if ((!zero && span.point - span.first > (type->size ? type->size - type->scale : MAX_WHOLE_DIGITS)) ||
        (int64_t)decimal.fraction_length - decimal.exponent > MAX_FRACTION_DIGITS)
        return refuse_for_type(fitting, "has too many digits for", column, "widen the column");
    if (!zero && type->size && span.end - span.point > type->scale && fitting->options->strict)
        return refuse_for_type(fitting, "would be rounded by", column, "widen the column, or set strict=no");
    value->kind = VALUE_NUMBER;
    return NULL;
}

const char *fit_real_of(Fitting *fitting, int bits, Value *value)
{
    double real = 0;
    if (read_nonfinite(value, &real) ||
        (value->kind == VALUE_REAL && (bits == 64 || (double)(float)real == real))) {
        if (isnan(real) && !fitting->driver->real_holds_nan && fitting->options->strict)
            return "would become NULL, as this database has no NaN; make the column text, or set strict=no";
        *value = value_real(real);
        return NULL;
    }
    Decimal decimal;
    const char *problem = read_decimal(fitting, value, &decimal);
    if (problem)
        return problem;
    if (!decimal_to_real(&decimal, bits, &real) && (fitting->options->strict || isinf(real)))
        return fit_refuse(
            fitting,
            "would be rounded by a %d-bit float; use a column that keeps every digit, or set strict=no",
            bits);
    *value = value_real(real);
    return NULL;
}

static const char *fit_real(Fitting *fitting, const Column *column, Value *value)
{
    return fit_real_of(fitting, column->type.bits, value);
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
    if (!is_text(value))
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
        return refuse_for_type(fitting, "is too long for", column, "widen the column");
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
    if (!is_text(value) || (value->flags & VALUE_TAGGED))
        return "is not binary; write it as \\x and pairs of hex digits";
    return fit_decode_blob(fitting->batch, value);
}

static char find_date_mark(const Value *text)
{
    const char *end = text->bytes + text->length;
    const char *mark = scan_for(text->bytes, end, '/', '.', '-', '/');
    return (char)(mark < end ? *mark : '/');
}

const char *fit_read_moment(Fitting *fitting, TypeKind kind, const Value *value, Moment *moment)
{
    if (value->kind >= VALUE_DATE && value->kind <= VALUE_TIMESTAMPTZ) {
        *moment = moment_of_value(value);
        return NULL;
    }
    const Options *options = fitting->options;
    const char *pattern = time_pattern(options, kind);
    TimeReading reading = TIME_UNREADABLE;
    if (is_text(value) || value->kind == VALUE_NUMBER || (pattern && value->kind == VALUE_INTEGER)) {
        Value text = *value;
        fit_make_text(fitting->batch, &text);
        value_trim(&text);
        if ((pattern && time_read_pattern(pattern, text.bytes, text.length, moment)) ||
            moment_parse(text.bytes, text.length, moment) ||
            (options->date_format &&
             time_read_pattern(options->date_format, text.bytes, text.length, moment)))
            return NULL;
        if (!pattern)
            reading = time_read_loosely(text.bytes, text.length, moment);
    }
    const char *key = time_pattern_key(kind);
    const char *clock = kind == TYPE_DATE ? "" : " %H:%M:%S";
    if (reading == TIME_CERTAIN)
        return NULL;
    if (reading == TIME_AMBIGUOUS)
        return fit_refuse(fitting, "could be more than one date; say which, as in %s=%%d%c%%m%c%%Y%s%s", key,
                          find_date_mark(value), find_date_mark(value), clock,
                          *clock ? " (or date_format, for dates alone)" : "");
    if (pattern)
        return fit_refuse(fitting, "does not match %s=%.80s", key, pattern);
    if (kind == TYPE_TIME)
        return "is not a time of day; write it as 23:59:00";
    return fit_refuse(fitting, "is not a valid date; write it as 2021-01-31%s, or set %s",
                      *clock ? " 23:59:00" : "", key);
}

static bool is_too_fine(const Moment *moment, int scale)
{
    int64_t unit = 1;
    for (int digits = scale; scale != NO_SCALE && digits < 6; digits++)
        unit *= 10;
    return moment->too_fine || (unit > 1 && moment->micros % unit);
}

/* A date with a zero in it, or a time that is a duration. It loses the +00 that it may have been given. */
static bool take_odd_time(Value *value)
{
    g_autofree char *text = value_to_string(value);
    if (!is_text(value) ||
        !g_regex_match_simple(
            "^((\\d{4}-(00-\\d\\d|\\d\\d-00))( [\\d:.]+(\\+00)?)?|-?\\d{2,3}:\\d\\d:\\d\\d(\\.\\d+)?)\\z",
            text, G_REGEX_RAW, 0))
        return false;
    *value = value_slice(VALUE_FIELD, value->bytes, strcspn(text, "+"));
    return true;
}

static const char *fit_time(Fitting *fitting, const Column *column, Value *value)
{
    TypeKind kind = column->type.kind;
    Moment moment = {0};
    const char *problem = fit_read_moment(fitting, kind, value, &moment);
    if (problem)
        return fitting->driver->has_odd_times && take_odd_time(value) ? NULL : problem;
    if (moment.has_date == (kind == TYPE_TIME))
        return refuse_for_type(fitting, "is not a", column, "correct it");
    if (moment.offset && kind != TYPE_TIMESTAMPTZ)
        return refuse_for_type(fitting, "would lose its time zone in", column,
                               "use timestamptz, or set strict=no");
    if (kind == TYPE_DATE ? moment.micros || moment.too_fine : is_too_fine(&moment, column->type.scale))
        return refuse_for_type(fitting, "is more precise than", column,
                               "change the column, or set strict=no");
    int64_t result = kind == TYPE_DATE && !moment.infinite ? moment.days : moment.micros;
    if (moment.days < FIRST_DAY || moment.days > LAST_DAY ||
        ((kind >= TYPE_TIMESTAMP || moment.infinite) && !moment_to_timestamp(&moment, &result)))
        return refuse_for_type(fitting, "is out of range for", column, "correct it");
    *value = value_scalar((ValueKind)(VALUE_DATE + (kind - TYPE_DATE)), result);
    return NULL;
}

static const char *fit_uuid(Fitting *fitting, G_GNUC_UNUSED const Column *column, Value *value)
{
    const char *problem = "is not a UUID; write 32 hex digits, as in 123e4567-e89b-12d3-a456-426614174000";
    if (!is_text(value))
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
            return refuse_for_type(fitting, "would be rounded by", column, "shorten it, or set strict=no");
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
        problem = read_decimal(fitting, value, &decimal);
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
    bool is_json = value->kind == VALUE_JSON || (is_text(value) && !json_check(value->bytes, value->length));
    if (is_json && *value->bytes == '[') {
        g_auto(Buffer) literal = {0};
        if (!array_append_from_json(&literal, value->bytes, value->length))
            return "has half of a surrogate pair, which is no character";
        *value = batch_store(fitting->batch, VALUE_TEXT, literal.data, literal.length);
    } else if (!is_text(value) || !memchr(value->bytes, '{', value->length)) {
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
