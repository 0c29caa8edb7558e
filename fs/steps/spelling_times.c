#include <time.h>

#include "spoolfs/number.h"
#include "steps/spelling.h"

enum { MAX_TIME_TEXT = 200, MAX_YEAR = 9999 };

const char *time_pattern(const Options *options, TypeKind kind)
{
    return kind == TYPE_DATE          ? options->date_format
           : kind == TYPE_TIMESTAMP   ? options->timestamp_format
           : kind == TYPE_TIMESTAMPTZ ? options->timestamptz_format
                                      : NULL;
}

const char *time_pattern_key(TypeKind kind)
{
    return kind == TYPE_TIMESTAMP     ? "timestamp_format"
           : kind == TYPE_TIMESTAMPTZ ? "timestamptz_format"
                                      : "date_format";
}

/* Where the pattern has this directive, or NULL. */
static const char *find_directive(const char *pattern, char letter)
{
    for (const char *at = pattern; (at = strchr(at, '%')) && at[1]; at += 2)
        if (at[1] == letter)
            return at;
    return NULL;
}

/* Fills in %f, which strftime lacks, and %s, which it would reckon in the local zone. Gives 0 if the text
 * does not fit. */
static size_t put_pattern(char text[MAX_TIME_TEXT], const char *pattern, const Moment *moment)
{
    enum { DAYS_FROM_1970 = 10957 };
    time_t seconds = (moment->days + DAYS_FROM_1970) * 86400 + moment->micros / MICROS_PER_SECOND;
    struct tm parts;
    gmtime_r(&seconds, &parts);
    parts.tm_gmtoff = moment->offset;
    char filled[MAX_TIME_TEXT + SCALAR_TEXT_MAX];
    char *to = filled;
    for (const char *at = pattern; *at; at++) {
        if (to >= filled + MAX_TIME_TEXT)
            return 0;
        char directive = (char)(*at == '%' && at[1] ? *++at : 0);
        if (directive == 'f')
            to += g_snprintf(to, SCALAR_TEXT_MAX, "%06d", (int)(moment->micros % MICROS_PER_SECOND));
        else if (directive == 's')
            to = integer_put(to, seconds - moment->offset);
        else
            to = directive ? put_bytes(to, at - 1, 2) : put_bytes(to, at, 1);
    }
    *to = '\0';
    return strftime(text, MAX_TIME_TEXT, filled, &parts);
}

Value time_write_pattern(const char *pattern, Batch *batch, const Moment *moment)
{
    char text[MAX_TIME_TEXT];
    size_t length = put_pattern(text, pattern, moment);
    return length ? batch_store(batch, VALUE_TEXT, text, length) : value_null();
}

/* strptime has no directive for fractions of a second, so the pattern is applied on either side of %f. */
static const char *apply_pattern(const char *text, const char *pattern, struct tm *parts, Moment *moment)
{
    const char *fraction = find_directive(pattern, 'f');
    if (!fraction)
        return strptime(text, pattern, parts);
    char before[MAX_TIME_TEXT];
    g_strlcpy(before, pattern, MIN((size_t)(fraction - pattern) + 1, sizeof before));
    text = strptime(text, before, parts);
    if (!text || !g_ascii_isdigit(*text))
        return NULL;
    for (int64_t unit = MICROS_PER_SECOND / 10; g_ascii_isdigit(*text); unit /= 10, text++) {
        moment->micros += (*text - '0') * unit;
        moment->too_fine |= !unit && *text != '0';
    }
    return strptime(text, fraction + 2, parts);
}

/* %Z passes over everything up to a space, and so over the offset in GMT+2. */
static bool names_zone(const char *text, const char *zone)
{
    const char *at = strstr(text, zone);
    return at && (at == text || !g_ascii_isalpha(at[-1])) && (!at[strlen(zone)] || at[strlen(zone)] == ' ');
}

/* strptime is lenient: it takes 24 for the year 24, passes over the name of a zone, and finds a month and a
 * day in 111. */
