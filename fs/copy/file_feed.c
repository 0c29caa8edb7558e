#include "copy/feed.h"
#include "copy/pump.h"
#include "core/names.h"
#include "steps/infer.h"

typedef struct {
    Feed feed;
    FileFeedPlan plan;
    ReadPlan reading;
    Shape *named;
    ByteSource *text;
} FileFeed;

void feed_free(Feed *feed)
{
    if (feed)
        feed->free(feed);
}

static ByteSource *reopen(FileFeed *self)
{
    byte_source_free(self->text);
    self->text = file_open_text(rereadable_open(self->plan.bytes), self->plan.type, self->plan.options);
    return self->text;
}

static RowSource *open_rows(Feed *feed, const Table *target, GError **error)
{
    FileFeed *self = (FileFeed *)feed;
    const Format *format = self->plan.type.format;
    bool in_part = self->plan.growing && target;
    self->reading = (ReadPlan){self->plan.options,   target ? target->shape : NULL,
                               self->named,          in_part,
                               self->plan.appending, self->plan.notes};
    if (format->find_columns && !self->named) {
        self->reading.named = self->named =
            format->find_columns(reopen(self), &self->reading, in_part ? 1 : UINT64_MAX, error);
        if (!self->named)
            return NULL;
    }
    FileReader *reader = format->open_reader(format, reopen(self), &self->reading, error);
    feed->decimal_in_doubt = reader && reader->decimal_in_doubt;
    return reader ? &reader->source : NULL;
}

/* The origin's definition, if it still has the file's columns. Those of a file without a header may be in
 * another order, or missing. */
static Table *define_like_origin(const FileFeed *self, const Shape *named)
{
    const FileFeedPlan *plan = &self->plan;
    g_autoptr(Table) table = plan->define_origin ? plan->define_origin(plan->context, plan->cancel) : NULL;
    if (!table || names_count_matches(named, table->shape) < named->count ||
        (!plan->type.format->find_columns && named->count != table->shape->count))
        return NULL;
    return g_steal_pointer(&table);
}

/* Gives types to the table's untyped columns, from every row. */
static bool infer_types(FileFeed *self, RowSource *rows, Table *table, const DatabaseDriver *driver,
                        GError **error)
{
    g_autoptr(Shape) inferred = shape_new();
    g_autofree const Column **matches = names_match(rows->shape, table->shape);
    bool any = false;
    for (size_t i = 0; i < rows->shape->count; i++) {
        shape_add_copy(inferred, matches[i] ? matches[i] : &table->shape->columns[i]);
        any |= inferred->columns[i].type.kind == TYPE_ANY;
    }
    if (!any)
        return true;
    const FileFeedPlan *plan = &self->plan;
    g_autoptr(RowStep) infer =
        infer_step_new(inferred, driver, plan->options, self->feed.decimal_in_doubt, plan->notes);
    Pump pump = {rows, {infer}, NULL, pump_usual_helpers(), plan->cancel, plan->options->max_errors};
    if (!pump_run(&pump, error))
        return false;
    for (size_t i = 0; i < inferred->count; i++)
        shape_find(table->shape, inferred->columns[i].name)->type = inferred->columns[i].type;
    return true;
}

static Table *propose_table(Feed *feed, const DatabaseDriver *driver, GError **error)
{
    FileFeed *self = (FileFeed *)feed;
    g_clear_pointer(&self->named, shape_free);
    g_autoptr(RowSource) rows = open_rows(feed, NULL, error);
    if (!rows)
        return NULL;
    g_autoptr(Table) table = define_like_origin(self, rows->shape);
    if (table && driver->has_untyped_columns)
        return g_steal_pointer(&table);
    if (!table) {
        table = table_new(NULL, NULL);
        for (size_t i = 0; i < rows->shape->count; i++)
            shape_add(table->shape, rows->shape->columns[i].name, type_of(TYPE_ANY));
        names_make_usable(table->shape, driver->names_ignore_case, self->plan.notes);
    }
    /* It is about to be refused, and the rows need not be read for that. */
    if (table->shape->count > driver->max_columns)
        return g_steal_pointer(&table);
    return infer_types(self, rows, table, driver, error) ? g_steal_pointer(&table) : NULL;
}

static void free_feed(Feed *feed)
{
    FileFeed *self = (FileFeed *)feed;
    byte_source_free(self->text);
    shape_free(self->named);
    g_free(self);
}

Feed *file_feed_new(const FileFeedPlan *plan)
{
    FileFeed *self = g_new(FileFeed, 1);
    *self = (FileFeed){{.propose = propose_table, .open = open_rows, .free = free_feed}, *plan};
    return &self->feed;
}
