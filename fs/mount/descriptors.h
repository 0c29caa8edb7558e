/* Who has which file open, as /proc shows it. FUSE does not say whether a close is the last.
 * No answer here counts until proc_check has passed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "mount/proc_files.h"
#include "mount/process.h"

/* One node of one mount. */
typedef struct {
    dev_t device;
    uint64_t node;    /* 0 for any */
    const char *name; /* the last part of its path, or some of that */
} OpenFile;

bool process_writes_to(pid_t process, const OpenFile *file);

/* How far a descriptor can have got. By fork it reaches only processes that are younger than the open, so
 * the older ones, which may be thousands, need no look unless there is a sign that it was handed over. */
typedef struct {
    pid_t opener;
    ProcMark opened;
    bool anywhere; /* there has been such a sign */
} Reach;

/* To be called before the open is answered. */
Reach reach_new(const Process *opener);

/* Looks for those signs in a process that opens, writes or closes the file. */
void reach_note(Reach *reach, const Process *holder);

/* Whether anyone has it open for writing. The likely processes are looked at first. With no reach, all are.
 */
bool anyone_writes_to(const OpenFile *file, const Reach *reach, const pid_t *likely, size_t count);

/* Whether it has "NAME~" open, as an editor does while it makes a backup. */
bool process_is_backing_up(pid_t process, const char *name);

/* Whether it has read a file outside this mount up to `offset`, and that file is longer or has broken. */
bool process_stopped_reading_at(pid_t process, uint64_t offset, dev_t mount);

/* The device of a file, without a word to whoever serves it. 0 if it cannot be seen. */
dev_t device_of(int folder, const char *path);
