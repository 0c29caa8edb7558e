/* .jobs: where a mount reports what it has done. */
#pragma once

#include "tree/tree.h"

Provider *jobs_provider_new(Tree *tree);
