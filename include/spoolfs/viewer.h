/* How a database keeps the views that a service generates, and shows them the batch of the job that reads
 * them. Every call with a connection needs a transaction. */
#pragma once

#include "spoolfs/database.h"

/* The table that lists the services. */
#define VIEWER_REGISTER OWN_NAME_PREFIX "services"

typedef struct {
    const TableName *name;
    const char *query;
    const TableName *table; /* if rows that are written to the view go there; or NULL */
    char *const *columns;   /* that the view shows of that table */
} ViewPlan;

struct Viewer {
    /* Where a name without a schema finds the register, or else is made. */
    char *(*find_default_schema)(Connection *db, GError **error);
    /* Makes, where it is missing, what lets a view read the `batch` of a connection's parameters. Any other
     * client reads NULL from it. */
    bool (*offer_batches)(Connection *db, const char *schema, GError **error);

    /* Statements that make the view, or replace it. */
    char *(*spell)(const ViewPlan *plan);
    /* Runs them. Whatever read the old view, or was granted on it, carries over. */
    bool (*install)(Connection *db, const TableName *name, const char *statements, GError **error);
    /* A view's SQL, in which its aliases can be found. It is empty for anything else. */
    char *(*show)(Connection *db, const TableName *name, GError **error);
    /* Optional, where a view may be left without what it reads: the views that cannot be read, each with its
     * reason. */
    GHashTable *(*list_broken)(Connection *db, GError **error);
};
