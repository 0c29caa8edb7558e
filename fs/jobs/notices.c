/* Hands result.json to the `notify` command, and mails it to `email`. Neither changes how the run ended. */
#include "core/command.h"
#include "jobs/jobs.h"

static void hand_over(Jobs *jobs, int64_t id, const char *key, const char *const *command, const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *said = NULL;
    command_run(command, NULL, text, &jobs->stopping, &said, &error);
    if (*said)
        run_log(jobs, id, key, said);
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
