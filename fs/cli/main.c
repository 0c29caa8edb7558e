#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

ExitCode cli_fail(ExitCode code, const GError *error)
{
    g_autofree char *line = activity_line("spoolfs", error->message);
    (void)fprintf(stderr, "%s%s", line, code == EXIT_USAGE ? "Try `spoolfs --help`.\n" : "");
    return code;
}

int main(int count, char **arguments)
{
    /* Only so that GLib takes arguments as UTF-8. Numbers, dates and messages never follow the locale. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    (void)signal(SIGPIPE, SIG_IGN);
    g_autofree char *name = g_path_get_basename(count ? arguments[0] : "");
    if (g_str_has_prefix(name, "mount."))
        return mount_helper(count, arguments);
    const char *command = count > 1 ? arguments[1] : "";
    if (strcmp(command, "mount") == 0)
        return (int)mount_command(count - 1, arguments + 1);
    if (strcmp(command, "unmount") == 0)
        return (int)unmount_command(count - 1, arguments + 1);
    if (strcmp(command, "run") == 0)
        return (int)run_command(count - 1, arguments + 1);
    if (strcmp(command, "publish") == 0)
        return (int)publish_command(count - 1, arguments + 1);
    if (strcmp(command, "--version") == 0) {
        puts("spoolfs " SPOOLFS_VERSION);
    } else if (strcmp(command, "--help") == 0 || strcmp(command, "-h") == 0) {
        print_help();
    } else {
        if (*command)
            (void)fprintf(stderr, "spoolfs: unknown command \"%.*s\"\n", (int)strcspn(command, ":"), command);
        print_usage(stderr);
        return EXIT_USAGE;
    }
    return EXIT_DONE;
}
