/* What an export takes its rows from: one snapshot, in pieces that workers read side by side. */
#pragma once

#include "catalog/source.h"
#include "copy/pump.h"

enum { SUPPLY_MAX_WORKERS = 64 };

typedef struct Supply Supply;
struct Supply {
    const Shape *shape;
    size_t pieces, workers;
    bool holds_nothing; /* no database waits on it, so it may wait for its reader */
    /* Gives the pump its source, its first step and its rules for bad rows, and runs it. */
    bool (*pump)(Supply *self, size_t worker, size_t piece, Pump *pump, GError **error);
    void (*free)(Supply *self);
};

/* The arguments outlive it. */
Supply *table_supply_new(const Relation *relation, const Options *options, Cancel *cancel, Notes *notes,
                         GError **error);
