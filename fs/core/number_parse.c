#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "spoolfs/digits.h"
#include "spoolfs/number.h"
#include "spoolfs/value.h"

/* Larger exponents are cut to this, which is still beyond every type. */
enum { EXPONENT_LIMIT = 100000000 };

static inline const char *skip_digits(const char *at, const char *end)
{
    while (at < end && (unsigned)(*at - '0') < 10)
        at++;
    return at;
}

static bool parse_exponent(const char *at, const char *end, Decimal *decimal)
{
    bool negative = at < end && *at == '-';
    if (at < end && (*at == '-' || *at == '+'))
        at++;
    if (at == end || skip_digits(at, end) != end)
        return false;
    int64_t exponent = 0;
    for (; at < end; at++)
        exponent = MIN(exponent * 10 + (*at - '0'), EXPONENT_LIMIT);
    decimal->has_exponent = true;
    decimal->exponent = negative ? -exponent : exponent;
    return true;
}

bool decimal_parse(const char *text, size_t length, Decimal *decimal)
{
    const char *end = text + length;
    *decimal = (Decimal){.negative = length && *text == '-', .has_plus = length && *text == '+'};
    decimal->whole = text + (decimal->negative || decimal->has_plus);
    const char *at = skip_digits(decimal->whole, end);
    decimal->whole_length = (size_t)(at - decimal->whole);
    decimal->fraction = at;
    if (at < end && *at == '.') {
        decimal->has_point = true;
        decimal->fraction = at + 1;
        at = skip_digits(at + 1, end);
        decimal->fraction_length = (size_t)(at - decimal->fraction);
    }
    if (!decimal_length(decimal))
        return false;
    return at == end || ((*at | 0x20) == 'e' && parse_exponent(at + 1, end, decimal));
}

DigitSpan decimal_span(const Decimal *decimal)
{
    DigitSpan span = {0, (int64_t)decimal_length(decimal),
                      (int64_t)decimal->whole_length + decimal->exponent};
    while (span.first < span.end && !decimal_digit(decimal, span.first))
        span.first++;
    while (span.first < span.end && !decimal_digit(decimal, span.end - 1))
        span.end--;
    return span;
}

/* The digits at [first, end) as a number. There are at most 19. */
static uint64_t digits_value(const Decimal *decimal, int64_t first, int64_t end)
{
    uint64_t value = 0;
    for (int64_t i = first; i < end; i++)
        value = value * 10 + (uint64_t)decimal_digit(decimal, i);
    return value;
}

static inline bool apply_sign(uint64_t magnitude, bool negative, int64_t *integer)
{
    *integer = (int64_t)(negative ? 0 - magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + negative;
}

bool decimal_to_integer(const Decimal *decimal, int64_t *integer)
{
    DigitSpan span = decimal_span(decimal);
    if (span.first == span.end)
        return apply_sign(0, false, integer);
    if (span.end > span.point || span.point - span.first > 19)
        return false;
    return apply_sign(digits_value(decimal, span.first, span.point), decimal->negative, integer);
}

bool integer_parse(const char *text, size_t length, int64_t *integer)
{
    bool negative = length && *text == '-';
    size_t count = length - negative;
    text += negative;
    if (count - 1 >= 19 || (*text == '0' && length > 1))
        return false;
    uint64_t magnitude = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned digit = (unsigned)(text[i] - '0');
        if (digit > 9)
            return false;
        magnitude = magnitude * 10 + digit;
    }
    return apply_sign(magnitude, negative, integer);
}

bool nonfinite_parse(const char *text, size_t length, double *real)
{
    if (length == 3 && g_ascii_strncasecmp(text, "nan", 3) == 0) {
        *real = NAN;
        return true;
    }
    bool negative = length && *text == '-';
    size_t sign = negative || (length && *text == '+');
    length -= sign;
    *real = negative ? -INFINITY : INFINITY;
    return (length == 3 || length == 8) && g_ascii_strncasecmp(text + sign, "infinity", length) == 0;
}

/* digits / 10^places for places up to 19, correctly rounded. `close` tells whether the result lies within
 * half a unit of the last digit, which is to say that it prints as these digits. */
