/* Whether a query may be saved. */
#pragma once

#include "catalog/source.h"

bool query_check(Source *source, const char *query, Cancel *cancel, GError **error);

/* For a text that is still being written: fails with ERROR_DATA only for what no more text could mend. */
bool query_check_start(Source *source, const char *text, Cancel *cancel, GError **error);
