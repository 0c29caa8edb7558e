#include "copy/spool.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "spoolfs/cancel.h"

/* A file that never has a name cannot be left behind by a crash. Not every file system can make one. */
static int open_nameless(const char *folder)
{
    int fd = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        return fd;
    g_autofree char *path = g_build_filename(folder, "spoolfs-XXXXXX", NULL);
    fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        g_unlink(path);
    return fd;
}

Spool *spool_new(SpoolFolder *folder, GError **error)
{
    int fd = open_nameless(folder->path);
    if (fd < 0) {
        error_set_errno(error, "cannot make a spool file in %s", folder->path);
        error_append(error, "; choose another folder with --spool");
        return NULL;
    }
    Spool *spool = g_new(Spool, 1);
    *spool = (Spool){folder, fd, 0};
    return spool;
}

Spool *spool_share(const Spool *spool)
{
    Spool shared = {spool->folder, fcntl(spool->fd, F_DUPFD_CLOEXEC, 0), spool->length};
    if (shared.fd < 0)
        return NULL;
    spool->folder->used += (int64_t)shared.length;
    return g_memdup2(&shared, sizeof shared);
}

void spool_free(Spool *spool)
{
    if (!spool)
        return;
    spool->folder->used -= (int64_t)spool->length;
    close(spool->fd);
    g_free(spool);
}

static pthread_mutex_t reclaiming = PTHREAD_MUTEX_INITIALIZER;

void spool_folder_set_reclaimer(SpoolFolder *folder, SpoolReclaimer reclaimer, void *context)
{
    HOLD(&reclaiming);
    folder->reclaimer = reclaimer;
    folder->context = context;
}

static bool reclaim(SpoolFolder *folder)
{
    int cause = errno;
    HOLD(&reclaiming);
    bool freed = folder->reclaimer && folder->reclaimer(folder->context);
    errno = cause;
    return freed;
}

static bool claim(SpoolFolder *folder, int64_t more, GError **error)
{
    do {
        if (atomic_fetch_add(&folder->used, more) + more <= folder->limit || !folder->limit || more <= 0)
            return true;
        folder->used -= more;
    } while (reclaim(folder));
    return fail(error, ENOSPC, "the spool is full; raise --max-spool, or copy fewer tables at once");
}

static bool give_up_claim(SpoolFolder *folder, int64_t more, GError **error)
{
    folder->used -= more;
    error_set_errno(error, "cannot write to the spool folder %s", folder->path);
    error_append(error, "; make room there, or choose another with --spool");
    return false;
}

bool spool_write(Spool *spool, uint64_t offset, const void *bytes, size_t length, GError **error)
{
    uint64_t end = MAX(offset + length, spool->length);
    int64_t more = (int64_t)(end - spool->length);
    if (!claim(spool->folder, more, error))
        return false;
    for (size_t done = 0; done < length;) {
        ssize_t written =
            pwrite(spool->fd, (const char *)bytes + done, length - done, (off_t)(offset + done));
        if (written < 0 && !((errno == ENOSPC || errno == EDQUOT) && reclaim(spool->folder)))
            return give_up_claim(spool->folder, more, error);
        done += (size_t)MAX(written, 0);
    }
    spool->length = end;
    return true;
}

bool spool_append(Spool *spool, const void *bytes, size_t length, GError **error)
{
    return spool_write(spool, spool->length, bytes, length, error);
}

bool spool_resize(Spool *spool, uint64_t length, GError **error)
{
    int64_t more = (int64_t)length - (int64_t)spool->length;
    if (!claim(spool->folder, more, error))
        return false;
    if (more && ftruncate(spool->fd, (off_t)length) < 0)
        return give_up_claim(spool->folder, more, error);
    spool->length = length;
    return true;
}

ssize_t spool_read(const Spool *spool, uint64_t offset, void *to, size_t length, GError **error)
{
    uint64_t end = spool->length;
    length = offset < end ? MIN(length, end - offset) : 0;
    for (size_t done = 0; done < length;) {
        errno = 0;
        ssize_t got = pread(spool->fd, (char *)to + done, length - done, (off_t)(offset + done));
        if (got <= 0) {
            error_set_errno(error, "cannot read from the spool folder %s", spool->folder->path);
            return -1;
        }
        done += (size_t)got;
    }
    return (ssize_t)length;
}

char *spool_read_text(const Spool *spool, size_t limit, GError **error)
{
    size_t length = spool->length;
    if (length > limit)
        return fail_null(error, EFBIG, "the file is over the limit of %zu MiB for its kind", limit >> 20);
    g_autofree char *text = g_malloc0(length + 1);
    if (spool_read(spool, 0, text, length, error) < 0)
        return NULL;
    if (!g_utf8_validate_len(text, length, NULL))
        return fail_null(error, ERROR_DATA, "the file is not UTF-8 text; save it as UTF-8");
    return g_steal_pointer(&text);
}

typedef struct {
    ByteSource source;
    Rereadable *bytes;
    uint64_t offset;
} Pass;

static ssize_t read_on(ByteSource *source, char *to, size_t length, GError **error)
{
    Pass *self = (Pass *)source;
    ssize_t got = self->bytes->read_at(self->bytes, self->offset, to, length, error);
    self->offset += (uint64_t)MAX(got, 0);
    return got;
}

static void free_pass(ByteSource *source)
{
    g_free(source);
}

ByteSource *rereadable_open(Rereadable *bytes)
{
    Pass *self = g_new(Pass, 1);
    *self = (Pass){{read_on, free_pass}, bytes, 0};
    return &self->source;
}

static ssize_t read_spool_at(Rereadable *self, uint64_t offset, char *to, size_t length, GError **error)
{
    return spool_read(((SpoolBytes *)self)->spool, offset, to, length, error);
}

SpoolBytes spool_bytes(const Spool *spool)
{
    return (SpoolBytes){{read_spool_at}, spool};
}
