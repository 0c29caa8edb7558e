#include "catalog/source.h"

#include "catalog/listing.h"

enum { DEFAULT_MAX_CONNECTIONS = 8 };

Source *source_new(const char *name, const char *location, GError **error)
{
    const DatabaseDriver *driver = database_driver_find(location, error);
    g_autofree char *suggested = NULL;
    char *located = driver ? driver->locate(location, &suggested, error) : NULL;
    if (!located)
        return NULL;
    Source *source = g_new(Source, 1);
    *source = (Source){.name = g_strdup(name        ? name
                                        : suggested ? suggested
                                                    : driver->name),
                       .location = located,
                       .driver = driver,
                       .options = options_new(),
                       .max_connections = DEFAULT_MAX_CONNECTIONS,
                       .listings = listings_new(),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .returned = PTHREAD_COND_INITIALIZER,
                       .idle = g_ptr_array_new()};
    if (driver->keeps_documents)
        options_set(source->options, "format", "jsonl", SCOPE_DEFAULTS, NULL);
    return source;
}

void source_free(Source *source)
{
    if (!source)
        return;
    for (guint i = 0; i < source->idle->len; i++)
        source->driver->disconnect(source->idle->pdata[i]);
    g_ptr_array_unref(source->idle);
    listings_free(source->listings);
    options_free(source->options);
    g_free(source->location);
    g_free(source->name);
    g_free(source);
}

bool source_check_writable(const Source *source, GError **error)
{
    return !(source->flags & CONNECT_READ_ONLY) ||
           fail(error, EROFS, "%s is read-only; to write to it, leave out --read-only or read_only",
                source->name);
}

static bool has_room(const Source *source, bool bulk)
{
    return source->lent < source->max_connections &&
           (!bulk || source->lent_for_bulk < MAX(source->max_connections - 1, 1));
}

/* Takes a place in the pool, with an idle connection if there is one. */
static bool take_place(Source *source, BorrowFlags flags, Cancel *cancel, Lease *lease, GError **error)
{
    bool bulk = flags & BORROW_BULK;
    HOLD(&source->lock);
    while (!has_room(source, bulk)) {
        if (flags & BORROW_IF_FREE)
            return fail(error, EAGAIN, "every connection is in use; try again, or raise --max-connections");
        if (!cancel_wait(cancel, &source->returned, &source->lock, error))
            return false;
    }
    source->lent++;
    source->lent_for_bulk += bulk;
    *lease = (Lease){source,
                     source->idle->len ? g_ptr_array_steal_index(source->idle, source->idle->len - 1) : NULL,
                     bulk};
    return true;
}

static void give_up_place(Lease *lease)
{
    Source *source = lease->source;
    HOLD(&source->lock);
    if (lease->db)
        g_ptr_array_add(source->idle, g_steal_pointer(&lease->db));
    source->lent--;
    source->lent_for_bulk -= lease->bulk;
    pthread_cond_broadcast(&source->returned);
}

static void drop_if_unusable(Lease *lease)
{
    if (lease->db && !lease->db->driver->reset(lease->db))
        lease->source->driver->disconnect(g_steal_pointer(&lease->db));
}

bool source_borrow(Source *source, BorrowFlags flags, Cancel *cancel, Notes *notes, Lease *lease,
                   GError **error)
{
    if (!take_place(source, flags, cancel, lease, error))
        return false;
    drop_if_unusable(lease);
    if (!lease->db)
        lease->db = source->driver->connect(source->location, source->flags, cancel, error);
    if (!lease->db) {
        /* Callers would take it for a missing table, which is no failure and is not reported. */
        if (error && error_code(*error) == ENOENT)
            error_adopt(error, EIO);
        give_up_place(lease);
        return false;
    }
    lease->db->cancel = cancel;
    lease->db->notes = notes;
    return true;
}

void lease_return(Lease *lease)
{
    if (!lease->db)
        return;
    lease->db->cancel = NULL;
    lease->db->notes = NULL;
    lease->db->parameters = NULL;
    drop_if_unusable(lease);
    give_up_place(lease);
}

Relation relation_copy(const Relation *relation)
{
    return (Relation){relation->source, table_name_copy(&relation->table), g_strdup(relation->query)};
}

void relation_clear(Relation *relation)
{
    table_name_clear(&relation->table);
    g_clear_pointer(&relation->query, g_free);
}
