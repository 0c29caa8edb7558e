/* A file in a store as a feed. It is read more than once, so it must not change meanwhile. */
#include "copy/feed.h"

typedef struct {
    Rereadable bytes;
    Store *store;
    const char *path;
    StoredInfo expected;
    ByteSource *open;
} StoredBytes;

typedef struct {
    Feed feed;
    StoredBytes stored;
    Feed *file;
} StoredFeed;

/* Feeds read from the start to the end, so any offset but 0 goes on from the last read. */
static ssize_t read_at(Rereadable *bytes, uint64_t offset, char *to, size_t length, GError **error)
{
    StoredBytes *self = (StoredBytes *)bytes;
    if (offset == 0) {
        byte_source_free(self->open);
        self->open = store_read(self->store, self->path, &self->expected, error);
        if (!self->open)
            return -1;
    }
    ssize_t got = self->open ? self->open->read(self->open, to, length, error) : 0;
    if (got != 0)
        return got;
    g_clear_pointer(&self->open, byte_source_free);
    return 0;
}

static Table *propose_table(Feed *feed, const DatabaseDriver *driver, GError **error)
{
    Feed *file = ((StoredFeed *)feed)->file;
    return file->propose(file, driver, error);
}

static RowSource *open_rows(Feed *feed, const Table *target, GError **error)
{
    Feed *file = ((StoredFeed *)feed)->file;
    RowSource *rows = file->open(file, target, error);
    feed->decimal_in_doubt = file->decimal_in_doubt;
    return rows;
}

static void free_feed(Feed *feed)
{
    StoredFeed *self = (StoredFeed *)feed;
    feed_free(self->file);
    byte_source_free(self->stored.open);
    g_free(self);
}

Feed *stored_feed_new(Store *store, const char *path, const StoredInfo *info, FileFeedPlan plan)
{
    StoredFeed *self = g_new(StoredFeed, 1);
    *self = (StoredFeed){{.propose = propose_table, .open = open_rows, .free = free_feed},
                         {{read_at}, store, path, *info}};
    plan.bytes = &self->stored.bytes;
    self->file = file_feed_new(&plan);
    return &self->feed;
}
