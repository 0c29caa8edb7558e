/* One job without a mount. It runs as it would in a mount, and is watched through its history. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/progress_bar.h"
#include "cli/setup.h"
#include "core/spec.h"
#include "jobs/job_names.h"
#include "jobs/jobs.h"

#define UNNAMED "run"

enum { LOOK_MS = 5 };

typedef struct {
    char *name;
    char *folder; /* of the JOBFILE, if there is one */
    Options *keys;
} Order;

static void order_clear(Order *order)
{
    g_free(order->name);
    g_free(order->folder);
    options_free(order->keys);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Order, order_clear)

static bool read_job_file(const char *path, Order *order, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return false;
    order->folder = g_path_get_dirname(path);
    order->name = g_path_get_basename(path);
    order->name[strcspn(order->name, ".")] = '\0';
    if (!job_name_check(order->name, NULL))
        g_clear_pointer(&order->name, g_free);
    if (spec_parse(text, order->keys, NULL, error))
        return true;
    g_prefix_error(error, "%s: ", path);
    return false;
}

static bool read_order(char **words, Order *order, GError **error)
{
    order->keys = options_new();
    if (*words && (*words)[strcspn(*words, "=/")] != '=' && !strstr(*words, "://") &&
        !read_job_file(*words++, order, error))
        return false;
    for (guint saved = order->keys->given->len; *words; words++) {
        if (strstr(*words, "://") && (*words)[strcspn(*words, "=:")] != '=')
            return fail(error, ERROR_DATA, "a URL goes after --source, as in --source pg=postgresql://...");
        if (g_str_has_prefix(*words, "every="))
            return fail(error, ERROR_DATA, "every= is for jobs that are saved in a mount");
        if (!spec_set(order->keys, saved, *words, error))
            return false;
    }
    return true;
}

typedef struct {
    Jobs *jobs;
    int64_t id;
    FILE *log; /* NULL for --quiet */
    bool draws;
    uint64_t log_read, status_read;
} View;

static char **take_lines(const View *view, const char *stream, uint64_t *offset)
{
    g_autofree char *text = stream_text(view->jobs->history, view->id, stream, *offset);
    *offset += strlen(text);
    return g_strsplit(g_strchomp(text), "\n", -1);
}

/* The line that says why a run failed is left for standard error. */
static bool tells_failure(const char *text)
{
    return g_str_has_prefix(text, "failed: ") || g_str_has_prefix(text, "cancelled: ") ||
           g_str_has_prefix(text, "unknown: ");
}

static void show_news(View *view)
{
    g_auto(GStrv) statuses = take_lines(view, STREAM_STATUS, &view->status_read);
    g_auto(GStrv) lines = take_lines(view, STREAM_LOG, &view->log_read);
    if (view->draws && *lines)
        progress_bar_erase();
    for (char **line = lines; *line; line++)
        if (!tells_failure(strchr(*line, ' ') + 1))
            (void)fprintf(view->log, "%s\n", strchr(*line, ' ') + 1);
    (void)fflush(view->log);
    for (char **status = statuses; *status; status++)
        if (view->draws)
            progress_bar_draw(*status);
        else if (strstr(*status, " running ") && !strstr(*status, " rows=0 "))
            (void)fprintf(stderr, "%s\n", *status);
}

static Cancel *interruptible;

static void interrupt(G_GNUC_UNUSED int number)
{
    interruptible->reason = "the job was interrupted";
}

static void set_interrupts(void (*handler)(int))
{
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++) {
        struct sigaction before;
        /* Under nohup, a hangup stays ignored. */
        if (sigaction(SIGNALS[i], NULL, &before) == 0 &&
            (before.sa_handler != SIG_IGN || SIGNALS[i] != SIGHUP))
            sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
    }
}

