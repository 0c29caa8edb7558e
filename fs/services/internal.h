/* What the files of services share. */
#pragma once

#include "services/service.h"
#include "spoolfs/viewer.h"
#include "staging/ask.h"

#define RULES_OWNER_COLUMN "plugin"
#define INTERFACE_COLUMNS "interface, hub_view, \"columns\", rule_view, tags, description"
#define PLUGIN_COLUMNS "plugin, interface, \"view\", \"position\", description"

/* It lets a file leave the column out. PostgreSQL would not keep a plain NULL as a default. */
#define OPTIONAL_TEXT "text DEFAULT (CAST(NULL AS varchar))"

/* A service, in a transaction. */
typedef struct {
    ServiceRef ref;
    Lease lease;
    Connection *db;
    const Viewer *viewer;
    char *schema;
    char *prefix; /* of its tables. As an alias, it also marks the views that it has made */
    TableName interfaces, plugins, versions, views, batches;
} Service;

/* service.c */
typedef enum { SERVICE_READ, SERVICE_WRITE, SERVICE_WRITE_IF_FREE } ServiceAccess;
bool service_open(Service *service, ServiceRef ref, ServiceAccess access, GError **error);
bool service_commit(Service *service, GError **error);
void service_clear(Service *service);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Service, service_clear)
char *service_now(void);

/* interfaces.c */
typedef struct {
    const char *name, *hub, *rule_view; /* as the user wrote them; the last is optional */
    char **columns;
    char **rule_columns; /* the plug-in's name, and then the tags */
    TableName rules;
} Interface;

typedef struct {
    Answer *rows;
    Interface *all;
    size_t count;
} Interfaces;

/* All of them; or only the one named, which must exist. */
bool interfaces_read(const Service *service, const char *only, Interfaces *interfaces, GError **error);
void interfaces_clear(Interfaces *interfaces);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Interfaces, interfaces_clear)
/* Gives the table of rules a column for each tag. It never loses one, since an older version may show it. */
bool rules_prepare(const Service *service, const Interface *interface, GError **error);
/* A query of the rules as their file has them, whatever their table has yet. */
char *rules_select(const Service *service, const Interface *interface, bool *is_whole_table, GError **error);

/* build.c: fails with ENOENT, having changed nothing, if a plug-in's view is missing. */
bool service_build(const Service *service, bool rules_only, int64_t *version, GError **error);

/* publish.c */
bool service_publish(const Service *service, int64_t version, bool prunes, Notes *notes, GError **error);
/* Drops the views that the service has made, other than those of this version. */
bool service_prune(const Service *service, int64_t kept, Notes *notes, GError **error);

/* batches.c */
char *batches_select(const Service *service, GError **error);
