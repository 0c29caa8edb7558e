/* Files in a store, named by their whole locations, for any number of threads. This keeps the links, tries
 * again when one drops, and sees to it that a file is read whole and unchanged. */
#pragma once

#include "copy/spool.h"
#include "spoolfs/store.h"

/* What it points to outlives the store. */
typedef struct {
    const GPtrArray *hosts;
    SpoolFolder *spools;
    Cancel *cancel;
    void (*log)(void *context, const char *subject, const char *text);
    void *context;
} StoreSetting;

typedef struct {
    const StoreDriver *driver;
    char *root; /* the scheme and the server; "" for local paths */
    StoreSetting setting;

    pthread_mutex_t lock; /* guards the rest */
    GPtrArray *idle;      /* of StoreLink */
    bool was_reached;
} Store;

/* The length of a location's root. */
size_t store_root_length(const char *location);

/* For any location in it. It does not connect yet. */
Store *store_new(const char *location, const StoreSetting *setting, GError **error);
void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

bool store_stat(Store *store, const char *location, StoredInfo *info, GError **error);
char **store_list(Store *store, const char *folder, GError **error);
/* Makes the folders above it too. */
bool store_make_folder(Store *store, const char *folder, GError **error);
bool store_remove(Store *store, const char *location, GError **error);

/* store_read.c: fails with ESTALE unless the file is as `expected` from start to end. That is optional. */
ByteSource *store_read(Store *store, const char *location, const StoredInfo *expected, GError **error);

/* store_write.c */
typedef struct Shipment Shipment;

/* An array of Shipment. Taking one out removes its draft, unless that has been published. */
GPtrArray *shipments_new(void);

/* Begins a draft that is meant for the location, and adds it to the array, which outlives the sink. */
ByteSink *store_write(Store *store, const char *location, GPtrArray *shipments, GError **error);

/* Where a finished draft can be read, unless the store uploads in parts. */
char *shipment_draft_location(const Shipment *shipment);

/* Heeds no cancel. Fails with ERROR_OUTCOME_UNKNOWN if it cannot learn whether it happened. */
bool shipment_publish(Shipment *shipment, const char *location, GError **error);

/* Between the files of the store. */
bool stored_check_same(const StoredInfo *expected, const StoredInfo *now, GError **error);
ByteSource *store_read_in_stripes(Store *store, const char *location, const StoredInfo *expected);

/* One piece of work, over as many links as it takes.
 *
 *     g_auto(Attempts) attempts = attempts_begin(...);
 *     while (attempts_next(&attempts))
 *         driver->call(attempts.link, attempts.path, &attempts.error);
 *     return attempts_end(&attempts, error);
 */
typedef struct {
    Store *store;
    const char *doing; /* as in "cannot look at" */
    const char *location;
    const char *path;
    Cancel *cancel;
    StoreLink *link;
    GError *error;
    int drops;
} Attempts;

Attempts attempts_begin(Store *store, const char *doing, const char *location);
/* True if there is a link to try on: the first time, and after each drop. */
bool attempts_next(Attempts *attempts);
bool attempts_end(Attempts *attempts, GError **error);
/* Gives up a link that attempts_end has not taken back. */
void attempts_clear(Attempts *attempts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempts, attempts_clear)
