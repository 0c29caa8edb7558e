#include "copy/unseen_feed.h"

#include "copy/pump.h"
#include "steps/fingerprint.h"

typedef struct {
    RowSink sink;
    GArray *prints;
} Collector;

static bool collect(RowSink *sink, Batch *batch, G_GNUC_UNUSED GError **error)
{
    for (size_t r = 0; r < batch->rows; r++) {
        uint64_t print = GUINT64_TO_LE(fingerprint_of_row(batch_row(batch, r), batch->width));
        g_array_append_val(((Collector *)sink)->prints, print);
    }
    return true;
}

static int compare_prints(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

char *rows_remember(RowSource *rows, Cancel *cancel, GError **error)
{
    g_autoptr(GArray) prints = g_array_new(false, false, sizeof(uint64_t));
    Collector collector = {{.write = collect}, prints};
    if (!pump_run(&(Pump){rows, {NULL}, &collector.sink, 0, cancel}, error))
        return NULL;
    g_array_sort(prints, compare_prints);
    return g_base64_encode((const guchar *)prints->data, prints->len * sizeof(uint64_t));
}

typedef struct {
    Feed feed;
    Feed *whole;
    uint64_t *prints; /* sorted */
    size_t count;
} UnseenFeed;

typedef struct {
    RowSource source;
    const UnseenFeed *feed;
    RowSource *whole;
    size_t *spent; /* at the first of equal prints: how many of them a row has matched */
} UnseenRows;

static bool was_seen(UnseenRows *self, uint64_t print)
{
    const UnseenFeed *feed = self->feed;
    size_t first = 0;
    for (size_t end = feed->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (compare_prints(&feed->prints[middle], &print) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    size_t next = first + self->spent[first];
    bool seen = next < feed->count && feed->prints[next] == print;
    self->spent[first] += seen;
    return seen;
}

static Fetch fetch_unseen(RowSource *source, Batch *batch, GError **error)
{
    UnseenRows *self = (UnseenRows *)source;
    Fetch outcome = rows_fetch_decoded(self->whole, batch, error);
    size_t kept = 0;
    for (size_t r = 0; r < batch->rows; r++)
        if (!was_seen(self, GUINT64_TO_LE(fingerprint_of_row(batch_row(batch, r), batch->width))))
            batch_move_row(batch, kept++, r);
    batch->rows = kept;
    return outcome;
}

static void free_rows(RowSource *source)
{
    row_source_free(((UnseenRows *)source)->whole);
    g_free(((UnseenRows *)source)->spent);
    g_free(source);
}

static RowSource *open_unseen(Feed *feed, const Table *target, GError **error)
{
    const UnseenFeed *self = (UnseenFeed *)feed;
    RowSource *whole = self->whole->open(self->whole, target, error);
    if (!whole)
        return NULL;
    UnseenRows rows = {{whole->shape, whole->unit, fetch_unseen, NULL, free_rows},
                       self,
                       whole,
                       g_new0(size_t, self->count + 1)};
    return g_memdup2(&rows, sizeof rows);
}

static bool drain_whole(Feed *feed, GError **error)
{
    Feed *whole = ((UnseenFeed *)feed)->whole;
    bool done = whole->drain(whole, error);
    feed->db = whole->db;
    return done;
}

static Table *propose_table(Feed *feed, const DatabaseDriver *driver, GError **error)
{
    Feed *whole = ((UnseenFeed *)feed)->whole;
    Table *table = whole->propose(whole, driver, error);
    feed->db = whole->db;
    return table;
}

static void free_feed(Feed *feed)
{
    feed_free(((UnseenFeed *)feed)->whole);
    g_free(((UnseenFeed *)feed)->prints);
    g_free(feed);
}

Feed *unseen_feed_new(Feed *whole, const char *remembered)
{
    gsize length;
    UnseenFeed *self = g_new(UnseenFeed, 1);
    *self = (UnseenFeed){{whole->db, drain_whole, propose_table, open_unseen, false, free_feed, whole->shape},
                         whole,
                         (uint64_t *)(void *)g_base64_decode(remembered, &length)};
    self->count = length / sizeof(uint64_t);
    return &self->feed;
}
