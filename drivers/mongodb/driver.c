#include "driver.h"

static Shape *describe_query(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED const char *query, GError **error)
{
    return fail_null(error, ERROR_DATA,
                     "the " MONGO_DIALECT
                     " driver has no SQL queries; use where= with a filter in JSON, or a view");
}

static bool execute(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED const char *statements, GError **error)
{
    return fail(error, ERROR_DATA, "the " MONGO_DIALECT " driver runs no SQL; leave it out");
}

/* Only the rows that the server has not seen can be set aside. */
static bool savepoint(G_GNUC_UNUSED Connection *db, SavepointAction action, GError **error)
{
    return action != SAVEPOINT_UNDO ||
           fail(error, ENOTSUP,
                "the " MONGO_DIALECT
                " driver has no savepoints; correct the row, since it cannot be set aside");
}

/* A collection has no lock to take, and no foreign keys. A database is made by its first collection. */
static bool lock_table(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED const TableName *name,
                       G_GNUC_UNUSED LoadMode mode, G_GNUC_UNUSED GError **error)
{
    return true;
}

static bool defer_references(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED const TableName *tables,
                             G_GNUC_UNUSED size_t count, G_GNUC_UNUSED GError **error)
{
    return true;
}

static bool restore_references(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED GError **error)
{
    return true;
}

static bool create_foreign_keys(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED const Table *table,
                                G_GNUC_UNUSED GError **error)
{
    return true;
}

static bool create_schema(Connection *db, const char *name, GError **error)
{
    return mongo_run(mongo_of(db), name, BCON_NEW("create", OWN_NAME_PREFIX "schema"), error);
}

const DatabaseDriver MONGO_DRIVER = {
    .name = MONGO_DIALECT,
    .example = "mongodb://host/database",
    .max_name_bytes = 190,
    .max_columns = SHAPE_MAX_COLUMNS,
    .text_holds_nul = true,
    .real_holds_nan = true,
    .has_exact_decimals = true,
    .keeps_documents = true,

    .accepts = mongo_accepts,
    .locate = mongo_locate,
    .connect = mongo_connect,
    .disconnect = mongo_disconnect,
    .reset = mongo_reset,

    .list_schemas = mongo_list_schemas,
    .list_tables = mongo_list_tables,
    .describe = mongo_describe,
    .define = mongo_define,
    .describe_query = describe_query,

    .begin_read = mongo_begin_read,
    .plan_shards = mongo_plan_shards,
    .read = mongo_read,
    .count_rows = mongo_count_rows,

    .begin_write = mongo_begin_write,
    .lock_table = lock_table,
    .write = mongo_write,
    .savepoint = savepoint,
    .defer_references = defer_references,
    .restore_references = restore_references,
    .execute = execute,
    .commit = mongo_commit,

    .create_schema = create_schema,
    .create_table = mongo_create_table,
    .create_indexes = mongo_create_indexes,
    .create_foreign_keys = create_foreign_keys,
    .drop_table = mongo_drop_table,
};
