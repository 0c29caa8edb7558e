/* `spoolfs run --serve`. One thread does the job, and the first listens to the run that started it. */
#include <poll.h>
#include <unistd.h>

#include "remote/reporter.h"

enum { READ_BYTES = 64 * 1024, BATCH_BEAT_MS = 2000 };

typedef struct {
    Reporter *reporter;
    Surroundings around;
    GPtrArray *sources;
    Brief *brief;
    Buffer unread;
    gint64 heard;
    GError *error;
    atomic_bool over;
} Server;

/* False once the run has gone. */
static bool listen_a_while(Server *server)
{
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, CANCEL_POLL_MS) <= 0)
        return milliseconds_since(server->heard) < SILENCE_MS;
    ssize_t got = read(STDIN_FILENO, buffer_reserve(&server->unread, READ_BYTES), READ_BYTES);
    server->unread.length += (size_t)MAX(got, 0);
    server->heard = g_get_monotonic_time();
    size_t taken = 0;
    for (Message *message; (message = message_take(&server->unread, &taken)); message_free(message))
        if (server->brief->is_complete)
            reporter_hear(server->reporter, message);
        else if (!server->error)
            brief_take(server->brief, message, &server->around, server->sources, &server->error);
    return got > 0;
}

static bool perform(const Server *server, GError **error)
{
    Reporter *reporter = server->reporter;
    const Brief *brief = server->brief;
    Surroundings around = server->around;
    around.job = brief->job ? brief->job : "";
    around.run = brief->run;
    around.working_folder = brief->working_folder ? brief->working_folder : around.working_folder;
    around.state_folder = brief->query_folder ? brief->query_folder : around.state_folder;
    if (!remote_check(&around, brief->keys, true, error)) {
        if (error_code(*error) == ENOENT)
            error_append(
                error, "; a host has only the sources of its own config file, so add a [source NAME] there");
        return false;
    }
    if (!brief->share && !brief->deal_width)
        return remote_perform(&around, brief->keys, &reporter->observer, &reporter->cancel, error);
    Role role = {brief->share ? NULL : &reporter->dealer, brief->share};
    return transfer_run(&around, brief->keys, role, &reporter->observer, &reporter->cancel, error);
}

static void *work(void *argument)
{
    Server *server = argument;
    perform(server, &server->error);
    server->over = true;
    return NULL;
}

static void attend(Server *server)
{
    bool is_batch = server->brief->is_batch;
    gint64 spoke = 0, lost = 0;
    while (!server->over) {
        if (is_batch || lost) {
            g_usleep(CANCEL_POLL_MS * G_TIME_SPAN_MILLISECOND);
        } else if (!listen_a_while(server)) {
            reporter_cut_off(server->reporter);
            lost = g_get_monotonic_time();
        }
        /* The job may be stuck writing to the dead connection. A database rolls back when its client exits.
         */
        if (lost && milliseconds_since(lost) > SILENCE_MS)
            _exit(1);
        if (milliseconds_since(spoke) >= (is_batch ? BATCH_BEAT_MS : BEAT_MS)) {
            reporter_beat(server->reporter);
            spoke = g_get_monotonic_time();
        }
    }
}

bool remote_serve(Surroundings around, GPtrArray *sources, Cancel *cancel, GError **error)
{
    g_auto(Reporter) reporter;
    reporter_init(&reporter, cancel);
    g_auto(Brief) brief = {options_new()};
    Server server = {&reporter, around, sources, &brief, .heard = g_get_monotonic_time()};
    GString *lines = g_string_new("\n");
    message_append(lines, GREETING, "i", (int64_t)PROTOCOL_VERSION);
    reporter_say(&reporter, lines);
    while (!brief.is_complete && !server.error && cancel_check(cancel, &server.error))
        if (!listen_a_while(&server) && !brief.is_complete && !server.error)
            error_set(&server.error, EPROTO,
                      "no job came on standard input; --serve is for runs that host= and executor= start");
    if (!server.error) {
        reporter.is_share = brief.share != NULL;
        reporter.dealer.width = brief.deal_width;
        pthread_t thread = thread_start(work, &server);
        attend(&server);
        pthread_join(thread, NULL);
    }
    buffer_clear(&server.unread);
    reporter_beat(&reporter);
    outcome_append(lines = g_string_new(NULL), "end", server.error);
    reporter_say(&reporter, lines);
    if (server.error)
        g_propagate_error(error, server.error);
    return !server.error;
}
