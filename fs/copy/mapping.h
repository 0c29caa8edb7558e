/* A feed's rows, matched to a table's columns and on their way to being conformed to them. */
#pragma once

#include "copy/feed.h"
#include "copy/pump.h"

typedef struct {
    RowSource *rows;
    Shape *shape; /* the table's columns, in the order of each row */
    char **key;   /* by which rows are matched; or NULL */
    RowStep *conform;
} Mapping;

/* Opens the feed, and checks that it has the columns that the mode needs. */
bool mapping_open(Mapping *mapping, Feed *feed, const Table *table, const DatabaseDriver *driver,
                  LoadMode mode, const Options *options, Notes *notes, GError **error);
/* Makes the same checks, and reads no table to do so. */
bool mapping_check(Mapping *mapping, Feed *feed, const Table *table, LoadMode mode, const Options *options,
                   GError **error);
void mapping_clear(Mapping *mapping);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Mapping, mapping_clear)

/* Reads on to the row that a database blamed, and gives its line, or 0. */
uint64_t mapping_find_line(Mapping *mapping, const Blame *blame, const Options *options, Cancel *cancel);
