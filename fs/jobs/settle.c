/* Ends the runs whose process died. One that was cut off during a commit is settled by asking its target. */
#include "catalog/listing.h"
#include "core/spec.h"
#include "jobs/jobs.h"

enum { INQUIRY_MS = 3000, RETRY_MS = 100 };

/* A server may still be working on the COMMIT, or not yet have noticed that its client is gone. */
static Fate ask(Source *source, const RunRecord *record, Cancel *cancel)
{
    Patience patience = patience_of(cancel, INQUIRY_MS);
    g_auto(Lease) lease = {0};
    if (!source->driver->learn_fate ||
        !source_borrow(source, BORROW_BRIEFLY, &patience.cancel, NULL, &lease, NULL) ||
        g_strcmp0(lease.db->identity, record->pending_identity) != 0)
        return FATE_UNKNOWN;
    Fate fate;
    while ((fate = source->driver->learn_fate(lease.db, record->pending_transaction)) == FATE_UNKNOWN &&
           !cancel_requested(&patience.cancel))
        g_usleep(RETRY_MS * G_TIME_SPAN_MILLISECOND);
    return fate;
}

static Fate learn_fate(Jobs *jobs, const RunRecord *record)
{
    const GPtrArray *sources = jobs->around.sources;
    Fate fate = FATE_UNKNOWN;
    for (guint i = 0; record->pending_transaction && fate == FATE_UNKNOWN && i < sources->len; i++)
        fate = ask(sources->pdata[i], record, &jobs->stopping);
    return fate;
}

static void send_late_notices(Jobs *jobs, void *argument)
{
    g_autofree int64_t *id = argument;
    g_auto(RunRecord) record = {0};
    g_autoptr(Options) keys = options_new();
    if (run_read(jobs->history, *id, &record) && spec_parse(record.spec, keys, NULL, NULL))
        send_notices(jobs, *id, keys);
}

static void settle(Jobs *jobs, const RunRecord *record)
{
    Fate fate = record->pending ? learn_fate(jobs, record) : FATE_COMMITTED;
    if (record->ended && fate == FATE_UNKNOWN)
        return;
    if (record->pending)
        tallies_conclude(jobs->history, record->id, fate);
    RunState state = fate == FATE_UNKNOWN                            ? RUN_UNKNOWN
                     : fate == FATE_COMMITTED && record->last_commit ? RUN_DONE
                                                                     : RUN_FAILED;
    g_autofree char *message = NULL;
    if (state == RUN_FAILED)
        message =
            g_strdup("it was cut off; nothing was committed but what result.json lists, so run it again");
    if (state == RUN_UNKNOWN)
        message = g_strconcat(
            "its process died during a commit, so the outcome is unknown; check it with compare=yes",
            record->pending_transaction ? ", or ask the server about transaction " : NULL,
            record->pending_transaction, NULL);
    g_autofree char *status = report_status(state, 0, 0, 0);
    run_conclude(jobs, record->id, record->job, state, message, status);
    /* A command must not run in the folder of whichever `spoolfs run` happens to come next. */
    if (!jobs->around.working_folder)
        jobs_spawn(jobs, send_late_notices, g_memdup2(&record->id, sizeof record->id));
}

static void settle_all(Jobs *jobs, bool with_unknown)
{
    g_autoptr(GArray) ids = runs_unsettled(jobs->history, with_unknown);
    for (guint i = 0; i < ids->len; i++) {
        Claim claim;
        g_auto(RunRecord) record = {0};
        if (!run_claim(jobs->history, g_array_index(ids, int64_t, i), &claim))
            continue;
        if (run_read(jobs->history, claim.id, &record) && (!record.ended || (with_unknown && record.pending)))
            settle(jobs, &record);
        claim_release(&claim);
    }
}

void settle_abandoned_runs(Jobs *jobs)
{
    settle_all(jobs, false);
}

void settle_doubtful_runs(Jobs *jobs)
{
    settle_all(jobs, true);
}
