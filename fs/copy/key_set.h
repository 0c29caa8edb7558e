/* The hashes of the first million keys of a file, in at most 10 MiB. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct KeySet KeySet;

KeySet *key_set_new(void);
void key_set_free(KeySet *set);

/* False if it has the hash already. Once full, it still finds those that it has. */
bool key_set_add(KeySet *set, uint64_t hash);
