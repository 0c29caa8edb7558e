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

/* A narrow type, and where a row has its value. */
typedef struct {
    const NarrowType *type;
    size_t place;
} PlacedType;

/* rehearsal.c */
bool rehearsal_open(const Rehearsal *rehearsal, Mapping *mapping, GError **error);
/* Whether the load is sure to write this value of a row, and not leave its column to the default. */
bool rehearsal_writes(const Rehearsal *rehearsal, const Value *row, size_t place);
/* False if the rows lack one of its columns. The caller frees the places. */
bool key_place(const Key *key, const Shape *shape, PlacedKey *placed);
/* Copies the key's values out of a row. False if one is NULL. */
bool key_take(const PlacedKey *key, const Value *row, Value *values);
/* As in: line 3, column "id": "7". */
char *key_describe(const PlacedKey *key, const Value *values, uint64_t line);

/* key_form.c: one form for all the spellings of a value that a key by value takes for the same. It may be in
 * the room, and is only good for comparing. */
Value key_form(const Value *value, const Column *column, Buffer *room);

/* label_check.c: holds the values of enums to their labels. */
GArray *label_rules_new(const Rehearsal *rehearsal);
bool label_rules_check(const GArray *rules, const Value *row, uint64_t line, GError **error);

/* row_check.c: finds NULLs, unknown labels and repeated keys, and has the first rows looked up. */
RowSink *row_check_new(const Rehearsal *rehearsal);
/* After the sink has failed. Hashes can agree by chance, so this reads the file again for the first row of a
 * repeat, and sets the error only if there is one. */
void row_check_confirm(RowSink *sink, GError **error);

/* key_lookup.c */
typedef struct {
    const Rehearsal *rehearsal;
    GArray *keys;      /* of PlacedKey */
    GArray *types;     /* of PlacedType */
    size_t rows;       /* that have been looked up */
    gint64 time_spent; /* in microseconds */
} KeyLookup;

void key_lookup_init(KeyLookup *lookup, const Rehearsal *rehearsal);
void key_lookup_clear(KeyLookup *lookup);
/* Fails for the first of the batch's first `count` rows whose key exists, whose parent does not, or that has
 * a value which its type refuses. */
bool key_lookup_check(KeyLookup *lookup, const Batch *batch, size_t count, GError **error);
