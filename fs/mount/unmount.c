#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "mount/control.h"
#include "mount/mount.h"
#include "mount/process.h"

enum { STOP_WAIT_MS = 30000, STOP_POLL_MS = 2 };

static bool is_dead(const char *mount_point)
{
    /* Unlike stat, this is never answered from the kernel's cache. */
    struct statfs about;
    return statfs(mount_point, &about) < 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

bool mount_clear_if_dead(const char *mount_point, GError **error)
{
    if (!is_dead(mount_point))
        return true;
    const char *command[] = {"fusermount3", "-u", "-z", "--", mount_point, NULL};
    g_autofree char *said = NULL;
    if (!g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, &said, NULL,
                      error))
        return false;
    return !is_dead(mount_point) ||
           fail(error, EIO, "cannot clear the dead mount on %s: %s", mount_point, g_strchomp(said));
}

static bool ask_to_stop(const char *mount_point, int32_t *daemon, GError **error)
{
    int fd = open(mount_point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot unmount %s", mount_point);
    int code = ioctl(fd, CONTROL_STOP, daemon) < 0 ? errno : 0;
    close(fd);
    if (code == EPERM)
        return fail(error, EPERM, "%s is another user's mount", mount_point);
    return !code ||
           fail(error, EINVAL, "%s is not mounted by spoolfs; `findmnt -t fuse.spoolfs` lists what is",
                mount_point);
}

bool mount_stop(const char *mount_point, GError **error)
{
    int32_t id;
    if (is_dead(mount_point))
        return mount_clear_if_dead(mount_point, error);
    if (!ask_to_stop(mount_point, &id, error))
        return false;
    Process daemon = process_of(id);
    for (int waited = 0; waited < STOP_WAIT_MS; waited += STOP_POLL_MS) {
        Process now = process_of(id);
        if (!process_same(&daemon, &now) || now.exiting)
            return mount_clear_if_dead(mount_point, error);
        g_usleep(STOP_POLL_MS * G_TIME_SPAN_MILLISECOND);
    }
    return fail(error, EBUSY,
                "the daemon (process %d) is still waiting for a database; it will stop when it can", id);
}
