#pragma once

#include <glib.h>
#include <stdbool.h>

/* What mount(8) hands to its helper. */
typedef struct {
    const char *source; /* the first field of /etc/fstab */
    const char *mount_point;
    char **options; /* each a list with commas; may be NULL */
    bool sloppy;    /* unknown options are passed over */
} FstabEntry;

/* The words of the `spoolfs mount` that the entry stands for, from "mount" on. */
char **fstab_translate(const FstabEntry *entry, GError **error);
