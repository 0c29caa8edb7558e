/* SQLite files as a database. */
#include "driver.h"

const DatabaseDriver SQLITE_DRIVER = {
    .name = SQLITE_DIALECT,
    .example = "the path of a SQLite file",
    .max_columns = 2000,
    .names_ignore_case = true,
    .text_holds_nul = true,
    .has_untyped_columns = true,
    .writer_locks_database = true,
    .checker = &SQLITE_CHECKER,
    .stager = &SQLITE_STAGER,
    .journaler = &SQLITE_JOURNALER,
    .viewer = &SQLITE_VIEWER,

    .accepts = sqlite_accepts,
    .locate = sqlite_locate,
    .connect = sqlite_connect,
    .disconnect = sqlite_disconnect,
    .reset = sqlite_reset,

    .list_schemas = sqlite_list_schemas,
    .list_tables = sqlite_list_tables,
    .describe = sqlite_describe,
    .define = sqlite_define,
    .describe_query = sqlite_describe_query,
    .mark = sqlite_mark,

    .begin_read = sqlite_begin_read,
    .plan_shards = sqlite_plan_shards,
    .read = sqlite_read,
    .count_rows = sqlite_count_rows,

    .begin_write = sqlite_begin_write,
    .lock_table = sqlite_lock_table,
    .write = sqlite_write,
    .savepoint = sqlite_savepoint,
    .defer_references = sqlite_defer_references,
    .restore_references = sqlite_restore_references,
    .execute = sqlite_execute,
    .ask = sqlite_ask,
    .commit = sqlite_commit,

    .create_table = sqlite_create_table,
    .create_indexes = sqlite_create_indexes,
    .create_foreign_keys = sqlite_create_foreign_keys,
    .drop_table = sqlite_drop_table,
};
