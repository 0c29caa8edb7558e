/* Holds the part of a file that has been read and not yet handed to a batch. A reader finds where whole rows
 * end in it and cuts there, so that batches can be decoded apart from each other. */
#pragma once

#include "spoolfs/batch.h"
#include "spoolfs/bytes.h"
#include "spoolfs/value.h"

typedef struct {
    ByteSource *bytes;
    Buffer text;
    uint64_t line; /* on which the text starts */
    bool ended;    /* nothing follows the text */
} TextInput;

/* Starts reading, past a BOM and `skip` lines. */
bool text_input_open(TextInput *input, ByteSource *bytes, int64_t skip, GError **error);

/* Adds to the text, or sets `ended`. Fails if the text, which holds no whole row, is over the limit for one.
 */
bool text_input_read(TextInput *input, GError **error);

void text_input_drop(TextInput *input, size_t length, uint64_t lines);

/* Moves the start of the text into batch->raw. */
void text_input_cut(TextInput *input, size_t length, uint64_t lines, Batch *batch);

/* The error for a row that is not UTF-8. */
GError *text_not_utf8(uint64_t line, char byte);
