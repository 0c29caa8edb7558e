/* Pipes, for those who show them or send them along. A pipe is a job's `from` with its keys and its steps, so
 * it is read by a transfer that has no target. */
#pragma once

#include "copy/supply.h"
#include "format/format.h"
#include "transfer/transfer.h"

#define PIPES_FOLDER ".pipes"
#define PIPE_EXTENSION ".pipe"
#define PLAN_EXTENSION ".plan"

/* Where the state folder has the pipes. */
#define STORED_PIPES "pipes"

/* pipe_files.c */
/* NAME, from NAME.pipe, NAME.plan, NAME.csv and the like; or NULL. */
char *pipe_name_of_file(const char *file);
char *pipe_stored_path(const Surroundings *around, const char *name);

/* Adds every `from` that the keys lead to, through pipes and steps, to an array of strings. Refuses a cycle.
 */
bool pipes_list_origins(const Surroundings *around, const Options *keys, GPtrArray *origins, GError **error);
/* The name of the saved pipe that such an origin is; or NULL. */
char *pipe_named_by(const Surroundings *around, const char *origin);

/* pipe_reads.c: the keys have a `from`, and these outlive what is returned. */
Supply *pipe_supply_new(const Surroundings *around, const Options *keys, FileType type, RejectSink *rejects,
                        Cancel *cancel, Notes *notes, GError **error);
char *pipe_describe(const Surroundings *around, const Options *keys, Cancel *cancel, GError **error);
/* Its columns and key; or NULL if they are a file's, and have no types. */
Table *pipe_define(const Surroundings *around, const Options *keys, Cancel *cancel);
/* Runs it on the first rows of its sources. */
bool pipe_try(const Surroundings *around, const Options *keys, Cancel *cancel, GError **error);

/* pipe_start.c: for a draft that is still being written. Fails only for what no more lines could mend. */
bool pipe_check_start(const Surroundings *around, const Options *keys, Cancel *cancel, GError **error);
