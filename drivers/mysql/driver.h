/* What the files of the MariaDB and MySQL driver share. Each session reads quotes as standard SQL does, so
 * sql_format serves here too. */
#pragma once

#include <mysql.h>

#include "spoolfs/checker.h"
#include "spoolfs/watch.h"

#define MY_DIALECT "mysql"
/* Between a table's name and that of its partition, which is known only within it. */
#define MY_PARTITION_MARK "#P#"
/* The temporary table of an upsert. */
#define MY_STAGE OWN_NAME_PREFIX "upserted"

enum { MY_MAX_NAME = 64 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(MYSQL_RES, mysql_free_result)

/* A statement that defines a table commits, so a new one has a hidden name until the transaction ends. */
typedef struct {
    TableName name, hidden;
} NewTable;

typedef struct {
    Connection base;
    MYSQL *handle;
    GUri *url;
    Watch *watch;
    int socket;
    unsigned long session;
    bool is_mariadb, is_read_only;
    atomic_bool is_broken;
    unsigned refusal;     /* the number of the server's last error */
    const Buffer *upload; /* what LOAD DATA is to read; or NULL */
    size_t uploaded;

    /* Of the transaction. */
    bool is_open;
    bool has_changed_tables; /* that others can see */
    bool drops_users_table;
    int64_t lock_seconds;
    int savepoints;
    GArray *new_tables;     /* of NewTable */
    GPtrArray *new_schemas; /* of names */
    GPtrArray *drops;       /* of statements */
    GArray *deferred;       /* of TableName: their foreign keys have yet to be judged */
} Mysql;

static inline Mysql *my_of(Connection *db)
{
    return (Mysql *)db;
}

extern const DatabaseDriver MYSQL_DRIVER;
extern const Checker MY_CHECKER;

/* access.c */
bool my_check_access(Connection *db, const LoadIntent *intent, GError **error);

/* connection.c */
bool my_accepts(const char *location);
char *my_locate(const char *location, char **name, GError **error);
Connection *my_connect(const char *location, ConnectFlags flags, Cancel *cancel, GError **error);
/* A second session, for a statement or two. */
Mysql *my_connect_beside(const Mysql *my, GError **error);
void my_disconnect(Connection *db);
void my_break_off(Mysql *my);

/* statement.c */
bool my_fail(Mysql *my, GError **error);
/* Sends a statement, and leaves its rows to be fetched. */
bool my_send(Mysql *my, const char *sql, GError **error);
/* These free the text. The macros format it as sql_format does. */
Answer *my_ask_text(Mysql *my, char *sql, GError **error);
bool my_run_text(Mysql *my, char *sql, GError **error);
#define my_ask(my, error, ...) my_ask_text(my, sql_format(__VA_ARGS__), error)
#define my_run(my, error, ...) my_run_text(my, sql_format(__VA_ARGS__), error)
/* Has the server check a statement without running it, and frees the text. */
bool my_try_preparing(Mysql *my, char *sql, GError **error);
/* In digits or in hex, so that no value is ever read as SQL. */
void my_append_value(GString *sql, const Value *value);
/* A user's SQL, checked, and with values in place of its parameters. */
char *my_prepare_fragment(Mysql *my, const char *sql, GError **error);
bool my_execute(Connection *db, const char *statements, GError **error);

/* transaction.c */
bool my_reset(Connection *db);
bool my_begin_read(Connection **dbs, size_t *count, const TableName *tables, size_t table_count,
                   const Options *options, GError **error);
bool my_begin_write(Connection *db, const Options *options, GError **error);
/* For a table whose engine has no transactions. It is false. */
bool my_refuse_engine(const char *engine, const TableName *name, GError **error);
bool my_lock_table(Connection *db, const TableName *name, LoadMode mode, GError **error);
bool my_savepoint(Connection *db, SavepointAction action, GError **error);
bool my_commit(Connection *db, GError **error);
/* One transaction cannot both make tables and change others. */
bool my_note_change(Mysql *my, GError **error);
bool my_check_may_define(const Mysql *my, GError **error);

/* types.c */
void my_add_column(Shape *shape, const MYSQL_FIELD *field);
char *my_declare_type(const Mysql *my, const Table *table, const Column *column);
/* Those of an ENUM or a SET; or NULL. */
char **my_list_labels(const Column *column);

/* catalog.c */
/* Where a table's rows are: under its hidden name if it is new, and perhaps in a partition. */
typedef struct {
    TableName table;
    char *rows; /* SQL, after FROM or INTO */
    bool is_new;
} Located;

Located my_locate_table(const Mysql *my, const TableName *name);
void located_clear(Located *located);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Located, located_clear)
char **my_list_schemas(Connection *db, GError **error);
GPtrArray *my_list_tables(Connection *db, const char *schema, GError **error);
Table *my_describe(Connection *db, const TableName *name, GError **error);
Shape *my_describe_query(Connection *db, const char *query, GError **error);
/* Sets `engine` to NULL if the table's has transactions. */
bool my_find_unsafe_engine(Mysql *my, const TableName *name, char **engine, GError **error);

/* define.c */
Table *my_define(Connection *db, const TableName *name, GError **error);
/* Of a key or an index; or NULL. */
char **my_list_key_columns(Mysql *my, const TableName *table, const char *key);

/* read.c and fetch.c */
GArray *my_plan_shards(Connection *db, const Selection *selection, size_t wanted, GError **error);
RowSource *my_read(Connection *db, const Selection *selection, const Shard *shard, GError **error);
bool my_count_rows(Connection *db, const Table *table, int64_t limit, int64_t *count, GError **error);
/* Takes the statement. */
RowSource *my_fetch_rows(Mysql *my, const Shape *shape, char *select);

/* encode.c and write.c */
typedef struct Encoder Encoder;
Encoder *my_encoder_new(const LoadPlan *plan);
void my_encoder_free(Encoder *encoder);
/* What follows the table in LOAD DATA. */
char *my_encoder_spell(const Encoder *encoder);
bool my_encode(const Encoder *encoder, Batch *batch, GError **error);
RowSink *my_write(Connection *db, const LoadPlan *plan, GError **error);

/* references.c */
enum {
    KEY_NAME,
    KEY_SCHEMA,
    KEY_TABLE,
    KEY_COLUMN,
    KEY_PARENT_SCHEMA,
    KEY_PARENT,
    KEY_PARENT_COLUMN,
    KEY_ON_DELETE,
    KEY_ON_UPDATE
};
/* A row for each column of each foreign key from or to the table, key by key. */
Answer *my_list_references(Mysql *my, const TableName *table, GError **error);
/* The end of the rows of the key that starts at this one. */
size_t my_end_of_reference(const Answer *keys, size_t first);
bool my_is_deferred(const Mysql *my, const TableName *table);
bool my_check_references(Mysql *my, const TableName *table, GError **error);
bool my_defer_references(Connection *db, const TableName *tables, size_t count, GError **error);
bool my_restore_references(Connection *db, GError **error);

/* create.c */
bool my_create_schema(Connection *db, const char *name, GError **error);
bool my_create_table(Connection *db, const Table *table, GError **error);
bool my_create_indexes(Connection *db, const Table *table, Blame *blame, GError **error);
bool my_create_foreign_keys(Connection *db, const Table *table, GError **error);
bool my_drop_table(Connection *db, const TableName *name, GError **error);
/* Drops what the transaction of `owner` has made. */
bool my_discard_new(Mysql *my, const Mysql *owner);
