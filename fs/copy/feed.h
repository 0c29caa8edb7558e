/* A feed is where a load's rows come from: a file, or another table. */
#pragma once

#include "catalog/source.h"
#include "copy/reading.h"
#include "copy/spool.h"
#include "copy/store.h"
#include "format/format.h"

typedef struct Feed Feed;
struct Feed {
    /* The connection that it reads from, until it is drained; or NULL. While it has one, it opens only once.
     */
    Connection *db;
    /* Reads all its rows into a spool, and gives its connection back. */
    bool (*drain)(Feed *self, GError **error);
    /* A definition for a new table that would hold its rows. */
    Table *(*propose)(Feed *self, const DatabaseDriver *driver, GError **error);
    /* Its rows, named as it names them. Fails with ENODATA if it is an empty file. One is open at a time. */
    RowSource *(*open)(Feed *self, const Table *target, GError **error);
    bool decimal_in_doubt; /* set by open */
    void (*free)(Feed *self);
    const Shape *shape; /* of a feed whose rows have types, and are known without opening it; or NULL */
};

void feed_free(Feed *feed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Feed, feed_free)

/* What it points to outlives the feed. */
typedef struct {
    Rereadable *bytes;
    FileType type;
    const Options *options;
    bool appending;
    bool growing; /* the file is still being written, so its start must be judged without waiting for its end
                   */
    /* Optional: gives the definition of what the bytes were exported from, or NULL. */
    Table *(*define_origin)(void *context, Cancel *cancel);
    void *context;
    Cancel *cancel;
    Notes *notes;
} FileFeedPlan;

Feed *file_feed_new(const FileFeedPlan *plan);

/* The same with the bytes of a stored file, which must stay as `info` found it. The path outlives the feed.
 */
Feed *stored_feed_new(Store *store, const char *path, const StoredInfo *info, FileFeedPlan plan);

/* Begins the snapshot. The arguments outlive the feed. */
Feed *table_feed_new(const Relation *relation, const Options *options, SpoolFolder *spools, Cancel *cancel,
                     Notes *notes, GError **error);

/* Takes the reading, and gives all of it or one shard. */
Feed *table_feed_of(Reading *reading, const Shard *shard, const Options *options, SpoolFolder *spools,
                    Cancel *cancel, Notes *notes);

/* The rows of several feeds, one after the other, with their columns matched by name. Takes the array of
 * Feed; the array of their names outlives it, as does `order`, which may give the columns beforehand. */
Feed *joined_feed_new(GPtrArray *feeds, const GPtrArray *names, const Shape *order, const Options *options,
                      Cancel *cancel, Notes *notes);

/* The rows of a file that start on lines [low, high), and at most `limit` of them. Takes the feed. */
Feed *sliced_feed_new(Feed *whole, uint64_t low, uint64_t high, int64_t limit);

#define RANGE_PREFIX "range:"

typedef struct {
    int64_t first;
    uint64_t count;
} Range;

/* Takes what follows the prefix. */
bool range_parse(const char *text, Range *range, GError **error);
Shape *range_shape_new(void);
/* It only opens, so it must have a recipe on it. */
Feed *range_feed_new(Range range, const Narrowing *narrowing);

/* The definition that a plain copy of a relation gets: its selected columns, with their types, and its key.
 */
Table *relation_define_copy(const Relation *relation, const Options *options, Cancel *cancel, GError **error);
