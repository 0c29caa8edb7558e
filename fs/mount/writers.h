/* The processes whose fate decides that of an upload: its opener, whoever wrote, and the scripts between. */
#pragma once

#include <glib.h>

#include "mount/process.h"

typedef struct {
    GArray *ids;     /* of pid_t, the opener first */
    GArray *unheard; /* those of them that have not closed the file since they, or a child, wrote */
} Writers;

Writers writers_new(pid_t opener);
void writers_clear(Writers *writers);
void writers_add(Writers *writers, const Process *writer);
void writers_hear_close(Writers *writers, pid_t closer);
bool writers_include(const Writers *writers, pid_t process);
bool writers_await(const Writers *writers, pid_t process);
