#include "mount/draft.h"

/* Below this, a writer that does not wait for the rehearsal has closed before it could say anything. */
enum { WORTH_REHEARSING = 1 << 20 };

struct Draft {
    Rereadable bytes; /* for the rehearsal */
    Intake *intake;
    Spool *spool;
    Ranges *written;
    Cancel cancel; /* of the rehearsal */
    pthread_t rehearsal;
    bool started;
    bool joined;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t grown;
    pthread_cond_t judged;
    uint64_t offered; /* to the rehearsal */
    bool starved;     /* it has judged all of that */
    bool over;
    GError *fault;
};

static ssize_t read_when_written(Rereadable *bytes, uint64_t offset, char *to, size_t length, GError **error)
{
    Draft *draft = (Draft *)bytes;
    {
        HOLD(&draft->lock);
        while (offset >= draft->offered && !draft->cancel.reason) {
            draft->starved = true;
            pthread_cond_signal(&draft->judged);
            pthread_cond_wait(&draft->grown, &draft->lock);
        }
        if (!cancel_check(&draft->cancel, error))
            return -1;
        length = MIN(length, draft->offered - offset);
    }
    return spool_read(draft->spool, offset, to, length, error);
}

/* Any other trouble, such as a busy database, is for the load itself to meet or not. */
static bool is_fault(int code)
{
    return code == ERROR_DATA || code == EACCES || code == EROFS || code == EEXIST;
}

static void *rehearse(void *argument)
{
    Draft *draft = argument;
    g_autoptr(GError) error = NULL;
    draft->intake->rehearse(draft->intake, &draft->bytes, &draft->cancel, &error);
    HOLD(&draft->lock);
    if (is_fault(error_code(error)))
        draft->fault = g_steal_pointer(&error);
    draft->over = true;
    pthread_cond_signal(&draft->judged);
    return NULL;
}

Draft *draft_new(Intake *intake, SpoolFolder *spools, Cancel *stopping, GError **error)
{
    Spool *spool = spool_new(spools, error);
    if (!spool)
        return NULL;
    Draft *draft = g_new(Draft, 1);
    *draft = (Draft){{read_when_written},
                     intake,
                     spool,
                     ranges_new(),
                     {.parent = stopping},
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .grown = PTHREAD_COND_INITIALIZER,
                     .judged = PTHREAD_COND_INITIALIZER};
    return draft;
}

static void end_rehearsal(Draft *draft)
{
    if (!draft->started || draft->joined)
        return;
    {
        HOLD(&draft->lock);
        cancel_request(&draft->cancel, "the rehearsal is over");
        pthread_cond_signal(&draft->grown);
    }
    pthread_join(draft->rehearsal, NULL);
    draft->joined = true;
}

/* For when bytes that it may have judged are about to change. */
static void void_rehearsal(Draft *draft)
{
    end_rehearsal(draft);
    g_clear_error(&draft->fault);
}

void draft_free(Draft *draft)
{
    if (!draft)
        return;
    void_rehearsal(draft);
    spool_free(draft->spool);
    g_array_unref(draft->written);
    g_free(draft);
}

const Spool *draft_spool(const Draft *draft)
{
    return draft->spool;
}

static bool offer(Draft *draft, bool patient, Cancel *cancel, GError **error)
{
    uint64_t solid = ranges_solid_length(draft->written);
    HOLD(&draft->lock);
    if (solid > draft->offered && !draft->joined && (patient || solid >= WORTH_REHEARSING)) {
        draft->offered = solid;
        draft->starved = false;
        pthread_cond_signal(&draft->grown);
        if (!draft->started) {
            draft->intake->writer_ignores_close = patient;
            draft->rehearsal = thread_start(rehearse, draft);
        }
        draft->started = true;
    }
    while (patient && draft->started && !draft->starved && !draft->over)
        if (!cancel_wait(cancel, &draft->judged, &draft->lock, error))
            return false;
    if (draft->fault)
        g_propagate_error(error, g_error_copy(draft->fault));
    return !draft->fault;
}

bool draft_write(Draft *draft, uint64_t offset, const char *bytes, size_t length, bool patient,
                 Cancel *cancel, GError **error)
{
    if (offset < ranges_solid_length(draft->written))
        void_rehearsal(draft);
    if (!spool_write(draft->spool, offset, bytes, length, error))
        return false;
    ranges_add(draft->written, offset, offset + length);
    return !draft->intake->rehearse || offer(draft, patient, cancel, error);
}

bool draft_truncate(Draft *draft, uint64_t length, GError **error)
{
    if (length < ranges_solid_length(draft->written))
        void_rehearsal(draft);
    ranges_cut(draft->written, length);
    return spool_resize(draft->spool, length, error);
}

bool draft_seal(Draft *draft, GError **error)
{
    end_rehearsal(draft);
    return ranges_check_solid(draft->written, draft->spool->length, error);
}
