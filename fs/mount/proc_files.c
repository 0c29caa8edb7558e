#include "mount/proc_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "spoolfs/error.h"

static _Thread_local int first_failure;

void proc_begin(void)
{
    first_failure = 0;
}

void proc_note_failure(void)
{
    if (!first_failure && errno != ENOENT && errno != ESRCH && errno != EACCES && errno != EPERM)
        first_failure = errno;
}

bool proc_check(GError **error)
{
    const char *remedy = first_failure == EMFILE   ? "raise the daemon's limit on open files (ulimit -n)"
                         : first_failure == ENFILE ? "raise the system's limit on open files (fs.file-max)"
                         : first_failure == ENOMEM ? "free some memory"
                                                   : "see that /proc can be read";
    return !first_failure ||
           fail(error, EIO,
                "the mount could not look in /proc (%s), so it cannot tell whether the file is whole; "
                "nothing was loaded; %s, and write the file again",
                g_strerror(first_failure), remedy);
}

static bool read_text(const char *path, char text[PROC_TEXT_ROOM])
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, PROC_TEXT_ROOM - 1);
    if (length < 0)
        proc_note_failure();
    if (fd >= 0)
        close(fd);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

bool proc_read(pid_t id, const char *name, char text[PROC_TEXT_ROOM])
{
    char path[PROC_PATH_ROOM];
    g_snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    return read_text(path, text);
}

bool proc_read_link(pid_t id, const char *name, char target[PROC_TEXT_ROOM])
{
    char path[PROC_PATH_ROOM];
    g_snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    ssize_t length = readlink(path, target, PROC_TEXT_ROOM - 1);
    if (length < 0)
        proc_note_failure();
    target[MAX(length, 0)] = '\0';
    return length > 0;
}

uint64_t proc_field(const char *text, const char *label, int base)
{
    const char *at = strstr(text, label);
    return at ? strtoull(at + strlen(label), NULL, base) : 0;
}

static pid_t last_id_in(const char *loadavg)
{
    const char *last = strrchr(loadavg, ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

pid_t proc_newest_id(void)
{
    char text[PROC_TEXT_ROOM];
    read_text("/proc/loadavg", text);
    return last_id_in(text);
}

/* The line comes after some that grow with the machine. */
static uint64_t count_forks(void)
{
    FILE *file = fopen("/proc/stat", "re");
    if (!file)
        return 0;
    char text[PROC_TEXT_ROOM];
    uint64_t forks = 0;
    while (!forks && fgets(text, sizeof text, file))
        forks = proc_field(text, "processes ", 10);
    (void)fclose(file);
    return forks;
}

/* A container may lay an imitation over the file, whose numbers lag. */
static bool is_from_kernel(const char *path)
{
    struct statfs about;
    return statfs(path, &about) == 0 && about.f_type == PROC_SUPER_MAGIC;
}

ProcMark proc_mark(void)
{
    char text[PROC_TEXT_ROOM];
    uint64_t forks = is_from_kernel("/proc/loadavg") && is_from_kernel("/proc/stat") ? count_forks() : 0;
    if (!forks || !read_text("/proc/loadavg", text))
        return (ProcMark){0};
    return (ProcMark){.newest = last_id_in(text), .tasks = proc_field(text, "/", 10), .forks = forks};
}

bool proc_ids_rose(const ProcMark *then, const ProcMark *now)
{
    enum { RESERVED_IDS = 300, IDS_PER_TASK = 3 };
    char text[PROC_TEXT_ROOM];
    if (!then->newest || now->newest < then->newest || !read_text("/proc/sys/kernel/pid_max", text))
        return false;
    /* To come full circle, every free id must be used. A task holds its own, its group's and its session's.
     */
    return now->forks - then->forks + IDS_PER_TASK * then->tasks + RESERVED_IDS < proc_field(text, "", 10);
}
