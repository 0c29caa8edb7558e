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
    if (root < 0) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
            proc_note_failure();
        return;
    }
    ioctl(root, CONTROL_READER_FAILED, &reader);
    close(root);
}

typedef struct {
    dev_t own_device;
    pid_t reader;
    bool given; /* to every mount that needs it */
} Warning;

static void give_warning(Warning *warning)
{
    proc_begin();
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return;
    struct mntent entry;
    char text[2 * PATH_MAX];
    while (getmntent_r(mounts, &entry, text, sizeof text)) {
        dev_t device = strcmp(entry.mnt_type, "fuse.spoolfs") == 0 ? device_of(AT_FDCWD, entry.mnt_dir) : 0;
        if (device && device != warning->own_device &&
            process_writes_to(warning->reader, &(OpenFile){device, 0, ""}))
            warn_mount(entry.mnt_dir, warning->reader);
    }
    warning->given = !ferror(mounts) && proc_check(NULL);
    endmntent(mounts);
}

/* A read may fail for the very want of descriptors. A thread that leaves the daemon's table has them all. */
static void *give_warning_apart(void *warning)
{
    if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0)
        give_warning(warning);
    return NULL;
}

void control_warn_other_mounts(const Mount *mount, pid_t reader)
{
    Warning warning = {.own_device = mount->device, .reader = reader};
    give_warning(&warning);
    pthread_t thread;
    if (!warning.given && pthread_create(&thread, NULL, give_warning_apart, &warning) == 0)
        pthread_join(thread, NULL);
    if (!warning.given)
        activity_log(mount->tree->activity, "/proc",
                     "could not be read, so other mounts have not heard that a read by process %d failed; "
                     "if it was copying into one, check that table",
                     reader);
}
