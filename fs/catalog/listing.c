#include "catalog/listing.h"

enum { KEEP_MS = 1000, WAIT_WITH_FALLBACK_MS = 1000, WAIT_WITHOUT_MS = 30000 };

struct Listings {
    pthread_mutex_t lock;
    GHashTable *by_schema; /* "" has the schemas themselves */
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
    *listings = (Listings){PTHREAD_MUTEX_INITIALIZER, g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                                            (GDestroyNotify)listing_unref)};
    return listings;
}

void listings_free(Listings *listings)
{
    g_hash_table_unref(listings->by_schema);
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
        if (entry->kind == TABLE_PLAIN && g_str_has_prefix(entry->name.name, OWN_TABLE_PREFIX))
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

static Listing *find_kept(Listings *listings, const char *key, bool *current)
{
    HOLD(&listings->lock);
    Listing *listing = g_hash_table_lookup(listings->by_schema, key);
    if (!listing)
        return NULL;
    listing->references++;
    *current = listing->fetched > listings->expired &&
               g_get_monotonic_time() - listing->fetched < KEEP_MS * G_TIME_SPAN_MILLISECOND;
    return listing;
}

static void keep(Listings *listings, const char *key, Listing *listing, bool as_new)
{
    HOLD(&listings->lock);
    listing->references++;
    if (as_new)
        listing->fetched = g_get_monotonic_time();
    g_hash_table_insert(listings->by_schema, g_strdup(key), listing);
}

Listing *listing_get(Source *source, const char *schema, bool fresh, Cancel *cancel, GError **error)
{
    const char *key = schema ? schema : "";
    bool current = false;
    g_autoptr(Listing) kept = find_kept(source->listings, key, &current);
    if (current && !fresh)
        return g_steal_pointer(&kept);

    Patience patience = patience_of(cancel, kept ? WAIT_WITH_FALLBACK_MS : WAIT_WITHOUT_MS);
    Listing *listing = fetch(source, schema, &patience.cancel, error);
    bool timed_out = !listing && patience.cancel.reason && !cancel_requested(cancel);
    if (timed_out)
        g_clear_error(error);
    if (timed_out && !kept)
        return fail_null(error, ETIMEDOUT, "the database does not answer; check its server, and its locks");
    if (timed_out)
        listing = g_steal_pointer(&kept);
    if (listing)
        keep(source->listings, key, listing, timed_out);
    return listing;
}
