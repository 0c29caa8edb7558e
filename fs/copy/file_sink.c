#include "copy/file_sink.h"

static bool encode_rows(const RowSink *sink, Batch *batch, G_GNUC_UNUSED GError **error)
{
    const RowWriter *writer = ((const FormatSink *)sink)->writer;
    writer->encode(writer, batch, &batch->encoded);
    return true;
}

static bool write_rows(RowSink *sink, Batch *batch, GError **error)
{
    ByteSink *bytes = ((FormatSink *)sink)->bytes;
    return bytes->write(bytes, batch->encoded.data, batch->encoded.length, error);
}

FormatSink format_sink_of(const RowWriter *writer, ByteSink *bytes)
{
    return (FormatSink){{encode_rows, write_rows}, writer, bytes};
}

bool format_write_header(const RowWriter *writer, ByteSink *bytes, GError **error)
{
    g_auto(Buffer) header = {0};
    if (writer->begin)
        writer->begin(writer, &header);
    return bytes->write(bytes, header.data, header.length, error);
}

typedef struct {
    FormatSink format; /* its bytes are the open draft's */
    DraftPlan plan;
    RowWriter *writer;
    Buffer header;
    uint64_t rows, length; /* of the open draft */
} DraftSink;

char *part_path(const char *path, size_t number)
{
    FileType type;
    size_t stem;
    file_type_of(path, &type, &stem);
    return g_strdup_printf("%.*s-%05zu%s", (int)stem, path, number, path + stem);
}

static bool end_draft(DraftSink *self, GError **error)
{
    g_autoptr(ByteSink) bytes = g_steal_pointer(&self->format.bytes);
    return !bytes || bytes->finish(bytes, error);
}

static bool begin_draft(DraftSink *self, GError **error)
{
    const DraftPlan *plan = &self->plan;
    g_autofree char *part =
        plan->first_part ? part_path(plan->path, plan->first_part + plan->drafts->len) : NULL;
    ByteSink *file = end_draft(self, error)
                         ? store_write(plan->store, part ? part : plan->path, plan->drafts, error)
                         : NULL;
    if (!file)
        return false;
    ByteSink *bytes = self->format.bytes = file_create_text(file, plan->type, plan->options);
    self->rows = 0;
    self->length = self->header.length;
    return bytes->write(bytes, self->header.data, self->header.length, error);
}

/* NO_COUNT, taken as unsigned, is no limit. */
static bool has_room(const DraftSink *self, size_t rows, size_t length)
{
    const Options *options = self->plan.options;
    return self->rows + rows <= (uint64_t)options->split_rows &&
           self->length + length <= (uint64_t)options->split_bytes;
}

static bool append(DraftSink *self, size_t rows, const Buffer *text, GError **error)
{
    self->rows += rows;
    self->length += text->length;
    return self->format.bytes->write(self->format.bytes, text->data, text->length, error);
}

static bool write_split(RowSink *sink, Batch *batch, GError **error)
{
    DraftSink *self = (DraftSink *)sink;
    if (!self->format.bytes && !begin_draft(self, error))
        return false;
    if (has_room(self, batch->rows, batch->encoded.length))
        return append(self, batch->rows, &batch->encoded, error);
    for (size_t r = 0; r < batch->rows; r++) {
        Batch one = {batch->width, 1, batch_row(batch, r), batch->lines + r};
        batch->encoded.length = 0;
        self->writer->encode(self->writer, &one, &batch->encoded);
        /* A row that is over the limit by itself gets a file of its own. */
        if ((self->rows && !has_room(self, 1, batch->encoded.length) && !begin_draft(self, error)) ||
            !append(self, 1, &batch->encoded, error))
            return false;
    }
    return true;
}

static bool finish_drafts(RowSink *sink, GError **error)
{
    DraftSink *self = (DraftSink *)sink;
    return (self->format.bytes || begin_draft(self, error)) && end_draft(self, error);
}

static void free_sink(RowSink *sink)
{
    DraftSink *self = (DraftSink *)sink;
    byte_sink_free(self->format.bytes);
    self->writer->free(self->writer);
    buffer_clear(&self->header);
    g_free(self);
}

RowSink *draft_sink_new(const DraftPlan *plan)
{
    RowWriter *writer = plan->type.format->open_writer(plan->type.format, plan->shape, plan->options);
    DraftSink *self = g_new(DraftSink, 1);
    *self = (DraftSink){{{encode_rows, write_split, finish_drafts, free_sink}, writer}, *plan, writer};
    if (writer->begin)
        writer->begin(writer, &self->header);
    return &self->format.sink;
}
