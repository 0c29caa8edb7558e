/* Makes sources from the command line and the config file. */
#include <string.h>

#include "cli/cli.h"
#include "cli/config.h"

static char *configured_location(const Config *config, const char *group, GError **error)
{
    char *url = config_value(config, group, "url");
    g_autofree char *path = url ? NULL : config_value(config, group, "path");
    g_autofree char *folder = g_path_get_dirname(config->path);
    if (!url && !path)
        return fail_null(error, ERROR_DATA, "%s: [%s] needs url = or path =", config->path, group);
    return url ? url : g_canonicalize_filename(path, folder);
}

static bool apply_config(const Config *config, Source *source, GError **error)
{
    g_autofree char *group = g_strconcat(SOURCE_GROUP, source->name, NULL);
    g_auto(GStrv) keys = g_key_file_get_keys(config->keys, group, NULL, NULL);
    for (char **key = keys; key && *key; key++) {
        g_autofree char *value = config_value(config, group, *key);
        bool fine = true;
        if (strcmp(*key, "read_only") == 0) {
            fine = strcmp(value, "yes") == 0 || strcmp(value, "no") == 0 ||
                   fail(error, ERROR_DATA, "read_only is yes or no");
            source->flags |= strcmp(value, "yes") == 0 ? CONNECT_READ_ONLY : 0;
        } else if (strcmp(*key, "url") != 0 && strcmp(*key, "path") != 0) {
            fine = options_set(source->options, *key, value, SCOPE_DEFAULTS, error);
        }
        if (!fine) {
            g_prefix_error(error, "%s: [%s]: ", config->path, group);
            return false;
        }
    }
    return true;
}

/* The length of NAME in NAME=SOURCE, or 0. An = further on belongs to a URL or a path. */
static size_t name_length(const char *argument)
{
    size_t length = strcspn(argument, "=/:");
    return argument[length] == '=' ? length : 0;
}

static Source *make_source(const Config *config, const char *argument, GError **error)
{
    size_t length = name_length(argument);
    g_autofree char *group = g_strconcat(SOURCE_GROUP, argument, NULL);
    bool configured = g_key_file_has_group(config->keys, group);
    g_autofree char *name = configured ? g_strdup(argument) : length ? g_strndup(argument, length) : NULL;
    g_autofree char *location =
        configured ? configured_location(config, group, error) : g_strdup(argument + length + (length != 0));
    if (!location)
        return NULL;
    g_autoptr(Source) source = source_new(name, location, error);
    if (!source && name)
        g_prefix_error(error, "%s: ", name);
    return source && apply_config(config, source, error) ? g_steal_pointer(&source) : NULL;
}

static bool has_source(const GPtrArray *sources, const char *name)
{
    for (guint i = 0; i < sources->len; i++)
        if (strcmp(((Source *)sources->pdata[i])->name, name) == 0)
            return true;
    return false;
}

static char **configured_names(const Config *config)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_auto(GStrv) groups = g_key_file_get_groups(config->keys, NULL);
    for (char **group = groups; *group; group++)
        if (g_str_has_prefix(*group, SOURCE_GROUP))
            g_strv_builder_add(names, *group + strlen(SOURCE_GROUP));
    return g_strv_builder_end(names);
}

static void apply_arguments(const SourceArguments *given, const Options *defaults, Source *source)
{
    options_overlay(source->options, defaults);
    if (g_ptr_array_find_with_equal_func(given->read_only, "", g_str_equal, NULL) ||
        g_ptr_array_find_with_equal_func(given->read_only, source->name, g_str_equal, NULL))
        source->flags |= CONNECT_READ_ONLY;
    if (given->create)
        source->flags |= CONNECT_CREATE;
    if (given->max_connections)
        source->max_connections = (size_t)given->max_connections;
}

static ExitCode misuse(GError **error, const char *format, const char *name)
{
    error_set(error, ERROR_DATA, format, name);
    return EXIT_USAGE;
}

ExitCode sources_configure(const SourceArguments *given, Tree *tree, GError **error)
{
    GPtrArray *sources = tree->sources;
    g_autoptr(Options) defaults = options_new();
    for (char **pair = given->defaults; pair && *pair; pair++)
        if (!options_set_pair(defaults, *pair, SCOPE_DEFAULTS, error))
            return EXIT_USAGE;
    g_auto(Config) config = {0};
    if (!config_load(&config, given->config, error) || !config_read_hosts(&config, tree->hosts, error))
        return EXIT_FAILED;
    g_auto(GStrv) arguments =
        given->arguments && *given->arguments ? g_strdupv(given->arguments) : configured_names(&config);
    if (!*arguments && !given->optional)
        return misuse(error, "no source to mount; name a SQLite file or a URL, or add a [source NAME] to %s",
                      config.path);
    for (char **argument = arguments; *argument; argument++) {
        g_autoptr(Source) source = make_source(&config, *argument, error);
        if (!source)
            return EXIT_FAILED;
        if (has_source(sources, source->name))
            return misuse(error, "two sources are named \"%s\"; tell them apart with NAME=SOURCE",
                          source->name);
        apply_arguments(given, defaults, source);
        g_ptr_array_add(sources, g_steal_pointer(&source));
    }
    for (guint i = 0; i < given->read_only->len; i++) {
        const char *name = given->read_only->pdata[i];
        if (*name && !has_source(sources, name))
            return misuse(error, "--read-only names \"%s\", and there is no such source", name);
    }
    return EXIT_DONE;
}

void hide_locations(int count, char **arguments)
{
    for (int i = 0; i < count; i++) {
        char *scheme_end = strstr(arguments[i], "://");
        char *keys = strstr(arguments[i], "odbc:");
        char *secret = keys ? keys + strlen("odbc:") : scheme_end ? scheme_end + strlen("://") : NULL;
        if (secret)
            memset(secret, '*', strlen(secret));
    }
}
