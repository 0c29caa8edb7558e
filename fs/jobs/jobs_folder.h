/* .jobs: the files through which jobs are saved, started and watched, and a mount reports what it has done.
 */
#pragma once

#include "jobs/jobs.h"
#include "tree/tree.h"

Provider *jobs_provider_new(Tree *tree, Jobs *jobs);

/* run_files.c: the files in the folder of a run. */
extern const char *const RUN_FILES[];
Content *run_file_open(Jobs *jobs, int64_t id, const char *name, GError **error);
/* Whether reading it waits for the run. */
bool run_file_waits(const char *name);

/* control_files.c */
Intake *start_intake_new(Jobs *jobs);
Intake *cancel_intake_new(Jobs *jobs);
Intake *definition_intake_new(Jobs *jobs, const char *name, bool appending);

/* Serves .jobs/strategies, and so goes before the provider of .jobs. */
Provider *strategies_provider_new(void);
