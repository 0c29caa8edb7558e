/* One snapshot of a relation, open on one or more connections, and what the options select from it. */
#pragma once

#include "catalog/source.h"

enum { READING_MAX_CONNECTIONS = 64 };

typedef struct {
    Lease leases[READING_MAX_CONNECTIONS];
    Connection *dbs[READING_MAX_CONNECTIONS]; /* those that share the snapshot */
    size_t count;
    Table *table; /* for a query, one without a name */
    Shape *shape;
    SortKey *order;
    GPtrArray *own_matches, *matches; /* those of its options, and all */
    Selection selection;
    GArray *shards; /* NULL when it is read in one piece */
} Reading;

/* The relation and the options outlive it. With `in_shards`, it takes more connections if they are free. */
Reading *reading_begin(const Relation *relation, const Options *options, bool in_shards, Cancel *cancel,
                       Notes *notes, GError **error);

/* The same, in one piece, on a connection that is already in a snapshot, and that stays its owner's. */
Reading *reading_within(Connection *db, const Relation *relation, const Options *options, GError **error);

/* What steps leave to their source. */
typedef struct {
    char **columns;     /* NULL for all */
    GPtrArray *matches; /* of Match */
    int64_t offset, limit;
} Narrowing;

/* The narrowing outlives the reading. */
void reading_narrow(Reading *reading, const Narrowing *narrowing);

/* How many shards the options or its size suggest. */
size_t shards_for(uint64_t estimated_bytes, const Options *options);

/* Gives the connections back. The table and the shape stay. */
void reading_end(Reading *reading);
void reading_free(Reading *reading);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reading, reading_free)

/* Every row and column of a table. */
Selection selection_of_table(const Table *table);
