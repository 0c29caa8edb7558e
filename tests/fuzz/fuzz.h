/* What the libFuzzer targets share. scripts/fuzz builds and runs them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes a file through all that a load does before the database: reading, inference and conforming, and then
 * through every writer. The first byte chooses the options and the table. */
void fuzz_file(const char *name, const uint8_t *data, size_t size);
