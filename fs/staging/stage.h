/* A load's rows in a temporary table, inside the load's transaction. Rules move some of them to a table of
 * faults, and a strategy may then move the rest into the target. In the SQL here, `t` is a row of the target
 * and `s` one of the stage. */
#pragma once

#include "staging/rules.h"

#define STAGE_ROWS OWN_NAME_PREFIX "staging"
#define STAGE_FAULTS OWN_NAME_PREFIX "faults"   /* rows, with the number of the rule that each broke */
#define STAGE_ARRIVED OWN_NAME_PREFIX "arrived" /* the input's keys, where some rows could not be staged */
#define STAGE_TOUCHED OWN_NAME_PREFIX "touched" /* under mode=changes, the keys that the input speaks for */
#define RULE_NUMBER OWN_NAME_PREFIX "rule"

#define VALID_FROM "valid_from"
#define VALID_TO "valid_to"

/* What a load says beyond its LoadPlan. All of it is optional. */
typedef struct {
    const char *strategy;      /* a user's template, in place of the mode's own */
    bool is_partial;           /* rows that the input lacks are not gone */
    const Table *promised;     /* has the keys that the table lacks for now */
    const GPtrArray *unloaded; /* of TableName: their rows are yet to come */
    uint64_t recycled;         /* the rows up to this id come from an error table */
} StageTerms;

static inline bool uses_strategy(LoadMode mode, const StageTerms *terms)
{
    return mode_has_strategy(mode) || terms->strategy;
}

typedef struct {
    uint64_t id;
    const Rule *rule; /* NULL for a recycled row that a later one replaces, which is no fault */
} Fault;

typedef struct {
    Connection *db;
    LoadPlan plan;
    StageTerms terms;
    char **columns;
    char *target; /* SQL, after FROM */
    Guards guards;
    bool has_arrived, has_touched;
    bool has_spelled_keys; /* they come from a file, so one that is unfit may be meant for any row */
    bool knows_all_keys;   /* otherwise no row can be called gone */
    bool has_table_rules;
    GPtrArray *rules;
    GArray *faults;  /* of Fault, by id */
    int64_t moved;   /* rows in the table of faults */
    int64_t indexes; /* how many have been made */
} Stage;

/* stage.c */
/* Makes an empty stage, which `plan` then points at. The plan's shape, table and key outlive it. */
Stage *stage_new(Connection *db, const LoadPlan *plan, const StageTerms *terms, GError **error);
/* Only a rollback removes the tables of one that is not dropped. */
void stage_free(Stage *stage);
/* For when its rows, and any tables of keys, are in. */
bool stage_settle(Stage *stage, GError **error);
bool stage_drop(Stage *stage, GError **error);
bool stage_index(Stage *stage, const char *table, char *const *columns, GError **error);

/* The key that rows are matched by, or else the table's own if that is staged; or NULL. */
char *const *stage_key(const Stage *stage);
bool stage_has_all(const Stage *stage, char *const *columns);
char *spell_same_key(char *const *key, const char *alias, const char *other_alias);
/* SQL: the input says that row t is no more. */
char *stage_spell_gone(const Stage *stage);
/* SQL: the load will leave row t as it is. */
char *stage_spell_stays(const Stage *stage);

/* judge.c: these add to the faults. */
/* The job's checks, and what matching by key needs. */
bool stage_apply_checks(Stage *stage, GError **error);
/* The target's constraints, as far as the staged columns show them. The second call does nothing. */
bool stage_apply_table_rules(Stage *stage, GError **error);
void stage_add_refusal(Stage *stage, const Reject *reject);
/* What is wrong with the first fault's row. */
char *stage_explain_first(const Stage *stage, GError **error);

/* keys.c */
/* SQL: the key of row t, for a message. */
char *spell_shown_key(const Stage *stage);
bool stage_check_keys(const Stage *stage, GError **error);

/* strategy.c */
typedef struct {
    uint64_t inserted, updated, deleted;
} Changes;

/* As in "1 inserted, 2 updated, 3 deleted". */
char *changes_describe(const Changes *changes);

/* If it fails and `undone` is set, the target is as before, and it may be called again. */
bool stage_apply(Stage *stage, Changes *changes, bool *undone, GError **error);
/* The same, but changed rows are deleted and inserted, so that they can trade unique values. Sets no error
 * where something could tell the difference. */
bool stage_apply_by_reinserting(Stage *stage, Changes *changes, GError **error);

/* The statements that a load would run, as an array of Statement. */
GPtrArray *strategy_preview(const DatabaseDriver *driver, const LoadPlan *plan, const StageTerms *terms,
                            GError **error);
