/* A large download, in blocks that come over several links at once. A dropped link costs only its block. */
#include "copy/store.h"

/* Many reads want only a file's first lines. */
enum { FIRST_BLOCK_BYTES = 512 << 10 };

typedef struct Stripes Stripes;

typedef struct {
    Stripes *owner;
    StoredBlock block;
    size_t length;
    pthread_t thread;
    bool is_busy;
    GError *error;
} Stripe;

struct Stripes {
    ByteSource source;
    Store *store;
    char *location;
    StoredInfo expected;
    Cancel cancel; /* also fires when the file is given up */
    Stripe *lanes;
    size_t begun, ended; /* blocks; block n is in lane n % lanes */
    uint64_t asked;      /* bytes */
    const Buffer *held;
    size_t taken;
};

static void *fetch_block(void *argument)
{
    Stripe *lane = argument;
    Store *store = lane->owner->store;
    g_auto(Attempts) attempts = attempts_begin(store, "cannot read", lane->owner->location);
    StoredInfo now = {0};
    attempts.cancel = &lane->owner->cancel;
    while (attempts_next(&attempts)) {
        lane->block.bytes.length = 0;
        if (store->driver->get(attempts.link, attempts.path, &lane->block, lane->length, &attempts.error))
            store->driver->stat(attempts.link, attempts.path, &now, &attempts.error);
    }
    /* Each block opens the path anew, and the reader may never get to the end. */
    if (attempts_end(&attempts, &lane->error))
        stored_check_same(&lane->owner->expected, &now, &lane->error);
    return NULL;
}

static void begin_blocks(Stripes *self)
{
    const StoreDriver *driver = self->store->driver;
    while (self->asked < self->expected.size &&
           self->begun - self->ended < (self->ended ? driver->lanes : 1)) {
        Stripe *lane = &self->lanes[self->begun++ % driver->lanes];
        size_t length =
            MIN(self->asked ? driver->block_bytes : FIRST_BLOCK_BYTES, self->expected.size - self->asked);
        *lane = (Stripe){self, {lane->block.bytes, self->asked}, length, .is_busy = true};
        lane->thread = thread_start(fetch_block, lane);
        self->asked += length;
    }
}

static bool take_block(Stripes *self, GError **error)
{
    begin_blocks(self);
    Stripe *lane = &self->lanes[self->ended++ % self->store->driver->lanes];
    pthread_join(lane->thread, NULL);
    lane->is_busy = false;
    if (lane->error) {
        g_propagate_error(error, g_steal_pointer(&lane->error));
        return false;
    }
    if (lane->block.bytes.length < lane->length)
        return fail(error, EIO,
                    "the download ended after %" G_GUINT64_FORMAT " of its %" G_GUINT64_FORMAT
                    " bytes; try again",
                    lane->block.offset + lane->block.bytes.length, self->expected.size);
    self->held = &lane->block.bytes;
    self->taken = 0;
    return true;
}

static ssize_t read_on(ByteSource *source, char *to, size_t length, GError **error)
{
    Stripes *self = (Stripes *)source;
    bool is_spent = !self->held || self->taken == self->held->length;
    if (is_spent && self->asked == self->expected.size && self->begun == self->ended)
        return 0;
    if (is_spent && !take_block(self, error))
        return -1;
    length = MIN(length, self->held->length - self->taken);
    memcpy(to, self->held->data + self->taken, length);
    self->taken += length;
    return (ssize_t)length;
}

static void free_stripes(ByteSource *source)
{
    Stripes *self = (Stripes *)source;
    cancel_request(&self->cancel, "the file was given up");
    for (Stripe *lane = self->lanes; lane < self->lanes + self->store->driver->lanes; lane++) {
        if (lane->is_busy)
            pthread_join(lane->thread, NULL);
        buffer_clear(&lane->block.bytes);
        g_clear_error(&lane->error);
    }
    g_free(self->lanes);
    g_free(self->location);
    g_free(self);
}

ByteSource *store_read_in_stripes(Store *store, const char *location, const StoredInfo *expected)
{
    Stripes *self = g_new(Stripes, 1);
    *self = (Stripes){{read_on, free_stripes},
                      store,
                      g_strdup(location),
                      *expected,
                      {.parent = store->setting.cancel},
                      g_new0(Stripe, store->driver->lanes)};
    return &self->source;
}
