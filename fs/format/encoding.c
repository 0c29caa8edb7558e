#include "format/filters.h"
#include "spoolfs/buffer.h"

enum { BLOCK_BYTES = 64 * 1024 };

typedef struct {
    GIConv iconv;
    char *encoding;
    Buffer waiting; /* input that is not yet converted, such as half a character */
} Converter;

/* Converts what it can of the waiting input. `invalid` tells whether it stopped at something that it cannot.
 */
static size_t convert(Converter *converter, char *to, size_t length, bool *invalid)
{
    Buffer *waiting = &converter->waiting;
    char *from = waiting->data;
    size_t room = length;
    *invalid = false;
    if (!waiting->length)
        return 0;
    size_t result = g_iconv(converter->iconv, &from, &waiting->length, &to, &room);
    *invalid = result == (size_t)-1 && errno == EILSEQ;
    memmove(waiting->data, from, waiting->length);
    return length - room;
}

/* An encoding may hold back a letter that an accent could follow, or have a shift state to leave. */
static size_t flush(Converter *converter, char *to, size_t length)
{
    size_t room = length;
    g_iconv(converter->iconv, NULL, NULL, &to, &room);
    return length - room;
}

static void converter_clear(Converter *converter)
{
    g_iconv_close(converter->iconv);
    g_free(converter->encoding);
    buffer_clear(&converter->waiting);
}

typedef struct {
    ByteSource source;
    ByteSource *encoded;
    Converter converter;
    size_t lines; /* given so far */
} DecodingSource;

static ssize_t read_decoded(ByteSource *source, char *to, size_t length, GError **error)
{
    DecodingSource *self = (DecodingSource *)source;
    Buffer *waiting = &self->converter.waiting;
    bool invalid;
    size_t given;
    while (!(given = convert(&self->converter, to, length, &invalid))) {
        char *room = buffer_reserve(waiting, BLOCK_BYTES);
        ssize_t got = invalid ? 0 : self->encoded->read(self->encoded, room, BLOCK_BYTES, error);
        if (got == 0 && waiting->length) {
            error_set(error, ERROR_DATA,
                      "line %zu: the text is not valid %s; correct encoding=", self->lines + 1,
                      self->converter.encoding);
            return -1;
        }
        if (got <= 0)
            return got ? got : (ssize_t)flush(&self->converter, to, length);
        waiting->length += (size_t)got;
    }
    for (size_t i = 0; i < given; i++)
        self->lines += to[i] == '\n';
    return (ssize_t)given;
}

static void free_source(ByteSource *source)
{
    DecodingSource *self = (DecodingSource *)source;
    byte_source_free(self->encoded);
    converter_clear(&self->converter);
    g_free(self);
}

ByteSource *decoding_source_new(ByteSource *encoded, const char *encoding)
{
    DecodingSource *self = g_new(DecodingSource, 1);
    *self = (DecodingSource){
        {read_decoded, free_source}, encoded, {g_iconv_open("UTF-8", encoding), g_strdup(encoding)}};
    return &self->source;
}

typedef struct {
    ByteSink sink;
    ByteSink *encoded;
    Converter converter;
    char block[BLOCK_BYTES];
} EncodingSink;

static bool write_encoded(ByteSink *sink, const char *bytes, size_t length, GError **error)
{
    EncodingSink *self = (EncodingSink *)sink;
    buffer_append(&self->converter.waiting, bytes, length);
    bool invalid;
    for (size_t size; (size = convert(&self->converter, self->block, BLOCK_BYTES, &invalid));)
        if (!self->encoded->write(self->encoded, self->block, size, error))
            return false;
    if (!invalid)
        return true;
    g_autofree char *text = error_excerpt(self->converter.waiting.data, self->converter.waiting.length);
    return fail(error, ERROR_DATA, "%s has no way to write the first character of %s; leave out encoding=",
                self->converter.encoding, text);
}

static bool finish_sink(ByteSink *sink, GError **error)
{
    EncodingSink *self = (EncodingSink *)sink;
    size_t length = flush(&self->converter, self->block, BLOCK_BYTES);
    return self->encoded->write(self->encoded, self->block, length, error) &&
           self->encoded->finish(self->encoded, error);
}

static void free_sink(ByteSink *sink)
{
    EncodingSink *self = (EncodingSink *)sink;
    byte_sink_free(self->encoded);
    converter_clear(&self->converter);
    g_free(self);
}

ByteSink *encoding_sink_new(ByteSink *encoded, const char *encoding)
{
    EncodingSink *self = g_new0(EncodingSink, 1);
    self->sink = (ByteSink){write_encoded, finish_sink, free_sink};
    self->encoded = encoded;
    self->converter = (Converter){g_iconv_open(encoding, "UTF-8"), g_strdup(encoding)};
    return &self->sink;
}
