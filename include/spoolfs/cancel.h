/* Cancellation is polled: whatever waits looks at its Cancel every CANCEL_POLL_MS. That needs no watcher
 * thread, and lets a probe decide from outside facts, such as a caller's pending signals. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "spoolfs/error.h"

enum { CANCEL_POLL_MS = 25 };

typedef struct Cancel Cancel;
struct Cancel {
    _Atomic(const char *) reason;       /* static text, once cancelled */
    Cancel *parent;                     /* cancels this one too, and outlives it; optional */
    const char *(*probe)(Cancel *self); /* gives a reason to stop, or NULL; called from any thread */
};

void cancel_request(Cancel *cancel, const char *reason);

/* A NULL Cancel is never cancelled. */
bool cancel_requested(Cancel *cancel);
const char *cancel_reason(Cancel *cancel);

/* False, with ERROR_CANCELLED, if the work should stop. */
bool cancel_check(Cancel *cancel, GError **error);

/* Waits a while for `changed`, with `lock` held. Call it in a loop on the condition. */
bool cancel_wait(Cancel *cancel, pthread_cond_t *changed, pthread_mutex_t *lock, GError **error);

static inline pthread_mutex_t *mutex_enter(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void mutex_leave(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Holds the mutex until the end of the enclosing block. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument of G_PASTE is a name */
#define HOLD(mutex)                                                                                          \
    G_GNUC_UNUSED __attribute__((cleanup(mutex_leave))) pthread_mutex_t *G_PASTE(held_, __LINE__) =          \
        mutex_enter(mutex)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Starts a thread. Like running out of memory, failing to is fatal. */
pthread_t thread_start(void *(*run)(void *), void *argument);
