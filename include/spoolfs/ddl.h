/* The text of a .ddl file, to and from a Table. docs/types.md describes the dialect. */
#pragma once

#include "spoolfs/sql.h"

Table *ddl_parse(const char *text, GError **error);
char *ddl_print(const Table *table);

/* For a database that keeps its definitions as text: reads its CREATE TABLE and CREATE INDEX statements, and
 * passes over clauses that a Table has no place for. */
Table *ddl_parse_native(const char *text, SqlSyntax syntax, GError **error);

/* Clauses that the dialect shares with standard SQL, for drivers to build their statements from. */
void ddl_append_constraint(GString *sql, const Constraint *constraint);
void ddl_append_column(GString *sql, const Column *column);
void ddl_append_index(GString *sql, const Index *index, const TableName *table);
void ddl_append_prerequisite(GString *sql, const Prerequisite *prerequisite);
void ddl_append_partition(GString *sql, const Partition *partition, const char *schema);

/* A few words that identify it, for a message. */
char *ddl_name_constraint(const Constraint *constraint);
