#include "cli/config.h"

void config_clear(Config *config)
{
    g_free(config->path);
    g_clear_pointer(&config->keys, g_key_file_unref);
}

bool config_load(Config *config, const char *given, GError **error)
{
    config->path = given ? g_canonicalize_filename(given, NULL)
                         : g_build_filename(g_get_user_config_dir(), "spoolfs", "config", NULL);
    config->keys = g_key_file_new();
    g_autoptr(GError) cause = NULL;
    if (!g_key_file_load_from_file(config->keys, config->path, G_KEY_FILE_NONE, &cause) &&
        (given || !g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT)))
        /* The parser's own message quotes the line, which may hold a password. */
        return fail(error, ERROR_DATA, "%s: %s", config->path,
                    cause->domain == G_FILE_ERROR
                        ? cause->message
                        : "each line must be a [source NAME] group, KEY = VALUE, or a # comment");
    g_auto(GStrv) groups = g_key_file_get_groups(config->keys, NULL);
    for (char **group = groups; *group; group++)
        if (!g_str_has_prefix(*group, SOURCE_GROUP) && !g_str_has_prefix(*group, HOST_GROUP))
            return fail(error, ERROR_DATA, "%s: unknown group [%s]; write [source NAME] or [host NAME]",
                        config->path, *group);
    return true;
}

char *config_value(const Config *config, const char *group, const char *key)
{
    char *value = g_key_file_get_value(config->keys, group, key, NULL);
    return value ? g_strchomp(value) : NULL;
}

/* A file on this machine, from the home folder or from that of the config file. */
static char *config_file(const Config *config, const char *group, const char *key)
{
    g_autofree char *value = config_value(config, group, key);
    g_autofree char *folder = g_path_get_dirname(config->path);
    if (value && g_str_has_prefix(value, "~/"))
        return g_build_filename(g_get_home_dir(), value + 1, NULL);
    return value ? g_canonicalize_filename(value, folder) : NULL;
}

static bool read_host(const Config *config, const char *group, GPtrArray *hosts, GError **error)
{
    static const char *const KEYS[] = {"address", "port", "user", "identity", "known_hosts", "spoolfs", NULL};
    g_auto(GStrv) keys = g_key_file_get_keys(config->keys, group, NULL, NULL);
    for (char **key = keys; *key; key++)
        if (!g_strv_contains(KEYS, *key))
            return fail(
                error, ERROR_DATA,
                "unknown key \"%s\"; the keys are address, port, user, identity, known_hosts and spoolfs",
                *key);
    g_autofree char *port = config_value(config, group, "port");
    gint64 number = 0;
    if (port && !g_ascii_string_to_signed(port, 10, 1, G_MAXUINT16, &number, NULL))
        return fail(error, ERROR_DATA, "port is a number from 1 to 65535");
    Host host = {g_strdup(group + strlen(HOST_GROUP)),
                 config_value(config, group, "address"),
                 (int)number,
                 config_value(config, group, "user"),
                 config_file(config, group, "identity"),
                 config_file(config, group, "known_hosts"),
                 config_value(config, group, "spoolfs")};
    g_ptr_array_add(hosts, g_memdup2(&host, sizeof host));
    return true;
}

bool config_read_hosts(const Config *config, GPtrArray *hosts, GError **error)
{
    g_auto(GStrv) groups = g_key_file_get_groups(config->keys, NULL);
    for (char **group = groups; *group; group++)
        if (g_str_has_prefix(*group, HOST_GROUP) && !read_host(config, *group, hosts, error)) {
            g_prefix_error(error, "%s: [%s]: ", config->path, *group);
            return false;
        }
    return true;
}
