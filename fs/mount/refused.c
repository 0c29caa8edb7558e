#include "mount/refused.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "mount/process.h"

#define FOLDER "refused"

enum { KEEP_SECONDS = 24 * 60 * 60, MAX_FILES = 100, MAX_NAME_BYTES = 200 };

/* They may take a quarter of the disk's free space. */
enum { SHARE_OF_ROOM = 4 };

struct Refused {
    int fd;
    uint64_t length, room;
    GBytes *last; /* the last write that failed, or NULL */
    pid_t thread;
    uint64_t asked, place; /* its offset, and where it is kept */
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool refused_prune(const char *state_folder)
{
    g_autofree char *folder = g_build_filename(state_folder, FOLDER, NULL);
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; names && (name = g_dir_read_name(names));)
        g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    /* Each name starts with its time. */
    g_ptr_array_sort(paths, compare_names);
    for (guint i = 0; i < paths->len; i++) {
        GStatBuf about;
        if (paths->len - i > MAX_FILES ||
            (g_lstat(paths->pdata[i], &about) == 0 && time(NULL) - about.st_mtime > KEEP_SECONDS))
            g_unlink(paths->pdata[i]);
    }
    return paths->len > 0;
}

static bool copy_spool(const Spool *spool, int fd)
{
    for (off_t done = 0; (uint64_t)done < spool->length;)
        if (sendfile(fd, spool->fd, &done, spool->length - (uint64_t)done) <= 0)
            return false;
    return true;
}

Refused *refused_keep(const char *state_folder, const char *name, const Spool *spool, bool is_whole,
                      GError **error)
{
    refused_prune(state_folder);
    g_autofree char *folder = g_build_filename(state_folder, FOLDER, NULL);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *stamp = g_date_time_format(now, "%Y%m%d-%H%M%S.%f");
    /* The ending stays, so that the file can be mended and copied back. */
    g_autofree char *path =
        g_strdup_printf("%s/%s-%s", folder, stamp, name + MAX(strlen(name), MAX_NAME_BYTES) - MAX_NAME_BYTES);
    struct statvfs disk;
    Refused kept = {-1, spool->length};
    if (g_mkdir_with_parents(folder, 0700) == 0 && statvfs(folder, &disk) == 0) {
        kept.room = (uint64_t)disk.f_bavail * disk.f_frsize / SHARE_OF_ROOM;
        errno = ENOSPC;
        kept.fd = kept.length <= kept.room ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    }
    if (kept.fd >= 0 && copy_spool(spool, kept.fd)) {
        g_autofree char *note =
            g_strdup_printf("(what was written%s is kept for a day in %s)",
                            is_whole ? "" : ", which is only a part if the writer stopped here,", path);
        /* That message ends with a query to copy. */
        if (error_code(*error) == ERROR_OUTCOME_UNKNOWN)
            g_prefix_error(error, "%s ", note);
        else
            error_append(error, " %s", note);
        return g_memdup2(&kept, sizeof kept);
    }
    error_append(error, " (what was written could not be kept in %s: %s)", folder, g_strerror(errno));
    if (kept.fd >= 0) {
        close(kept.fd);
        g_unlink(path);
    }
    return NULL;
}

/* A shell never does, so its equal lines are all kept. */
static bool may_try_again(const Refused *refused, pid_t thread)
{
    return thread == refused->thread && !(process_of(thread).habits & PROGRAM_LISTS);
}

/* A write that fails does not move the file's position, so the next comes at the same offset. It may be the
 * same bytes again, as from a buffer that is flushed at close, or those that follow them. */
void refused_add(Refused *refused, pid_t thread, uint64_t offset, bool appending, const char *bytes,
                 size_t length)
{
    if (!refused)
        return;
    gsize last_length = 0;
    const char *last = refused->last ? g_bytes_get_data(refused->last, &last_length) : NULL;
    if (!last || !(appending || offset == refused->asked))
        refused->place = appending ? refused->length : offset;
    else if (length < last_length || memcmp(bytes, last, last_length) != 0 || !may_try_again(refused, thread))
        refused->place += last_length;
    refused->asked = offset;
    refused->thread = thread;
    g_clear_pointer(&refused->last, g_bytes_unref);
    refused->last = g_bytes_new(bytes, length);
    if (refused->place + length <= refused->room &&
        pwrite(refused->fd, bytes, length, (off_t)refused->place) > 0)
        refused->length = MAX(refused->length, refused->place + length);
}

void refused_free(Refused *refused)
{
    if (!refused)
        return;
    close(refused->fd);
    g_clear_pointer(&refused->last, g_bytes_unref);
    g_free(refused);
}
