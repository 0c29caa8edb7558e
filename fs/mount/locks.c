/* The kernel's own locks would exclude nobody, since each open has a node of its own. So flock is kept here,
 * on the thing that a file shows, and record locks are refused. */
#include <sys/file.h>

#include "mount/state.h"

void handle_unlock(Mount *mount, Handle *handle)
{
    Thing *thing = g_hash_table_lookup(mount->things, handle->node->entry.identity);
    if (thing && g_ptr_array_remove_fast(thing->lockers, handle))
        pthread_cond_broadcast(&mount->unlocked);
}

static int take_lock(Request *request, Handle *handle, int operation)
{
    /* An unlock comes with RELEASE, which is a moment after its close has returned. */
    enum { RELEASE_GRACE_MS = 50 };
    Mount *mount = request->mount;
    gint64 deadline = g_get_monotonic_time() + RELEASE_GRACE_MS * G_TIME_SPAN_MILLISECOND;
    HOLD(&mount->lock);
    handle_unlock(mount, handle);
    if (operation & LOCK_UN)
        return 0;
    Thing *thing = thing_of(mount, handle->node);
    while (thing->lockers->len && (thing->locked_alone || (operation & LOCK_EX))) {
        if ((operation & LOCK_NB) && g_get_monotonic_time() > deadline)
            return EWOULDBLOCK;
        /* Any signal ends this wait, as on a disk: that is how `flock -w` times out. */
        if (fuse_req_interrupted(request->fuse) ||
            !cancel_wait(&request->cancel, &mount->unlocked, &mount->lock, NULL))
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
    fuse_reply_err(fuse, take_lock(&request, handle_of(file), operation));
}

void on_getlk(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t id, G_GNUC_UNUSED struct fuse_file_info *file,
              G_GNUC_UNUSED struct flock *lock)
{
    fuse_reply_err(fuse, ENOLCK);
}

void on_setlk(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t id, G_GNUC_UNUSED struct fuse_file_info *file,
              struct flock *lock, G_GNUC_UNUSED int waits)
{
    fuse_reply_err(fuse, lock->l_type == F_UNLCK ? 0 : ENOLCK);
}
