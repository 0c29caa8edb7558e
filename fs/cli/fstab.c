/* An option in /etc/fstab is mount(8)'s own, FUSE's, a flag of `spoolfs mount`, or a key. */
#include "cli/fstab.h"

#include <string.h>

#include "cli/arguments.h"
#include "core/option_keys.h"

/* These concern mount(8) or systemd, or ask for what makes no difference here. */
static const char IGNORED[] = "^([xX]-.*|defaults|rw|nofail|_netdev|comment|(no)?(auto|users?|owner|group)|"
                              "(no)?(diratime|relatime|strictatime|lazytime|iversion|mand)|silent|loud)$";
static const char FOR_FUSE[] = "^(allow_other|allow_root|auto_unmount|default_permissions|fsname|max_read|"
                               "umask|(no)?(atime|dev|exec|suid)|a?sync|dirsync|(fs|def|root)?context)$";
/* What may hold a password, or would not pass through a list of options. */
static const char UNFIT_TO_SHOW[] = "://.*:.*@|://.*\\?|odbc:.*=|[,\\\\]";

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static bool is_key(const char *name)
{
    for (const OptionKey *key = OPTION_KEYS; key->name; key++)
        if (strcmp(key->name, name) == 0)
            return true;
    return false;
}

static const Flag *find_flag(const char *name)
{
    g_autofree char *dashed = g_strdelimit(g_strdup(name), "_", '-');
    for (const Flag *flag = FLAGS; flag->name; flag++)
        /* Those with a letter are -f, under which mount(8) would never return, and -o itself. */
        if (flag->commands & FOR_MOUNT && !flag->letter && strcmp(flag->name, dashed) == 0)
            return flag;
    return NULL;
}

static bool add_flag(const Flag *flag, const char *value, GPtrArray *words, GError **error)
{
    if (flag->type != G_OPTION_ARG_CALLBACK && (flag->type == G_OPTION_ARG_NONE) != !value)
        return fail(error, ERROR_DATA, "the option %s %s", flag->name,
                    value ? "takes no value" : "needs a value");
    g_ptr_array_add(words, g_strconcat("--", flag->name, value ? "=" : NULL, value, NULL));
    return true;
}

static bool add_option(const char *option, bool sloppy, GPtrArray *words, GPtrArray *sources, GError **error)
{
    g_autofree char *name = g_strndup(option, strcspn(option, "="));
    const char *value = option[strlen(name)] ? option + strlen(name) + 1 : NULL;
    if (strcmp(option, "remount") == 0)
        return fail(error, ERROR_DATA, "a mount cannot be changed; unmount it, and mount it again");
    if (strcmp(option, "ro") == 0) {
        g_ptr_array_add(words, g_strdup("--read-only"));
        g_ptr_array_add(words, g_strdup("--options=ro"));
    } else if (value && strcmp(name, "source") == 0) {
        g_ptr_array_add(sources, g_strdup(value));
    } else if (value && is_key(name)) {
        g_ptr_array_add(words, g_strconcat("--set=", option, NULL));
    } else if (find_flag(name)) {
        return add_flag(find_flag(name), value, words, error);
    } else if (matches(FOR_FUSE, name)) {
        if (strchr(option, ','))
            return fail(error, ERROR_DATA,
                        "FUSE would split the value of \"%s\" at its comma; give one without", name);
        g_ptr_array_add(words, g_strconcat("--options=", option, NULL));
    } else if (!sloppy && !matches(IGNORED, name)) {
        /* A URL that has strayed here may hold a password. */
        return fail(error, ERROR_DATA, "unknown mount option \"%.*s\"; see mount.spoolfs(8)",
                    (int)strcspn(name, ":"), name);
    }
    return true;
}

/* Takes the next option off a list. As for mount(8), double quotes protect commas. */
static char *take_option(const char **list)
{
    GString *option = g_string_new(NULL);
    for (bool quoted = false; **list;) {
        char next = *(*list)++;
        if (next == ',' && !quoted)
            break;
        if (next == '"')
            quoted = !quoted;
        else
            g_string_append_c(option, next);
    }
    return g_string_free(option, false);
}

char **fstab_translate(const FstabEntry *entry, GError **error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(words, g_strdup("mount"));
    /* `mount -a` knows by this name that the entry is mounted already. */
    if (!matches(UNFIT_TO_SHOW, entry->source))
        g_ptr_array_add(words, g_strconcat("--options=fsname=", entry->source, NULL));
    if (strcmp(entry->source, "none") != 0)
        g_ptr_array_add(sources, g_strdup(entry->source));
    for (char **list = entry->options; list && *list; list++)
        for (const char *rest = *list; *rest;) {
            g_autofree char *option = take_option(&rest);
            if (*option && !add_option(option, entry->sloppy, words, sources, error))
                return NULL;
        }
    g_ptr_array_add(words, g_canonicalize_filename(entry->mount_point, NULL));
    g_ptr_array_extend_and_steal(words, g_steal_pointer(&sources));
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(g_steal_pointer(&words), false);
}
