/* rsync, sed -i and editors write under another name first, and rename the file into place. */
#include "mount/state.h"

static void touch(Scratch *scratch)
{
    clock_gettime(CLOCK_REALTIME, &scratch->modified);
    scratch->changed = scratch->modified.tv_sec;
}

Node *scratch_create(const Request *request, const char *path, mode_t mode, GError **error)
{
    Mount *mount = request->mount;
    Spool *spool = spool_new(&mount->tree->spools, error);
    if (!spool)
        return NULL;
    Scratch *scratch = g_new(Scratch, 1);
    *scratch = (Scratch){spool, ranges_new(), mode & 0777, request->user};
    touch(scratch);
    Node *node =
        node_for_entry(mount, path, &(Entry){ENTRY_STORED, .writable = true, .identity = g_strdup(path)});
    HOLD(&mount->lock);
    node->scratch = scratch;
    /* Its name may be used again while it lives on under another. */
    node->inode ^= (ino_t)mount->next_serial++ << 8;
    node->references++;
    g_hash_table_replace(mount->scratches, node->path, node);
    return node;
}

void scratch_free(Scratch *scratch)
{
    if (!scratch)
        return;
    spool_free(scratch->spool);
    g_array_unref(scratch->written);
    g_free(scratch);
}

/* On ESTALE the kernel looks the name up again. */
static bool check_present(const Scratch *scratch, GError **error)
{
    return scratch->spool || fail(error, ESTALE, "the file has just been renamed or removed");
}

bool scratch_open(Node *node, int flags, GError **error)
{
    return check_present(node->scratch, error) && (!(flags & O_TRUNC) || scratch_truncate(node, 0, error));
}

/* The kernel may keep the node for a long time, and its bytes count against the spool. */
void scratch_release(Node *node)
{
    if (node->scratch->unnamed)
        g_clear_pointer(&node->scratch->spool, spool_free);
}

static bool begin_change(Scratch *scratch, GError **error)
{
    if (!check_present(scratch, error))
        return false;
    touch(scratch);
    return !scratch->delivered ||
           fail(error, EIO, "the file was loaded when it was renamed; what is written after that is not");
}

bool scratch_write(Node *node, uint64_t offset, bool appending, const char *bytes, size_t size,
                   GError **error)
{
    Scratch *scratch = node->scratch;
    offset = appending ? scratch->spool->length : offset;
    if (!begin_change(scratch, error) || !spool_write(scratch->spool, offset, bytes, size, error)) {
        scratch->spoiled = true;
        return false;
    }
    ranges_add(scratch->written, offset, offset + size);
    return true;
}

bool scratch_truncate(Node *node, uint64_t length, GError **error)
{
    Scratch *scratch = node->scratch;
    if (!begin_change(scratch, error) || !spool_resize(scratch->spool, length, error))
        return false;
    ranges_cut(scratch->written, length);
    scratch->spoiled &= length != 0;
    return true;
}

void scratch_move(Mount *mount, Node *node, const char *path)
{
    Node *unnamed;
    {
        HOLD(&mount->lock);
        if (g_hash_table_lookup(mount->scratches, node->path) != node)
            return;
        g_hash_table_remove(mount->scratches, node->path);
        unnamed = path ? g_hash_table_lookup(mount->scratches, path) : node;
        if (path) {
            g_free(node->path);
            node->path = g_strdup(path);
            g_hash_table_replace(mount->scratches, node->path, node);
        }
    }
    if (!unnamed)
        return;
    Handle *last = handle_new(mount, unnamed);
    {
        HOLD(&unnamed->lock);
        unnamed->scratch->unnamed = true;
    }
    handle_free(mount, last);
    node_unref(mount, unnamed, 1);
}

void scratch_remove(const Request *request, Node *node, const char *path)
{
    if (process_of(request->thread).habits & PROGRAM_STAGES)
        activity_log(request->mount->tree->activity, path + 1,
                     "its writer gave up and removed this scratch file; nothing was loaded");
    scratch_move(request->mount, node, NULL);
}

static bool has_writing_handle(Mount *mount, const Node *node)
{
    HOLD(&mount->lock);
    GHashTableIter handles;
    g_hash_table_iter_init(&handles, mount->handles);
    for (void *handle; node->handles && g_hash_table_iter_next(&handles, &handle, NULL);)
        if (((Handle *)handle)->node == node && ((Handle *)handle)->writes)
            return true;
    return false;
}

/* RELEASE comes a moment after close has returned, and takes the node's lock. It spares a search of /proc. */
static void await_release(Mount *mount, const Node *node)
{
    enum { PAUSES = 100, PAUSE_MICROSECONDS = 100 };
    for (int i = 0; i < PAUSES && has_writing_handle(mount, node); i++)
        g_usleep(PAUSE_MICROSECONDS);
}

static bool check_whole(Mount *mount, Node *node, const Process *renamer, GError **error)
{
    const Scratch *scratch = node->scratch;
    g_autofree char *path = node_path(mount, node);
    OpenFile file = {mount->device, node_id(mount, node), name_in(path)};
    if (!check_present(scratch, error))
        return false;
    if (renamer->giving_up)
        return fail(error, EIO, "%s was cut off, so the file is only a part; nothing was loaded",
                    renamer->name);
    if (scratch->spoiled)
        return fail(error, EIO, "a write to %s failed, so it is not whole; write it again", file.name);
    if (has_writing_handle(mount, node) && anyone_writes_to(&file, NULL, NULL, 0))
        return fail(error, EBUSY, "%s is still open for writing; close it before renaming it", file.name);
    return proc_check(error) && ranges_check_solid(scratch->written, scratch->spool->length, error);
}

bool scratch_deliver(Request *request, Node *node, const char *text, GError **error)
{
    g_autoptr(Path) path = path_parse(text, error);
    Intake *intake = path ? tree_create(request->mount->tree, path, &request->caller, false, error) : NULL;
    if (!intake)
        return false;
    await_release(request->mount, node);
    proc_begin();
    Process renamer = process_of(request->thread);
    {
        HOLD(&node->lock);
        node->scratch->delivered = check_whole(request->mount, node, &renamer, error);
    }
    /* Marked as delivered, it cannot change, so the load need not hold up those who only look at it. */
    bool done = !*error && visits_check_replace(request->mount->visits, &renamer, text, error) &&
                deliver(request, &renamer, text, intake, node->scratch->spool, NULL, error);
    intake->free(intake);
    HOLD(&node->lock);
    node->scratch->delivered = done;
    return done;
}
