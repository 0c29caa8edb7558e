/* A batch is recorded when it begins and when it ends. In between, its progress is written every second,
 * except where that would have to wait for the job's own reading; there only this process knows it. */
#include <signal.h>
#include <unistd.h>

#include "catalog/listing.h"
#include "format/json.h"
#include "services/internal.h"

enum { TELL_EVERY_MS = 1000, LAST_WORD_MS = 10000 };

struct ServiceBatch {
    ServiceRef ref;
    BatchOwner owner;
    int64_t id;
    gint64 began;
    pthread_t teller;
    Cancel ended;
    char *step; /* guarded by the lock of all */
};

static pthread_mutex_t running_lock = PTHREAD_MUTEX_INITIALIZER;
static GSList *running;

static char *spell_parameters(const Options *keys)
{
    GString *json = g_string_new("{");
    for (guint i = 0; i < keys->given->len; i++) {
        g_autofree char *key = options_key_at(keys, i);
        if (!g_str_has_prefix(key, "param.") || !options_in_force(keys, i))
            continue;
        g_autofree char *name = json_quote(key + strlen("param.")),
                        *value = json_quote(options_given(keys, key));
        g_string_append_printf(json, "%s%s: %s", json->len > 1 ? ", " : "", name, value);
    }
    return g_string_free(g_string_append_c(json, '}'), false);
}

void keys_join_batch(Options *keys, int64_t id)
{
    g_autofree char *parameters = spell_parameters(keys);
    keys->batch_id = id;
    keys->batch =
        id ? g_strdup_printf("{\"id\": %" G_GINT64_FORMAT ", \"params\": %s}", id, parameters) : NULL;
}

/* The total is an estimate, so only the end is 100. */
static int64_t percent_of(const ServiceBatch *batch)
{
    uint64_t expected = *batch->owner.expected;
    return expected ? (int64_t)MIN(*batch->owner.rows * 100 / expected, 99) : 0;
}

static char *copy_step(const ServiceBatch *batch)
{
    HOLD(&running_lock);
    return g_strdup(batch->step);
}

static bool record(const ServiceBatch *batch, ServiceAccess access, const char *state, const char *message,
                   GError **error)
{
    g_auto(Service) service = {0};
    Patience patience = patience_of(access == SERVICE_WRITE ? NULL : (Cancel *)&batch->ended, LAST_WORD_MS);
    bool is_done = strcmp(state, "done") == 0;
    g_autofree char *step = is_done ? g_strdup(state) : copy_step(batch);
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    bool done = service_open(&service, (ServiceRef){batch->ref.source, batch->ref.name, &patience.cancel},
                             access, error) &&
                ask_succeeded(db_ask_with(service.db, PARAMETERS(state, step, valid), error,
                                          "UPDATE %T SET state = $1, step = $2, percent = %I, elapsed = %I / "
                                          "1000.0, error = NULLIF($3, '') WHERE batch = %I",
                                          &service.batches, is_done ? 100 : percent_of(batch),
                                          (g_get_monotonic_time() - batch->began) / 1000, batch->id)) &&
                service.db->driver->commit(service.db, error);
    service_clear(&service);
    return done;
}

static void *tell(void *argument)
{
    ServiceBatch *batch = argument;
    for (gint64 told = batch->began; !cancel_requested(&batch->ended);
         g_usleep(CANCEL_POLL_MS * G_TIME_SPAN_MILLISECOND))
        if (g_get_monotonic_time() - told >= TELL_EVERY_MS * G_TIME_SPAN_MILLISECOND &&
            !batch->ref.source->driver->writer_locks_database) {
            record(batch, SERVICE_WRITE_IF_FREE, "running", "", NULL);
            told = g_get_monotonic_time();
        }
    return NULL;
}

