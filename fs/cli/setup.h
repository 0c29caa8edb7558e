#pragma once

#include "cli/arguments.h"
#include "cli/cli.h"
#include "transfer/transfer.h"

ExitCode setup_sources(const Arguments *given, char **sources, bool optional, Tree *tree, GError **error);
/* Makes the folders for state and spools. The mount point is optional. */
bool setup_folders(const Arguments *given, const char *mount_point, Tree *tree, GError **error);
Surroundings setup_surroundings(const Arguments *given, Tree *tree, const char *mount_point,
                                const char *working_folder);
void tune_process(void);
