/* The workers of a transfer, and their connections. Only the first reader or the first writer is ever queued
 * for, and never while the other is held. */
#include "transfer/plan.h"

enum { USUAL_WORKERS = 4 };

size_t crew_wanted(const Transfer *transfer)
{
    int64_t given = transfer->options->workers;
    /* The other source of a step is open once at a time. */
    if (recipe_find(transfer->recipe, STEP_HAS_SIDE))
        return 1;
    return given == NO_COUNT ? MIN(g_get_num_processors(), USUAL_WORKERS) : (size_t)MIN(given, MAX_WORKERS);
}

static bool borrow(Worker *worker, Source *source, BorrowFlags flags, Lease *lease, GError **error)
{
    Transfer *transfer = worker->transfer;
    if (!source_borrow(source, BORROW_BULK | flags, &transfer->cancel, worker->notes, lease, error)) {
        g_prefix_error(error, "%s: ", source->name);
        return false;
    }
    lease->db->parameters = transfer->keys;
    return true;
}

static void dismiss_from(Transfer *transfer, size_t count)
{
    for (size_t i = count; i < MAX_WORKERS; i++) {
        lease_return(&transfer->workers[i].reader);
        lease_return(&transfer->workers[i].writer);
    }
    transfer->worker_count = count;
}

/* Puts the workers' readers, or their writers, in one snapshot. Those that cannot join it are let go. */
static bool share_snapshot(Transfer *transfer, bool of_target, const GArray *tables, const Options *options,
                           GError **error)
{
    Lease *leases[MAX_WORKERS] = {0};
    Connection *dbs[MAX_WORKERS];
    size_t borrowed = transfer->worker_count, count = borrowed;
    for (size_t i = 0; i < borrowed; i++) {
        leases[i] = of_target ? &transfer->workers[i].writer : &transfer->workers[i].reader;
        dbs[i] = leases[i]->db;
    }
    const Source *source = of_target ? transfer->target : transfer->origin;
    if (!source->driver->begin_read(dbs, &count, (TableName *)(void *)tables->data, tables->len, options,
                                    error)) {
        g_prefix_error(error, "%s: ", source->name);
        return false;
    }
    for (size_t i = 0; i < borrowed; i++) {
        leases[i]->db = dbs[i];
        dbs[i]->notes = transfer->workers[i].notes;
    }
    dismiss_from(transfer, count);
    return true;
}

static bool join_snapshot(const Transfer *transfer, const GArray *tables, const Options *options,
                          GError **error)
{
    Connection *db = transfer->workers[0].reader.db;
    if (db->driver->join_snapshot
            ? db->driver->join_snapshot(db, transfer->snapshot, (TableName *)(void *)tables->data,
                                        tables->len, options, error)
            : fail(error, ERROR_DATA, "it is another kind of database"))
        return true;
    g_prefix_error(error, "%s: cannot join the job's snapshot: ", transfer->origin->name);
    if (error_code(*error) == ERROR_DATA)
        error_append(error, "; every host must reach the same server and database, with no pooler between");
    return false;
}

static bool begin_snapshot(Transfer *transfer, GError **error)
{
    Worker *workers = transfer->workers;
    if (!borrow(workers, transfer->origin, 0, &workers->reader, error))
        return false;
    size_t count = 1;
    while (count < transfer->worker_count &&
           borrow(&workers[count], transfer->origin, BORROW_IF_FREE, &workers[count].reader, NULL))
        count++;
    dismiss_from(transfer, count);
    g_autoptr(GArray) tables = g_array_new(false, false, sizeof(TableName));
    for (guint i = 0; i < transfer->inputs->len; i++) {
        const Input *input = transfer->inputs->pdata[i];
        if (input->relation.table.name)
            g_array_append_val(tables, input->relation.table);
    }
    const Options *options = ((Input *)transfer->inputs->pdata[0])->options;
    return transfer->snapshot ? join_snapshot(transfer, tables, options, error)
                              : share_snapshot(transfer, false, tables, options, error);
}

bool crew_begin(Transfer *transfer, size_t wanted, GError **error)
{
    transfer->worker_count = wanted;
    for (size_t i = 0; i < wanted; i++)
        transfer->workers[i] = (Worker){transfer, .notes = notes_new()};
    return !transfer->origin || begin_snapshot(transfer, error);
}

