/* To replace t.csv, DuckDB writes tmp_t.csv and renames it. That name must be a scratch file then, and a
 * table at all other times. DuckDB looks at the name that it was given just before it opens the stand-in, and
 * it locks whatever it writes. */
#include "mount/state.h"

#define PREFIX "tmp_"

void stand_in_hear_lookup(const Request *request, const char *path)
{
    Mount *mount = request->mount;
    HOLD(&mount->lock);
    mount->lookups[mount->lookup_count++ % G_N_ELEMENTS(mount->lookups)] =
        (Lookup){request->thread, inode_of(path)};
}

/* Whether the process looked at the meant name after it last looked at the stand-in's, apart from the lookup
 * that comes with the open. With no stand-in, whether it looked at all. */
static bool has_looked_at_meant(const Request *request, const char *meant, const char *stand_in)
{
    Mount *mount = request->mount;
    Lookup lookups[G_N_ELEMENTS(mount->lookups)];
    size_t count;
    {
        HOLD(&mount->lock);
        memcpy(lookups, mount->lookups, sizeof lookups);
        count = mount->lookup_count;
    }
    pid_t process = process_of(request->thread).id;
    size_t found = !stand_in;
    for (size_t back = 1; back <= MIN(count, G_N_ELEMENTS(lookups)); back++) {
        const Lookup *lookup = &lookups[(count - back) % G_N_ELEMENTS(lookups)];
        if ((lookup->inode == inode_of(meant) || (stand_in && lookup->inode == inode_of(stand_in))) &&
            process_of(lookup->thread).id == process && ++found == 2)
            return lookup->inode == inode_of(meant);
    }
    return false;
}

/* It is a library as often as a program. */
static bool runs_duckdb(pid_t thread)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", thread);
    g_autofree char *maps = NULL;
    return g_file_get_contents(path, &maps, NULL, NULL) && strstr(maps, "duckdb");
}

static bool is_stand_in(Request *request, const char *text, bool exists)
{
    const char *name = name_in(text);
    if (!g_str_has_prefix(name, PREFIX))
        return false;
    g_autofree char *meant = g_strdup_printf("%.*s%s", (int)(name - text), text, name + strlen(PREFIX));
    g_autoptr(Path) path = path_parse(meant, NULL);
    Entry entry;
    if (!path || !has_looked_at_meant(request, meant, exists ? NULL : text) ||
        !runs_duckdb(request->thread) ||
        !tree_stat(request->mount->tree, path, &request->caller, &entry, NULL))
        return false;
    g_free(entry.identity);
    return true;
}

bool stand_in_recognise(Request *request, const char *path)
{
    return is_stand_in(request, path, false);
}

/* DuckDB opens a file that exists under no other name than a stand-in's. */
bool stand_in_check_table(Request *request, const char *path, GError **error)
{
    return !is_stand_in(request, path, true) ||
           fail(error, EBUSY,
                "DuckDB would use this table as a temporary file; add (USE_TMP_FILE false) to the COPY");
}

bool stand_in_check_write(Mount *mount, const Node *node, GError **error)
{
    HOLD(&mount->lock);
    return !node->stands_in || thing_of(mount, node)->records->len ||
           fail(error, EIO,
                "the name was taken for that of DuckDB's temporary file; write it again, or use cp");
}
