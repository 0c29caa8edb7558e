/* A file that is read while it is being made. It is a row of pieces, which writers fill side by side, each
 * into a spool, and which readers see end to end. */
#pragma once

#include "copy/spool.h"
#include "spoolfs/cancel.h"

typedef struct Output Output;

/* If its reader never goes back, the room of the pieces that it has passed is used again. That keeps the
 * spools small, and spares the system from finding fresh pages for them. */
Output *output_new(SpoolFolder *folder, bool read_once);
void output_free(Output *output);

/* Called once, before anything is written. */
void output_set_pieces(Output *output, size_t count);

/* For a file of one piece: its writer waits a bounded way ahead of what has been asked for, or until the
 * cancel. */
void output_pace(Output *output, Cancel *cancel);

/* Finishing the sink completes the piece. */
ByteSink *output_open_piece(Output *output, size_t piece, GError **error);

/* Ends the file, and takes the error if there is one. Until this is called, no reader sees an end. */
void output_end(Output *output, GError *error);

/* Waits until it can fill the buffer, or the file ends: a short read is always the true end. */
ssize_t output_read(Output *output, uint64_t offset, char *to, size_t length, Cancel *cancel, GError **error);

/* Waits for the end. */
bool output_size(Output *output, uint64_t *size, Cancel *cancel, GError **error);

/* How much can be read so far. */
uint64_t output_length(Output *output);
