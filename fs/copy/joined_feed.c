#include "copy/feed.h"
#include "copy/pump.h"
#include "core/names.h"
#include "steps/infer.h"

typedef struct {
    Feed feed;
    GPtrArray *feeds;
    const GPtrArray *names;
    const Shape *order;
    const Options *options;
    Cancel *cancel;
    Notes *notes;
} JoinedFeed;

typedef struct {
    RowSource source;
    JoinedFeed *owner;
    const Table *target;
    Shape *shape; /* every column that any part has */
    guint next;
    RowSource *part;
    const Column **places; /* of the part's columns, in the shape */
    Batch *batch;          /* in the part's own order; it owns the bytes until the next fetch */
    char unit[512];
    uint64_t line_base, last_id;
} JoinedRows;

/* Sets nothing for an empty file, which has no columns to disagree about. */
static bool open_part(JoinedRows *self, guint index, GError **error)
{
    Feed *feed = self->owner->feeds->pdata[index];
    g_autoptr(GError) cause = NULL;
    self->part = feed->open(feed, self->target, &cause);
    self->owner->feed.decimal_in_doubt |= feed->decimal_in_doubt;
    if (self->part || error_code(cause) == ENODATA)
        return true;
    g_propagate_prefixed_error(error, g_steal_pointer(&cause),
                               "%s: ", (const char *)self->owner->names->pdata[index]);
    return false;
}

static bool add_columns(JoinedRows *self, const Shape *shape, const char *name, GError **error)
{
    g_autofree const Column **matches = names_match(shape, self->shape);
    bool same = names_count_matches(shape, self->shape) == shape->count && shape->count == self->shape->count;
    FileType type;
    size_t stem;
    /* Where rows name their own columns, a missing one is NULL. */
    if (self->shape->count && !same && !(file_type_of(name, &type, &stem) && type.format->find_columns)) {
        g_autofree char *its = shape_list_names(shape);
        g_autofree char *others = shape_list_names(self->shape);
        return fail(error, ERROR_DATA,
                    "%s has the columns %s, and those before it have %s; copy it on its own", name, its,
                    others);
    }
    for (size_t i = 0; i < shape->count; i++) {
        const Type *own = &shape->columns[i].type;
        const Type *first = matches[i] ? &matches[i]->type : own;
        if (self->owner->feed.shape && own->kind != TYPE_ANY && first->kind != TYPE_ANY &&
            (own->kind != first->kind || own->array != first->array))
            return fail(error, ERROR_DATA,
                        "column \"%s\" has another type in %s than in those before it; copy it on its own, "
                        "or cast it in a query",
                        shape->columns[i].name, name);
    }
    for (size_t i = 0; i < shape->count; i++)
        if (!matches[i])
            shape_add_copy(self->shape, &shape->columns[i]);
    return true;
}

static bool gather_columns(JoinedRows *self, GError **error)
{
    for (guint i = 0; i < self->owner->feeds->len; i++) {
        const Feed *feed = self->owner->feeds->pdata[i];
        if (!feed->shape && !open_part(self, i, error))
            return false;
        g_autoptr(RowSource) part = g_steal_pointer(&self->part);
        const Shape *shape = part ? part->shape : feed->shape;
        if (shape && !add_columns(self, shape, self->owner->names->pdata[i], error))
            return false;
    }
    return self->shape->count || fail(error, ENODATA, "the files are empty");
}

static void end_part(JoinedRows *self)
{
    g_clear_pointer(&self->part, row_source_free);
    g_clear_pointer(&self->places, g_free);
    g_clear_pointer(&self->batch, batch_free);
}

static bool begin_next_part(JoinedRows *self, GError **error)
{
    const char *name = self->owner->names->pdata[self->next];
    if (!open_part(self, self->next++, error))
        return false;
    if (self->part) {
        self->places = names_match(self->part->shape, self->shape);
        self->line_base = self->last_id;
        self->batch = batch_new(self->part->shape->count);
        g_snprintf(self->unit, sizeof self->unit, "%s: %s", name, self->part->unit);
    }
    return true;
}

