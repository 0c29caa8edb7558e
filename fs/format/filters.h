/* Filters on streams of bytes. Each takes the stream that it wraps. */
#pragma once

#include "spoolfs/bytes.h"

ByteSource *zstd_source_new(ByteSource *compressed);
ByteSink *zstd_sink_new(ByteSink *compressed);

/* To and from UTF-8. The encoding is one that iconv knows. */
ByteSource *decoding_source_new(ByteSource *encoded, const char *encoding);
ByteSink *encoding_sink_new(ByteSink *encoded, const char *encoding);
