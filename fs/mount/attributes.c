/* Sizes and times. A table's size is unknown until it has been exported, and a program that is told a wrong
 * one may read no further. So a stat waits for the truth, unless it comes from a program that only lists. */
#include <sys/statvfs.h>
#include <unistd.h>

#include "mount/intent.h"
#include "mount/state.h"

enum { BLOCK_BYTES = 256 * 1024 };

static void set_size(struct stat *about, uint64_t size)
{
    about->st_size = (off_t)size;
    /* With fewer blocks, cp would look for holes. */
    about->st_blocks = (blkcnt_t)((size + 511) / 512);
}

static mode_t mode_of(const Mount *mount, const Entry *entry)
{
    mode_t mode = entry->kind == ENTRY_FOLDER ? 0777 : entry->writable ? 0666 : 0444;
    return (entry->kind == ENTRY_FOLDER ? S_IFDIR : S_IFREG) |
           (mode & ~mount->umask & (entry->private ? 0700 : 0777));
}

void node_describe(const Request *request, Node *node, struct stat *about)
{
    Mount *mount = request->mount;
    /* The change time never moves, or tar would report a file that changed as it was read. */
    *about = (struct stat){.st_ino = node->inode,
                           .st_mode = mode_of(mount, &node->entry),
                           .st_nlink = 1,
                           .st_uid = mount->owner,
                           .st_gid = mount->group,
                           .st_blksize = BLOCK_BYTES,
                           .st_atime = mount->started,
                           .st_mtime = mount->started,
                           .st_ctime = mount->started};
    if (node->scratch) {
        HOLD(&node->lock);
        about->st_mode = S_IFREG | node->scratch->mode;
        about->st_uid = node->scratch->owner;
        about->st_mtim = node->scratch->modified;
        set_size(about, node->scratch->spool ? node->scratch->spool->length : 0);
    } else if (node->entry.kind != ENTRY_FOLDER) {
        HOLD(&mount->lock);
        const Thing *thing = thing_of(mount, node);
        uint64_t size = node->entry.size;
        about->st_mtime = node->handles ? node->opened : MAX(time(NULL), thing->last_opened + 1);
        /* An empty file would be passed over by `test -s`, and get a BOM from Python's append. */
        set_size(about, node->entry.kind == ENTRY_STORED ? size : MAX(size, 1));
    }
}

struct fuse_entry_param node_introduce(const Request *request, Node *node)
{
    struct fuse_entry_param entry = {.ino = node_id(request->mount, node), .generation = 1};
    node_describe(request, node, &entry.attr);
    if (node->entry.kind == ENTRY_FOLDER)
        entry.entry_timeout = entry.attr_timeout = 1;
    else if (!node->scratch)
        set_size(&entry.attr, HUGE_SIZE);
    return entry;
}

/* Keeps an open node's reader and upload alive. NULL if it is not open. */
static Handle *borrow_if_open(Mount *mount, Node *node)
{
    {
        HOLD(&mount->lock);
        if (!node->handles)
            return NULL;
    }
    return handle_new(mount, node);
}

/* A handle on the upload that stands for the file: the asker's own, or that of a table that is yet to be. */
static Handle *borrow_upload(Mount *mount, const Node *node, const Process *asker)
{
    Node *twin = NULL;
    {
        HOLD(&mount->lock);
        for (guint i = 0; i < mount->open_nodes->len; i++) {
            Node *open = mount->open_nodes->pdata[i];
            if (open->writing && (node->pending || open->writer == asker->id) &&
                strcmp(open->path, node->path) == 0)
                twin = open;
        }
        if (!twin)
            return NULL;
        twin->references++;
    }
    Handle *handle = handle_new(mount, twin);
    node_unref(mount, twin, 1);
    return handle;
}

static void set_version(struct stat *about, const Version *version)
{
    set_size(about, version->size);
    about->st_mtime = version->modified ? version->modified : about->st_mtime;
}

static bool measure_open(Request *request, Node *node, const Process *asker, struct stat *about,
                         GError **error)
{
    Reader *reader;
    {
        HOLD(&node->lock);
        const Spool *own = node->upload ? upload_own_bytes(node->upload) : NULL;
        if (own)
            set_size(about, own->length);
        reader = own ? NULL : node->reader;
    }
    Version version = {HUGE_SIZE};
    if (!reader)
        return true;
    bool streams =
        (asker->habits & PROGRAM_STREAMS) && node->entry.kind != ENTRY_STORED && !reader_is_cached(reader);
    if (!streams && !reader_measure(reader, &version, &request->cancel, error))
        return false;
    set_version(about, &version);
    return true;
}

