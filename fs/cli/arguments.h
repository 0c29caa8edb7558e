/* The command line. One table of flags serves parsing, --help and the options of /etc/fstab. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum { FOR_MOUNT = 1 << 0, FOR_RUN = 1 << 1, FOR_PUBLISH = 1 << 2 } Command;

typedef struct {
    gboolean help;
    char **words; /* the command's name, and then all that is not a flag */

    /* Of mount and run. */
    gboolean create, quiet;
    char *state, *spool, *max_spool, *max_connections, *config;
    char **defaults, **allowed;
    GPtrArray *read_only; /* names, with "" for all */

    /* Of mount. */
    gboolean foreground, allow_drop, verbose;
    char *keep_exports;
    char **fuse_options;

    /* Of run. */
    gboolean json, serves;
    char **sources;

    /* Of publish. */
    gboolean writable;
    char *out, *listen, *password_file;
} Arguments;

void arguments_clear(Arguments *given);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

bool arguments_parse(Arguments *given, Command command, char **words, GError **error);

typedef struct {
    const char *name;
    unsigned commands; /* the Commands that take it */
    GOptionArg type;
    size_t offset;     /* in Arguments */
    const char *value; /* as --help shows it after the name */
    const char *meaning;
    char letter; /* its short form, or 0 */
} Flag;

/* Ends with a flag that has no name. */
extern const Flag FLAGS[];
