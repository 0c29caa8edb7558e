/* A source is a database with a name, default options, and a bounded pool of connections. */
#pragma once

#include "spoolfs/database.h"

typedef struct Listings Listings;

typedef struct {
    char *name;
    char *location; /* may hold a password: never show it */
    const DatabaseDriver *driver;
    ConnectFlags flags;
    Options *options;
    size_t max_connections;
    Listings *listings;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t returned;
    GPtrArray *idle; /* of Connection */
    size_t lent;
    size_t lent_for_bulk;
} Source;

/* Without a name, it takes the one that its location suggests. It does not connect yet. */
Source *source_new(const char *name, const char *location, GError **error);
void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

bool source_check_writable(const Source *source, GError **error);

typedef enum {
    BORROW_BRIEFLY = 0,      /* for a look at the catalog */
    BORROW_BULK = 1 << 0,    /* may not take the last connection, so that listings go on answering */
    BORROW_IF_FREE = 1 << 1, /* fails with EAGAIN where it would have to queue */
} BorrowFlags;

/* A borrowed connection. Returning it rolls back what it has not committed. */
typedef struct {
    Source *source;
    Connection *db; /* NULL when it holds none */
    bool bulk;
} Lease;

bool source_borrow(Source *source, BorrowFlags flags, Cancel *cancel, Notes *notes, Lease *lease,
                   GError **error);
void lease_return(Lease *lease);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lease, lease_return)

/* Something with rows: a table or view, or else a query. */
typedef struct {
    Source *source;
    TableName table;
    char *query;
} Relation;

Relation relation_copy(const Relation *relation);
void relation_clear(Relation *relation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Relation, relation_clear)
