/* Streams of bytes. Spools and stores are at their ends, and compression and encodings are filters on them.
 */
#pragma once

#include <sys/types.h>

#include "spoolfs/error.h"

typedef struct ByteSource ByteSource;
struct ByteSource {
    /* Waits for at least one byte. Returns how many it gave, 0 at the true end, or -1. */
    ssize_t (*read)(ByteSource *self, char *to, size_t length, GError **error);
    void (*free)(ByteSource *self);
};

typedef struct ByteSink ByteSink;
struct ByteSink {
    bool (*write)(ByteSink *self, const char *bytes, size_t length, GError **error);
    /* Completes the stream. */
    bool (*finish)(ByteSink *self, GError **error);
    void (*free)(ByteSink *self);
};

/* These accept NULL. */
void byte_source_free(ByteSource *source);
void byte_sink_free(ByteSink *sink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ByteSource, byte_source_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ByteSink, byte_sink_free)

/* Copies to the end of the source, and finishes the sink. */
bool bytes_copy(ByteSource *source, ByteSink *sink, GError **error);
