/* What a mount does when time has passed, and not when it is asked. */
#include "mount/refused.h"
#include "mount/state.h"

enum { LEFT_ALONE_SECONDS = 2 };

struct Housekeeper {
    Mount *mount;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    bool called, resting, stopping;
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

/* False once it is to stop. A call cuts short only a rest, so that a busy mount has one round a second. */
static bool pause_for(Housekeeper *self, time_t seconds, bool resting)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += seconds;
    HOLD(&self->lock);
    self->resting = resting;
    while (!self->stopping && !(resting && self->called) &&
           pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    self->called = self->resting = false;
    return !self->stopping;
}

/* An idle mount wakes only while it keeps refused writes, once an hour. */
static void *keep_house(void *argument)
{
    enum { HOUR = 60 * 60 };
    Housekeeper *self = argument;
    const char *state_folder = self->mount->tree->state_folder;
    do {
        if (!do_chores(self->mount))
            pause_for(self, refused_prune(state_folder) ? HOUR : G_MAXINT32, true);
    } while (pause_for(self, 1, false));
    return NULL;
}

Housekeeper *housekeeper_start(Mount *mount)
{
    Housekeeper *self = g_new(Housekeeper, 1);
    *self = (Housekeeper){mount, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    self->thread = thread_start(keep_house, self);
    return self;
}

void housekeeper_wake(Housekeeper *housekeeper)
{
    HOLD(&housekeeper->lock);
    housekeeper->called = true;
    if (housekeeper->resting)
        pthread_cond_signal(&housekeeper->changed);
}

void housekeeper_stop(Housekeeper *housekeeper)
{
    {
        HOLD(&housekeeper->lock);
        housekeeper->stopping = true;
        pthread_cond_signal(&housekeeper->changed);
    }
    pthread_join(housekeeper->thread, NULL);
    g_free(housekeeper);
}
