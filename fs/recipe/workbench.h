/* A private SQLite database for a step: it evaluates, sorts and indexes. What does not fit its cache goes to
 * spools, so --spool and --max-spool hold for it, and its clock stands at the recipe's time. */
#pragma once

#include <sqlite3.h>

#include "recipe/recipe.h"

/* The table of rows that a step hands to SQLite, one at a time. */
#define WORKBENCH_ROWS "\"spoolfs/rows\""

typedef struct Workbench Workbench;
struct Workbench {
    sqlite3_vfs vfs;
    char name[32];
    sqlite3 *db;
    const Recipe *recipe;
    GError *error; /* why a spool or `advance` failed */

    const char *columns; /* of the table of rows, as SQL; while it is being made */
    /* Optional: moves to the next row, the first included. False at the end, or with an error. */
    bool (*advance)(void *context, GError **error);
    void (*give)(void *context, sqlite3_context *result, size_t column);
    void *context;
};

Workbench *workbench_new(const Recipe *recipe, GError **error);
/* Also finalizes its statements. */
void workbench_free(Workbench *bench);

/* Each column is followed by a comma. `give` and the context must have been set. */
bool workbench_declare_rows(Workbench *bench, const char *columns, GError **error);

bool workbench_run(Workbench *bench, const char *sql, GError **error);
sqlite3_stmt *workbench_prepare(Workbench *bench, const char *sql, GError **error);

/* Sets the error of the last call, and is false. */
bool workbench_fail(Workbench *bench, GError **error);

/* spool_vfs.c */
void workbench_fill_vfs(Workbench *bench);
