/* Requests about names: looking them up, listing, making, removing and renaming them. */
#include <stdio.h>

#include "mount/intent.h"
#include "mount/state.h"

/* A table that is being written has its name before it exists, so that its writer can find it. */
static bool find_upload(Mount *mount, const char *path, Entry *entry)
{
    HOLD(&mount->lock);
    for (guint i = 0; i < mount->open_nodes->len; i++) {
        const Node *node = mount->open_nodes->pdata[i];
        if (node->writing && strcmp(node->path, path) == 0) {
            *entry = node->entry;
            entry->identity = g_strdup(entry->identity);
            return true;
        }
    }
    return false;
}

static Node *find_node(Request *request, const char *text, GError **error)
{
    Mount *mount = request->mount;
    Node *scratch = node_find_scratch(mount, text);
    if (scratch)
        return scratch;
    if (scratch_folder_exists(mount, text))
        return node_for_entry(mount, text, &(Entry){ENTRY_FOLDER, .identity = g_strdup(text)});
    if (scratch_folder_holds(mount, text))
        return fail_null(error, ENOENT, "there is no such scratch file");
    if (removal_hides(request, text))
        return fail_null(error, ENOENT, "this program has removed the file; the table itself is as it was");
    Entry entry;
    g_autoptr(Path) path = path_parse(text, error);
    if (!path)
        return NULL;
    bool exists = tree_stat(mount->tree, path, &request->caller, &entry, error);
    if (!exists && (error_code(*error) != ENOENT || !find_upload(mount, text, &entry)))
        return NULL;
    Node *node = node_for_entry(mount, text, &entry);
    HOLD(&mount->lock);
    node->pending = !exists;
    return node;
}

/* Whether the name is that of a file that is here, with another ending. */
static bool has_other_ending(Request *request, const char *text)
{
    const char *name = name_in(text);
    for (const char *dot = name; (dot = strchr(dot + 1, '.'));) {
        g_autofree char *served = g_strdup_printf("%.*s.csv", (int)(dot - text), text);
        g_autoptr(Path) path = path_parse(served, NULL);
        Entry entry;
        if (path && tree_stat(request->mount->tree, path, &request->caller, &entry, NULL)) {
            g_free(entry.identity);
            return true;
        }
    }
    return false;
}

/* Most names that are missing are only probed, or are about to be made, and must not hide a real failure. */
static void explain_absence(Request *request, const char *path, const GError *error)
{
    const char *name = name_in(path);
    FileType type;
    if (*name == '.')
        return;
    Intent intent = intent_of(request->thread);
    bool is_format = !file_type_of(name, &type, &(size_t){0}) && !file_name_check_scratch(name, NULL);
    if ((intent == INTENT_READ || (is_format && intent != INTENT_WRITE)) && has_other_ending(request, path)) {
        g_autoptr(GError) unserved = NULL;
        error_set(&unserved, ENOENT,
                  "no file with that ending is served; read it as .csv, .tsv or .jsonl, each also as .zst");
        request_report(request, path, unserved);
    } else if (intent == INTENT_READ &&
               !(process_of(request->thread).habits & (PROGRAM_STAGES | PROGRAM_EDITS))) {
        request_note(request, path, error);
    }
}

static void reply_with_node(Request *request, const char *path)
{
    Mount *mount = request->mount;
    g_autoptr(GError) error = NULL;
    Node *node = find_node(request, path, &error);
    if (!node) {
        if (error_code(error) != ENOENT)
            request_report(request, path, error);
        else
            explain_absence(request, path, error);
        request_reply_error(request, error);
        return;
    }
    struct fuse_entry_param entry = node_introduce(request, node);
    if (fuse_reply_entry(request->fuse, &entry) != 0)
        node_unref(mount, node, 1);
}

void on_lookup(fuse_req_t fuse, fuse_ino_t parent, const char *name)
{
    Request request;
    request_init(&request, fuse);
    g_autofree char *path = node_child_path(request.mount, parent, name);
    stand_in_hear_lookup(&request, path);
    reply_with_node(&request, path);
}

void on_forget(fuse_req_t fuse, fuse_ino_t id, uint64_t count)
{
    Mount *mount = fuse_req_userdata(fuse);
    node_unref(mount, node_of(mount, id), count);
    fuse_reply_none(fuse);
}

void on_opendir(fuse_req_t fuse, fuse_ino_t id, struct fuse_file_info *file)
{
    Request request;
    request_init(&request, fuse);
    Mount *mount = request.mount;
    Node *node = node_of(mount, id);
    Handle *handle = handle_new(mount, node);
    file->fh = (uintptr_t)handle;
    if (fuse_reply_open(fuse, file) != 0)
        handle_free(mount, handle);
}

static GArray *list_folder(Request *request, const Node *node, GError **error)
{
    g_autoptr(Path) path = path_parse(node->path, error);
    GArray *listed = !path ? NULL
                     : scratch_folder_exists(request->mount, node->path)
                         ? listed_new()
                         : tree_list(request->mount->tree, path, &request->caller, error);
    if (!listed)
        return NULL;
    scratch_list(request->mount, node->path, listed);
    listed_add(listed, g_strdup("."), true);
    listed_add(listed, g_strdup(".."), true);
    return listed;
}

