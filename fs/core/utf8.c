/* GLib's validator goes a byte at a time, and refuses NUL, which SQLite's text may hold. */
#include "core/vectors.h"
#include "spoolfs/digits.h"
#include "spoolfs/value.h"

/* The length of the multi-byte character here, or 0 if it is malformed, overlong or a surrogate. */
static inline size_t character_length(const guchar *at, size_t left)
{
    guchar first = at[0];
    size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    if (first < 0xc2 || first > 0xf4 || left < length)
        return 0;
    guchar lowest = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    guchar highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    bool valid = at[1] >= lowest && at[1] <= highest;
    for (size_t i = 2; i < length; i++)
        valid &= (at[i] & 0xc0) == 0x80;
    return valid ? length : 0;
}

/* Goes on to the first character that starts at `until` or later, or that is not valid. */
static inline size_t check_characters(const char *text, size_t at, size_t until, size_t length)
{
    while (at < until) {
        if (length - at >= sizeof(Lanes)) {
            unsigned high = lanes_mask(lanes_load(text + at));
            at += high ? (size_t)__builtin_ctz(high) : sizeof(Lanes);
            if (!high)
                continue;
        }
        size_t size = (guchar)text[at] < 0x80 ? 1 : character_length((const guchar *)text + at, length - at);
        if (!size)
            break;
        at += size;
    }
    return at;
}

static inline bool is_ascii(const char *text, size_t length)
{
    uint64_t bits = 0;
    if (length < 8) {
        for (size_t at = 0; at < length; at++)
            bits |= (guchar)text[at];
    } else {
        for (size_t at = 0; at + 8 < length; at += 8)
            bits |= word_load(text + at);
        bits |= word_load(text + length - 8);
    }
    return !(bits & EACH_BYTE(0x80));
}

size_t utf8_valid_length(const char *text, size_t length)
{
    enum { LOOK_BACK = 3, WORTH_VECTORS = 96 };
    if (length < WORTH_VECTORS && is_ascii(text, length))
        return length;
    size_t at = 0;
    if (length >= WORTH_VECTORS && (at = check_characters(text, 0, LOOK_BACK, length)) >= LOOK_BACK) {
        at += vectors_in_use->check_utf8(text + at, length - at);
        /* They may have stopped inside a character. */
        do
            at--;
        while (((guchar)text[at] & 0xc0) == 0x80);
    }
    return check_characters(text, at, length, length);
}
