#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "catalog/listing.h"
#include "cli/daemon.h"
#include "jobs/jobs_folder.h"
#include "mount/mount.h"

typedef struct {
    gboolean help, foreground, allow_drop, create, quiet, verbose;
    char *state, *spool, *max_spool, *max_connections, *config;
    char **defaults, **fuse_options;
    char **words; /* the command's name, the mount point, and the sources */
    GPtrArray *read_only;
} Arguments;

static void arguments_clear(Arguments *given)
{
    g_free(given->state);
    g_free(given->spool);
    g_free(given->max_spool);
    g_free(given->max_connections);
    g_free(given->config);
    g_strfreev(given->defaults);
    g_strfreev(given->fuse_options);
    g_strfreev(given->words);
    g_clear_pointer(&given->read_only, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

/* GLib would take the word after --read-only, which is the mount point, for its optional value. */
static char **take_read_only(char **arguments, GPtrArray *names)
{
    g_autoptr(GStrvBuilder) rest = g_strv_builder_new();
    for (; *arguments; arguments++)
        if (strcmp(*arguments, "--read-only") == 0)
            g_ptr_array_add(names, g_strdup(""));
        else if (g_str_has_prefix(*arguments, "--read-only="))
            g_ptr_array_add(names, g_strdup(strchr(*arguments, '=') + 1));
        else
            g_strv_builder_add(rest, *arguments);
    return g_strv_builder_end(rest);
}

static bool parse_arguments(char **arguments, Arguments *given, GError **error)
{
    const GOptionEntry entries[] = {
        {"help", 'h', 0, G_OPTION_ARG_NONE, &given->help},
        {"foreground", 'f', 0, G_OPTION_ARG_NONE, &given->foreground},
        {"allow-drop", 0, 0, G_OPTION_ARG_NONE, &given->allow_drop},
        {"create", 0, 0, G_OPTION_ARG_NONE, &given->create},
        {"quiet", 0, 0, G_OPTION_ARG_NONE, &given->quiet},
        {"verbose", 0, 0, G_OPTION_ARG_NONE, &given->verbose},
        {"state", 0, 0, G_OPTION_ARG_FILENAME, &given->state},
        {"spool", 0, 0, G_OPTION_ARG_FILENAME, &given->spool},
        {"max-spool", 0, 0, G_OPTION_ARG_FILENAME, &given->max_spool},
        {"max-connections", 0, 0, G_OPTION_ARG_FILENAME, &given->max_connections},
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &given->config},
        {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given->defaults},
        {"options", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &given->fuse_options},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    g_option_context_add_main_entries(context, entries, NULL);
    given->read_only = g_ptr_array_new_with_free_func(g_free);
    given->words = take_read_only(arguments, given->read_only);
    if (!g_option_context_parse_strv(context, &given->words, error))
        return false;
    return given->help || given->words[1] || fail(error, ERROR_DATA, "mount needs a MOUNTPOINT");
}

static ExitCode configure(const Arguments *given, Tree *tree, GError **error)
{
    gint64 connections = 0;
    if (given->max_connections &&
        !g_ascii_string_to_signed(given->max_connections, 10, 1, 1000, &connections, NULL)) {
        error_set(error, ERROR_DATA, "--max-connections takes a number from 1 to 1000");
        return EXIT_USAGE;
    }
    if (given->max_spool && !size_parse(given->max_spool, &tree->spools.limit, error)) {
        g_prefix_error(error, "--max-spool: ");
        return EXIT_USAGE;
    }
    tree->allow_drop = given->allow_drop;
    SourceArguments sources = {given->words + 2, given->config, given->defaults,
                               given->read_only, given->create, (int)connections};
    return sources_configure(&sources, tree->sources, error);
}

static char *find_mount_point(const char *given, GError **error)
{
    if (!mount_clear_if_dead(given, error))
        return NULL;
    g_autofree char *path = realpath(given, NULL);
    if (!path || !g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail_null(error, ENOENT, "the mount point %s is not a folder; make it with mkdir", given);
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    if (folder && g_dir_read_name(folder))
        return fail_null(error, ENOTEMPTY,
                         "the mount point %s is not empty, or is already mounted; use an empty folder",
                         given);
    return folder ? g_steal_pointer(&path) : NULL;
}

static bool make_folder(const char *path, const char *option, const char *mount_point, GError **error)
{
    /* The daemon would wait for itself. */
    if (g_str_has_prefix(path, mount_point) &&
        (!path[strlen(mount_point)] || path[strlen(mount_point)] == '/'))
        return fail(error, EINVAL, "%s is inside the mount point; choose another folder with %s", path,
                    option);
    return g_mkdir_with_parents(path, 0700) == 0 ||
           fail(error, errno, "cannot make the folder %s: %s; choose another with %s", path,
                g_strerror(errno), option);
}

static bool prepare_folders(const Arguments *given, const char *mount_point, Tree *tree, GError **error)
{
    /* Not /tmp, which is often memory. */
    const char *temporary = g_getenv("TMPDIR") && *g_getenv("TMPDIR") ? g_getenv("TMPDIR") : "/var/tmp";
    g_autofree char *own = g_compute_checksum_for_string(G_CHECKSUM_SHA256, mount_point, -1);
    g_autofree char *usual = g_strdup_printf("%s/spoolfs/%.16s", g_get_user_state_dir(), own);
    tree->state_folder = g_canonicalize_filename(given->state ? given->state : usual, NULL);
    tree->spools.path = g_canonicalize_filename(given->spool ? given->spool : temporary, NULL);
    if (!make_folder(tree->state_folder, "--state", mount_point, error) ||
        !make_folder(tree->spools.path, "--spool", mount_point, error))
        return false;
    g_autoptr(Spool) trial = spool_new(&tree->spools, error);
    tree->activity = trial ? activity_new(tree->state_folder, error) : NULL;
    if (tree->activity)
        tree->activity->echoes = given->verbose;
    return tree->activity != NULL;
}

static bool connect_sources(Tree *tree, GError **error)
{
    for (guint i = 0; i < tree->sources->len; i++) {
        Source *source = tree->sources->pdata[i];
        g_autoptr(Listing) schemas = listing_get(source, NULL, true, NULL, error);
        if (!schemas) {
            g_prefix_error(error, "%s: ", source->name);
            return false;
        }
        /* A file that goes missing later is an error, not a new database. */
        source->flags &= ~(unsigned)CONNECT_CREATE;
    }
    return true;
}

static void tune_process(void)
{
    /* Every open file has spools, and the soft limit is often 1024. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* Batches and replies come and go by the thousand: keep their memory, in few arenas, rather than map it
     * anew. */
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
    mallopt(M_ARENA_MAX, 4);
}

static void on_mounted(void *parent)
{
    if (*(int *)parent >= 0)
        daemon_ready(*(int *)parent);
}

ExitCode mount_command(int count, char **arguments)
{
    g_auto(Arguments) given = {0};
    g_autoptr(GError) error = NULL;
    if (!parse_arguments(arguments, &given, &error))
        return cli_fail(EXIT_USAGE, error);
    hide_locations(count, arguments);
    if (given.help) {
        print_help();
        return EXIT_DONE;
    }
    g_autoptr(Tree) tree = tree_new();
    tree_add_provider(tree, jobs_provider_new(tree));
    if (strstr(given.words[1], "://")) {
        error_set(&error, ERROR_DATA, "the MOUNTPOINT comes before the sources");
        return cli_fail(EXIT_USAGE, error);
    }
    ExitCode code = configure(&given, tree, &error);
    if (code != EXIT_DONE)
        return cli_fail(code, error);
    g_autofree char *mount_point = find_mount_point(given.words[1], &error);
    int parent = -1;
    if (!mount_point || (!given.foreground && (parent = daemon_start(mount_point, &error)) < 0))
        return cli_fail(EXIT_FAILED, error);
    tune_process();
    MountSettings settings = {mount_point, given.fuse_options, given.quiet, on_mounted, &parent};
    if (!connect_sources(tree, &error) || !prepare_folders(&given, mount_point, tree, &error))
        return cli_fail(EXIT_FAILED, error);
    if (!mount_serve(tree, &settings, &error))
        return cli_fail(error_code(error) == ERROR_DATA ? EXIT_USAGE : EXIT_FAILED, error);
    return EXIT_DONE;
}

ExitCode unmount_command(int count, char **arguments)
{
    g_autoptr(GError) error = NULL;
    if (count == 2 && (strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "-h") == 0)) {
        print_help();
        return EXIT_DONE;
    }
    if (count != 2 || *arguments[1] == '-') {
        error_set(&error, ERROR_DATA, "unmount takes one MOUNTPOINT");
        return cli_fail(EXIT_USAGE, error);
    }
    return mount_stop(arguments[1], &error) ? EXIT_DONE : cli_fail(EXIT_FAILED, error);
}
