/* The contract between the engine and a database. A driver owns its dialect: nothing else asks which database
 * it has, and only staging, journals and services build SQL, from what is standard and what the driver
 * spells.
 *
 * A connection is used by one thread at a time, and is in at most one transaction, which every call joins.
 * Every call gives up soon after the connection's Cancel says so. */
#pragma once

#include "spoolfs/answer.h"
#include "spoolfs/cancel.h"
#include "spoolfs/options.h"
#include "spoolfs/rows.h"
#include "spoolfs/table.h"

typedef struct DatabaseDriver DatabaseDriver;
typedef struct Checker Checker;
typedef struct Stager Stager;
typedef struct Journaler Journaler;
typedef struct Viewer Viewer;

/* Whatever spoolfs keeps for itself in a database starts so, and is in no listing or definition. */
#define OWN_NAME_PREFIX "_spoolfs_"

/* A note about a part of a definition that was not made reads: table "t": left out WHAT. */
#define NOTE_LEFT_OUT ": left out "

typedef struct {
    const DatabaseDriver *driver;
    Cancel *cancel;            /* of the work that has borrowed the connection */
    Notes *notes;              /* likewise */
    const Options *parameters; /* likewise: has the values for :NAME in users' SQL; optional */
    char *identity;            /* equal for two connections to one database, however they reached it */
} Connection;

typedef enum { CONNECT_READ_ONLY = 1 << 0, CONNECT_CREATE = 1 << 1 } ConnectFlags;

/* A line of a schema's listing. */
typedef struct TableEntry TableEntry;
struct TableEntry {
    TableName name; /* a partition may be in another schema than its parent */
    TableKind kind;
    const TableEntry *parent; /* of a partition */
    uint64_t estimated_bytes;
    const char *label; /* what its file is named after: its name, or the end of that */
};

/* Listings are arrays of TableEntry, with parents before their partitions. */
GPtrArray *table_entries_new(void);
TableEntry *table_entries_add(GPtrArray *entries, const char *schema, const char *name, TableKind kind);

typedef struct {
    const char *column;
    bool descending;
} SortKey;

/* Only the rows where a column is at least a value that was read from it. A NULL is below all others. */
typedef struct {
    const char *column; /* NULL for every row */
    Value value;        /* for a NULL, every row that has a value */
} Floor;

/* Only the rows where a column equals a value. */
typedef struct {
    char *column;
    char *text;  /* as the user wrote it */
    Value value; /* as the column would have it; a number is a NUMBER */
    Batch *memory;
} Match;

/* What to read. Column names have been checked against the table or the query. */
typedef struct {
    const Table *table; /* either this... */
    const char *query;  /* ...or this, as the user wrote it */
    const Shape *whole; /* all of its columns */
    const Shape *shape; /* those wanted */
    const char *where;  /* as the user wrote it; optional */
    const SortKey *order;
    size_t order_count;
    int64_t limit; /* or NO_COUNT */
    Floor floor;
    int64_t offset;
    const GPtrArray *matches; /* of Match; optional. They leave the order of a table's rows as it is */
} Selection;

static inline size_t selection_count_matches(const Selection *selection)
{
    return selection->matches ? selection->matches->len : 0;
}

/* Its rows are a stretch of its table's, in the order of a whole read. */
static inline bool selection_is_stretch(const Selection *selection)
{
    return selection->table && selection->table->kind != TABLE_VIEW && !selection->where &&
           !selection->order_count && !selection->floor.column && !selection_count_matches(selection);
}

static inline bool selection_is_plain_scan(const Selection *selection)
{
    return selection_is_stretch(selection) && selection->limit == NO_COUNT && !selection->offset;
}

/* A part of a selection. Read one after the other, a plan's shards give the same rows in the same order,
 * however many there are. */
typedef struct {
    TableName part; /* the partition that it lies in, or bounds as its driver spells them; or NULLs */
    bool has_low, has_high;
    int64_t low, high;  /* a half-open range of whatever the driver orders rows by... */
    const char *column; /* ...or of this integer column */
} Shard;

