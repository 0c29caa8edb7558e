/* The bytes of writes that were refused, which their writers may have no other copy of. They are files in the
 * state folder, for its owner alone. */
#pragma once

#include "copy/spool.h"

typedef struct Refused Refused;

/* Keeps what the spool has, and adds to the error where that is, or why it is not kept. NULL then. */
Refused *refused_keep(const char *state_folder, const char *name, const Spool *spool, bool is_whole,
                      GError **error);

/* For a writer that goes on after the refusal. These accept NULL. */
void refused_add(Refused *refused, pid_t thread, uint64_t offset, bool appending, const char *bytes,
                 size_t length);
void refused_free(Refused *refused);

/* Removes those that are too old, or too many. Says whether there were any at all. */
bool refused_prune(const char *state_folder);
