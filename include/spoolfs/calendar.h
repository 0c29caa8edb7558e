/* Dates and times in the proleptic Gregorian calendar. A date counts days, and a timestamp microseconds, from
 * 2000-01-01, which lets 64 bits span all that PostgreSQL can hold. A time counts microseconds from midnight.
 */
#pragma once

#include "spoolfs/value.h"

#define MOMENT_INFINITY INT64_MAX
#define MOMENT_MINUS_INFINITY INT64_MIN
#define MICROS_PER_SECOND INT64_C(1000000)
#define MICROS_PER_DAY (86400 * MICROS_PER_SECOND)

/* What a piece of text said about a date, a time or both. */
typedef struct {
    bool has_date;
    bool has_time;
    bool has_zone;
    bool too_fine;  /* it had digits other than zero beyond the microsecond */
    int infinite;   /* -1, 0 or 1 */
    int64_t days;   /* since 2000-01-01 */
    int64_t micros; /* since midnight */
    int offset;     /* seconds east of UTC */
} Moment;

/* False if there is no such day. Year 0 is 1 BC. */
bool calendar_days(int64_t year, int month, int day, int64_t *days);
void calendar_date(int64_t days, int64_t *year, int *month, int *day);

/* Accepts ISO 8601 with a space or a T, a BC suffix, and [-]infinity. */
bool moment_parse(const char *text, size_t length, Moment *moment);

/* The same, faster, for only the usual forms: a year of four digits, seconds if there is a time, and no zone
 * but UTC. It may read up to BUFFER_SLACK bytes past the text. */
bool moment_parse_usual(const char *text, size_t length, Moment *moment);

/* Accepts a time of day and a zone, and adds them to the moment. */
bool moment_parse_time(const char *text, size_t length, Moment *moment);

/* Microseconds since 2000-01-01 00:00 UTC. False if out of range. */
bool moment_to_timestamp(const Moment *moment, int64_t *timestamp);

/* The moment that a value of one of the four kinds of time stands for. */
Moment moment_of_value(const Value *value);

/* Writes `2021-01-31 12:00:00[.f][+00]`, or the parts that the moment has, and returns the end. */
char *moment_put(char *to, const Moment *moment);
