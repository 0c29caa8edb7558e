/* What is judged when a file of rows is opened for writing. */
#pragma once

#include "catalog/place.h"

/* Many writers never hear from close, so what no rows could change is refused at once. */
bool rows_check_access(const Place *place, bool appending, Cancel *cancel, GError **error);
