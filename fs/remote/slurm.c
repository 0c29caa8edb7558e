/* Deals shares as a Slurm job array. Each task reads its brief from a folder that the cluster shares, and its
 * reports are followed in the file that Slurm keeps of its output. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "core/command.h"
#include "remote/protocol.h"

/* The first is just under Slurm's usual MaxArraySize. */
enum {
    MOST_TASKS = 1000,
    USUAL_WIDTH = 8,
    LOOK_MS = 200,
    ASK_MS = 2000,
    PATIENCE_MS = 5 * 60 * 1000,
    READ_BYTES = 64 * 1024
};

typedef struct {
    Follower follower;
    off_t read; /* of its output */
} Task;

typedef struct {
    const JobDealer *job;
    Cancel *cancel;
    char *folder;
    char *id;      /* once it is submitted */
    char *cluster; /* an argument that names it, if sbatch did */
    char **shares;
    Task *tasks;
    size_t count;
} Array;

static char *file_of(const Array *array, size_t task, const char *kind)
{
    return g_strdup_printf("%s/%zu.%s", array->folder, task, kind);
}

static void array_clear(Array *array)
{
    g_autoptr(GDir) files = g_dir_open(array->folder, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(array->folder, name, NULL);
        g_unlink(path);
    }
    g_rmdir(array->folder);
    for (size_t i = 0; i < array->count; i++)
        follower_clear(&array->tasks[i].follower);
    g_free(array->tasks);
    g_free(array->folder);
    g_free(array->id);
    g_free(array->cluster);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Array, array_clear)

/* These variables would make squeue and scancel pass over some of the tasks. */
static char **environment_without_filters(void)
{
    char **environment = g_get_environ();
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "SQUEUE_") || g_str_has_prefix(*name, "SCANCEL_"))
            environment = g_environ_unsetenv(environment, *name);
    return environment;
}

static bool ask_slurm(const char *const *words, const char *input, Cancel *cancel, char **said,
                      GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_auto(GStrv) environment = environment_without_filters();
    if (command_run(words, environment, input, cancel, said, &cause))
        return true;
    return cancel_check(cancel, error) &&
           fail(error, EIO,
                "%s failed: %s; executor=slurm needs Slurm's commands, and a cluster that they reach", *words,
                **said ? *said : cause->message);
}

static bool write_briefs(const Array *array, GError **error)
{
    const JobDealer *job = array->job;
    if (!g_mkdtemp(array->folder))
        return fail_errno(error, "cannot write in %s", job->around->state_folder);
    for (size_t i = 0; i < array->count; i++) {
        g_autofree char *path = file_of(array, i, "brief");
        g_autofree char *brief =
            brief_write(&(BriefPlan){job->around, job->keys, array->shares[i], .is_batch = true});
        if (!g_file_set_contents_full(path, brief, -1, G_FILE_SET_CONTENTS_NONE, 0600, error))
            return false;
    }
    return true;
}

static char *write_script(const Array *array, GError **error)
{
    const Surroundings *around = array->job->around;
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    const char *const words[] = {program,        "run",         "--serve",
                                 "--state",      array->folder, around->config ? "--config" : NULL,
                                 around->config, NULL};
    if (!program)
        return NULL;
    GString *script = g_string_new("#!/bin/sh\nexec");
    for (const char *const *word = words; *word; word++) {
        g_autofree char *quoted = g_shell_quote(*word);
        g_string_append_printf(script, " %s", quoted);
    }
    return g_string_free(g_string_append(script, " <\"$SLURM_ARRAY_TASK_ID.brief\"\n"), false);
}

static bool submit(Array *array, GError **error)
{
    int64_t workers = array->job->keys->workers;
    g_autofree char *script = write_briefs(array, error) ? write_script(array, error) : NULL;
    g_autofree char *range = g_strdup_printf("--array=0-%zu%%%zu", array->count - 1,
                                             workers == NO_COUNT ? array->count : (size_t)workers);
    const char *const words[] = {"sbatch",
                                 "--parsable",
                                 "--job-name=spoolfs",
                                 "--requeue",
                                 "--open-mode=append",
                                 "--output=%a.out",
                                 "--error=%a.err",
                                 "--chdir",
                                 array->folder,
                                 range,
                                 NULL};
    g_autofree char *said = NULL;
    if (!script || !ask_slurm(words, script, array->cancel, &said, error))
        return false;
    /* Warnings may come first, and the name of a cluster may follow. */
    const char *last = strrchr(said, '\n') ? strrchr(said, '\n') + 1 : said;
    if (!g_ascii_isdigit(*last))
        return fail(error, EIO, "sbatch gave no job id, but said: %s", said);
    array->id = g_strndup(last, strspn(last, G_CSET_DIGITS));
    if (last[strlen(array->id)] == ';')
        array->cluster = g_strconcat("--clusters=", last + strlen(array->id) + 1, NULL);
    g_autofree char *news = g_strdup_printf("submitted job array %s, of %zu tasks", array->id, array->count);
    array->job->observer->log(array->job->observer, "slurm", news);
    return true;
}

static bool has_succeeded(const Follower *follower)
{
    return follower->is_finished || (follower->ended && !follower->failure);
}

/* A task that Slurm stopped may yet be requeued. */
static bool has_failed(const Follower *follower)
{
    return !has_succeeded(follower) && follower->failure && error_code(follower->failure) != ERROR_CANCELLED;
}

