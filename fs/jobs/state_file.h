/* The SQLite file in which jobs are kept. Any number of threads and processes may share it. */
#pragma once

#include <sqlite3.h>

#include "spoolfs/cancel.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

typedef struct {
    char *path;
    sqlite3 *handle;
    pthread_mutex_t lock; /* held around every use of the handle */
} StateFile;

bool state_file_open(StateFile *file, const char *folder, GError **error);
void state_file_close(StateFile *file);

/* `types` has a letter for each parameter: i for an int64_t, t for a string or NULL. */
sqlite3_stmt *state_prepare(StateFile *file, const char *sql, const char *types, ...);
/* Whether it gave a row. Accepts NULL. */
bool state_step(sqlite3_stmt *statement);
/* Runs a prepared statement to its end, and frees it. */
bool state_finish(StateFile *file, sqlite3_stmt *statement, GError **error);
#define state_run(file, error, ...) state_finish(file, state_prepare(file, __VA_ARGS__), error)

/* A `durable` transaction is on the disk when it ends. Others may be lost to a power cut, but not to a crash.
 */
bool state_begin(StateFile *file, bool durable, GError **error);
/* Commits if all went `well`, and otherwise rolls back. */
bool state_end(StateFile *file, bool well, GError **error);

char *state_text(sqlite3_stmt *statement, int column);
/* The first column of every row. Frees the statement. */
char **state_texts(sqlite3_stmt *statement);
