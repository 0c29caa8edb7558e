/* Tells whether a table's rows have changed between two reads of it. It does not depend on their order, and
 * is no defence against someone who wants two tables to look alike. */
#pragma once

#include <stdatomic.h>

#include "spoolfs/rows.h"

/* Cursors store these in their marks, so the sum must stay as it is. */
uint64_t fingerprint_of_row(const Value *row, size_t width);

/* Adds the rows that pass to `sum`. */
RowStep *fingerprint_step_new(_Atomic uint64_t *sum);
