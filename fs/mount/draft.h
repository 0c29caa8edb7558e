/* A file that is being written: its bytes in a spool, and a rehearsal of its load that follows them on a
 * thread of its own, so that a fault can fail the very write that brought it. One thread at a time may call
 * these. */
#pragma once

#include "tree/provider.h"

typedef struct Draft Draft;

/* The intake outlives the draft. */
Draft *draft_new(Intake *intake, SpoolFolder *spools, Cancel *stopping, GError **error);
void draft_free(Draft *draft);

const Spool *draft_spool(const Draft *draft);

/* With `patient`, it returns only when the rehearsal has judged these bytes too. */
bool draft_write(Draft *draft, uint64_t offset, const char *bytes, size_t length, bool patient,
                 Cancel *cancel, GError **error);
bool draft_truncate(Draft *draft, uint64_t length, GError **error);

/* Ends the rehearsal, and fails if some part of the file was never written. */
bool draft_seal(Draft *draft, GError **error);

/* The parts of a file that have been written. */
typedef GArray Ranges;
Ranges *ranges_new(void);
void ranges_add(Ranges *ranges, uint64_t start, uint64_t end);
void ranges_cut(Ranges *ranges, uint64_t length);

bool ranges_hold(const Ranges *ranges, uint64_t offset);

/* How far the file is written without a gap. */
uint64_t ranges_solid_length(const Ranges *ranges);
bool ranges_check_solid(const Ranges *ranges, uint64_t length, GError **error);
