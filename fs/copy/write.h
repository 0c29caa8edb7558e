/* Writes a feed into a table that the caller has locked or made, inside the caller's transaction. */
#pragma once

#include "copy/mapping.h"
#include "staging/stage.h"
#include "steps/checksum.h"

typedef struct {
    const Table *table;
    LoadMode mode;
    const Options *options;
    Feed *feed; /* one that can be opened again, if write_reads_again */
    Cancel *cancel;
    Notes *notes;
    RejectSink *rejects;
    RowStep *progress; /* optional: sees every row that is sent */
    bool counts;       /* fail unless the table ends up with every row */
    bool sums;         /* likewise by checksum; nobody else may write to the table meanwhile */
    bool is_part;      /* of a larger load, whose caller judges the number of rows */
    StageTerms terms;
    Feed *touched; /* under mode=changes, the keys that the rows speak for; it can be opened again */
} TableWrite;

typedef struct {
    uint64_t rows;
    uint64_t rejected;
    uint64_t checksum; /* if asked for */
    Blame blame;       /* after a failure; the caller clears it */
    Changes changes;   /* that a strategy made */
} WriteResult;

/* For a table that was just made from the definition, and has yet to get its keys. Where a strategy could
 * only add every row, they are loaded directly. */
void write_aim_at_new_table(TableWrite *write, Table *table, const Table *definition,
                            const DatabaseDriver *driver);

bool write_reads_again(const Options *options);

/* Sets aside all that the load would, as far as rules can tell without trying. It leaves the table alone. */
bool table_audit(Connection *db, const TableWrite *write, WriteResult *result, GError **error);

/* Fails with ENODATA, having changed nothing, if the feed is an empty file. */
bool table_write(Connection *db, const TableWrite *write, WriteResult *result, GError **error);

/* A load of no rows: a replace empties the table, and an append only advances its sequences. */
bool table_write_nothing(Connection *db, const Table *table, LoadMode mode, const Options *options,
                         GError **error);

/* Judges an empty file. The table, and then the connection, may be NULL. */
bool write_accept_empty_file(Connection *db, const TableWrite *write, GError **error);

/* Checks expect_rows, and max_delete against the rows that a replace found. */
bool write_check_counts(const Options *options, int64_t before, uint64_t rows, uint64_t rejected,
                        GError **error);

/* A database counts the rows that it was sent, or names a key. This puts the line in front of its message. */
void write_name_blamed_line(const TableWrite *write, const DatabaseDriver *driver, const WriteResult *result,
                            GError **error);

/* Sums the given columns of all of a table's rows. */
bool table_checksum(Connection *db, const Table *table, const Shape *columns, const Shape *read_as,
                    Checksum *checksum, GError **error);

/* Whether a reader and a writer on these could end up waiting for each other. */
bool could_deadlock(const Connection *reader, const Connection *writer);

static inline RowSink *load_plan_open(Connection *db, const LoadPlan *plan, GError **error)
{
    return (plan->stage ? db->driver->stager->fill : db->driver->write)(db, plan, error);
}

/* Sends rows a batch at a time, each in a savepoint. A batch that the database refuses is divided until the
 * rows at fault stand alone, and those are set aside. `accepted`, which is optional, sees the others. */
RowSink *sifting_sink_new(Connection *db, const LoadPlan *plan, Pump *pump, RowStep *accepted,
                          uint64_t *refused);
