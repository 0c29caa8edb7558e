/* A table's journal, and its subscribers. All of it lives in the table's own database.
 *
 * A subscriber's mark is kept twice: in its target, where it commits with the rows, and afterwards here.
 * While the two are equal, and nothing could have slipped past the triggers, the subscriber needs only the
 * rows whose keys were touched since. In any other case it compares the whole table, which is slower and
 * never wrong. */
#pragma once

#include "catalog/source.h"

#define JOURNALS_FOLDER ".journals"

/* A journal's folder is SCHEMA.TABLE. */
char *journal_folder_name(const TableName *table);
bool journal_folder_parse(const char *name, TableName *table);

/* These borrow a connection. */

/* The names of the folders. */
char **journals_list(Source *source, Cancel *cancel, GError **error);
bool journal_start(const Relation *table, Cancel *cancel, GError **error);
bool journal_stop(const Relation *table, Cancel *cancel, GError **error);
/* Fails with ENOENT if the table has no journal. */
char **journal_list_subscribers(const Relation *table, Cancel *cancel, GError **error);
/* The query behind changes.csv. */
char *journal_changes_query(const Relation *table, Cancel *cancel, GError **error);
/* How many keys a subscriber has yet to see, or NO_COUNT if it will compare the whole table. */
bool journal_count_pending(const Relation *table, const char *subscriber, Cancel *cancel, int64_t *count,
                           GError **error);
/* Comes before the subscriber's snapshot, so that nothing after that is pruned. It also installs the journal
 * anew if the table has been altered or replaced. */
bool journal_subscribe(const Relation *table, const char *subscriber, Cancel *cancel, Notes *notes,
                       GError **error);
bool journal_unsubscribe(const Relation *table, const char *subscriber, Cancel *cancel, GError **error);

/* What a subscriber is to read, in one snapshot. */
typedef struct {
    char *recorded; /* its mark here; or NULL */
    char *next;     /* its mark once it has the rows; NULL if nothing has changed */
    char *keys;     /* a query of the keys that were touched; NULL if it needs the whole table */
    const char *why_whole;
    char **key; /* the table's */
} Backlog;

/* `terms` stands for the keys that choose its rows, and `mark` is what its target has, or NULL. */
bool journal_find_backlog(Connection *db, const TableName *table, const char *subscriber, const char *terms,
                          const char *mark, Backlog *backlog, GError **error);
void backlog_clear(Backlog *backlog);

/* For after the target has committed. Prunes what every subscriber has seen. */
bool journal_acknowledge(const Relation *table, const char *subscriber, const Backlog *backlog,
                         Cancel *cancel, GError **error);
