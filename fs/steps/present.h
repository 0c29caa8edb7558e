/* Spells exported values as the options ask: decimal marks, date patterns, and text that is safe in a
 * spreadsheet. */
#pragma once

#include "spoolfs/options.h"
#include "spoolfs/rows.h"

/* `as_fields` says that the format writes numbers as text. NULL if there is nothing to change. */
RowStep *present_step_new(const Shape *shape, const Options *options, bool as_fields);
