#include "cli/daemon.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

static ExitCode await_child(pid_t child, int news, const char *mount_point)
{
    char ready;
    int status = 0;
    struct statfs answer;
    if (read(news, &ready, 1) == 1)
        return statfs(mount_point, &answer) == 0 ? EXIT_DONE : EXIT_FAILED;
    waitpid(child, &status, 0);
    return WIFEXITED(status) && WEXITSTATUS(status) == EXIT_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

int daemon_start(const char *mount_point, GError **error)
{
    /* A descriptor that the caller passed down would otherwise stay open for as long as the mount. */
    close_range(3, ~0U, 0);
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0) {
        error_set_errno(error, "cannot start the daemon");
        return -1;
    }
    close(ends[child ? 1 : 0]);
    if (child)
        _exit((int)await_child(child, ends[0], mount_point));
    setsid();
    return ends[1];
}

void daemon_ready(int parent)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd < 3; fd++)
        dup2(nothing, fd);
    close(nothing);
    if (chdir("/") < 0 || write(parent, "", 1) < 0)
        g_warning("cannot detach: %s", g_strerror(errno));
    close(parent);
}

void daemon_notify_systemd(void)
{
    static const char READY[] = "READY=1";
    const char *path = g_getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? g_strlcpy(address.sun_path, path, sizeof address.sun_path) : 0;
    if (!length || length >= sizeof address.sun_path)
        return;
    /* That is how systemd writes an abstract address. */
    if (*path == '@')
        *address.sun_path = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, READY, strlen(READY), 0, (struct sockaddr *)&address,
                         (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
        g_warning("cannot tell systemd that the mount is ready: %s", g_strerror(errno));
    if (fd >= 0)
        close(fd);
}
