/* A file on its way into a store. It goes as a draft, a block at a time, and each block is kept until it has
 * arrived, so a dropped link costs only that block. */
#include "catalog/listing.h"
#include "copy/store.h"

enum { TIDYING_MS = 10000 };

/* With blocks of a thousandth of the length so far, 10,000 of them hold more than any store does. */
enum { PART_GROWTH = 1000 };

struct Shipment {
    Store *store;
    char *location;
    StoredDraft draft;
    bool exists; /* there may be a draft to remove */
};

/* A cancelled job must still tidy up. */
static void discard(Shipment *shipment)
{
    const StoreDriver *driver = shipment->store->driver;
    const StoreSetting *setting = &shipment->store->setting;
    Patience patience = patience_of(NULL, TIDYING_MS);
    g_auto(Attempts) attempts =
        attempts_begin(shipment->store, "cannot remove the draft of", shipment->location);
    g_autoptr(GError) error = NULL;
    attempts.cancel = &patience.cancel;
    while (attempts_next(&attempts))
        if (driver->discard)
            driver->discard(attempts.link, &shipment->draft, &attempts.error);
        else
            driver->remove(attempts.link, shipment->draft.name, &attempts.error);
    if (!attempts_end(&attempts, &error) && error_code(error) != ENOENT)
        setting->log(setting->context, "", error->message);
}

static void shipment_free(void *pointer)
{
    Shipment *shipment = pointer;
    if (shipment->exists)
        discard(shipment);
    if (shipment->draft.state)
        shipment->draft.free_state(shipment->draft.state);
    g_free(shipment->draft.path);
    g_free(shipment->draft.name);
    g_free(shipment->location);
    g_free(shipment);
}

GPtrArray *shipments_new(void)
{
    return g_ptr_array_new_with_free_func(shipment_free);
}

/* A block on its way, on a thread of its own. */
typedef struct {
    Shipment *shipment;
    Cancel *cancel;
    StoredBlock block;
    pthread_t thread;
    bool is_busy;
    GError *error;
} Lane;

typedef struct {
    ByteSink sink;
    Shipment *shipment;
    Cancel cancel; /* also fires when the file is given up */
    StoredBlock block;
    Lane *lanes;
    size_t sent;  /* blocks */
    Spool *spool; /* in place of blocks, where the length must be said first */
} Sender;

static bool put_block(Shipment *shipment, const StoredBlock *block, Cancel *cancel, GError **error)
{
    g_auto(Attempts) attempts = attempts_begin(shipment->store, "cannot write", shipment->location);
    attempts.cancel = cancel;
    while (attempts_next(&attempts))
        shipment->store->driver->put(attempts.link, &shipment->draft, block, &attempts.error);
    return attempts_end(&attempts, error);
}

static void *drive(void *argument)
{
    Lane *lane = argument;
    put_block(lane->shipment, &lane->block, lane->cancel, &lane->error);
    return NULL;
}

static bool lane_await(Lane *lane, GError **error)
{
    if (lane->is_busy)
        pthread_join(lane->thread, NULL);
    lane->is_busy = false;
    if (!lane->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&lane->error));
    return false;
}

static bool dispatch_block(Sender *self, GError **error)
{
    Lane *lane = &self->lanes[self->sent++ % self->shipment->store->driver->lanes];
    if (!lane_await(lane, error))
        return false;
    StoredBlock full = self->block;
    self->block = (StoredBlock){lane->block.bytes, full.offset + full.bytes.length};
    self->block.bytes.length = 0;
    *lane = (Lane){self->shipment, &self->cancel, full, .is_busy = true};
    lane->thread = thread_start(drive, lane);
    return true;
}

static bool put_last_block(Sender *self, GError **error)
{
    for (size_t i = 0; i < self->shipment->store->driver->lanes; i++)
        if (!lane_await(&self->lanes[i], error))
            return false;
    self->block.is_last = true;
    self->shipment->draft.length = self->block.offset + self->block.bytes.length;
    return put_block(self->shipment, &self->block, &self->cancel, error);
}

static bool put_spool(Sender *self, GError **error)
{
    Shipment *shipment = self->shipment;
    SpoolBytes spooled = spool_bytes(self->spool);
    g_auto(Attempts) attempts = attempts_begin(shipment->store, "cannot write", shipment->location);
    shipment->draft.length = self->spool->length;
    while (attempts_next(&attempts)) {
        g_autoptr(ByteSource) bytes = rereadable_open(&spooled.bytes);
        shipment->store->driver->put_whole(attempts.link, &shipment->draft, bytes, &attempts.error);
    }
    return attempts_end(&attempts, error);
}

