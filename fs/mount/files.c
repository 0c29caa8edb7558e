/* Requests on open files. Each goes to a scratch file, a node's content or its upload. */
#include "mount/state.h"

static bool open_content(Request *request, Node *node, int flags, GError **error)
{
    Mount *mount = request->mount;
    if (node->reader)
        return true;
    proc_begin();
    Visitor opener = {process_of(request->thread), request->thread, node->path, &node->entry,
                      &request->caller};
    /* The last error must stay readable, since it may say that /proc is not. */
    if (node->entry.kind == ENTRY_GENERATED && !proc_check(error))
        return false;
    time_t written;
    Content *receipt = receipt_open(mount, &opener.process, node->path, &written);
    node->reader = receipt ? reader_of(receipt, written)
                           : reader_open(mount->tree, mount->exports, mount->visits, &opener,
                                         !mount->maps_direct_io && (flags & O_ACCMODE) == O_RDONLY, error);
    return node->reader != NULL;
}

static bool uses_page_cache(const Mount *mount, Node *node, int flags)
{
    HOLD(&node->lock);
    return (flags & O_ACCMODE) == O_RDONLY &&
           (node->scratch ? !mount->maps_direct_io : node->reader && reader_is_cached(node->reader));
}

static bool open_node(Request *request, Node *node, int flags, bool is_new, GError **error)
{
    HOLD(&node->lock);
    int access = flags & O_ACCMODE;
    bool done = node->scratch ? scratch_open(node, flags, error)
                              : access == O_WRONLY || is_new || (flags & O_TRUNC) ||
                                    open_content(request, node, flags, error);
    if (!done) {
        g_autofree char *path = node_path(request->mount, node);
        request_report(request, path, *error);
    }
    return done && (node->scratch || access == O_RDONLY || upload_open(request, node, flags, is_new, error));
}

/* On failure it has replied. */
static Handle *open_handle(Request *request, Node *node, bool is_new, struct fuse_file_info *file)
{
    g_autoptr(GError) error = NULL;
    pid_t opener = (file->flags & O_ACCMODE) == O_RDONLY ? 0 : process_of(request->thread).id;
    Handle *handle = handle_new(request->mount, node);
    if (!open_node(request, node, file->flags, is_new, &error)) {
        handle_free(request->mount, handle);
        request_reply_error(request, error);
        return NULL;
    }
    file->direct_io = !uses_page_cache(request->mount, node, file->flags);
    HOLD(&request->mount->lock);
    handle->writes = (file->flags & O_ACCMODE) != O_RDONLY;
    node->writer = handle->writes && !node->writer ? opener : node->writer;
    file->fh = (uintptr_t)handle;
    return handle;
}

void on_open(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *file)
{
    Request request;
    request_init(&request, fuse);
    Handle *handle = open_handle(&request, node_of(request.mount, id), false, file);
    if (handle && fuse_reply_open(fuse, file) != 0)
        handle_free(request.mount, handle);
}

static Node *create_node(Request *request, const char *text, mode_t mode, GError **error)
{
    bool is_scratch;
    g_autoptr(Path) path = path_parse(text, error);
    if (!path || !scratch_classify(request, text, &is_scratch, error))
        return NULL;
    if (is_scratch)
        return scratch_check_name(request, text, error) ? scratch_create(request, text, mode, error) : NULL;
    if (stand_in_recognise(request, text)) {
        Node *node = scratch_create(request, text, mode, error);
        HOLD(&request->mount->lock);
        if (node)
            node->stands_in = true;
        return node;
    }
    return node_for_entry(request->mount, text,
                          &(Entry){ENTRY_GENERATED, .writable = true, .identity = g_strdup(path->text)});
}

void on_create(fuse_req_t fuse, fuse_ino_t parent, const char *name, mode_t mode, struct fuse_file_info *file)
{
    Request request;
    request_init(&request, fuse);
    Mount *mount = request.mount;
    g_autofree char *path = node_child_path(mount, parent, name);
    g_autoptr(GError) error = NULL;
    Node *node = create_node(&request, path, mode, &error);
    if (!node) {
        request_fail(&request, path, error);
        return;
    }
    /* To a program that has removed the file, there is nothing to append to. */
    if (removal_settle(&request, path))
        file->flags |= O_TRUNC;
    Handle *handle = open_handle(&request, node, true, file);
    struct fuse_entry_param entry = node_introduce(&request, node);
    if (handle && fuse_reply_create(fuse, &entry, file) == 0)
        return;
    if (handle)
        handle_free(mount, handle);
    node_unref(mount, node, 1);
}

void request_fail_reading(const Request *request, const Node *node, const GError *error)
{
    int code = error_code(error);
    if (code == ERROR_CANCELLED && request->cancel.reason) {
        fuse_reply_err(request->fuse, EINTR);
        return;
    }
    g_autofree char *path = node_path(request->mount, node);
    uploads_abort_for_reader(request->mount, request->thread, path + 1);
    control_warn_other_mounts(request->mount, request->thread);
    /* An export logs its own failures. */
    if (code == ESTALE) {
        request_report(request, path, error);
    } else {
        request_note(request, path, error);
        request_tell(request, path, error->message);
    }
    /* On ESTALE the kernel would look the name up again, and repeat a stat. */
    fuse_reply_err(request->fuse, code == ENOSPC || code == ENOENT ? code : EIO);
}

