/* Reads digits eight at a time, so that the length of a number costs no branch. What takes a text may read,
 * but ignores, up to BUFFER_SLACK bytes past it. */
#pragma once

#include "spoolfs/scan.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

enum { WORD_DIGITS = 19 }; /* as many as 64 bits always hold */
extern const uint64_t POWERS_OF_TEN[WORD_DIGITS + 1];

/* The first byte is the lowest. */
static inline uint64_t word_load(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return GUINT64_FROM_LE(word);
}

/* Given a digit's value in each byte, puts there the number that it makes with the next. */
static inline uint64_t word_pair_digits(uint64_t word)
{
    return word * 10 + (word >> 8);
}

/* The value of one to eight digits. */
static inline uint64_t few_digits_value(const char *at, size_t count)
{
    uint64_t word = (word_load(at) & EACH_BYTE(0x0f)) << (64 - 8 * count);
    word = word_pair_digits(word) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    return (uint32_t)(word * 10000 + (word >> 32));
}

/* The number that one or more digits make when they follow `value`. */
static inline uint64_t digits_append(uint64_t value, const char *at, size_t count)
{
    for (; count > 8; count -= 8, at += 8)
        value = value * POWERS_OF_TEN[8] + few_digits_value(at, 8);
    return value * POWERS_OF_TEN[count] + few_digits_value(at, count);
}

static inline Lanes lanes_between(Lanes lanes, char low, char high)
{
    return (Lanes)(lanes >= (signed char)low) & (Lanes)(lanes <= (signed char)high);
}

/* Bit i is set if byte i of the next 32 is a digit. */
static inline uint32_t digits_mask(const char *at)
{
    return lanes_mask(lanes_between(lanes_load(at), '0', '9')) |
           lanes_mask(lanes_between(lanes_load(at + 16), '0', '9')) << 16;
}

/* A number as nearly all are written: [-]digits[.digits], with no leading zero, WORD_DIGITS digits at most,
 * and no sign on a zero. */
typedef struct {
    uint64_t digits; /* all of them, without the point */
    unsigned whole;  /* how many stand before the point... */
    unsigned places; /* ...and after it */
    bool negative;
} ShortNumber;

static inline bool short_number_read(const char *text, size_t length, ShortNumber *number)
{
    if (length - 1 > WORD_DIGITS + 1)
        return false;
    bool negative = *text == '-';
    text += negative;
    length -= negative;
    uint32_t others = ~digits_mask(text) | UINT32_MAX << length;
    unsigned whole = (unsigned)__builtin_ctz(others);
    if (whole - 1 >= WORD_DIGITS || ((*text == '0') & (whole > 1)))
        return false;
    *number = (ShortNumber){digits_append(0, text, whole), whole, 0, negative};
    if (whole < length) {
        number->places = (unsigned)length - whole - 1;
        if (text[whole] != '.' || !number->places || length - 1 > WORD_DIGITS ||
            (size_t)__builtin_ctz(others & (others - 1)) != length)
            return false;
        number->digits = digits_append(number->digits, text + whole + 1, number->places);
    }
    return (number->digits != 0) | !negative;
}

/* The nearest double. False unless it is certain to print as these digits. */
bool short_number_to_real(ShortNumber number, double *real);

/* The four bytes that eight hex digits spell, the first lowest. */
static inline uint32_t word_pack_hex(uint64_t word)
{
    word = (word & EACH_BYTE(0x0f)) + 9 * (word >> 6 & EACH_BYTE(1));
    word = (word << 4 | word >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word | word >> 8) & UINT64_C(0x0000ffff0000ffff);
    return (uint32_t)(word | word >> 16);
}
