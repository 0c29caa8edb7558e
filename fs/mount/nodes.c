/* The lifetimes of nodes and handles. A node's id is its address. */
#include "mount/state.h"

static void thing_free(void *thing)
{
    g_ptr_array_unref(((Thing *)thing)->lockers);
    g_array_unref(((Thing *)thing)->records);
    g_free(thing);
}

/* It must stay the same from one lookup to the next, and two paths must not share one: cp would refuse to
 * copy between them, and tar would store a link. */
ino_t inode_of(const char *path)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *path; path++)
        hash = (hash ^ (guchar)*path) * UINT64_C(0x100000001b3);
    return hash >> 1 | 2;
}

Node *node_for_entry(Mount *mount, const char *path, Entry *entry)
{
    HOLD(&mount->lock);
    Node *node = entry->kind == ENTRY_FOLDER ? g_hash_table_lookup(mount->folders, path) : NULL;
    if (node) {
        g_clear_pointer(&entry->identity, g_free);
        node->references++;
        return node;
    }
    node = g_new(Node, 1);
    *node = (Node){*entry, inode_of(path), g_strdup(path), 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    entry->identity = NULL;
    g_hash_table_add(mount->nodes, node);
    if (entry->kind == ENTRY_FOLDER)
        g_hash_table_insert(mount->folders, node->path, node);
    return node;
}

Node *node_find_scratch(Mount *mount, const char *path)
{
    HOLD(&mount->lock);
    Node *node = g_hash_table_lookup(mount->scratches, path);
    if (node)
        node->references++;
    return node;
}

static void node_free(Node *node)
{
    scratch_free(node->scratch);
    g_free(node->entry.identity);
    g_free(node->path);
    g_free(node);
}

void node_unref(Mount *mount, Node *node, uint64_t count)
{
    {
        HOLD(&mount->lock);
        if (node == mount->root || (node->references -= count))
            return;
        g_hash_table_remove(mount->nodes, node);
        if (node->entry.kind == ENTRY_FOLDER)
            g_hash_table_remove(mount->folders, node->path);
    }
    node_free(node);
}

Node *node_of(Mount *mount, fuse_ino_t id)
{
    /* The node came here by way of the kernel. The lock orders that in a way that a race detector can see. */
    HOLD(&mount->lock);
    return id == FUSE_ROOT_ID ? mount->root : (Node *)(uintptr_t)id;
}

fuse_ino_t node_id(const Mount *mount, const Node *node)
{
    return node == mount->root ? FUSE_ROOT_ID : (uintptr_t)node;
}

char *node_path(Mount *mount, const Node *node)
{
    HOLD(&mount->lock);
    return g_strdup(node->path);
}

char *node_child_path(Mount *mount, fuse_ino_t parent, const char *name)
{
    return g_strconcat(node_of(mount, parent)->path, "/", name, NULL);
}

Thing *thing_of(Mount *mount, const Node *node)
{
    Thing *thing = g_hash_table_lookup(mount->things, node->entry.identity);
    if (!thing) {
        thing = g_new(Thing, 1);
        *thing = (Thing){mount->next_serial++, 0, g_ptr_array_new(), false, record_locks_new()};
        g_hash_table_insert(mount->things, g_strdup(node->entry.identity), thing);
    }
    return thing;
}

Handle *handle_new(Mount *mount, Node *node)
{
    Handle *handle = g_new(Handle, 1);
    *handle = (Handle){node, .lock = PTHREAD_MUTEX_INITIALIZER};
    HOLD(&mount->lock);
    g_hash_table_add(mount->handles, handle);
    node->references++;
    if (!node->handles++ && !node->scratch && node->entry.kind != ENTRY_FOLDER) {
        /* Each open moves the time on, or rsync would pass over a file that changed within the second. */
        Thing *thing = thing_of(mount, node);
        node->opened = MAX(time(NULL), thing->last_opened + 1);
        thing->last_opened = node->entry.kind == ENTRY_GENERATED ? 0 : node->opened;
        g_ptr_array_add(mount->open_nodes, node);
    }
    return handle;
}

static bool forget_handle(Mount *mount, Handle *handle)
{
    Node *node = handle->node;
    HOLD(&mount->lock);
    g_hash_table_remove(mount->handles, handle);
    handle_unlock(mount, handle);
    if (--node->handles)
        return false;
    g_ptr_array_remove_fast(mount->open_nodes, node);
    node->writing = false;
    return true;
}

void handle_free(Mount *mount, Handle *handle)
{
    Node *node = handle->node;
    {
        HOLD(&node->lock);
        if (forget_handle(mount, handle)) {
            if (node->scratch)
                scratch_release(node);
            upload_release(mount, node);
            g_clear_pointer(&node->reader, reader_free);
        }
    }
    g_clear_pointer(&handle->listed, g_array_unref);
    g_free(handle);
    node_unref(mount, node, 1);
}

void nodes_init(Mount *mount)
{
    pthread_mutex_init(&mount->lock, NULL);
    pthread_cond_init(&mount->unlocked, NULL);
    mount->nodes = g_hash_table_new(NULL, NULL);
    mount->handles = g_hash_table_new(NULL, NULL);
    mount->folders = g_hash_table_new(g_str_hash, g_str_equal);
    mount->scratches = g_hash_table_new(g_str_hash, g_str_equal);
    mount->scratch_folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    mount->open_nodes = g_ptr_array_new();
    mount->things = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, thing_free);
    mount->removals = removals_new();
    mount->receipts = receipts_new();
    mount->next_serial = g_random_int() >> 1;
    mount->root = node_for_entry(mount, "", &(Entry){ENTRY_FOLDER, .identity = g_strdup("")});
}

void nodes_clear(Mount *mount)
{
    g_autofree void **handles = g_hash_table_get_keys_as_array(mount->handles, NULL);
    for (void **handle = handles; *handle; handle++)
        handle_free(mount, *handle);
    g_autofree void **scratches = g_hash_table_get_keys_as_array(mount->scratches, NULL);
    for (void **path = scratches; *path; path++)
        activity_log(mount->tree->activity, (char *)*path + 1,
                     "this scratch file is discarded: it was never renamed onto a table's name");
    g_autofree void **nodes = g_hash_table_get_keys_as_array(mount->nodes, NULL);
    for (void **node = nodes; *node; node++)
        node_free(*node);
    g_hash_table_unref(mount->nodes);
    g_hash_table_unref(mount->handles);
    g_hash_table_unref(mount->folders);
    g_hash_table_unref(mount->scratches);
    g_hash_table_unref(mount->scratch_folders);
    g_ptr_array_unref(mount->open_nodes);
    g_hash_table_unref(mount->things);
    g_array_unref(mount->removals);
    g_array_unref(mount->receipts);
}