static bool send_bytes(ByteSink *sink, const char *bytes, size_t length, GError **error)
{
    Sender *self = (Sender *)sink;
    const StoreDriver *driver = self->shipment->store->driver;
    if (self->spool)
        return spool_append(self->spool, bytes, length, error);
    while (length) {
        size_t full =
            MAX(driver->block_bytes, driver->uploads_in_parts ? self->block.offset / PART_GROWTH : 0);
        size_t taken = MIN(length, full - self->block.bytes.length);
        /* A full block waits for more, so that the last is never empty after others. */
        if (!taken && !dispatch_block(self, error))
            return false;
        buffer_append(&self->block.bytes, bytes, taken);
        bytes += taken;
        length -= taken;
    }
    return true;
}

static bool finish_sending(ByteSink *sink, GError **error)
{
    Sender *self = (Sender *)sink;
    const Shipment *shipment = self->shipment;
    if (!(self->spool ? put_spool(self, error) : put_last_block(self, error)))
        return false;
    if (shipment->store->driver->uploads_in_parts)
        return true;
    g_autofree char *draft = shipment_draft_location(shipment);
    StoredInfo info;
    return store_stat(shipment->store, draft, &info, error) &&
           (info.size == shipment->draft.length ||
            fail(error, EIO,
                 "cannot write %s: the server kept %" G_GUINT64_FORMAT " of its %" G_GUINT64_FORMAT
                 " bytes; look at its free space and its log",
                 shipment->location, info.size, shipment->draft.length));
}

static void free_sender(ByteSink *sink)
{
    Sender *self = (Sender *)sink;
    cancel_request(&self->cancel, "the file was given up");
    for (size_t i = 0; i < self->shipment->store->driver->lanes; i++) {
        lane_await(&self->lanes[i], NULL);
        buffer_clear(&self->lanes[i].block.bytes);
    }
    g_free(self->lanes);
    buffer_clear(&self->block.bytes);
    spool_free(self->spool);
    g_free(self);
}

static bool begin_draft(Shipment *shipment, GError **error)
{
    g_auto(Attempts) attempts = attempts_begin(shipment->store, "cannot write", shipment->location);
    g_autofree char *folder = g_path_get_dirname(attempts.path);
    g_autofree char *name = g_strdup_printf(".spoolfs-%08x%08x", g_random_int(), g_random_int());
    shipment->draft = (StoredDraft){g_strdup(attempts.path), g_build_filename(folder, name, NULL)};
    while (attempts_next(&attempts)) {
        shipment->exists = true;
        shipment->store->driver->begin_draft(attempts.link, &shipment->draft, &attempts.error);
    }
    shipment->exists &= !attempts.error || attempts.drops || error_code(attempts.error) == ERROR_CANCELLED;
    return attempts_end(&attempts, error);
}

ByteSink *store_write(Store *store, const char *location, GPtrArray *shipments, GError **error)
{
    g_autoptr(Spool) spool = NULL;
    if (store->driver->put_whole && !(spool = spool_new(store->setting.spools, error)))
        return NULL;
    Shipment *shipment = g_new(Shipment, 1);
    *shipment = (Shipment){store, g_strdup(location)};
    g_ptr_array_add(shipments, shipment);
    if (!begin_draft(shipment, error))
        return NULL;
    Sender *self = g_new(Sender, 1);
    *self = (Sender){{send_bytes, finish_sending, free_sender},
                     shipment,
                     {.parent = store->setting.cancel},
                     .lanes = g_new0(Lane, store->driver->lanes),
                     .spool = g_steal_pointer(&spool)};
    return &self->sink;
}

char *shipment_draft_location(const Shipment *shipment)
{
    return g_strconcat(shipment->store->root, shipment->draft.name, NULL);
}

/* When the answer to an earlier attempt was lost, a draft that is gone has most likely been published. */
static bool is_in_place(const Shipment *shipment, Attempts *attempts)
{
    StoredInfo info = {STORED_NOTHING};
    g_autoptr(GError) ignored = NULL;
    return error_code(attempts->error) == ENOENT &&
           shipment->store->driver->stat(attempts->link, attempts->path, &info, &ignored) &&
           info.kind == STORED_FILE && info.size == shipment->draft.length;
}

bool shipment_publish(Shipment *shipment, const char *location, GError **error)
{
    g_auto(Attempts) attempts = attempts_begin(shipment->store, "cannot put in place", location);
    bool in_doubt = false;
    attempts.cancel = NULL;
    while (attempts_next(&attempts)) {
        if (!shipment->store->driver->publish(attempts.link, &shipment->draft, attempts.path,
                                              &attempts.error) &&
            in_doubt && is_in_place(shipment, &attempts))
            g_clear_error(&attempts.error);
        in_doubt |= error_code(attempts.error) == ERROR_DROPPED;
    }
    shipment->exists = attempts.error != NULL;
    if (attempts.error && in_doubt) {
        attempts.error->code = ERROR_OUTCOME_UNKNOWN;
        error_append(&attempts.error,
                     "; the file is either the old one or the new, so look before running again");
    }
    return attempts_end(&attempts, error);
}
