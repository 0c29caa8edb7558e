#include <stdlib.h>

#include "catalog/listing.h"
#include "cli/daemon.h"
#include "cli/setup.h"
#include "jobs/jobs_folder.h"
#include "mount/mount.h"
#include "pipes/pipes_folder.h"

enum { DEFAULT_KEEP_SECONDS = 30 };

static char *find_mount_point(const char *given, GError **error)
{
    if (!mount_clear_if_dead(given, error))
        return NULL;
    g_autofree char *path = realpath(given, NULL);
    if (!path || !g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail_null(error, ENOENT, "the mount point %s is not a folder; %s", given,
                         path ? "give the mount point first, then the sources" : "make it with mkdir");
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    if (folder && g_dir_read_name(folder))
        return fail_null(error, ENOTEMPTY,
                         "the mount point %s is not empty, or is already mounted; use an empty folder",
                         given);
    return folder ? g_steal_pointer(&path) : NULL;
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

typedef struct {
    int parent; /* see daemon_start; -1 in the foreground */
    Jobs *jobs;
} Mounted;

static void on_mounted(void *context)
{
    const Mounted *mounted = context;
    if (mounted->parent >= 0)
        daemon_ready(mounted->parent);
    else
        daemon_notify_systemd();
    jobs_schedule(mounted->jobs);
}

static ExitCode serve(Tree *tree, const Arguments *given, MountSettings settings, int parent, GError **error)
{
    Surroundings around = setup_surroundings(given, tree, settings.mount_point, NULL);
    g_autoptr(Jobs) jobs = jobs_open(&around, tree->activity, error);
    if (!jobs)
        return EXIT_FAILED;
    tree_add_provider(tree, jobs_provider_new(tree, jobs));
    tree_add_provider(tree, strategies_provider_new());
    tree_add_provider(tree, pipes_provider_new(tree, &around));
    settings.context = &(Mounted){parent, jobs};
    if (mount_serve(tree, &settings, error))
        return EXIT_DONE;
    return error_code(*error) == ERROR_DATA ? EXIT_USAGE : EXIT_FAILED;
}

ExitCode mount_command(int count, char **arguments)
{
    g_auto(Arguments) given = {0};
    g_autoptr(GError) error = NULL;
    if (!arguments_parse(&given, FOR_MOUNT, arguments, &error))
        return cli_fail(EXIT_USAGE, error);
    hide_locations(count, arguments);
    if (given.help) {
        print_help();
        return EXIT_DONE;
    }
    if (!given.words[1] || strstr(given.words[1], "://")) {
        error_set(&error, ERROR_DATA,
                  given.words[1] ? "the MOUNTPOINT comes before the sources" : "mount needs a MOUNTPOINT");
        return cli_fail(EXIT_USAGE, error);
    }
    gint64 keep = DEFAULT_KEEP_SECONDS;
    if (given.keep_exports && !g_ascii_string_to_signed(given.keep_exports, 10, 1, 86400, &keep, NULL)) {
        error_set(&error, ERROR_DATA, "--keep-exports takes a number of seconds from 1 to 86400");
        return cli_fail(EXIT_USAGE, error);
    }
    g_autoptr(Tree) tree = tree_new();
    tree->allow_drop = given.allow_drop;
    ExitCode code = setup_sources(&given, given.words + 2, false, tree, &error);
    if (code != EXIT_DONE)
        return cli_fail(code, error);
    g_autofree char *mount_point = find_mount_point(given.words[1], &error);
    int parent = -1;
    if (!mount_point || (!given.foreground && (parent = daemon_start(mount_point, &error)) < 0))
        return cli_fail(EXIT_FAILED, error);
    tune_process();
    if (!connect_sources(tree, &error) || !setup_folders(&given, mount_point, tree, &error) ||
        !(tree->activity = activity_new(tree->state_folder, &error)))
        return cli_fail(EXIT_FAILED, error);
    tree->activity->echoes = given.verbose;
    code =
        serve(tree, &given, (MountSettings){mount_point, given.fuse_options, given.quiet, keep, on_mounted},
              parent, &error);
    return code == EXIT_DONE ? code : cli_fail(code, error);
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
