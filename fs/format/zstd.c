/* A file is written as one frame with a checksum, so that no truncation of it is a valid file. zstd's own
 * workers compress it, and cut it at fixed offsets: the bytes do not depend on how many there are. */
#include <zstd.h>
#include <zstd_errors.h>

#include "format/filters.h"

enum { BLOCK_BYTES = 128 * 1024, JOB_BYTES = 1024 * 1024, MAX_WORKERS = 8, MAX_WINDOW_LOG = 27 };

typedef struct {
    ByteSource source;
    ByteSource *compressed;
    ZSTD_DCtx *context;
    ZSTD_inBuffer input;
    bool inside_frame;
    bool has_more_output; /* the last call filled its buffer */
    char block[BLOCK_BYTES];
} ZstdSource;

static void explain(size_t code, GError **error)
{
    if (ZSTD_getErrorCode(code) == ZSTD_error_frameParameter_windowTooLarge)
        error_set(error, ERROR_DATA,
                  "the zstd window is over 128 MiB; compress the file again without --long");
    else
        error_set(error, ERROR_DATA, "the file is not valid zstd (%s); check it with zstd -t",
                  ZSTD_getErrorName(code));
}

static ssize_t read_text(ByteSource *source, char *to, size_t length, GError **error)
{
    ZstdSource *self = (ZstdSource *)source;
    ZSTD_outBuffer output = {to, length, 0};
    while (!output.pos) {
        if (self->input.pos == self->input.size && !self->has_more_output) {
            ssize_t got = self->compressed->read(self->compressed, self->block, BLOCK_BYTES, error);
            if (got == 0 && self->inside_frame) {
                error_set(error, ERROR_DATA, "the zstd data is truncated; copy the whole file again");
                return -1;
            }
            if (got <= 0)
                return got;
            self->input = (ZSTD_inBuffer){self->block, (size_t)got, 0};
        }
        size_t result = ZSTD_decompressStream(self->context, &output, &self->input);
        if (ZSTD_isError(result)) {
            explain(result, error);
            return -1;
        }
        self->inside_frame = result != 0;
        self->has_more_output = self->inside_frame && output.pos == output.size;
    }
    return (ssize_t)output.pos;
}

static void free_source(ByteSource *source)
{
    ZstdSource *self = (ZstdSource *)source;
    byte_source_free(self->compressed);
    ZSTD_freeDCtx(self->context);
    g_free(self);
}

ByteSource *zstd_source_new(ByteSource *compressed)
{
    ZstdSource *self = g_new0(ZstdSource, 1);
    self->source = (ByteSource){read_text, free_source};
    self->compressed = compressed;
    self->context = ZSTD_createDCtx();
    ZSTD_DCtx_setParameter(self->context, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    return &self->source;
}

typedef struct {
    ByteSink sink;
    ByteSink *compressed;
    ZSTD_CCtx *context;
    char block[BLOCK_BYTES];
} ZstdSink;

static bool compress(ZstdSink *self, ZSTD_inBuffer input, ZSTD_EndDirective directive, GError **error)
{
    size_t left;
    do {
        ZSTD_outBuffer output = {self->block, BLOCK_BYTES, 0};
        left = ZSTD_compressStream2(self->context, &output, &input, directive);
        if (ZSTD_isError(left))
            return fail(error, EIO, "cannot compress: %s", ZSTD_getErrorName(left));
        if (output.pos && !self->compressed->write(self->compressed, self->block, output.pos, error))
            return false;
    } while (directive == ZSTD_e_end ? left != 0 : input.pos < input.size);
    return true;
}

static bool write_text(ByteSink *sink, const char *bytes, size_t length, GError **error)
{
    return compress((ZstdSink *)sink, (ZSTD_inBuffer){bytes, length, 0}, ZSTD_e_continue, error);
}

static bool finish_sink(ByteSink *sink, GError **error)
{
    ZstdSink *self = (ZstdSink *)sink;
    return compress(self, (ZSTD_inBuffer){"", 0, 0}, ZSTD_e_end, error) &&
           self->compressed->finish(self->compressed, error);
}

static void free_sink(ByteSink *sink)
{
    ZstdSink *self = (ZstdSink *)sink;
    byte_sink_free(self->compressed);
    ZSTD_freeCCtx(self->context);
    g_free(self);
}

ByteSink *zstd_sink_new(ByteSink *compressed)
{
    ZstdSink *self = g_new0(ZstdSink, 1);
    self->sink = (ByteSink){write_text, finish_sink, free_sink};
    self->compressed = compressed;
    self->context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(self->context, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(self->context, ZSTD_c_nbWorkers, (int)MIN(g_get_num_processors(), MAX_WORKERS));
    ZSTD_CCtx_setParameter(self->context, ZSTD_c_jobSize, JOB_BYTES);
    return &self->sink;
}
