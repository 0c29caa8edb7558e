/* Exact conversions between numbers and their text. They ignore the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A decimal number taken apart. The slices point into the parsed text. */
typedef struct {
    bool negative;
    bool has_plus;
    bool has_point;
    bool has_exponent;
    const char *whole; /* the digits before the point, as written */
    size_t whole_length;
    const char *fraction; /* the digits after it */
    size_t fraction_length;
    int64_t exponent;
} Decimal;

/* Accepts [+-]digits[.digits][e[+-]digits], with digits on at least one side of the point. */
bool decimal_parse(const char *text, size_t length, Decimal *decimal);

static inline size_t decimal_length(const Decimal *decimal)
{
    return decimal->whole_length + decimal->fraction_length;
}

/* The digit at a position among those written, and 0 outside them. */
static inline int decimal_digit(const Decimal *decimal, int64_t position)
{
    if (position < 0 || (size_t)position >= decimal_length(decimal))
        return 0;
    size_t at = (size_t)position;
    return (at < decimal->whole_length ? decimal->whole[at] : decimal->fraction[at - decimal->whole_length]) -
           '0';
}

static inline bool decimal_has_leading_zero(const Decimal *decimal)
{
    return decimal->whole_length > 1 && decimal->whole[0] == '0';
}

/* The digits that matter: positions [first, end) hold them, and the point stands before position `point`. */
typedef struct {
    int64_t first;
    int64_t end; /* equals first for zero */
    int64_t point;
} DigitSpan;

DigitSpan decimal_span(const Decimal *decimal);

/* False if it has a fraction or does not fit. */
bool decimal_to_integer(const Decimal *decimal, int64_t *integer);

/* Gives the nearest float of 32 or 64 bits. True if that float, printed, gives these digits back. */
bool decimal_to_real(const Decimal *decimal, int bits, double *real);

/* Accepts only what integer_put writes. */
bool integer_parse(const char *text, size_t length, int64_t *integer);

/* Accepts NaN, Infinity and Inf, in any letter case, the last two with a sign. */
bool nonfinite_parse(const char *text, size_t length, double *real);

/* These write at most SCALAR_TEXT_MAX bytes and return the end. */
char *integer_put(char *to, int64_t integer);

/* The shortest text that reads back equal. It always has a point or an exponent, so it stays a real. */
char *real_put(char *to, double real);
/* The same for a float of 32 bits, which is finite. */
char *single_put(char *to, float real);
