#include "mount/intent.h"

#include <fcntl.h>
#include <glib.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "mount/proc_files.h"

enum { MAX_LOOKS = 200, MAX_LINKS = 40 };

static Intent intent_of_open(uint64_t flags)
{
    if (flags & (O_PATH | O_DIRECTORY))
        return INTENT_OTHER;
    return (flags & (O_ACCMODE | O_CREAT)) == O_RDONLY ? INTENT_READ : INTENT_WRITE;
}

Intent intent_of(pid_t thread)
{
    char text[PROC_TEXT_ROOM] = "";
    /* The request may arrive before its thread has gone to sleep. */
    for (int i = 0; i < MAX_LOOKS && proc_read(thread, "syscall", text) && g_str_has_prefix(text, "running");
         i++)
        sched_yield();
    char *at;
    long number = strtol(text, &at, 10);
    if (at == text)
        return INTENT_UNKNOWN;
    uint64_t arguments[3];
    for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++)
        arguments[i] = strtoull(at, &at, 16);
#ifdef SYS_open
    if (number == SYS_open || number == SYS_access)
        return number == SYS_open ? intent_of_open(arguments[1]) : INTENT_ACCESS;
#endif
    return number == SYS_openat                                  ? intent_of_open(arguments[2])
           : number == SYS_faccessat || number == SYS_faccessat2 ? INTENT_ACCESS
                                                                 : INTENT_OTHER;
}

/* All but the program's own name. */
static GStrv read_arguments(pid_t process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", process);
    g_autofree char *text = NULL;
    gsize length = 0;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    if (g_file_get_contents(path, &text, &length, NULL))
        for (gsize at = strlen(text) + 1; at < length; at += strlen(text + at) + 1)
            g_strv_builder_add(words, text + at);
    else
        proc_note_failure();
    return g_strv_builder_end(words);
}

static int open_start(pid_t process, const char *path, int folder)
{
    if (*path != '/' && folder >= 0)
        return folder;
    if (folder >= 0)
        close(folder);
    g_autofree char *start = g_strdup_printf("/proc/%d/%s", process, *path == '/' ? "root" : "cwd");
    return open(start, O_PATH | O_CLOEXEC);
}

static bool is_on(int fd, dev_t mount)
{
    struct statx about;
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &about) == 0 &&
           makedev(about.stx_dev_major, about.stx_dev_minor) == mount;
}

/* It follows the path one name at a time, and stops at the mount's edge: a daemon that is killed while it
 * waits for its own answer cannot end. */
static bool leads_into(pid_t process, const char *path, dev_t mount)
{
    char here[PROC_TEXT_ROOM];
    /* From a working folder in the mount, ".." may lead out of it. */
    g_autofree char *rest =
        g_str_has_prefix(path, "..") && proc_read_link(process, "cwd", here) && *here == '/'
            ? g_canonicalize_filename(path, here)
            : g_strdup(path);
    int folder = open_start(process, rest, -1);
    for (int links = 0; folder >= 0 && !is_on(folder, mount) && *rest && links < MAX_LINKS;) {
        const char *start = rest + strspn(rest, "/");
        g_autofree char *name = g_strndup(start, strcspn(start, "/"));
        char target[PATH_MAX] = "";
        bool is_link = readlinkat(folder, name, target, sizeof target - 1) > 0;
        char *remaining = g_strconcat(target, start + strlen(name), NULL);
        g_free(rest);
        rest = remaining;
        int next = is_link ? open_start(process, target, folder)
                           : openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (!is_link)
            close(folder);
        folder = next;
        links += is_link;
    }
    if (folder < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        proc_note_failure();
    if (folder < 0)
        return false;
    bool inside = is_on(folder, mount);
    close(folder);
    return inside;
}

static bool cp_updates(pid_t process, char **words, dev_t mount)
{
    const char *last = NULL, *folder = NULL;
    bool updates = false, has_options = true;
    for (; *words; words++) {
        const char *word = *words;
        const char *short_value = word[0] && word[1] != '-' ? strpbrk(word, "St") : NULL;
        if (!has_options || word[0] != '-' || !word[1]) {
            last = word;
        } else if (word[1] == '-') {
            has_options = word[2];
            updates |= g_str_has_prefix(word, "--u");
            if (g_str_has_prefix(word, "--t"))
                folder = strchr(word, '=') ? strchr(word, '=') + 1 : words[1];
        } else {
            updates |= memchr(word, 'u', short_value ? (size_t)(short_value - word) : strlen(word)) != NULL;
            if (short_value && *short_value == 't')
                folder = short_value[1] ? short_value + 1 : words[1];
        }
    }
    return updates && (folder || last) && leads_into(process, folder ? folder : last, mount);
}

static bool is_remote(const char *word)
{
    return word[strcspn(word, ":/")] == ':';
}

static bool rsync_takes_next_word(const char *option)
{
    static const char WITH_VALUES[] =
        " address backup-dir block-size bwlimit cc checksum-choice checksum-seed chmod chown compare-dest "
        "compress-choice compress-level contimeout copy-as copy-dest debug early-input exclude exclude-from "
        "files-from filter groupmap iconv include include-from info link-dest log-file log-file-format "
        "max-alloc "
        "max-delete max-size min-size modify-window only-write-batch out-format outbuf partial-dir "
        "password-file port protocol read-batch remote-option rsh rsync-path skip-compress sockopts stderr "
        "stop-after stop-at suffix temp-dir timeout usermap write-batch zc zl ";
    if (option[1] != '-') {
        const char *letter = strpbrk(option, "efBMT@");
        return letter && !letter[1];
    }
    g_autofree char *spaced = g_strconcat(" ", option + 2, " ", NULL);
    return strstr(WITH_VALUES, spaced) != NULL;
}

/* rsync sends in one process and receives in another, so all that the receiving one looks at are targets. */
static bool rsync_receives(const Process *process, char **words)
{
    const char *const *all = (const char *const *)words;
    if (g_strv_contains(all, "--daemon"))
        return false;
    if (g_strv_contains(all, "--server"))
        return !g_strv_contains(all, "--sender");
    if (process_of(process->parent).habits & PROGRAM_UPDATES_AS_RSYNC)
        return true;
    const char *target = NULL, *source = NULL;
    for (; *words; words++) {
        if (**words != '-') {
            source = target;
            target = *words;
        } else if (rsync_takes_next_word(*words) && words[1]) {
            words++;
        }
    }
    return source && is_remote(source) && !is_remote(target);
}

bool intent_is_to_update(const Process *process, dev_t mount)
{
    if (!(process->habits & (PROGRAM_UPDATES_AS_CP | PROGRAM_UPDATES_AS_RSYNC)))
        return false;
    g_auto(GStrv) words = read_arguments(process->id);
    return process->habits & PROGRAM_UPDATES_AS_CP ? cp_updates(process->id, words, mount)
                                                   : rsync_receives(process, words);
}
