/* The databases that have been tried, and where their ODBC drivers would otherwise change a value. */
#include "driver.h"

#define OF_THE_TABLE " FROM information_schema.columns WHERE table_schema = ? AND table_name = ?"

static const Product PRODUCTS[] = {
    /* Its driver drops a time's zone, and has no infinity or years BC. */
    {"PostgreSQL", "SET TIME ZONE 'UTC'", NULL, "CAST(%N AS text)", NULL,
     "SELECT column_name, CAST(is_generated = 'ALWAYS' AS integer), NULL" OF_THE_TABLE,
     .types = {[TYPE_BOOLEAN] = "boolean",
               [TYPE_DECIMAL] = "numeric",
               [TYPE_BLOB] = "bytea",
               [TYPE_TIMESTAMP] = "timestamp",
               [TYPE_TIMESTAMPTZ] = "timestamptz",
               [TYPE_UUID] = "uuid",
               [TYPE_JSON] = "json"},
     .has_savepoints = true, .makes_up_sizes = true},
    {"MariaDB",
     "SET time_zone = '+00:00', group_concat_max_len = 1073741824; SET sql_mode = CONCAT(@@sql_mode, "
     "',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')",
     "%N + 0e0", "CAST(%N AS char)",
     "SELECT engine FROM information_schema.tables WHERE table_schema = ? AND table_name = ?"
     " AND engine NOT IN (SELECT engine FROM information_schema.engines WHERE transactions = 'YES')",
     "SELECT column_name, extra REGEXP '(STORED|VIRTUAL) GENERATED', CASE WHEN column_type = 'tinyint(1)'"
     " THEN 'boolean' WHEN data_type = 'timestamp' THEN CONCAT('timestamptz(', datetime_precision, ')') "
     "END" OF_THE_TABLE,
     .find_coerced = "SELECT column_name, column_type" OF_THE_TABLE
                     " AND column_type REGEXP '^(enum|set|year|binary|float[(]|double[(])'",
     .endless_limit = "LIMIT 18446744073709551615", .has_savepoints = true,
     .types = {[TYPE_BOOLEAN] = "boolean",
               [TYPE_DECIMAL] = "decimal(65,30)",
               [TYPE_TEXT] = "longtext CHARACTER SET utf8mb4",
               [TYPE_BLOB] = "longblob",
               [TYPE_TIME] = "time(6)",
               [TYPE_TIMESTAMP] = "datetime(6)",
               [TYPE_TIMESTAMPTZ] = "timestamp(6) NULL"},
     .has_utc_timestamps = true},
    /* Its driver reads a float through text of fifteen digits. */
    {"SQLite", "PRAGMA foreign_keys = ON", "CASE typeof(%N) WHEN 'real' THEN quote(%N) ELSE %N END",
     "CAST(%N AS text)", NULL,
     "SELECT name, hidden > 1, NULL FROM pragma_table_xinfo WHERE schema = ? AND arg = ? AND hidden <> 1",
     .find_obstacle = "SELECT 'this file is in UTF-16, which cannot be read exactly through ODBC; give its "
                      "path as the source' FROM pragma_encoding WHERE encoding <> 'UTF-8'",
     .select_bytes = "CAST(CASE typeof(%N) WHEN 'real' THEN quote(%N) ELSE %N END AS blob)",
     .types = {[TYPE_BOOLEAN] = "boolean",
               [TYPE_DECIMAL] = "text",
               [TYPE_TEXT] = "text",
               [TYPE_BLOB] = "blob",
               [TYPE_INTEGER] = "bigint"},
     .has_savepoints = true, .has_loose_types = true, .has_broken_arrays = true},
};

const Product *odbc_find_product(const char *name)
{
    static const Product ANY_OTHER = {""};
    for (size_t i = 0; i < G_N_ELEMENTS(PRODUCTS); i++)
        if (strcmp(PRODUCTS[i].name, strcmp(name, "MySQL") == 0 ? "MariaDB" : name) == 0)
            return &PRODUCTS[i];
    return &ANY_OTHER;
}
