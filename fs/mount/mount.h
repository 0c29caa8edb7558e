/* Serves a tree through FUSE. */
#pragma once

#include "tree/tree.h"

typedef struct {
    const char *mount_point; /* absolute */
    char **fuse_options;     /* each as given to -o */
    bool quiet;
    gint64 keep_seconds; /* how long an export waits for the next open */
    /* Called once the kernel has the mount, just before requests are served. */
    void (*on_mounted)(void *context);
    void *context;
} MountSettings;

/* Returns after an unmount or a signal to stop, with everything that was under way rolled back. */
bool mount_serve(Tree *tree, const MountSettings *settings, GError **error);

/* Stops the daemon that serves a mount point, and waits for it to end. */
bool mount_stop(const char *mount_point, GError **error);

/* Takes away a mount whose daemon has died. Does nothing where there is none. */
bool mount_clear_if_dead(const char *mount_point, GError **error);
