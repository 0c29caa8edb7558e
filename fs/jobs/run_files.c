/* The files of one run. An open file stays with its run when the job is started again. */
#include "jobs/jobs_folder.h"

const char *const RUN_FILES[] = {"state", STREAM_STATUS, "follow",       "wait", "result.json",
                                 "spec",  STREAM_LOG,    STREAM_REJECTS, NULL};

typedef struct {
    Content content;
    Jobs *jobs;
    int64_t id;
    const char *stream;
} RunFile;

static ssize_t read_stream(Content *content, uint64_t offset, char *to, size_t length,
                           G_GNUC_UNUSED Cancel *cancel, G_GNUC_UNUSED GError **error)
{
    const RunFile *self = (RunFile *)content;
    return (ssize_t)stream_read(self->jobs->history, self->id, self->stream, offset, to, length);
}

static bool measure_stream(Content *content, uint64_t *size, G_GNUC_UNUSED Cancel *cancel,
                           G_GNUC_UNUSED GError **error)
{
    const RunFile *self = (RunFile *)content;
    *size = stream_length(self->jobs->history, self->id, self->stream);
    return true;
}

static ssize_t follow_stream(Content *content, uint64_t offset, char *to, size_t length, Cancel *cancel,
                             GError **error)
{
    const RunFile *self = (RunFile *)content;
    for (; cancel_check(cancel, error); g_usleep(CANCEL_POLL_MS * G_TIME_SPAN_MILLISECOND)) {
        bool over = jobs_is_over(self->jobs, self->id);
        ssize_t got = read_stream(content, offset, to, length, cancel, error);
        if (got || over)
            return got;
    }
    return -1;
}

static const char DONE[] = "done\n";

static bool measure_outcome(G_GNUC_UNUSED Content *content, uint64_t *size, G_GNUC_UNUSED Cancel *cancel,
                            G_GNUC_UNUSED GError **error)
{
    *size = strlen(DONE);
    return true;
}

static ssize_t await_outcome(Content *content, uint64_t offset, char *to, size_t length, Cancel *cancel,
                             GError **error)
{
    const RunFile *self = (RunFile *)content;
    g_auto(RunRecord) record = {0};
    if (!jobs_wait(self->jobs, self->id, cancel, error))
        return -1;
    if (!run_read(self->jobs->history, self->id, &record) || record.state != RUN_DONE) {
        error_set(error, EIO, "%s: %s", run_state_name(record.state),
                  record.error ? record.error : "the run is no longer kept");
        return -1;
    }
    size_t start = MIN(offset, strlen(DONE));
    length = MIN(length, strlen(DONE) - start);
    memcpy(to, DONE + start, length);
    return (ssize_t)length;
}

static void free_file(Content *content)
{
    g_free(content);
}

bool run_file_waits(const char *name)
{
    return strcmp(name, "follow") == 0 || strcmp(name, "wait") == 0;
}

Content *run_file_open(Jobs *jobs, int64_t id, const char *name, GError **error)
{
    static const struct {
        const char *name, *stream;
        Content content;
    } LIVE[] = {{STREAM_STATUS, STREAM_STATUS, {read_stream, measure_stream, free_file}},
                {STREAM_LOG, STREAM_LOG, {read_stream, measure_stream, free_file}},
                {STREAM_REJECTS, STREAM_REJECTS, {read_stream, measure_stream, free_file}},
                {"follow", STREAM_STATUS, {follow_stream, measure_stream, free_file}},
                {"wait", NULL, {await_outcome, measure_outcome, free_file}}};
    for (size_t i = 0; i < G_N_ELEMENTS(LIVE); i++)
        if (strcmp(name, LIVE[i].name) == 0)
            return g_memdup2(&(RunFile){LIVE[i].content, jobs, id, LIVE[i].stream}, sizeof(RunFile));
    g_auto(RunRecord) record = {0};
    char *text = NULL;
    if (strcmp(name, "result.json") == 0)
        text = report_result(jobs->history, id);
    else if (strcmp(name, "spec") == 0 && run_read(jobs->history, id, &record))
        text = g_steal_pointer(&record.spec);
    else if (strcmp(name, "state") == 0 && run_read(jobs->history, id, &record))
        text = g_strconcat(run_state_name(record.state), "\n", NULL);
    return text ? text_content_new(text) : fail_null(error, ENOENT, "there is no such file");
}
