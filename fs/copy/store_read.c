/* A download. When its link drops it goes on from where it was, provided that the file is still the same. */
#include "copy/store.h"

typedef struct {
    ByteSource source;
    char *location;
    StoredInfo expected;
    Attempts attempts;
    ByteSource *open; /* on the attempts' link */
    uint64_t offset;
    bool ended;
} Download;

bool stored_check_same(const StoredInfo *expected, const StoredInfo *now, GError **error)
{
    return (now->kind == STORED_FILE && now->size == expected->size && now->version == expected->version) ||
           fail(error, ESTALE,
                "the file changed while it was read; run the job again once it is complete, or if it is in a "
                "mount, name its table as SOURCE/SCHEMA/TABLE");
}

static ByteSource *open_at_offset(Download *self)
{
    Attempts *attempts = &self->attempts;
    const StoreDriver *driver = attempts->store->driver;
    StoredInfo now = {STORED_NOTHING};
    if (self->offset && !self->expected.version)
        return fail_null(
            &attempts->error, EIO,
            "the download broke off, and the server gives no way to tell that the file is still the "
            "same; run the job again");
    return driver->stat(attempts->link, attempts->path, &now, &attempts->error) &&
                   stored_check_same(&self->expected, &now, &attempts->error)
               ? driver->read(attempts->link, attempts->path, self->offset, &attempts->error)
               : NULL;
}

/* A file that has changed explains a wrong length better than the network does. */
static void judge_end(Download *self)
{
    Attempts *attempts = &self->attempts;
    StoredInfo now = {STORED_NOTHING};
    if (attempts->store->driver->stat(attempts->link, attempts->path, &now, &attempts->error) &&
        stored_check_same(&self->expected, &now, &attempts->error) && now.size != UNKNOWN_SIZE &&
        now.size != self->offset)
        error_set(&attempts->error, self->offset < now.size ? ERROR_DROPPED : EIO,
                  "the download ended after %" G_GUINT64_FORMAT " of its %" G_GUINT64_FORMAT
                  " bytes; try again",
                  self->offset, now.size);
}

static ssize_t read_on(ByteSource *source, char *to, size_t length, GError **error)
{
    Download *self = (Download *)source;
    Attempts *attempts = &self->attempts;
    if (self->ended)
        return 0;
    while (self->open || attempts_next(attempts)) {
        /* A server refuses a range that starts at the end. */
        if (!self->open && self->offset && self->offset == self->expected.size) {
            judge_end(self);
            continue;
        }
        if (!self->open && !(self->open = open_at_offset(self)))
            continue;
        ssize_t got = self->open->read(self->open, to, length, &attempts->error);
        if (got > 0) {
            self->offset += (uint64_t)got;
            attempts->drops = 0;
            return got;
        }
        g_clear_pointer(&self->open, byte_source_free);
        if (got == 0)
            judge_end(self);
    }
    self->ended = attempts_end(attempts, error);
    return self->ended ? 0 : -1;
}

static void free_download(ByteSource *source)
{
    Download *self = (Download *)source;
    byte_source_free(self->open);
    attempts_clear(&self->attempts);
    g_free(self->location);
    g_free(self);
}

ByteSource *store_read(Store *store, const char *location, const StoredInfo *expected, GError **error)
{
    StoredInfo found;
    if (!expected && !store_stat(store, location, &found, error))
        return NULL;
    if (!expected && found.kind != STORED_FILE)
        return fail_null(error, ENOENT, "there is no file %s", location);
    expected = expected ? expected : &found;
    if (store->driver->get && expected->size != UNKNOWN_SIZE &&
        expected->size > 2 * store->driver->block_bytes)
        return store_read_in_stripes(store, location, expected);
    Download *self = g_new(Download, 1);
    *self = (Download){{read_on, free_download}, g_strdup(location), *expected};
    self->attempts = attempts_begin(store, "cannot read", self->location);
    return &self->source;
}
