/* The program under the name mount.spoolfs, where it follows mount(8)'s conventions and not its own. */
#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/fstab.h"

enum { HELPER_DONE = 0, HELPER_USAGE = 1, HELPER_FAILED = 32 };

#define USAGE "mount.spoolfs SOURCE MOUNTPOINT [-sfnv] [-N NAMESPACE] [-o OPTION,...] [-t TYPE]"

static int give_up(int code, const GError *error)
{
    cli_fail(EXIT_FAILED, error);
    return code;
}

static bool enter_namespace(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool entered =
        (fd >= 0 && setns(fd, CLONE_NEWNS) == 0) || fail_errno(error, "cannot enter the namespace %s", path);
    if (fd >= 0)
        close(fd);
    return entered;
}

/* In a child, because the command exits with a code of its own as soon as its daemon is ready. */
static int mount_in_child(char **words)
{
    (void)fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        return (int)mount_command((int)g_strv_length(words), words);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror("spoolfs: cannot start the daemon");
        return HELPER_FAILED;
    }
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_USAGE)
        return HELPER_USAGE;
    return status == 0 ? HELPER_DONE : HELPER_FAILED;
}

static void print_command(char **words)
{
    g_auto(GStrv) shown = g_strdupv(words);
    hide_locations((int)g_strv_length(shown), shown);
    g_autofree char *line = g_strjoinv(" ", shown);
    printf("spoolfs %s\n", line);
}

int mount_helper(int count, char **arguments)
{
    gboolean help = false, sloppy = false, fake = false, verbose = false, no_mtab = false;
    g_autofree char *namespace = NULL, *type = NULL;
    g_auto(GStrv) options = NULL;
    const GOptionEntry entries[] = {
        {"help", 'h', 0, G_OPTION_ARG_NONE, &help},
        {"sloppy", 's', 0, G_OPTION_ARG_NONE, &sloppy},
        {"fake", 'f', 0, G_OPTION_ARG_NONE, &fake},
        {"no-mtab", 'n', 0, G_OPTION_ARG_NONE, &no_mtab},
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &verbose},
        {"namespace", 'N', 0, G_OPTION_ARG_FILENAME, &namespace},
        {"options", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &options},
        {"types", 't', 0, G_OPTION_ARG_FILENAME, &type},
        {0},
    };
    g_auto(GStrv) given = g_strdupv(arguments);
    hide_locations(count, arguments);
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) parser = g_option_context_new(NULL);
    g_option_context_set_help_enabled(parser, false);
    g_option_context_add_main_entries(parser, entries, NULL);
    if (!g_option_context_parse_strv(parser, &given, &error))
        return give_up(HELPER_USAGE, error);
    if (help || g_strv_length(given) != 3) {
        (void)fputs("Usage: " USAGE "\n", help ? stdout : stderr);
        return help ? HELPER_DONE : HELPER_USAGE;
    }
    g_auto(GStrv) words = fstab_translate(&(FstabEntry){given[1], given[2], options, sloppy}, &error);
    if (!words)
        return give_up(HELPER_USAGE, error);
    if (verbose)
        print_command(words);
    if (fake)
        return HELPER_DONE;
    return !namespace || enter_namespace(namespace, &error) ? mount_in_child(words)
                                                            : give_up(HELPER_FAILED, error);
}
