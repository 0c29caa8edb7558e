/* A growing run of bytes. Unlike GString it lets a formatter reserve room once and then write through a bare
 * pointer, and it keeps slack past its end for scanners that load whole vectors. */
#pragma once

#include <glib.h>
#include <string.h>

/* This many bytes may be read or written past any reservation. */
enum { BUFFER_SLACK = 64 };

typedef struct {
    char *data;
    size_t length;
    size_t capacity; /* without the slack */
} Buffer;

void buffer_grow(Buffer *buffer, size_t more);
void buffer_clear(Buffer *buffer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Buffer, buffer_clear)

/* Makes room for `more` bytes and returns where they go. Follow with buffer_end_at. */
static inline char *buffer_reserve(Buffer *buffer, size_t more)
{
    if (G_UNLIKELY(buffer->capacity - buffer->length <= more))
        buffer_grow(buffer, more);
    return buffer->data + buffer->length;
}

static inline void buffer_end_at(Buffer *buffer, const char *end)
{
    buffer->length = (size_t)(end - buffer->data);
}

static inline void buffer_append(Buffer *buffer, const void *bytes, size_t length)
{
    char *to = buffer_reserve(buffer, length);
    if (length)
        memcpy(to, bytes, length);
    buffer->length += length;
}

static inline void buffer_append_text(Buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

static inline void buffer_append_byte(Buffer *buffer, char byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->length++;
}

/* Copies and returns the end. Short values, which are most, take no call. */
static inline char *put_bytes(char *to, const char *from, size_t length)
{
    if (length > 16) {
        memcpy(to, from, length);
    } else if (length >= 8) {
        memcpy(to, from, 8);
        memcpy(to + length - 8, from + length - 8, 8);
    } else if (length >= 4) {
        memcpy(to, from, 4);
        memcpy(to + length - 4, from + length - 4, 4);
    } else if (length) {
        to[0] = from[0];
        to[length / 2] = from[length / 2];
        to[length - 1] = from[length - 1];
    }
    return to + length;
}

#define PUT_LITERAL(to, text) put_bytes(to, text, sizeof(text) - 1)

/* The same where both sides have slack and do not overlap. Short values take no branch on their length. */
static inline char *put_with_slack(char *to, const char *from, size_t length)
{
    memcpy(to, from, 32);
    if (length > 32 && length <= 64)
        memcpy(to + 32, from + 32, 32);
    else if (length > 64)
        memcpy(to, from, length);
    return to + length;
}
