#include "postgres.h"

const DatabaseDriver POSTGRES_DRIVER = {
    .name = PG_DIALECT,
    .example = "postgresql://user@host/database",
    .max_name_bytes = PG_MAX_NAME_BYTES,
    .max_columns = 1600,
    .real_holds_nan = true,
    .has_exact_decimals = true,

    .accepts = pg_accepts,
    .locate = pg_locate,
    .connect = pg_connect,
    .disconnect = pg_disconnect,
    .reset = pg_reset,

    .list_schemas = pg_list_schemas,
    .list_tables = pg_list_tables,
    .list_extras = pg_list_extras,
    .describe = pg_describe,
    .define = pg_define,
    .describe_query = pg_describe_query,

    .begin_read = pg_begin_read,
    .export_snapshot = pg_export_snapshot,
    .join_snapshot = pg_join_snapshot,
    .plan_shards = pg_plan_shards,
    .read = pg_read,
    .count_rows = pg_count_rows,

    .begin_write = pg_begin_write,
    .lock_table = pg_lock_table,
    .write = pg_write,
    .relay = pg_relay,
    .savepoint = pg_savepoint,
    .defer_references = pg_defer_references,
    .restore_references = pg_restore_references,
    .execute = pg_execute,
    .commit = pg_commit,
    .name_transaction = pg_name_transaction,
    .learn_fate = pg_learn_fate,

    .create_schema = pg_create_schema,
    .create_table = pg_create_table,
    .create_indexes = pg_create_indexes,
    .create_foreign_keys = pg_create_foreign_keys,
    .drop_table = pg_drop_table,
};