GArray *shards_new(void);

typedef struct {
    const Table *table;
    const Shape *shape; /* the table's columns in the order of each row; generated ones are passed over */
    LoadMode mode;
    char *const *key; /* by which rows are matched; or NULL */
    const Options *options;
    bool exact;        /* a row that a trigger keeps out of the table is a failure, even in an append */
    const char *stage; /* the temporary table that the rows go to instead; or NULL */
} LoadPlan;

typedef enum { SAVEPOINT_SET, SAVEPOINT_KEEP, SAVEPOINT_UNDO } SavepointAction;
typedef enum { FATE_UNKNOWN, FATE_COMMITTED, FATE_ABORTED } Fate;

struct DatabaseDriver {
    const char *name;       /* also of its dialect */
    const char *example;    /* of a location, for messages */
    size_t max_name_bytes;  /* 0 for no limit */
    size_t max_columns;     /* in a table */
    bool names_ignore_case; /* two names that differ only so are one */
    bool text_holds_nul;
    bool real_holds_nan;
    bool has_untyped_columns;   /* a column of TYPE_ANY can be created */
    bool has_exact_decimals;    /* otherwise a decimal is stored as a float */
    bool writer_locks_database; /* a writer waits for the readers of every table */
    bool has_odd_times;         /* such as 0000-00-00 and 838:00:00, which only it can judge */
    bool keeps_documents; /* a load brings its own columns, and JSON Lines shows each value's own type */
    /* These four are optional. */
    const Checker *checker;
    const Stager *stager;
    const Journaler *journaler;
    const Viewer *viewer;

    bool (*accepts)(const char *location);
    /* Returns the location in a form that does not depend on the working directory, and suggests a name. */
    char *(*locate)(const char *location, char **name, GError **error);
    /* No message of a driver holds a password. */
    Connection *(*connect)(const char *location, ConnectFlags flags, Cancel *cancel, GError **error);
    void (*disconnect)(Connection *db);
    /* Rolls back whatever is open. False if the connection is of no more use. */
    bool (*reset)(Connection *db);

    char **(*list_schemas)(Connection *db, GError **error);
    GPtrArray *(*list_tables)(Connection *db, const char *schema, GError **error);
    /* Optional: names what a schema has besides its tables, their definitions and its views. */
    bool (*list_extras)(Connection *db, const char *schema, Notes *extras, GError **error);
    /* The columns, key and estimates. Fails with ENOENT if there is no such table. */
    Table *(*describe)(Connection *db, const TableName *name, GError **error);
    /* All that a Table can hold. Needs a transaction. */
    Table *(*define)(Connection *db, const TableName *name, GError **error);
    /* Also refuses a query that would write, or that is more than one statement. */
    Shape *(*describe_query)(Connection *db, const char *query, GError **error);
    /* Optional, outside a transaction: a text that stays equal only while nobody commits anything to the
     * database; or NULL if it cannot tell. With a table, also NULL unless its rows can change only by a
     * commit. */
    char *(*mark)(Connection *db, const TableName *table /* or NULL */);

    /* Begins read-only transactions that all see one state of the tables. If some connections cannot join
     * the first, those that did are moved to the front and counted in `count`. */
    bool (*begin_read)(Connection **dbs, size_t *count, const TableName *tables, size_t table_count,
                       const Options *options, GError **error);
    /* Optional: names the snapshot of this reading transaction, for as long as that lasts. The name stays
     * NULL if it has none, as when it reads only queries. */
    bool (*export_snapshot)(Connection *db, char **name, GError **error);
    /* With that: begins a read-only transaction in a snapshot that another process has exported. */
    bool (*join_snapshot)(Connection *db, const char *name, const TableName *tables, size_t table_count,
                          const Options *options, GError **error);
    /* An array of about `wanted` Shards, for a plain scan. */
    GArray *(*plan_shards)(Connection *db, const Selection *selection, size_t wanted, GError **error);
    /* The rows of a shard, or of the whole selection if that is NULL. Works in either kind of transaction.
     * Text is valid UTF-8. The selection outlives the source. */
    RowSource *(*read)(Connection *db, const Selection *selection, const Shard *shard, GError **error);
    /* Counts rows, but no further than `limit`. */
    bool (*count_rows)(Connection *db, const Table *table, int64_t limit, int64_t *count, GError **error);

