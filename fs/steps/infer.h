/* Chooses types for columns that have none. It sees every value, and keeps a type only if all survive it. */
#pragma once

#include "spoolfs/database.h"

/* The step's finish gives a type, that the driver can create, to each column of `shape` that is TYPE_ANY. */
RowStep *infer_step_new(Shape *shape, const DatabaseDriver *driver, const Options *options,
                        bool decimal_in_doubt, Notes *notes);
