#include "catalog/listing.h"

enum { KEEP_MS = 1000, WAIT_WITH_FALLBACK_MS = 1000, WAIT_WITHOUT_MS = 30000 };

struct Listings {
    pthread_mutex_t lock;
    GHashTable *by_schema; /* "" has the schemas themselves */
    GHashTable *silences;  /* by the same keys: when the database last failed to answer in time */
    gint64 expired;        /* what was fetched before this is out of date */
};

static const char *run_out(Cancel *cancel)
{
    return g_get_monotonic_time() > ((Patience *)cancel)->until ? "the database does not answer" : NULL;
}

Patience patience_of(Cancel *parent, int milliseconds)
{
    return (Patience){{.parent = parent, .probe = run_out},
                      g_get_monotonic_time() + milliseconds * G_TIME_SPAN_MILLISECOND};
}

void listing_unref(Listing *listing)
{
    if (!listing || --listing->references)
        return;
    g_strfreev(listing->schemas);
    g_clear_pointer(&listing->index, g_hash_table_unref);
    g_clear_pointer(&listing->tables, g_ptr_array_unref);
    g_free(listing);
}

Listings *listings_new(void)
{
    Listings *listings = g_new(Listings, 1);
    *listings =
        (Listings){PTHREAD_MUTEX_INITIALIZER,
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)listing_unref),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return listings;
}

void listings_free(Listings *listings)
{
    g_hash_table_unref(listings->by_schema);
    g_hash_table_unref(listings->silences);
    g_free(listings);
}

void listings_expire(Source *source)
{
    HOLD(&source->listings->lock);
    source->listings->expired = g_get_monotonic_time();
}

static Listing *fetch(Source *source, const char *schema, Cancel *cancel, GError **error)
{
    g_autoptr(Listing) listing = g_new(Listing, 1);
    *listing = (Listing){1, g_get_monotonic_time()};
    g_auto(Lease) lease = {0};
    if (!source_borrow(source, BORROW_BRIEFLY, cancel, NULL, &lease, error))
        return NULL;
    if (!schema) {
        listing->schemas = source->driver->list_schemas(lease.db, error);
        return listing->schemas ? g_steal_pointer(&listing) : NULL;
    }
    listing->tables = source->driver->list_tables(lease.db, schema, error);
    if (!listing->tables)
        return NULL;
    for (guint i = listing->tables->len; i-- > 0;) {
        const TableEntry *entry = listing->tables->pdata[i];
        if (entry->kind != TABLE_PARTITIONED && g_str_has_prefix(entry->name.name, OWN_NAME_PREFIX))
            g_ptr_array_remove_index(listing->tables, i);
    }
    listing->index = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < listing->tables->len; i++) {
        TableEntry *entry = listing->tables->pdata[i];
        if (strcmp(entry->name.schema, schema) == 0)
            g_hash_table_insert(listing->index, entry->name.name, entry);
    }
    return g_steal_pointer(&listing);
}

static bool is_recent(const Listings *listings, gint64 time)
{
    return time > listings->expired && g_get_monotonic_time() - time < KEEP_MS * G_TIME_SPAN_MILLISECOND;
}

static Listing *find_kept(Listings *listings, const char *key, bool *current, bool *silent)
{
    HOLD(&listings->lock);
    const gint64 *silence = g_hash_table_lookup(listings->silences, key);
    Listing *listing = g_hash_table_lookup(listings->by_schema, key);
    *silent = silence && is_recent(listings, *silence);
    *current = listing && is_recent(listings, listing->fetched);
    if (listing)
        listing->references++;
    return listing;
}

static void keep(Listings *listings, const char *key, Listing *listing)
{
    HOLD(&listings->lock);
    listing->references++;
    g_hash_table_insert(listings->by_schema, g_strdup(key), listing);
    g_hash_table_remove(listings->silences, key);
}

static void note_silence(Listings *listings, const char *key)
{
    gint64 now = g_get_monotonic_time();
    HOLD(&listings->lock);
    g_hash_table_insert(listings->silences, g_strdup(key), g_memdup2(&now, sizeof now));
}

Listing *listing_get(Source *source, const char *schema, bool fresh, Cancel *cancel, GError **error)
{
    const char *key = schema ? schema : "";
    bool current, silent;
    g_autoptr(Listing) kept = find_kept(source->listings, key, &current, &silent);
    if (current && !fresh)
        return g_steal_pointer(&kept);

    /* The kernel sends a folder's lookups one at a time, so those in its queue must not each wait anew. */
    if (!silent) {
        Patience patience = patience_of(cancel, kept ? WAIT_WITH_FALLBACK_MS : WAIT_WITHOUT_MS);
        Listing *listing = fetch(source, schema, &patience.cancel, error);
        if (listing)
            keep(source->listings, key, listing);
        if (listing || !patience.cancel.reason || cancel_requested(cancel))
            return listing;
        g_clear_error(error);
        note_silence(source->listings, key);
    }
    return kept
               ? g_steal_pointer(&kept)
               : fail_null(error, ETIMEDOUT, "the database does not answer; check its server, and its locks");
}
