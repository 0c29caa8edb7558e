/* What a database adds to the standard SQL in fs/staging, which judges rows in a temporary table and moves
 * them from there. */
#pragma once

#include "spoolfs/database.h"
#include "spoolfs/sql.h"

/* The last column of a stage: each row's batch_row_id. */
#define ROW_ID OWN_NAME_PREFIX "row"

typedef enum {
    GUARD_TRIGGERS = 1 << 0, /* something may change a row, or pass it over */
    GUARD_FORGIVES = 1 << 1, /* a constraint drops rows where others would refuse them */
} Guards;

typedef bool (*Amendment)(void *context, GError **error);

struct Stager {
    SqlSyntax syntax;
    const char *overriding;       /* lets an INSERT give an identity column its value */
    const char *row_address;      /* names a row of a table that has no key */
    const char *referring_prefix; /* before a column, so that it is compared as a foreign key is */
    bool hashes_joins;            /* so a join needs no index */

    /* These give SQL. The first goes after FROM or UPDATE, and leaves out tables that inherit. */
    char *(*own_rows)(const Table *table);
    char *(*as_text)(const char *expression);
    /* Whether two rows differ as stored. */
    char *(*differs)(const char *alias, const char *other_alias, char *const *columns);

    /* Like `define`, but its SQL names everything in full, and so runs in any schema. */
    Table *(*define_in_full)(Connection *db, const TableName *name, GError **error);
    /* An array of Referrer, without those that defer_references has put off. */
    GPtrArray *(*list_referrers)(Connection *db, const Table *table, GError **error);
    bool (*find_guards)(Connection *db, const LoadPlan *plan, Guards *guards, GError **error);

    /* Makes plan->stage: a temporary table without constraints, whose columns store and compare as those that
     * the plan writes do. */
    bool (*create)(Connection *db, const LoadPlan *plan, GError **error);
    /* Like `write`, into plan->stage. */
    RowSink *(*fill)(Connection *db, const LoadPlan *plan, GError **error);
    /* Has the work change a locked table by its own statements, and does around it what `write` does about
     * triggers, foreign keys and sequences. */
    bool (*amend)(Connection *db, const LoadPlan *plan, Amendment work, void *context, GError **error);
};
