#include "spoolfs/watch.h"

struct Watch {
    void (*interrupt)(void *context);
    void *context;
    pthread_t thread;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t woken;
    Cancel *cancel; /* of the call that is under way; or NULL */
    bool is_asleep, is_closing;
};

static void *keep_watch(void *argument)
{
    Watch *watch = argument;
    HOLD(&watch->lock);
    while (!watch->is_closing) {
        if (cancel_requested(watch->cancel)) {
            watch->interrupt(watch->context);
            watch->cancel = NULL;
        }
        if ((watch->is_asleep = !watch->cancel))
            pthread_cond_wait(&watch->woken, &watch->lock);
        watch->is_asleep = false;
        if (!watch->is_closing)
            cancel_wait(NULL, &watch->woken, &watch->lock, NULL);
    }
    return NULL;
}

Watch *watch_new(void (*interrupt)(void *context), void *context)
{
    Watch *watch = g_new(Watch, 1);
    *watch =
        (Watch){interrupt, context, .lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER};
    watch->thread = thread_start(keep_watch, watch);
    return watch;
}

void watch_free(Watch *watch)
{
    if (!watch)
        return;
    {
        HOLD(&watch->lock);
        watch->is_closing = true;
        pthread_cond_signal(&watch->woken);
    }
    pthread_join(watch->thread, NULL);
    g_free(watch);
}

Watch *watch_begin(Watch *watch, Cancel *cancel)
{
    HOLD(&watch->lock);
    watch->cancel = cancel;
    if (watch->is_asleep)
        pthread_cond_signal(&watch->woken);
    return watch;
}

void watch_end(Watch **watch)
{
    HOLD(&(*watch)->lock);
    (*watch)->cancel = NULL;
}
