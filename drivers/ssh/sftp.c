/* sftp:// */
#include "ssh.h"

/* libssh2 keeps requests in flight only for as much as it is given at once. */
enum { WINDOW_BYTES = 1 << 20, LEAST_READ_BYTES = 8192, NAME_BYTES = 4096 };
enum { BLOCK_BYTES = 4 << 20, SYNC_BYTES = 8 * BLOCK_BYTES };

static bool fail_sftp(Ssh *ssh, GError **error)
{
    if (libssh2_session_last_errno(ssh->session) != LIBSSH2_ERROR_SFTP_PROTOCOL || ssh_is_lost(ssh))
        return ssh_fail(ssh, error);
    unsigned long status = libssh2_sftp_last_error(ssh->sftp);
    if (status == LIBSSH2_FX_NO_SUCH_FILE || status == LIBSSH2_FX_NO_SUCH_PATH)
        return fail(error, ENOENT, "there is no such file or folder");
    if (status == LIBSSH2_FX_PERMISSION_DENIED)
        return fail(error, EACCES, "the user %s is not permitted to", ssh->host->user);
    return fail(error, EIO, "the server refused (SFTP status %lu); look at its free space and its log",
                status);
}

#define SFTP_RUN(ssh, call, error) (SSH_CALL(ssh, call) >= 0 || fail_sftp(ssh, error))

static unsigned length_of(const char *path)
{
    return (unsigned)strlen(path);
}

static StoreLink *connect_link(const char *server, const GPtrArray *hosts, Cancel *cancel, GError **error)
{
    StoreLink *link = ssh_connect_store(&SFTP_STORE, server, hosts, cancel, error);
    Ssh *ssh = ssh_of(link);
    if (!link || (ssh->sftp = SSH_OPEN(ssh, libssh2_sftp_init(ssh->session))))
        return link;
    ssh_fail(ssh, error);
    if (error_code(*error) == EIO)
        error_append(error, "; if the server has no SFTP, use scp://");
    ssh_disconnect(link);
    return NULL;
}

/* The flags are 0 if there is nothing at the path. */
static bool look(Ssh *ssh, const char *given, LIBSSH2_SFTP_ATTRIBUTES *about, GError **error)
{
    const char *path = ssh_path(given);
    GError *cause = NULL;
    *about = (LIBSSH2_SFTP_ATTRIBUTES){0};
    if (SFTP_RUN(ssh, libssh2_sftp_stat_ex(ssh->sftp, path, length_of(path), LIBSSH2_SFTP_STAT, about),
                 &cause))
        return true;
    bool absent = error_code(cause) == ENOENT;
    g_propagate_error(absent ? NULL : error, cause);
    return absent;
}

static bool stat_path(StoreLink *link, const char *path, StoredInfo *info, GError **error)
{
    LIBSSH2_SFTP_ATTRIBUTES about;
    if (!look(ssh_of(link), path, &about, error))
        return false;
    bool is_folder = LIBSSH2_SFTP_S_ISDIR(about.permissions);
    if (!is_folder && (about.permissions & LIBSSH2_SFTP_S_IFMT) && !LIBSSH2_SFTP_S_ISREG(about.permissions))
        return fail(error, ERROR_DATA, "it is neither a file nor a folder; use a plain file");
    if (about.flags)
        *info = (StoredInfo){is_folder ? STORED_FOLDER : STORED_FILE,
                             about.flags & LIBSSH2_SFTP_ATTR_SIZE ? about.filesize : UNKNOWN_SIZE,
                             (int64_t)about.mtime};
    return true;
}

static LIBSSH2_SFTP_HANDLE *open_handle(Ssh *ssh, const char *given, int kind, unsigned long flags, long mode,
                                        GError **error)
{
    const char *path = ssh_path(given);
    LIBSSH2_SFTP_HANDLE *handle =
        SSH_OPEN(ssh, libssh2_sftp_open_ex(ssh->sftp, path, length_of(path), flags, mode, kind));
    if (!handle)
        fail_sftp(ssh, error);
    return handle;
}

