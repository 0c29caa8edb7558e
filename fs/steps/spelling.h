/* Numbers and times as people write them, to and from the plain forms that the rest of the engine knows. */
#pragma once

#include <stdatomic.h>

#include "spoolfs/batch.h"
#include "spoolfs/calendar.h"
#include "spoolfs/options.h"
#include "spoolfs/shape.h"

typedef struct {
    char decimal;          /* 0 while the file itself has to show it */
    const char *thousands; /* or NULL */
    bool plain;            /* a point, and no groups */
    /* What the file has shown, where the mark is in doubt. */
    atomic_bool has_decimal_point;
    atomic_bool has_decimal_comma;
    _Atomic uint64_t doubtful_line; /* the first with a number like 1.234; or 0 */
} NumberSpelling;

void number_spelling_init(NumberSpelling *spelling, const Options *options, bool decimal_in_doubt);

/* Rewrites text as a plain number, if it is one in this spelling. Otherwise `problem` may say how it came
 * close. */
bool number_read(NumberSpelling *spelling, Batch *batch, uint64_t line, Value *text, const char **problem);

/* Fails if the file had a number like 1.234, and nothing in it showed that the point is a decimal one. */
bool number_spelling_check(const NumberSpelling *spelling, GError **error);

/* Rewrites a plain number in this spelling. */
Value number_write(const NumberSpelling *spelling, Batch *batch, const char *text, size_t length);

/* The pattern that the options give for this kind of time, or NULL, and the name of its option. */
const char *time_pattern(const Options *options, TypeKind kind);
const char *time_pattern_key(TypeKind kind);

bool time_read_pattern(const char *pattern, const char *text, size_t length, Moment *moment);
Value time_write_pattern(const char *pattern, Batch *batch, const Moment *moment);

typedef enum { TIME_UNREADABLE, TIME_AMBIGUOUS, TIME_CERTAIN } TimeReading;

/* Reads 2021/01/31, 31.01.2021, 1/31/2021 9:30 PM, 31-Jan-2021, January 31, 2021 and the like. */
TimeReading time_read_loosely(const char *text, size_t length, Moment *moment);

static inline bool value_is_padded(const Value *text)
{
    return text->length && (g_ascii_isspace(*text->bytes) || g_ascii_isspace(text->bytes[text->length - 1]));
}

static inline void value_trim(Value *text)
{
    while (text->length && g_ascii_isspace(text->bytes[text->length - 1]))
        text->length--;
    for (; text->length && g_ascii_isspace(*text->bytes); text->length--)
        text->bytes++;
}
