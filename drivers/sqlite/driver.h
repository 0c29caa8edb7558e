/* What the files of the SQLite driver share. */
#pragma once

#include <sqlite3.h>

#include "spoolfs/checker.h"
#include "spoolfs/journaler.h"
#include "spoolfs/stager.h"
#include "spoolfs/viewer.h"

#define SQLITE_DIALECT "sqlite"
#define SQLITE_SCHEMA_NAME "main"

extern const DatabaseDriver SQLITE_DRIVER;
extern const Checker SQLITE_CHECKER;
extern const Stager SQLITE_STAGER;
extern const Journaler SQLITE_JOURNALER;
extern const Viewer SQLITE_VIEWER;

#define SQLITE_IS_OURS "instr(name, '" OWN_NAME_PREFIX "') = 1"
#define SQLITE_OWN_PARAMETER ":" OWN_NAME_PREFIX
#define SQLITE_FLOOR SQLITE_OWN_PARAMETER "floor"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* connection.c */

typedef struct {
    Connection base;
    sqlite3 *handle;
    char *path;
    int64_t lock_timeout;  /* milliseconds; 0 for ever, or SQLITE_NO_WAIT */
    int64_t waiting_since; /* when the present wait for a lock began */
    bool gave_up;          /* a wait for a lock ran out in this transaction */
    GHashTable *created;   /* in lower case, the tables that this transaction made or loads together */
    bool has_marked;
    unsigned marked_version; /* of the file, at this connection's last mark */
} Sqlite;

enum { SQLITE_NO_WAIT = -1 };

static inline Sqlite *sqlite_of(Connection *db)
{
    return (Sqlite *)db;
}

bool sqlite_accepts(const char *location);
char *sqlite_locate(const char *location, char **name, GError **error);
Connection *sqlite_connect(const char *location, ConnectFlags flags, Cancel *cancel, GError **error);
void sqlite_disconnect(Connection *db);
bool sqlite_reset(Connection *db);

/* Sets one of the SQLITE_DBCONFIG flags. Unlike their pragmas, these work inside a transaction. */
void sqlite_switch(Connection *db, int flag, bool on);

/* viewer.c */

void sqlite_add_batch_functions(Connection *db);

/* statement.c */

/* These set the error, from the connection's last failure or from a wait that ran out, and are false. */
bool sqlite_fail(Connection *db, GError **error);
bool sqlite_fail_locked(Connection *db, GError **error);

/* Runs a statement to its end. */
Answer *sqlite_collect(Connection *db, sqlite3_stmt *statement, GError **error);

/* Each of these takes one statement, and frees its text. The macros format it as sql_format does. */
sqlite3_stmt *sqlite_prepare_text(Connection *db, char *sql, GError **error);
Answer *sqlite_query_text(Connection *db, char *sql, GError **error);
bool sqlite_run_text(Connection *db, char *sql, GError **error);
/* The first value of the first row, or 0. */
bool sqlite_integer_text(Connection *db, char *sql, int64_t *integer, GError **error);

#define sqlite_prepare(db, error, ...) sqlite_prepare_text(db, sql_format(__VA_ARGS__), error)
#define sqlite_query(db, error, ...) sqlite_query_text(db, sql_format(__VA_ARGS__), error)
#define sqlite_run(db, error, ...) sqlite_run_text(db, sql_format(__VA_ARGS__), error)
#define sqlite_integer(db, integer, error, ...)                                                              \
    sqlite_integer_text(db, sql_format(__VA_ARGS__), integer, error)

/* Reads the file, which takes the snapshot of an open transaction and refreshes the cached schema. */
bool sqlite_touch(Connection *db, GError **error);

/* Whether the SQL has these keywords in a row. `second` is optional. */
bool sqlite_mentions(const char *sql, const char *first, const char *second);

/* Adds a copy of the name to a list, which may be NULL. */
void sqlite_add_name(char ***names, const char *name);

/* transaction.c */

bool sqlite_begin_read(Connection **dbs, size_t *count, const TableName *tables, size_t table_count,
                       const Options *options, GError **error);
bool sqlite_check_writable(Connection *db, GError **error);
bool sqlite_begin_write(Connection *db, const Options *options, GError **error);
bool sqlite_lock_table(Connection *db, const TableName *name, LoadMode mode, GError **error);
bool sqlite_savepoint(Connection *db, SavepointAction action, GError **error);
bool sqlite_defer_references(Connection *db, const TableName *tables, size_t count, GError **error);
bool sqlite_restore_references(Connection *db, GError **error);

/* Whether the foreign keys between this table and others like it wait for the end of the transaction. */
bool sqlite_is_deferred(Connection *db, const char *table);
bool sqlite_commit(Connection *db, GError **error);

