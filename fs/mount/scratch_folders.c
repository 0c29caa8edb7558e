/* rsync --delay-updates and --partial-dir keep files in a hidden folder before they rename them into place.
 * If rsync cannot make that folder, it drops the files and still exits 0. So it gets one, of scratch files.
 */
#include "mount/state.h"

bool scratch_folder_exists(Mount *mount, const char *path)
{
    HOLD(&mount->lock);
    return g_hash_table_contains(mount->scratch_folders, path);
}

bool scratch_folder_holds(Mount *mount, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return scratch_folder_exists(mount, folder);
}

bool scratch_classify(Request *request, const char *text, bool *is_scratch, GError **error)
{
    if ((*is_scratch = scratch_folder_holds(request->mount, text)))
        return true;
    g_autoptr(Path) path = path_parse(text, error);
    return path && tree_classify(request->mount->tree, path, &request->caller, is_scratch, error);
}

bool scratch_check_name(const Request *request, const char *path, GError **error)
{
    static const char *const TEMPORARY[] = {".tmp", ".temp", ".part", ".partial", NULL};
    const char *name = name_in(path), *ending = strrchr(name, '.');
    if (*name == '.' || (ending && g_strv_contains(TEMPORARY, ending)) ||
        scratch_folder_holds(request->mount, path) || !(process_of(request->thread).habits & PROGRAM_COPIES))
        return true;
    return fail(error, ERROR_DATA,
                "a file of that name would never be loaded; give it the ending of its format, such as .csv, "
                "or start the name with a dot and rename it later");
}

bool scratch_folder_make(Request *request, const char *path)
{
    Mount *mount = request->mount;
    bool is_scratch;
    if (!(process_of(request->thread).habits & PROGRAM_STAGES) || *name_in(path) != '.' ||
        scratch_folder_holds(mount, path) || !scratch_classify(request, path, &is_scratch, NULL) ||
        !is_scratch)
        return false;
    HOLD(&mount->lock);
    g_hash_table_add(mount->scratch_folders, g_strdup(path));
    return true;
}

void scratch_list(Mount *mount, const char *folder, GArray *listed)
{
    HOLD(&mount->lock);
    GHashTable *const kinds[] = {mount->scratches, mount->scratch_folders};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        GHashTableIter paths;
        g_hash_table_iter_init(&paths, kinds[i]);
        for (void *path; g_hash_table_iter_next(&paths, &path, NULL);)
            if (g_str_has_prefix(path, folder) && name_in(path) == (char *)path + strlen(folder) + 1)
                listed_add(listed, g_strdup(name_in(path)), kinds[i] == mount->scratch_folders);
    }
}

bool scratch_folder_remove(Mount *mount, const char *path)
{
    g_autoptr(GArray) listed = listed_new();
    scratch_list(mount, path, listed);
    HOLD(&mount->lock);
    return !listed->len && g_hash_table_remove(mount->scratch_folders, path);
}
