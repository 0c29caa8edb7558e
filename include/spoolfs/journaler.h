/* How a database records a table's changes: triggers write them to a log, which is a table in the same
 * schema. Everything that is installed has a name that starts with the log's. A position is a text that says
 * which entries a transaction could see. Every call needs a transaction. */
#pragma once

#include "spoolfs/database.h"

struct Journaler {
    bool (*install)(Connection *db, const Table *table, const TableName *log, GError **error);
    /* Removes whatever is left of it, even if its table has gone. */
    bool (*remove)(Connection *db, const TableName *log, GError **error);
    /* A text that changes when the log no longer suits the table, or a trigger is missing. */
    char *(*describe_fit)(Connection *db, const Table *table, const TableName *log, GError **error);
    /* A text that changes whenever rows may have changed without a trigger's knowing. */
    char *(*describe_storage)(Connection *db, const Table *table, GError **error);

    char *(*find_position)(Connection *db, const TableName *log, GError **error);
    /* Deletes the entries that are at or before all of these positions. */
    bool (*prune)(Connection *db, const TableName *log, char *const *positions, GError **error);

    /* A query of _op, _seq and the row, in order. */
    char *(*select_changes)(const Table *table, const TableName *log);
    /* A query of the distinct primary keys that the entries after the position touch. */
    char *(*select_keys)(const Table *table, const TableName *log, const char *position);
};
