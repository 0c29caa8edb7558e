/* A sum over rows that depends neither on their order nor on how a database spells their values: 1.50 and 1.5
 * in a numeric column count alike, as do true and 1, and two orders of a JSON object's keys. */
#pragma once

#include <stdatomic.h>

#include "spoolfs/rows.h"

typedef struct {
    _Atomic uint64_t sum;
    _Atomic uint64_t rows;
} Checksum;

/* The columns as both sides must read them: each has the more telling of its two types. `origin` is NULL for
 * a file, whose values for generated columns are then left out. */
Shape *checksum_shape(const Shape *origin, const Shape *target);

/* The shape outlives the step. */
RowStep *checksum_step_new(const Shape *shape, Checksum *checksum);
