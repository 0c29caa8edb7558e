/* Saved jobs and their runs. A run belongs to whoever holds its lock, which a crash releases; so any process
 * can tell a run that is going on from one that was cut off. */
#pragma once

#include "jobs/state_file.h"
#include "transfer/transfer.h"

typedef struct {
    StateFile file;
    char *lock_path;
} History;

History *history_open(const char *folder, GError **error);
void history_close(History *history);

/* saved_jobs.c */
bool definition_save(History *history, const char *name, const char *text, int64_t every, GError **error);
char *definition_find(History *history, const char *name);
bool definition_forget(History *history, const char *name, GError **error);
/* These give NULL-terminated arrays. */
char **definitions_list(History *history);
char **definitions_due(History *history);
/* When the next job with an interval is due, whether or not it is running; or 0. */
int64_t definitions_next_due(History *history);

/* history.c */
enum { RUNS_KEPT_FOR_A_JOB = 50, RUNS_KEPT_IN_ALL = 2000 };

typedef enum { RUN_QUEUED, RUN_RUNNING, RUN_DONE, RUN_FAILED, RUN_CANCELLED, RUN_UNKNOWN } RunState;
const char *run_state_name(RunState state);

typedef struct {
    int64_t id; /* among all runs */
    char *job;
    int64_t number; /* among its job's */
    char *spec;
    RunState state;
    int64_t queued, started, ended; /* milliseconds since 1970, or 0 */
    char *error;
    bool cancel_asked;
    bool last_commit; /* the latest commit that it began leaves nothing to do */
    bool pending;     /* and has not been concluded */
    char *pending_identity, *pending_transaction;
} RunRecord;

void run_record_clear(RunRecord *record);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunRecord, run_record_clear)

typedef struct {
    int64_t id;
    int lock;
} Claim;

/* Adds a queued run. If it is `exclusive`, fails with EBUSY while the job has one that has not ended. */
bool run_add(History *history, const char *job, const char *spec, bool exclusive, Claim *claim,
             GError **error);
/* Takes a run that nobody holds. */
bool run_claim(History *history, int64_t id, Claim *claim);
void claim_release(Claim *claim);
bool run_is_held(History *history, int64_t id);

bool run_read(History *history, int64_t id, RunRecord *record);
/* The id of a job's run with this number, or with 0, of its latest. 0 if there is none. */
int64_t run_find(History *history, const char *job, int64_t number);
/* The ids of the runs that have not ended; and perhaps of those whose last commit may yet be asked about. */
GArray *runs_unsettled(History *history, bool with_unknown);
char **runs_list_numbers(History *history, const char *job);
char **runs_list_jobs(History *history);

void run_note_start(History *history, int64_t id);
bool run_note_end(History *history, int64_t id, RunState state, const char *message, GError **error);
/* Asks each unended run of the job to stop. False if there is none. */
bool runs_ask_to_cancel(History *history, const char *job);

/* tallies.c */
void tallies_record(History *history, int64_t id, const Tally *tallies, size_t count);
bool tallies_intend(History *history, int64_t id, const Intent *intent, GError **error);
void tallies_conclude(History *history, int64_t id, Fate fate);

/* streams.c: texts of a run that only grow. */
#define STREAM_STATUS "status"
#define STREAM_LOG "log"
#define STREAM_REJECTS "rejects.jsonl"
#define STREAM_LEFT_OUT "left out"

void stream_append(History *history, int64_t id, const char *name, const char *text);
uint64_t stream_length(History *history, int64_t id, const char *name);
size_t stream_read(History *history, int64_t id, const char *name, uint64_t offset, char *to, size_t length);
/* All that follows the offset. */
char *stream_text(History *history, int64_t id, const char *name, uint64_t offset);

/* reports.c */
char *report_result(History *history, int64_t id);
char *report_list(History *history);
/* A status line. The estimate is 0 where there is none. */
char *report_status(RunState state, uint64_t rows, uint64_t expected, double seconds);

static inline int64_t milliseconds_now(void)
{
    return g_get_real_time() / G_TIME_SPAN_MILLISECOND;
}
