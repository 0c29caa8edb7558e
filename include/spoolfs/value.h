/* One cell. Its bytes are a slice of memory that its batch owns, and are not NUL-terminated.
 * BUFFER_SLACK more may be read after them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "spoolfs/buffer.h"

typedef enum {
    VALUE_NULL,
    VALUE_BOOLEAN,     /* integer: 0 or 1 */
    VALUE_INTEGER,     /* integer */
    VALUE_REAL,        /* real */
    VALUE_DATE,        /* integer: see calendar.h for this and the next three */
    VALUE_TIME,        /* integer */
    VALUE_TIMESTAMP,   /* integer */
    VALUE_TIMESTAMPTZ, /* integer, in UTC */
    VALUE_NUMBER,      /* bytes: an exact number in JSON's syntax, or NaN, Infinity or -Infinity */
    VALUE_TEXT,        /* bytes: UTF-8 */
    VALUE_BLOB,        /* bytes */
    VALUE_JSON,        /* bytes: a JSON document */
    VALUE_FIELD,       /* bytes: text from a file that does not say its type; the target column decides */
} ValueKind;

enum {
    /* Its origin marked it as text on purpose: by quotes, or by a storage class. */
    VALUE_MARKED = 1 << 0,
    /* It was in quotes because it holds the delimiter, so they say nothing about its type. */
    VALUE_DELIMITED = 1 << 1,
    /* It is exactly this kind, whatever its column's type would make of it. */
    VALUE_TAGGED = 1 << 2,
};

/* No value is longer: it is PostgreSQL's limit, and just above SQLite's. */
enum { VALUE_MAX_BYTES = 1 << 30 };

typedef struct {
    union {
        int64_t integer;
        double real;
        const char *bytes;
    };
    uint32_t length; /* of bytes */
    uint16_t kind;   /* a ValueKind */
    uint16_t flags;
} Value;

static inline Value value_null(void)
{
    return (Value){.kind = VALUE_NULL};
}

static inline Value value_scalar(ValueKind kind, int64_t integer)
{
    return (Value){.kind = (uint16_t)kind, .integer = integer};
}

static inline Value value_real(double real)
{
    return (Value){.kind = VALUE_REAL, .real = real};
}

static inline Value value_slice(ValueKind kind, const char *bytes, size_t length)
{
    return (Value){.kind = (uint16_t)kind, .bytes = bytes, .length = (uint32_t)length};
}

static inline bool value_has_bytes(const Value *value)
{
    return value->kind >= VALUE_NUMBER;
}

static inline bool value_is(const Value *value, const char *text)
{
    return value->length == strlen(text) && memcmp(value->bytes, text, value->length) == 0;
}

/* The most that the text of a value without bytes can take. */
enum { SCALAR_TEXT_MAX = 48 };

static inline size_t value_text_bound(const Value *value)
{
    if (!value_has_bytes(value))
        return SCALAR_TEXT_MAX;
    return value->kind == VALUE_BLOB ? 2 * (size_t)value->length + 2 : value->length;
}

/* Writes the value's plain text form (nothing for NULL) and returns the end. */
char *value_put_text(char *to, const Value *value);
char *value_to_string(const Value *value);

char *hex_put(char *to, const char *bytes, size_t length);

/* Decodes `length` hex digits, possibly in place. False if they are not that. */
bool hex_decode(char *to, const char *digits, size_t length);

/* Whether the text is the `\x…` form of a blob. */
bool text_spells_blob(const char *text, size_t length);

#define UTF8_BOM "\xef\xbb\xbf"

/* The number of leading bytes that are valid UTF-8. NUL is valid. */
size_t utf8_valid_length(const char *text, size_t length);
