/* A cursor's mark is the job's terms, a space, a letter for the kind of value, and the highest value that its
 * column had in the source. Only the source compares it, since the target may order values differently. */
#include "core/names.h"
#include "transfer/increment.h"

typedef struct {
    RowSink sink;
    const char *terms;
    char *mark;
} Highest;

static bool keep_highest(RowSink *sink, Batch *batch, GError **error)
{
    Highest *self = (Highest *)sink;
    const Value *value = batch->values;
    g_autofree char *text = value_to_string(value);
    self->mark = g_strdup_printf("%s %c%s", self->terms,
                                 value->kind == VALUE_INTEGER ? 'i'
                                 : value->kind == VALUE_REAL  ? 'r'
                                                              : 't',
                                 text);
    return value->kind != VALUE_BLOB ||
           fail(error, ERROR_DATA,
                "cursor= names a column that holds bytes; name one of numbers, times or text");
}

/* False for a mark that other terms made. */
static bool take_floor(Increment *increment, const char *terms)
{
    const char *mark = increment->stored;
    if (!mark || !g_str_has_prefix(mark, terms) || strlen(mark) < strlen(terms) + 2)
        return false;
    const char *text = mark + strlen(terms) + 2;
    increment->floor_text = memcpy(g_malloc0(strlen(text) + 1 + BUFFER_SLACK), text, strlen(text));
    increment->floor =
        (Floor){increment->floor_column,
                text[-1] == 'i'   ? value_scalar(VALUE_INTEGER, g_ascii_strtoll(text, NULL, 10))
                : text[-1] == 'r' ? value_real(g_ascii_strtod(text, NULL))
                                  : value_slice(VALUE_TEXT, increment->floor_text, strlen(text))};
    return true;
}

/* It comes before the rows, since a query has no snapshot to share with them. */
static bool find_highest(Worker *worker, const Reading *reading, const Column *column, Increment *increment,
                         const char *terms, GError **error)
{
    Connection *db = worker->reader.db;
    g_autoptr(Shape) shape = shape_new();
    shape_add_copy(shape, column);
    Selection selection = reading->selection;
    selection.shape = shape;
    selection.order = &(SortKey){column->name, true};
    selection.order_count = 1;
    selection.limit = 1;
    selection.floor = (Floor){column->name, increment->floor.value};
    g_autoptr(RowSource) rows = db->driver->read(db, &selection, NULL, error);
    Highest highest = {{.write = keep_highest}, terms};
    Pump pump = {rows, {NULL}, &highest.sink, 0, db->cancel};
    bool done = rows && pump_run(&pump, error);
    increment->next = highest.mark;
    return done;
}

bool cursor_plan(Worker *worker, Unit *unit, const char *terms, GError **error)
{
    Increment *increment = unit->increment;
    Input *input = unit_input(unit);
    g_autoptr(Reading) reading = reading_within(worker->reader.db, &input->relation, input->options, error);
    if (!reading)
        return false;
    const Column *column = name_match(input->options->cursor, reading->table->shape);
    if (!column) {
        g_autofree char *names = shape_list_names(reading->table->shape);
        return fail(error, ERROR_DATA,
                    "cursor= names \"%s\", and there is no such column; the columns are %s",
                    input->options->cursor, names);
    }
    increment->floor_column = g_strdup(column->name);
    if (take_floor(increment, terms))
        transfer_log(worker->transfer, unit->label, "reading the rows with %s >= %s", column->name,
                     increment->floor_text);
    else
        transfer_log(worker->transfer, unit->label, "reading every row, because %s",
                     increment->stored ? "the job's keys have changed"
                                       : "the target has no rows from this job yet");
    input->floor = increment->floor;
    return find_highest(worker, reading, column, increment, terms, error);
}
