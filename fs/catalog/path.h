/* A path below the mount point, with its option directories taken out. */
#pragma once

#include "spoolfs/options.h"

typedef struct {
    char **parts; /* still encoded */
    size_t count;
    Options *options; /* those of its option directories */
    char *text;       /* the parts, joined: what messages call it */
} Path;

Path *path_parse(const char *text, GError **error);
void path_free(Path *path);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Path, path_free)

static inline const char *path_last(const Path *path)
{
    return path->count ? path->parts[path->count - 1] : "";
}

/* Percent-encodes what a file's name cannot hold, or what would hide it or make it an option directory. */
char *name_encode(const char *name);

/* NULL if no name is encoded so: each name has one spelling, and so one file. */
char *name_decode(const char *encoded, size_t length);
