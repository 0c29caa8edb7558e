/* One run, from queued to its end. A second thread writes its status lines and looks out for a cancel. */
#include "core/spec.h"
#include "jobs/jobs.h"

enum { WATCH_MS = 50, STATUS_MS = 500, REJECTS_BYTES = 64 * 1024 };

typedef struct {
    Observer observer;
    Jobs *jobs;
    Claim claim;
    char *name;
    char *spec;
    Options *keys;
    Cancel cancel;
    pthread_t watcher;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t ended;
    RunState state;
    gint64 started, last_status;
    GString *rejects; /* lines that wait to be kept together */
} Run;

void run_log(Jobs *jobs, int64_t id, const char *subject, const char *text)
{
    g_autofree char *stamp = activity_stamp();
    g_autofree char *line = activity_line(subject, text);
    g_autofree char *stamped = g_strconcat(stamp, " ", line, NULL);
    stream_append(jobs->history, id, STREAM_LOG, stamped);
}

static void observe_log(Observer *observer, const char *subject, const char *text)
{
    run_log(((Run *)observer)->jobs, ((Run *)observer)->claim.id, subject, text);
}

static void observe_left_out(Observer *observer, const char *what)
{
    const Run *run = (Run *)observer;
    g_autofree char *line = activity_line("", what);
    stream_append(run->jobs->history, run->claim.id, STREAM_LEFT_OUT, line);
    observe_log(observer, "left out", what);
}

/* With the lock held. */
static void keep_rejects(Run *run)
{
    if (run->rejects->len)
        stream_append(run->jobs->history, run->claim.id, STREAM_REJECTS, run->rejects->str);
    g_string_truncate(run->rejects, 0);
}

static void observe_reject(Observer *observer, const char *subject, const Reject *reject)
{
    Run *run = (Run *)observer;
    g_autofree char *line = activity_reject_line(subject, reject);
    HOLD(&run->lock);
    if (g_string_append(run->rejects, line)->len >= REJECTS_BYTES)
        keep_rejects(run);
}

static void observe_record(Observer *observer, const Tally *tallies, size_t count)
{
    tallies_record(((Run *)observer)->jobs->history, ((Run *)observer)->claim.id, tallies, count);
}

static bool observe_intent(Observer *observer, const Intent *intent, GError **error)
{
    Run *run = (Run *)observer;
    {
        HOLD(&run->lock);
        keep_rejects(run);
    }
    return tallies_intend(run->jobs->history, run->claim.id, intent, error);
}

static void observe_fate(Observer *observer, Fate fate)
{
    tallies_conclude(((Run *)observer)->jobs->history, ((Run *)observer)->claim.id, fate);
}

/* With the lock held. */
static char *take_status(Run *run)
{
    keep_rejects(run);
    run->last_status = g_get_monotonic_time();

    double seconds = run->started ? (double)(run->last_status - run->started) / G_TIME_SPAN_SECOND : 0;
    return report_status(run->state, run->observer.rows, run->observer.expected, seconds);
}

static void tell_status(Run *run)
{
    g_autofree char *line = take_status(run);
    stream_append(run->jobs->history, run->claim.id, STREAM_STATUS, line);
}

static void *watch(void *argument)
{
    Run *run = argument;
    HOLD(&run->lock);
    for (gint64 looked = 0; run->state <= RUN_RUNNING; cancel_wait(NULL, &run->ended, &run->lock, NULL)) {
        gint64 now = g_get_monotonic_time();
        if (run->state == RUN_RUNNING && now - run->last_status >= STATUS_MS * G_TIME_SPAN_MILLISECOND)
            tell_status(run);
        if (now - looked < WATCH_MS * G_TIME_SPAN_MILLISECOND)
            continue;
        looked = now;
        g_auto(RunRecord) record = {0};
        if (run_read(run->jobs->history, run->claim.id, &record) && record.cancel_asked)
            cancel_request(&run->cancel, "the job was cancelled");
    }
    return NULL;
}

static Run *run_new(Jobs *jobs, const char *name, const char *spec, bool exclusive, Cancel *parent,
                    GError **error)
{
    Claim claim;
    if (!run_add(jobs->history, name, spec, exclusive, &claim, error))
        return NULL;
    Run *run = g_new(Run, 1);
    *run =
        (Run){{observe_log, observe_left_out, observe_reject, observe_record, observe_intent, observe_fate},
              jobs,
              claim,
              g_strdup(name),
              g_strdup(spec),
              options_new(),
              {.parent = parent},
              .lock = PTHREAD_MUTEX_INITIALIZER,
              .ended = PTHREAD_COND_INITIALIZER,
              .rejects = g_string_new(NULL)};
    tell_status(run);
    return run;
}

static bool begin(Run *run, GError **error)
{
    run->watcher = thread_start(watch, run);
    return spec_parse(run->spec, run->keys, NULL, error) &&
           jobs_check(run->jobs, run->name, run->keys, true, error);
}

static bool perform(Run *run, GError **error)
{
    {
        HOLD(&run->lock);
        run->state = RUN_RUNNING;
        run->started = g_get_monotonic_time();
        run_note_start(run->jobs->history, run->claim.id);
        tell_status(run);
    }
    g_auto(RunRecord) record = {0};
    run_read(run->jobs->history, run->claim.id, &record);
    Surroundings around = run->jobs->around;
    around.job = run->name;
    around.run = record.number;
    return !run->keys->from || remote_perform(&around, run->keys, &run->observer, &run->cancel, error);
}

