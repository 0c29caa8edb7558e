/* What /proc tells about the processes that use the mount. FUSE says who is calling, and nothing more: not
 * what program it runs, nor whether it is dying. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "mount/programs.h"

typedef struct {
    pid_t id; /* of the process, not the thread; 0 if it cannot be seen at all */
    pid_t parent;
    uint64_t born;    /* tells it from a later process with the same id */
    bool inspectable; /* its descriptors and its exit status can be read */
    bool exiting;
    int status; /* as wait gives it, if exiting */
    char name[16];
    ProgramHabits habits;
    bool giving_up; /* it has been interrupted, and is tidying up as if it had finished */
} Process;

/* After a look that failed, it is as one that cannot be seen, or lacks its habits: proc_check tells. */
Process process_of(pid_t thread);

static inline bool process_same(const Process *a, const Process *b)
{
    return a->id && a->id == b->id && a->born == b->born;
}

/* Whether some process or thread has the id. It needs no look at /proc, so it cannot fail or wait. */
bool id_exists(pid_t id);

/* Whether a signal that asks a program to stop is pending. Others interrupt a request too, and mean nothing.
 */
bool thread_told_to_stop(pid_t thread);

/* Writes to its standard error, if that is a terminal of this user. */
void process_tell(pid_t process, uid_t user, const char *line);