static bool measure_by_name(Request *request, Node *node, const Process *asker, struct stat *about,
                            GError **error)
{
    Mount *mount = request->mount;
    /* The kernel asks on its own account before an open, and would stop a read at an estimate. */
    if (mount->checks_permissions && intent_of(request->thread) > INTENT_OTHER) {
        set_size(about, HUGE_SIZE);
        return true;
    }
    bool updates = node->entry.writable && intent_is_to_update(asker, mount->device);
    if (node->entry.writable && !proc_check(error))
        return false;
    if (updates) {
        /* Each is older than the last, since a copy within the mount looks at its source first. */
        static atomic_uint age;
        about->st_mtime = -(time_t)(++age % G_MAXINT32) - 1;
        set_size(about, 0);
        return true;
    }
    if (node->entry.kind != ENTRY_GENERATED || (asker->habits & PROGRAM_LISTS))
        return true;
    Version version;
    Visitor visitor = {*asker, request->thread, node->path, &node->entry, &request->caller};
    Content *receipt = receipt_open(mount, asker, node->path, &version.modified);
    if (receipt) {
        receipt->size(receipt, &version.size, NULL, NULL);
        receipt->free(receipt);
    } else if (!reader_measure_by_name(mount->visits, &visitor, &version, error)) {
        housekeeper_wake(mount->housekeeper);
        /* As on a disk, a file that may not be read is still there, and may be written. */
        if (error_code(*error) != EACCES)
            return false;
        g_clear_error(error);
        return true;
    }
    set_version(about, &version);
    housekeeper_wake(mount->housekeeper);
    return true;
}

void on_getattr(fuse_req_t fuse, fuse_ino_t id, G_GNUC_UNUSED struct fuse_file_info *file)
{
    Request request;
    request_init(&request, fuse);
    Mount *mount = request.mount;
    Node *node = node_of(mount, id);
    struct stat about;
    if (node->scratch || node->entry.kind == ENTRY_FOLDER) {
        node_describe(&request, node, &about);
        fuse_reply_attr(fuse, &about, node->scratch ? 0 : 1);
        return;
    }
    proc_begin();
    Process asker = process_of(request.thread);
    Handle *open = borrow_if_open(mount, node);
    open = open || (asker.habits & PROGRAM_LISTS) ? open : borrow_upload(mount, node, &asker);
    node_describe(&request, open ? open->node : node, &about);
    g_autoptr(GError) error = NULL;
    bool known = open ? measure_open(&request, open->node, &asker, &about, &error)
                      : measure_by_name(&request, node, &asker, &about, &error);
    /* An editor is told of others' changes when it saves, and only if there are any. */
    if (asker.habits & PROGRAM_EDITS)
        about.st_mtime = mount->started;
    if (known)
        fuse_reply_attr(fuse, &about, 0);
    else
        request_fail_reading(&request, node, error);
    if (open)
        handle_free(mount, open);
}

static bool truncate_node(Request *request, Node *node, uint64_t length, GError **error)
{
    HOLD(&node->lock);
    if (node->upload)
        return upload_truncate(request, node, length, error);
    if (node->scratch && scratch_truncate(node, length, error))
        return true;
    if (!node->scratch)
        error_set(error, EPERM,
                  "a table cannot be truncated as a file; to empty it, write its CSV header alone");
    g_autofree char *path = node_path(request->mount, node);
    request_report(request, path, *error);
    return false;
}

/* Modes, owners and times are accepted and ignored, so that cp -p and rsync -a succeed. */
void on_setattr(fuse_req_t fuse, fuse_ino_t id, struct stat *wanted, int which,
                G_GNUC_UNUSED struct fuse_file_info *file)
{
    Request request;
    request_init(&request, fuse);
    Node *node = node_of(request.mount, id);
    g_autoptr(GError) error = NULL;
    if ((which & FUSE_SET_ATTR_SIZE) && !truncate_node(&request, node, (uint64_t)wanted->st_size, &error)) {
        request_reply_error(&request, error);
        return;
    }
    if (node->scratch) {
        HOLD(&node->lock);
        if (which & FUSE_SET_ATTR_MODE)
            node->scratch->mode = wanted->st_mode & 0777;
        if (which & FUSE_SET_ATTR_MTIME)
            node->scratch->modified = wanted->st_mtim;
    }
    struct fuse_entry_param entry = node_introduce(&request, node);
    fuse_reply_attr(fuse, &entry.attr, 0);
}

void on_access(fuse_req_t fuse, fuse_ino_t id, int mask)
{
    Request request;
    request_init(&request, fuse);
    const Node *node = node_of(request.mount, id);
    bool is_file = node->entry.kind != ENTRY_FOLDER;
    g_autoptr(GError) error = NULL;
    if (is_file && (mask & W_OK) && !node->entry.writable) {
        error_set(&error, EACCES, "the file is read-only");
        request_note(&request, node->path, error);
    }
    fuse_reply_err(fuse, error || (is_file && (mask & X_OK)) ? EACCES : 0);
}

/* What can be written is what can be spooled. */
void on_statfs(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t id)
{
    Request request;
    request_init(&request, fuse);
    const char *folder = request.mount->tree->spools.path;
    struct statvfs about;
    g_autoptr(GError) error = NULL;
    if (statvfs(folder, &about) == 0 || fail_errno(&error, "cannot look at the spool folder %s", folder))
        fuse_reply_statfs(fuse, &about);
    else
        request_fail(&request, "", error);
}
