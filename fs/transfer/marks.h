/* The hidden table in which jobs record their commits: what progress.c and deal_marks.c share. */
#pragma once

#include "catalog/listing.h"
#include "transfer/plan.h"

#define PROGRESS_TABLE OWN_NAME_PREFIX "progress"

/* Those of a deal are no more than a job's own bookkeeping, and never outlast it. */
#define MARK_OF_DEAL "deal"

Mark *mark_new(const Unit *unit, const char *kind, size_t number, const Mark *content);
bool mark_is_owned(const Mark *mark, const Unit *unit);

/* Adds the schema's marks to the array, perhaps after locking them. Sets `exists`, which is optional. */
bool marks_read(Connection *db, const char *schema, bool locking, GPtrArray *marks, bool *exists,
                GError **error);
/* Reads without keeping any other job waiting, so the table may be dropped meanwhile. Needs a transaction. */
bool marks_glance(Connection *db, const char *schema, GPtrArray *marks, GError **error);
/* Comes before making or dropping the table, and before any other lock on it. */
bool marks_take_turn(Connection *db, const char *schema, GError **error);
bool marks_write(Connection *db, const char *schema, const GPtrArray *marks, LoadMode mode, GError **error);
bool marks_create_table(Connection *db, const char *schema, GError **error);
bool marks_drop_table(Connection *db, const char *schema, GError **error);

GPtrArray *schemas_written(const Transfer *transfer);
