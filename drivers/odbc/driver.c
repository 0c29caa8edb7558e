#include "driver.h"

const DatabaseDriver ODBC_DRIVER = {
    .name = ODBC_DIALECT,
    .example = ODBC_PREFIX "DSN",
    .max_name_bytes = 63,
    .max_columns = 1000,
    .names_ignore_case = true,
    /* So it may, for all that can be known. */
    .writer_locks_database = true,

    .accepts = odbc_accepts,
    .locate = odbc_locate,
    .connect = odbc_connect,
    .disconnect = odbc_disconnect,
    .reset = odbc_reset,

    .list_schemas = odbc_list_schemas,
    .list_tables = odbc_list_tables,
    .describe = odbc_describe,
    .define = odbc_define,
    .describe_query = odbc_describe_query,

    .begin_read = odbc_begin_read,
    .plan_shards = odbc_plan_shards,
    .read = odbc_read,
    .count_rows = odbc_count_rows,

    .begin_write = odbc_begin_write,
    .lock_table = odbc_lock_table,
    .write = odbc_write,
    .savepoint = odbc_savepoint,
    .defer_references = odbc_defer_references,
    .restore_references = odbc_restore_references,
    .execute = odbc_execute,
    .commit = odbc_commit,

    .create_table = odbc_create_table,
    .create_indexes = odbc_create_indexes,
    .create_foreign_keys = odbc_create_foreign_keys,
    .drop_table = odbc_drop_table,
};
