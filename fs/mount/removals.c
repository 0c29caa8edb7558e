/* tar, unzip and Java unlink a file before they write it. An unlink does not say what will follow, and a
 * table must never go with one. So for these programs the name goes and the table stays; for all others it
 * fails. */
#include "mount/state.h"

enum { REWRITE_WITHIN_SECONDS = 2 };

typedef struct {
    Process remover;
    char *path;
    time_t when;
    bool reported;
} Removal;

static void removal_clear(void *removal)
{
    g_free(((Removal *)removal)->path);
}

GArray *removals_new(void)
{
    GArray *removals = g_array_new(false, false, sizeof(Removal));
    g_array_set_clear_func(removals, removal_clear);
    return removals;
}

bool removal_begin(Request *request, const char *text)
{
    Mount *mount = request->mount;
    Process remover = process_of(request->thread);
    g_autoptr(Path) path = path_parse(text, NULL);
    FileType type;
    Entry entry;
    if (!(remover.habits & PROGRAM_UNLINKS_FIRST) || !path ||
        !file_type_of(name_in(text), &type, &(size_t){0}) ||
        !tree_stat(mount->tree, path, &request->caller, &entry, NULL))
        return false;
    g_autofree char *identity = entry.identity;
    if (entry.kind != ENTRY_GENERATED || !entry.writable ||
        ((remover.habits & PROGRAM_MOVES) && ledger_has_read(mount->ledger, &remover, identity)))
        return false;
    HOLD(&mount->lock);
    g_array_append_val(mount->removals, ((Removal){remover, g_strdup(text), time(NULL)}));
    housekeeper_wake(mount->housekeeper);
    return true;
}

/* With the lock held. Any remover will do if none is given. */
static int find(const Mount *mount, const char *path, const Process *remover)
{
    for (guint i = 0; i < mount->removals->len; i++) {
        const Removal *removal = &g_array_index(mount->removals, Removal, i);
        if (strcmp(removal->path, path) == 0 && (!remover || process_same(&removal->remover, remover)))
            return (int)i;
    }
    return -1;
}

static bool was_removed(const Request *request, const char *path, bool forget)
{
    Mount *mount = request->mount;
    {
        HOLD(&mount->lock);
        if (find(mount, path, NULL) < 0)
            return false;
    }
    Process caller = process_of(request->thread);
    HOLD(&mount->lock);
    int place = find(mount, path, &caller);
    if (place >= 0 && forget)
        g_array_remove_index_fast(mount->removals, (guint)place);
    return place >= 0;
}

bool removal_hides(const Request *request, const char *path)
{
    return was_removed(request, path, false);
}

bool removal_end(const Request *request, const char *path)
{
    return was_removed(request, path, true);
}

bool removals_report(Mount *mount)
{
    bool pending = false;
    HOLD(&mount->lock);
    for (guint i = mount->removals->len; i-- > 0;) {
        Removal *removal = &g_array_index(mount->removals, Removal, i);
        bool has_ended = !id_exists(removal->remover.id);
        if (!removal->reported && (has_ended || time(NULL) - removal->when > REWRITE_WITHIN_SECONDS)) {
            g_autoptr(GError) error = NULL;
            error_set(
                &error, EPERM,
                "%s removed the file and has not written it again, so the table is as it was; to empty a "
                "table, write its CSV header alone",
                removal->remover.name);
            activity_fail(mount->tree->activity, removal->path + 1, error);
            removal->reported = true;
        }
        pending |= !removal->reported;
        if (has_ended)
            g_array_remove_index_fast(mount->removals, i);
    }
    return pending;
}
