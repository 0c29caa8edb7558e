/* What the files of the MongoDB driver share. A collection is a table with a column for each top-level field.
 */
#pragma once

#include <mongoc/mongoc.h>

#include "spoolfs/database.h"

#define MONGO_DIALECT "mongodb"
#define MONGO_KEY "_id"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(bson_t, bson_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mongoc_cursor_t, mongoc_cursor_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mongoc_collection_t, mongoc_collection_destroy)

/* A collection is replaced by loading another, which takes its name at the commit. */
typedef struct {
    TableName name, hidden;
    bool is_new;
} Replacement;

typedef struct {
    Connection base;
    mongoc_client_t *client;
    bool has_transactions; /* and snapshots */
    bool is_read_only, is_broken;

    /* Of the transaction. */
    bool is_writing, commits_shards;
    bson_value_t snapshot; /* a time, or nothing */
    mongoc_client_session_t *session;
    GArray *replacements;
    GArray *drops;      /* of TableName */
    GPtrArray *pending; /* of bson_t: commands that write progress, once all else is done */
} Mongo;

static inline Mongo *mongo_of(Connection *db)
{
    return (Mongo *)db;
}

extern const DatabaseDriver MONGO_DRIVER;

/* connection.c */
bool mongo_accepts(const char *location);
char *mongo_locate(const char *location, char **name, GError **error);
Connection *mongo_connect(const char *location, ConnectFlags flags, Cancel *cancel, GError **error);
void mongo_disconnect(Connection *db);
bool mongo_fail(Mongo *mongo, const bson_error_t *cause, GError **error);
/* These free the command. The first gives its reply. */
bson_t *mongo_ask(Mongo *mongo, const char *database, bson_t *command, GError **error);
bool mongo_run(Mongo *mongo, const char *database, bson_t *command, GError **error);
/* False at the end, or with an error. */
bool mongo_next(Mongo *mongo, mongoc_cursor_t *cursor, const bson_t **document, GError **error);
/* By a path with dots. NULL, or false, if it is missing or of another type. */
const char *document_text(const bson_t *document, const char *path);
int64_t document_integer(const bson_t *document, const char *path);
bool document_part(const bson_t *document, const char *path, bson_t *part);

/* transaction.c */
const Replacement *mongo_find_replacement(const Mongo *mongo, const TableName *name);
/* Its replacement, if it has one. */
mongoc_collection_t *mongo_open(const Mongo *mongo, const TableName *name);
/* Options for a command that is to see what the transaction does. */
bson_t *mongo_options_for(const Mongo *mongo, const TableName *name);
const Replacement *mongo_add_replacement(Mongo *mongo, const TableName *name, bool is_new, GError **error);
/* Makes ready to change a collection where it is. */
bool mongo_begin_in_place(Mongo *mongo, LoadMode mode, GError **error);
bool mongo_reset(Connection *db);
bool mongo_begin_read(Connection **dbs, size_t *count, const TableName *tables, size_t table_count,
                      const Options *options, GError **error);
bool mongo_begin_write(Connection *db, const Options *options, GError **error);
bool mongo_commit(Connection *db, GError **error);
bool mongo_drop_table(Connection *db, const TableName *name, GError **error);

/* catalog.c */
/* A collection that is made from a table keeps its definition in a validator that checks nothing. */
#define DEFINITION_PATH "options.validator.$jsonSchema.description"
#define DEFINITION_MARK "spoolfs 1\n"

char **mongo_list_schemas(Connection *db, GError **error);
GPtrArray *mongo_list_tables(Connection *db, const char *schema, GError **error);
/* What listCollections says of it, or ENOENT. */
bson_t *mongo_find_collection(Mongo *mongo, const TableName *name, GError **error);
Table *mongo_describe(Connection *db, const TableName *name, GError **error);
Table *mongo_define(Connection *db, const TableName *name, GError **error);

/* read.c and decode.c */
GArray *mongo_plan_shards(Connection *db, const Selection *selection, size_t wanted, GError **error);
RowSource *mongo_read(Connection *db, const Selection *selection, const Shard *shard, GError **error);
bool mongo_count_rows(Connection *db, const Table *table, int64_t limit, int64_t *count, GError **error);
/* The server reads a name with a dot as the path to a nested field. */
bool mongo_check_is_no_path(const char *name, const char *use, GError **error);
Value mongo_decode(Batch *batch, const bson_iter_t *field, const Type *type, bool as_document);

/* encode.c: gives NULL, or what is wrong with the value. */
const char *mongo_encode(bson_t *document, const Column *column, const Value *value, bool is_strict);

/* write.c */
RowSink *mongo_write(Connection *db, const LoadPlan *plan, GError **error);
bool mongo_create_table(Connection *db, const Table *table, GError **error);
bool mongo_create_indexes(Connection *db, const Table *table, Blame *blame, GError **error);
