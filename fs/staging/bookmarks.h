/* A hidden table in a schema that holds, for each of its tables, a text for each owner. It is read and
 * written in the caller's transaction. The table is made by the first bookmark, and goes with the last. */
#pragma once

#include "staging/ask.h"

typedef struct {
    Connection *db;
    const char *shelf; /* the hidden table's name */
    const TableName *table;
} Bookmarks;

/* Makes the hidden table, if it is missing. */
bool bookmarks_prepare(const Bookmarks *at, GError **error);

/* Sets `text` to NULL where there is none. */
bool bookmark_read(const Bookmarks *at, const char *owner, char **text, GError **error);
bool bookmark_write(const Bookmarks *at, const char *owner, const char *text, GError **error);
/* Writes it only if it still is `expected`. */
bool bookmark_replace(const Bookmarks *at, const char *owner, const char *expected, const char *text,
                      GError **error);
/* With no owner, removes all of the table's. */
bool bookmark_remove(const Bookmarks *at, const char *owner, GError **error);
/* Removes all of the table's, and leaves the hidden table. */
bool bookmarks_clear(const Bookmarks *at, GError **error);

enum { BOOKMARK_TABLE, BOOKMARK_OWNER, BOOKMARK_TEXT };

/* Those of the table, or of the whole schema if it has no name. */
Answer *bookmarks_list(const Bookmarks *at, GError **error);

/* A short text that stands for these. */
char *bookmark_digest(const char *const *texts);