static bool was_guessed(const char *pattern, const char *text, int year, const Moment *moment)
{
    char written[MAX_TIME_TEXT];
    if (year < 1000) {
        g_snprintf(written, sizeof written, "%04d", year);
        if (year < 1 || !strstr(text, written))
            return true;
    }
    if (find_directive(pattern, 'Z') && !moment->has_zone && !names_zone(text, "UTC") &&
        !names_zone(text, "GMT"))
        return true;
    size_t digits = strspn(text, "0123456789");
    return !text[digits] && !find_directive(pattern, 'f') && put_pattern(written, pattern, moment) != digits;
}

bool time_read_pattern(const char *pattern, const char *text, size_t length, Moment *moment)
{
    char terminated[MAX_TIME_TEXT];
    if (length >= sizeof terminated)
        return false;
    *put_bytes(terminated, text, length) = '\0';
    struct tm parts = {.tm_mday = 1, .tm_year = INT_MIN};
    *moment = (Moment){.has_date = true, .has_zone = find_directive(pattern, 'z') != NULL};
    if (apply_pattern(terminated, pattern, &parts, moment) != terminated + length ||
        parts.tm_year == INT_MIN || parts.tm_year > MAX_YEAR - 1900 || parts.tm_sec > 59)
        return false;
    if (find_directive(pattern, 's') && !moment->has_zone) {
        /* strptime has given the local time. */
        time_t seconds = mktime(&parts);
        gmtime_r(&seconds, &parts);
    }
    moment->micros += (parts.tm_hour * 3600 + parts.tm_min * 60 + parts.tm_sec) * MICROS_PER_SECOND;
    moment->has_time = moment->micros || moment->has_zone;
    moment->offset = moment->has_zone ? (int)parts.tm_gmtoff : 0;
    int year = parts.tm_year + 1900;
    return calendar_days(year, parts.tm_mon + 1, parts.tm_mday, &moment->days) &&
           !was_guessed(pattern, terminated, year, moment);
}

/* One of a date's three parts. */
typedef struct {
    int number;
    int digits; /* 0 for the name of a month */
} Part;

static bool read_part(const char **at, const char *end, Part *part)
{
    static const char *const MONTHS[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    const char *start = *at;
    *part = (Part){0};
    for (; *at < end && g_ascii_isdigit(**at) && part->digits < 4; part->digits++)
        part->number = part->number * 10 + *(*at)++ - '0';
    while (!part->digits && *at < end && g_ascii_isalpha(**at))
        (*at)++;
    for (int i = 0; !part->digits && *at - start >= 3 && i < 12; i++)
        if (g_ascii_strncasecmp(start, MONTHS[i], (size_t)(*at - start)) == 0)
            part->number = i + 1;
    return part->number != 0;
}

TimeReading time_read_loosely(const char *text, size_t length, Moment *moment)
{
    const char *end = text + length;
    Part parts[3];
    for (int i = 0; i < 3; i++) {
        if (!read_part(&text, end, &parts[i]))
            return TIME_UNREADABLE;
        const char *before = text;
        while (text < end && *text && strchr(i < 2 ? "-/., " : ", T", *text))
            text++;
        if (text == before && text < end)
            return TIME_UNREADABLE;
    }
    *moment = (Moment){.has_date = true};
    if (text < end && !moment_parse_time(text, (size_t)(end - text), moment))
        return TIME_UNREADABLE;

    bool year_first = parts[0].digits == 4;
    Part year = parts[year_first ? 0 : 2];
    Part month = parts[year_first ? 1 : 0];
    Part day = parts[year_first ? 2 : 1];
    if (!year.digits || (!month.digits && !day.digits))
        return TIME_UNREADABLE;
    bool either_way = !year_first && month.digits && day.digits;
    if (year.digits != 4 ||
        (either_way && month.number <= 12 && day.number <= 12 && month.number != day.number))
        return TIME_AMBIGUOUS;
    bool swap = !day.digits || (either_way && month.number > 12);
    return calendar_days(year.number, swap ? day.number : month.number, swap ? month.number : day.number,
                         &moment->days)
               ? TIME_CERTAIN
               : TIME_UNREADABLE;
}