/* mark.c */

char *sqlite_mark(Connection *db, const TableName *table);

/* user_sql.c */

bool sqlite_bind_parameters(Connection *db, sqlite3_stmt *statement, GError **error);
bool sqlite_execute(Connection *db, const char *statements, GError **error);
Answer *sqlite_ask(Connection *db, const char *sql, const char *const *values, GError **error);
/* SQLite takes a name in double quotes for a string if nothing has that name, so a slip in a filter would
 * quietly match the wrong rows. This puts names in backticks, where they are always names. */
char *sqlite_harden_names(const char *sql);

/* types.c */

/* Adds a column with the type and storage that its declared type, which may be NULL, gives it. */
Column *sqlite_add_column(Shape *shape, const char *name, const char *declared, bool strict);

/* The type to declare for a column of a new table; perhaps empty. */
char *sqlite_declare_type(const Table *table, const Column *column);

/* A type that gives a column of a scratch table this column's affinity. */
const char *sqlite_affinity_name(const Column *column);

/* catalog.c */

/* How a table is kept. */
typedef struct {
    bool view;
    bool virtual;
    bool without_rowid;
    bool strict;
} Layout;

/* Fails with ENOENT if no table has exactly this name. */
bool sqlite_find_layout(Connection *db, const TableName *name, Layout *layout, GError **error);

/* A name for the rowid that no column hides, or NULL. */
const char *sqlite_rowid_name(const Shape *shape);

/* Finds a column as SQLite does, in any letter case. */
Column *sqlite_find_column(const Shape *shape, const char *name);

const char *sqlite_collation(Connection *db, const char *table, const char *column);

/* The names of a table's triggers, but for a journal's; and the names and statements of the indexes that no
 * constraint made. */
Answer *sqlite_list_triggers(Connection *db, const char *table, GError **error);
Answer *sqlite_list_indexes(Connection *db, const char *table, GError **error);
char *sqlite_table_sql(Connection *db, const char *table, GError **error);

Shape *sqlite_statement_shape(sqlite3_stmt *statement);
char **sqlite_list_schemas(Connection *db, GError **error);
GPtrArray *sqlite_list_tables(Connection *db, const char *schema, GError **error);
Table *sqlite_describe(Connection *db, const TableName *name, GError **error);

/* define.c */

Table *sqlite_define(Connection *db, const TableName *name, GError **error);

/* shards.c */

/* The order in which a table is kept, as SQL over its columns. */
typedef struct {
    char *order; /* or NULL if it has none that can be named */
    char *key;   /* the integer that leads that order; or NULL */
} ScanOrder;

void sqlite_scan_order_clear(ScanOrder *scan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ScanOrder, sqlite_scan_order_clear)
bool sqlite_find_scan_order(Connection *db, const Table *table, ScanOrder *scan, GError **error);
GArray *sqlite_plan_shards(Connection *db, const Selection *selection, size_t wanted, GError **error);

/* read.c */

/* By its first word. */
bool sqlite_check_is_query(const char *sql, GError **error);
bool sqlite_check_only_reads(sqlite3_stmt *statement, GError **error);
Shape *sqlite_describe_query(Connection *db, const char *query, GError **error);
RowSource *sqlite_read(Connection *db, const Selection *selection, const Shard *shard, GError **error);
bool sqlite_count_rows(Connection *db, const Table *table, int64_t limit, int64_t *count, GError **error);

/* references.c */

/* A foreign key, with names in the letter case of what they name. */
typedef struct {
    char *child;
    char **columns;
    char *parent;
    char **parent_columns; /* NULL if the key names none, and the parent has no primary key that fits */
    bool parent_exists;
    char *on_update; /* NULL for NO ACTION */
    char *on_delete;
} Reference;

/* Arrays of Reference: a table's own, and those by which other tables refer to it. */
GPtrArray *sqlite_references_from(Connection *db, const char *child, GError **error);
GPtrArray *sqlite_references_to(Connection *db, const char *parent, GError **error);

/* A SELECT of the key's values in the rows that have a parent row, or in those that lack one. */
char *sqlite_select_children(const Reference *reference, bool orphans);

/* Checks every row of a table. Until `final`, keys into tables that may yet be made or loaded are let be. */
bool sqlite_check_references(Connection *db, const char *table, bool final, Blame *blame, GError **error);

/* Has SQLite check the rows that are written between these two calls, in whatever order they come. */
bool sqlite_watch_references(Connection *db, GError **error);
bool sqlite_judge_references(Connection *db, const char *table, Blame *blame, GError **error);

/* blame.c */

/* Like sqlite_fail, for a row that the table refused. */
bool sqlite_fail_row(Connection *db, const Table *table, GError **error);

