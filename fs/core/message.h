/* A line of text that one process sends another: a verb, and fields that may hold anything or be NULL. */
#pragma once

#include <stdint.h>

#include "spoolfs/buffer.h"
#include "spoolfs/error.h"

/* Adds fields to the line, of which `kinds` says what each is: t for text, and i for an int64_t. */
void message_add(GString *line, const char *kinds, ...);

/* Adds a whole message, with its line break. */
void message_append(GString *lines, const char *verb, const char *kinds, ...);

typedef struct {
    char **fields; /* the verb first */
    size_t count;
} Message;

Message *message_parse(const char *line, size_t length);
void message_free(Message *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Message, message_free)

/* Parses the next whole line from `*taken` on. When there is none, it drops those taken and gives NULL. */
Message *message_take(Buffer *lines, size_t *taken);

bool message_is(const Message *message, const char *verb);

/* Fields count from 1. One that is missing is NULL, or 0. */
const char *message_text(const Message *message, size_t field);
int64_t message_integer(const Message *message, size_t field);
