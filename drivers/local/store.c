/* Files on this machine. */
#include "spoolfs/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

extern const StoreDriver LOCAL_STORE;

static bool accepts(const char *location)
{
    return *location == '/';
}

static Store *open_store(const char *location, char **path, Cancel *cancel, G_GNUC_UNUSED GError **error)
{
    Store *store = g_new(Store, 1);
    *store = (Store){&LOCAL_STORE, cancel};
    *path = g_strdup(location);
    return store;
}

static void close_store(Store *store)
{
    g_free(store);
}

static bool stat_path(G_GNUC_UNUSED Store *store, const char *path, StoredInfo *info, GError **error)
{
    struct stat about;
    *info = (StoredInfo){STORED_NOTHING};
    if (stat(path, &about) < 0)
        return errno == ENOENT || errno == ENOTDIR || fail_errno(error, "cannot look at %s", path);
    /* A job reads a file more than once, and renames its result into place. */
    if (!S_ISDIR(about.st_mode) && !S_ISREG(about.st_mode))
        return fail(error, ERROR_DATA, "%s is neither a file nor a folder; use a plain file", path);
    *info = (StoredInfo){S_ISDIR(about.st_mode) ? STORED_FOLDER : STORED_FILE, (uint64_t)about.st_size,
                         about.st_mtim.tv_sec * INT64_C(1000000000) + about.st_mtim.tv_nsec};
    return true;
}

static char **list_folder(G_GNUC_UNUSED Store *store, const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_strv_builder_add(names, name);
    return folder ? g_strv_builder_end(names) : NULL;
}

static bool make_folder(G_GNUC_UNUSED Store *store, const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0777) == 0 || fail_errno(error, "cannot make the folder %s", path);
}

typedef struct {
    ByteSource source;
    int fd;
} FileSource;

static ssize_t read_file(ByteSource *source, char *to, size_t length, GError **error)
{
    ssize_t got = read(((FileSource *)source)->fd, to, length);
    if (got < 0)
        error_set_errno(error, "cannot read the file");
    return got;
}

static void free_source(ByteSource *source)
{
    close(((FileSource *)source)->fd);
    g_free(source);
}

static ByteSource *open_file(G_GNUC_UNUSED Store *store, const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_set_errno(error, "cannot open %s", path);
        return NULL;
    }
    FileSource *self = g_new(FileSource, 1);
    *self = (FileSource){{read_file, free_source}, fd};
    return &self->source;
}

typedef struct {
    ByteSink sink;
    int fd;
    char *draft; /* until it is finished */
} FileSink;

static bool write_file(ByteSink *sink, const char *bytes, size_t length, GError **error)
{
    const FileSink *self = (FileSink *)sink;
    for (size_t done = 0; done < length;) {
        ssize_t written = write(self->fd, bytes + done, length - done);
        if (written < 0)
            return fail_errno(error, "cannot write %s", self->draft);
        done += (size_t)written;
    }
    return true;
}

static bool finish_file(ByteSink *sink, GError **error)
{
    FileSink *self = (FileSink *)sink;
    if (fsync(self->fd) < 0)
        return fail_errno(error, "cannot write %s", self->draft);
    g_clear_pointer(&self->draft, g_free);
    return true;
}

static void free_sink(ByteSink *sink)
{
    FileSink *self = (FileSink *)sink;
    close(self->fd);
    if (self->draft)
        unlink(self->draft);
    g_free(self->draft);
    g_free(self);
}

/* A link stays, and the file behind it is replaced. */
static char *follow(const char *path)
{
    char *real = realpath(path, NULL);
    return real ? real : g_strdup(path);
}

static ByteSink *write_draft(G_GNUC_UNUSED Store *store, const char *path, char **draft, GError **error)
{
    g_autofree char *real = follow(path);
    g_autofree char *folder = g_path_get_dirname(real);
    g_autofree char *name = g_build_filename(folder, ".spoolfs-XXXXXX", NULL);
    struct stat old;
    /* A file that was private stays so when it is replaced. */
    int fd =
        g_mkstemp_full(name, O_WRONLY | O_CLOEXEC, stat(path, &old) == 0 ? (int)(old.st_mode & 0777) : 0666);
    if (fd < 0) {
        error_set_errno(error, "cannot write in %s", folder);
        return NULL;
    }
    FileSink *self = g_new(FileSink, 1);
    *self = (FileSink){{write_file, finish_file, free_sink}, fd, g_strdup(name)};
    *draft = g_steal_pointer(&name);
    return &self->sink;
}

static bool publish(G_GNUC_UNUSED Store *store, const char *draft, const char *path, GError **error)
{
    g_autofree char *real = follow(path);
    return rename(draft, real) == 0 || fail_errno(error, "cannot put %s in place", path);
}

static void discard(G_GNUC_UNUSED Store *store, const char *draft)
{
    unlink(draft);
}

const StoreDriver LOCAL_STORE = {"local",     accepts,   open_store,  close_store, stat_path, list_folder,
                                 make_folder, open_file, write_draft, publish,     discard};
