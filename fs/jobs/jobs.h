/* Starts, watches and cancels runs, for a mount or for `spoolfs run`. */
#pragma once

#include "jobs/history.h"
#include "remote/remote.h"
#include "tree/activity.h"

typedef struct {
    Surroundings around;
    History *history;
    Activity *activity;     /* optional: gets a line for each run */
    const char *job_folder; /* optional: where NAME.job is looked for before the history */
    Cancel stopping;        /* the parent of every run's */

    pthread_mutex_t lock;   /* guards the rest */
    pthread_cond_t changed; /* a thread has ended, a job was saved, or it is stopping */
    size_t threads;
} Jobs;

/* Opens the history, and settles the runs that a crash cut off. */
Jobs *jobs_open(const Surroundings *around, Activity *activity, GError **error);
/* Cancels the runs of this process, and waits for them. */
void jobs_close(Jobs *jobs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Jobs, jobs_close)

/* The keys of a saved job. Fails with ENOENT if there is none. */
Options *jobs_read_definition(Jobs *jobs, const char *name, GError **error);
bool jobs_save(Jobs *jobs, const char *name, const char *text, GError **error);

/* Checks the keys, and starts a run in the background. Gives its id, or 0. */
int64_t jobs_start(Jobs *jobs, const char *name, const Options *keys, bool exclusive, GError **error);
/* Fails with ESRCH if the job is not running. It gives the run a moment to end. */
bool jobs_cancel(Jobs *jobs, const char *name, Cancel *cancel, GError **error);
/* Whether the run has ended, and has sent its notices. */
bool jobs_is_over(Jobs *jobs, int64_t id);
bool jobs_wait(Jobs *jobs, int64_t id, Cancel *cancel, GError **error);

/* From now on, runs saved jobs at their intervals. */
void jobs_schedule(Jobs *jobs);

/* Between the files of this folder. */

/* Runs a function on a thread that takes no signals, and that jobs_close waits for. */
void jobs_spawn(Jobs *jobs, void (*work)(Jobs *jobs, void *argument), void *argument);
bool jobs_check(Jobs *jobs, const char *name, const Options *keys, bool complete, GError **error);
/* The saved jobs that must run before these keys do, in order. Refuses a cycle. */
char **needs_in_order(Jobs *jobs, const char *name, const Options *keys, bool complete, GError **error);
/* Records a run, and starts it in the background. */
int64_t run_launch(Jobs *jobs, const char *name, const char *spec, bool exclusive, GError **error);
/* Records the end of a run, with a last status line and a line in the logs. */
void run_conclude(Jobs *jobs, int64_t id, const char *name, RunState state, const char *message,
                  const char *status);
void run_log(Jobs *jobs, int64_t id, const char *subject, const char *text);
void settle_abandoned_runs(Jobs *jobs);
/* Those too, and asks again about the runs that ended unknown. */
void settle_doubtful_runs(Jobs *jobs);
void send_notices(Jobs *jobs, int64_t id, const Options *keys);
