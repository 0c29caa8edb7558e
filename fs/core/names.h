/* How the names in a file become the names of columns, and find them again. */
#pragma once

#include "spoolfs/options.h"
#include "spoolfs/shape.h"

char *name_restyle(const char *name, NameStyle style);

/* Trims names, and gives an empty or repeated one its position: "column_3", "price_4". */
void names_make_usable(Shape *shape, bool ignore_case, Notes *notes);

/* For each column of `given`, the target's column that it names, or NULL. None is named twice. A name matches
 * exactly, or else by letter case, or else by any renaming that creating a table from `given` could do. */
const Column **names_match(const Shape *given, const Shape *target);

/* The same for one name. */
const Column *name_match(const char *name, const Shape *target);

size_t names_count_matches(const Shape *given, const Shape *target);

/* How many bytes must be added, dropped, changed or swapped to make one the other, in any letter case. */
size_t name_distance(const char *one, const char *other);
