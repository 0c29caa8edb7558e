/* A batch is a Frame and then its packed values. */
#include "copy/batch_spool.h"

#include "copy/packing.h"

typedef struct {
    uint64_t length;
    uint64_t first_line;
} Frame;

typedef struct {
    RowSink sink;
    Spool *spool;
} BatchSink;

static bool encode_batch(G_GNUC_UNUSED const RowSink *sink, Batch *batch, G_GNUC_UNUSED GError **error)
{
    Buffer *out = &batch->encoded;
    Frame frame = {0, batch->rows ? batch->lines[0] : 0};
    buffer_append(out, &frame, sizeof frame);
    for (const Value *value = batch->values; value < batch_row(batch, batch->rows); value++)
        value_pack(out, value);
    frame.length = out->length - sizeof frame;
    memcpy(out->data, &frame, sizeof frame);
    return true;
}

static bool write_batch(RowSink *sink, Batch *batch, GError **error)
{
    return spool_append(((BatchSink *)sink)->spool, batch->encoded.data, batch->encoded.length, error);
}

static void free_sink(RowSink *sink)
{
    g_free(sink);
}

RowSink *batch_spool_sink_new(Spool *spool)
{
    BatchSink *self = g_new(BatchSink, 1);
    *self = (BatchSink){{encode_batch, write_batch, NULL, free_sink}, spool};
    return &self->sink;
}

typedef struct {
    RowSource source;
    const Spool *spool;
    uint64_t offset;
} BatchSource;

static Fetch fetch_batch(RowSource *source, Batch *batch, GError **error)
{
    BatchSource *self = (BatchSource *)source;
    Frame frame;
    if (self->offset == self->spool->length)
        return FETCH_END;
    if (spool_read(self->spool, self->offset, &frame, sizeof frame, error) < 0 ||
        spool_read(self->spool, self->offset + sizeof frame, buffer_reserve(&batch->raw, frame.length),
                   frame.length, error) < 0)
        return FETCH_FAILED;
    batch->raw.length = frame.length;
    batch->first_line = frame.first_line;
    self->offset += sizeof frame + frame.length;
    return FETCH_MORE;
}

static bool decode_batch(G_GNUC_UNUSED const RowSource *source, Batch *batch, G_GNUC_UNUSED GError **error)
{
    for (const char *at = batch->raw.data; at < batch->raw.data + batch->raw.length;) {
        Value *row = batch_next_row(batch);
        for (Value *value = row; value < row + batch->width; value++)
            at = value_unpack(at, value);
        batch_keep_row(batch, batch->first_line + batch->rows);
    }
    return true;
}

static void free_source(RowSource *source)
{
    g_free(source);
}

RowSource *batch_spool_source_new(const Spool *spool, const Shape *shape)
{
    BatchSource *self = g_new(BatchSource, 1);
    *self = (BatchSource){{shape, "row", fetch_batch, decode_batch, free_source}, spool, 0};
    return &self->source;
}
