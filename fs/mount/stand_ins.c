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

/* The latest lookup is that of the open itself. */
static bool has_just_looked_at(const Request *request, const char *path)
{
    Mount *mount = request->mount;
    HOLD(&mount->lock);
    size_t found = 0;
    for (size_t back = 1; back <= MIN(mount->lookup_count, G_N_ELEMENTS(mount->lookups)); back++) {
        const Lookup *lookup = &mount->lookups[(mount->lookup_count - back) % G_N_ELEMENTS(mount->lookups)];
        if (lookup->thread == request->thread && ++found == 2)
            return lookup->inode == inode_of(path);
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

bool stand_in_recognise(Request *request, const char *text)
{
    const char *name = name_in(text);
    if (!g_str_has_prefix(name, PREFIX))
        return false;
    g_autofree char *meant = g_strdup_printf("%.*s%s", (int)(name - text), text, name + strlen(PREFIX));
    g_autoptr(Path) path = path_parse(meant, NULL);
    Entry entry;
    if (!path || !has_just_looked_at(request, meant) || !runs_duckdb(request->thread) ||
        !tree_stat(request->mount->tree, path, &request->caller, &entry, NULL))
        return false;
    g_free(entry.identity);
    return true;
}

bool stand_in_check_table(Request *request, const char *path, GError **error)
{
    return !stand_in_recognise(request, path) ||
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
