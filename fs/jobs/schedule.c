/* Starts saved jobs at their intervals. With none due, its thread sleeps. */
#include "jobs/jobs.h"

/* A job that is overdue because it is still running is looked at this often. */
enum { LEAST_WAIT_MS = 100 };

static void start_due_jobs(Jobs *jobs)
{
    g_auto(GStrv) due = definitions_due(jobs->history);
    if (*due)
        settle_abandoned_runs(jobs);
    /* The run checks its own keys, so that a fault is reported once for each interval. */
    for (char **name = due; *name; name++) {
        g_autofree char *spec = definition_find(jobs->history, *name);
        if (spec)
            run_launch(jobs, *name, spec, true, NULL);
    }
}

/* False once it is time to stop. */
static bool sleep_until_due(Jobs *jobs)
{
    HOLD(&jobs->lock);
    int64_t due = definitions_next_due(jobs->history);
    int64_t until = MAX(due, milliseconds_now() + LEAST_WAIT_MS);
    if (cancel_requested(&jobs->stopping))
        return false;
    if (due)
        pthread_cond_timedwait(&jobs->changed, &jobs->lock,
                               &(struct timespec){until / 1000, until % 1000 * 1000000});
    else
        pthread_cond_wait(&jobs->changed, &jobs->lock);
    return !cancel_requested(&jobs->stopping);
}

static void keep_schedule(Jobs *jobs, G_GNUC_UNUSED void *argument)
{
    while (sleep_until_due(jobs))
        start_due_jobs(jobs);
}

void jobs_schedule(Jobs *jobs)
{
    jobs_spawn(jobs, keep_schedule, NULL);
}
