/* tar, unzip and Java unlink a file before they write it. An unlink does not say what will follow, and a
 * table must never go with one. So for these programs the name goes and the table stays; for all others it
 * fails. */
#include "mount/state.h"

enum { REWRITE_WITHIN_SECONDS = 2 };

typedef struct {
    Process remover;
    char *path, *identity;
    time_t when;
    bool settled; /* the name is back: it has been written, or was not in time */
} Removal;

static void removal_clear(void *removal)
{
    g_free(((Removal *)removal)->path);
    g_free(((Removal *)removal)->identity);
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
    g_array_append_val(mount->removals,
                       ((Removal){remover, g_strdup(text), g_steal_pointer(&identity), time(NULL)}));
    housekeeper_wake(mount->housekeeper);
    return true;
}

/* With the lock held. Any remover will do if none is given. */
static Removal *find(const Mount *mount, const char *path, const Process *remover)
{
    for (guint i = mount->removals->len; i-- > 0;) {
        Removal *removal = &g_array_index(mount->removals, Removal, i);
        if (strcmp(removal->path, path) == 0 && (!remover || process_same(&removal->remover, remover)))
            return removal;
    }
    return NULL;
}

typedef enum { NOT_REMOVED, HIDDEN, SETTLED } State;

static State look_up(const Request *request, const char *path, bool settles)
{
    Mount *mount = request->mount;
    {
        HOLD(&mount->lock);
        if (!find(mount, path, NULL))
            return NOT_REMOVED;
    }
    Process caller = process_of(request->thread);
    HOLD(&mount->lock);
    Removal *removal = find(mount, path, &caller);
    State state = !removal ? NOT_REMOVED : removal->settled ? SETTLED : HIDDEN;
    if (removal)
        removal->settled |= settles;
    return state;
}

bool removal_hides(const Request *request, const char *path)
{
    return look_up(request, path, false) == HIDDEN;
}

bool removal_settle(const Request *request, const char *path)
{
    return look_up(request, path, true) == HIDDEN;
}

bool removal_check_append(const Request *request, const char *path, GError **error)
{
    return look_up(request, path, false) == NOT_REMOVED ||
           fail(error, EPERM,
                "this program has removed the file, but the table still has its rows; write the file anew in "
                "place of appending to it");
}

void removals_end(Mount *mount, const char *identity)
{
    HOLD(&mount->lock);
    for (guint i = mount->removals->len; i-- > 0;)
        if (g_strcmp0(g_array_index(mount->removals, Removal, i).identity, identity) == 0)
            g_array_remove_index(mount->removals, i);
}

bool removals_report(Mount *mount)
{
    bool pending = false;
    HOLD(&mount->lock);
    for (guint i = mount->removals->len; i-- > 0;) {
        Removal *removal = &g_array_index(mount->removals, Removal, i);
        bool has_ended = !id_exists(removal->remover.id);
        if (!removal->settled && (has_ended || time(NULL) - removal->when > REWRITE_WITHIN_SECONDS)) {
            g_autoptr(GError) error = NULL;
            error_set(
                &error, EPERM,
                "%s removed the file and has not written it again, so the table is as it was; to empty a "
                "table, write its CSV header alone",
                removal->remover.name);
            activity_fail(mount->tree->activity, removal->path + 1, error);
            removal->settled = true;
        }
        pending |= !removal->settled;
        if (has_ended)
            g_array_remove_index(mount->removals, i);
    }
    return pending;
}
