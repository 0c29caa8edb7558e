#include "mount/draft.h"

/* In order, and never touching. */
typedef struct {
    uint64_t start;
    uint64_t end;
} Range;

Ranges *ranges_new(void)
{
    return g_array_new(false, false, sizeof(Range));
}

void ranges_add(Ranges *ranges, uint64_t start, uint64_t end)
{
    Range added = {start, end};
    guint after = ranges->len;
    while (after && g_array_index(ranges, Range, after - 1).start > end)
        after--;
    guint first = after;
    for (; first && g_array_index(ranges, Range, first - 1).end >= start; first--) {
        const Range *touched = &g_array_index(ranges, Range, first - 1);
        added = (Range){MIN(added.start, touched->start), MAX(added.end, touched->end)};
    }
    g_array_remove_range(ranges, first, after - first);
    g_array_insert_val(ranges, first, added);
}

void ranges_cut(Ranges *ranges, uint64_t length)
{
    while (ranges->len && g_array_index(ranges, Range, ranges->len - 1).start >= length)
        g_array_set_size(ranges, ranges->len - 1);
    if (ranges->len) {
        Range *last = &g_array_index(ranges, Range, ranges->len - 1);
        last->end = MIN(last->end, length);
    }
}

bool ranges_hold(const Ranges *ranges, uint64_t offset)
{
    for (guint i = 0; i < ranges->len; i++)
        if (offset < g_array_index(ranges, Range, i).end)
            return offset >= g_array_index(ranges, Range, i).start;
    return false;
}

uint64_t ranges_solid_length(const Ranges *ranges)
{
    return ranges->len && g_array_index(ranges, Range, 0).start == 0 ? g_array_index(ranges, Range, 0).end
                                                                     : 0;
}

bool ranges_check_solid(const Ranges *ranges, uint64_t length, GError **error)
{
    uint64_t solid = ranges_solid_length(ranges);
    return solid == length || fail(error, ERROR_DATA,
                                   "the file has a gap at byte %" G_GUINT64_FORMAT
                                   ", which was never written; write the whole file "
                                   "from its start (with rsync, use --whole-file)",
                                   solid);
}
