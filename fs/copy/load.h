/* Loads a feed into a table, in one transaction. On failure the table is as it was. */
#pragma once

#include "copy/write.h"

#define APPEND_NEVER_CREATES ">> never creates a table; to create one, use > or cp"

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
    bool is_partial; /* as in StageTerms; such a load makes no table */
} LoadRequest;

typedef struct {
    bool empty; /* the feed was an empty file, and nothing was done */
    bool created;
    uint64_t rows;
    uint64_t rejected;
    Changes changes;
} LoadResult;

bool load_table(const LoadRequest *request, LoadResult *result, GError **error);

/* Fails if the database would refuse the load whatever its rows, and says so soon. It needs no feed. */
bool load_check_access(const LoadRequest *request, GError **error);

/* Judges the rows without changing or locking the table, one batch at a time. `thoroughly` adds what costs
 * time and memory: the table's constraints, and the privileges on each column. */
bool load_rehearse(const LoadRequest *request, bool thoroughly, GError **error);
