#include <math.h>
#include <stdlib.h>

#include "spoolfs/digits.h"
#include "spoolfs/number.h"
#include "spoolfs/value.h"

__extension__ typedef unsigned __int128 Wide;

const uint64_t POWERS_OF_TEN[] = {1U,
                                  10U,
                                  100U,
                                  1000U,
                                  10000U,
                                  100000U,
                                  1000000U,
                                  10000000U,
                                  100000000U,
                                  1000000000U,
                                  10000000000U,
                                  100000000000U,
                                  1000000000000U,
                                  10000000000000U,
                                  100000000000000U,
                                  1000000000000000U,
                                  10000000000000000U,
                                  100000000000000000U,
                                  1000000000000000000U,
                                  10000000000000000000U};

static inline int count_digits(uint64_t number)
{
    /* 1233 / 4096 is just under log10(2). */
    int guess = (64 - __builtin_clzll(number | 1)) * 1233 >> 12;
    return guess + ((number | 1) >= POWERS_OF_TEN[guess]);
}

/* Writes exactly `count` digits. */
static inline char *put_digits(char *to, uint64_t number, int count)
{
    static const char PAIRS[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    int at = count;
    /* Eight at a time make chains of divisions that the processor can overlap. */
    for (; at >= 8; at -= 8, number /= 100000000) {
        uint32_t low = (uint32_t)(number % 100000000), upper = low / 10000, lower = low % 10000;
        memcpy(to + at - 8, &PAIRS[(size_t)(upper / 100) * 2], 2);
        memcpy(to + at - 6, &PAIRS[(size_t)(upper % 100) * 2], 2);
        memcpy(to + at - 4, &PAIRS[(size_t)(lower / 100) * 2], 2);
        memcpy(to + at - 2, &PAIRS[(size_t)(lower % 100) * 2], 2);
    }
    for (; at >= 2; at -= 2, number /= 100)
        memcpy(to + at - 2, PAIRS + number % 100 * 2, 2);
    if (at)
        *to = (char)('0' + number);
    return to + count;
}

char *integer_put(char *to, int64_t integer)
{
    uint64_t magnitude = (uint64_t)integer;
    if (integer < 0) {
        *to++ = '-';
        magnitude = 0 - magnitude;
    }
    return put_digits(to, magnitude, count_digits(magnitude));
}

/* digits * 10^power */
typedef struct {
    uint64_t digits;
    int power;
} Scaled;

/* Prices and measurements have at most four places, and one multiplication finds them. NULL for other
 * numbers. */
static inline char *put_with_few_places(char *to, double real)
{
    if (real >= 1e11)
        return NULL;
    uint64_t digits = (uint64_t)(int64_t)(real * 1e4 + 0.5);
    if ((double)(int64_t)digits / 1e4 != real)
        return NULL;
    uint64_t whole = digits / 10000, fraction = digits % 10000;
    to = put_digits(PUT_LITERAL(put_digits(to, whole, count_digits(whole)), "."), fraction, 4);
    return to - (fraction % 10 == 0) - (fraction % 100 == 0) - (fraction % 1000 == 0);
}

/* Between 2^-14 and 2^52, the interval of numbers that read back as `real` fits in 128 bits when scaled to 18
 * digits. Digits are then dropped for as long as a number of that length lies inside it. */
static bool shortest_by_interval(double real, Scaled *result)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    int magnitude = (int)(bits >> 52) - 1023;
    if (magnitude < -14 || magnitude >= 52)
        return false;
    uint64_t mantissa = (bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
    int places = 17 - (magnitude * 1233 >> 12);
    /* 10^places is 5^places * 2^places, and the twos go into the shift. */
    uint64_t fives = places <= 19 ? POWERS_OF_TEN[places] >> places
                                  : (POWERS_OF_TEN[19] >> 19) * (POWERS_OF_TEN[places - 19] >> (places - 19));
    int shift = 54 - magnitude - places;
    Wide middle = (Wide)(mantissa * 4) * fives;
    Wide gap_below = mantissa == UINT64_C(1) << 52 ? fives : 2 * (Wide)fives;
    /* An end of the interval has more digits than any shortest form, so whether it belongs does not matter.
     */
    uint64_t below = (uint64_t)((middle - gap_below) >> shift);
    uint64_t top = (uint64_t)((middle + 2 * (Wide)fives - 1) >> shift);
    uint64_t digits = (uint64_t)(middle >> shift);
    bool rest_is_zero = (middle & (((Wide)1 << shift) - 1)) == 0;
    unsigned dropped = 0;
    while (top / 10 > below / 10) {
        rest_is_zero &= dropped == 0;
        dropped = (unsigned)(digits % 10);
        digits /= 10;
        top /= 10;
        below /= 10;
        places--;
    }
    bool round_up = dropped > 5 || (dropped == 5 && (!rest_is_zero || digits % 2));
    *result = (Scaled){CLAMP(digits + round_up, below + 1, top), -places};
    return true;
}

static bool reads_back(Scaled scaled, double real)
{
    char text[SCALAR_TEXT_MAX];
    g_snprintf(text, sizeof text, "%" G_GUINT64_FORMAT "e%d", scaled.digits, scaled.power);
    return strtod(text, NULL) == real;
}

static Scaled shortest_by_trial(double real)
{
    /* A normal double that needs fewer than 15 digits shows that by trailing zeros. */
    for (int count = isnormal(real) ? 15 : 1;; count++) {
        char text[SCALAR_TEXT_MAX];
        g_snprintf(text, sizeof text, "%.*e", count - 1, real);
        Scaled scaled = {0, 0};
        const char *at = text;
        for (; *at != 'e'; at++)
            if (g_ascii_isdigit(*at))
                scaled.digits = scaled.digits * 10 + (uint64_t)(*at - '0');
        scaled.power = (int)strtol(at + 1, NULL, 10) - (count - 1);
        if (count == 17 || reads_back(scaled, real))
            return scaled;
        /* Above a power of two the interval is wider, so the next number up may lie in it. */
        scaled.digits++;
        if (reads_back(scaled, real))
            return scaled;
    }
}

static char *put_scientific(char *to, uint64_t digits, int count, int exponent)
{
    char *end = put_digits(to + 1, digits, count);
    to[0] = to[1];
    to[1] = '.';
    end -= count == 1;
    *end++ = 'e';
    *end++ = exponent < 0 ? '-' : '+';
    return put_digits(end, (uint64_t)abs(exponent), abs(exponent) > 99 ? 3 : 2);
}

static char *put_scaled(char *to, Scaled scaled)
{
    for (; scaled.digits % 10 == 0; scaled.digits /= 10)
        scaled.power++;
    int count = count_digits(scaled.digits);
    int point = count + scaled.power;
    if (point < -3 || point > 15)
        return put_scientific(to, scaled.digits, count, point - 1);
    if (scaled.power >= 0)
        return PUT_LITERAL(put_digits(to, scaled.digits * POWERS_OF_TEN[scaled.power], point), ".0");
    if (point <= 0)
        return put_digits(PUT_LITERAL(to, "0."), scaled.digits, -scaled.power);
    char *end = put_digits(to + 1, scaled.digits, count);
    for (int i = 0; i < point; i++)
        to[i] = to[i + 1];
    to[point] = '.';
    return end;
}

char *real_put(char *to, double real)
{
    if (isnan(real))
        return PUT_LITERAL(to, "NaN");
    if (signbit(real))
        *to++ = '-';
    real = fabs(real);
    if (isinf(real))
        return PUT_LITERAL(to, "Infinity");
    char *end = put_with_few_places(to, real);
    if (end)
        return end;
    Scaled scaled;
    if (!shortest_by_interval(real, &scaled))
        scaled = shortest_by_trial(real);
    return put_scaled(to, scaled);
}

char *single_put(char *to, float real)
{
    static const char *const FORMS[] = {"%.6g", "%.7g", "%.8g", "%.9g"};
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    double shortest = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(FORMS) && (!i || (float)shortest != real); i++)
        shortest = g_ascii_strtod(g_ascii_formatd(text, sizeof text, FORMS[i], real), NULL);
    return real_put(to, shortest);
}