static void hand_over(JoinedRows *self, Batch *batch)
{
    Batch *own = self->batch;
    const char *name = self->owner->names->pdata[self->next - 1];
    batch->line_base = self->line_base;
    for (size_t r = 0; r < own->rows; r++) {
        Value *row = batch_next_row(batch);
        memset(row, 0, batch->width * sizeof *row);
        for (size_t i = 0; i < own->width; i++)
            if (self->places[i])
                row[self->places[i] - self->shape->columns] = batch_row(own, r)[i];
        batch_keep_row(batch, own->lines[r]);
        self->last_id = self->line_base + own->lines[r];
    }
    while (own->rejects->len) {
        Reject *reject = g_ptr_array_steal_index_fast(own->rejects, 0);
        g_autofree char *reason = reject->reason;
        reject->reason = g_strconcat(name, ": ", reason, NULL);
        g_ptr_array_add(batch->rejects, reject);
    }
}

static Fetch fetch_joined(RowSource *source, Batch *batch, GError **error)
{
    JoinedRows *self = (JoinedRows *)source;
    for (;; end_part(self)) {
        if (!self->part && self->next == self->owner->feeds->len)
            return FETCH_END;
        if (!self->part && !begin_next_part(self, error))
            return FETCH_FAILED;
        if (!self->part)
            continue;
        batch_reset(self->batch);
        self->batch->tolerant = batch->tolerant;
        Fetch outcome = self->part->fetch(self->part, self->batch, error);
        if (outcome == FETCH_END)
            continue;
        if (outcome == FETCH_FAILED ||
            (self->part->decode && !self->part->decode(self->part, self->batch, error))) {
            g_prefix_error(error, "%s: ", (const char *)self->owner->names->pdata[self->next - 1]);
            return FETCH_FAILED;
        }
        hand_over(self, batch);
        return FETCH_MORE;
    }
}

static void free_rows(RowSource *source)
{
    JoinedRows *self = (JoinedRows *)source;
    end_part(self);
    shape_free(self->shape);
    g_free(self);
}

static RowSource *open_joined(Feed *feed, const Table *target, GError **error)
{
    JoinedRows *self = g_new(JoinedRows, 1);
    JoinedFeed *owner = (JoinedFeed *)feed;
    *self = (JoinedRows){.owner = owner,
                         .target = target,
                         .shape = owner->order ? shape_copy(owner->order) : shape_new(),
                         .unit = "row"};
    self->source = (RowSource){self->shape, self->unit, fetch_joined, NULL, free_rows, true};
    g_autoptr(RowSource) rows = &self->source;
    return gather_columns(self, error) ? g_steal_pointer(&rows) : NULL;
}

static Table *propose_table(Feed *feed, const DatabaseDriver *driver, GError **error)
{
    JoinedFeed *self = (JoinedFeed *)feed;
    Feed *first = self->feeds->pdata[0];
    if (feed->shape)
        return first->propose(first, driver, error);
    g_autoptr(RowSource) rows = open_joined(feed, NULL, error);
    if (!rows)
        return NULL;
    g_autoptr(Table) table = table_new(NULL, NULL);
    for (size_t i = 0; i < rows->shape->count; i++)
        shape_add(table->shape, rows->shape->columns[i].name, type_of(TYPE_ANY));
    names_make_usable(table->shape, driver->names_ignore_case, self->notes);
    g_autoptr(RowStep) infer =
        infer_step_new(table->shape, driver, self->options, feed->decimal_in_doubt, self->notes);
    Pump pump = {rows, {infer}, NULL, 0, self->cancel, self->options->max_errors};
    return pump_run(&pump, error) ? g_steal_pointer(&table) : NULL;
}

static bool drain_all(Feed *feed, GError **error)
{
    const GPtrArray *feeds = ((JoinedFeed *)feed)->feeds;
    for (guint i = 0; i < feeds->len; i++) {
        Feed *part = feeds->pdata[i];
        if (part->db && !part->drain(part, error))
            return false;
    }
    feed->db = NULL;
    return true;
}

static void free_feed(Feed *feed)
{
    g_ptr_array_unref(((JoinedFeed *)feed)->feeds);
    g_free(feed);
}

Feed *joined_feed_new(GPtrArray *feeds, const GPtrArray *names, const Shape *order, const Options *options,
                      Cancel *cancel, Notes *notes)
{
    const Feed *first = feeds->pdata[0];
    JoinedFeed *self = g_new(JoinedFeed, 1);
    *self = (JoinedFeed){{first->db, drain_all, propose_table, open_joined, false, free_feed, first->shape},
                         feeds,
                         names,
                         order,
                         options,
                         cancel,
                         notes};
    return &self->feed;
}
