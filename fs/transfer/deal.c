/* Has other processes do steps of a load, and does such a step for another.
 *
 * The target has the last word on what was done. A deal is open while it has a mark there, and a share
 * commits only if it finds that mark and adds its own. So a share that runs twice, or after its job has
 * ended, loads nothing. */
#include "catalog/listing.h"
#include "transfer/plan.h"

enum { CLOSING_MS = 60000 };

static bool commit_marks(Transfer *transfer, const char *deal, const GPtrArray *units, GPtrArray *dealt,
                         GError **error)
{
    Connection *db = transfer->workers[0].writer.db;
    return db->driver->begin_write(db, transfer->options, error) &&
           (dealt ? progress_close_deal(transfer, db, deal, dealt, error)
                  : progress_open_deal(db, deal, units, error)) &&
           db->driver->commit(db, error);
}

/* It must happen even in a job that has been cancelled. */
static bool close_deal(Transfer *transfer, const char *deal, GPtrArray *dealt, GError **error)
{
    Lease *writer = &transfer->workers[0].writer;
    Patience patience = patience_of(NULL, CLOSING_MS);
    bool closed = source_borrow(transfer->target, BORROW_BULK, &patience.cancel, transfer->workers[0].notes,
                                writer, error) &&
                  commit_marks(transfer, deal, NULL, dealt, error);
    if (writer->db) {
        writer->db->cancel = &transfer->cancel;
        writer->db->parameters = transfer->keys;
    }
    listings_expire(transfer->target);
    return closed;
}

/* Gives how many of the steps were done. */
static size_t add_up_marks(Step **steps, size_t count, const char *deal, const GPtrArray *dealt)
{
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        bool found = false;
        for (guint u = 0; u < steps[i]->units->len; u++) {
            Unit *unit = steps[i]->units->pdata[u];
            Tally added = {.state = steps[i]->piece ? "partial" : "committed"};
            if ((found = progress_find_share(dealt, unit, deal, i, &added)))
                unit->tally = tally_add(unit->tally, &added);
        }
        done += found;
    }
    return done;
}

static Tally *list_tallies(const GPtrArray *units)
{
    Tally *tallies = g_new(Tally, units->len);
    for (guint i = 0; i < units->len; i++)
        tallies[i] = ((Unit *)units->pdata[i])->tally;
    return tallies;
}

static GPtrArray *list_units(Step **steps, size_t count)
{
    GPtrArray *units = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        for (guint u = 0; u < steps[i]->units->len; u++)
            if (!g_ptr_array_find(units, steps[i]->units->pdata[u], NULL))
                g_ptr_array_add(units, steps[i]->units->pdata[u]);
    return units;
}

static void hand_out(Transfer *transfer, Step **steps, size_t count, const char *deal, GError **error)
{
    g_auto(GStrv) shares = g_new0(char *, count + 1);
    g_autofree Tally *reported = g_new0(Tally, count);
    for (size_t i = 0; i < count; i++)
        shares[i] = share_spell(transfer, deal, i, (Unit **)steps[i]->units->pdata, steps[i]->units->len,
                                steps[i]->piece);
    /* A connection that idles while the shares wait in a queue may not last. */
    lease_return(&transfer->workers[0].writer);
    transfer->dealer->deal(transfer->dealer, shares, reported, &transfer->cancel, error);
}

bool steps_deal(Transfer *transfer, Step **steps, size_t count, GError **error)
{
    Observer *observer = transfer->observer;
    g_autofree char *deal = g_uuid_string_random();
    g_autoptr(GPtrArray) units = list_units(steps, count);
    g_autoptr(GPtrArray) dealt = marks_new();
    g_autofree Tally *before = list_tallies(units);
    g_autoptr(GError) failure = NULL;
    /* While this intent is open, a crash leaves the run unknown. */
    if (!commit_marks(transfer, deal, units, NULL, error) ||
        !observer->intend(observer, &(Intent){.tallies = before, .count = units->len}, error))
        return false;
    service_batch_tell(transfer->batch, "waiting for", "other processes");
    hand_out(transfer, steps, count, deal, &failure);
    if (!close_deal(transfer, deal, dealt, error)) {
        observer->conclude(observer, FATE_UNKNOWN);
        error_adopt(error, ERROR_OUTCOME_UNKNOWN);
        error_append(error,
                     "; what the other processes committed is unknown, so run the job again with resume=yes");
        return false;
    }
    size_t done = add_up_marks(steps, count, deal, dealt);
    g_autofree Tally *after = list_tallies(units);
    observer->record(observer, after, units->len);
    observer->conclude(observer, FATE_ABORTED);
    if (done < count) {
        g_propagate_error(
            error,
            failure
                ? g_steal_pointer(&failure)
                : g_error_new(SPOOLFS_ERROR, EIO,
                              "a share ended without loading its rows; run the job again with resume=yes"));
        return false;
    }
    return true;
}

static bool was_done_by_another(Transfer *transfer, const Unit *unit)
{
    g_auto(Lease) lease = {0};
    size_t count = 1;
    lease_return(&transfer->workers[0].writer);
    return source_borrow(transfer->target, BORROW_BULK, &transfer->cancel, NULL, &lease, NULL) &&
           lease.db->driver->begin_read(&lease.db, &count, NULL, 0, transfer->options, NULL) &&
           progress_has_share(transfer, lease.db, unit);
}

bool share_load(Transfer *transfer, const GPtrArray *ordered, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GPtrArray) steps = steps_plan_share(transfer, ordered);
    if (!ordered->len || was_done_by_another(transfer, ordered->pdata[0]))
        return true;
    if (((!write_reads_again(transfer->options) || crew_drain(transfer, &failure)) &&
         crew_add_writers(transfer, 1, &failure) && step_run(transfer->workers, steps->pdata[0], &failure)) ||
        was_done_by_another(transfer, ordered->pdata[0]))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}
