/* For a client library whose calls block: a thread that breaks the call off once its work is cancelled. */
#pragma once

#include "spoolfs/cancel.h"

typedef struct Watch Watch;

Watch *watch_new(void (*interrupt)(void *context), void *context);
void watch_free(Watch *watch);

/* Around a call. After the second, no interrupt is under way or will come. */
Watch *watch_begin(Watch *watch, Cancel *cancel);
void watch_end(Watch **watch);

/* Watches until the end of the enclosing block. */
/* NOLINTBEGIN(bugprone-macro-parentheses): this is a declaration */
#define WATCH(watch, cancel)                                                                                 \
    G_GNUC_UNUSED __attribute__((cleanup(watch_end))) Watch *watching = watch_begin(watch, cancel)
/* NOLINTEND(bugprone-macro-parentheses) */
