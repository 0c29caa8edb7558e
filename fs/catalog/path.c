#include "catalog/path.h"

#include <string.h>

/* As in @?limit=5&find=name:Ada+L, which a web server can make of a URL without decoding it. */
static bool add_url_query(Options *options, const char *query, GError **error)
{
    GUriParamsIter pairs;
    GError *malformed = NULL;
    g_uri_params_iter_init(&pairs, query, -1, "&", G_URI_PARAMS_WWW_FORM);
    for (;;) {
        g_autofree char *key = NULL, *value = NULL;
        if (!g_uri_params_iter_next(&pairs, &key, &value, &malformed))
            break;
        if (!options_set(options, key, value, SCOPE_PATH, error))
            return false;
    }
    error_adopt(&malformed, ERROR_DATA);
    if (malformed)
        g_propagate_error(error, malformed);
    return !malformed;
}

static bool add_option(Options *options, const char *directory, GError **error)
{
    if (directory[1] == '?')
        return add_url_query(options, directory + 2, error);
    g_autoptr(GString) pair = g_string_new(directory + 1);
    g_string_replace(pair, "%2F", "/", 0);
    return options_set_pair(options, pair->str, SCOPE_PATH, error);
}

Path *path_parse(const char *text, GError **error)
{
    g_auto(GStrv) given = g_strsplit(text, "/", -1);
    g_autoptr(Path) path = g_new(Path, 1);
    *path = (Path){g_new0(char *, g_strv_length(given) + 1), 0, options_new()};
    for (char **part = given; *part; part++) {
        if (**part == '@' && !add_option(path->options, *part, error))
            return NULL;
        if (**part && **part != '@')
            path->parts[path->count++] = g_strdup(*part);
    }
    path->text = g_strjoinv("/", path->parts);
    return g_steal_pointer(&path);
}

void path_free(Path *path)
{
    if (!path)
        return;
    g_strfreev(path->parts);
    options_free(path->options);
    g_free(path->text);
    g_free(path);
}

char *name_encode(const char *name)
{
    GString *encoded = g_string_new(NULL);
    for (const char *at = name; *at; at++) {
        if (*at == '/' || *at == '%' || g_ascii_iscntrl(*at) || (at == name && (*at == '.' || *at == '@')))
            g_string_append_printf(encoded, "%%%02X", (guchar)*at);
        else
            g_string_append_c(encoded, *at);
    }
    return g_string_free(encoded, false);
}

char *name_decode(const char *encoded, size_t length)
{
    g_autofree char *name = g_uri_unescape_segment(encoded, encoded + length, NULL);
    g_autofree char *again = name ? name_encode(name) : NULL;
    bool canonical = length && again && strlen(again) == length && memcmp(again, encoded, length) == 0;
    return canonical ? g_steal_pointer(&name) : NULL;
}
