/* Finds the data files and query files that paths, globs and folders name. */
#include <fnmatch.h>

#include "transfer/plan.h"

static GPtrArray *paths_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

/* Adds what a folder has that matches. As in a shell, a leading dot hides a name. */
static bool add_matches(Store *store, const char *folder, const char *glob, GPtrArray *paths, GError **error)
{
    StoredInfo info;
    if (!store_stat(store, folder, &info, error))
        return false;
    if (info.kind != STORED_FOLDER)
        return true;
    g_auto(GStrv) names = store_list(store, folder, error);
    for (char **name = names; names && *name; name++)
        if (strcmp(glob, *name) == 0 || fnmatch(glob, *name, FNM_PERIOD) == 0)
            g_ptr_array_add(paths, g_build_filename(folder, *name, NULL));
    return names != NULL;
}

static GPtrArray *expand(Store *store, const char *glob, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(glob + strlen(store->root) + 1, "/", -1);
    g_autoptr(GPtrArray) found = paths_new();
    g_ptr_array_add(found, g_strconcat(store->root, "/", NULL));
    for (char **part = parts; *part; part++) {
        g_autoptr(GPtrArray) folders = found;
        found = paths_new();
        for (guint i = 0; i < folders->len; i++)
            if (!is_glob(*part))
                g_ptr_array_add(found, g_build_filename(folders->pdata[i], *part, NULL));
            else if (!add_matches(store, folders->pdata[i], *part, found, error))
                return NULL;
    }
    return g_steal_pointer(&found);
}

static bool read_query(Transfer *transfer, Input *input, const char *path, GError **error)
{
    input->relation.source = transfer->origin;
    input->relation.query = store_read_text(transfer->origin_store, path, error);
    return input->relation.query != NULL;
}

static bool choose_query_source(Transfer *transfer, GError **error)
{
    const GPtrArray *sources = transfer->around->sources;
    if (!transfer->keys->source && sources->len != 1)
        return fail(error, ERROR_DATA, "say where the .sql files are to run, with source=NAME");
    transfer->origin = transfer->keys->source ? source_named(transfer->around, transfer->keys->source, error)
                                              : sources->pdata[0];
    return transfer->origin != NULL;
}

static bool find_definition(Transfer *transfer, Input *input, const char *stem, GError **error)
{
    /* A web server may answer for any name. */
    if (!transfer->origin_store->driver->publish)
        return true;
    g_autofree char *folder = g_path_get_dirname(input->path);
    g_autofree char *path = g_strconcat(folder, "/", stem, ".ddl", NULL);
    StoredInfo info;
    if (!store_stat(transfer->origin_store, path, &info, error))
        return false;
    input->ddl_path = info.kind == STORED_FILE ? g_steal_pointer(&path) : NULL;
    return !input->ddl_path || location_admit(transfer->around, input->ddl_path, error);
}

/* format= says what a file is when its name does not. */
static bool find_type(const Transfer *transfer, const char *name, FileType *type, size_t *stem)
{
    if (file_type_of(name, type, stem))
        return true;
    g_autofree char *told = g_strconcat("file.", transfer->keys->format, NULL);
    if (!options_given(transfer->keys, "format") || !file_type_of(told, type, stem))
        return false;
    const char *dot = strrchr(name, '.');
    *stem = dot && dot > name ? (size_t)(dot - name) : strlen(name);
    return true;
}

/* A file keeps its bytes unless it is to be merged, or to have another format. */
static bool goes_verbatim(const Transfer *transfer, const char *name)
{
    if (!transfer->copies_bytes || !transfer->target_file)
        return transfer->copies_bytes;
    FileType own, wanted;
    size_t stem;
    bool is_known = file_type_of(name, &own, &stem),
         wants_known = file_type_of(transfer->target_file, &wanted, &stem);
    if (is_known && wants_known)
        return !transfer->is_set && own.format == wanted.format && own.compressed == wanted.compressed;
    /* The bytes of one format must not get the name of another. */
    bool pretends =
        is_known != wants_known && !file_name_check_loadable(is_known ? transfer->target_file : name, NULL);
    return !transfer->is_set && !pretends;
}

static bool add_verbatim(Transfer *transfer, const char *path, const char *name, const StoredInfo *info,
                         GError **error)
{
    g_autofree char *stem = g_strndup(name, strcspn(name, "."));
    if (!name_is_wanted(transfer, name, stem))
        return true;
    Input *input = input_add(transfer, path, NULL, NULL);
    input->name.name = g_strdup(name);
    input->path = g_strdup(path);
    input->info = *info;
    input->verbatim = true;
    return location_admit(transfer->around, path, error);
}

