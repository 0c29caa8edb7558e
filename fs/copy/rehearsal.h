/* What the files behind load_rehearse share. A rehearsal refuses only what the load would. */
#pragma once

#include "copy/load.h"
#include "spoolfs/checker.h"

typedef struct {
    const LoadRequest *request;
    Table *table;     /* NULL if it is yet to be made */
    Demands *demands; /* or NULL */
    Mapping mapping;
} Rehearsal;

/* A key, and where a row has its values. */
typedef struct {
    const Key *key;
    size_t width;
    size_t *places;
} PlacedKey;

/* rehearsal.c */
bool rehearsal_open(const Rehearsal *rehearsal, Mapping *mapping, GError **error);
/* False if the rows lack one of its columns. The caller frees the places. */
bool key_place(const Key *key, const Shape *shape, PlacedKey *placed);
/* Copies the key's values out of a row. False if one is NULL. */
bool key_take(const PlacedKey *key, const Value *row, Value *values);
/* As in: line 3, column "id": "7". */
char *key_describe(const PlacedKey *key, const Value *values, uint64_t line);

/* row_check.c: finds NULLs and repeated keys, and has the first rows of an append looked up. */
RowSink *row_check_new(const Rehearsal *rehearsal);
/* After the sink has failed. Hashes can agree by chance, so this reads the file again for the first row of a
 * repeat, and sets the error only if there is one. */
void row_check_confirm(RowSink *sink, GError **error);

/* key_lookup.c */
typedef struct {
    const LoadRequest *request;
    GArray *keys;      /* of PlacedKey */
    size_t rows;       /* that have been looked up */
    gint64 time_spent; /* in microseconds */
} KeyLookup;

void key_lookup_init(KeyLookup *lookup, const Rehearsal *rehearsal);
void key_lookup_clear(KeyLookup *lookup);
/* Fails for the first of the batch's first `count` rows whose key exists, or whose parent does not. */
bool key_lookup_check(KeyLookup *lookup, const Batch *batch, size_t count, GError **error);
