/* Exports that outlive one open. A file's size is known only once it has been exported, so a stat by name
 * makes an export, and that is kept for the opens that follow. Any thread may call these. */
#pragma once

#include "tree/tree.h"

typedef struct Exports Exports;

/* A user keeps an export's bytes. A reference keeps only what is needed to compare it with another. */
typedef struct SharedExport SharedExport;

typedef struct {
    uint64_t size;
    uint64_t digest;
    time_t modified; /* when the file was first seen to have these bytes */
} Version;

Exports *exports_new(Tree *tree);
void exports_free(Exports *exports);

/* Says whether any is still kept. */
bool exports_expire(Exports *exports);

/* Drops the one that has been kept longest. False if there is none. */
bool exports_make_room(Exports *exports);

/* For after a write through the mount, which may have changed a query or a pipe. */
void exports_outdate(Exports *exports);

/* Uses an export that shows the file as it is now, or starts one. `promised` is optional: it will do as long
 * as nothing has been committed since, even if the file is a view whose rows differ each time. */
SharedExport *exports_use_current(Exports *exports, const char *path, const Caller *caller,
                                  SharedExport *promised, GError **error);

/* The same, but gives NULL where it would have to start one. */
SharedExport *exports_use_if_current(Exports *exports, const char *path, Cancel *cancel);

/* False if its bytes are gone. */
bool export_use(SharedExport *export);

/* Ends a use. The last one cancels an export that is unfinished, and drops one that is not to be kept. */
void export_leave(SharedExport *export);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SharedExport, export_leave)

/* Keeps it for some microseconds from now, unless its room is needed. */
void export_keep(SharedExport *export, gint64 duration);

/* These accept NULL. */
SharedExport *export_ref(SharedExport *export);
void export_unref(SharedExport *export);

/* These are for a user. */
ssize_t export_read(SharedExport *export, uint64_t offset, char *to, size_t length, Cancel *cancel,
                    GError **error);
Sighting *export_sighting(const SharedExport *export);
bool export_measure(SharedExport *export, Version *version, Cancel *cancel, GError **error);

/* Whether it has the bytes that readers were given of an earlier one. */
bool export_agrees(SharedExport *export, SharedExport *earlier, bool *agrees, Cancel *cancel, GError **error);

/* False if it has not been measured. */
bool export_version(SharedExport *export, Version *version);

static inline bool version_same(const Version *a, const Version *b)
{
    return a->size == b->size && a->digest == b->digest;
}
