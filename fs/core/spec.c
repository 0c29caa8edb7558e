#include "core/spec.h"

#include "spoolfs/value.h"

bool spec_set(Options *options, guint first, const char *pair, GError **error)
{
    static const char *const SEEM_TO_ADD[] = {"from",   "include", "exclude", "needs", "where",
                                              "before", "after",   "email",   NULL};
    size_t length = strcspn(pair, "=");
    g_autofree char *key = g_strndup(pair, length);
    for (guint i = first; g_strv_contains(SEEM_TO_ADD, key) && i < options->given->len; i++)
        if (strncmp(options->given->pdata[i], pair, length + 1) == 0)
            return fail(error, ERROR_DATA,
                        "%s is given twice, and only one would count; join them into one value", key);
    return options_set_pair(options, pair, SCOPE_JOB, error);
}

/* Takes the value that starts at *at, which runs over more lines while a quote is open. */
static char *take_value(const char **at, GError **error)
{
    const char *start = *at + strspn(*at, " \t");
    for (*at = start;; ++*at) {
        *at += strcspn(*at, "\n");
        g_autofree char *text = g_strchomp(g_strndup(start, (size_t)(*at - start)));
        g_auto(GStrv) words = NULL;
        if (*text != '\'' && *text != '"')
            return g_steal_pointer(&text);
        if (g_shell_parse_argv(text, NULL, &words, NULL))
            return words[1] || text[strlen(text) - 1] != *text ? g_steal_pointer(&text) : g_strdup(*words);
        if (!**at)
            return fail_null(error, SPEC_UNFINISHED, "a quote is not closed");
    }
}

static bool parse_line(const char **at, Options *options, GError **error)
{
    size_t length = strcspn(*at, "=\n");
    if ((*at)[length] != '=')
        return fail(error, ERROR_DATA, "write KEY = VALUE, or start a comment with #");
    g_autofree char *key = g_strchomp(g_strndup(*at, length));
    *at += length + 1;
    g_autofree char *value = take_value(at, error);
    g_autofree char *pair = g_strconcat(key, "=", value, NULL);
    return value && spec_set(options, 0, pair, error);
}

bool spec_parse(const char *text, Options *options, GArray *lines, GError **error)
{
    const char *at = text + (g_str_has_prefix(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0);
    for (size_t line = 1; *(at += strspn(at, " \t\r\n"));) {
        for (; text < at; text++)
            line += *text == '\n';
        if (*at == '#') {
            at += strcspn(at, "\n");
        } else if (!parse_line(&at, options, error)) {
            g_prefix_error(error, "line %zu: ", line);
            return false;
        } else if (lines) {
            g_array_append_val(lines, line);
        }
    }
    return true;
}

char *spec_print(const Options *options)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < options->given->len; i++) {
        const char *pair = options->given->pdata[i];
        g_autofree char *key = g_strndup(pair, strcspn(pair, "="));
        const char *value = pair + strlen(key) + 1;
        if (!options_in_force(options, i))
            continue;
        bool plain = g_regex_match_simple("^[^\\s'\"]([^\\r\\n]*\\S)?\\z", value, 0, 0);
        g_autofree char *spelled = plain ? g_strdup(value) : g_shell_quote(value);
        g_string_append_printf(text, "%s = %s\n", key, spelled);
    }
    return g_string_free(text, false);
}
