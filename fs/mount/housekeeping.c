/* What a mount does when time has passed, and not when it is asked. */
#include "mount/refused.h"
#include "mount/state.h"

enum { ROUND_MS = 1000, LEFT_ALONE_SECONDS = 2, ROUNDS_BETWEEN_PRUNES = 600 };

struct Housekeeper {
    Mount *mount;
    pthread_t thread;
    GAsyncQueue *orders; /* anything in it ends the thread */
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

static bool is_newly_left_alone(Node *node)
{
    HOLD(&node->lock);
    Scratch *scratch = node->scratch;
    if (scratch->logged || scratch->delivered || time(NULL) - scratch->changed <= LEFT_ALONE_SECONDS)
        return false;
    return scratch->logged = true;
}

static void report_scratches(Mount *mount)
{
    g_autoptr(GPtrArray) nodes = take_closed_scratches(mount);
    for (guint i = 0; i < nodes->len; i++) {
        g_autofree char *path = node_path(mount, nodes->pdata[i]);
        if (is_newly_left_alone(nodes->pdata[i]))
            activity_log(
                mount->tree->activity, path + 1,
                "this is a scratch file, and has not been loaded; rename it onto a table's name, such "
                "as NAME.csv, or remove it");
        node_unref(mount, nodes->pdata[i], 1);
    }
}

static void *keep_house(void *argument)
{
    const Housekeeper *self = argument;
    Mount *mount = self->mount;
    for (guint round = 0; !g_async_queue_timeout_pop(self->orders, ROUND_MS * G_TIME_SPAN_MILLISECOND);
         round++) {
        visits_expire(mount->visits);
        exports_expire(mount->exports);
        removals_report(mount);
        receipts_expire(mount);
        report_scratches(mount);
        if (round % ROUNDS_BETWEEN_PRUNES == 0)
            refused_prune(mount->tree->state_folder);
    }
    return NULL;
}

Housekeeper *housekeeper_start(Mount *mount)
{
    Housekeeper *self = g_new(Housekeeper, 1);
    *self = (Housekeeper){mount, .orders = g_async_queue_new()};
    self->thread = thread_start(keep_house, self);
    return self;
}

void housekeeper_stop(Housekeeper *housekeeper)
{
    g_async_queue_push(housekeeper->orders, housekeeper);
    pthread_join(housekeeper->thread, NULL);
    g_async_queue_unref(housekeeper->orders);
    g_free(housekeeper);
}
