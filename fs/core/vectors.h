/* The loops that look at every byte of a file, once for each set of instructions. */
#pragma once

#include "spoolfs/scan.h"

typedef struct {
    const char *name;
    ScanBlocks find;
    /* How many bytes, from `at` on and in whole vectors, agree with UTF-8 and with the three before them. */
    size_t (*check_utf8)(const char *at, size_t length);
} Vectors;

/* Those that this processor can run, from the scalar one to the fastest, which is the one in use. */
const Vectors *vectors_available(size_t *count);
extern const Vectors *vectors_in_use;
