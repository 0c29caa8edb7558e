#include "mount/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { PATH_ROOM = 64, TEXT_ROOM = 4096, STAT_START_TIME = 22, STAT_EXIT_CODE = 52 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

typedef struct {
    const char *name;
    bool packaged_only; /* a program of that name from elsewhere may have other habits */
    ProgramHabits habits;
} Program;

static const Program PROGRAMS[] = {
    {"cp", true, PROGRAM_READS_TO_END | PROGRAM_COPIES_WHOLE | PROGRAM_REPORTS_CLOSE},
    {"cat", true, PROGRAM_READS_TO_END | PROGRAM_REPORTS_CLOSE},
    {"grep", true, PROGRAM_READS_TO_END},
    {"rsync", false, PROGRAM_SETS_LENGTH},
    {"scp", false, PROGRAM_SETS_LENGTH},
    {"sftp-server", false, PROGRAM_CLOSES_WHEN_DONE},
    {"sshd", false, PROGRAM_CLOSES_WHEN_DONE},
    {"sshd-session", false, PROGRAM_CLOSES_WHEN_DONE},
    {"vim", false, PROGRAM_EDITS},
    {"vi", false, PROGRAM_EDITS},
    {"ex", false, PROGRAM_EDITS},
    {"nvim", false, PROGRAM_EDITS},
    {"editor", false, PROGRAM_EDITS},
    {"nano", false, PROGRAM_EDITS},
    {"emacs", false, PROGRAM_EDITS},
};

static bool read_text(const char *path, char text[TEXT_ROOM])
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, TEXT_ROOM - 1);
    if (fd >= 0)
        close(fd);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

static bool read_proc(pid_t id, const char *name, char text[TEXT_ROOM])
{
    char path[PATH_ROOM];
    g_snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    return read_text(path, text);
}

static bool read_link(int folder, const char *path, char target[TEXT_ROOM])
{
    ssize_t length = readlinkat(folder, path, target, TEXT_ROOM - 1);
    target[MAX(length, 0)] = '\0';
    return length > 0;
}

static bool read_proc_link(pid_t id, const char *name, char target[TEXT_ROOM])
{
    char path[PATH_ROOM];
    g_snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    return read_link(AT_FDCWD, path, target);
}

static uint64_t status_field(const char *status, const char *label, int base)
{
    const char *at = strstr(status, label);
    return at ? strtoull(at + strlen(label), NULL, base) : 0;
}

/* Fields count from 1. The second is the name, which may hold spaces and parentheses. */
static uint64_t stat_field(const char *stat, int number)
{
    const char *at = strrchr(stat, ')');
    for (int i = 2; at && i < number; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at + 1, NULL, 10) : 0;
}

static bool runs_packaged(pid_t id, const char *name)
{
    char program[TEXT_ROOM];
    read_proc_link(id, "exe", program);
    const char *rest = program + (g_str_has_prefix(program, "/usr") ? strlen("/usr") : 0);
    return g_str_has_prefix(rest, "/bin/") && strcmp(rest + strlen("/bin/"), name) == 0;
}

static ProgramHabits find_habits(pid_t id, const char *name)
{
    /* Debian's vim runs as vim.basic, vim.tiny and so on. */
    size_t length = strcspn(name, ".");
    for (const Program *program = PROGRAMS; program < PROGRAMS + G_N_ELEMENTS(PROGRAMS); program++)
        if (strlen(program->name) == length && strncmp(program->name, name, length) == 0)
            return !program->packaged_only || runs_packaged(id, name) ? program->habits : 0;
    return 0;
}

Process process_of(pid_t thread)
{
    Process process = {0};
    char status[TEXT_ROOM];
    char stat[TEXT_ROOM];
    if (!thread || !read_proc(thread, "status", status) || !read_proc(thread, "stat", stat))
        return process;
    process.id = (pid_t)status_field(status, "\nTgid:", 10);
    process.parent = (pid_t)status_field(status, "\nPPid:", 10);
    /* A process gives up its table of descriptors before they are closed. */
    process.exiting = status_field(status, "\nFDSize:", 10) == 0;
    process.status = process.exiting ? (int)stat_field(stat, STAT_EXIT_CODE) : 0;
    if (process.id != thread)
        read_proc(process.id, "stat", stat);
    process.born = stat_field(stat, STAT_START_TIME);
    const char *open = strchr(stat, '(');
    const char *close = strrchr(stat, ')');
    if (open && close > open)
        g_strlcpy(process.name, open + 1, MIN(sizeof process.name, (size_t)(close - open)));
    process.habits = find_habits(thread, process.name);
    process.inspectable = read_proc_link(thread, "ns/pid", stat);
    return process;
}

