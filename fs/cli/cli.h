#pragma once

#include <stdio.h>

#include "tree/tree.h"

typedef enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_UNKNOWN } ExitCode;

/* Prints the error, and gives the code back. */
ExitCode cli_fail(ExitCode code, const GError *error);

ExitCode mount_command(int count, char **arguments);
ExitCode unmount_command(int count, char **arguments);
ExitCode run_command(int count, char **arguments);
ExitCode publish_command(int count, char **arguments);
/* Returns one of mount(8)'s exit codes. */
int mount_helper(int count, char **arguments);

void print_usage(FILE *stream);
void print_help(void);

/* What the command line says about sources. */
typedef struct {
    char **arguments; /* each [NAME=]SOURCE, or a name from the config; none for all of those */
    const char *config;
    char **defaults;      /* each KEY=VALUE */
    GPtrArray *read_only; /* names, with "" for all */
    bool create;
    int max_connections; /* 0 for the usual number */
    bool optional;       /* there need be no source at all */
} SourceArguments;

/* Gives the tree its sources and hosts, without connecting to them. */
ExitCode sources_configure(const SourceArguments *given, Tree *tree, GError **error);

/* Blanks what may be a password in the process's title. */
void hide_locations(int count, char **arguments);
