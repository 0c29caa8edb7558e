/* Makes each value what its target column stores, or refuses its row. Every rule about what a column can hold
 * is here, once for all databases; a driver only encodes the result. */
#pragma once

#include "spoolfs/database.h"

typedef struct {
    const Shape *shape; /* the target's columns, in the order of each row */
    const DatabaseDriver *driver;
    const Options *options;
    const char *unit; /* the source's */
    bool decimal_in_doubt;
    Notes *notes;
    const Shape *origin; /* optional: the types that the values come from */
} ConformPlan;

/* Stands in for a database where values are given types on their way to a file. */
extern const DatabaseDriver FILE_VALUES;

/* What the plan points to outlives the step. */
RowStep *conform_step_new(const ConformPlan *plan);
