#include "copy/store.h"

#include "catalog/listing.h"

enum { MAX_DROPS = 4, FIRST_PAUSE_MS = 250 };

size_t store_root_length(const char *location)
{
    const char *mark = *location == '/' ? NULL : strstr(location, "://");
    return mark ? (size_t)(mark + 3 - location) + strcspn(mark + 3, "/") : 0;
}

static void disconnect(void *link)
{
    ((StoreLink *)link)->driver->disconnect(link);
}

Store *store_new(const char *location, const StoreSetting *setting, GError **error)
{
    size_t root = store_root_length(location);
    g_autofree char *scheme = g_strndup(location, root ? strcspn(location, ":") : 0);
    const StoreDriver *driver = store_driver_find(scheme, error);
    if (!driver)
        return NULL;
    Store *store = g_new(Store, 1);
    *store = (Store){driver, g_strndup(location, root), *setting, PTHREAD_MUTEX_INITIALIZER,
                     g_ptr_array_new_with_free_func(disconnect)};
    return store;
}

void store_free(Store *store)
{
    if (!store)
        return;
    g_ptr_array_unref(store->idle);
    g_free(store->root);
    g_free(store);
}

Attempts attempts_begin(Store *store, const char *doing, const char *location)
{
    const char *path = location + strlen(store->root);
    return (Attempts){store, doing, location, *path ? path : "/", store->setting.cancel};
}

static void borrow(Attempts *attempts)
{
    Store *store = attempts->store;
    {
        HOLD(&store->lock);
        /* Those that were idle are likely to have dropped too. */
        if (attempts->drops)
            g_ptr_array_set_size(store->idle, 0);
        attempts->link = store->idle->len ? g_ptr_array_steal_index(store->idle, store->idle->len - 1) : NULL;
    }
    const char *server = *store->root ? strstr(store->root, "://") + 3 : "";
    if (!attempts->link)
        attempts->link =
            store->driver->connect(server, store->setting.hosts, attempts->cancel, &attempts->error);
    if (attempts->link)
        attempts->link->cancel = attempts->cancel;
}

/* A server that has answered before may be restarting. One that never has is more likely misnamed. */
static bool is_passing(Store *store, const GError *error)
{
    HOLD(&store->lock);
    return error_code(error) == ERROR_DROPPED ||
           (error_code(error) == ERROR_UNREACHABLE && store->was_reached);
}

static bool recover(Attempts *attempts)
{
    const StoreSetting *setting = &attempts->store->setting;
    if (!is_passing(attempts->store, attempts->error))
        return false;
    if (attempts->drops == MAX_DROPS) {
        error_append(&attempts->error, "; gave up after %d tries", MAX_DROPS + 1);
        return false;
    }
    g_autofree char *news = g_strconcat(attempts->error->message, "; trying again", NULL);
    setting->log(setting->context, attempts->location, news);
    attempts_clear(attempts);
    Patience pause = patience_of(attempts->cancel, FIRST_PAUSE_MS << attempts->drops++);
    while (!cancel_requested(&pause.cancel))
        g_usleep(CANCEL_POLL_MS * G_TIME_SPAN_MILLISECOND);
    return true;
}

bool attempts_next(Attempts *attempts)
{
    if (attempts->link && !attempts->error)
        return false;
    while ((!attempts->error || recover(attempts)) && cancel_check(attempts->cancel, &attempts->error)) {
        borrow(attempts);
        if (attempts->link)
            return true;
    }
    return false;
}

bool attempts_end(Attempts *attempts, GError **error)
{
    Store *store = attempts->store;
    if (attempts->error) {
        g_propagate_prefixed_error(error, g_steal_pointer(&attempts->error), "%s %s: ", attempts->doing,
                                   attempts->location);
        attempts_clear(attempts);
        return false;
    }
    HOLD(&store->lock);
    store->was_reached = true;
    attempts->link->cancel = NULL;
    g_ptr_array_add(store->idle, g_steal_pointer(&attempts->link));
    return true;
}

void attempts_clear(Attempts *attempts)
{
    g_clear_pointer(&attempts->link, disconnect);
    g_clear_error(&attempts->error);
}

bool store_stat(Store *store, const char *location, StoredInfo *info, GError **error)
{
    g_auto(Attempts) attempts = attempts_begin(store, "cannot look at", location);
    *info = (StoredInfo){STORED_NOTHING};
    while (attempts_next(&attempts))
        store->driver->stat(attempts.link, attempts.path, info, &attempts.error);
    return attempts_end(&attempts, error);
}

char **store_list(Store *store, const char *folder, GError **error)
{
    if (!store->driver->list)
        return fail_null(error, ENOTSUP, "%s cannot list a folder; name each file, with commas between",
                         store->driver->scheme);
    g_auto(Attempts) attempts = attempts_begin(store, "cannot list", folder);
    g_auto(GStrv) names = NULL;
    while (attempts_next(&attempts))
        names = store->driver->list(attempts.link, attempts.path, &attempts.error);
    if (!attempts_end(&attempts, error))
        return NULL;
    /* On S3, a file and a folder may have one name. */
    g_autoptr(GHashTable) distinct = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GStrvBuilder) listed = g_strv_builder_new();
    for (char **name = names; name && *name; name++)
        if (g_hash_table_add(distinct, *name))
            g_strv_builder_add(listed, *name);
    return g_strv_builder_end(listed);
}

static bool make_one_folder(Store *store, const char *folder, GError **error)
{
    g_auto(Attempts) attempts = attempts_begin(store, "cannot make the folder", folder);
    g_autoptr(GError) cause = NULL;
    StoredInfo info;
    while (attempts_next(&attempts))
        store->driver->make_folder(attempts.link, attempts.path, &attempts.error);
    /* Another job, or an attempt whose answer was lost, may have made it. */
    if (attempts_end(&attempts, &cause) ||
        (store_stat(store, folder, &info, NULL) && info.kind == STORED_FOLDER))
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

bool store_make_folder(Store *store, const char *folder, GError **error)
{
    g_autoptr(GPtrArray) missing = g_ptr_array_new_with_free_func(g_free);
    for (const char *end = strchr(folder, '\0');
         store->driver->make_folder && end > folder + strlen(store->root);
         end = memrchr(folder, '/', (size_t)(end - folder))) {
        g_autofree char *above = g_strndup(folder, (size_t)(end - folder));
        StoredInfo info;
        if (!store_stat(store, above, &info, error))
            return false;
        if (info.kind == STORED_FOLDER)
            break;
        g_ptr_array_add(missing, g_steal_pointer(&above));
    }
    for (guint i = missing->len; i-- > 0;)
        if (!make_one_folder(store, missing->pdata[i], error))
            return false;
    return true;
}

bool store_remove(Store *store, const char *location, GError **error)
{
    g_auto(Attempts) attempts = attempts_begin(store, "cannot remove", location);
    while (attempts_next(&attempts))
        if (!store->driver->remove(attempts.link, attempts.path, &attempts.error) &&
            error_code(attempts.error) == ENOENT)
            g_clear_error(&attempts.error);
    return attempts_end(&attempts, error);
}
