/* Every read, write and job is a source of batches, any number of steps, and a sink.
 *
 * Each end has a serial half, which sees batches in order, and a parallel half, which may run on several
 * batches at once and so must leave its own object unchanged. Work belongs in the parallel half. */
#pragma once

#include "spoolfs/batch.h"
#include "spoolfs/shape.h"

typedef enum { FETCH_FAILED, FETCH_END, FETCH_MORE } Fetch;

typedef struct RowSource RowSource;
struct RowSource {
    const Shape *shape;
    const char *unit; /* what a batch's lines count, for messages: "line" or "row" */
    /* Serial: fills an empty batch, with rows or with raw bytes. FETCH_END leaves it empty. */
    Fetch (*fetch)(RowSource *self, Batch *batch, GError **error);
    /* Parallel, optional: turns the raw bytes into rows. On failure the rows before the bad one remain. */
    bool (*decode)(const RowSource *self, Batch *batch, GError **error);
    void (*free)(RowSource *self);
    bool one_at_a_time; /* its unit changes as it goes, so nothing may be fetched ahead */
};

typedef struct RowStep RowStep;
struct RowStep {
    /* Parallel: changes or drops rows in place. */
    bool (*apply)(RowStep *self, Batch *batch, GError **error);
    /* Optional: judges what only the whole input can show. */
    bool (*finish)(RowStep *self, GError **error);
    void (*free)(RowStep *self);
};

/* Which row a database refused, as far as it said. The engine turns this into a line number. */
typedef struct {
    uint64_t row;     /* its position among the rows written, from 1; or 0 */
    char **columns;   /* or else these columns of it... */
    char *values;     /* ...had these values, as text joined by ", " */
    bool repeated;    /* the fault is that two rows have them */
    bool is_of_a_row; /* even if it cannot say which */
} Blame;

typedef struct RowSink RowSink;
struct RowSink {
    /* Parallel, optional: fills batch->encoded. */
    bool (*encode)(const RowSink *self, Batch *batch, GError **error);
    /* Serial. */
    bool (*write)(RowSink *self, Batch *batch, GError **error);
    /* Optional. Rows may still be refused here. A sink that is freed unfinished abandons its work. */
    bool (*finish)(RowSink *self, GError **error);
    void (*free)(RowSink *self);
    Blame blame; /* after a failure */
};

/* Both halves at once. After FETCH_FAILED the batch has the rows before the bad one. */
static inline Fetch rows_fetch_decoded(RowSource *source, Batch *batch, GError **error)
{
    Fetch outcome = source->fetch(source, batch, error);
    if (outcome == FETCH_FAILED)
        batch->rows = 0;
    return outcome != FETCH_MORE || !source->decode || source->decode(source, batch, error) ? outcome
                                                                                            : FETCH_FAILED;
}

/* These accept NULL. */
void row_source_free(RowSource *source);
void row_step_free(RowStep *step);
void row_sink_free(RowSink *sink);
void blame_clear(Blame *blame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowSource, row_source_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowStep, row_step_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowSink, row_sink_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Blame, blame_clear)
