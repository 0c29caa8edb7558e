#pragma once

#include "cli/cli.h"
#include "transfer/transfer.h"

/* The options that `mount` and `run` share. */
typedef struct {
    gboolean help, create, quiet;
    char *state, *spool, *max_spool, *max_connections, *config;
    char **defaults, **allowed;
    GPtrArray *read_only;
    char **words; /* the command's name, and then all that is not an option */
} Setup;

void setup_clear(Setup *given);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Setup, setup_clear)

bool setup_parse(Setup *given, char **arguments, const GOptionEntry *own, GError **error);
ExitCode setup_sources(const Setup *given, char **sources, bool optional, Tree *tree, GError **error);
/* Makes the folders for state and spools. The mount point is optional. */
bool setup_folders(const Setup *given, const char *mount_point, Tree *tree, GError **error);
Surroundings setup_surroundings(const Setup *given, Tree *tree, const char *mount_point,
                                const char *working_folder);
void tune_process(void);
