/* What `from` and `to` name: a path in the mount, or files. */
#include <stdlib.h>

#include "catalog/place.h"
#include "transfer/plan.h"

void location_clear(Location *location)
{
    path_free(location->path);
    g_strfreev(location->files);
}

/* What follows the folder in the path, or NULL if the path is not in it. */
static const char *below(const char *folder, const char *path)
{
    size_t length = folder && strcmp(folder, "/") != 0 ? strlen(folder) : 0;
    return folder && strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/')
               ? path + length
               : NULL;
}

/* What follows a colon may be a password. */
static bool no_such_source(const Surroundings *around, const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < around->sources->len; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "the sources are ",
                               ((Source *)around->sources->pdata[i])->name);
    return fail(error, ENOENT, "there is no source \"%.*s\"; %s, and a local path starts with /%s",
                (int)strcspn(name, ":"), name, names->len ? names->str : "name one with --source",
                around->working_folder ? " or ./" : "");
}

Source *source_named(const Surroundings *around, const char *name, GError **error)
{
    for (guint i = 0; i < around->sources->len; i++)
        if (strcmp(((Source *)around->sources->pdata[i])->name, name) == 0)
            return around->sources->pdata[i];
    no_such_source(around, name, error);
    return NULL;
}

char *relation_label(const Relation *relation)
{
    g_autofree char *source = name_encode(relation->source->name);
    g_autofree char *schema = name_encode(relation->table.schema);
    g_autofree char *table = name_encode(relation->table.name);
    return g_strjoin("/", source, schema, table, NULL);
}

static bool parse_mount_path(const Surroundings *around, const char *text, Location *location, GError **error)
{
    if (!(location->path = path_parse(text, error)))
        return false;
    location->source = sources_find(around->sources, location->path);
    return location->source ||
           no_such_source(around, location->path->count ? location->path->parts[0] : "", error);
}

static bool is_relative(const char *text)
{
    return g_str_has_prefix(text, "./") || g_str_has_prefix(text, "../") || strcmp(text, ".") == 0;
}

static bool parse(const Surroundings *around, const char *text, Location *location, GError **error)
{
    /* It is not shown, because it may hold a password. */
    if (strstr(text, "://"))
        return fail(error, ERROR_DATA,
                    "a URL cannot be used here; make it a source, and write SOURCE/SCHEMA/TABLE");
    if (*text != '/' && !is_relative(text))
        return parse_mount_path(around, text, location, error);
    location->names_folder = g_str_has_suffix(text, "/");
    location->files = g_regex_split_simple(",(?=\\.{0,2}/)", text, 0, 0);
    for (char **file = location->files; *file; file++) {
        if (is_relative(*file) && !around->working_folder)
            return fail(error, ERROR_DATA, "a mount has no working folder, so write \"%s\" from /", *file);
        g_autofree char *given = *file;
        *file = g_canonicalize_filename(given, around->working_folder);
    }
    g_autofree char *inside = !*location->files || location->files[1]
                                  ? NULL
                                  : g_strdup(below(around->mount_point, *location->files));
    if (!inside)
        return true;
    g_clear_pointer(&location->files, g_strfreev);
    return parse_mount_path(around, inside, location, error);
}

bool location_parse(const Surroundings *around, const char *key, const char *text, Location *location,
                    GError **error)
{
    if (parse(around, text, location, error))
        return true;
    g_prefix_error(error, "%s: ", key);
    return false;
}

/* Follows the links in as much of the path as exists. */
static char *resolve(const char *path)
{
    g_autofree char *known = g_strdup(path);
    char *real;
    while (!(real = realpath(*known ? known : "/", NULL)))
        *strrchr(known, '/') = '\0';
    char *whole = g_build_filename(real, path + strlen(known), NULL);
    free(real);
    return whole;
}

bool location_admit(const Surroundings *around, const char *path, GError **error)
{
    g_autofree char *real = resolve(path);
    if (below(around->mount_point, real))
        return fail(error, ERROR_DATA, "%s is inside this mount; name it as SOURCE/SCHEMA/TABLE", path);
    for (char **folder = around->allowed_folders; folder && *folder; folder++)
        if (below(*folder, real))
            return true;
    return !around->allowed_folders ||
           fail(error, EACCES, "%s is outside the folders that --allow-path lets jobs reach", path);
}

Store *location_open_store(const char *path, Cancel *cancel, GError **error)
{
    g_autofree char *inside = NULL;
    return store_driver_find(path)->open(path, &inside, cancel, error);
}
