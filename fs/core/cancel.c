#include "spoolfs/cancel.h"

#include <time.h>

void cancel_request(Cancel *cancel, const char *reason)
{
    const char *none = NULL;
    atomic_compare_exchange_strong(&cancel->reason, &none, reason);
}

const char *cancel_reason(Cancel *cancel)
{
    for (; cancel; cancel = cancel->parent) {
        const char *probed = !cancel->reason && cancel->probe ? cancel->probe(cancel) : NULL;
        if (probed)
            cancel_request(cancel, probed);
        if (cancel->reason)
            return cancel->reason;
    }
    return NULL;
}

bool cancel_requested(Cancel *cancel)
{
    return cancel_reason(cancel) != NULL;
}

bool cancel_check(Cancel *cancel, GError **error)
{
    const char *reason = cancel_reason(cancel);
    return !reason || fail(error, ERROR_CANCELLED, "cancelled: %s", reason);
}

bool cancel_wait(Cancel *cancel, pthread_cond_t *changed, pthread_mutex_t *lock, GError **error)
{
    if (!cancel_check(cancel, error))
        return false;
    gint64 until = g_get_monotonic_time() + CANCEL_POLL_MS * G_TIME_SPAN_MILLISECOND;
    struct timespec deadline = {until / G_USEC_PER_SEC, until % G_USEC_PER_SEC * 1000};
    pthread_cond_clockwait(changed, lock, CLOCK_MONOTONIC, &deadline);
    return true;
}

pthread_t thread_start(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    int code = pthread_create(&thread, NULL, run, argument);
    if (code)
        g_error("cannot start a thread: %s", g_strerror(code));
    return thread;
}