static bool drain_piece(Worker *worker, void *item, GError **error)
{
    Piece *piece = item;
    g_clear_pointer(&piece->stepped, feed_free);
    Feed *feed = piece_source(worker, piece, error);
    if (feed && (!feed->db || feed->drain(feed, error)))
        return true;
    g_prefix_error(error, "%s: ", piece->input->label);
    return false;
}

bool crew_drain(Transfer *transfer, GError **error)
{
    g_autoptr(GPtrArray) pieces = g_ptr_array_new();
    for (guint i = 0; i < transfer->units->len; i++) {
        const Unit *unit = unit_at(transfer, i);
        if (!unit->skipped && !unit_input(unit)->path)
            g_ptr_array_extend(pieces, unit->pieces, NULL, NULL);
    }
    bool done = crew_run(transfer, pieces->pdata, pieces->len, drain_piece, error);
    for (size_t i = 0; i < transfer->worker_count; i++)
        lease_return(&transfer->workers[i].reader);
    return done;
}

bool crew_add_writers(Transfer *transfer, size_t wanted, GError **error)
{
    Worker *first = transfer->workers;
    /* Whoever deals must keep the snapshot for the shares, and reads nothing itself while it writes. */
    if (transfer->dealer &&
        !borrow(first, transfer->target, first->reader.db ? BORROW_IF_FREE : 0, &first->writer, error))
        return false;
    if (first->reader.db && !first->writer.db &&
        !(borrow(first, transfer->target, BORROW_IF_FREE, &first->writer, NULL) &&
          (transfer->options->compare || !could_deadlock(first->reader.db, first->writer.db)))) {
        lease_return(&first->writer);
        if (!crew_drain(transfer, error))
            return false;
    }
    if (!first->writer.db && !borrow(first, transfer->target, 0, &first->writer, error))
        return false;
    size_t count = 1;
    while (count < MIN(wanted, transfer->worker_count) &&
           borrow(&transfer->workers[count], transfer->target, BORROW_IF_FREE,
                  &transfer->workers[count].writer, NULL))
        count++;
    dismiss_from(transfer, count);
    return true;
}

bool crew_add_target_readers(Transfer *transfer, GError **error)
{
    g_autoptr(GArray) tables = g_array_new(false, false, sizeof(TableName));
    for (guint i = 0; i < transfer->units->len; i++)
        if (unit_at(transfer, i)->exists)
            g_array_append_val(tables, unit_at(transfer, i)->target.table);
    return crew_add_writers(transfer, transfer->units->len, error) &&
           share_snapshot(transfer, true, tables, transfer->options, error);
}

void crew_end(Transfer *transfer)
{
    dismiss_from(transfer, 0);
    for (size_t i = 0; i < MAX_WORKERS; i++)
        g_clear_pointer(&transfer->workers[i].notes, g_ptr_array_unref);
}

typedef struct {
    void **items;
    size_t count;
    Task task;
    atomic_size_t next;
    pthread_mutex_t lock;
    GError *error;
} Shift;

typedef struct {
    Shift *shift;
    Worker *worker;
    pthread_t thread;
} Hand;

static void *work(void *argument)
{
    const Hand *hand = argument;
    Shift *shift = hand->shift;
    Cancel *cancel = &hand->worker->transfer->cancel;
    g_autoptr(GError) error = NULL;
    for (size_t i; (i = shift->next++) < shift->count;)
        if (!cancel_check(cancel, &error) || !shift->task(hand->worker, shift->items[i], &error))
            break;
    if (!error)
        return NULL;
    HOLD(&shift->lock);
    /* The first failure is the cause of the others, but none may hide a commit that is in doubt. */
    if (error_code(error) == ERROR_OUTCOME_UNKNOWN)
        g_clear_error(&shift->error);
    if (!shift->error)
        shift->error = g_steal_pointer(&error);
    cancel_request(cancel, "another part of the job failed");
    return NULL;
}

bool crew_run(Transfer *transfer, void **items, size_t count, Task task, GError **error)
{
    Shift shift = {items, count, task, .lock = PTHREAD_MUTEX_INITIALIZER};
    Hand hands[MAX_WORKERS] = {{&shift, transfer->workers}};
    size_t busy = MIN(transfer->worker_count, count);
    for (size_t i = 1; i < busy; i++) {
        hands[i] = (Hand){&shift, &transfer->workers[i]};
        hands[i].thread = thread_start(work, &hands[i]);
    }
    work(hands);
    for (size_t i = 1; i < busy; i++)
        pthread_join(hands[i].thread, NULL);
    if (shift.error)
        g_propagate_error(error, shift.error);
    return !shift.error;
}
