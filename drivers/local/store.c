/* Files on this machine. */
#include "spoolfs/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

extern const StoreDriver LOCAL_STORE;

static bool succeeded(long result, GError **error)
{
    return result >= 0 || fail(error, errno, "%s", g_strerror(errno));
}

static StoreLink *connect_link(G_GNUC_UNUSED const char *server, G_GNUC_UNUSED const GPtrArray *hosts,
                               Cancel *cancel, G_GNUC_UNUSED GError **error)
{
    return g_memdup2(&(StoreLink){&LOCAL_STORE, cancel}, sizeof(StoreLink));
}

static void disconnect_link(StoreLink *link)
{
    g_free(link);
}

static bool stat_path(G_GNUC_UNUSED StoreLink *link, const char *path, StoredInfo *info, GError **error)
{
    struct stat about;
    if (stat(path, &about) < 0)
        return errno == ENOENT || errno == ENOTDIR || succeeded(-1, error);
    /* A job reads a file more than once, and renames its result into place. */
    if (!S_ISDIR(about.st_mode) && !S_ISREG(about.st_mode))
        return fail(error, ERROR_DATA, "it is neither a file nor a folder; use a plain file");
    *info = (StoredInfo){S_ISDIR(about.st_mode) ? STORED_FOLDER : STORED_FILE, (uint64_t)about.st_size,
                         about.st_mtim.tv_sec * INT64_C(1000000000) + about.st_mtim.tv_nsec};
    return true;
}

static char **list_folder(G_GNUC_UNUSED StoreLink *link, const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_strv_builder_add(names, name);
    return folder ? g_strv_builder_end(names) : NULL;
}

static bool make_folder(G_GNUC_UNUSED StoreLink *link, const char *path, GError **error)
{
    return succeeded(mkdir(path, 0777), error);
}

static bool remove_file(G_GNUC_UNUSED StoreLink *link, const char *path, GError **error)
{
    return succeeded(unlink(path), error);
}

typedef struct {
    ByteSource source;
    int fd;
    uint64_t offset;
} FileSource;

static ssize_t read_file(ByteSource *source, char *to, size_t length, GError **error)
{
    FileSource *self = (FileSource *)source;
    ssize_t got = pread(self->fd, to, length, (off_t)self->offset);
    self->offset += succeeded(got, error) ? (uint64_t)got : 0;
    return got;
}

static void free_source(ByteSource *source)
{
    close(((FileSource *)source)->fd);
    g_free(source);
}

static ByteSource *open_file(G_GNUC_UNUSED StoreLink *link, const char *path, uint64_t offset, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (!succeeded(fd, error))
        return NULL;
    FileSource *self = g_new(FileSource, 1);
    *self = (FileSource){{read_file, free_source}, fd, offset};
    return &self->source;
}

/* A link stays, and the file behind it is replaced. */
static char *follow(const char *path)
{
    char *real = realpath(path, NULL);
    return real ? real : g_strdup(path);
}

static void close_draft(void *fd)
{
    close(*(int *)fd);
    g_free(fd);
}

static bool begin_draft(G_GNUC_UNUSED StoreLink *link, StoredDraft *draft, GError **error)
{
    g_autofree char *real = follow(draft->path);
    g_autofree char *folder = g_path_get_dirname(real);
    g_autofree char *proposed = draft->name;
    draft->name = g_build_filename(folder, strrchr(proposed, '/'), NULL);
    struct stat old;
    /* A file that was private stays so when it is replaced. */
    int fd = open(draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                  stat(real, &old) == 0 ? old.st_mode & 0777 : 0666);
    if (!succeeded(fd, error))
        return false;
    draft->state = g_memdup2(&fd, sizeof fd);
    draft->free_state = close_draft;
    return true;
}

static bool put_block(G_GNUC_UNUSED StoreLink *link, StoredDraft *draft, const StoredBlock *block,
                      GError **error)
{
    int fd = *(int *)draft->state;
    for (size_t done = 0; done < block->bytes.length;) {
        ssize_t written =
            pwrite(fd, block->bytes.data + done, block->bytes.length - done, (off_t)(block->offset + done));
        if (!succeeded(written, error))
            return false;
        done += (size_t)written;
    }
    if (!block->is_last) {
        /* The disk starts on it now, which leaves less for the fsync to wait for. */
        sync_file_range(fd, (off_t)block->offset, (off_t)block->bytes.length, SYNC_FILE_RANGE_WRITE);
        return true;
    }
    if (!succeeded(fsync(fd), error))
        return false;
    g_clear_pointer(&draft->state, close_draft);
    return true;
}

static bool publish(G_GNUC_UNUSED StoreLink *link, StoredDraft *draft, const char *path, GError **error)
{
    g_autofree char *real = follow(path);
    return succeeded(rename(draft->name, real), error);
}

const StoreDriver LOCAL_STORE = {
    .scheme = "",
    .block_bytes = 1 << 20,
    .lanes = 1,
    .connect = connect_link,
    .disconnect = disconnect_link,
    .stat = stat_path,
    .list = list_folder,
    .read = open_file,
    .make_folder = make_folder,
    .remove = remove_file,
    .begin_draft = begin_draft,
    .put = put_block,
    .publish = publish,
};
