/* A service assembles plug-in views into hubs. All that it knows is in tables of its own database. */
#pragma once

#include "catalog/source.h"
#include "copy/spool.h"

#define SERVICES_FOLDER ".services"

typedef struct {
    Source *source;
    const char *name;
    Cancel *cancel;
} ServiceRef;

typedef enum { SHEET_INTERFACES, SHEET_PLUGINS, SHEET_VERSIONS, SHEET_BATCHES, SHEET_RULES } Sheet;

/* service.c */
bool service_name_is_valid(const char *name);
char **services_list(Source *source, Cancel *cancel, GError **error);
bool service_create(ServiceRef ref, GError **error);
/* With its views. Unless `is_allowed`, only one that holds nothing. */
bool service_remove(ServiceRef ref, bool is_allowed, GError **error);

/* sheets.c. These fail with ENOENT if there is no such service. */
/* The table, or else the query, that has a sheet's rows. `interface` is for the rules. For writing, there is
 * a query as well if the table has other columns than the file. */
bool service_find_sheet(ServiceRef ref, Sheet sheet, const char *interface, bool writing, Relation *rows,
                        GError **error);
/* The interfaces, which name the rules; or the numbers of the versions. */
char **service_list(ServiceRef ref, Sheet sheet, GError **error);
char *service_read_code(ServiceRef ref, const char *version, GError **error);

/* versions.c */
typedef struct {
    bool builds, publishes, prunes;
    bool rules_only;
    int64_t version; /* to publish; 0 for the latest */
} ServiceOrder;

/* The notes say what was done, even if the rest then failed. */
bool service_obey(ServiceRef ref, ServiceOrder order, Notes *notes, GError **error);

/* manifest.c */
char *service_read_manifest(ServiceRef ref, GError **error);
bool service_install_manifest(ServiceRef ref, const char *text, SpoolFolder *spools, Notes *notes,
                              GError **error);

/* batches.c */
typedef struct ServiceBatch ServiceBatch;

typedef struct {
    const char *job; /* optional */
    int64_t run;
    const _Atomic uint64_t *rows, *expected;
} BatchOwner;

/* Commits the record of a new batch, and gives its id. */
ServiceBatch *service_batch_begin(ServiceRef ref, const Options *keys, BatchOwner owner, int64_t *id,
                                  GError **error);
/* Accepts NULL. */
void service_batch_tell(ServiceBatch *batch, const char *verb, const char *subject);
/* Frees the batch. No connection may be held. */
bool service_batch_end(ServiceBatch *batch, const GError *outcome, GError **error);

/* Lets the connections that have these keys show them to views. */
void keys_join_batch(Options *keys, int64_t id);
