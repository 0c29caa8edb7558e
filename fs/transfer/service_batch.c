/* A job with service= runs as a batch of that service. */
#include "transfer/plan.h"

/* A job that loads files, or fills a service's tables from elsewhere, finds the service in its target. */
static bool begin(Transfer *transfer, int64_t *id, GError **error)
{
    const Surroundings *around = transfer->around;
    BatchOwner owner = {around->job, around->run, &transfer->observer->rows, &transfer->observer->expected};
    Source *sources[] = {transfer->origin, transfer->target};
    g_autoptr(GError) cause = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(sources) && !transfer->batch; i++) {
        if (!sources[i] || (cause && error_code(cause) != ENOENT && error_code(cause) != ENOTSUP))
            continue;
        g_clear_error(&cause);
        ServiceRef ref = {sources[i], transfer->keys->service, &transfer->cancel};
        transfer->batch = service_batch_begin(ref, transfer->keys, owner, id, &cause);
    }
    if (transfer->batch)
        transfer_log(transfer, "", "batch %" G_GINT64_FORMAT " of the service %s", *id,
                     transfer->keys->service);
    else if (cause)
        g_propagate_prefixed_error(error, g_steal_pointer(&cause), "cannot begin a batch: ");
    else
        error_set(error, ERROR_DATA, "service= needs a database in from= or to=; leave it out");
    return transfer->batch != NULL;
}

bool transfer_enter_batch(Transfer *transfer, const char *share, GError **error)
{
    int64_t id = share ? share_batch(share) : 0;
    if (transfer->keys->service && !share && !begin(transfer, &id, error))
        return false;
    keys_join_batch(transfer->unfolded, id);
    return true;
}

/* The job's outcome stands, whatever becomes of its record. */
void batch_conclude(ServiceBatch *batch, Observer *observer, const GError *outcome)
{
    g_autoptr(GError) unrecorded = NULL;
    if (batch && !service_batch_end(batch, outcome, &unrecorded))
        observer->log(observer, "the batch's end was not recorded", unrecorded->message);
}