/* Gives whether any task has failed, or all have ended well. */
static bool read_outputs(Array *array)
{
    bool any_failed = false, all_ended = true;
    for (size_t i = 0; i < array->count; i++) {
        Follower *follower = &array->tasks[i].follower;
        g_autofree char *path = file_of(array, i, "out");
        int fd = follower->ended && !follower->failure ? -1 : open(path, O_RDONLY | O_CLOEXEC);
        for (ssize_t got; fd >= 0 && (got = pread(fd, buffer_reserve(&follower->unread, READ_BYTES),
                                                  READ_BYTES, array->tasks[i].read)) > 0;) {
            array->tasks[i].read += got;
            follower->unread.length += (size_t)got;
            follower_catch_up(follower);
        }
        if (fd >= 0)
            close(fd);
        any_failed |= has_failed(follower);
        all_ended &= follower->ended && !follower->failure;
    }
    return any_failed || all_ended;
}

/* Slurm forgets a job some minutes after its end, and then calls its id invalid. */
static bool ask_if_queued(const Array *array, bool *queued, Cancel *cancel, GError **error)
{
    const char *const words[] = {"squeue", "--noheader", "--all",        "--format=task %i",
                                 "--jobs", array->id,    array->cluster, NULL};
    g_autofree char *said = NULL;
    GError *cause = NULL;
    bool answered = ask_slurm(words, "", cancel, &said, &cause) || strstr(said, "Invalid job id");
    *queued = !answered || strstr(said, "task ");
    if (cause)
        g_propagate_error(answered ? NULL : error, cause);
    return answered;
}

/* Follows the array until it has left the queue, or need not be waited for. */
static bool follow(Array *array, bool *queued, GError **error)
{
    gint64 looked = 0, asked = g_get_monotonic_time(), answered = asked;
    for (; *queued && cancel_check(array->cancel, error);
         g_usleep(CANCEL_POLL_MS * G_TIME_SPAN_MILLISECOND)) {
        if (milliseconds_since(looked) < LOOK_MS)
            continue;
        if (read_outputs(array))
            return true;
        looked = g_get_monotonic_time();
        if (milliseconds_since(asked) < ASK_MS)
            continue;
        bool last_chance = milliseconds_since(answered) > PATIENCE_MS;
        if (ask_if_queued(array, queued, array->cancel, last_chance ? error : NULL))
            answered = g_get_monotonic_time();
        else if (last_chance)
            return false;
        asked = g_get_monotonic_time();
    }
    return !*queued;
}

/* Waits a while for the tasks to stop, so that what they commit meanwhile is heard of. */
static void withdraw(Array *array)
{
    const char *const words[] = {"scancel", array->id, array->cluster, NULL};
    g_autofree char *said = NULL;
    g_autoptr(GError) error = NULL;
    if (!ask_slurm(words, "", NULL, &said, &error))
        array->job->observer->log(array->job->observer, "slurm", error->message);
    gint64 asked = g_get_monotonic_time();
    for (bool queued = true; !error && ask_if_queued(array, &queued, NULL, NULL) && queued &&
                             milliseconds_since(asked) < GRACE_MS;)
        g_usleep(LOOK_MS * G_TIME_SPAN_MILLISECOND);
}

static bool explain_task(const Array *array, size_t task, GError **error)
{
    const Follower *follower = &array->tasks[task].follower;
    g_autofree char *path = file_of(array, task, "err");
    g_autofree char *label = share_label(array->shares[task]);
    g_autofree char *said = NULL;
    if (has_failed(follower))
        return fail(error, error_code(follower->failure), "in Slurm task %s_%zu: %s", array->id, task,
                    follower->failure->message);
    if (!g_file_get_contents(path, &said, NULL, NULL))
        return fail(error, EIO,
                    "Slurm task %s_%zu, for %s, left no output; it was cancelled, or the nodes do not share "
                    "the folder of --state",
                    array->id, task, label);
    return fail(
        error, EIO,
        "Slurm ended task %s_%zu, for %s, before it was done (%.500s); run the job again with resume=yes",
        array->id, task, label, g_strstrip(said));
}

/* The task to blame, or the count if there is none. */
static size_t find_culprit(const Array *array)
{
    size_t culprit = array->count;
    for (size_t i = array->count; i-- > 0;) {
        const Follower *follower = &array->tasks[i].follower;
        if (has_failed(follower) ||
            (!has_succeeded(follower) &&
             (culprit == array->count || !has_failed(&array->tasks[culprit].follower))))
            culprit = i;
    }
    return culprit;
}

static bool run_array(Array *array, Tally *done, GError **error)
{
    bool queued = true;
    if (!submit(array, error))
        return false;
    bool followed = follow(array, &queued, error);
    read_outputs(array);
    size_t culprit = find_culprit(array);
    bool succeeded = followed && (culprit == array->count || explain_task(array, culprit, error));
    if (!succeeded && queued) {
        withdraw(array);
        read_outputs(array);
    }
    for (size_t i = 0; i < array->count; i++)
        done[i] = array->tasks[i].follower.done;
    return succeeded;
}

static bool deal(Dealer *dealer, char **shares, Tally *done, Cancel *cancel, GError **error)
{
    const JobDealer *job = (JobDealer *)dealer;
    for (size_t first = 0, total = g_strv_length(shares); first < total; first += MOST_TASKS) {
        size_t count = MIN(total - first, MOST_TASKS);
        g_auto(Array) array = {job,
                               cancel,
                               g_build_filename(job->around->state_folder, "slurm-XXXXXX", NULL),
                               NULL,
                               NULL,
                               shares + first,
                               g_new0(Task, count),
                               count};
        for (size_t i = 0; i < count; i++)
            array.tasks[i].follower = follower_new(job->observer, cancel);
        if (!run_array(&array, done + first, error))
            return false;
    }
    return true;
}

JobDealer slurm_dealer_of(const Surroundings *around, const Options *keys, Observer *observer)
{
    return (JobDealer){
        {deal, keys->workers == NO_COUNT ? USUAL_WIDTH : (size_t)keys->workers}, around, keys, observer};
}
