/* What the files of the PostgreSQL driver share. libpq is used only in its asynchronous form, so that no wait
 * outlasts a Cancel, and no setting outlasts its transaction, so that poolers work. */
#pragma once

#include <libpq-fe.h>

#include "spoolfs/checker.h"
#include "spoolfs/journaler.h"
#include "spoolfs/stager.h"
#include "spoolfs/viewer.h"

#define PG_DIALECT "postgresql"
enum { PG_MAX_NAME_BYTES = 63 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

typedef struct {
    Connection base;
    PGconn *conn;
    char *location; /* for a second connection, to learn what became of a COMMIT */
    bool read_only;
    bool watches_client; /* whether the server can notice in mid-statement that its client has gone */
    bool broken;         /* lost, or abandoned in the middle of a statement */
    bool row_security;   /* whether this transaction lets policies hide rows */
    bool scans_pinned;   /* whether this transaction's planner is held to physical order */
    uint64_t notices;    /* how many the server has sent */
    GPtrArray *prepared; /* the SQL of statement spoolfs_N is at N; NULL behind a pooler */
    PGresult *refusal;   /* the server's error, if the last statement failed with one */
    GSList *deferred;    /* of PGresult: the foreign keys that this transaction has dropped for now */
} Postgres;

static inline Postgres *pg_of(Connection *db)
{
    return (Postgres *)db;
}

extern const DatabaseDriver POSTGRES_DRIVER;
extern const Checker PG_CHECKER;
extern const Stager PG_STAGER;
extern const Journaler PG_JOURNALER;
extern const Viewer PG_VIEWER;

#define PG_IS_OURS(name) "starts_with(" name ", '" OWN_NAME_PREFIX "')"

/* viewer.c: for the transaction that has just begun. */
bool pg_show_batch(Postgres *pg, GError **error);

/* location.c */
bool pg_accepts(const char *location);
char *pg_locate(const char *location, char **name, GError **error);

/* connection.c */
Connection *pg_connect(const char *location, ConnectFlags flags, Cancel *cancel, GError **error);
void pg_disconnect(Connection *db);
bool pg_reset(Connection *db);
/* Asks the server to stop the running statement, without waiting, and gives up on the connection. */
void pg_abandon(Postgres *pg);

/* A Cancel that fires some time after it is made or, given another Cancel, after that one fires. */
typedef struct {
    Cancel cancel;
    Cancel *after;
    int milliseconds;
    _Atomic gint64 until; /* 0 until the clock starts */
} Deadline;

void pg_deadline_init(Deadline *deadline, Cancel *after, int milliseconds);

/* statement.c */
/* The events that the socket had within the time. */
int pg_poll(int socket, int events, int milliseconds);
/* Waits at most CANCEL_POLL_MS for input, or for `events`, and takes in what came. */
bool pg_wait(Postgres *pg, int events, bool *had_input, GError **error);
bool pg_ready(Postgres *pg, GError **error);
/* The last result of what was sent, or the start of a COPY. `sent` is what libpq's call returned. */
PGresult *pg_collect(Postgres *pg, int sent, GError **error);
/* One statement. The parameters are optional, and end with NULL. */
PGresult *pg_query(Postgres *pg, const char *sql, const char *const *parameters, GError **error);
/* The same for SQL that is a constant. Planning a look into the catalog takes far longer than running it, so
 * the server keeps the plan. */
PGresult *pg_query_often(Postgres *pg, const char *sql, const char *parameter, GError **error);
/* Several statements in one round trip. Never for SQL that came from outside the driver. */
bool pg_script(Postgres *pg, const char *sql, GError **error);
/* Runs the statement in each row of a column. */
bool pg_run_column(Postgres *pg, const PGresult *statements, int column, GError **error);

/* These format one statement as sql_format does, and give its result, its success or its first value. */
#define pg_ask(pg, error, ...) pg_ask_owned(pg, sql_format(__VA_ARGS__), error)
#define pg_run(pg, error, ...) pg_succeeded(pg_ask(pg, error, __VA_ARGS__))
#define pg_ask_flag(pg, flag, error, ...) pg_take_flag(pg_ask(pg, error, __VA_ARGS__), flag)
PGresult *pg_ask_owned(Postgres *pg, char *sql, GError **error);
bool pg_succeeded(PGresult *result);
bool pg_take_flag(PGresult *result, bool *flag);

/* Cells. A NULL is NULL, false or 0. A list is the text of an array of strings. */
char *pg_text(const PGresult *result, int row, int column);
bool pg_flag(const PGresult *result, int row, int column);
int64_t pg_integer(const PGresult *result, int row, int column);
/* The rows that a statement wrote. */
int64_t pg_changed(PGresult *result);
char **pg_list(const PGresult *result, int row, int column);

/* errors.c */
void pg_set_lost(Postgres *pg, GError **error);
/* Takes the result, and keeps it as pg->refusal. */
void pg_set_refused(Postgres *pg, PGresult *result, GError **error);
/* For a definition that failed: adds the remedy if it lacks a function or a type. */
void pg_advise_on_missing_object(const Postgres *pg, GError **error);
/* A field of pg->refusal, or "". */
const char *pg_refusal_field(const Postgres *pg, int field);
/* Fills the blame from the key that pg->refusal names, if it names one. */
void pg_blame_key(const Postgres *pg, Blame *blame);

/* transaction.c */
bool pg_begin_lone_read(Postgres *pg, const Options *options, GError **error);
bool pg_begin_read(Connection **dbs, size_t *count, const TableName *tables, size_t table_count,
                   const Options *options, GError **error);
bool pg_export_snapshot(Connection *db, char **name, GError **error);
bool pg_join_snapshot(Connection *db, const char *name, const TableName *tables, size_t table_count,
                      const Options *options, GError **error);
bool pg_begin_write(Connection *db, const Options *options, GError **error);
bool pg_lock_table(Connection *db, const TableName *name, LoadMode mode, GError **error);
bool pg_reserve_name(Connection *db, const TableName *name, GError **error);
bool pg_set_row_security(Postgres *pg, bool on, GError **error);
/* Puts a schema on the search path, alone or first. Returns the old path, for pg_leave_schema. */
char *pg_enter_schema(Postgres *pg, const char *schema, bool alone, GError **error);
bool pg_leave_schema(Postgres *pg, const char *old_path, GError **error);

/* commit.c */
bool pg_commit(Connection *db, GError **error);
char *pg_name_transaction(Connection *db, GError **error);
Fate pg_learn_fate(Connection *db, const char *transaction);

/* types.c */
/* Joins a relation `a` that has atttypid and atttypmod to `base`, the type under its domains and arrays. */
#define PG_BASE_TYPE_JOIN                                                                                    \
    " CROSS JOIN LATERAL (WITH RECURSIVE r(oid, mod, arrays, domains) AS ("                                  \
    "  SELECT a.atttypid, a.atttypmod, 0, 0 UNION ALL"                                                       \
    "  SELECT CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END,"                                \
    "   CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE r.mod END,"                                            \
    "   r.arrays + (t.typtype <> 'd')::int, r.domains + (t.typtype = 'd')::int"                              \
    "  FROM r JOIN pg_type t ON t.oid = r.oid WHERE t.typtype = 'd' OR t.typoutput = 'array_out'::regproc)"  \
    " SELECT * FROM r ORDER BY arrays + domains DESC LIMIT 1) base"
/* What pg_read_type reads, at the start of a row. */
#define PG_TYPE_FIELDS                                                                                       \
    "base.oid, base.mod, base.arrays, base.domains, format_type(a.atttypid, a.atttypmod),"                   \
    " (SELECT typtype = 'e' FROM pg_type WHERE oid = base.oid),"                                             \
    " (SELECT typdelim = ',' FROM pg_type WHERE oid = base.oid)"
enum { PG_TYPE_FIELD_COUNT = 7 };
void pg_read_type(const PGresult *result, int row, Column *column);

/* column_demands.c */
void pg_add_column_demands(Postgres *pg, const Table *table, Demands *demands);
bool pg_find_misfit(Connection *db, const NarrowType *type, const Value *values, size_t count, size_t *first,
                    GError **reason);

/* catalog.c */
/* Starts a query with `tree`: the table whose quoted name is $1, and its partitions at every depth. */
#define PG_WITH_TREE                                                                                         \
    "WITH RECURSIVE tree(oid, parent, depth) AS (SELECT $1::regclass::oid, 0::oid, 0 UNION ALL"              \
    " SELECT inhrelid, inhparent, depth + 1 FROM tree JOIN pg_inherits ON inhparent = tree.oid"              \
    " JOIN pg_class p ON p.oid = inhrelid AND p.relispartition) "
/* The names of a relation's columns that an array of numbers lists. */
#define PG_COLUMN_NAMES(relation, numbers)                                                                   \
    "ARRAY(SELECT attname FROM unnest(" numbers ") WITH ORDINALITY u(number, place)"                         \
    " JOIN pg_attribute ON attrelid = " relation " AND attnum = number ORDER BY place)"
/* Runs a constant query whose $1 is the table's quoted name. */
PGresult *pg_query_about(Postgres *pg, const char *sql, const TableName *name, GError **error);
char **pg_list_schemas(Connection *db, GError **error);
GPtrArray *pg_list_tables(Connection *db, const char *schema, GError **error);
Table *pg_describe(Connection *db, const TableName *name, GError **error);
/* The table as a FROM item that leaves out the tables that inherit from it. */
char *pg_own_rows(const Table *table);

/* access.c and flaws.c */
bool pg_check_access(Connection *db, const LoadIntent *intent, GError **error);
Flaw pg_find_flaw(Connection *db, const char *start, GError **error);

/* mark.c */
char *pg_mark(Connection *db, const TableName *table);

/* extras.c */
bool pg_list_extras(Connection *db, const char *schema, Notes *extras, GError **error);

/* define.c */
Table *pg_define(Connection *db, const TableName *name, GError **error);
Table *pg_define_in_full(Connection *db, const TableName *name, GError **error);

/* prerequisites.c */
/* The options of a row of pg_sequence that are not the usual ones, or NULL. */
#define PG_SEQUENCE_OPTIONS                                                                                  \
    "nullif(concat_ws(' ', 'INCREMENT BY ' || nullif(seqincrement, 1),"                                      \
    " CASE WHEN seqmin <> 1 OR seqincrement < 0 THEN 'MINVALUE ' || seqmin END,"                             \
    " CASE WHEN seqincrement < 0 OR seqmax <> CASE seqtypid WHEN 21 THEN 32767 WHEN 23 THEN 2147483647"      \
    "  ELSE 9223372036854775807 END THEN 'MAXVALUE ' || seqmax END,"                                         \
    " CASE WHEN seqstart <> seqmin OR seqincrement < 0 THEN 'START WITH ' || seqstart END,"                  \
    " 'CACHE ' || nullif(seqcache, 1), CASE WHEN seqcycle THEN 'CYCLE' END), '')"
bool pg_define_prerequisites(Postgres *pg, Table *table, GError **error);
bool pg_create_prerequisites(Postgres *pg, const Table *table, GError **error);

/* query.c */
Shape *pg_describe_query(Connection *db, const char *query, GError **error);
/* Has the server parse and check one statement, without running it. */
bool pg_prepare(Postgres *pg, const char *sql, GError **error);
/* The same as a subquery, for a statement that is valid alone. */
bool pg_prepare_nested(Postgres *pg, const char *statement, GError **error);
/* By its first word. */
bool pg_check_is_query(const char *statement, GError **error);
/* A user's query, checked so that it can stand between parentheses. */
char *pg_check_query(Postgres *pg, const char *query, GError **error);

/* shards.c, read.c and decode.c */
GArray *pg_plan_shards(Connection *db, const Selection *selection, size_t wanted, GError **error);
RowSource *pg_read(Connection *db, const Selection *selection, const Shard *shard, GError **error);
bool pg_count_rows(Connection *db, const Table *table, int64_t limit, int64_t *count, GError **error);
ValueKind pg_kind_of_type(const Type *type);
bool pg_decode(const ValueKind *kinds, Batch *batch, GError **error);

/* copy_out.c */
/* Takes a COPY … TO STDOUT, which the first fetch runs. */
RowSource *pg_copy_out(Postgres *pg, const Shape *shape, char *statement);
/* Has the source leave its rows as COPY sends them. False if it is not from pg_copy_out, or has begun. */
bool pg_copy_out_relay(RowSource *source, bool binary);

/* encode.c */
typedef struct {
    size_t place; /* in a batch's row */
    const Column *column;
} Field;

bool pg_has_binary_form(const Type *type);
/* `with_ids` adds each row's id as a last field. */
bool pg_encode_binary(const Field *fields, size_t count, bool with_ids, Batch *batch, GError **error);
void pg_encode_text(const Field *fields, size_t count, bool with_ids, Batch *batch);

/* copy_in.c */
extern const char PG_BINARY_HEADER[19], PG_BINARY_TRAILER[2];

typedef struct {
    Postgres *pg;
    const TableName *into;
    char *const *columns;
    bool binary;
    bool open;
    uint64_t notices;      /* the connection's count when the statement began */
    uint64_t sent;         /* rows */
    uint64_t sent_earlier; /* rows that went in statements before the open one */
    int64_t stored;        /* rows that the server says it stored */
    Blame *blame;
} CopyIn;

bool pg_copy_start(CopyIn *copy, GError **error);
bool pg_copy_send(CopyIn *copy, const Batch *batch, GError **error);
bool pg_copy_end(CopyIn *copy, GError **error);

/* write.c */
/* What the steps of one load share. */
typedef struct {
    Postgres *pg;
    Table *table;         /* as the server has it, under the lock */
    char *own_rows;       /* see pg_own_rows */
    char **columns;       /* those loaded */
    PGresult *references; /* the foreign keys that point at the table, unless it is only appended to */
    Blame *blame;
} Load;

RowSink *pg_write(Connection *db, const LoadPlan *plan, GError **error);
bool pg_relay(RowSource *source, RowSink *sink);

static inline bool pg_loads(const Load *load, const char *column)
{
    return g_strv_contains((const char *const *)load->columns, column);
}

/* merge.c */
extern const TableName PG_STAGE;
bool pg_loads_all(const Load *load, char *const *columns);
bool pg_find_references(Load *load, GError **error);
bool pg_is_referenced_by_others(const Load *load);
GPtrArray *pg_list_referrers(Connection *db, const Table *table, GError **error);
/* Whether policies, rules or triggers could pass a row over without a word. */
bool pg_is_guarded(Postgres *pg, const TableName *table, bool *guarded, GError **error);
/* Declares these columns of a table for a stage. Those of the key, which is optional, refuse NULL. */
char *pg_spell_stage_columns(Postgres *pg, const TableName *table, char *const *columns, char *const *key,
                             GError **error);
/* The loaded columns by which a referenced table's rows can be matched, or NULL. */
char **pg_choose_merge_key(const Load *load);
/* Fails if a row that is referenced has no match in the stage. With no key, none has. */
bool pg_check_references(const Load *load, char *const *key, GError **error);
bool pg_create_stage(const Load *load, char *const *key, GError **error);
/* Moves the stage into the table: rows that match by the key, if there is one, are updated. `stored` counts
 * the staged rows, and loses those that the table passes over. */
bool pg_merge(const Load *load, char *const *key, bool delete_others, int64_t *stored, GError **error);

/* suspend.c: each result lists what was put aside, for pg_resume. */
enum { ON_INSERT = 4, ON_DELETE = 8, ON_UPDATE = 16, ON_TRUNCATE = 32 }; /* as in pg_trigger.tgtype */
PGresult *pg_suspend_triggers(const Load *load, GError **error);
PGresult *pg_suspend_indexes(const Load *load, GError **error);
bool pg_resume(const Load *load, const PGresult *suspended, GError **error);
bool pg_note_triggers(const Load *load, int events, GError **error);

/* sequences.c */
bool pg_advance_sequences(const Load *load, GError **error);

/* create.c and constrain.c */
bool pg_create_schema(Connection *db, const char *name, GError **error);
bool pg_create_table(Connection *db, const Table *table, GError **error);
bool pg_drop_table(Connection *db, const TableName *name, GError **error);
bool pg_create_indexes(Connection *db, const Table *table, Blame *blame, GError **error);
bool pg_create_foreign_keys(Connection *db, const Table *table, GError **error);
/* Runs SQL that was translated from another dialect. If there is none, or the server will not have it, a note
 * says that `what` was left out, and that is no failure. */
bool pg_try(Postgres *pg, const Table *table, const char *sql, const char *what, GError **error);

/* savepoints.c */
bool pg_savepoint(Connection *db, SavepointAction action, GError **error);
bool pg_defer_references(Connection *db, const TableName *tables, size_t count, GError **error);
bool pg_restore_references(Connection *db, GError **error);

/* An array literal of the quoted names, to bind as a parameter. */
char *pg_name_array(const TableName *tables, size_t count);

/* user_sql.c */
/* Rewrites each :NAME as $n. Given an array, it adds their values and a NULL, and fails if one has none. */
char *pg_number_parameters(Postgres *pg, const char *sql, GPtrArray *values, GError **error);
bool pg_execute(Connection *db, const char *statements, GError **error);
Answer *pg_answer(Connection *db, const char *statement, const char *const *values, GError **error);

/* read_bound.c: COPY takes no parameters, so a SELECT that has some is read row by row. */
RowSource *pg_read_bound(Postgres *pg, const Shape *shape, const char *select, const GPtrArray *values,
                         GError **error);
