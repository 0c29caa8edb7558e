/* Finds bytes of interest with vector instructions. Every function may read, but ignores, up to BUFFER_SLACK
 * bytes past its input. */
#pragma once

#include <stdbool.h>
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

enum { SCAN_BLOCK = 64, SCAN_AHEAD = 16 };

/* Sets bit i of a block's mask if its byte i is one of the four that are wanted. */
typedef void (*ScanBlocks)(const char *at, size_t blocks, const char *wanted, uint64_t *masks);

/* What a scanner has found ahead of itself. It is apart, so that the scanner can stay in registers. */
typedef struct {
    char wanted[4];
    uint64_t masks[SCAN_AHEAD];
} Lookahead;

/* Visits, in order, each place in a text that holds one of four bytes. */
typedef struct {
    const char *block; /* the bytes that `mask` is about */
    const char *end;
    uint64_t mask; /* the places in it not yet visited */
    size_t next;   /* the following block's place among the masks */
    Lookahead *ahead;
} Scanner;

void lookahead_fill(Lookahead *ahead, const char *at, const char *end);

/* The lookahead has the bytes that are wanted, and outlives the scanner. */
static inline Scanner scanner_start(const char *at, const char *end, Lookahead *ahead)
{
    if (at < end)
        lookahead_fill(ahead, at, end);
    return (Scanner){at, end, at < end ? ahead->masks[0] : 0, 1, ahead};
}

static inline bool scanner_has_next(Scanner *scanner)
{
    while (!scanner->mask) {
        if (scanner->end - scanner->block <= SCAN_BLOCK)
            return false;
        scanner->block += SCAN_BLOCK;
        if (G_UNLIKELY(scanner->next == SCAN_AHEAD)) {
            lookahead_fill(scanner->ahead, scanner->block, scanner->end);
            scanner->next = 0;
        }
        scanner->mask = scanner->ahead->masks[scanner->next++];
    }
    return true;
}

/* These two need a next place. */
static inline const char *scanner_peek(const Scanner *scanner)
{
    return scanner->block + __builtin_ctzll(scanner->mask);
}

static inline void scanner_pass(Scanner *scanner)
{
    scanner->mask &= scanner->mask - 1;
}

/* The next place, or the end of the text. */
static inline const char *scanner_next(Scanner *scanner)
{
    if (!scanner_has_next(scanner))
        return scanner->end;
    const char *place = scanner_peek(scanner);
    scanner_pass(scanner);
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
