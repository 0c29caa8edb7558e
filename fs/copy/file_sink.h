/* Writes rows as the text of a file. */
#pragma once

#include "copy/store.h"
#include "format/format.h"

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
    const char *path;
    size_t first_part; /* the number of the first file, if they are parts of that path; or 0 */
    FileType type;
    const Shape *shape;
    const Options *options; /* split_rows and split_bytes say when to begin another draft */
    GPtrArray *drafts;      /* gets a Shipment for each, which the caller publishes */
} DraftPlan;

/* Rows into drafts in a store, each with its header, and cut only between rows. There is at least one. */
RowSink *draft_sink_new(const DraftPlan *plan);

/* The name of a part of a split file. */
char *part_path(const char *path, size_t number);
