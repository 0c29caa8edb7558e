/* JSON's syntax. Texts are followed by BUFFER_SLACK readable bytes, and their UTF-8 is checked elsewhere. */
#pragma once

#include <stdbool.h>

#include "spoolfs/buffer.h"

enum { JSON_MAX_DEPTH = 1000 };

static inline const char *json_skip_space(const char *at, const char *end)
{
    while (at < end && G_UNLIKELY((guchar)*at <= ' ') &&
           (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n'))
        at++;
    return at;
}

/* These check what starts at `at` and return its end, or NULL and a problem. */
const char *json_skip_string(const char *at, const char *end, bool *escaped, const char **problem);
const char *json_skip_number(const char *at, const char *end, const char **problem);
const char *json_skip_value(const char *at, const char *end, const char **problem);

/* NULL if the text is one JSON document, and otherwise the problem. */
const char *json_check(const char *text, size_t length);

/* Undoes the escapes of a checked string's inside, into no more bytes than it has. Returns the end, or NULL
 * for half a surrogate pair, which is no character. */
char *json_unescape(char *to, const char *text, size_t length);

void json_append_string(Buffer *out, const char *text, size_t length);

/* The same for any C string; what is not UTF-8 in it is replaced. */
void json_append_text(Buffer *out, const char *text);
char *json_quote(const char *text);

/* For small documents, in C strings that need no slack. */
typedef struct {
    char *key; /* NULL in an array */
    char *json;
} JsonItem;

/* An array of JsonItem, from an object or an array, as `opener` says; or NULL and a problem. */
GArray *json_items(const char *json, char opener, const char **problem);
/* Whether a text is blank, or starts an object whose brackets have yet to close. */
bool json_object_is_open(const char *text);
/* These accept NULL, and give NULL for what is missing or is no string. */
const char *json_member(const GArray *items, const char *key);
char *json_text_of(const char *json);
