/* Loads a feed into a table, in one transaction. On failure the table is as it was. */
#pragma once

#include "copy/write.h"

typedef struct {
    const Relation *target;
    const Options *options;
    LoadMode mode;
    Feed *feed;
    Cancel *cancel;
    Notes *notes;
    RejectSink *rejects;
    /* Optional: the fingerprint of the rows as the writer last saw them. A replace fails with ESTALE if they
     * have changed. If they had not, it is brought up to date. */
    uint64_t *seen;
    bool is_partial; /* as in StageTerms */
} LoadRequest;

typedef struct {
    bool empty; /* the feed was an empty file, and nothing was done */
    bool created;
    uint64_t rows;
    uint64_t rejected;
    Changes changes;
} LoadResult;

bool load_table(const LoadRequest *request, LoadResult *result, GError **error);

/* Judges all that can be judged without changing or locking the table. It reads one batch at a time. */
bool load_rehearse(const LoadRequest *request, GError **error);
