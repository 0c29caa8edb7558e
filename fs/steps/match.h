/* find=COLUMN:VALUE. */
#pragma once

#include "spoolfs/database.h"

/* Fails for a value that the column could not hold. */
Match *match_parse(const char *pair, const Shape *shape, GError **error);
void match_free(Match *match);

/* A database finds at least the rows for which this holds. */
bool match_holds(const Match *match, const Value *value, const Column *column, Buffer *scratch);
