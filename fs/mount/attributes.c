/* Sizes and times. A table's size is unknown until it has been exported, and a wrong one makes rsync, tar and
 * tail silently wrong. So a file that is not open shows an estimate, and one that is waits for the truth. */
#include <sys/statvfs.h>
#include <unistd.h>

#include "mount/state.h"

enum { BLOCK_BYTES = 256 * 1024, ESTIMATE_STEP = 4093 };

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
        /* Two tables must not show the same estimate, or rsync would take one for a copy of the other. */
        set_size(about, node->entry.kind == ENTRY_STORED
                            ? size
                            : size - size % ESTIMATE_STEP + 1 + thing->serial % ESTIMATE_STEP);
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

/* A handle on the node that the process has open under this path. zstd asks for the size by name. */
static Handle *borrow_open_twin(const Request *request, const Node *node, const Process *asker)
{
    Mount *mount = request->mount;
    Node *twin = NULL;
    {
        HOLD(&mount->lock);
        for (guint i = 0; i < mount->open_nodes->len && asker->id; i++) {
            Node *open = mount->open_nodes->pdata[i];
            if (open->reader == asker->id && strcmp(open->path, node->path) == 0 &&
                (!twin || open->opened > twin->opened))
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

static bool measure_open(Request *request, Node *node, const Process *asker, struct stat *about,
                         GError **error)
{
    Content *content;
    {
        HOLD(&node->lock);
        const Spool *own = node->upload ? upload_own_bytes(node->upload) : NULL;
        if (own)
            set_size(about, own->length);
        content = own ? NULL : node->content;
    }
    uint64_t size = HUGE_SIZE;
    bool needs_truth =
        node->entry.kind == ENTRY_STORED || !(asker->habits & (PROGRAM_READS_TO_END | PROGRAM_STREAMS));
    if (content && needs_truth && !content->size(content, &size, &request->cancel, error))
        return false;
    if (content)
        set_size(about, size);
    return true;
}

/* Keeps an open node's content alive. NULL if it is not open. */
static Handle *borrow_if_open(Mount *mount, Node *node)
{
    {
        HOLD(&mount->lock);
        if (!node->handles)
            return NULL;
    }
    return handle_new(mount, node);
}

static void suit_habits(const Mount *mount, const Node *node, ProgramHabits habits, struct stat *about)
{
    /* An editor is told of others' changes when it saves, and only if there are any. */
    if (habits & PROGRAM_EDITS)
        about->st_mtime = mount->started;
    if (node->entry.kind != ENTRY_GENERATED)
        return;
    if (habits & PROGRAM_COMPARES_SIZES)
        set_size(about, 0);
    /* Code that trusts this meets the end of the file too soon, where a low estimate would cut it unseen. */
    if (habits & PROGRAM_MAY_TRUST_STAT)
        set_size(about, HUGE_SIZE);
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
    Process asker = process_of(request.thread);
    Handle *open = borrow_if_open(mount, node);
    open = open ? open : borrow_open_twin(&request, node, &asker);
    node_describe(&request, open ? open->node : node, &about);
    suit_habits(mount, node, asker.habits, &about);
    g_autoptr(GError) error = NULL;
    if (!open || measure_open(&request, open->node, &asker, &about, &error))
        fuse_reply_attr(fuse, &about, 0);
    else
        request_fail_reading(&request, open->node, error);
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
    if (node->scratch && (which & FUSE_SET_ATTR_MODE)) {
        HOLD(&node->lock);
        node->scratch->mode = wanted->st_mode & 0777;
    }
    struct fuse_entry_param entry = node_introduce(&request, node);
    fuse_reply_attr(fuse, &entry.attr, 0);
}

void on_access(fuse_req_t fuse, fuse_ino_t id, int mask)
{
    const Node *node = node_of(fuse_req_userdata(fuse), id);
    bool refused =
        node->entry.kind != ENTRY_FOLDER && ((mask & X_OK) || ((mask & W_OK) && !node->entry.writable));
    fuse_reply_err(fuse, refused ? EACCES : 0);
}

/* What can be written is what can be spooled. */
void on_statfs(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t id)
{
    const Mount *mount = fuse_req_userdata(fuse);
    struct statvfs about;
    if (statvfs(mount->tree->spools.path, &about) < 0)
        fuse_reply_err(fuse, errno);
    else
        fuse_reply_statfs(fuse, &about);
}
