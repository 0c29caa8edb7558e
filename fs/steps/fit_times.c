/* The rules for columns of dates and times. */
#include "spoolfs/scan.h"
#include "steps/fit.h"

/* PostgreSQL's bounds, which are the widest of any database here. */
enum { FIRST_DAY = -2451545, LAST_DAY = 2145031948 };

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
    if (fit_is_text(value) || value->kind == VALUE_NUMBER || (pattern && value->kind == VALUE_INTEGER)) {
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
    if (!fit_is_text(value) ||
        !g_regex_match_simple(
            "^((\\d{4}-(00-\\d\\d|\\d\\d-00))( [\\d:.]+(\\+00)?)?|-?\\d{2,3}:\\d\\d:\\d\\d(\\.\\d+)?)\\z",
            text, G_REGEX_RAW, 0))
        return false;
    *value = value_slice(VALUE_FIELD, value->bytes, strcspn(text, "+"));
    return true;
}

const char *fit_time(Fitting *fitting, const Column *column, Value *value)
{
    TypeKind kind = column->type.kind;
    Moment moment = {0};
    const char *problem = fit_read_moment(fitting, kind, value, &moment);
    if (problem)
        return fitting->driver->has_odd_times && take_odd_time(value) ? NULL : problem;
    if (moment.has_date == (kind == TYPE_TIME))
        return fit_refuse_for_type(fitting, "is not a", column, "correct it");
    if (moment.offset && kind != TYPE_TIMESTAMPTZ)
        return fit_refuse_for_type(fitting, "would lose its time zone in", column,
                                   "use timestamptz, or set strict=no");
    if (kind == TYPE_DATE ? moment.micros || moment.too_fine : is_too_fine(&moment, column->type.scale))
        return fit_refuse_for_type(fitting, "is more precise than", column,
                                   "change the column, or set strict=no");
    int64_t result = kind == TYPE_DATE && !moment.infinite ? moment.days : moment.micros;
    if (moment.days < FIRST_DAY || moment.days > LAST_DAY ||
        ((kind >= TYPE_TIMESTAMP || moment.infinite) && !moment_to_timestamp(&moment, &result)))
        return fit_refuse_for_type(fitting, "is out of range for", column, "correct it");
    *value = value_scalar((ValueKind)(VALUE_DATE + (kind - TYPE_DATE)), result);
    return NULL;
}