/* Like sqlite_fail, for a CREATE INDEX; finds the rows that a unique index cannot hold. */
bool sqlite_fail_index(Connection *db, const Table *table, const char *sql, Blame *blame, GError **error);

/* A row's values as a Blame holds them. */
char *sqlite_join_values(const Answer *result, size_t row);

/* feed.c */

#define SQLITE_FEED "\"spoolfs/feed\""

/* A virtual table that shows rows [first, end) of a batch, in columns named c0, c1 and so on. */
typedef struct {
    size_t width;
    const Batch *batch;
    size_t first, end;
    size_t at; /* the row being read, which after a failure is the one at fault */
} Feed;

bool sqlite_feed_attach(Connection *db, Feed *feed, GError **error);
void sqlite_feed_detach(Connection *db);

/* fetch.c */
#define SQLITE_TAKE_ROW "spoolfs_take_row"
void sqlite_add_take_row(Connection *db);
/* Takes the statement, whose result is either its columns or SQLITE_TAKE_ROW(?, columns); and the SQL, if
 * any, that counts the rows before its first. */
RowSource *sqlite_fetcher_new(Connection *db, sqlite3_stmt *statement, const Shape *shape,
                              bool through_function, char *count_earlier);

/* flusher.c */
typedef struct Flusher Flusher;
Flusher *sqlite_flusher_start(Connection *db);
/* Frees it. Accepts NULL. */
bool sqlite_flusher_stop(Flusher *flusher, GError **error);

/* firing.c */
typedef struct {
    Connection *db;
    const char *table;
    bool enabled;
    bool has_triggers; /* that are to fire, besides a journal's */
    bool is_journalled;
    Answer *journals;  /* the triggers of all of them */
    GHashTable *fired; /* names of triggers */
} Firing;

/* Whatever becomes of it, it must be cleared. Only a rollback undoes one that is not finished. */
bool sqlite_firing_begin(Firing *firing, Connection *db, const char *table, bool enabled, GError **error);
bool sqlite_firing_finish(Firing *firing, GError **error);
void sqlite_firing_clear(Firing *firing);

/* write.c and merge.c */

#define SQLITE_STAGE "temp.\"spoolfs/stage\""

/* One load into one table. */
typedef struct {
    RowSink sink;
    Connection *db;
    const LoadPlan *plan;
    const char *table;    /* its name */
    char **columns;       /* those that are written... */
    char **sources;       /* ...and their names in the feed and the stage */
    char **key;           /* of an upsert or a merge; or NULL */
    const char *override; /* the OR clause of each INSERT and UPDATE */
    bool reads_table;     /* the insert does */
    bool watched;         /* SQLite checks the foreign keys as rows arrive */
    bool may_skip;        /* a row that changes nothing is no fault */
    GPtrArray *referrers; /* of Reference: keys into this table from tables with rows; set for a merge */
    Answer *indexes;      /* dropped until the rows are in; or NULL */
    Firing firing;
    Feed feed;
    sqlite3_stmt *stage;  /* from the feed into the stage; or NULL */
    sqlite3_stmt *insert; /* from the feed into the table; or NULL */
    uint64_t written;     /* rows so far */
    Flusher *flusher;     /* once the load is more than one batch */
} Load;

/* The name in the feed and the stage of a column, or NULL if it is not written. */
const char *sqlite_load_source(const Load *load, const char *column);
bool sqlite_fail_swallowed(GError **error);
RowSink *sqlite_write(Connection *db, const LoadPlan *plan, GError **error);

/* Makes the stage, a scratch table that refuses a repeated key, and prepares load->stage to fill it. */
bool sqlite_stage_open(Load *load, bool keys_only, GError **error);

/* Sets load->referrers and load->key if a replace has to merge. */
bool sqlite_merge_plan(Load *load, GError **error);
/* Makes the table hold the rows of the stage. */
bool sqlite_merge(Load *load, GError **error);

/* create.c and indexes.c */

/* Runs a definition that was written for `table`'s dialect, and frees its text. */
bool sqlite_run_definition(Connection *db, const Table *table, char *sql, GError **error);

/* An expression of the table as SQLite should get it, or NULL if it has no such form. */
char *sqlite_translate(const Table *table, const char *expression);
void sqlite_note_omission(Connection *db, const Table *table, const char *what, const char *name);

bool sqlite_create_table(Connection *db, const Table *table, GError **error);
bool sqlite_create_indexes(Connection *db, const Table *table, Blame *blame, GError **error);
bool sqlite_create_foreign_keys(Connection *db, const Table *table, GError **error);
bool sqlite_drop_table(Connection *db, const TableName *name, GError **error);
