#include "cli/arguments.h"

#include <string.h>

#include "spoolfs/error.h"

enum { FOR_BOTH = FOR_MOUNT | FOR_RUN };

#define SWITCH(field) G_OPTION_ARG_NONE, offsetof(Arguments, field), ""
#define ONE(field, value) G_OPTION_ARG_FILENAME, offsetof(Arguments, field), " " value
#define MANY(field, value) G_OPTION_ARG_FILENAME_ARRAY, offsetof(Arguments, field), " " value
/* Taken out before GLib sees it. */
#define BY_HAND(value) G_OPTION_ARG_CALLBACK, 0, value

const Flag FLAGS[] = {
    {"read-only", FOR_BOTH, BY_HAND("[=NAME]"), "refuse writes to every source, or to this one"},
    {"create", FOR_BOTH, SWITCH(create), "create SQLite files that are missing"},
    {"set", FOR_BOTH, MANY(defaults, "KEY=VALUE"), "give a key another default; may be repeated"},
    {"state", FOR_BOTH, ONE(state, "DIR"), "where queries and jobs are kept (under $XDG_STATE_HOME/spoolfs)"},
    {"spool", FOR_BOTH, ONE(spool, "DIR"), "where files are spooled ($TMPDIR, or /var/tmp)"},
    {"max-spool", FOR_BOTH, ONE(max_spool, "SIZE"), "the most that may be spooled at once, such as 20G"},
    {"max-connections", FOR_BOTH, ONE(max_connections, "N"), "to each source (8)"},
    {"allow-path", FOR_BOTH, MANY(allowed, "DIR"), "let jobs reach only the local files in these folders"},
    {"config", FOR_BOTH, ONE(config, "FILE"), "the config file ($XDG_CONFIG_HOME/spoolfs/config)"},

    {"foreground", FOR_MOUNT, SWITCH(foreground), "stay in the foreground", 'f'},
    {"allow-drop", FOR_MOUNT, SWITCH(allow_drop), "let `rm TABLE.ddl` drop the table"},
    {"keep-exports", FOR_MOUNT, ONE(keep_exports, "SECONDS"),
     "how long an export waits for the next open (30)"},
    {"quiet", FOR_MOUNT, SWITCH(quiet), "write no message to the terminals of programs"},
    {"verbose", FOR_MOUNT, SWITCH(verbose), "with -f, copy the log to standard error"},
    {"options", FOR_MOUNT, MANY(fuse_options, "LIST"),
     "FUSE's own options, such as allow_other, and umask=NNN", 'o'},

    {"source", FOR_RUN, MANY(sources, "NAME=SOURCE"),
     "a source that from= and to= can name; with none, the config's"},
    {"json", FOR_RUN, SWITCH(json), "print result.json, and nothing else, on standard output"},
    {"quiet", FOR_RUN, SWITCH(quiet), "print only errors"},
    {"serve", FOR_RUN, SWITCH(serves), "take a job on standard input, as host= and executor= start it"},

    {"out", FOR_PUBLISH, ONE(out, "DIR"), "where the files go; then run `nginx -p DIR -c nginx.conf`"},
    {"listen", FOR_PUBLISH, ONE(listen, "ADDR:PORT"), "in place of 127.0.0.1:8080"},
    {"writable", FOR_PUBLISH, SWITCH(writable), "let PUT load tables"},
    {"password-file", FOR_PUBLISH, ONE(password_file, "FILE"),
     "USER:HASH lines; needed to write, or to listen beyond loopback"},
    {0},
};

static void *field_of(Arguments *given, const Flag *flag)
{
    return (char *)given + flag->offset;
}

void arguments_clear(Arguments *given)
{
    for (const Flag *flag = FLAGS; flag->name; flag++)
        if (flag->type == G_OPTION_ARG_FILENAME)
            g_free(*(char **)field_of(given, flag));
        else if (flag->type == G_OPTION_ARG_FILENAME_ARRAY)
            g_strfreev(*(char ***)field_of(given, flag));
    g_strfreev(given->words);
    g_clear_pointer(&given->read_only, g_ptr_array_unref);
}

/* GLib would take the word after --read-only, which is the mount point, for its optional value. */
static char **take_read_only(char **words, GPtrArray *names)
{
    g_autoptr(GStrvBuilder) rest = g_strv_builder_new();
    for (; *words; words++)
        if (strcmp(*words, "--read-only") == 0)
            g_ptr_array_add(names, g_strdup(""));
        else if (g_str_has_prefix(*words, "--read-only="))
            g_ptr_array_add(names, g_strdup(strchr(*words, '=') + 1));
        else
            g_strv_builder_add(rest, *words);
    return g_strv_builder_end(rest);
}

bool arguments_parse(Arguments *given, Command command, char **words, GError **error)
{
    GOptionEntry entries[G_N_ELEMENTS(FLAGS) + 1] = {{"help", 'h', 0, G_OPTION_ARG_NONE, &given->help}};
    size_t count = 1;
    for (const Flag *flag = FLAGS; flag->name; flag++)
        if (flag->commands & command && flag->type != G_OPTION_ARG_CALLBACK)
            entries[count++] = (GOptionEntry){flag->name, flag->letter, 0, flag->type, field_of(given, flag)};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    g_option_context_add_main_entries(context, entries, NULL);
    given->read_only = g_ptr_array_new_with_free_func(g_free);
    given->words = command & FOR_BOTH ? take_read_only(words, given->read_only) : g_strdupv(words);
    if (!g_option_context_parse_strv(context, &given->words, error)) {
        if (command == FOR_RUN && g_error_matches(*error, G_OPTION_ERROR, G_OPTION_ERROR_UNKNOWN_OPTION))
            error_append(error, "; a job's keys have no dashes, as in dry_run=yes");
        return false;
    }
    g_autofree char *config = given->config;
    given->config = config ? g_canonicalize_filename(config, NULL) : NULL;
    return true;
}
