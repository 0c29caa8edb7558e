/* What `from` and `to` name: a path in the mount, or files, here or on a server. */
#include <stdlib.h>

#include "catalog/place.h"
#include "transfer/origin.h"

#define SCHEME_PATTERN "[a-z][a-z0-9+]*://"

void location_clear(Location *location)
{
    path_free(location->path);
    g_strfreev(location->files);
    g_free(location->pipe);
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

static bool parse_pipe(Location *location, GError **error)
{
    const char *file = path_last(location->path);
    if (location->path->count != 2 || *file == '.')
        return fail(error, ERROR_DATA, "name one pipe, as " PIPES_FOLDER "/NAME");
    location->pipe = pipe_name_of_file(file);
    location->pipe = location->pipe ? location->pipe : g_strdup(file);
    return true;
}

static bool parse_mount_path(const Surroundings *around, const char *text, Location *location, GError **error)
{
    if (!(location->path = path_parse(text, error)))
        return false;
    if (location->path->count && strcmp(location->path->parts[0], PIPES_FOLDER) == 0)
        return parse_pipe(location, error);
    location->source = sources_find(around->sources, location->path);
    return location->source ||
           no_such_source(around, location->path->count ? location->path->parts[0] : "", error);
}

static bool is_url(const char *text)
{
    return g_regex_match_simple("^" SCHEME_PATTERN, text, 0, 0);
}

static bool is_relative(const char *text)
{
    return g_str_has_prefix(text, "./") || g_str_has_prefix(text, "../") || strcmp(text, ".") == 0;
}

static bool is_web(const char *location)
{
    return g_str_has_prefix(location, "http://") || g_str_has_prefix(location, "https://");
}

char *location_name(const char *location)
{
    g_autofree char *path = g_strndup(location, strcspn(location, is_web(location) ? "?#" : ""));
    g_autofree char *name = g_path_get_basename(path);
    char *decoded = is_web(location) ? g_uri_unescape_string(name, "/") : NULL;
    return decoded ? decoded : g_steal_pointer(&name);
}

bool location_check_no_password(const char *text, GError **error)
{
    /* A colon in the server's part, before a later @, that does not start a port or lie in an IPv6 address.
     */
    return !g_regex_match_simple("://[^/@]*:(?!\\d*/|[[:xdigit:]:]*\\]).*@", text, G_REGEX_RAW, 0) ||
           fail(error, ERROR_DATA,
                "a URL in a job may not hold a password, which would be kept with it; for files, use "
                "~/.netrc, a key or the AWS variables, and for a database, make it a source");
}

static char *settle_url(const char *url, GError **error)
{
    size_t root = store_root_length(url);
    g_autofree char *scheme = g_strndup(url, strcspn(url, ":"));
    const char *server = url + strlen(scheme) + strlen("://");
    if (!store_driver_find(scheme, error))
        return NULL;
    if (server == url + root || strpbrk(url, "\r\n"))
        return fail_null(error, ERROR_DATA, "write the URL as %s://SERVER/PATH, on one line", scheme);
    if (is_web(url))
        return g_strdup(url);
    g_autofree char *path = g_canonicalize_filename(url + root + strspn(url + root, "/"), "/");
    return g_strdup_printf("%.*s%s", (int)root, url, path);
}

static char *settle_file(const Surroundings *around, const char *text, GError **error)
{
    if (is_url(text))
        return settle_url(text, error);
    if (is_relative(text) && !around->working_folder)
        return fail_null(error, ERROR_DATA, "a mount has no working folder, so write \"%s\" from /", text);
    return g_canonicalize_filename(text, around->working_folder);
}

static bool parse(const Surroundings *around, const char *text, Location *location, GError **error)
{
    if (g_str_has_prefix(text, RANGE_PREFIX))
        return (location->is_range = range_parse(text + strlen(RANGE_PREFIX), &location->range, error));
    if (*text != '/' && !is_relative(text) && !is_url(text))
        return parse_mount_path(around, text, location, error);
    location->names_folder = g_str_has_suffix(text, "/");
    location->files = g_regex_split_simple(",(?=\\.{0,2}/|" SCHEME_PATTERN ")", text, 0, 0);
    for (char **file = location->files; *file; file++) {
        char *settled = settle_file(around, *file, error);
        if (!settled)
            return false;
        g_free(*file);
        *file = settled;
        if (strncmp(*file, *location->files, store_root_length(*file) + 1) != 0)
            return fail(error, ERROR_DATA,
                        "the files are in different places; copy from each in a job of its own");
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
    if (is_url(path))
        return true;
    g_autofree char *real = resolve(path);
    if (below(around->mount_point, real))
        return fail(error, ERROR_DATA, "%s is inside this mount; name it as SOURCE/SCHEMA/TABLE", path);
    for (char **folder = around->allowed_folders; folder && *folder; folder++)
        if (below(*folder, real))
            return true;
    return !around->allowed_folders || fail(error, EACCES,
                                            "%s is outside the folders that --allow-path lets jobs reach; "
                                            "use one of those, or mount with another --allow-path",
                                            path);
}

static void log_for_store(void *transfer, const char *subject, const char *text)
{
    transfer_log(transfer, subject, "%s", text);
}

Store *location_open_store(Transfer *transfer, const char *location, GError **error)
{
    const Surroundings *around = transfer->around;
    return store_new(
        location, &(StoreSetting){around->hosts, around->spools, &transfer->cancel, log_for_store, transfer},
        error);
}
