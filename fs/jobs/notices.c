/* Hands result.json to the `notify` command, and mails it to `email`. Neither changes how the run ended. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs/jobs.h"

enum { LIMIT_MS = 60000, STOPPING_LIMIT_MS = 2000, SHOWN_BYTES = 2000 };

/* The child would otherwise inherit the blocked and ignored signals of a run's thread. */
static void prepare_child(G_GNUC_UNUSED void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGPIPE, SIG_DFL);
    setpgid(0, 0);
}

static int await(GPid child, Cancel *stopping)
{
    int status = 0;
    for (int left = LIMIT_MS; waitpid(child, &status, WNOHANG) == 0; left -= CANCEL_POLL_MS) {
        left = cancel_requested(stopping) ? MIN(left, STOPPING_LIMIT_MS) : left;
        if (left <= 0)
            kill(-child, SIGKILL);
        g_usleep(CANCEL_POLL_MS * G_TIME_SPAN_MILLISECOND);
    }
    return status;
}

static void hand_over(Jobs *jobs, int64_t id, const char *key, const char *const *command, const char *text)
{
    int input = memfd_create("input", MFD_CLOEXEC);
    int output = memfd_create("output", MFD_CLOEXEC);
    g_autoptr(GError) error = NULL;
    GPid child;
    char said[SHOWN_BYTES] = "";
    if (pwrite(input, text, strlen(text), 0) < 0)
        error_set_errno(&error, "cannot keep the result");
    else if (g_spawn_async_with_fds(NULL, (char **)command, NULL, G_SPAWN_DO_NOT_REAP_CHILD, prepare_child,
                                    NULL, &child, input, output, output, &error))
        g_spawn_check_wait_status(await(child, &jobs->stopping), &error);
    if (pread(output, said, sizeof said - 1, 0) > 0)
        run_log(jobs, id, key, g_strchomp(said));
    close(input);
    close(output);
    if (!error)
        return;
    g_prefix_error(&error, "%s failed: ", key);
    run_log(jobs, id, "", error->message);
    if (jobs->activity)
        activity_fail(jobs->activity, "", error);
}

void send_notices(Jobs *jobs, int64_t id, const Options *keys)
{
    g_auto(RunRecord) record = {0};
    if ((!keys->notify && !keys->email) || keys->dry_run || !run_read(jobs->history, id, &record))
        return;
    g_autofree char *result = report_result(jobs->history, id);
    if (keys->notify)
        hand_over(jobs, id, "notify", (const char *const[]){"/bin/sh", "-c", keys->notify, NULL}, result);
    if (!keys->email)
        return;
    /* /usr/sbin is not on the path of ordinary users. */
    g_autofree char *sendmail = g_find_program_in_path("sendmail");
    g_autofree char *mail = g_strdup_printf("To: %s\nSubject: spoolfs job %s: %s\nMIME-Version: "
                                            "1.0\nContent-Type: text/plain; charset=UTF-8\n\n%s",
                                            keys->email, record.job, run_state_name(record.state), result);
    hand_over(jobs, id, "email",
              (const char *const[]){sendmail ? sendmail : "/usr/sbin/sendmail", "-i", keys->email, NULL},
              mail);
}
