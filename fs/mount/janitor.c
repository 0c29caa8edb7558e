#include "mount/janitor.h"

#include <unistd.h>

/* stat waits until the kernel has given the daemon up, and spares a new mount that has taken its place. */
static const char SCRIPT[] = "read -r _ || stat -f -- \"$1\" || exec fusermount3 -u -z -- \"$1\"";

/* What kills the daemon's process group must not reach it. */
static void leave_group(G_GNUC_UNUSED void *unused)
{
    setsid();
}

int janitor_start(const char *mount_point, GError **error)
{
    const char *command[] = {"/bin/sh", "-c", SCRIPT, "spoolfs-janitor", mount_point, NULL};
    int input;
    if (!g_spawn_async_with_pipes("/", (char **)command, NULL,
                                  G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL |
                                      G_SPAWN_CLOEXEC_PIPES,
                                  leave_group, NULL, NULL, &input, NULL, NULL, error))
        return -1;
    return input;
}

void janitor_dismiss(int janitor)
{
    if (janitor < 0)
        return;
    /* If this fails, it has gone already. */
    G_GNUC_UNUSED ssize_t written = write(janitor, "\n", 1);
    close(janitor);
}
