/* The kernel's own locks would exclude nobody, since each open has a node of its own. So flock and
 * fcntl locks are kept here, on the thing that a file shows. */
#include <sys/file.h>

#include "mount/state.h"

typedef struct {
    uint64_t owner;
    const Handle *handle; /* through which it was taken */
    pid_t process;
    short type;
    off_t first, last;
} RecordLock;

GArray *record_locks_new(void)
{
    return g_array_new(false, false, sizeof(RecordLock));
}

static void drop_flock(Mount *mount, Handle *handle)
{
    Thing *thing = g_hash_table_lookup(mount->things, handle->node->entry.identity);
    if (thing && g_ptr_array_remove_fast(thing->lockers, handle))
        pthread_cond_broadcast(&mount->unlocked);
}

/* A lock that belongs to an open file, and not to a process, ends with the handle. */
void handle_unlock(Mount *mount, Handle *handle)
{
    drop_flock(mount, handle);
    Thing *thing = g_hash_table_lookup(mount->things, handle->node->entry.identity);
    for (guint i = thing ? thing->records->len : 0; i-- > 0;) {
        if (g_array_index(thing->records, RecordLock, i).handle != handle)
            continue;
        g_array_remove_index_fast(thing->records, i);
        pthread_cond_broadcast(&mount->unlocked);
    }
}

/* Any signal ends this wait, as on a disk: that is how `flock -w` times out. */
static bool await_unlock(Request *request)
{
    Mount *mount = request->mount;
    return !fuse_req_interrupted(request->fuse) &&
           cancel_wait(&request->cancel, &mount->unlocked, &mount->lock, NULL);
}

static void reply_locked(const Request *request, const Handle *handle, int code)
{
    if (code == EWOULDBLOCK) {
        g_autofree char *path = node_path(request->mount, handle->node);
        g_autoptr(GError) error = NULL;
        error_set(&error, code, "another program has a lock on the file; try again when it has finished");
        request_note(request, path, error);
    }
    fuse_reply_err(request->fuse, code);
}

static int take_lock(Request *request, Handle *handle, int operation)
{
    /* An unlock comes with RELEASE, which is a moment after its close has returned. */
    enum { RELEASE_GRACE_MS = 50 };
    Mount *mount = request->mount;
    gint64 deadline = g_get_monotonic_time() + RELEASE_GRACE_MS * G_TIME_SPAN_MILLISECOND;
    HOLD(&mount->lock);
    drop_flock(mount, handle);
    if (operation & LOCK_UN)
        return 0;
    Thing *thing = thing_of(mount, handle->node);
    while (thing->lockers->len && (thing->locked_alone || (operation & LOCK_EX))) {
        if ((operation & LOCK_NB) && g_get_monotonic_time() > deadline)
            return EWOULDBLOCK;
        if (!await_unlock(request))
            return EINTR;
    }
    thing->locked_alone = operation & LOCK_EX;
    g_ptr_array_add(thing->lockers, handle);
    return 0;
}

void on_flock(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t id, struct fuse_file_info *file, int operation)
{
    Request request;
    request_init(&request, fuse);
    reply_locked(&request, handle_of(file), take_lock(&request, handle_of(file), operation));
}

static RecordLock record_lock_of(const struct fuse_file_info *file, const struct flock *lock)
{
    return (RecordLock){file->lock_owner, handle_of(file),
                        lock->l_pid,      lock->l_type,
                        lock->l_start,    lock->l_len ? lock->l_start + (lock->l_len - 1) : INT64_MAX};
}

static bool overlap(const RecordLock *a, const RecordLock *b)
{
    return a->first <= b->last && b->first <= a->last;
}

static const RecordLock *find_conflict(const Thing *thing, const RecordLock *wanted)
{
    for (guint i = 0; i < thing->records->len && wanted->type != F_UNLCK; i++) {
        const RecordLock *held = &g_array_index(thing->records, RecordLock, i);
        if (held->owner != wanted->owner && overlap(held, wanted) &&
            (held->type == F_WRLCK || wanted->type == F_WRLCK))
            return held;
    }
    return NULL;
}

/* The owner's locks keep only their parts outside the range. */
static void unlock_range(Mount *mount, Thing *thing, const RecordLock *range)
{
    for (guint i = thing->records->len; i-- > 0;) {
        RecordLock before = g_array_index(thing->records, RecordLock, i), after = before;
        if (before.owner != range->owner || !overlap(&before, range))
            continue;
        g_array_remove_index(thing->records, i);
        before.last = range->first - 1;
        if (before.first <= before.last)
            g_array_append_val(thing->records, before);
        if (after.last > range->last) {
            after.first = range->last + 1;
            g_array_append_val(thing->records, after);
        }
        pthread_cond_broadcast(&mount->unlocked);
    }
}

void locks_release_owner(Mount *mount, const Node *node, uint64_t owner)
{
    HOLD(&mount->lock);
    Thing *thing = g_hash_table_lookup(mount->things, node->entry.identity);
    if (thing)
        unlock_range(mount, thing, &(RecordLock){owner, .last = INT64_MAX});
}

void on_getlk(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t id, struct fuse_file_info *file, struct flock *lock)
{
    Mount *mount = fuse_req_userdata(fuse);
    RecordLock wanted = record_lock_of(file, lock);
    HOLD(&mount->lock);
    const RecordLock *held = find_conflict(thing_of(mount, wanted.handle->node), &wanted);
    lock->l_type = F_UNLCK;
    if (held)
        *lock = (struct flock){held->type, SEEK_SET, held->first,
                               held->last == INT64_MAX ? 0 : held->last - held->first + 1, held->process};
    fuse_reply_lock(fuse, lock);
}

static int take_record_lock(Request *request, const RecordLock *wanted, bool waits)
{
    Mount *mount = request->mount;
    HOLD(&mount->lock);
    Thing *thing = thing_of(mount, wanted->handle->node);
    while (find_conflict(thing, wanted))
        if (!waits || !await_unlock(request))
            return waits ? EINTR : EWOULDBLOCK;
    unlock_range(mount, thing, wanted);
    if (wanted->type != F_UNLCK)
        g_array_append_vals(thing->records, wanted, 1);
    return 0;
}

void on_setlk(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t id, struct fuse_file_info *file, struct flock *lock,
              int waits)
{
    Request request;
    request_init(&request, fuse);
    RecordLock wanted = record_lock_of(file, lock);
    reply_locked(&request, wanted.handle, take_record_lock(&request, &wanted, waits));
}