static char **list_folder(StoreLink *link, const char *path, GError **error)
{
    Ssh *ssh = ssh_of(link);
    LIBSSH2_SFTP_HANDLE *folder = open_handle(ssh, path, LIBSSH2_SFTP_OPENDIR, 0, 0, error);
    if (!folder)
        return NULL;
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    char name[NAME_BYTES];
    ssize_t length;
    while ((length = SSH_CALL(
                ssh, libssh2_sftp_readdir(folder, name, sizeof name, &(LIBSSH2_SFTP_ATTRIBUTES){0}))) > 0)
        g_strv_builder_add(names, name);
    return (length == 0 || fail_sftp(ssh, error)) && SFTP_RUN(ssh, libssh2_sftp_close_handle(folder), error)
               ? g_strv_builder_end(names)
               : NULL;
}

static bool make_folder(StoreLink *link, const char *given, GError **error)
{
    Ssh *ssh = ssh_of(link);
    const char *path = ssh_path(given);
    return SFTP_RUN(ssh, libssh2_sftp_mkdir_ex(ssh->sftp, path, length_of(path), 0777), error);
}

static bool remove_file(StoreLink *link, const char *given, GError **error)
{
    Ssh *ssh = ssh_of(link);
    const char *path = ssh_path(given);
    return SFTP_RUN(ssh, libssh2_sftp_unlink_ex(ssh->sftp, path, length_of(path)), error);
}

typedef struct {
    ByteSource source;
    Ssh *ssh;
    LIBSSH2_SFTP_HANDLE *file;
    size_t taken, held;
    char window[WINDOW_BYTES];
} Reader;

static ssize_t read_on(ByteSource *source, char *to, size_t length, GError **error)
{
    Reader *self = (Reader *)source;
    Ssh *ssh = self->ssh;
    if (self->taken == self->held) {
        ssize_t got = SSH_CALL(ssh, libssh2_sftp_read(self->file, self->window, sizeof self->window));
        if (got <= 0)
            return (got == 0 || fail_sftp(ssh, error)) &&
                           SFTP_RUN(ssh, libssh2_sftp_close_handle(self->file), error)
                       ? 0
                       : -1;
        self->taken = 0;
        self->held = (size_t)got;
    }
    length = MIN(length, self->held - self->taken);
    memcpy(to, self->window + self->taken, length);
    self->taken += length;
    return (ssize_t)length;
}

static void free_reader(ByteSource *source)
{
    g_free(source);
}

static ByteSource *read_file(StoreLink *link, const char *path, uint64_t offset, GError **error)
{
    LIBSSH2_SFTP_HANDLE *file =
        open_handle(ssh_of(link), path, LIBSSH2_SFTP_OPENFILE, LIBSSH2_FXF_READ, 0, error);
    if (!file)
        return NULL;
    libssh2_sftp_seek64(file, offset);
    Reader *self = g_new0(Reader, 1);
    self->source = (ByteSource){read_on, free_reader};
    self->ssh = ssh_of(link);
    self->file = file;
    return &self->source;
}

static bool get_block(StoreLink *link, const char *path, StoredBlock *block, size_t length, GError **error)
{
    Ssh *ssh = ssh_of(link);
    LIBSSH2_SFTP_HANDLE *file = open_handle(ssh, path, LIBSSH2_SFTP_OPENFILE, LIBSSH2_FXF_READ, 0, error);
    if (!file)
        return false;
    libssh2_sftp_seek64(file, block->offset);
    buffer_reserve(&block->bytes, length);
    for (ssize_t got = 1; got && block->bytes.length < length; block->bytes.length += (size_t)got) {
        /* libssh2 asks the server for four times as much, which must not run far past the block. */
        size_t left = length - block->bytes.length, wanted = MAX(left / 4, MIN(left, LEAST_READ_BYTES));
        if ((got = SSH_CALL(ssh, libssh2_sftp_read(file, block->bytes.data + block->bytes.length, wanted))) <
            0)
            return fail_sftp(ssh, error);
    }
    return SFTP_RUN(ssh, libssh2_sftp_close_handle(file), error);
}

