/* Habits of particular programs. Each is a shortcut that is safe for these alone, or a guard that they need.
 */
#pragma once

#include <sys/types.h>

typedef enum {
    PROGRAM_READS_TO_END = 1 << 0,     /* asks for the size, but does not rely on it, and never goes back */
    PROGRAM_COPIES_WHOLE = 1 << 1,     /* writes nothing but the one file that it copies */
    PROGRAM_REPORTS_CLOSE = 1 << 2,    /* fails if close fails */
    PROGRAM_SETS_LENGTH = 1 << 3,      /* truncates a file to its length when it has all of it */
    PROGRAM_CLOSES_WHEN_DONE = 1 << 4, /* exits with a file open only if its client has gone */
    PROGRAM_EDITS = 1 << 5,            /* warns if a file's time has moved since it was read */
    PROGRAM_TRUSTS_STAT = 1 << 6,      /* reads as many bytes as a file showed before it was opened */
    PROGRAM_COMPARES_SIZES = 1 << 7,   /* of files that it has not opened, unless one of them shows 0 */
    PROGRAM_IGNORES_READ_ERRORS = 1 << 8, /* takes one for the end of the file */
    PROGRAM_CATCHES_ONE_INTERRUPT = 1
                                    << 9, /* has a handler for SIGINT until that comes, and one for SIGUSR1 */
    PROGRAM_DEAFENS_TO_QUIT = 1 << 10,    /* ignores SIGUSR1 and SIGUSR2 only once it is on its way out */
    PROGRAM_STAGES = 1 << 11,             /* removes its scratch file only when a transfer has failed */
    PROGRAM_MAY_TRUST_STAT = 1 << 12,     /* runs code of which some has that habit, and most does not */
    PROGRAM_STREAMS = 1 << 13,            /* asks for the size only to choose a buffer */
    PROGRAM_SERVES_MANY =
        1 << 14, /* what it reads for one client says nothing of what it writes for another */
    PROGRAM_TAKES_SHORT_READS = 1 << 15, /* and may need no more than the first */
} ProgramHabits;

/* `name` is the process's own, as ps shows it. */
ProgramHabits program_habits(pid_t process, const char *name);
