/* What sources, steps and sinks of rows and of bytes have in common. */
#include "spoolfs/bytes.h"
#include "spoolfs/rows.h"

void row_source_free(RowSource *source)
{
    if (source)
        source->free(source);
}

void row_step_free(RowStep *step)
{
    if (step)
        step->free(step);
}

void blame_clear(Blame *blame)
{
    g_strfreev(blame->columns);
    g_free(blame->values);
    *blame = (Blame){0};
}

void row_sink_free(RowSink *sink)
{
    if (!sink)
        return;
    blame_clear(&sink->blame);
    sink->free(sink);
}

void byte_source_free(ByteSource *source)
{
    if (source)
        source->free(source);
}

void byte_sink_free(ByteSink *sink)
{
    if (sink)
        sink->free(sink);
}

bool bytes_copy(ByteSource *source, ByteSink *sink, GError **error)
{
    g_autofree char *block = g_malloc(BATCH_BYTES);
    ssize_t length;
    while ((length = source->read(source, block, BATCH_BYTES, error)) > 0)
        if (!sink->write(sink, block, (size_t)length, error))
            return false;
    return length == 0 && sink->finish(sink, error);
}
