#pragma once

#include "cli/cli.h"

/* Forks, before any thread or connection exists. The parent waits until the child is ready or has failed, and
 * exits accordingly; only the child returns, with a descriptor for daemon_ready, or -1 and an error. */
int daemon_start(const char *mount_point, GError **error);

/* Lets go of the terminal and the working directory, and releases the parent. */
void daemon_ready(int parent);

/* Lets the units that wait for this one start. Does nothing unless systemd asked for it. */
void daemon_notify_systemd(void);