/* A reader that the ledger missed could later save over others' changes unchecked. */
static bool note_reader(const Request *request, Handle *handle, const Reader *reader, GError **error)
{
    const Node *node = handle->node;
    if (handle->last_reader == request->thread)
        return true;
    proc_begin();
    Process process = process_of(request->thread);
    /* What an editor copies to its backup, just before it saves, is not what its user saw. */
    if (process.id && !(process.habits & PROGRAM_SERVES_MANY) &&
        !((process.habits & PROGRAM_EDITS) && process_is_backing_up(process.id, name_in(node->path))))
        ledger_record(request->mount->ledger, &process, node->entry.identity, node->path,
                      reader_sighting(reader));
    if (node->entry.kind == ENTRY_GENERATED && !proc_check(error))
        return false;
    handle->last_reader = request->thread;
    return true;
}

static ssize_t read_node(Request *request, Handle *handle, uint64_t offset, char *to, size_t size,
                         GError **error)
{
    Node *node = handle->node;
    Reader *reader;
    {
        HOLD(&node->lock);
        const Spool *own = node->scratch  ? node->scratch->spool
                           : node->upload ? upload_own_bytes(node->upload)
                                          : NULL;
        if (own)
            return spool_read(own, offset, to, size, error);
        reader = node->reader;
    }
    if (!reader)
        return 0;
    if (!note_reader(request, handle, reader, error))
        return -1;
    return reader_read(reader, offset, to, size, &request->cancel, error);
}

void on_read(fuse_req_t fuse, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *file)
{
    Request request;
    request_init(&request, fuse);
    Node *node = node_of(request.mount, id);
    g_autofree char *bytes = g_malloc(size + 1);
    g_autoptr(GError) error = NULL;
    ssize_t got = read_node(&request, handle_of(file), (uint64_t)offset, bytes, size, &error);
    if (got < 0)
        request_fail_reading(&request, node, error);
    else
        fuse_reply_buf(fuse, bytes, (size_t)got);
}

static bool write_node(Request *request, Node *node, uint64_t offset, bool appending, const char *bytes,
                       size_t size, GError **error)
{
    HOLD(&node->lock);
    if (!node->scratch)
        return upload_write(request, node, offset, appending, bytes, size, error);
    if (stand_in_check_write(request->mount, node, error) &&
        scratch_write(node, offset, appending, bytes, size, error))
        return true;
    g_autofree char *path = node_path(request->mount, node);
    request_report(request, path, *error);
    return false;
}

void on_write(fuse_req_t fuse, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
              struct fuse_file_info *file)
{
    Request request;
    request_init(&request, fuse);
    g_autoptr(GError) error = NULL;
    if (write_node(&request, node_of(request.mount, id), (uint64_t)offset, file->flags & O_APPEND, bytes,
                   size, &error))
        fuse_reply_write(fuse, size);
    else
        request_reply_error(&request, error);
}

/* How many bytes to claim were copied, or -1 to have the caller read and write them. cp stops at the first 0,
 * and takes a 0 at the very start for a refusal; so one byte stands for the whole table. */
static int copy_by_reference(Request *request, const Node *from, off_t offset, Node *to)
{
    HOLD(&to->lock);
    if (!to->upload || from->scratch)
        return -1;
    if (upload_has_copy(to->upload))
        return 0;
    return offset == 0 && upload_take_copy(request, to, from->path) ? 1 : -1;
}

void on_copy_file_range(fuse_req_t fuse, fuse_ino_t from, off_t from_offset,
                        G_GNUC_UNUSED struct fuse_file_info *from_file, fuse_ino_t to, off_t to_offset,
                        G_GNUC_UNUSED struct fuse_file_info *to_file, G_GNUC_UNUSED size_t length,
                        G_GNUC_UNUSED int flags)
{
    Request request;
    request_init(&request, fuse);
    int copied = copy_by_reference(&request, node_of(request.mount, from), from_offset | to_offset,
                                   node_of(request.mount, to));
    /* Not EOPNOTSUPP: the kernel would then splice, and stop at the size that it last heard. */
    if (copied < 0)
        fuse_reply_err(fuse, EINVAL);
    else
        fuse_reply_write(fuse, (size_t)copied);
}

static bool close_node(Request *request, Node *node, GError **error)
{
    HOLD(&node->lock);
    return !node->upload || upload_close(request, node, error);
}

static bool close_reader(const Request *request, Node *node, GError **error)
{
    HOLD(&node->lock);
    if (!node->reader || reader_close(node->reader, error))
        return true;
    request_report(request, node->path, *error);
    return false;
}

void on_flush(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *file)
{
    Request request;
    request_init(&request, fuse);
    Node *node = node_of(request.mount, id);
    g_autoptr(GError) error = NULL;
    bool done =
        handle_of(file)->writes ? close_node(&request, node, &error) : close_reader(&request, node, &error);
    locks_release_owner(request.mount, node, file->lock_owner);
    /* To many programs, EINTR from close means that it worked. */
    fuse_reply_err(fuse, done ? 0 : error_code(error) == EINTR ? EIO : error_code(error));
}

void on_release(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *file)
{
    Mount *mount = fuse_req_userdata(fuse);
    node_of(mount, id);
    handle_free(mount, handle_of(file));
    housekeeper_wake(mount->housekeeper);
    fuse_reply_err(fuse, 0);
}
