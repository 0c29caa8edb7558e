#include "jobs/jobs.h"

#include <signal.h>

#include "core/spec.h"
#include "jobs/job_names.h"

enum { CANCEL_WAIT_MS = 2000 };

Jobs *jobs_open(const Surroundings *around, Activity *activity, GError **error)
{
    History *history = history_open(around->state_folder, error);
    if (!history)
        return NULL;
    Jobs *jobs = g_new(Jobs, 1);
    *jobs = (Jobs){*around, history, activity, .lock = PTHREAD_MUTEX_INITIALIZER,
                   .changed = PTHREAD_COND_INITIALIZER};
    settle_doubtful_runs(jobs);
    return jobs;
}

void jobs_close(Jobs *jobs)
{
    if (!jobs)
        return;
    cancel_request(&jobs->stopping, "the mount is stopping");
    {
        HOLD(&jobs->lock);
        pthread_cond_broadcast(&jobs->changed);
        while (jobs->threads)
            pthread_cond_wait(&jobs->changed, &jobs->lock);
    }
    history_close(jobs->history);
    g_free(jobs);
}

typedef struct {
    Jobs *jobs;
    void (*work)(Jobs *jobs, void *argument);
    void *argument;
} Errand;

static void *run_errand(void *argument)
{
    Errand errand = *(Errand *)argument;
    g_free(argument);
    errand.work(errand.jobs, errand.argument);
    HOLD(&errand.jobs->lock);
    errand.jobs->threads--;
    pthread_cond_broadcast(&errand.jobs->changed);
    return NULL;
}

void jobs_spawn(Jobs *jobs, void (*work)(Jobs *jobs, void *argument), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    HOLD(&jobs->lock);
    jobs->threads++;
    pthread_detach(thread_start(run_errand, g_memdup2(&(Errand){jobs, work, argument}, sizeof(Errand))));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

Options *jobs_read_definition(Jobs *jobs, const char *name, GError **error)
{
    if (!job_name_check(name, error))
        return NULL;
    g_autofree char *path = jobs->job_folder ? g_strconcat(jobs->job_folder, "/", name, ".job", NULL) : NULL;
    g_autofree char *text = NULL;
    if (!(path && g_file_get_contents(path, &text, NULL, NULL)) &&
        !(text = definition_find(jobs->history, name)))
        return fail_null(error, ENOENT, "there is no job %s; save it as %s.job", name, name);
    g_autoptr(Options) keys = options_new();
    if (spec_parse(text, keys, NULL, error))
        return g_steal_pointer(&keys);
    g_prefix_error(error, "%s.job: ", name);
    return NULL;
}

bool jobs_check(Jobs *jobs, const char *name, const Options *keys, bool complete, GError **error)
{
    bool copies = !keys->needs || keys->from || keys->to;
    if (keys->email && !g_regex_match_simple("^\\w[^\\s<>()]*\\z", keys->email, 0, 0))
        return fail(error, ERROR_DATA, "email takes one address, such as ops@example.com");
    if (!job_name_check(name, error) || !remote_check(&jobs->around, keys, complete && copies, error))
        return false;
    g_auto(GStrv) needs = needs_in_order(jobs, name, keys, complete, error);
    return needs != NULL;
}

bool jobs_save(Jobs *jobs, const char *name, const char *text, GError **error)
{
    g_autoptr(Options) keys = options_new();
    if (!spec_parse(text, keys, NULL, error) || !jobs_check(jobs, name, keys, false, error))
        return false;
    if (keys->every && !keys->needs && !(keys->from && (keys->to || keys->audit)))
        return fail(error, ERROR_DATA, "a job with every= needs its from= and to=");
    if (!definition_save(jobs->history, name, text, keys->every, error))
        return false;
    HOLD(&jobs->lock);
    pthread_cond_broadcast(&jobs->changed);
    return true;
}

int64_t jobs_start(Jobs *jobs, const char *name, const Options *keys, bool exclusive, GError **error)
{
    if (!jobs_check(jobs, name, keys, true, error))
        return 0;
    g_autofree char *spec = spec_print(keys);
    settle_abandoned_runs(jobs);
    return run_launch(jobs, name, spec, exclusive, error);
}

static bool has_ended(Jobs *jobs, int64_t id)
{
    g_auto(RunRecord) record = {0};
    return !run_read(jobs->history, id, &record) || record.ended;
}

bool jobs_is_over(Jobs *jobs, int64_t id)
{
    if (run_is_held(jobs->history, id))
        return false;
    if (!has_ended(jobs, id))
        settle_abandoned_runs(jobs);
    return has_ended(jobs, id);
}

static void pause_briefly(void)
{
    g_usleep(CANCEL_POLL_MS * G_TIME_SPAN_MILLISECOND / 2);
}

bool jobs_wait(Jobs *jobs, int64_t id, Cancel *cancel, GError **error)
{
    for (; !jobs_is_over(jobs, id); pause_briefly())
        if (!cancel_check(cancel, error))
            return false;
    return true;
}

bool jobs_cancel(Jobs *jobs, const char *name, Cancel *cancel, GError **error)
{
    if (!job_name_check(name, error))
        return false;
    if (!runs_ask_to_cancel(jobs->history, name))
        return fail(error, ESRCH, "job %s is not running; list.csv has the state of each job", name);
    int64_t id = run_find(jobs->history, name, 0);
    gint64 until = g_get_monotonic_time() + CANCEL_WAIT_MS * G_TIME_SPAN_MILLISECOND;
    while (!has_ended(jobs, id) && g_get_monotonic_time() < until && !cancel_requested(cancel))
        pause_briefly();
    return true;
}
