/* Reading the small files and links under /proc. What cannot be read gives an empty text.
 *
 * A process that is gone, or is not ours to see, is an answer. Any other failure is none, and is remembered
 * for the thread, as ferror does for a stream. So whoever acts on a series of looks, here or in process.h or
 * descriptors.h, puts proc_begin before them and proc_check after. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { PROC_PATH_ROOM = 64, PROC_TEXT_ROOM = 4096 };

void proc_begin(void);
bool proc_check(GError **error);

/* Takes errno from a call on /proc that has just failed. */
void proc_note_failure(void);

bool proc_read(pid_t id, const char *name, char text[PROC_TEXT_ROOM]);
bool proc_read_link(pid_t id, const char *name, char target[PROC_TEXT_ROOM]);

/* The number that follows a label, or 0. */
uint64_t proc_field(const char *text, const char *label, int base);

/* The last id that a process or a thread was given; 0 if that cannot be known. */
pid_t proc_newest_id(void);

/* A moment in the handing out of ids. */
typedef struct {
    pid_t newest;   /* 0 if it cannot be known */
    uint64_t tasks; /* the processes and threads that lived */
    uint64_t forks; /* those ever started */
} ProcMark;

ProcMark proc_mark(void);

/* Whether all that were started between the two have ids between the two. Ids wrap around. */
bool proc_ids_rose(const ProcMark *then, const ProcMark *now);
