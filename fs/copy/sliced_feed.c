#include "copy/feed.h"
#include "spoolfs/scan.h"

typedef struct {
    Feed feed;
    Feed *whole;
    uint64_t low, high;
    int64_t limit;
} SlicedFeed;

typedef struct {
    RowSource source;
    const SlicedFeed *slice;
    RowSource *whole;
    uint64_t left; /* rows that may still be given */
} SlicedRows;

/* No row of the batch starts after this line. */
static uint64_t last_possible_line(const Batch *batch)
{
    const char *end = batch->raw.data + batch->raw.length;
    uint64_t line = batch->first_line;
    for (Scanner breaks = scanner_start(batch->raw.data, end, &(Lookahead){{'\n', '\r', '\n', '\r'}});
         scanner_next(&breaks) < end;)
        line++;
    return line;
}

static void keep_slice(SlicedRows *self, Batch *batch)
{
    uint64_t high = self->slice->high;
    size_t kept = 0;
    for (size_t r = 0; r < batch->rows && self->left; r++) {
        if (batch->lines[r] < self->slice->low || batch->lines[r] >= high)
            continue;
        memmove(batch_row(batch, kept), batch_row(batch, r), batch->width * sizeof(Value));
        batch->lines[kept++] = batch->lines[r];
        high = --self->left ? high : batch->lines[r];
    }
    batch->rows = kept;
    for (guint i = batch->rejects->len; i-- > 0;) {
        uint64_t line = ((Reject *)batch->rejects->pdata[i])->line;
        if (line < self->slice->low || line >= high)
            g_ptr_array_remove_index(batch->rejects, i);
    }
}

static Fetch fetch_slice(RowSource *source, Batch *batch, GError **error)
{
    SlicedRows *self = (SlicedRows *)source;
    RowSource *whole = self->whole;
    Fetch outcome = self->left ? whole->fetch(whole, batch, error) : FETCH_END;
    if (outcome != FETCH_MORE)
        return outcome;
    if (batch->raw.length && batch->first_line >= self->slice->high)
        return FETCH_END;
    if (batch->raw.length && self->slice->low && last_possible_line(batch) < self->slice->low)
        return FETCH_MORE;
    g_autoptr(GError) malformed = NULL;
    if (whole->decode)
        whole->decode(whole, batch, &malformed);
    bool passed_end = batch->rows && batch->lines[batch->rows - 1] + 1 >= self->slice->high;
    keep_slice(self, batch);
    /* A fault beyond the slice is not its own. */
    if (!malformed || !self->left || passed_end)
        return FETCH_MORE;
    g_propagate_error(error, g_steal_pointer(&malformed));
    return FETCH_FAILED;
}

static void free_rows(RowSource *source)
{
    row_source_free(((SlicedRows *)source)->whole);
    g_free(source);
}

static RowSource *open_slice(Feed *feed, const Table *target, GError **error)
{
    SlicedFeed *slice = (SlicedFeed *)feed;
    RowSource *whole = slice->whole->open(slice->whole, target, error);
    if (!whole)
        return NULL;
    feed->decimal_in_doubt = slice->whole->decimal_in_doubt;
    SlicedRows *self = g_new(SlicedRows, 1);
    *self = (SlicedRows){{whole->shape, whole->unit, fetch_slice, NULL, free_rows, whole->one_at_a_time},
                         slice,
                         whole,
                         slice->limit == NO_COUNT ? UINT64_MAX : (uint64_t)slice->limit};
    return &self->source;
}

static Table *propose_table(Feed *feed, const DatabaseDriver *driver, GError **error)
{
    Feed *whole = ((SlicedFeed *)feed)->whole;
    return whole->propose(whole, driver, error);
}

static void free_feed(Feed *feed)
{
    feed_free(((SlicedFeed *)feed)->whole);
    g_free(feed);
}

Feed *sliced_feed_new(Feed *whole, uint64_t low, uint64_t high, int64_t limit)
{
    SlicedFeed *self = g_new(SlicedFeed, 1);
    *self = (SlicedFeed){
        {.propose = propose_table, .open = open_slice, .free = free_feed}, whole, low, high, limit};
    return &self->feed;
}
