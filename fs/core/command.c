#include "core/command.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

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

bool command_run(const char *const *words, char **environment, const char *input, Cancel *cancel, char **said,
                 GError **error)
{
    int given = memfd_create("input", MFD_CLOEXEC);
    int output = memfd_create("output", MFD_CLOEXEC);
    GPid child;
    char text[SHOWN_BYTES];
    bool done = (pwrite(given, input, strlen(input), 0) >= 0 || fail_errno(error, "cannot keep its input")) &&
                g_spawn_async_with_fds(NULL, (char **)words, environment,
                                       G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH, prepare_child, NULL,
                                       &child, given, output, output, error) &&
                g_spawn_check_wait_status(await(child, cancel), error);
    ssize_t length = pread(output, text, sizeof text, 0);
    *said = g_strchomp(g_strndup(text, (size_t)MAX(length, 0)));
    close(given);
    close(output);
    return done;
}