/* Without a mount there is no .jobs to read them from. The files come round again as the history does. */
static void save_rejects(const View *view, const RunRecord *record)
{
    History *history = view->jobs->history;
    g_autofree char *path = g_strdup_printf("%s/%s-%d.rejects.jsonl", view->jobs->around.state_folder,
                                            record->job, (int)(record->number % RUNS_KEPT_FOR_A_JOB));
    if (!stream_length(history, view->id, STREAM_REJECTS))
        return;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    char bytes[64 * 1024];
    bool saved = fd >= 0;
    for (size_t got, at = 0;
         saved && (got = stream_read(history, view->id, STREAM_REJECTS, at, bytes, sizeof bytes)); at += got)
        saved = write(fd, bytes, got) == (ssize_t)got;
    (void)fprintf(stderr, "spoolfs: the rows that were set aside %s %s\n",
                  saved ? "are in" : "could not be written to", path);
    if (fd >= 0)
        close(fd);
}

static ExitCode watch(View *view, bool json, GError **error)
{
    for (bool over = false; !over;) {
        g_usleep(LOOK_MS * G_TIME_SPAN_MILLISECOND);
        over = jobs_is_over(view->jobs, view->id);
        if (view->log)
            show_news(view);
    }
    if (view->draws)
        progress_bar_erase();
    g_autofree char *result = json ? report_result(view->jobs->history, view->id) : NULL;
    if (result)
        (void)fputs(result, stdout);
    g_auto(RunRecord) record = {0};
    if (run_read(view->jobs->history, view->id, &record))
        save_rejects(view, &record);
    if (record.state == RUN_DONE)
        return EXIT_DONE;
    error_set(error, EIO, "%s", record.error ? record.error : "the run is no longer in the history");
    return record.state == RUN_UNKNOWN ? EXIT_UNKNOWN : EXIT_FAILED;
}

static ExitCode run_order(const Order *order, const Arguments *given, Tree *tree, GError **error)
{
    g_autofree char *here = g_get_current_dir();
    Surroundings around = setup_surroundings(given, tree, NULL, here);
    g_autoptr(Jobs) jobs = jobs_open(&around, NULL, error);
    if (!jobs)
        return EXIT_FAILED;
    jobs->job_folder = order->folder;
    interruptible = &jobs->stopping;
    set_interrupts(interrupt);
    View view = {
        jobs, jobs_start(jobs, order->name ? order->name : UNNAMED, order->keys, order->name != NULL, error),
        given->quiet  ? NULL
        : given->json ? stderr
                      : stdout,
        !given->quiet && isatty(STDERR_FILENO)};
    ExitCode code = view.id                            ? watch(&view, given->json, error)
                    : error_code(*error) == ERROR_DATA ? EXIT_USAGE
                                                       : EXIT_FAILED;
    set_interrupts(SIG_DFL);
    return code;
}

static ExitCode serve(const Arguments *given, Tree *tree, GError **error)
{
    static Cancel cancel;
    g_autofree char *here = g_get_current_dir();
    interruptible = &cancel;
    set_interrupts(interrupt);
    return remote_serve(setup_surroundings(given, tree, NULL, here), tree->sources, &cancel, error)
               ? EXIT_DONE
               : EXIT_FAILED;
}

ExitCode run_command(int count, char **arguments)
{
    g_auto(Arguments) given = {0};
    g_auto(Order) order = {0};
    g_autoptr(GError) error = NULL;
    if (!arguments_parse(&given, FOR_RUN, arguments, &error))
        return cli_fail(EXIT_USAGE, error);
    hide_locations(count, arguments);
    if (given.help) {
        print_help();
        return EXIT_DONE;
    }
    if (!read_order(given.words + 1, &order, &error))
        return cli_fail(EXIT_USAGE, error);
    g_autoptr(Tree) tree = tree_new();
    ExitCode code = setup_sources(&given, given.sources, true, tree, &error);
    tune_process();
    if (code == EXIT_DONE && !setup_folders(&given, NULL, tree, &error))
        code = EXIT_FAILED;
    if (code == EXIT_DONE)
        code = given.serves ? serve(&given, tree, &error) : run_order(&order, &given, tree, &error);
    return code == EXIT_DONE ? code : cli_fail(code, error);
}