void run_conclude(Jobs *jobs, int64_t id, const char *name, RunState state, const char *message,
                  const char *status)
{
    g_autofree char *subject = g_strconcat("job ", name, NULL);
    g_autofree char *line = message ? activity_line("", message) : NULL;
    g_autoptr(GError) unrecorded = NULL;
    run_log(jobs, id, message ? run_state_name(state) : "", message ? message : run_state_name(state));
    stream_append(jobs->history, id, STREAM_STATUS, status);
    if (jobs->activity && message)
        activity_fail(jobs->activity, subject, &(GError){.message = (char *)message});
    else if (jobs->activity)
        activity_log(jobs->activity, subject, "done");
    if (!run_note_end(jobs->history, id, state, line ? g_strchomp(line) : NULL, &unrecorded) &&
        jobs->activity)
        activity_fail(jobs->activity, subject, unrecorded);
}

static RunState judge(Run *run, const GError *error)
{
    if (!error)
        return RUN_DONE;
    if (error_code(error) == ERROR_OUTCOME_UNKNOWN)
        return RUN_UNKNOWN;
    return error_code(error) == ERROR_CANCELLED && cancel_requested(&run->cancel) ? RUN_CANCELLED
                                                                                  : RUN_FAILED;
}

/* Frees the run. */
static void end(Run *run, const GError *error)
{
    g_autofree char *status = NULL;
    {
        HOLD(&run->lock);
        run->state = judge(run, error);
        status = take_status(run);
        pthread_cond_signal(&run->ended);
    }
    pthread_join(run->watcher, NULL);
    const char *message = run->state == RUN_CANCELLED ? cancel_reason(&run->cancel)
                          : error                     ? error->message
                                                      : NULL;
    run_conclude(run->jobs, run->claim.id, run->name, run->state, message, status);
    send_notices(run->jobs, run->claim.id, run->keys);
    claim_release(&run->claim);
    options_free(run->keys);
    g_string_free(run->rejects, true);
    g_free(run->spec);
    g_free(run->name);
    g_free(run);
}

/* Under `spoolfs run`, a job of the same name and keys may still have other sources and folders. */
static bool can_stand_in(const Jobs *jobs, int64_t id, const char *spec)
{
    g_auto(RunRecord) record = {0};
    g_autoptr(Options) keys = options_new();
    if (jobs->around.working_folder || !run_read(jobs->history, id, &record) ||
        !spec_parse(record.spec, keys, NULL, NULL))
        return false;
    g_autofree char *its = spec_print(keys);
    return strcmp(its, spec) == 0;
}

/* Gives the id of a run that has ended, or 0. If the job is running already with these keys, that run will
 * do. */
static int64_t run_needed(Run *parent, const char *name, const char *spec, GError **error)
{
    for (Jobs *jobs = parent->jobs;;) {
        g_autoptr(GError) cause = NULL;
        Run *run = run_new(jobs, name, spec, true, &parent->cancel, &cause);
        int64_t id = run ? run->claim.id : run_find(jobs->history, name, 0);
        if (run) {
            if (begin(run, &cause))
                perform(run, &cause);
            end(run, cause);
            return id;
        }
        if (error_code(cause) != EBUSY) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return 0;
        }
        if (!jobs_wait(jobs, id, &parent->cancel, error))
            return 0;
        if (can_stand_in(jobs, id, spec))
            return id;
    }
}

/* For a job whose own needs have been met. */
static bool meet_need(Run *run, const char *name, GError **error)
{
    Jobs *jobs = run->jobs;
    g_autoptr(Options) keys = jobs_read_definition(jobs, name, error);
    if (!keys)
        return false;
    if (run->keys->dry_run) {
        run_log(jobs, run->claim.id, name, "would run first");
        return true;
    }
    g_autofree char *spec = spec_print(keys);
    int64_t id = run_needed(run, name, spec, error);
    g_auto(RunRecord) record = {0};
    if (!id || !cancel_check(&run->cancel, error))
        return false;
    if (!run_read(jobs->history, id, &record) || record.state != RUN_DONE)
        return fail(error, EIO, "it needs job %s, which ended %s: %s", name, run_state_name(record.state),
                    record.error ? record.error : "");
    run_log(jobs, run->claim.id, name, "ran first, and is done");
    return true;
}

static void execute(Jobs *jobs, void *argument)
{
    Run *run = argument;
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) needs =
        begin(run, &error) ? needs_in_order(jobs, run->name, run->keys, true, &error) : NULL;
    for (char **name = needs; needs && !error && *name; name++)
        meet_need(run, *name, &error);
    if (!error)
        perform(run, &error);
    end(run, error);
}

int64_t run_launch(Jobs *jobs, const char *name, const char *spec, bool exclusive, GError **error)
{
    Run *run = run_new(jobs, name, spec, exclusive, &jobs->stopping, error);
    int64_t id = run ? run->claim.id : 0;
    if (run)
        jobs_spawn(jobs, execute, run);
    return id;
}
