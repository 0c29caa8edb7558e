#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mount/janitor.h"
#include "mount/mount.h"
#include "mount/state.h"

enum { MAX_THREADS = 4096, MAX_IDLE_THREADS = 8, MAX_BACKGROUND = 1024 };

static void on_init(void *mount, struct fuse_conn_info *connection)
{
    /* These make the kernel ask for the size before a read, which then waits for the whole export. The page
     * cache needs the first: it would pad a file with zeros if two threads read beyond its end. */
    connection->want &= ~(unsigned)FUSE_CAP_ASYNC_DIO;
    if (((Mount *)mount)->maps_direct_io)
        connection->want &= ~(unsigned)FUSE_CAP_AUTO_INVAL_DATA;
    /* sendfile learns where a file ends from a short read. Of two that overlap the kernel heeds only the
     * first answered, and if that is the one further on, it pads the file with zeros up to there. */
    connection->want &= ~(unsigned)FUSE_CAP_ASYNC_READ;
    /* Releases count against this, and those of a stalled source must not queue up the others'. */
    connection->max_background = connection->congestion_threshold = MAX_BACKGROUND;
}

static const struct fuse_lowlevel_ops OPERATIONS = {
    .init = on_init,
    .lookup = on_lookup,
    .forget = on_forget,
    .getattr = on_getattr,
    .setattr = on_setattr,
    .access = on_access,
    .statfs = on_statfs,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .releasedir = on_release,
    .mkdir = on_mkdir,
    .unlink = on_remove,
    .rmdir = on_remove,
    .rename = on_rename,
    .symlink = on_symlink,
    .link = on_link,
    .mknod = on_mknod,
    .create = on_create,
    .open = on_open,
    .read = on_read,
    .write = on_write,
    .copy_file_range = on_copy_file_range,
    .flush = on_flush,
    .release = on_release,
    .flock = on_flock,
    .getlk = on_getlk,
    .setlk = on_setlk,
    .ioctl = on_ioctl,
};

static void gather_options(Mount *mount, char **given, struct fuse_args *arguments)
{
    fuse_opt_add_arg(arguments, "spoolfs");
    fuse_opt_add_arg(arguments, "-ofsname=spoolfs,subtype=spoolfs");
    for (; given && *given; given++) {
        g_auto(GStrv) options = g_strsplit(*given, ",", -1);
        for (char **option = options; *option; option++) {
            g_autofree char *argument = g_strconcat("-o", *option, NULL);
            if (g_str_has_prefix(*option, "umask="))
                mount->umask = (mode_t)g_ascii_strtoull(*option + strlen("umask="), NULL, 8) & 0777;
            else if (strcmp(*option, "page_cache") == 0)
                mount->maps_direct_io = false;
            else
                fuse_opt_add_arg(arguments, argument);
            if (strcmp(*option, "allow_other") == 0)
                fuse_opt_add_arg(arguments, "-odefault_permissions");
            mount->checks_permissions |=
                strcmp(*option, "allow_other") == 0 || strcmp(*option, "default_permissions") == 0;
        }
    }
}

/* libfuse and fusermount3 explain failures on standard error. */
static bool start_session(Mount *mount, const MountSettings *settings, GError **error)
{
    int said = memfd_create("messages", MFD_CLOEXEC);
    int saved = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(said, STDERR_FILENO);
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    gather_options(mount, settings->fuse_options, &arguments);
    mount->session = fuse_session_new(&arguments, &OPERATIONS, sizeof OPERATIONS, mount);
    fuse_opt_free_args(&arguments);
    bool mounted = mount->session && fuse_set_signal_handlers(mount->session) == 0 &&
                   fuse_session_mount(mount->session, settings->mount_point) == 0;
    dup2(saved, STDERR_FILENO);
    close(saved);
    char message[512];
    ssize_t length = pread(said, message, sizeof message - 1, 0);
    message[MAX(length, 0)] = '\0';
    close(said);
    if (!mount->session)
        return fail(error, ERROR_DATA, "bad -o option: %s", g_strstrip(message));
    return mounted ||
           fail(error, EIO,
                "cannot mount on %s: %s; this needs the fuse3 package, access to /dev/fuse, and a folder "
                "that you may write to",
                settings->mount_point, g_strstrip(message));
}

/* The session's end must cancel what its threads are waiting for, since it then waits for them. */
static struct fuse_session *serving;

static const char *probe_session(G_GNUC_UNUSED Cancel *cancel)
{
    return fuse_session_exited(serving) ? "the mount is stopping" : NULL;
}

static bool make_room(void *mount)
{
    return exports_make_room(((Mount *)mount)->exports) || receipts_make_room(mount);
}

static bool serve(Mount *mount, const MountSettings *settings, GError **error)
{
    if (!(mount->device = device_of(AT_FDCWD, settings->mount_point)))
        return fail_errno(error, "cannot look at %s", settings->mount_point);
    if (!handshake_watch(mount, error))
        return false;
    /* A limit on the size of files must fail a write to a spool, not end the daemon. */
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    serving = mount->session;
    mount->tree->stopping.probe = probe_session;
    settings->on_mounted(settings->context);

    struct fuse_loop_config *loop = fuse_loop_cfg_create();
    fuse_loop_cfg_set_max_threads(loop, MAX_THREADS);
    fuse_loop_cfg_set_idle_threads(loop, MAX_IDLE_THREADS);
    mount->housekeeper = housekeeper_start(mount);
    spool_folder_set_reclaimer(&mount->tree->spools, make_room, mount);
    int result = fuse_session_loop_mt(mount->session, loop);
    spool_folder_set_reclaimer(&mount->tree->spools, NULL, NULL);
    housekeeper_stop(mount->housekeeper);
    fuse_loop_cfg_destroy(loop);
    cancel_request(&mount->tree->stopping, "the mount is stopping");
    return result >= 0 || fail(error, -result, "FUSE failed: %s", g_strerror(-result));
}

bool mount_serve(Tree *tree, const MountSettings *settings, GError **error)
{
    gint64 keep = settings->keep_seconds * G_USEC_PER_SEC;
    Exports *exports = exports_new(tree);
    Mount mount = {tree,
                   ledger_new(),
                   exports,
                   visits_new(exports, keep),
                   .owner = getuid(),
                   .group = getgid(),
                   .umask = 022,
                   .quiet = settings->quiet,
                   .maps_direct_io = true,
                   .started = time(NULL)};
    nodes_init(&mount);
    bool mounted = start_session(&mount, settings, error);
    int janitor = mounted ? janitor_start(settings->mount_point, error) : -1;
    bool served = janitor >= 0 && serve(&mount, settings, error);
    if (mounted)
        fuse_session_unmount(mount.session);
    janitor_dismiss(janitor);
    nodes_clear(&mount);
    if (mount.session) {
        fuse_remove_signal_handlers(mount.session);
        fuse_session_destroy(mount.session);
    }
    visits_free(mount.visits);
    exports_free(exports);
    ledger_free(mount.ledger);
    return served;
}
