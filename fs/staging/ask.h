/* Statements that are formatted as sql_format does, for any database. */
#pragma once

#include "spoolfs/stager.h"

/* These free the statement's text. The last gives the first value of the first row, or 0. */
Answer *ask_text(Connection *db, char *sql, const char *const *values, GError **error);
bool ask_succeeded(Answer *answer);
bool ask_take_integer(Answer *answer, int64_t *integer);

#define db_ask(db, error, ...) ask_text(db, sql_format(__VA_ARGS__), NULL, error)
#define db_ask_with(db, values, error, ...) ask_text(db, sql_format(__VA_ARGS__), values, error)
#define db_run(db, error, ...) ask_succeeded(db_ask(db, error, __VA_ARGS__))
#define db_integer(db, integer, error, ...) ask_take_integer(db_ask(db, error, __VA_ARGS__), integer)

/* Sets `table` to NULL where there is none. */
bool db_find_table(Connection *db, const TableName *name, Table **table, GError **error);

/* For a table that jobs share, and that whichever comes first makes: waits for any other transaction that is
 * making or dropping it, and has those that follow wait for this one. */
bool db_reserve_name(Connection *db, const TableName *name, GError **error);
/* As db_find_table; but if there is none, it is this transaction's to make. */
bool db_find_or_reserve(Connection *db, const TableName *name, Table **table, GError **error);

/* Ends the latest savepoint: keeps it if there is no failure, and otherwise undoes it and passes the failure
 * on. `undone` says whether the transaction can go on after that. */
bool db_conclude(Connection *db, GError *failure, bool *undone, GError **error);
