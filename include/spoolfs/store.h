/* A store keeps files of bytes: the local disk, or a server. Jobs read and write files only through this. */
#pragma once

#include <stdint.h>

#include "spoolfs/bytes.h"
#include "spoolfs/cancel.h"

typedef enum { STORED_NOTHING, STORED_FILE, STORED_FOLDER } StoredKind;

typedef struct {
    StoredKind kind;
    uint64_t size;
    int64_t modified; /* nanoseconds since 1970 */
} StoredInfo;

typedef struct StoreDriver StoreDriver;

typedef struct {
    const StoreDriver *driver;
    Cancel *cancel;
} Store;

struct StoreDriver {
    const char *name;
    bool (*accepts)(const char *location);
    /* Connects, and sets `path` to the part of the location that the other calls take. */
    Store *(*open)(const char *location, char **path, Cancel *cancel, GError **error);
    void (*close)(Store *store);

    bool (*stat)(Store *store, const char *path, StoredInfo *info, GError **error);
    /* The names in a folder. NULL where the protocol cannot list. */
    char **(*list)(Store *store, const char *folder, GError **error);
    bool (*make_folder)(Store *store, const char *path, GError **error);
    ByteSource *(*read)(Store *store, const char *path, GError **error);
    /* Writes beside `path`, and sets `draft` to the name used. The draft stays once the sink is finished. */
    ByteSink *(*write_draft)(Store *store, const char *path, char **draft, GError **error);
    /* Gives a finished draft its final name, in one step. */
    bool (*publish)(Store *store, const char *draft, const char *path, GError **error);
    void (*discard)(Store *store, const char *draft);
};

/* The driver for a location, or NULL. */
const StoreDriver *store_driver_find(const char *location);
