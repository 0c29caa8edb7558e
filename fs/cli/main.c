#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

static const char USAGE[] = "Usage: spoolfs mount [OPTIONS] MOUNTPOINT [[NAME=]SOURCE]...\n"
                            "       spoolfs unmount MOUNTPOINT\n"
                            "       spoolfs run [OPTIONS] [JOBFILE] [KEY=VALUE]...\n"
                            "       spoolfs publish MOUNTPOINT/SOURCE/SCHEMA --out DIR [OPTIONS]\n"
                            "       spoolfs --help | --version\n";

static const char HELP[] =
    "\nMounts databases so that tables are files: MOUNTPOINT/NAME/SCHEMA/TABLE.csv.\n"
    "Reading a file exports the table, and writing it loads the table, all or nothing.\n"
    "\n"
    "A SOURCE is a SQLite file, a postgresql://, mysql:// or mongodb:// URL, odbc:DSN, or the\n"
    "name of a source in the config file. With none, all of those are mounted.\n"
    "\n"
    "Options of mount:\n"
    "  -f, --foreground       stay in the foreground\n"
    "  --read-only[=NAME]     refuse writes to every source, or to this one\n"
    "  --allow-drop           let `rm TABLE.ddl` drop the table\n"
    "  --create               create SQLite files that are missing\n"
    "  --set KEY=VALUE        give a key below another default\n"
    "  --state DIR            where queries and jobs are kept (under $XDG_STATE_HOME/spoolfs)\n"
    "  --spool DIR            where files are spooled ($TMPDIR, or /var/tmp)\n"
    "  --max-spool SIZE       the most that may be spooled at once, such as 20G\n"
    "  --max-connections N    to each source (8)\n"
    "  --allow-path DIR       let jobs reach only the local files in these folders\n"
    "  --config FILE          the config file ($XDG_CONFIG_HOME/spoolfs/config)\n"
    "  --quiet                write no message to the terminals of programs\n"
    "  --verbose              with -f, copy the log to standard error\n"
    "  -o OPTION[,...]        FUSE's own options, such as allow_other, and umask=NNN\n"
    "\n"
    "Options of run, which does one job without a mount:\n"
    "  --source NAME=SOURCE   a source that from= and to= can name; with none, those of the config\n"
    "  --json                 print result.json, and nothing else, on standard output\n"
    "  --quiet                print only errors\n"
    "  --serve                take a job on standard input, as host= and executor= start it\n"
    "  and those of mount from --read-only to --config, except --allow-drop\n"
    "\n"
    "Options of publish, which writes nginx.conf and openapi.json to serve a schema over HTTP:\n"
    "  --out DIR              where they go; then run: nginx -p DIR -c nginx.conf\n"
    "  --listen ADDR:PORT     in place of 127.0.0.1:8080\n"
    "  --writable             let PUT load tables\n"
    "  --password-file FILE   USER:HASH lines; needed to write, or to listen beyond loopback\n"
    "\n"
    "Keys, for jobs, --set, the config file, and option directories such as @limit=10/:\n";

void print_help(void)
{
    g_autofree char *keys = options_describe(false);
    g_autofree char *job_keys = options_describe(true);
    printf("%s%s%s\nKeys for jobs only, as in: spoolfs run from=shop/main to=pg/public\n%s"
           "\nWhen a command fails on the mount, MOUNTPOINT/.jobs/last-error says why.\n"
           "Exit codes: 0 done, 1 failed, 2 wrong usage, 3 outcome unknown.\n",
           USAGE, HELP, keys, job_keys);
}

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
        (void)fputs(USAGE, stderr);
        return EXIT_USAGE;
    }
    return EXIT_DONE;
}