static bool fill_entries(Request *request, Handle *handle, size_t first, char *entries, size_t *size,
                         GError **error)
{
    HOLD(&handle->lock);
    if (first == 0 || !handle->listed) {
        g_clear_pointer(&handle->listed, g_array_unref);
        if (!(handle->listed = list_folder(request, handle->node, error)))
            return false;
    }
    size_t used = 0;
    for (size_t i = first; i < handle->listed->len; i++) {
        const Listed *item = &g_array_index(handle->listed, Listed, i);
        /* The inode number is the one that stands for "unknown". */
        struct stat about = {.st_ino = UINT32_MAX, .st_mode = item->is_folder ? S_IFDIR : S_IFREG};
        size_t length =
            fuse_add_direntry(request->fuse, entries + used, *size - used, item->name, &about, (off_t)i + 1);
        if (length > *size - used)
            break;
        used += length;
    }
    *size = used;
    return true;
}

void on_readdir(fuse_req_t fuse, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *file)
{
    Request request;
    request_init(&request, fuse);
    const Node *node = node_of(request.mount, id);
    g_autofree char *entries = g_malloc(size);
    g_autoptr(GError) error = NULL;
    if (fill_entries(&request, handle_of(file), (size_t)offset, entries, &size, &error))
        fuse_reply_buf(fuse, entries, size);
    else
        request_fail(&request, node->path, error);
}

void on_mkdir(fuse_req_t fuse, fuse_ino_t parent, const char *name, G_GNUC_UNUSED mode_t mode)
{
    Request request;
    request_init(&request, fuse);
    g_autofree char *text = node_child_path(request.mount, parent, name);
    g_autoptr(GError) error = NULL;
    g_autoptr(Path) path = path_parse(text, &error);
    if (path && (scratch_folder_make(&request, text) ||
                 tree_make_folder(request.mount->tree, path, &request.caller, &error)))
        reply_with_node(&request, text);
    else
        request_fail(&request, text, error);
}

static void refuse(fuse_req_t fuse, fuse_ino_t parent, const char *name, int code, const char *reason)
{
    Request request;
    request_init(&request, fuse);
    g_autofree char *path = node_child_path(request.mount, parent, name);
    g_autoptr(GError) error = NULL;
    error_set(&error, code, "%s", reason);
    request_fail(&request, path, error);
}

#define ONLY_FILES "only files can be made here, not links, pipes or devices; copy the file with cp"

void on_symlink(fuse_req_t fuse, G_GNUC_UNUSED const char *target, fuse_ino_t parent, const char *name)
{
    refuse(fuse, parent, name, EPERM, ONLY_FILES);
}

void on_link(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t id, fuse_ino_t parent, const char *name)
{
    refuse(fuse, parent, name, EPERM, ONLY_FILES);
}

void on_mknod(fuse_req_t fuse, fuse_ino_t parent, const char *name, G_GNUC_UNUSED mode_t mode,
              G_GNUC_UNUSED dev_t device)
{
    refuse(fuse, parent, name, EPERM, ONLY_FILES);
}

void on_remove(fuse_req_t fuse, fuse_ino_t parent, const char *name)
{
    Request request;
    request_init(&request, fuse);
    Mount *mount = request.mount;
    g_autofree char *text = node_child_path(mount, parent, name);
    g_autoptr(GError) error = NULL;
    g_autoptr(Path) path = path_parse(text, &error);
    if (scratch_folder_exists(mount, text)) {
        if (scratch_folder_remove(mount, text))
            fuse_reply_err(fuse, 0);
        else
            refuse(fuse, parent, name, ENOTEMPTY, "the folder still has scratch files; remove those first");
        return;
    }
    Node *scratch = node_find_scratch(mount, text);
    if (scratch) {
        scratch_remove(&request, scratch, text);
        node_unref(mount, scratch, 1);
    }
    if (scratch || removal_begin(&request, text) ||
        (path && tree_remove(mount->tree, path, &request.caller, &error)))
        fuse_reply_err(fuse, 0);
    else
        request_fail(&request, text, error);
}

static bool rename_scratch(Request *request, Node *scratch, const char *target, GError **error)
{
    bool stays_scratch;
    if (!scratch_classify(request, target, &stays_scratch, error) ||
        !(stays_scratch ? scratch_check_name(request, target, error)
                        : scratch_deliver(request, scratch, target, error)))
        return false;
    scratch_move(request->mount, scratch, stays_scratch ? target : NULL);
    return true;
}

void on_rename(fuse_req_t fuse, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
               const char *new_name, unsigned flags)
{
    Request request;
    request_init(&request, fuse);
    Mount *mount = request.mount;
    /* The kernel has already looked for what RENAME_NOREPLACE would refuse to replace. */
    if (flags & ~(unsigned)RENAME_NOREPLACE) {
        refuse(fuse, parent, name, EINVAL,
               "names cannot be exchanged here; rename the new file onto the old");
        return;
    }
    g_autofree char *from = node_child_path(mount, parent, name);
    g_autofree char *to = node_child_path(mount, new_parent, new_name);
    g_autoptr(GError) error = NULL;
    Node *scratch = node_find_scratch(mount, from);
    if (!scratch)
        error_set(&error, EPERM,
                  "tables, pipes and the like are never renamed as files; to copy one, use cp");
    if (scratch && rename_scratch(&request, scratch, to, &error)) {
        fuse_reply_err(fuse, 0);
    } else {
        request_report(&request, scratch ? to : from, error);
        /* To mv, EINVAL would mean that a folder was being moved into itself. */
        fuse_reply_err(fuse, error_code(error) == EINVAL ? EIO : error_code(error));
    }
    if (scratch)
        node_unref(mount, scratch, 1);
}
