/* Writes rows as the text of a file. */
#pragma once

#include "format/format.h"
#include "spoolfs/store.h"

/* Rows into a stream, which it neither finishes nor frees. */
typedef struct {
    RowSink sink;
    const RowWriter *writer;
    ByteSink *bytes;
} FormatSink;

FormatSink format_sink_of(const RowWriter *writer, ByteSink *bytes);
bool format_write_header(const RowWriter *writer, ByteSink *bytes, GError **error);

/* What it points to outlives the sink. */
typedef struct {
    Store *store;
    const char *beside; /* a path in the folder that gets the drafts */
    FileType type;
    const Shape *shape;
    const Options *options; /* split_rows and split_bytes say when to begin another draft */
    GPtrArray *drafts;      /* gets the name of each; the caller publishes or discards them */
} DraftPlan;

/* Rows into drafts in a store, each with its header, and cut only between rows. There is at least one. */
RowSink *draft_sink_new(const DraftPlan *plan);