    bool (*begin_write)(Connection *db, const Options *options, GError **error);
    /* Keeps out whatever would conflict with a load in this mode, until the transaction ends. */
    bool (*lock_table)(Connection *db, const TableName *name, LoadMode mode, GError **error);
    /* Optional, where several transactions write at once: locks a name until the transaction ends, whether or
     * not a table has it. It keeps out only those who reserve the same name. */
    bool (*reserve_name)(Connection *db, const TableName *name, GError **error);
    /* Loads a locked table, in a mode that has no strategy. Each value is NULL or has been conformed to its
     * column. A typed column gets the kind of value that its type names, with NUMBER for a decimal, and TEXT
     * for JSON, a UUID, an array or TYPE_OTHER; under strict=no it may also get a FIELD, for the database to
     * make of what it can. Any other column gets the INTEGER, REAL, TEXT or BLOB to store. The plan outlives
     * the sink. */
    RowSink *(*write)(Connection *db, const LoadPlan *plan, GError **error);
    /* Optional. Given one of its sinks and any source that has fetched nothing yet: true if the two agree on
     * every type and will pass rows in the database's own form. A batch then has a count of rows and their
     * encoded bytes, but no values, so nothing can or need be conformed. */
    bool (*relay)(RowSource *source, RowSink *sink);
    /* Sets a savepoint, or ends the latest one. Undoing makes a transaction usable again after ERROR_DATA. */
    bool (*savepoint)(Connection *db, SavepointAction action, GError **error);
    /* Lets these locked tables be loaded in any order: the foreign keys among them are judged only when they
     * are restored, or at the commit. */
    bool (*defer_references)(Connection *db, const TableName *tables, size_t count, GError **error);
    bool (*restore_references)(Connection *db, GError **error);
    /* Runs a user's statements. Those that would end the transaction are refused. */
    bool (*execute)(Connection *db, const char *statements, GError **error);
    /* With a stager. Runs one statement. It has $1 and so on if values are given, and otherwise is read as a
     * user's SQL is.
     */
    Answer *(*ask)(Connection *db, const char *statement, const char *const *values, GError **error);
    /* Fails with ERROR_OUTCOME_UNKNOWN if it cannot learn whether the transaction committed. */
    bool (*commit)(Connection *db, GError **error);
    /* Optional: a name for this transaction, by which a later connection can learn what became of it. */
    char *(*name_transaction)(Connection *db, GError **error);
    Fate (*learn_fate)(Connection *db, const char *transaction);

    /* NULL where a database has one schema. */
    bool (*create_schema)(Connection *db, const char *name, GError **error);
    /* A table is made in three steps, so that its rows can go in after the first, and other tables be made
     * before the last. What the database cannot take of another's definition goes to the notes. */
    bool (*create_table)(Connection *db, const Table *table, GError **error);
    bool (*create_indexes)(Connection *db, const Table *table, Blame *blame, GError **error);
    bool (*create_foreign_keys)(Connection *db, const Table *table, GError **error);
    bool (*drop_table)(Connection *db, const TableName *name, GError **error);
};

/* Fails, by the feature's name, if a driver lacks the part that it needs. */
static inline bool driver_check_has(const DatabaseDriver *driver, const void *part, const char *feature,
                                    GError **error)
{
    return part || fail(error, ENOTSUP,
                        "the %s driver has no %s; leave that out, or copy to PostgreSQL or SQLite first",
                        driver->name, feature);
}

/* The driver for a location. */
const DatabaseDriver *database_driver_find(const char *location, GError **error);
