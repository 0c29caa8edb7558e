/* What the files behind table_write share. A feed may be read several times: to stage it, to load it, and
 * again after the database has refused a row. */
#pragma once

#include "copy/write.h"

/* Passes rejects on, but not those that an earlier pass already did. */
typedef struct {
    RejectSink sink;
    RejectSink *next;
    GHashTable *told; /* hashes of the ids and reasons */
} FreshRejects;

typedef struct {
    Connection *db;
    const TableWrite *write;
    WriteResult *result;
    Mapping mapping;
    Shape *read_as;
    Checksum sent;
    FreshRejects rejects;
    Stage *stage;     /* once the rows have been screened */
    Mapping staged;   /* the columns and the key that it points at */
    GArray *files;    /* see screen.c */
    bool has_counted; /* the progress has seen the rows */
} Attempt;

/* write.c */
/* Opens the feed from its start. */
bool attempt_open(Attempt *attempt, GError **error);
LoadPlan attempt_plan(const Attempt *attempt, LoadMode mode);
/* These send the open feed, less its faults, and fill the result. The second sets aside what is refused. */
bool attempt_send(Attempt *attempt, const LoadPlan *plan, RejectSink *rejects, GError **error);
bool attempt_sift(Attempt *attempt, const LoadPlan *plan, RejectSink *rejects, GError **error);
/* A row that is sent apart from a later one that it refers to would seem an orphan. */
bool attempt_defer_own_references(const Attempt *attempt, bool *has_any, GError **error);
/* Whether the result blames a row that could be set aside. */
bool attempt_was_refused(const Attempt *attempt, const GError *error);

/* validate.c */
bool attempt_sum_table(Attempt *attempt, Checksum *checksum, GError **error);
bool attempt_validate(Attempt *attempt, const Checksum *before, GError **error);

/* screen.c */
/* Stages the open feed, and applies the job's checks. */
bool attempt_screen(Attempt *attempt, GError **error);
/* Fails if there are more faults than max_errors allows. */
bool attempt_judge_faults(Attempt *attempt, GError **error);
/* Reads the feed once more, to pass its rejects on. */
bool attempt_report(Attempt *attempt, GError **error);
/* Sets aside the stage's faults, before they are conformed. NULL if there are none. */
RowStep *fault_step_new(Attempt *attempt);

/* write_staged.c */
bool attempt_apply_strategy(Attempt *attempt, GError **error);
