/* A quick hash for noticing accidents. It is no defence against someone who wants two tables to look alike.
 */
#pragma once

#include <stdint.h>

#include "spoolfs/buffer.h"

/* Each of its three steps can be undone, so a change to one word always changes the state. */
static inline uint64_t hash_word(uint64_t state, uint64_t word)
{
    state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return state ^ (state >> 29);
}

/* Reads up to seven bytes past the end. */
static inline uint64_t hash_bytes(uint64_t state, const char *bytes, size_t length)
{
    state = hash_word(state, length);
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word;
        memcpy(&word, bytes + at, 8);
        size_t beyond = length - at < 8 ? 8 - (length - at) : 0;
        state = hash_word(state, GUINT64_FROM_LE(word) << 8 * beyond);
    }
    return state;
}

/* Spreads the last word through the state, so that hashes can be added up. */
static inline uint64_t hash_finish(uint64_t state)
{
    return hash_word(hash_word(state, 0), 0);
}
