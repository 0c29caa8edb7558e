/* Habits of particular programs. A program that is not known here gets an ordinary file. A habit is a
 * shortcut that is safe for those that have it, or tells what they mean by a call that could mean two things.
 */
#pragma once

#include <sys/types.h>

typedef enum {
    /* Reading. */
    PROGRAM_LISTS = 1 << 0,             /* relies on no size that it asks for by name */
    PROGRAM_STREAMS = 1 << 1,           /* asks for an open file's size only to choose a buffer */
    PROGRAM_READS_TO_END = 1 << 2,      /* and never goes back */
    PROGRAM_TAKES_SHORT_READS = 1 << 3, /* and may need no more than the first */
    PROGRAM_OPENS_ONCE = 1 << 4,        /* takes the size, and all that it wants, from one open */
    PROGRAM_EDITS = 1 << 5,             /* warns if a file's time has moved since it was read */
    PROGRAM_SERVES_MANY = 1 << 6,       /* what it reads for one client says nothing of another's writes */
    PROGRAM_ASKS_OFTEN = 1 << 7,        /* asks for the size many times before it opens a file */

    /* Writing. */
    PROGRAM_COPIES = 1 << 8,                 /* is given the name that a file is meant to keep */
    PROGRAM_COPIES_WHOLE = 1 << 9,           /* writes nothing but the one file that it copies */
    PROGRAM_REPORTS_CLOSE = 1 << 10,         /* fails if close fails */
    PROGRAM_SETS_LENGTH = 1 << 11,           /* truncates a file to its length when it has all of it */
    PROGRAM_CLOSES_WHEN_DONE = 1 << 12,      /* exits with a file open only if its client has gone */
    PROGRAM_STAGES = 1 << 13,                /* removes its scratch file only when a transfer has failed */
    PROGRAM_UNLINKS_FIRST = 1 << 14,         /* removes a file in order to write it anew */
    PROGRAM_MOVES = 1 << 15,                 /* also removes a file because it has copied it */
    PROGRAM_VERIFIES = 1 << 16,              /* writes a file again unless it reads back as it was written */
    PROGRAM_UPDATES_AS_CP = 1 << 17,         /* under -u, passes over a target that is not older */
    PROGRAM_UPDATES_AS_RSYNC = 1 << 18,      /* passes over a target by its size and time */
    PROGRAM_CATCHES_ONE_INTERRUPT = 1 << 19, /* has a handler for SIGINT until that comes, and for SIGUSR1 */
    PROGRAM_DEAFENS_TO_QUIT = 1 << 20,       /* ignores SIGUSR1 and SIGUSR2 only on its way out */
} ProgramHabits;

/* `name` is the process's own, as ps shows it. */
ProgramHabits program_habits(pid_t process, const char *name);