static bool add_file(Transfer *transfer, const char *path, const StoredInfo *info, bool in_folder,
                     GError **error)
{
    g_autofree char *name = location_name(path);
    FileType type;
    size_t length = 0;
    bool is_query = g_str_has_suffix(name, ".sql");
    if (!is_query && goes_verbatim(transfer, name))
        return add_verbatim(transfer, path, name, info, error);
    bool is_data = !is_query && (in_folder ? file_type_of(name, &type, &length)
                                           : find_type(transfer, name, &type, &length));
    if (transfer->is_set && (g_str_has_suffix(name, ".ddl") || g_str_has_suffix(name, ".schema")))
        return true;
    g_autofree char *stem =
        g_strndup(name, is_data ? length : strlen(name) - (is_query ? strlen(".sql") : 0));
    uint64_t number = transfer->is_set && is_data ? part_number(stem) : 0;
    g_autofree char *part = number ? g_strndup(stem, (size_t)(strrchr(stem, '-') - stem)) : NULL;
    if (!name_is_wanted(transfer, name, part ? part : stem))
        return true;
    if (!is_query && !is_data) {
        if (in_folder)
            transfer_leave_out(transfer, "file \"%s\", whose name is not that of a format that loads", name);
        return in_folder ||
               (file_name_check_loadable(name, error) &&
                fail(error, ERROR_DATA, "the name of %s does not tell its format; set format=", path));
    }
    if (!location_admit(transfer->around, path, error) || (is_query && !choose_query_source(transfer, error)))
        return false;
    Input *input = input_add(transfer, path, is_query ? transfer->origin : transfer->target, NULL);
    input_name_by_file(input, part ? part : stem);
    if (is_query)
        return read_query(transfer, input, path, error);
    input->part = number;
    input->path = g_strdup(path);
    input->type = type;
    input->info = *info;
    return find_definition(transfer, input, part ? part : stem, error);
}

static bool add_files(Transfer *transfer, const GPtrArray *paths, bool in_folder, GError **error)
{
    Store *store = transfer->origin_store;
    for (guint i = 0; i < paths->len; i++) {
        StoredInfo info;
        if (!store_stat(store, paths->pdata[i], &info, error) ||
            (info.kind == STORED_FILE && !add_file(transfer, paths->pdata[i], &info, in_folder, error)))
            return false;
        if (info.kind == STORED_FOLDER && in_folder)
            transfer_leave_out(transfer, "folder \"%s\"", strrchr(paths->pdata[i], '/') + 1);
    }
    return true;
}

static bool check_definitions_have_data(Transfer *transfer, const GPtrArray *paths, GError **error)
{
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < transfer->inputs->len; i++)
        if (((Input *)transfer->inputs->pdata[i])->ddl_path)
            g_hash_table_add(used, ((Input *)transfer->inputs->pdata[i])->ddl_path);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (!g_str_has_suffix(path, ".ddl") || g_hash_table_contains(used, path))
            continue;
        const char *name = strrchr(path, '/') + 1;
        g_autofree char *stem = g_strndup(name, strlen(name) - strlen(".ddl"));
        if (!g_hash_table_contains(transfer->passed_over, stem) && name_is_wanted(transfer, name, stem))
            return fail(
                error, ENOENT,
                "%s has no data file beside it; put that back, or leave the table out with exclude=%s", path,
                stem);
    }
    return true;
}

static int compare_paths(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static bool add_named(Transfer *transfer, const char *path, GError **error)
{
    Store *store = transfer->origin_store;
    StoredInfo info;
    if (!location_admit(transfer->around, path, error) || !store_stat(store, path, &info, error))
        return false;
    if (info.kind == STORED_FILE)
        return add_file(transfer, path, &info, false, error);
    if (info.kind == STORED_NOTHING && !(is_glob(path) && store->driver->list))
        return fail(error, ENOENT, "there is no file or folder %s%s", path,
                    strchr(path, '*') ? ", and its protocol cannot list, which a glob needs" : "");
    transfer->is_set = true;
    bool is_folder = info.kind == STORED_FOLDER;
    g_autoptr(GPtrArray) paths = is_folder ? paths_new() : expand(store, path, error);
    if (!paths || (is_folder && !add_matches(store, path, "*", paths, error)))
        return false;
    g_ptr_array_sort(paths, compare_paths);
    return add_files(transfer, paths, is_folder, error) &&
           (!is_folder || transfer->copies_bytes || check_definitions_have_data(transfer, paths, error));
}

bool inputs_find_files(Transfer *transfer, const Location *from, GError **error)
{
    transfer->is_set = from->files[1] != NULL;
    if (!(transfer->origin_store = location_open_store(transfer, *from->files, error)))
        return false;
    for (char **path = from->files; *path; path++)
        if (!add_named(transfer, *path, error))
            return false;
    return true;
}