static bool explain_overwriting(GError **error)
{
    if (error_code(*error) == ENOTSUP)
        error_append(
            error,
            ", and SFTP alone cannot replace a file in one step; remove the old file, or use a new name");
    return false;
}

static bool begin_draft(StoreLink *link, StoredDraft *draft, GError **error)
{
    Ssh *ssh = ssh_of(link);
    LIBSSH2_SFTP_ATTRIBUTES old;
    if (!look(ssh, draft->path, &old, error) || (old.flags && !ssh_run(ssh, WORDS("true"), NULL, error)))
        return explain_overwriting(error);
    /* A file that was private stays so when it is replaced. The draft is opened again for each block. */
    long mode = old.flags & LIBSSH2_SFTP_ATTR_PERMISSIONS ? (long)(old.permissions & 0777) | 0600 : 0666;
    LIBSSH2_SFTP_HANDLE *file =
        open_handle(ssh, draft->name, LIBSSH2_SFTP_OPENFILE,
                    LIBSSH2_FXF_WRITE | LIBSSH2_FXF_CREAT | LIBSSH2_FXF_TRUNC, mode, error);
    return file && SFTP_RUN(ssh, libssh2_sftp_close_handle(file), error);
}

static bool put_block(StoreLink *link, StoredDraft *draft, const StoredBlock *block, GError **error)
{
    Ssh *ssh = ssh_of(link);
    LIBSSH2_SFTP_HANDLE *file =
        open_handle(ssh, draft->name, LIBSSH2_SFTP_OPENFILE, LIBSSH2_FXF_WRITE, 0, error);
    if (!file)
        return false;
    libssh2_sftp_seek64(file, block->offset);
    for (size_t done = 0; done < block->bytes.length;) {
        ssize_t confirmed = SSH_CALL(ssh, libssh2_sftp_write(file, block->bytes.data + done,
                                                             MIN(block->bytes.length - done, WINDOW_BYTES)));
        if (confirmed < 0)
            return fail_sftp(ssh, error);
        done += (size_t)confirmed;
    }
    /* Syncing on the way leaves little for the end to wait for. Not every server has fsync. */
    if ((block->is_last || block->offset % SYNC_BYTES >= SYNC_BYTES - BLOCK_BYTES) &&
        SSH_CALL(ssh, libssh2_sftp_fsync(file)) < 0 &&
        libssh2_sftp_last_error(ssh->sftp) != LIBSSH2_FX_OP_UNSUPPORTED)
        return fail_sftp(ssh, error);
    return SFTP_RUN(ssh, libssh2_sftp_close_handle(file), error);
}

/* SFTP's own rename refuses a name that is taken. */
static bool publish(StoreLink *link, StoredDraft *draft, const char *path, GError **error)
{
    Ssh *ssh = ssh_of(link);
    const char *from = ssh_path(draft->name), *to = ssh_path(path);
    LIBSSH2_SFTP_ATTRIBUTES old;
    if (!look(ssh, path, &old, error))
        return false;
    if (old.flags)
        return ssh_move(ssh, draft->name, path, error) || explain_overwriting(error);
    return SFTP_RUN(ssh, libssh2_sftp_rename_ex(ssh->sftp, from, length_of(from), to, length_of(to), 0),
                    error);
}

const StoreDriver SFTP_STORE = {
    .scheme = "sftp",
    .block_bytes = BLOCK_BYTES,
    .lanes = 3, /* libssh2's ciphers are half as fast as a server's, and one lane may be waiting for a disk */
    .connect = connect_link,
    .disconnect = ssh_disconnect,
    .stat = stat_path,
    .list = list_folder,
    .read = read_file,
    .get = get_block,
    .make_folder = make_folder,
    .remove = remove_file,
    .begin_draft = begin_draft,
    .put = put_block,
    .publish = publish,
};
