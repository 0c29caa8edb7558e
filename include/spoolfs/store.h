/* The contract between the engine and a place that keeps files: the local disk, or a server.
 *
 * A link is one connection, used by one thread at a time. A call that fails with ERROR_DROPPED is made again
 * on a new link, so each must do no harm when repeated. Paths start with a slash, and are the part of a
 * location that follows its server. Messages leave the path to the caller, and hold no password. Every call
 * is given a place for its error. */
#pragma once

#include <stdint.h>

#include "spoolfs/bytes.h"
#include "spoolfs/host.h"

enum { ERROR_DROPPED = ECONNRESET, ERROR_UNREACHABLE = ECONNREFUSED };

/* A server that says nothing for this long counts as having dropped the connection. */
enum { STALL_SECONDS = 60, CONNECT_SECONDS = 15 };

typedef enum { STORED_NOTHING, STORED_FILE, STORED_FOLDER } StoredKind;

#define UNKNOWN_SIZE UINT64_MAX

typedef struct {
    StoredKind kind;
    uint64_t size;   /* or UNKNOWN_SIZE */
    int64_t version; /* changes when the file does: a time, or a hash of a tag; 0 if there is none */
} StoredInfo;

typedef struct {
    Buffer bytes;
    uint64_t offset;
    bool is_last; /* it comes after all others have arrived, and may be empty */
} StoredBlock;

typedef struct StoreDriver StoreDriver;

typedef struct {
    const StoreDriver *driver;
    Cancel *cancel; /* of the work that has borrowed it */
} StoreLink;

/* A file that is being written, and is not yet under its name. Its calls may come on different links. */
typedef struct {
    char *path;      /* that it is meant for */
    char *name;      /* a free one beside that, which a driver may change */
    uint64_t length; /* once it is finished */
    void *state;     /* the driver's own */
    GDestroyNotify free_state;
} StoredDraft;

struct StoreDriver {
    const char *scheme; /* "" for local paths */
    size_t block_bytes; /* what one put or get should carry */
    size_t lanes;       /* blocks that may be under way at once; with several, in any order */
    /* A draft is an upload to its final path, in at most 10,000 blocks, and cannot be read or moved. */
    bool uploads_in_parts;

    /* `server` is what stands between the scheme and the path. */
    StoreLink *(*connect)(const char *server, const GPtrArray *hosts, Cancel *cancel, GError **error);
    /* At once, whatever it was in the middle of. */
    void (*disconnect)(StoreLink *link);

    bool (*stat)(StoreLink *link, const char *path, StoredInfo *info, GError **error);
    /* The names in a folder. NULL where the protocol cannot list. */
    char **(*list)(StoreLink *link, const char *folder, GError **error);
    /* The source has the link to itself. If it is freed before its end, the link is not used again. */
    ByteSource *(*read)(StoreLink *link, const char *path, uint64_t offset, GError **error);

    /* Optional, where one link is too slow: adds this many bytes to a block, or as many as the file has
     * there. */
    bool (*get)(StoreLink *link, const char *path, StoredBlock *block, size_t length, GError **error);

    /* The rest is NULL for a store that can only be read. */
    /* For a folder that is missing, in one that is not. NULL where folders need no making. */
    bool (*make_folder)(StoreLink *link, const char *path, GError **error);
    bool (*remove)(StoreLink *link, const char *path, GError **error);
    /* Refuses a draft that could not be published. */
    bool (*begin_draft)(StoreLink *link, StoredDraft *draft, GError **error);
    /* Writes a block, of which the last makes the draft durable... */
    bool (*put)(StoreLink *link, StoredDraft *draft, const StoredBlock *block, GError **error);
    /* ...or, where the length must be said first, this writes it all. */
    bool (*put_whole)(StoreLink *link, StoredDraft *draft, ByteSource *bytes, GError **error);
    /* Gives a finished draft this name, in one step. Fails with ENOENT if the draft is gone. */
    bool (*publish)(StoreLink *link, StoredDraft *draft, const char *path, GError **error);
    /* NULL where removing its name will do. */
    bool (*discard)(StoreLink *link, StoredDraft *draft, GError **error);
};

const StoreDriver *store_driver_find(const char *scheme, GError **error);
