#include "mount/process.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mount/proc_files.h"

enum { STAT_START_TIME = 22, STAT_EXIT_CODE = 52 };

/* Fields count from 1. The second is the name, which may hold spaces and parentheses. */
static uint64_t stat_field(const char *stat, int number)
{
    const char *at = strrchr(stat, ')');
    for (int i = 2; at && i < number; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at + 1, NULL, 10) : 0;
}

static uint64_t bit_of(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

static bool is_giving_up(ProgramHabits habits, const char *status)
{
    uint64_t ignored = proc_field(status, "\nSigIgn:", 16);
    uint64_t caught = proc_field(status, "\nSigCgt:", 16);
    if (habits & PROGRAM_CATCHES_ONE_INTERRUPT)
        return (caught & bit_of(SIGUSR1)) && !((caught | ignored) & bit_of(SIGINT));
    return (habits & PROGRAM_DEAFENS_TO_QUIT) && (ignored & bit_of(SIGUSR1)) && (ignored & bit_of(SIGUSR2));
}

Process process_of(pid_t thread)
{
    Process process = {0};
    char status[PROC_TEXT_ROOM];
    char stat[PROC_TEXT_ROOM];
    if (!thread || !proc_read(thread, "status", status) || !proc_read(thread, "stat", stat))
        return process;
    process.id = (pid_t)proc_field(status, "\nTgid:", 10);
    process.parent = (pid_t)proc_field(status, "\nPPid:", 10);
    /* A process gives up its table of descriptors before they are closed. */
    process.exiting = proc_field(status, "\nFDSize:", 10) == 0;
    process.status = process.exiting ? (int)stat_field(stat, STAT_EXIT_CODE) : 0;
    if (process.id != thread)
        proc_read(process.id, "stat", stat);
    process.born = stat_field(stat, STAT_START_TIME);
    const char *open = strchr(stat, '(');
    const char *close = strrchr(stat, ')');
    if (open && close > open)
        g_strlcpy(process.name, open + 1, MIN(sizeof process.name, (size_t)(close - open)));
    process.habits = program_habits(thread, process.name);
    process.giving_up = is_giving_up(process.habits, status);
    process.inspectable = proc_read_link(thread, "ns/pid", stat);
    return process;
}

bool id_exists(pid_t id)
{
    return id > 0 && (kill(id, 0) == 0 || errno == EPERM);
}

bool thread_told_to_stop(pid_t thread)
{
    uint64_t stopping = bit_of(SIGHUP) | bit_of(SIGINT) | bit_of(SIGQUIT) | bit_of(SIGKILL) | bit_of(SIGTERM);
    char status[PROC_TEXT_ROOM];
    /* One that cannot be seen must still be able to die. */
    if (!thread || !proc_read(thread, "status", status))
        return true;
    uint64_t pending = proc_field(status, "\nSigPnd:", 16) | proc_field(status, "\nShdPnd:", 16);
    return pending & ~proc_field(status, "\nSigBlk:", 16) & stopping;
}

void process_tell(pid_t process, uid_t user, const char *line)
{
    char path[PROC_PATH_ROOM];
    char target[PROC_TEXT_ROOM];
    struct stat about;
    g_snprintf(path, sizeof path, "/proc/%d/fd/2", process);
    if (!proc_read_link(process, "fd/2", target) ||
        !(g_str_has_prefix(target, "/dev/pts/") || g_str_has_prefix(target, "/dev/tty")))
        return;
    int fd = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    if (isatty(fd) && fstat(fd, &about) == 0 && about.st_uid == user)
        dprintf(fd, "spoolfs: %s", line);
    close(fd);
}
