/* Runs a job wherever its keys say: here, on other hosts, or in a Slurm cluster. */
#pragma once

#include "transfer/transfer.h"

/* Judges the keys as far as this machine can. */
bool remote_check(const Surroundings *around, const Options *keys, bool complete, GError **error);

bool remote_perform(const Surroundings *around, const Options *keys, Observer *observer, Cancel *cancel,
                    GError **error);

/* The other end: does what standard input says, and reports on standard output. It may change the sources. */
bool remote_serve(Surroundings around, GPtrArray *sources, Cancel *cancel, GError **error);
