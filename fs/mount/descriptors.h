/* Who has which file open, as /proc shows it. FUSE does not say whether a close is the last. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* One node of one mount. */
typedef struct {
    dev_t device;
    uint64_t node;    /* 0 for any */
    const char *name; /* the last part of its path, or some of that */
} OpenFile;

bool process_writes_to(pid_t process, const OpenFile *file);

/* Whether anyone has it open for writing. The likely processes are looked at first. */
bool anyone_writes_to(const OpenFile *file, const pid_t *likely, size_t count);

/* Whether it has "NAME~" open, as an editor does while it makes a backup. */
bool process_is_backing_up(pid_t process, const char *name);

/* Whether it has read a file outside this mount up to `offset`, and that file is longer or has broken. */
bool process_stopped_reading_at(pid_t process, uint64_t offset, dev_t mount);

/* The device of a file, without a word to whoever serves it. 0 if it cannot be seen. */
dev_t device_of(int folder, const char *path);
