/* Reading the small files and links under /proc. What cannot be read gives an empty text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { PROC_PATH_ROOM = 64, PROC_TEXT_ROOM = 4096 };

bool proc_read(pid_t id, const char *name, char text[PROC_TEXT_ROOM]);
bool proc_read_link(pid_t id, const char *name, char target[PROC_TEXT_ROOM]);

/* The number that follows a label, or 0. */
uint64_t proc_field(const char *text, const char *label, int base);

pid_t proc_newest_id(void);
