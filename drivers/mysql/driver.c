#include "driver.h"

const DatabaseDriver MYSQL_DRIVER = {
    .name = MY_DIALECT,
    .example = "mysql://user@host/database",
    .max_name_bytes = MY_MAX_NAME,
    .max_columns = 1017,
    .names_ignore_case = true,
    .text_holds_nul = true,
    .has_odd_times = true,
    .checker = &MY_CHECKER,

    .accepts = my_accepts,
    .locate = my_locate,
    .connect = my_connect,
    .disconnect = my_disconnect,
    .reset = my_reset,

    .list_schemas = my_list_schemas,
    .list_tables = my_list_tables,
    .describe = my_describe,
    .define = my_define,
    .describe_query = my_describe_query,

    .begin_read = my_begin_read,
    .plan_shards = my_plan_shards,
    .read = my_read,
    .count_rows = my_count_rows,

    .begin_write = my_begin_write,
    .lock_table = my_lock_table,
    .write = my_write,
    .savepoint = my_savepoint,
    .defer_references = my_defer_references,
    .restore_references = my_restore_references,
    .execute = my_execute,
    .commit = my_commit,

    .create_schema = my_create_schema,
    .create_table = my_create_table,
    .create_indexes = my_create_indexes,
    .create_foreign_keys = my_create_foreign_keys,
    .drop_table = my_drop_table,
};
