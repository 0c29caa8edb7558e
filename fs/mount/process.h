/* What /proc tells about the processes that use the mount. FUSE says who is calling, and nothing more: not
 * whether a close is the last, nor whether the closer is dying. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Habits of particular programs. Each is a shortcut that is safe for these alone, or a guard that they need.
 */
typedef enum {
    PROGRAM_READS_TO_END = 1 << 0,     /* asks for the size, but does not rely on it */
    PROGRAM_COPIES_WHOLE = 1 << 1,     /* writes nothing but the one file that it copies */
    PROGRAM_REPORTS_CLOSE = 1 << 2,    /* fails if close fails */
    PROGRAM_SETS_LENGTH = 1 << 3,      /* truncates a file to its length when it has all of it */
    PROGRAM_CLOSES_WHEN_DONE = 1 << 4, /* exits with a file open only if its client has gone */
    PROGRAM_EDITS = 1 << 5,            /* warns if a file's time has moved since it was read */
} ProgramHabits;

typedef struct {
    pid_t id; /* of the process, not the thread; 0 if it cannot be seen at all */
    pid_t parent;
    uint64_t born;    /* tells it from a later process with the same id */
    bool inspectable; /* its descriptors and its exit status can be read */
    bool exiting;
    int status; /* as wait gives it, if exiting */
    char name[16];
    ProgramHabits habits;
} Process;

Process process_of(pid_t thread);

static inline bool process_same(const Process *a, const Process *b)
{
    return a->id && a->id == b->id && a->born == b->born;
}

/* Whether a signal that asks a program to stop is pending. Others interrupt a request too, and mean nothing.
 */
bool thread_told_to_stop(pid_t thread);

/* One node of one mount. */
typedef struct {
    dev_t device;
    uint64_t node;
    const char *name; /* the last part of its path */
} OpenFile;

bool process_writes_to(pid_t process, const OpenFile *file);

/* Whether anyone has it open for writing. The likely processes are looked at first. */
bool anyone_writes_to(const OpenFile *file, const pid_t *likely, size_t count);

/* Whether it has "NAME~" open, as an editor does while it makes a backup. */
bool process_is_backing_up(pid_t process, const char *name);

/* Writes to its standard error, if that is a terminal of this user. */
void process_tell(pid_t process, uid_t user, const char *line);
