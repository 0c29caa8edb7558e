#include "copy/pump.h"

enum { MAX_HELPERS = 4, SLOTS = MAX_HELPERS + 3, HUGE_BYTES = 3 << 20 };

typedef struct {
    Batch *batch;
    Fetch outcome;
    GError *error;
    bool ready;
    bool is_huge; /* so nothing is fetched beside it, and its memory is not kept */
} Slot;

typedef struct {
    Pump *pump;
    Slot slots[SLOTS]; /* batch n is in slot n % slot_count */
    size_t slot_count;

    pthread_mutex_t fetching; /* guards the next three, and the source's serial half */
    uint64_t fetched;
    bool drained;
    bool follows_huge;

    pthread_mutex_t lock; /* guards the rest, and each slot's `ready` */
    pthread_cond_t became_ready;
    pthread_cond_t became_free;
    uint64_t written;
    bool stopping;
} Run;

size_t pump_usual_helpers(void)
{
    return MIN(g_get_num_processors(), MAX_HELPERS);
}

static void fetch_into(const Pump *pump, Slot *slot)
{
    if (!slot->batch)
        slot->batch = batch_new(pump->source->shape->count);
    batch_reset(slot->batch);
    slot->batch->tolerant = pump->max_errors > 0;
    Batch *batch = slot->batch;
    slot->outcome = pump->source->fetch(pump->source, batch, &slot->error);
    size_t bytes = batch->raw.length;
    for (size_t i = 0; !batch->raw.length && batch->values && batch->rows == 1 && i < batch->width; i++)
        bytes += batch->values[i].length;
    slot->is_huge = bytes > HUGE_BYTES;
}

static void process(const Pump *pump, Slot *slot)
{
    if (slot->outcome != FETCH_MORE)
        return;
    /* The steps see the rows before a malformed one, since they may find an earlier fault. */
    g_autoptr(GError) malformed = NULL;
    bool fine = true;
    if (pump->source->decode)
        pump->source->decode(pump->source, slot->batch, &malformed);
    for (size_t i = 0; fine && i < PUMP_MAX_STEPS; i++)
        fine = !pump->steps[i] || pump->steps[i]->apply(pump->steps[i], slot->batch, &slot->error);
    if (fine && malformed)
        slot->error = g_steal_pointer(&malformed);
    if (slot->error ||
        (pump->sink && pump->sink->encode && !pump->sink->encode(pump->sink, slot->batch, &slot->error)))
        slot->outcome = FETCH_FAILED;
}

static int compare_lines(const void *a, const void *b)
{
    uint64_t first = (*(Reject *const *)a)->line;
    uint64_t second = (*(Reject *const *)b)->line;
    return (first > second) - (first < second);
}

bool pump_set_aside(Pump *pump, GPtrArray *rejects, GError **error)
{
    g_ptr_array_sort(rejects, compare_lines);
    for (guint i = 0; i < rejects->len; i++) {
        Reject *reject = rejects->pdata[i];
        reject->shape = pump->source->shape;
        if (++pump->rejected > (uint64_t)pump->max_errors)
            return fail(error, ERROR_DATA,
                        "%s (that is one bad row more than max_errors=%" G_GINT64_FORMAT " allows)",
                        reject->reason, pump->max_errors);
        if (pump->rejects)
            pump->rejects->add(pump->rejects, reject);
    }
    return true;
}

static Fetch deliver(Pump *pump, Slot *slot, GError **error)
{
    if (slot->outcome == FETCH_FAILED)
        g_propagate_error(error, g_steal_pointer(&slot->error));
    if (slot->outcome != FETCH_MORE)
        return slot->outcome;
    if (!cancel_check(pump->cancel, error) || !pump_set_aside(pump, slot->batch->rejects, error) ||
        (pump->sink && slot->batch->rows && !pump->sink->write(pump->sink, slot->batch, error)))
        return FETCH_FAILED;
    pump->rows += slot->batch->rows;
    return FETCH_MORE;
}

static Slot *fetch_next(Run *run)
{
    HOLD(&run->fetching);
    {
        HOLD(&run->lock);
        while (!run->stopping && !run->drained &&
               run->fetched - run->written >= (run->follows_huge ? 1 : run->slot_count))
            pthread_cond_wait(&run->became_free, &run->lock);
        if (run->stopping || run->drained)
            return NULL;
    }
    Slot *slot = &run->slots[run->fetched++ % run->slot_count];
    fetch_into(run->pump, slot);
    run->drained = slot->outcome != FETCH_MORE;
    run->follows_huge = slot->is_huge;
    return slot;
}

static void *help(void *argument)
{
    Run *run = argument;
    for (Slot *slot; (slot = fetch_next(run));) {
        process(run->pump, slot);
        HOLD(&run->lock);
        slot->ready = true;
        pthread_cond_signal(&run->became_ready);
    }
    return NULL;
}

static Fetch deliver_next(Run *run, GError **error)
{
    Slot *slot = &run->slots[run->written % run->slot_count];
    {
        HOLD(&run->lock);
        while (!slot->ready)
            pthread_cond_wait(&run->became_ready, &run->lock);
    }
    Fetch outcome = deliver(run->pump, slot, error);
    if (slot->is_huge)
        g_clear_pointer(&slot->batch, batch_free);
    HOLD(&run->lock);
    slot->ready = false;
    run->written++;
    run->stopping = outcome != FETCH_MORE;
    pthread_cond_signal(&run->became_free);
    return outcome;
}

static Fetch run_with_helpers(Run *run, GError **error)
{
    pthread_t helpers[MAX_HELPERS];
    size_t count = MIN(run->pump->helpers, MAX_HELPERS);
    run->slot_count = count + 3;
    for (size_t i = 0; i < count; i++)
        helpers[i] = thread_start(help, run);
    Fetch outcome;
    do
        outcome = deliver_next(run, error);
    while (outcome == FETCH_MORE);
    for (size_t i = 0; i < count; i++)
        pthread_join(helpers[i], NULL);
    return outcome;
}

bool pump_run(Pump *pump, GError **error)
{
    Run run = {pump, .fetching = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER,
               .became_ready = PTHREAD_COND_INITIALIZER, .became_free = PTHREAD_COND_INITIALIZER};
    Fetch outcome = FETCH_MORE;
    /* A small table is done before threads would pay. */
    for (size_t i = 0; outcome == FETCH_MORE && (i < 2 || !pump->helpers || pump->source->one_at_a_time);
         i++) {
        fetch_into(pump, run.slots);
        process(pump, run.slots);
        outcome = deliver(pump, run.slots, error);
    }
    if (outcome == FETCH_MORE)
        outcome = run_with_helpers(&run, error);
    for (size_t i = 0; i < SLOTS; i++) {
        batch_free(run.slots[i].batch);
        g_clear_error(&run.slots[i].error);
    }
    bool fine = outcome == FETCH_END;
    for (size_t i = 0; fine && i < PUMP_MAX_STEPS; i++)
        fine = !pump->steps[i] || !pump->steps[i]->finish || pump->steps[i]->finish(pump->steps[i], error);
    return fine && (!pump->sink || !pump->sink->finish || pump->sink->finish(pump->sink, error));
}
