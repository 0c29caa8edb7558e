/* Sends a large load's pages to the disk while more are being made, so that COMMIT has few left to wait for.
 * They are in the file already, so this changes nothing about a rollback. */
#include "driver.h"

enum { PAUSE_MS = 200 };

struct Flusher {
    sqlite3_file *file; /* SQLite's own: closing another descriptor on it would drop the locks */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool stopping;
    bool failed;
};

static bool rest(Flusher *self)
{
    HOLD(&self->lock);
    for (int waited = 0; !self->stopping && waited < PAUSE_MS; waited += CANCEL_POLL_MS)
        cancel_wait(NULL, &self->stopped, &self->lock, NULL);
    return !self->stopping;
}

static void *flush(void *argument)
{
    Flusher *self = argument;
    while (!self->failed && rest(self))
        self->failed =
            self->file->pMethods->xSync(self->file, SQLITE_SYNC_NORMAL | SQLITE_SYNC_DATAONLY) != SQLITE_OK;
    return NULL;
}

Flusher *sqlite_flusher_start(Connection *db)
{
    Flusher *self = g_new(Flusher, 1);
    *self = (Flusher){.lock = PTHREAD_MUTEX_INITIALIZER, .stopped = PTHREAD_COND_INITIALIZER};
    sqlite3_file_control(sqlite_of(db)->handle, SQLITE_SCHEMA_NAME, SQLITE_FCNTL_FILE_POINTER, &self->file);
    self->thread = thread_start(flush, self);
    return self;
}

bool sqlite_flusher_stop(Flusher *self, GError **error)
{
    if (!self)
        return true;
    {
        HOLD(&self->lock);
        self->stopping = true;
        pthread_cond_signal(&self->stopped);
    }
    pthread_join(self->thread, NULL);
    /* The system reports a failed write once, so COMMIT would not hear of it. */
    bool failed = self->failed;
    g_free(self);
    return !failed ||
           fail(error, EIO,
                "the database could not be written to its disk; check the disk and its free space");
}
