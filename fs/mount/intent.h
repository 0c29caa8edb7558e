/* Why a program is looking at a name. FUSE sends the same requests for a stat and for an open, and for the
 * source of a copy and for its target. */
#pragma once

#include "mount/process.h"

typedef enum {
    INTENT_UNKNOWN, /* the system does not let the daemon see */
    INTENT_OTHER,
    INTENT_ACCESS, /* it asks what it may do */
    INTENT_READ,
    INTENT_WRITE,
} Intent;

/* By the system call that the thread is waiting in. */
Intent intent_of(pid_t thread);

/* Whether it copies into the mount with this device, and would pass over a target that seems up to date. */
bool intent_is_to_update(const Process *process, dev_t mount);
