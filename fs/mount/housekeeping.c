/* What a mount does when time has passed, and not when it is asked. */
#include "mount/refused.h"
#include "mount/state.h"

enum { LEFT_ALONE_SECONDS = 2 };

struct Housekeeper {
    Mount *mount;
    pthread_t thread;
    GAsyncQueue *calls; /* the mount to wake it, and itself to end it */
    atomic_bool called;
};

static GPtrArray *take_closed_scratches(Mount *mount)
{
    GPtrArray *nodes = g_ptr_array_new();
    HOLD(&mount->lock);
    GHashTableIter scratches;
    g_hash_table_iter_init(&scratches, mount->scratches);
    for (void *found; g_hash_table_iter_next(&scratches, NULL, &found);) {
        Node *node = found;
        node->references += !node->handles;
        if (!node->handles)
            g_ptr_array_add(nodes, node);
    }
    return nodes;
}

/* Says whether it may have to be reported later. */
static bool report_if_left_alone(Mount *mount, Node *node)
{
    g_autofree char *path = node_path(mount, node);
    HOLD(&node->lock);
    Scratch *scratch = node->scratch;
    if (scratch->logged || scratch->delivered || time(NULL) - scratch->changed <= LEFT_ALONE_SECONDS)
        return !scratch->logged;
    activity_log(mount->tree->activity, path + 1,
                 "this is a scratch file, and has not been loaded; rename it onto a table's name, such as "
                 "NAME.csv, or remove it");
    scratch->logged = true;
    return false;
}

static bool report_scratches(Mount *mount)
{
    bool pending = false;
    g_autoptr(GPtrArray) nodes = take_closed_scratches(mount);
    for (guint i = 0; i < nodes->len; i++) {
        pending |= report_if_left_alone(mount, nodes->pdata[i]);
        node_unref(mount, nodes->pdata[i], 1);
    }
    return pending;
}

/* Each chore says whether it has more to wait for. */
static bool do_chores(Mount *mount)
{
    bool pending = visits_expire(mount->visits);
    pending |= exports_expire(mount->exports);
    pending |= removals_report(mount);
    pending |= receipts_expire(mount);
    pending |= report_scratches(mount);
    return pending;
}

/* An idle mount never wakes, except each hour while it keeps refused writes. */
static void *keep_house(void *argument)
{
    Housekeeper *self = argument;
    for (void *call = NULL; call != self;) {
        self->called = false;
        if (do_chores(self->mount) || call) {
            self->called = true;
            call = g_async_queue_timeout_pop(self->calls, G_TIME_SPAN_SECOND) == self ? self : NULL;
        } else if (refused_prune(self->mount->tree->state_folder)) {
            call = g_async_queue_timeout_pop(self->calls, G_TIME_SPAN_HOUR);
        } else {
            call = g_async_queue_pop(self->calls);
        }
    }
    return NULL;
}

Housekeeper *housekeeper_start(Mount *mount)
{
    Housekeeper *self = g_new(Housekeeper, 1);
    *self = (Housekeeper){mount, .calls = g_async_queue_new()};
    self->thread = thread_start(keep_house, self);
    return self;
}

void housekeeper_wake(Housekeeper *housekeeper)
{
    if (!atomic_exchange(&housekeeper->called, true))
        g_async_queue_push(housekeeper->calls, housekeeper->mount);
}

void housekeeper_stop(Housekeeper *housekeeper)
{
    g_async_queue_push(housekeeper->calls, housekeeper);
    pthread_join(housekeeper->thread, NULL);
    g_async_queue_unref(housekeeper->calls);
    g_free(housekeeper);
}
