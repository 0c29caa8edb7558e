/* The config file. */
#pragma once

#include "spoolfs/host.h"

#define SOURCE_GROUP "source "
#define HOST_GROUP "host "

typedef struct {
    char *path;
    GKeyFile *keys;
} Config;

/* Without a path, reads the usual file if there is one. */
bool config_load(Config *config, const char *given, GError **error);
void config_clear(Config *config);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Config, config_clear)

char *config_value(const Config *config, const char *group, const char *key);
bool config_read_hosts(const Config *config, GPtrArray *hosts, GError **error);