bool thread_told_to_stop(pid_t thread)
{
    const uint64_t stopping = 1U << (SIGHUP - 1) | 1U << (SIGINT - 1) | 1U << (SIGQUIT - 1) |
                              1U << (SIGKILL - 1) | 1U << (SIGTERM - 1);
    char status[TEXT_ROOM];
    /* One that cannot be seen must still be able to die. */
    if (!thread || !read_proc(thread, "status", status))
        return true;
    uint64_t pending = status_field(status, "\nSigPnd:", 16) | status_field(status, "\nShdPnd:", 16);
    return pending & ~status_field(status, "\nSigBlk:", 16) & stopping;
}

/* A plain stat would call back into this daemon, and every open of a file has the same inode number. */
static bool is_node(int descriptors, const char *number, const OpenFile *file)
{
    struct statx about;
    if (statx(descriptors, number, AT_STATX_DONT_SYNC, 0, &about) < 0 ||
        makedev(about.stx_dev_major, about.stx_dev_minor) != file->device)
        return false;
    g_autofree struct file_handle *handle = g_malloc0(sizeof *handle + MAX_HANDLE_SZ);
    handle->handle_bytes = MAX_HANDLE_SZ;
    int mount_id;
    /* Where a sandbox refuses the call, any open of that name counts: it can only put a load off. */
    if (name_to_handle_at(descriptors, number, handle, &mount_id, AT_SYMLINK_FOLLOW) < 0)
        return errno != ENOENT;
    uint32_t halves[2];
    memcpy(halves, handle->f_handle, sizeof halves);
    return ((uint64_t)halves[0] << 32 | halves[1]) == file->node;
}

/* Whether it has a file whose path holds `name` open for writing, and, given a node, that one. */
static bool has_open(pid_t process, const char *name, const OpenFile *file)
{
    char text[TEXT_ROOM];
    g_snprintf(text, sizeof text, "/proc/%d/fd", process);
    g_autoptr(DIR) descriptors = opendir(text);
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        int folder = dirfd(descriptors);
        struct stat link;
        /* The link's own mode shows how the file was opened. */
        if (entry->d_type == DT_LNK && read_link(folder, entry->d_name, text) && strstr(text, name) &&
            fstatat(folder, entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 && (link.st_mode & S_IWUSR) &&
            (!file || is_node(folder, entry->d_name, file)))
            return true;
    }
    return false;
}

bool process_writes_to(pid_t process, const OpenFile *file)
{
    return has_open(process, file->name, file);
}

bool process_is_backing_up(pid_t process, const char *name)
{
    g_autofree char *backup = g_strconcat(name, "~", NULL);
    return has_open(process, backup, NULL);
}

static pid_t newest_process(void)
{
    char text[TEXT_ROOM];
    const char *last = read_text("/proc/loadavg", text) ? strrchr(text, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

static bool search_all(const OpenFile *file)
{
    g_autoptr(DIR) all = opendir("/proc");
    for (const struct dirent *entry; all && (entry = readdir(all));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && id != getpid() && process_writes_to(id, file))
            return true;
    }
    return false;
}

static bool search_some(const OpenFile *file, const pid_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (process_writes_to(ids[i], file))
            return true;
    return false;
}

bool anyone_writes_to(const OpenFile *file, const pid_t *likely, size_t count)
{
    enum { MAX_ROUNDS = 20 };
    pid_t searched = newest_process();
    if (search_some(file, likely, count) || search_all(file))
        return true;
    /* A holder may have forked and closed while the search went by, or moved the file to another number. */
    for (int round = 0; round < MAX_ROUNDS; round++) {
        pid_t newest = newest_process();
        if (newest == searched)
            break;
        if (newest < searched && search_all(file))
            return true;
        for (pid_t id = searched + 1; id <= newest; id++)
            if (process_writes_to(id, file))
                return true;
        searched = newest;
    }
    return search_some(file, likely, count);
}

void process_tell(pid_t process, uid_t user, const char *line)
{
    char path[PATH_ROOM];
    char target[TEXT_ROOM];
    struct stat about;
    g_snprintf(path, sizeof path, "/proc/%d/fd/2", process);
    if (!read_link(AT_FDCWD, path, target) ||
        !(g_str_has_prefix(target, "/dev/pts/") || g_str_has_prefix(target, "/dev/tty")))
        return;
    int fd = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    if (isatty(fd) && fstat(fd, &about) == 0 && about.st_uid == user)
        dprintf(fd, "spoolfs: %s", line);
    close(fd);
}
