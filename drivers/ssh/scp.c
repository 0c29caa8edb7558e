/* scp://. The protocol only sends and fetches whole files, so all else is asked of the server's shell. */
#include "ssh.h"

enum { CHUNK_BYTES = 256 * 1024 };

static StoreLink *connect_link(const char *server, const GPtrArray *hosts, Cancel *cancel, GError **error)
{
    return ssh_connect_store(&SCP_STORE, server, hosts, cancel, error);
}

/* libssh2 quotes the path for the shell. A leading dash would still be an option to scp. */
static char *path_for_scp(const char *given)
{
    const char *path = ssh_path(given);
    return g_strconcat(*path == '/' ? "" : "./", path, NULL);
}

static LIBSSH2_CHANNEL *ask_for(Ssh *ssh, const char *given, libssh2_struct_stat *about)
{
    g_autofree char *path = path_for_scp(given);
    return SSH_OPEN(ssh, libssh2_scp_recv2(ssh->session, path, about));
}

static bool passes_test(Ssh *ssh, const char *test, const char *path, bool *passes, GError **error)
{
    int status = 0;
    bool ran = ssh_run(ssh, WORDS("test", test, ssh_path(path)), &status, error);
    *passes = status == 0;
    if (error_code(*error) == ENOTSUP)
        error_append(error, ", which SCP needs for all but fetching a file; check the path, or use sftp://");
    return ran;
}

static bool stat_path(StoreLink *link, const char *path, StoredInfo *info, GError **error)
{
    Ssh *ssh = ssh_of(link);
    libssh2_struct_stat about;
    LIBSSH2_CHANNEL *channel = ask_for(ssh, path, &about);
    if (channel) {
        *info = (StoredInfo){STORED_FILE, (uint64_t)about.st_size, about.st_mtime};
        return ssh_close_channel(ssh, channel, NULL, error);
    }
    /* libssh2 drops the reason for a refusal. */
    bool exists, is_folder = false;
    if (!passes_test(ssh, "-e", path, &exists, error) ||
        (exists && !passes_test(ssh, "-d", path, &is_folder, error)))
        return false;
    info->kind = is_folder ? STORED_FOLDER : STORED_NOTHING;
    return is_folder || !exists ||
           fail(error, EACCES,
                "scp there would not send it; check that it is a plain file that %s may read, and that scp "
                "is installed",
                ssh->host->user);
}

static bool make_folder(StoreLink *link, const char *path, GError **error)
{
    return ssh_run(ssh_of(link), WORDS("mkdir", "--", ssh_path(path)), NULL, error);
}

static bool remove_file(StoreLink *link, const char *path, GError **error)
{
    return ssh_run(ssh_of(link), WORDS("rm", "-f", "--", ssh_path(path)), NULL, error);
}

typedef struct {
    ByteSource source;
    Ssh *ssh;
    LIBSSH2_CHANNEL *channel;
    uint64_t left;
    uint64_t unwanted; /* SCP cannot start in the middle */
} Reader;

static ssize_t read_some(Reader *self, char *to, size_t length, GError **error)
{
    ssize_t got = SSH_CALL(self->ssh, libssh2_channel_read(self->channel, to, length));
    if (got == 0)
        error_set(error, ERROR_DROPPED, "%s stopped sending the file; try again", self->ssh->host->name);
    else if (got < 0)
        ssh_fail(self->ssh, error);
    return got > 0 ? got : -1;
}

static ssize_t read_on(ByteSource *source, char *to, size_t length, GError **error)
{
    Reader *self = (Reader *)source;
    while (self->left) {
        ssize_t got = read_some(
            self, to, MIN(length, MIN(self->left, self->unwanted ? self->unwanted : self->left)), error);
        if (got < 0)
            return -1;
        self->left -= (uint64_t)got;
        if (!self->unwanted)
            return got;
        self->unwanted -= (uint64_t)got;
    }
    /* A server that cannot read on pads the file to its length, and only then says so. */
    char verdict;
    if (read_some(self, &verdict, 1, error) < 0)
        return -1;
    if (verdict)
        error_set(error, EIO, "scp there could not read all of it; look at the server's disk");
    return !verdict && ssh_close_channel(self->ssh, self->channel, NULL, error) ? 0 : -1;
}

static void free_reader(ByteSource *source)
{
    g_free(source);
}

static ByteSource *read_file(StoreLink *link, const char *path, uint64_t offset, GError **error)
{
    Ssh *ssh = ssh_of(link);
    libssh2_struct_stat about;
    LIBSSH2_CHANNEL *channel = ask_for(ssh, path, &about);
    if (!channel) {
        ssh_fail(ssh, error);
        return NULL;
    }
    Reader *self = g_new(Reader, 1);
    *self = (Reader){{read_on, free_reader}, ssh, channel, (uint64_t)about.st_size, offset};
    return &self->source;
}

/* The rename at the end needs the shell, so a server without one is refused before anything is sent. */
static bool begin_draft(StoreLink *link, StoredDraft *draft, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(draft->name);
    bool writable;
    return passes_test(ssh_of(link), "-w", folder, &writable, error) &&
           (writable ||
            fail(error, EACCES, "the user %s may not write in its folder", ssh_of(link)->host->user));
}

static bool put_whole(StoreLink *link, StoredDraft *draft, ByteSource *bytes, GError **error)
{
    Ssh *ssh = ssh_of(link);
    libssh2_struct_stat old;
    LIBSSH2_CHANNEL *channel = ask_for(ssh, draft->path, &old);
    /* A file that was private stays so when it is replaced. */
    int mode = channel ? (int)(old.st_mode & 0777) | 0600 : 0666;
    g_autofree char *path = path_for_scp(draft->name);
    if (channel && !ssh_close_channel(ssh, channel, NULL, error))
        return false;
    if (!(channel = SSH_OPEN(
              ssh, libssh2_scp_send64(ssh->session, path, mode, (libssh2_int64_t)draft->length, 0, 0))))
        return ssh_fail(ssh, error);
    g_autofree char *chunk = g_malloc(CHUNK_BYTES);
    ssize_t got;
    while ((got = bytes->read(bytes, chunk, CHUNK_BYTES, error)) > 0)
        if (!ssh_send(ssh, channel, chunk, (size_t)got, error))
            return false;
    /* A zero byte ends the file, and another says that it has been stored. */
    char verdict;
    if (got < 0 || !ssh_send(ssh, channel, "", 1, error) ||
        read_some(&(Reader){.ssh = ssh, .channel = channel}, &verdict, 1, error) < 0)
        return false;
    return (!verdict || fail(error, EIO, "scp there could not store it; look at the server's free space")) &&
           ssh_close_channel(ssh, channel, NULL, error);
}

static bool publish(StoreLink *link, StoredDraft *draft, const char *path, GError **error)
{
    return ssh_move(ssh_of(link), draft->name, path, error);
}

const StoreDriver SCP_STORE = {
    .scheme = "scp",
    .connect = connect_link,
    .disconnect = ssh_disconnect,
    .stat = stat_path,
    .read = read_file,
    .make_folder = make_folder,
    .remove = remove_file,
    .begin_draft = begin_draft,
    .put_whole = put_whole,
    .publish = publish,
};
