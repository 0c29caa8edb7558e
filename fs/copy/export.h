/* Exports one snapshot of a relation as a file, in the background. It never waits for its reader, so it holds
 * the database no longer than it must. */
#pragma once

#include "catalog/source.h"
#include "copy/output.h"
#include "format/format.h"

typedef struct {
    const GError *error; /* NULL on success */
    const Notes *notes;
    uint64_t size;
    uint64_t fingerprint; /* if asked for */
} ExportResult;

/* What it points to outlives the export. */
typedef struct {
    const Relation *relation;
    const Options *options;
    FileType type;
    SpoolFolder *spools;
    Cancel *cancel;
    bool fingerprint;
    bool read_once; /* from start to end */
    /* Called on the export's thread, before any reader sees the end. */
    void (*on_end)(void *context, const ExportResult *result);
    void *context;
} ExportRequest;

typedef struct Export Export;

Export *export_start(const ExportRequest *request);
Output *export_output(Export *export);

/* Cancels it if it is still running. */
void export_free(Export *export);
