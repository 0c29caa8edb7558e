/* Everything in the mount is served by a provider, which claims a part of the tree. The mount knows only this
 * contract: folders to list, content to read, and intakes that take a whole file or none of it. */
#pragma once

#include "catalog/path.h"
#include "copy/spool.h"
#include "spoolfs/cancel.h"
#include "spoolfs/table.h"
#include "tree/activity.h"

typedef enum {
    ENTRY_FOLDER,
    ENTRY_GENERATED, /* made when read; until then its size is an estimate */
    ENTRY_STORED,    /* its size is exact */
    ENTRY_AWAITED,   /* a read waits for what is yet to happen; its size is that so far */
} EntryKind;

typedef struct {
    EntryKind kind;
    uint64_t size;
    bool writable;
    bool private; /* for the mount's owner alone */
    /* Equal for all files that show the same thing, whatever their format or options. Owned. */
    char *identity;
} Entry;

typedef struct {
    char *name;
    bool is_folder;
} Listed;

/* A listing is an array of Listed. Takes the name. */
GArray *listed_new(void);
void listed_add(GArray *listed, char *name, bool is_folder);

/* What a reader was given, once all of it has been made. */
typedef struct {
    atomic_int references;
    bool only_streams; /* its reader neither goes back, nor writes back what it saw */
    bool takes_short_reads;
    _Atomic uint64_t size;
    _Atomic uint64_t fingerprint;
    atomic_bool has_fingerprint;
    atomic_bool complete;
} Sighting;

Sighting *sighting_new(bool only_streams);
Sighting *sighting_ref(Sighting *sighting);
/* A private one, as it is now. */
Sighting *sighting_copy(const Sighting *sighting);
void sighting_unref(Sighting *sighting);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sighting, sighting_unref)

typedef enum {
    FRESHNESS_UNKNOWN,
    FRESHNESS_UNTOUCHED, /* nothing that it is made from has been written to */
    FRESHNESS_SAME,      /* and so it would be made again byte for byte */
} Freshness;

/* An open file's bytes. Any number of threads may call it. A failure to make the bytes is logged by the
 * content, since it may happen while nobody is reading. */
typedef struct Content Content;
struct Content {
    /* Gives less than was asked only at the true end, or at the end so far of a file that grows. */
    ssize_t (*read)(Content *self, uint64_t offset, char *to, size_t length, Cancel *cancel, GError **error);
    bool (*size)(Content *self, uint64_t *size, Cancel *cancel, GError **error);
    void (*free)(Content *self);
    /* Optional, once all of it has been made. */
    Freshness (*freshness)(Content *self, Cancel *cancel);
};

/* Takes the text. */
Content *text_content_new(char *text);

/* Grows with the spool, which outlives it. */
Content *spool_content_new(const Spool *spool);
Content *spool_content_take(Spool *spool);

/* A file that has been written whole. */
typedef struct {
    const Spool *spool; /* NULL for a copy of `origin` that was never spelled out */
    const Path *origin; /* the file of this mount that the bytes came from, if known */
    Sighting *seen;     /* what the writer last read of the same thing; optional */
    Cancel *cancel;
    Notes *notes; /* gets what the writer should be told, which has also been logged */
} Delivery;

typedef struct Intake Intake;
struct Intake {
    /* Optional: judges a file while it grows, and returns when it finds a fault or is cancelled. */
    bool (*rehearse)(Intake *self, Rereadable *bytes, Cancel *cancel, GError **error);
    /* Optional: whether it can take another file of the mount without its bytes. */
    bool (*takes_copy)(Intake *self, const Path *origin, Cancel *cancel);
    bool (*commit)(Intake *self, const Delivery *delivery, GError **error);
    void (*free)(Intake *self);
    /* In place of all the above, for a control file: acts on each line, within the write that ends it. */
    bool (*obey)(Intake *self, const char *bytes, size_t length, Cancel *cancel, GError **error);
    bool writer_ignores_close; /* set before the rehearsal, which is then the writer's only warning */
};

typedef struct {
    Cancel *cancel;
    bool is_owner;
} Caller;

typedef struct Provider Provider;
struct Provider {
    bool (*claims)(Provider *self, const Path *path);
    bool (*stat)(Provider *self, const Path *path, const Caller *caller, Entry *entry, GError **error);
    /* Asked of every provider for every folder, so that each can add what it has there. */
    bool (*list)(Provider *self, const Path *folder, const Caller *caller, GArray *listed, GError **error);
    Content *(*open)(Provider *self, const Path *path, const Caller *caller, Sighting *sighting,
                     GError **error);

    /* The rest are optional. */

    /* Tells a name that means something here from one that may be a scratch file. Fails if it can be neither.
     */
    bool (*classify)(Provider *self, const Path *path, bool *is_scratch, GError **error);
    Intake *(*create)(Provider *self, const Path *path, const Caller *caller, bool appending, GError **error);
    bool (*make_folder)(Provider *self, const Path *path, const Caller *caller, GError **error);
    bool (*remove)(Provider *self, const Path *path, const Caller *caller, GError **error);
    /* What a new table that gets this file is made from, where its columns have types; or NULL. */
    Table *(*define)(Provider *self, const Path *path, Cancel *cancel);
};
