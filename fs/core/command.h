#pragma once

#include "spoolfs/cancel.h"

/* Runs a program on this machine with this input, and sets `said` to the start of its output and its errors.
 * It is killed after a minute, or soon after a cancel. Without an environment, it gets ours. */
bool command_run(const char *const *words, char **environment, const char *input, Cancel *cancel, char **said,
                 GError **error);
