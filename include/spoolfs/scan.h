/* Finds bytes of interest sixteen at a time. SSE2 and NEON are part of their platforms, so nothing is
 * detected at run time. Every function may read, but ignores, up to BUFFER_SLACK bytes past its input. */
#pragma once

#include <stdint.h>

#include "spoolfs/buffer.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

typedef signed char Lanes __attribute__((vector_size(16)));

static inline Lanes lanes_load(const char *at)
{
    Lanes lanes;
    memcpy(&lanes, at, sizeof lanes);
    return lanes;
}

/* Bit i is the top bit of lane i, which a comparison sets where it holds. */
static inline unsigned lanes_mask_scalar(Lanes lanes)
{
    unsigned mask = 0;
    for (int i = 0; i < 16; i++)
        mask |= (unsigned)(lanes[i] < 0) << i;
    return mask;
}

static inline unsigned lanes_mask(Lanes lanes)
{
#if defined(__SSE2__)
    return (unsigned)_mm_movemask_epi8((__m128i)lanes);
#elif defined(__aarch64__)
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t bits = vandq_u8(vcltzq_s8((int8x16_t)lanes), weights);
    return vaddv_u8(vget_low_u8(bits)) | (unsigned)vaddv_u8(vget_high_u8(bits)) << 8;
#else
    return lanes_mask_scalar(lanes);
#endif
}

static inline Lanes lanes_equal(Lanes lanes, char byte)
{
    return (Lanes)(lanes == (signed char)byte);
}

/* Visits, in order, each place in a text that holds one of four bytes. */
typedef struct {
    const char *block; /* the 64 bytes that `mask` is about */
    const char *end;
    uint64_t mask; /* the places in it not yet visited */
    char wanted[4];
} Scanner;

static inline void scanner_load(Scanner *scanner)
{
    scanner->mask = 0;
    for (int i = 0; i < 64; i += 16) {
        Lanes lanes = lanes_load(scanner->block + i);
        Lanes hits = lanes_equal(lanes, scanner->wanted[0]) | lanes_equal(lanes, scanner->wanted[1]) |
                     lanes_equal(lanes, scanner->wanted[2]) | lanes_equal(lanes, scanner->wanted[3]);
        scanner->mask |= (uint64_t)lanes_mask(hits) << i;
    }
    if (scanner->end - scanner->block < 64)
        scanner->mask &= (UINT64_C(1) << (scanner->end - scanner->block)) - 1;
}

static inline Scanner scanner_start(const char *at, const char *end, char a, char b, char c, char d)
{
    Scanner scanner = {at, end, 0, {a, b, c, d}};
    if (at < end)
        scanner_load(&scanner);
    return scanner;
}

/* The next place, or the end of the text. */
static inline const char *scanner_next(Scanner *scanner)
{
    while (!scanner->mask) {
        if (scanner->end - scanner->block <= 64)
            return scanner->end;
        scanner->block += 64;
        scanner_load(scanner);
    }
    const char *place = scanner->block + __builtin_ctzll(scanner->mask);
    scanner->mask &= scanner->mask - 1;
    return place;
}

/* The first place that holds one of four bytes, or `end`. For short texts. */
static inline const char *scan_for(const char *at, const char *end, char a, char b, char c, char d)
{
    for (; at < end; at += 16) {
        Lanes lanes = lanes_load(at);
        unsigned mask = lanes_mask(lanes_equal(lanes, a) | lanes_equal(lanes, b) | lanes_equal(lanes, c) |
                                   lanes_equal(lanes, d));
        if (mask)
            return MIN(at + __builtin_ctz(mask), end);
    }
    return end;
}

/* The first quote, backslash or control character, or `end`: what a JSON string cannot hold as it is. */
static inline const char *scan_json_string(const char *at, const char *end)
{
    for (; at < end; at += 16) {
        Lanes lanes = lanes_load(at);
        unsigned mask = lanes_mask(lanes_equal(lanes, '"') | lanes_equal(lanes, '\\') |
                                   lanes_equal(lanes & (signed char)0xe0, 0));
        if (mask)
            return MIN(at + __builtin_ctz(mask), end);
    }
    return end;
}
