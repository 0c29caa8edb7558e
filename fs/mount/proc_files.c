#include "mount/proc_files.h"

#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool read_text(const char *path, char text[PROC_TEXT_ROOM])
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, PROC_TEXT_ROOM - 1);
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
    target[MAX(length, 0)] = '\0';
    return length > 0;
}

uint64_t proc_field(const char *text, const char *label, int base)
{
    const char *at = strstr(text, label);
    return at ? strtoull(at + strlen(label), NULL, base) : 0;
}

pid_t proc_newest_id(void)
{
    char text[PROC_TEXT_ROOM];
    const char *last = read_text("/proc/loadavg", text) ? strrchr(text, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}
