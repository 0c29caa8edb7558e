#include "mount/control.h"

#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "mount/state.h"

void on_ioctl(fuse_req_t fuse, fuse_ino_t id, unsigned command, G_GNUC_UNUSED void *argument,
              G_GNUC_UNUSED struct fuse_file_info *file, G_GNUC_UNUSED unsigned flags, const void *input,
              size_t input_size, G_GNUC_UNUSED size_t output_size)
{
    Request request;
    request_init(&request, fuse);
    int32_t process = getpid();
    bool names_reader = command == CONTROL_READER_FAILED && input_size == sizeof process;
    if (id != FUSE_ROOT_ID || (command != CONTROL_STOP && !names_reader)) {
        fuse_reply_err(fuse, ENOTTY);
    } else if (!request.caller.is_owner) {
        fuse_reply_err(fuse, EPERM);
    } else if (names_reader) {
        memcpy(&process, input, sizeof process);
        uploads_abort_for_reader(request.mount, process, "a file of another mount");
        fuse_reply_ioctl(fuse, 0, NULL, 0);
    } else {
        fuse_reply_ioctl(fuse, 0, &process, sizeof process);
        kill(process, SIGTERM);
    }
}

static void warn_mount(const char *mount_point, int32_t reader)
{
    int root = open(mount_point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return;
    ioctl(root, CONTROL_READER_FAILED, &reader);
    close(root);
}

void control_warn_other_mounts(const Mount *mount, pid_t reader)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return;
    struct mntent entry;
    char text[2 * PATH_MAX];
    while (getmntent_r(mounts, &entry, text, sizeof text)) {
        dev_t device = strcmp(entry.mnt_type, "fuse.spoolfs") == 0 ? device_of(AT_FDCWD, entry.mnt_dir) : 0;
        if (device && device != mount->device && process_writes_to(reader, &(OpenFile){device, 0, ""}))
            warn_mount(entry.mnt_dir, reader);
    }
    endmntent(mounts);
}
