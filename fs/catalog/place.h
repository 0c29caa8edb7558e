/* What a path names among the sources: SOURCE/SCHEMA/TABLE.EXT, with folders of partitions in between. */
#pragma once

#include "catalog/path.h"
#include "catalog/source.h"
#include "format/format.h"

typedef enum {
    PLACE_SOURCE,
    PLACE_SCHEMA,
    PLACE_PARTITIONS, /* the folder of a partitioned table */
    PLACE_ROWS,       /* t.csv and the like */
    PLACE_DDL,
    PLACE_DESCRIPTION, /* t.schema */
    PLACE_VIOLATIONS,
    PLACE_SUGGESTION,
} PlaceKind;

typedef struct {
    PlaceKind kind;
    Relation relation; /* as much of it as the path gives */
    char *schema;      /* whose listing has the table; a partition itself may be elsewhere */
    bool exists;       /* a file's table may be yet to be made */
    TableKind table_kind;
    uint64_t estimated_bytes;
    FileType type;    /* of PLACE_ROWS */
    Options *options; /* the source's, with the path's on top */
} Place;

/* The source that a path starts with, among an array of them; or NULL. */
Source *sources_find(const GPtrArray *sources, const Path *path);

Options *source_options_at(const Source *source, const Path *path);

/* Whether a table's file could have this name, and which kind it would be. */
bool place_name_is_file(const char *name, PlaceKind *kind, FileType *type, size_t *stem_length);

/* Fails with ENOENT where there is nothing and could be nothing. */
Place *place_resolve(const GPtrArray *sources, const Path *path, Cancel *cancel, GError **error);
/* The result of a query, which it takes. */
Place *place_of_query(Source *source, const Path *path, char *query, FileType type);
void place_free(Place *place);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Place, place_free)
