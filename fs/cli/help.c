/* Prints the tables of flags and keys. The man page, docs/options.md and the bash completion are made from
 * this text, so its layout is a contract: a heading ends in a colon, and two spaces or a line's end divide a
 * term from its meaning. */
#include "cli/arguments.h"
#include "cli/cli.h"
#include "core/option_keys.h"

static const char USAGE[] = "Usage: spoolfs mount [OPTIONS] MOUNTPOINT [[NAME=]SOURCE]...\n"
                            "       spoolfs unmount MOUNTPOINT\n"
                            "       spoolfs run [OPTIONS] [JOBFILE] [KEY=VALUE]...\n"
                            "       spoolfs publish MOUNTPOINT/SOURCE/SCHEMA --out DIR [OPTIONS]\n"
                            "       spoolfs --help | --version\n";

static const char ABOUT[] =
    "\nMounts databases so that tables are files: MOUNTPOINT/NAME/SCHEMA/TABLE.csv.\n"
    "Reading a file exports the table, and writing it loads the table, all or nothing.\n"
    "`run` does one job without a mount, as in: spoolfs run from=shop/main to=pg/public\n"
    "`publish` writes nginx.conf and openapi.json, to serve a schema over HTTP.\n"
    "\n"
    "A SOURCE is a SQLite file, a postgresql://, mysql:// or mongodb:// URL, odbc:DSN, or the\n"
    "name of a source in the config file. With none, all of those are mounted.\n";

static const char ABOUT_KEYS[] =
    "\nThe keys below are for jobs, --set, the config file, and option directories such as @limit=10/.\n";

static const char ENDING[] = "\nWhen a command fails on the mount, MOUNTPOINT/.jobs/last-error says why.\n"
                             "Exit codes: 0 done, 1 failed, 2 wrong usage, 3 outcome unknown.\n";

typedef enum { READING, LISTING, EXPORTING, LOADING, SPELLING, JOBS, TOPIC_COUNT } Topic;

static const char *const TOPIC_HEADINGS[TOPIC_COUNT] = {
    [READING] = "What is read",
    [LISTING] = "What a folder lists",
    [EXPORTING] = "How a table is exported",
    [LOADING] = "How a table is loaded",
    [SPELLING] = "How a file is spelled",
    [JOBS] = "Keys for jobs only",
};

static Topic topic_of(const OptionKey *key)
{
    if (!(key->flags & SCOPE_PATH))
        return JOBS;
    if (key->flags & OPTION_PARTIAL)
        return READING;
    if (key->flags & OPTION_SPELLING)
        return SPELLING;
    if (key->flags & OPTION_LISTING)
        return LISTING;
    return key->flags & OPTION_TUNING ? EXPORTING : LOADING;
}

static void print_keys(Topic topic)
{
    printf("\n%s:\n", TOPIC_HEADINGS[topic]);
    for (const OptionKey *key = OPTION_KEYS; key->name; key++) {
        if (topic_of(key) != topic)
            continue;
        printf("  %s=%s\n      %s", key->name, key->values, key->meaning);
        if (key->fallback && *key->fallback)
            printf(" (default: %s)", key->fallback);
        printf("\n");
    }
}

static void print_flags(unsigned commands, const char *names)
{
    printf("\nOptions of %s:\n", names);
    for (const Flag *flag = FLAGS; flag->name; flag++) {
        if (flag->commands != commands)
            continue;
        g_autofree char *term = flag->letter
                                    ? g_strdup_printf("-%c, --%s%s", flag->letter, flag->name, flag->value)
                                    : g_strdup_printf("--%s%s", flag->name, flag->value);
        printf("  %-21s  %s\n", term, flag->meaning);
    }
}

void print_usage(FILE *stream)
{
    (void)fputs(USAGE, stream);
}

void print_help(void)
{
    printf("%s%s", USAGE, ABOUT);
    print_flags(FOR_MOUNT | FOR_RUN, "mount and run");
    print_flags(FOR_MOUNT, "mount");
    print_flags(FOR_RUN, "run");
    print_flags(FOR_PUBLISH, "publish");
    printf("%s", ABOUT_KEYS);
    for (Topic topic = 0; topic < TOPIC_COUNT; topic++)
        print_keys(topic);
    printf("%s", ENDING);
}
