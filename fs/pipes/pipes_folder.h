/* .pipes: each NAME.pipe is kept in the state folder, and has its result and its plan beside it. */
#pragma once

#include "transfer/transfer.h"
#include "tree/tree.h"

/* The surroundings outlive the mount. */
Provider *pipes_provider_new(Tree *tree, const Surroundings *around);
