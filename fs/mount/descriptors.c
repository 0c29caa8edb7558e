#include "mount/descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

dev_t device_of(int folder, const char *path)
{
    struct statx about;
    return statx(folder, path, AT_STATX_DONT_SYNC, 0, &about) < 0
               ? 0
               : makedev(about.stx_dev_major, about.stx_dev_minor);
}

static DIR *open_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        proc_note_failure();
    return folder;
}

static const struct dirent *next_entry(DIR *folder)
{
    errno = 0;
    const struct dirent *entry = folder ? readdir(folder) : NULL;
    if (!entry && errno)
        proc_note_failure();
    return entry;
}

static DIR *open_descriptors(pid_t process)
{
    char path[PROC_PATH_ROOM];
    g_snprintf(path, sizeof path, "/proc/%d/fd", process);
    return open_folder(path);
}

/* The link's own mode shows how the file was opened. */
static bool is_for_writing(int descriptors, const char *number)
{
    struct stat link;
    if (fstatat(descriptors, number, &link, AT_SYMLINK_NOFOLLOW) == 0)
        return link.st_mode & S_IWUSR;
    proc_note_failure();
    return false;
}

static bool is_named(int descriptors, const char *number, const char *name)
{
    char target[PROC_TEXT_ROOM];
    ssize_t length = readlinkat(descriptors, number, target, sizeof target);
    if (length >= 0)
        return memmem(target, (size_t)length, name, strlen(name));
    /* A path that is too long to show may hold any name. */
    if (errno == ENAMETOOLONG)
        return true;
    proc_note_failure();
    return false;
}

/* A plain stat would call back into this daemon, and every open of a file has the same inode number. */
static bool is_node(int descriptors, const char *number, const OpenFile *file)
{
    dev_t device = device_of(descriptors, number);
    if (!device)
        proc_note_failure();
    if (device != file->device)
        return false;
    if (!file->node)
        return true;
    g_autofree struct file_handle *handle = g_malloc0(sizeof *handle + MAX_HANDLE_SZ);
    handle->handle_bytes = MAX_HANDLE_SZ;
    int mount_id;
    if (name_to_handle_at(descriptors, number, handle, &mount_id, AT_SYMLINK_FOLLOW) < 0) {
        if (errno == ENOMEM)
            proc_note_failure();
        /* Where a sandbox refuses the call, any open of that name counts: it can only put a load off. */
        return errno != ENOENT;
    }
    uint32_t halves[2];
    memcpy(halves, handle->f_handle, sizeof halves);
    return ((uint64_t)halves[0] << 32 | halves[1]) == file->node;
}

/* Whether it has a file whose path holds `name` open for writing, and, given a node, that one. */
static bool has_open(pid_t process, const char *name, const OpenFile *file)
{
    g_autoptr(DIR) descriptors = open_descriptors(process);
    for (const struct dirent *entry; (entry = next_entry(descriptors));) {
        int folder = dirfd(descriptors);
        if (entry->d_type == DT_LNK && is_named(folder, entry->d_name, name) &&
            is_for_writing(folder, entry->d_name) && (!file || is_node(folder, entry->d_name, file)))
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

static uint64_t position_of(pid_t process, const char *number)
{
    char text[PROC_TEXT_ROOM];
    g_autofree char *name = g_strconcat("fdinfo/", number, NULL);
    proc_read(process, name, text);
    return proc_field(text, "pos:", 10);
}

bool process_stopped_reading_at(pid_t process, uint64_t offset, dev_t mount)
{
    bool stopped = false;
    g_autoptr(DIR) descriptors = offset ? open_descriptors(process) : NULL;
    for (const struct dirent *entry; (entry = next_entry(descriptors));) {
        int folder = dirfd(descriptors);
        struct stat about;
        if (entry->d_type != DT_LNK || is_for_writing(folder, entry->d_name) ||
            position_of(process, entry->d_name) != offset || device_of(folder, entry->d_name) == mount)
            continue;
        bool broken = fstatat(folder, entry->d_name, &about, 0) < 0;
        /* One that was read whole is the source, and any other is at that offset by chance. The files of /sys
         * take no blocks, and show a size that means nothing. */
        if (broken ? errno == EACCES
                   : !S_ISREG(about.st_mode) || !about.st_blocks || (uint64_t)about.st_size <= offset)
            return false;
        stopped = true;
    }
    return stopped;
}

static bool is_unix_socket(pid_t process, int descriptors, const char *number)
{
    if (!is_named(descriptors, number, "socket:["))
        return false;
    char path[PROC_PATH_ROOM];
    char protocol[PROC_PATH_ROOM] = "";
    g_snprintf(path, sizeof path, "/proc/%d/fd/%s", process, number);
    return getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) < 0 ||
           g_str_has_prefix(protocol, "UNIX");
}

/* Only a Unix socket carries descriptors. The standard streams are such sockets under sshd and systemd,
 * and carry none. */
static bool can_hand_over(pid_t process)
{
    g_autoptr(DIR) descriptors = open_descriptors(process);
    for (const struct dirent *entry; (entry = next_entry(descriptors));)
        if (strtol(entry->d_name, NULL, 10) > STDERR_FILENO &&
            is_unix_socket(process, dirfd(descriptors), entry->d_name))
            return true;
    return !descriptors;
}

Reach reach_new(const Process *opener)
{
    Reach reach = {.opener = opener->id, .opened = proc_mark()};
    reach_note(&reach, opener);
    return reach;
}

void reach_note(Reach *reach, const Process *holder)
{
    if (reach->anywhere)
        return;
    bool is_heir =
        holder->id == reach->opener || (holder->id > reach->opened.newest && holder->id <= proc_newest_id());
    /* One that is exiting no longer shows what sockets it had. */
    reach->anywhere = !is_heir || !holder->inspectable || holder->exiting || can_hand_over(holder->id);
}

static bool search_all(const OpenFile *file)
{
    g_autoptr(DIR) all = open_folder("/proc");
    for (const struct dirent *entry; (entry = next_entry(all));) {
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

static bool search_between(const OpenFile *file, pid_t after, pid_t last)
{
    for (pid_t id = after + 1; id <= last; id++)
        if (process_writes_to(id, file))
            return true;
    return false;
}

static bool search_reach(const OpenFile *file, const Reach *reach)
{
    /* Trying an id that is not in use costs about this much less than looking at a process. */
    enum { IDS_PER_LOOK = 4 };
    if (!reach || reach->anywhere)
        return search_all(file);
    ProcMark now = proc_mark();
    if (!proc_ids_rose(&reach->opened, &now) ||
        (uint64_t)(now.newest - reach->opened.newest) > IDS_PER_LOOK * now.tasks)
        return search_all(file);
    return process_writes_to(reach->opener, file) || search_between(file, reach->opened.newest, now.newest);
}

bool anyone_writes_to(const OpenFile *file, const Reach *reach, const pid_t *likely, size_t count)
{
    enum { MAX_ROUNDS = 20 };
    pid_t searched = proc_newest_id();
    if (search_some(file, likely, count) || search_reach(file, reach))
        return true;
    /* A holder may have forked and closed while the search went by, or moved the file to another number. */
    for (int round = 0; round < MAX_ROUNDS; round++) {
        pid_t newest = proc_newest_id();
        if (newest == searched)
            break;
        if (newest < searched ? search_all(file) : search_between(file, searched, newest))
            return true;
        searched = newest;
    }
    return search_some(file, likely, count);
}
