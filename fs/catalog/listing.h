/* The names in a source, fetched a schema at a time and kept for a second. While a source is too busy to
 * answer, the last listing stands in, so that `ls` does not wait for a load. */
#pragma once

#include "catalog/source.h"

typedef struct {
    atomic_int references;
    gint64 fetched;    /* monotonic time at which the fetch began */
    char **schemas;    /* of a source */
    GPtrArray *tables; /* of a schema: TableEntry */
    GHashTable *index; /* from name to TableEntry, for tables in the schema itself */
} Listing;

Listings *listings_new(void);
void listings_free(Listings *listings);

/* A schema's tables, or with a NULL schema, the source's schemas. `fresh` passes over the cache. */
Listing *listing_get(Source *source, const char *schema, bool fresh, Cancel *cancel, GError **error);
void listing_unref(Listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_unref)

/* For after a change that this process made. */
void listings_expire(Source *source);

/* A Cancel that also fires after a while, for work that is only worth a short wait. */
typedef struct {
    Cancel cancel;
    gint64 until;
} Patience;

Patience patience_of(Cancel *parent, int milliseconds);
