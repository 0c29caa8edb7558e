/* t.suggest: a pipe that takes a table's text columns apart, as far as a sample shows how. */
#pragma once

#include "catalog/source.h"

/* `from` is the table's path in the mount. */
char *suggest_pipe(const Relation *relation, const char *from, const Options *options, Cancel *cancel,
                   GError **error);
