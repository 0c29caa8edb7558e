/* Moves batches from a source, through steps, into a sink. Helper threads take turns to fetch, and then
 * decode, apply and encode side by side. The calling thread writes, in the source's order, so the first error
 * in the input is the one reported. */
#pragma once

#include "spoolfs/cancel.h"
#include "spoolfs/rows.h"

typedef struct RejectSink RejectSink;
struct RejectSink {
    void (*add)(RejectSink *self, const Reject *reject);
};

enum { PUMP_MAX_STEPS = 4 };

typedef struct {
    RowSource *source;
    RowStep *steps[PUMP_MAX_STEPS]; /* NULLs are passed over */
    RowSink *sink;                  /* optional */
    size_t helpers;                 /* with none, nothing is fetched before the last batch is written */
    Cancel *cancel;
    int64_t max_errors;
    RejectSink *rejects; /* optional */

    uint64_t rows; /* written */
    uint64_t rejected;
} Pump;

/* Runs to the end of the source, and finishes the steps and the sink. */
bool pump_run(Pump *pump, GError **error);

/* As many helpers as pay for one source and one sink. */
size_t pump_usual_helpers(void);

/* Counts an array of Reject against max_errors, and passes them on. For the thread that writes. */
bool pump_set_aside(Pump *pump, GPtrArray *rejects, GError **error);
