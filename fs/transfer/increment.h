/* What the files of a transfer share about checks, strategies, cursors and journals. */
#pragma once

#include "journals/journal.h"
#include "transfer/plan.h"

/* Where a unit with a cursor or a journal stands. Its mark is kept in the target, and commits with the rows.
 */
struct Increment {
    char *stored; /* the mark that the run found; NULL if there is none, or the table has no rows */
    char *next;   /* NULL if it stays */
    char *floor_column, *floor_text;
    char *remembered; /* the rows at the stored mark; or NULL */
    Floor floor;
    Backlog backlog;
    Feed *touched;
    bool may_delete;
};

/* terms.c */
/* Refuses the keys that contradict each other. */
bool terms_check(const Options *options, bool complete, GError **error);
/* Reads the strategy, and gives the transfer the mode that its keys imply. */
bool terms_settle(Transfer *transfer, GError **error);
/* Fills the mode and the terms of a write, and gives its table the key to match by. */
void terms_fill(const Transfer *transfer, const Unit *unit, Table *table, TableWrite *write);
LoadMode terms_lock(const Transfer *transfer);
/* An upsert is a sync that deletes nothing, since that passes over rows which have not changed. */
LoadMode terms_mode_under_cursor(const Transfer *transfer, const Table *table, const Shape *given);

/* increments.c */
bool increments_read(Transfer *transfer, Connection *target, GError **error);
/* Before the snapshot. */
bool increments_subscribe(Transfer *transfer, GError **error);
/* A Task that narrows a unit's input, in the snapshot. */
bool increment_plan(Worker *worker, void *unit, GError **error);
/* In the job's first transaction. */
bool increments_prepare(const Transfer *transfer, Connection *target, GError **error);
/* Under the table's lock, before its rows. */
bool increment_advance(const Transfer *transfer, Connection *target, const Unit *unit, GError **error);
/* Once the crew has ended. A failure costs the next run time, and so is only logged. */
void increments_acknowledge(Transfer *transfer);

/* cursor.c */
bool cursor_plan(Worker *worker, Unit *unit, const char *terms, GError **error);

/* error_table.c */
enum {
    ERRORS_RUN,
    ERRORS_RULE,
    ERRORS_REASON,
    ERRORS_ROW,
    ERRORS_TARGET,
    ERRORS_SPELLING,
    ERRORS_KINDS,
    ERRORS_COLUMNS
};
extern const char *const ERROR_COLUMN_NAMES[ERRORS_COLUMNS];
/* No load has set such rows aside, so they are not recycled. */
#define AUDIT_SPELLING "audit=yes"

/* Fills transfer->error_table. */
bool error_table_name(Transfer *transfer, GError **error);
bool error_table_prepare(const Transfer *transfer, Connection *db, GError **error);

typedef bool (*TableWork)(Connection *db, const TableWrite *write, WriteResult *result, GError **error);

/* Does the work, and sees to the rows that it sets aside and to those that it is to recycle. */
bool unit_write_keeping_errors(Worker *worker, const Unit *unit, TableWork work, TableWrite write,
                               WriteResult *result, GError **error);

/* error_rows.c */
/* A reject as JSON: its values as strings, and what kind each was. */
char *reject_spell_row(const Reject *reject);
char *reject_spell_kinds(const Reject *reject);
/* Adds the row to a batch of this shape. */
bool reject_parse(const char *row, const char *kinds, const Shape *shape, Batch *batch, GError **error);

/* recycle.c */
/* Takes the unit's rows out of the error table. Gives a feed of them and then the input's; or if there are
 * none, NULL and no error. */
Feed *recycled_feed_new(Worker *worker, const Unit *unit, const TableWrite *write, uint64_t *count,
                        GError **error);

/* audit.c */
bool transfer_audit(Transfer *transfer, GError **error);
/* For an audit without `to`. */
bool transfer_audit_origin(Transfer *transfer, GError **error);

/* dry_run.c */
bool print_strategies(Transfer *transfer, const GPtrArray *units, GError **error);
