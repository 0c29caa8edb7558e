/* Cuts one large input into shards. Ranges of a key, or of the lines of a file, mean the same in a later run,
 * and so can be resumed. A driver's own shards cannot. */
#include "spoolfs/number.h"
#include "transfer/plan.h"

/* Each shard of a file scans the file up to its start, so shards that commit are few and large. */
enum { COMMIT_BYTES = 256 << 20 };

bool unit_cut_by_driver(Worker *worker, Unit *unit, size_t wanted, GError **error)
{
    const Input *input = unit_input(unit);
    Connection *db = worker->reader.db;
    if (unit->inputs->len > 1 || !input->relation.source || piece_is_drained(unit->pieces->pdata[0]))
        return true;
    g_autoptr(Reading) reading = reading_within(db, &input->relation, input->options, error);
    if (!reading || !selection_is_plain_scan(&reading->selection))
        return reading != NULL;
    g_autoptr(GArray) shards = db->driver->plan_shards(db, &reading->selection, wanted, error);
    if (!shards || shards->len < 2)
        return shards != NULL;
    g_ptr_array_set_size(unit->pieces, 0);
    for (guint i = 0; i < shards->len; i++)
        unit_add_piece(unit, input, &g_array_index(shards, Shard, i));
    unit->pieces_resume = false;
    return true;
}

/* The first and the last are open-ended, so no estimate can lose a row. */
static void cut_at(Unit *unit, const char *column, const GArray *bounds)
{
    if (!bounds->len)
        return;
    g_ptr_array_set_size(unit->pieces, 0);
    for (guint i = 0; i <= bounds->len; i++) {
        Shard shard = {.has_low = i > 0, .has_high = i < bounds->len, .column = column};
        shard.low = shard.has_low ? g_array_index(bounds, int64_t, i - 1) : 0;
        shard.high = shard.has_high ? g_array_index(bounds, int64_t, i) : 0;
        unit_add_piece(unit, unit_input(unit), &shard);
    }
}

static void cut_evenly(Unit *unit, const char *column, int64_t least, int64_t most, size_t count)
{
    g_autoptr(GArray) bounds = g_array_new(false, false, sizeof(int64_t));
    uint64_t span = (uint64_t)most - (uint64_t)least;
    uint64_t width = span / count + 1;
    for (uint64_t i = 1; i < count && i <= span / width; i++) {
        int64_t bound = (int64_t)((uint64_t)least + i * width);
        g_array_append_val(bounds, bound);
    }
    cut_at(unit, column, bounds);
}

/* "BOUND,BOUND,... COLUMN" */
char *unit_spell_cuts(const Unit *unit)
{
    if (!unit->pieces_resume)
        return NULL;
    GString *text = g_string_new(NULL);
    const Piece *piece = unit->pieces->pdata[0];
    for (guint i = 1; piece->is_cut && i < unit->pieces->len; i++)
        g_string_append_printf(text, "%s%" G_GINT64_FORMAT, i > 1 ? "," : "",
                               ((Piece *)unit->pieces->pdata[i])->shard.low);
    g_string_append_printf(text, " %s", piece->column ? piece->column : "");
    return g_string_free(text, false);
}

static void cut_as_spelled(Unit *unit, const char *text)
{
    g_autoptr(GArray) bounds = g_array_new(false, false, sizeof(int64_t));
    char *end = (char *)text;
    while (*end && *end != ' ') {
        int64_t bound = g_ascii_strtoll(end + (*end == ','), &end, 10);
        g_array_append_val(bounds, bound);
    }
    cut_at(unit, *end && end[1] ? end + 1 : NULL, bounds);
}

static const Column *integer_key(const Reading *reading)
{
    const Shape *shape = reading->table->shape;
    const Column *key = shape->key && !shape->key[1] ? shape_find(shape, shape->key[0]) : NULL;
    bool fits =
        key && key->type.kind == TYPE_INTEGER && !key->type.array && (key->not_null || key->null_is_numbered);
    return fits && selection_is_plain_scan(&reading->selection) ? key : NULL;
}

bool value_to_integer(const Value *value, int64_t *integer)
{
    *integer = value->integer;
    return value->kind == VALUE_INTEGER ||
           (value->kind == VALUE_NUMBER && integer_parse(value->bytes, value->length, integer));
}

/* The least or the greatest key. */
typedef struct {
    RowSink sink;
    bool is_integer;
    int64_t key;
} Edge;

static bool keep_edge(RowSink *sink, Batch *batch, G_GNUC_UNUSED GError **error)
{
    Edge *edge = (Edge *)sink;
    edge->is_integer = value_to_integer(batch_row(batch, 0), &edge->key);
    return true;
}

static bool read_edge(Connection *db, const Table *table, const Column *key, bool descending, Edge *edge,
                      GError **error)
{
    g_autoptr(Shape) shape = shape_new();
    shape_add_copy(shape, key);
    Selection selection = {table, NULL, table->shape, shape, NULL, &(SortKey){key->name, descending}, 1, 1};
    g_autoptr(RowSource) rows = db->driver->read(db, &selection, NULL, error);
    *edge = (Edge){{.write = keep_edge}};
    Pump pump = {rows, {NULL}, &edge->sink, 0, db->cancel};
    return rows && pump_run(&pump, error);
}

static bool cut_table(Worker *worker, Unit *unit, size_t count, GError **error)
{
    const Input *input = unit_input(unit);
    Connection *db = worker->reader.db;
    g_autoptr(Reading) reading = reading_within(db, &input->relation, input->options, error);
    const Column *key = reading ? integer_key(reading) : NULL;
    Edge least = {0}, most = {0};
    if (!reading || (key && !(read_edge(db, reading->table, key, false, &least, error) &&
                              read_edge(db, reading->table, key, true, &most, error))))
        return false;
    if (!key || !least.is_integer || !most.is_integer)
        return unit_cut_by_driver(worker, unit, count, error);
    cut_evenly(unit, key->name, least.key, most.key, count);
    return true;
}

bool unit_cut_for_commits(Worker *worker, Unit *unit, GError **error)
{
    const Transfer *transfer = worker->transfer;
    const Options *options = transfer->options;
    const Input *input = unit_input(unit);
    const Mark *earlier = progress_find(unit, MARK_BEGUN, 0);
    size_t count = shards_for(input->estimated_bytes, options);
    if (options->shards == NO_COUNT)
        count = MIN(count, MAX(transfer->dealer ? transfer->dealer->width : crew_wanted(transfer),
                               input->estimated_bytes / COMMIT_BYTES + 1));
    unit->pieces_resume = !earlier || earlier->detail;
    if (earlier && earlier->detail)
        cut_as_spelled(unit, earlier->detail);
    if (earlier && !earlier->detail && options->mode == MODE_APPEND && !unit_is_new(unit))
        return fail(error, ERROR_DATA,
                    "the interrupted run appended shards that were not ranges of a key, so it cannot be "
                    "resumed; remove its rows, and run the job without resume=yes");
    if ((earlier && earlier->detail) || unit->inputs->len > 1 || input->options->limit != NO_COUNT ||
        input->is_range || piece_is_drained(unit->pieces->pdata[0]))
        return true;
    if (input->path)
        cut_evenly(unit, NULL, 1, (int64_t)input->estimated_rows + 1, count);
    bool done = input->path || count == 1 || cut_table(worker, unit, count, error);
    unit->pieces_resume &= !earlier;
    return done;
}
