/* Exports a supply of rows as a file, in the background. One that holds a database never waits for its
 * reader, so that it is held no longer than it must be. */
#pragma once

#include "copy/output.h"
#include "copy/supply.h"
#include "format/format.h"

typedef struct {
    const GError *error; /* NULL on success */
    const Notes *notes;
    uint64_t size;
    uint64_t fingerprint; /* if asked for */
} ExportResult;

typedef struct Supplier Supplier;
struct Supplier {
    /* Called once, on the export's thread. */
    Supply *(*begin)(Supplier *self, Cancel *cancel, Notes *notes, GError **error);
    void (*free)(Supplier *self);
    const Options *options; /* to spell the file with */
    FileType type;
};

/* What it points to outlives the export. */
typedef struct {
    Supplier *supplier;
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
