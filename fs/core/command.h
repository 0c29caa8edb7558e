#pragma once

#include "spoolfs/cancel.h"

/* Runs a program on this machine with this input, and sets `said` to the start of its output and its errors.
 * It is killed after a minute, or soon after a cancel. */
bool command_run(const char *const *words, const char *input, Cancel *cancel, char **said, GError **error);
