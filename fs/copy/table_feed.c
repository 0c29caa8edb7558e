/* Rows pass from table to table as typed batches, and are never spelled as text in between. */
#include "copy/batch_spool.h"
#include "copy/feed.h"
#include "copy/pump.h"
#include "copy/reading.h"
#include "format/ddl/definition.h"
#include "steps/infer.h"

typedef struct {
    Feed feed;
    const Options *options;
    SpoolFolder *spools;
    Cancel *cancel;
    Notes *notes;
    Reading *reading;
    const Shard *shard;
    Table *definition; /* taken before the connection goes back */
    Spool *spool;      /* once drained */
} TableFeed;

static void keep_selected(Table *table, const Shape *selected)
{
    Shape *shape = shape_new();
    for (size_t i = 0; i < selected->count; i++)
        shape_add_copy(shape, shape_find(table->shape, selected->columns[i].name));
    bool has_key = table->shape->key != NULL;
    for (size_t i = 0; has_key && table->shape->key[i]; i++)
        has_key = shape_find(shape, table->shape->key[i]) != NULL;
    if (has_key) {
        shape->key = g_strdupv(table->shape->key);
    } else {
        g_ptr_array_set_size(table->constraints, 0);
        g_clear_pointer(&table->traits, g_strfreev);
    }
    shape_free(table->shape);
    table->shape = shape;
}

static Table *define_copy(const Reading *reading, GError **error)
{
    Connection *db = reading->dbs[0];
    Table *table;
    if (reading->selection.table) {
        table = db->driver->define(db, &reading->table->name, error);
        if (!table)
            return NULL;
    } else {
        table = table_new(NULL, NULL);
        table->dialect = g_strdup(db->driver->name);
        for (size_t i = 0; i < reading->shape->count; i++) {
            Column *column = shape_add_copy(table->shape, &reading->shape->columns[i]);
            /* A query's own types may not exist where it is going. */
            if (column->type.kind != TYPE_OTHER)
                g_clear_pointer(&column->type_name, g_free);
        }
    }
    definition_keep_columns(table);
    keep_selected(table, reading->shape);
    table->kind = TABLE_PLAIN;
    return table;
}

Table *relation_define_copy(const Relation *relation, const Options *options, Cancel *cancel, GError **error)
{
    g_autoptr(Reading) reading = reading_begin(relation, options, false, cancel, NULL, error);
    return reading ? define_copy(reading, error) : NULL;
}

static RowSource *open_rows(Feed *feed, G_GNUC_UNUSED const Table *target, GError **error)
{
    TableFeed *self = (TableFeed *)feed;
    if (!feed->db)
        return batch_spool_source_new(self->spool, self->reading->shape);
    return feed->db->driver->read(feed->db, &self->reading->selection, self->shard, error);
}

static bool pump_rows(TableFeed *self, RowStep *step, RowSink *sink, GError **error)
{
    g_autoptr(RowSource) rows = open_rows(&self->feed, NULL, error);
    Pump pump = {rows, {step}, sink, pump_usual_helpers(), self->cancel};
    return rows && pump_run(&pump, error);
}

static bool drain_rows(Feed *feed, GError **error)
{
    TableFeed *self = (TableFeed *)feed;
    if (!(self->definition = define_copy(self->reading, error)) ||
        !(self->spool = spool_new(self->spools, error)))
        return false;
    g_autoptr(RowSink) sink = batch_spool_sink_new(self->spool);
    if (!pump_rows(self, NULL, sink, error))
        return false;
    feed->db = NULL;
    reading_end(self->reading);
    return true;
}

static bool has_untyped_column(const Shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        if (shape->columns[i].type.kind == TYPE_ANY)
            return true;
    return false;
}

static Table *propose_table(Feed *feed, const DatabaseDriver *driver, GError **error)
{
    TableFeed *self = (TableFeed *)feed;
    g_autoptr(Table) table =
        feed->db ? define_copy(self->reading, error) : g_steal_pointer(&self->definition);
    if (!table || driver->has_untyped_columns || !has_untyped_column(table->shape))
        return g_steal_pointer(&table);
    g_autoptr(RowStep) infer = infer_step_new(table->shape, driver, self->options, false, self->notes);
    /* A query may give other rows the second time. */
    if (feed->db && !drain_rows(feed, error))
        return NULL;
    return pump_rows(self, infer, NULL, error) ? g_steal_pointer(&table) : NULL;
}

static void free_feed(Feed *feed)
{
    TableFeed *self = (TableFeed *)feed;
    reading_free(self->reading);
    table_free(self->definition);
    spool_free(self->spool);
    g_free(self);
}

Feed *table_feed_of(Reading *reading, const Shard *shard, const Options *options, SpoolFolder *spools,
                    Cancel *cancel, Notes *notes)
{
    TableFeed *self = g_new(TableFeed, 1);
    Feed feed = {reading->dbs[0], drain_rows, propose_table, open_rows, false, free_feed, reading->shape};
    *self = (TableFeed){feed, options, spools, cancel, notes, reading, shard};
    return &self->feed;
}

Feed *table_feed_new(const Relation *relation, const Options *options, SpoolFolder *spools, Cancel *cancel,
                     Notes *notes, GError **error)
{
    Reading *reading = reading_begin(relation, options, false, cancel, notes, error);
    return reading ? table_feed_of(reading, NULL, options, spools, cancel, notes) : NULL;
}
