/* Spools are files without names, so nothing of them outlives the process. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "spoolfs/bytes.h"

/* Frees a spool that is only kept in case it is wanted. False if there is none. */
typedef bool (*SpoolReclaimer)(void *context);

typedef struct {
    char *path;
    int64_t limit; /* on all its spools together; 0 for none */
    _Atomic int64_t used;
    SpoolReclaimer reclaimer; /* optional */
    void *context;
} SpoolFolder;

/* Once it returns, the one that was set before is no longer running. */
void spool_folder_set_reclaimer(SpoolFolder *folder, SpoolReclaimer reclaimer, void *context);

/* One thread writes at a time. Any number may read what has been written. */
typedef struct {
    SpoolFolder *folder;
    int fd;
    _Atomic uint64_t length;
} Spool;

Spool *spool_new(SpoolFolder *folder, GError **error);

/* The same bytes, which must not change any more. They count again, and may pass the limit. NULL on failure.
 */
Spool *spool_share(const Spool *spool);
void spool_free(Spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spool, spool_free)

bool spool_write(Spool *spool, uint64_t offset, const void *bytes, size_t length, GError **error);
bool spool_append(Spool *spool, const void *bytes, size_t length, GError **error);
bool spool_resize(Spool *spool, uint64_t length, GError **error);

/* Fills the buffer, unless the spool ends first. Returns how much it gave, or -1. */
ssize_t spool_read(const Spool *spool, uint64_t offset, void *to, size_t length, GError **error);

/* For small files. Fails if the spool is over `limit`, or is not UTF-8 without NULs. */
char *spool_read_text(const Spool *spool, size_t limit, GError **error);

/* Bytes that can be read from their start any number of times. */
typedef struct Rereadable Rereadable;
struct Rereadable {
    ssize_t (*read_at)(Rereadable *self, uint64_t offset, char *to, size_t length, GError **error);
};

ByteSource *rereadable_open(Rereadable *bytes);

typedef struct {
    Rereadable bytes;
    const Spool *spool;
} SpoolBytes;

SpoolBytes spool_bytes(const Spool *spool);
