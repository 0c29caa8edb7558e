#include "jobs/history.h"

#include <fcntl.h>
#include <unistd.h>

static const char *const STATE_NAMES[] = {"queued", "running", "done", "failed", "cancelled", "unknown"};

const char *run_state_name(RunState state)
{
    return STATE_NAMES[state];
}

static RunState state_named(const char *name)
{
    RunState state = RUN_QUEUED;
    while (state < RUN_UNKNOWN && g_strcmp0(name, STATE_NAMES[state]) != 0)
        state++;
    return state;
}

History *history_open(const char *folder, GError **error)
{
    History *history = g_new(History, 1);
    history->lock_path = g_build_filename(folder, "jobs.lock", NULL);
    if (state_file_open(&history->file, folder, error))
        return history;
    history_close(history);
    return NULL;
}

void history_close(History *history)
{
    if (!history)
        return;
    state_file_close(&history->file);
    g_free(history->lock_path);
    g_free(history);
}

void run_record_clear(RunRecord *record)
{
    g_free(record->job);
    g_free(record->spec);
    g_free(record->error);
    g_free(record->pending_identity);
    g_free(record->pending_transaction);
    *record = (RunRecord){0};
}

/* A run's lock is on the byte at its id. It belongs to the open file, so threads can tell each other apart.
 */
static struct flock lock_of(int64_t id)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = id, .l_len = 1};
}

void claim_release(Claim *claim)
{
    if (claim->lock >= 0)
        close(claim->lock);
    claim->lock = -1;
}

bool run_claim(History *history, int64_t id, Claim *claim)
{
    struct flock lock = lock_of(id);
    *claim = (Claim){id, open(history->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
    if (claim->lock >= 0 && fcntl(claim->lock, F_OFD_SETLK, &lock) < 0)
        claim_release(claim);
    return claim->lock >= 0;
}

bool run_is_held(History *history, int64_t id)
{
    struct flock lock = lock_of(id);
    int fd = open(history->lock_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool held = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return held;
}

static bool insert_run(History *history, const char *job, const char *spec, bool exclusive, Claim *claim,
                       GError **error)
{
    StateFile *file = &history->file;
    g_autoptr(sqlite3_stmt) busy =
        state_prepare(file, "SELECT 1 FROM runs WHERE job = ? AND ended IS NULL", "t", job);
    if (exclusive && state_step(busy))
        return fail(error, EBUSY, "job %s is running; wait for it, or cancel it", job);
    return state_run(file, error,
                     "INSERT INTO runs(job, number, spec, state, queued)"
                     " SELECT ?1, coalesce(max(number), 0) + 1, ?2, 'queued', ?3 FROM runs WHERE job = ?1",
                     "tti", job, spec, milliseconds_now()) &&
           (run_claim(history, sqlite3_last_insert_rowid(file->handle), claim) ||
            fail_errno(error, "cannot lock %s", history->lock_path)) &&
           state_run(file, error,
                     "DELETE FROM runs WHERE ended IS NOT NULL AND ("
                     " (job = ?1 AND number <= (SELECT max(number) FROM runs WHERE job = ?1) - ?2)"
                     " OR (id <= (SELECT id FROM runs ORDER BY id DESC LIMIT 1 OFFSET ?3) AND id NOT IN"
                     "  (SELECT max(id) FROM runs JOIN definitions ON name = job GROUP BY job)))",
                     "tii", job, (int64_t)RUNS_KEPT_FOR_A_JOB, (int64_t)RUNS_KEPT_IN_ALL);
}

bool run_add(History *history, const char *job, const char *spec, bool exclusive, Claim *claim,
             GError **error)
{
    StateFile *file = &history->file;
    *claim = (Claim){0, -1};
    HOLD(&file->lock);
    if (state_begin(file, false, error) &&
        state_end(file, insert_run(history, job, spec, exclusive, claim, error), error))
        return true;
    claim_release(claim);
    return false;
}

bool run_read(History *history, int64_t id, RunRecord *record)
{
    HOLD(&history->file.lock);
    g_autoptr(sqlite3_stmt) row = state_prepare(
        &history->file,
        "SELECT job, number, spec, state, queued, started, ended, error, cancel, last_commit, pending,"
        " pending_identity, pending_transaction FROM runs WHERE id = ?",
        "i", id);
    if (!state_step(row))
        return false;
    *record = (RunRecord){id,
                          state_text(row, 0),
                          sqlite3_column_int64(row, 1),
                          state_text(row, 2),
                          state_named((const char *)sqlite3_column_text(row, 3)),
                          sqlite3_column_int64(row, 4),
                          sqlite3_column_int64(row, 5),
                          sqlite3_column_int64(row, 6),
                          state_text(row, 7),
                          sqlite3_column_int(row, 8),
                          sqlite3_column_int(row, 9),
                          sqlite3_column_int(row, 10),
                          state_text(row, 11),
                          state_text(row, 12)};
    return true;
}

int64_t run_find(History *history, const char *job, int64_t number)
{
    HOLD(&history->file.lock);
    g_autoptr(sqlite3_stmt) found = state_prepare(
        &history->file, "SELECT max(id) FROM runs WHERE job = ?1 AND ?2 IN (0, number)", "ti", job, number);
    return state_step(found) ? sqlite3_column_int64(found, 0) : 0;
}

GArray *runs_unsettled(History *history, bool with_unknown)
{
    GArray *ids = g_array_new(false, false, sizeof(int64_t));
    HOLD(&history->file.lock);
    g_autoptr(sqlite3_stmt) rows = state_prepare(
        &history->file,
        with_unknown
            ? "SELECT id FROM runs WHERE ended IS NULL OR (pending AND pending_transaction IS NOT NULL)"
            : "SELECT id FROM runs WHERE ended IS NULL",
        "");
    while (state_step(rows)) {
        int64_t id = sqlite3_column_int64(rows, 0);
        g_array_append_val(ids, id);
    }
    return ids;
}

char **runs_list_numbers(History *history, const char *job)
{
    HOLD(&history->file.lock);
    return state_texts(
        state_prepare(&history->file, "SELECT number FROM runs WHERE job = ? ORDER BY number", "t", job));
}

char **runs_list_jobs(History *history)
{
    HOLD(&history->file.lock);
    return state_texts(state_prepare(&history->file, "SELECT DISTINCT job FROM runs ORDER BY job", ""));
}

void run_note_start(History *history, int64_t id)
{
    HOLD(&history->file.lock);
    state_run(&history->file, NULL, "UPDATE runs SET state = 'running', started = ? WHERE id = ?", "ii",
              milliseconds_now(), id);
}

bool run_note_end(History *history, int64_t id, RunState state, const char *message, GError **error)
{
    HOLD(&history->file.lock);
    return state_run(&history->file, error, "UPDATE runs SET state = ?, error = ?, ended = ? WHERE id = ?",
                     "ttii", STATE_NAMES[state], message, milliseconds_now(), id);
}

bool runs_ask_to_cancel(History *history, const char *job)
{
    HOLD(&history->file.lock);
    return state_run(&history->file, NULL, "UPDATE runs SET cancel = 1 WHERE job = ? AND ended IS NULL", "t",
                     job) &&
           sqlite3_changes(history->file.handle) > 0;
}
