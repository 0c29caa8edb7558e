/* What the files of a transfer share about pipes and steps. */
#pragma once

#include "transfer/pipes.h"
#include "transfer/plan.h"

/* pipe_files.c */
typedef struct {
    char *name;
    char *file; /* for messages; NULL for a job's own keys */
    Options *keys;
    GArray *lines; /* for each key that was given, its line */
} PipeFile;

/* Sets no error, and gives NULL, if `from` is not a pipe. */
PipeFile *pipe_file_read(const Surroundings *around, const Location *from, GError **error);
/* The result may lack a `from`. */
PipeFile *pipe_file_parse(const char *name, const char *file, const char *text, GError **error);
void pipe_file_free(PipeFile *pipe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PipeFile, pipe_file_free)
/* As in "flats.pipe, line 3". */
char *pipe_file_place(const PipeFile *pipe, guint key);

/* unfold.c */
/* Gives the transfer keys whose `from` is no pipe, and a recipe of all the steps on the way from there. */
bool transfer_unfold(Transfer *transfer, const Options *keys, GError **error);
bool steps_check(const Options *keys, GError **error);

/* origin.c */
/* Any `from`, open as one unit. */
typedef struct {
    Observer observer;
    Transfer transfer;
    Unit *unit;
    Observer *outer; /* gets the log and the rejects */
    Feed spooled;
    Spool *spool;
    Shape *shape;
} Origin;

typedef struct {
    Observer *observer;
    Cancel *cancel;
    int64_t sample;      /* how many rows of the source are read; or NO_COUNT */
    int64_t side_sample; /* likewise, of the sources that steps name */
    bool in_shards;
} OriginTerms;

Origin *origin_open(const Surroundings *around, const Options *keys, OriginTerms terms, GError **error);
void origin_free(Origin *origin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Origin, origin_free)

/* Opens the sources that the steps name, before the transfer takes a connection of its own. */
bool transfer_open_sides(Transfer *transfer, int64_t sample, GError **error);
