/* What a job may be called. */
#pragma once

#include "spoolfs/error.h"

#define STRATEGIES_FOLDER "strategies"

bool job_name_check(const char *name, GError **error);
