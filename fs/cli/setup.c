/* What `mount` and `run` both do before their work. */
#include "cli/setup.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>

static bool resolve_allowed(char **folders, GError **error)
{
    for (; folders && *folders; folders++) {
        char *real = realpath(*folders, NULL);
        if (!real)
            return fail_errno(error, "--allow-path %s", *folders);
        g_free(*folders);
        *folders = real;
    }
    return true;
}

ExitCode setup_sources(const Arguments *given, char **sources, bool optional, Tree *tree, GError **error)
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
    if (!resolve_allowed(given->allowed, error))
        return EXIT_USAGE;
    SourceArguments arguments = {sources,       given->config,    given->defaults, given->read_only,
                                 given->create, (int)connections, optional};
    return sources_configure(&arguments, tree, error);
}

static bool make_folder(const char *path, const char *option, const char *mount_point, GError **error)
{
    /* The daemon would wait for itself. */
    if (mount_point && g_str_has_prefix(path, mount_point) &&
        (!path[strlen(mount_point)] || path[strlen(mount_point)] == '/'))
        return fail(error, EINVAL, "%s is inside the mount point; choose another folder with %s", path,
                    option);
    return g_mkdir_with_parents(path, 0700) == 0 ||
           fail(error, errno, "cannot make the folder %s: %s; choose another with %s", path,
                g_strerror(errno), option);
}

bool setup_folders(const Arguments *given, const char *mount_point, Tree *tree, GError **error)
{
    /* Not /tmp, which is often memory. */
    const char *temporary = g_getenv("TMPDIR") && *g_getenv("TMPDIR") ? g_getenv("TMPDIR") : "/var/tmp";
    g_autofree char *own =
        mount_point ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, mount_point, -1) : NULL;
    g_autofree char *usual = g_strdup_printf("%s/spoolfs/%.16s", g_get_user_state_dir(), own ? own : "run");
    tree->state_folder = g_canonicalize_filename(given->state ? given->state : usual, NULL);
    tree->spools.path = g_canonicalize_filename(given->spool ? given->spool : temporary, NULL);
    if (!make_folder(tree->state_folder, "--state", mount_point, error) ||
        !make_folder(tree->spools.path, "--spool", mount_point, error))
        return false;
    g_autoptr(Spool) trial = spool_new(&tree->spools, error);
    return trial != NULL;
}

Surroundings setup_surroundings(const Arguments *given, Tree *tree, const char *mount_point,
                                const char *working_folder)
{
    return (Surroundings){tree->sources,
                          &tree->spools,
                          tree->state_folder,
                          mount_point,
                          working_folder,
                          given->allowed,
                          tree->hosts,
                          given->config,
                          g_ptr_array_find_with_equal_func(given->read_only, "", g_str_equal, NULL),
                          given->defaults};
}

void tune_process(void)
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
