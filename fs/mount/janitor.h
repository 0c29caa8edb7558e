/* A process that outlives a daemon that crashes, and takes its dead mount away.
 *
 * FUSE's auto_unmount is meant for this. But fusermount3 3.14 acts only on ENOTCONN, and gets ECONNABORTED if
 * it looks too soon, or EACCES if the mount is an ordinary user's. */
#pragma once

#include <glib.h>

/* Gives the pipe whose closing wakes it, or -1. */
int janitor_start(const char *mount_point, GError **error);

/* Lets it end with nothing done. Accepts -1. */
void janitor_dismiss(int janitor);
