/* What the files of the ODBC driver share. It asks each ODBC driver for its quotes, its types and its
 * catalog, and writes only standard SQL. */
#pragma once

#include <sql.h>
#include <sqlext.h>

#include "spoolfs/database.h"
#include "spoolfs/sql.h"
#include "spoolfs/watch.h"

#define ODBC_DIALECT "odbc"
#define ODBC_PREFIX "odbc:"
#define ODBC_ONLY_SCHEMA "main"

/* What a particular database needs, for its values to pass exactly. All is optional. Formats are
 * sql_format's. */
typedef struct {
    const char *name;
    const char *settings;    /* statements for a new session, between semicolons */
    const char *select_real; /* gives a float's every digit, as text; names it up to three times */
    const char *select_time; /* likewise */
    const char *find_engine; /* gives a row if a table, by schema and name, has no transactions */
    /* Gives each column of a table: its name, if it is generated, and its type if the driver mistakes that.
     */
    const char *ask_columns;
    const char *select_bytes;  /* gives the bytes of text, where its driver would stop at a NUL */
    const char *find_coerced;  /* gives the name and type of each column that changes values without a word */
    const char *endless_limit; /* without a limit, the database drops the order of a query within another */
    const char *find_obstacle; /* gives a message if this database cannot be read exactly */
    const char *types[TYPE_OTHER];
    bool has_savepoints;
    bool has_loose_types;    /* a column may hold what its type does not allow */
    bool has_utc_timestamps; /* TIMESTAMP is in the session's zone, and takes no other */
    bool makes_up_sizes;     /* its driver gives them for types that have none */
    bool has_broken_arrays;  /* its driver gives each binary value of an array the length of the first */
} Product;

const Product *odbc_find_product(const char *name);

typedef enum { SCHEMAS_NONE, SCHEMAS_OWN, SCHEMAS_ARE_CATALOGS } Schemas;

typedef struct {
    Connection base;
    SQLHENV environment;
    SQLHDBC handle;
    const Product *product;
    char quote[8];
    Schemas schemas;
    SQLUSMALLINT transactions; /* what SQL_TXN_CAPABLE says */
    bool is_read_only, is_broken;
    Watch *watch;
    SQLHSTMT running; /* for the watch */

    bool has_changed_tables, drops_users_table;
    int savepoints;
    GPtrArray *undoing; /* statements that drop what has been made, where a rollback does not */
    GPtrArray *drops;   /* statements that wait for the commit, where they would cause one */
} Odbc;

static inline Odbc *odbc_of(Connection *db)
{
    return (Odbc *)db;
}

extern const DatabaseDriver ODBC_DRIVER;

/* connection.c */
bool odbc_accepts(const char *location);
char *odbc_locate(const char *location, char **name, GError **error);
Connection *odbc_connect(const char *location, ConnectFlags flags, Cancel *cancel, GError **error);
void odbc_disconnect(Connection *db);
bool odbc_reset(Connection *db);
bool odbc_begin_read(Connection **dbs, size_t *count, const TableName *tables, size_t table_count,
                     const Options *options, GError **error);
bool odbc_begin_write(Connection *db, const Options *options, GError **error);
bool odbc_lock_table(Connection *db, const TableName *name, LoadMode mode, GError **error);
bool odbc_savepoint(Connection *db, SavepointAction action, GError **error);
bool odbc_commit(Connection *db, GError **error);

/* statement.c */
typedef struct {
    Odbc *odbc;
    SQLHSTMT handle;
    GPtrArray *values; /* bound as text */
} Statement;

Statement statement_of(Odbc *odbc);
void statement_clear(Statement *statement);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Statement, statement_clear)
bool odbc_fail(Odbc *odbc, SQLSMALLINT kind, SQLHANDLE handle, GError **error);
/* Judges what a call on the statement has returned. */
bool statement_check(const Statement *statement, SQLRETURN outcome, GError **error);
Watch *statement_aim_watch(const Statement *statement);
#define WATCH_STATEMENT(statement) WATCH(statement_aim_watch(statement), (statement)->odbc->base.cancel)
/* Our SQL has names in double quotes, and gets the database's own here. */
char *odbc_requote(const Odbc *odbc, const char *sql);
/* Runs SQL as it stands, with the statement's values. */
bool statement_run(Statement *statement, const char *sql, GError **error);
/* Reads a value of any length, in pieces. `is_null` tells NULL from nothing. */
bool statement_read(const Statement *statement, size_t column, SQLSMALLINT form, Buffer *out, bool *is_null,
                    GError **error);
/* The rows that a call on the statement has given. */
Answer *statement_collect(const Statement *statement, SQLRETURN outcome, GError **error);
/* Runs one of a Product's questions about a table. One that it lacks has no rows. */
Answer *odbc_ask_about(Odbc *odbc, const char *sql, const TableName *name, GError **error);
/* These free the text. The macro formats it as sql_format does. */
Answer *odbc_ask_text(Odbc *odbc, char *sql, GError **error);
bool odbc_run_text(Odbc *odbc, char *sql, GError **error);
#define odbc_run(odbc, error, ...) odbc_run_text(odbc, sql_format(__VA_ARGS__), error)
/* Appends a user's SQL, with a marker for each :NAME, whose value the statement gets. */
bool statement_append_fragment(Statement *statement, GString *sql, const char *fragment, GError **error);
bool odbc_execute(Connection *db, const char *statements, GError **error);

/* types.c */
bool odbc_add_column(const Statement *statement, size_t position, Shape *shape, GError **error);
char *odbc_declare_type(Odbc *odbc, const Type *type, bool is_key, GError **error);

/* catalog.c */
/* As it stands in our SQL. */
char *odbc_name_table(const Odbc *odbc, const TableName *name);
char **odbc_list_schemas(Connection *db, GError **error);
GPtrArray *odbc_list_tables(Connection *db, const char *schema, GError **error);
Table *odbc_describe(Connection *db, const TableName *name, GError **error);
Table *odbc_define(Connection *db, const TableName *name, GError **error);
Shape *odbc_describe_query(Connection *db, const char *query, GError **error);
/* Fails if deleting the table's rows would change those of another. */
bool odbc_check_no_cascade(Odbc *odbc, const TableName *name, GError **error);

/* read.c and fetch.c */
GArray *odbc_plan_shards(Connection *db, const Selection *selection, size_t wanted, GError **error);
RowSource *odbc_read(Connection *db, const Selection *selection, const Shard *shard, GError **error);
bool odbc_count_rows(Connection *db, const Table *table, int64_t limit, int64_t *count, GError **error);
/* Takes the statement and the SQL. */
RowSource *odbc_fetch_rows(Statement *statement, char *select, const Selection *selection);

/* write.c and create.c */
RowSink *odbc_write(Connection *db, const LoadPlan *plan, GError **error);
bool odbc_defer_references(Connection *db, const TableName *tables, size_t count, GError **error);
bool odbc_restore_references(Connection *db, GError **error);
bool odbc_create_table(Connection *db, const Table *table, GError **error);
bool odbc_create_indexes(Connection *db, const Table *table, Blame *blame, GError **error);
bool odbc_create_foreign_keys(Connection *db, const Table *table, GError **error);
bool odbc_drop_table(Connection *db, const TableName *name, GError **error);
