/* What can be done with a table's definition besides reading and writing it as DDL. */
#pragma once

#include "spoolfs/options.h"
#include "spoolfs/table.h"

/* The text of a .schema file: the facts of the .ddl file, as JSON. */
char *definition_to_json(const Table *table);

/* Gives the table exactly this name, and makes the rest follow: references to itself, and the names of its
 * indexes, constraints and partitions, which must not collide with the original's. The style applies to
 * columns, indexes, partitions and referenced tables. */
void definition_rename(Table *table, const TableName *name, NameStyle style);

/* Leaves what a plain copy of a table has: columns, types, NOT NULL, defaults, the primary key and traits. */
void definition_keep_columns(Table *table);

/* For the start of a .ddl file, which ends with a whole token: fails only for what no more text could mend.
 */
bool ddl_check_start(const char *text, GError **error);