static double divide_exactly(uint64_t digits, int places, bool *close)
{
    __extension__ typedef unsigned __int128 Wide;
    uint64_t divisor = POWERS_OF_TEN[places];
    /* The quotient gets 63 or 64 bits, and its lowest stands for any remainder, so one rounding is enough. */
    int shift = 63 + __builtin_clzll(digits) - __builtin_clzll(divisor);
    Wide dividend = (Wide)digits << shift;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    double rounded = (double)(quotient | ((Wide)quotient * divisor != dividend));
    if (rounded < 0x1p64) {
        Wide back = (Wide)(uint64_t)rounded * divisor;
        *close = (back > dividend ? back - dividend : dividend - back) < (Wide)1 << shift >> 1;
    }
    union {
        uint64_t bits;
        double real;
    } scale = {(uint64_t)(DBL_MAX_EXP - 1 - shift) << (DBL_MANT_DIG - 1)};
    return rounded * scale.real;
}

bool short_number_to_real(ShortNumber number, double *real)
{
    bool close = number.digits < POWERS_OF_TEN[DBL_DIG];
    double magnitude = close ? (double)(int64_t)number.digits / (double)(int64_t)POWERS_OF_TEN[number.places]
                             : divide_exactly(number.digits, (int)number.places, &close);
    *real = number.negative ? -magnitude : magnitude;
    return close;
}

static double convert_with_library(const Decimal *decimal, DigitSpan span, int bits)
{
    g_autoptr(GString) text = g_string_sized_new(40);
    for (int64_t i = span.first; i < span.end; i++)
        g_string_append_c(text, (char)('0' + decimal_digit(decimal, i)));
    g_string_append_printf(text, "e%" G_GINT64_FORMAT, span.point - span.end);
    return bits == 32 ? (double)strtof(text->str, NULL) : strtod(text->str, NULL);
}

static bool same_digits(const Decimal *decimal, DigitSpan span, const char *text, size_t length)
{
    Decimal other;
    if (!decimal_parse(text, length, &other))
        return false;
    DigitSpan its = decimal_span(&other);
    if (its.end - its.first != span.end - span.first || its.point - its.first != span.point - span.first)
        return false;
    for (int64_t i = 0; i < span.end - span.first; i++)
        if (decimal_digit(decimal, span.first + i) != decimal_digit(&other, its.first + i))
            return false;
    return true;
}

/* At a power of two the shortest form can be one unit above the correctly rounded one, so both are tried. */
static bool prints_as(const Decimal *decimal, DigitSpan span, double real, int bits)
{
    int64_t count = span.end - span.first;
    if (!isfinite(real) || real == 0 || count > 800)
        return false;
    char text[832];
    int length = g_snprintf(text, sizeof text, "%.*e", (int)count - 1, real);
    if (same_digits(decimal, span, text, (size_t)length))
        return true;
    int exponent;
    if (bits == 32)
        return frexp(real, &exponent) == 0.5 && strtof(text, NULL) != (float)real;
    return same_digits(decimal, span, text, (size_t)(real_put(text, real) - text));
}

static bool magnitude_to_real(const Decimal *decimal, int bits, double *real)
{
    static const double POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    DigitSpan span = decimal_span(decimal);
    int64_t count = span.end - span.first;
    int64_t power = span.point - span.end;
    uint64_t digits = count <= 19 ? digits_value(decimal, span.first, span.end) : 0;
    if (!count) {
        *real = 0;
        return true;
    }
    /* With both operands exact, the one operation rounds correctly, and so few digits always come back. */
    if (bits == 32 && count <= FLT_DIG && llabs(power) <= 10) {
        float scale = (float)POWERS[llabs(power)];
        *real = power < 0 ? (float)digits / scale : (float)digits * scale;
        return true;
    }
    if (bits == 64 && count <= DBL_DIG && llabs(power) <= 22) {
        *real = power < 0 ? (double)digits / POWERS[-power] : (double)digits * POWERS[power];
        return true;
    }
    bool close = false;
    if (bits == 64 && count <= 19 && power <= 0 && power >= -19)
        *real = divide_exactly(digits, (int)-power, &close);
    else
        *real = convert_with_library(decimal, span, bits);
    return close || prints_as(decimal, span, *real, bits);
}

bool decimal_to_real(const Decimal *decimal, int bits, double *real)
{
    bool exact = magnitude_to_real(decimal, bits, real);
    if (decimal->negative)
        *real = -*real;
    return exact;
}