ServiceBatch *service_batch_begin(ServiceRef ref, const Options *keys, BatchOwner owner, int64_t *id,
                                  GError **error)
{
    g_auto(Service) service = {0};
    g_autofree char *parameters = spell_parameters(keys), *now = service_now();
    if (!service_open(&service, ref, SERVICE_READ, error))
        return NULL;
    service_clear(&service);
    if (!service_open(&service, ref, SERVICE_WRITE, error) ||
        !service.db->driver->lock_table(service.db, &service.batches, MODE_UPSERT, error) ||
        !db_integer(service.db, id, error, "SELECT coalesce(max(batch), 0) + 1 FROM %T", &service.batches) ||
        !ask_succeeded(db_ask_with(
            service.db, PARAMETERS(owner.job ? owner.job : "", parameters, now, g_get_host_name()), error,
            "INSERT INTO %T VALUES (%I, $1, %I, $2, 'running', 'planning', 0, $3, 0, NULL, $4, %I)",
            &service.batches, *id, owner.run, (int64_t)getpid())) ||
        !service.db->driver->commit(service.db, error))
        return NULL;
    ServiceBatch *batch = g_new(ServiceBatch, 1);
    ref.name = g_strdup(ref.name);
    *batch = (ServiceBatch){ref, owner, *id, g_get_monotonic_time(), .step = g_strdup("planning")};
    batch->teller = thread_start(tell, batch);
    HOLD(&running_lock);
    running = g_slist_prepend(running, batch);
    return batch;
}

void service_batch_tell(ServiceBatch *batch, const char *verb, const char *subject)
{
    if (!batch)
        return;
    HOLD(&running_lock);
    g_free(batch->step);
    batch->step = g_strjoin(" ", verb, subject, NULL);
}

bool service_batch_end(ServiceBatch *batch, const GError *outcome, GError **error)
{
    const char *state = !outcome                                       ? "done"
                        : error_code(outcome) == ERROR_CANCELLED       ? "cancelled"
                        : error_code(outcome) == ERROR_OUTCOME_UNKNOWN ? "unknown"
                                                                       : "failed";
    cancel_request(&batch->ended, "the batch has ended");
    pthread_join(batch->teller, NULL);
    bool done = record(batch, SERVICE_WRITE, state, outcome ? outcome->message : "", error);
    HOLD(&running_lock);
    running = g_slist_remove(running, batch);
    g_free(batch->step);
    g_free((char *)batch->ref.name);
    g_free(batch);
    return done;
}

enum { STATE, STEP, PERCENT, ELAPSED, LIVE_COLUMNS };

static bool add_own_progress(const Service *service, int64_t id, GString **cases)
{
    HOLD(&running_lock);
    for (const GSList *link = running; link; link = link->next) {
        const ServiceBatch *batch = link->data;
        if (batch->id != id || batch->ref.source != service->ref.source ||
            strcmp(batch->ref.name, service->ref.name) != 0)
            continue;
        sql_append(cases[STEP], " WHEN %I THEN %Q", id, batch->step);
        sql_append(cases[PERCENT], " WHEN %I THEN %I", id, percent_of(batch));
        sql_append(cases[ELAPSED], " WHEN %I THEN %I / 1000.0", id,
                   (g_get_monotonic_time() - batch->began) / 1000);
        return true;
    }
    return false;
}

/* This process knows which of its own are running. */
static bool has_gone(pid_t process)
{
    return process == getpid() || (kill(process, 0) < 0 && errno == ESRCH);
}

char *batches_select(const Service *service, GError **error)
{
    static const char *const NAMES[] = {"state", "step", "percent", "elapsed"};
    g_autoptr(Answer) unended = db_ask_with(
        service->db, PARAMETERS(g_get_host_name()), error,
        "SELECT batch, process FROM %T WHERE state = 'running' AND machine = $1", &service->batches);
    if (!unended)
        return NULL;
    GString *cases[LIVE_COLUMNS];
    for (size_t i = 0; i < LIVE_COLUMNS; i++)
        cases[i] = g_string_new("CASE batch WHEN 0 THEN NULL");
    for (size_t r = 0; r < unended->count; r++)
        if (!add_own_progress(service, answer_integer(unended, r, 0), cases) &&
            has_gone((pid_t)answer_integer(unended, r, 1)))
            sql_append(cases[STATE], " WHEN %I THEN CASE state WHEN 'running' THEN 'unknown' ELSE state END",
                       answer_integer(unended, r, 0));
    for (size_t i = 0; i < LIVE_COLUMNS; i++)
        sql_append(cases[i], " ELSE %N END AS %N", NAMES[i], NAMES[i]);
    char *sql = sql_format(
        "SELECT batch, job, run, parameters, %s, %s, %s, started, %s, error FROM %T ORDER BY 1",
        cases[STATE]->str, cases[STEP]->str, cases[PERCENT]->str, cases[ELAPSED]->str, &service->batches);
    for (size_t i = 0; i < LIVE_COLUMNS; i++)
        g_string_free(cases[i], true);
    return sql;
}
