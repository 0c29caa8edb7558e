/* range:LOW..HIGH, whose rows come from nowhere. */
#include "copy/feed.h"
#include "spoolfs/number.h"

/* Steps make the rows many times as wide. */
enum { RANGE_BATCH_ROWS = 4096 };

typedef struct {
    Feed feed;
    Range range;
    Shape *shape;
} RangeFeed;

typedef struct {
    RowSource source;
    Range range;
    uint64_t given;
} RangeRows;

bool range_parse(const char *text, Range *range, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(text, "..", -1);
    int64_t last;
    if (g_strv_length(ends) != 2 ||
        !g_ascii_string_to_signed(ends[0], 10, -INT64_MAX, INT64_MAX, &range->first, NULL) ||
        !g_ascii_string_to_signed(ends[1], 10, INT64_MIN, INT64_MAX, &last, NULL))
        return fail(error, ERROR_DATA, "write a range as " RANGE_PREFIX "1..1000");
    range->count = last < range->first ? 0 : (uint64_t)last - (uint64_t)range->first + 1;
    return true;
}

Shape *range_shape_new(void)
{
    Shape *shape = shape_new();
    shape_add(shape, "n", type_of(TYPE_INTEGER));
    shape->key = g_strsplit("n", " ", 1);
    return shape;
}

static Range slice(Range range, uint64_t offset, uint64_t limit)
{
    offset = MIN(offset, range.count);
    return (Range){(int64_t)((uint64_t)range.first + offset), MIN(range.count - offset, limit)};
}

static Range narrow(Range range, const Narrowing *narrowing)
{
    for (guint i = 0; i < narrowing->matches->len; i++) {
        const Value *wanted = &((Match *)narrowing->matches->pdata[i])->value;
        Decimal decimal;
        int64_t n = 0;
        bool is_within = decimal_parse(wanted->bytes, wanted->length, &decimal) &&
                         decimal_to_integer(&decimal, &n) && n >= range.first;
        range = slice(range, is_within ? (uint64_t)n - (uint64_t)range.first : UINT64_MAX, 1);
    }
    return slice(range, (uint64_t)narrowing->offset, (uint64_t)narrowing->limit);
}

static Fetch fetch_numbers(RowSource *source, Batch *batch, G_GNUC_UNUSED GError **error)
{
    RangeRows *self = (RangeRows *)source;
    while (self->given < self->range.count && batch->rows < RANGE_BATCH_ROWS) {
        *batch_next_row(batch) =
            value_scalar(VALUE_INTEGER, (int64_t)((uint64_t)self->range.first + self->given));
        batch_keep_row(batch, ++self->given);
    }
    return batch->rows ? FETCH_MORE : FETCH_END;
}

static void free_rows(RowSource *source)
{
    g_free(source);
}

static RowSource *open_range(Feed *feed, G_GNUC_UNUSED const Table *target, G_GNUC_UNUSED GError **error)
{
    RangeRows rows = {{feed->shape, "row", fetch_numbers, NULL, free_rows}, ((RangeFeed *)feed)->range};
    return g_memdup2(&rows, sizeof rows);
}

static void free_feed(Feed *feed)
{
    shape_free(((RangeFeed *)feed)->shape);
    g_free(feed);
}

Feed *range_feed_new(Range range, const Narrowing *narrowing)
{
    Shape *shape = range_shape_new();
    RangeFeed self = {
        {.open = open_range, .free = free_feed, .shape = shape}, narrow(range, narrowing), shape};
    return g_memdup2(&self, sizeof self);
}
