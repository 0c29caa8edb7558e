/* A cursor's mark is three words: the job's terms; the rows at the mark, where loading them again would show;
 * and a letter for the kind of value, followed by the highest value that the column had in the source. Only
 * the source compares that, since the target may order values differently. */
#include "copy/unseen_feed.h"
#include "core/names.h"
#include "transfer/increment.h"

enum { TERMS, REMEMBERED, HIGHEST, WORDS };

typedef struct {
    RowSink sink;
    char *word;
} Highest;

static bool keep_highest(RowSink *sink, Batch *batch, GError **error)
{
    const Value *value = batch->values;
    g_autofree char *text = value_to_string(value);
    ((Highest *)sink)->word = g_strconcat(value->kind == VALUE_INTEGER ? "i"
                                          : value->kind == VALUE_REAL  ? "r"
                                                                       : "t",
                                          text, NULL);
    return value->kind != VALUE_BLOB ||
           fail(error, ERROR_DATA,
                "cursor= names a column that holds bytes; name one of numbers, times or text");
}

/* The value points into the word. */
static Value parse_highest(const char *word)
{
    return *word == 'i'   ? value_scalar(VALUE_INTEGER, g_ascii_strtoll(word + 1, NULL, 10))
           : *word == 'r' ? value_real(g_ascii_strtod(word + 1, NULL))
                          : value_slice(VALUE_TEXT, word + 1, strlen(word + 1));
}

/* False for a mark that other terms made. */
static bool take_floor(Increment *increment, const char *terms)
{
    g_auto(GStrv) words = g_strsplit(increment->stored ? increment->stored : "", " ", WORDS);
    if (g_strv_length(words) < WORDS || strcmp(words[TERMS], terms) != 0 || !*words[HIGHEST])
        return false;
    increment->floor_text = g_strdup(words[HIGHEST]);
    increment->floor = (Floor){increment->floor_column, parse_highest(increment->floor_text)};
    increment->remembered = *words[REMEMBERED] ? g_strdup(words[REMEMBERED]) : NULL;
    return true;
}

/* The word stays NULL if no row is at or past the floor. */
static bool find_highest(Connection *db, const Reading *reading, const Column *column, const Floor *floor,
                         char **word, GError **error)
{
    g_autoptr(Shape) shape = shape_new();
    shape_add_copy(shape, column);
    Selection selection = reading->selection;
    selection.shape = shape;
    selection.order = &(SortKey){column->name, true};
    selection.order_count = 1;
    selection.limit = 1;
    selection.floor = (Floor){column->name, floor->value};
    g_autoptr(RowSource) rows = db->driver->read(db, &selection, NULL, error);
    Highest highest = {{.write = keep_highest}};
    bool done = rows && pump_run(&(Pump){rows, {NULL}, &highest.sink, 0, db->cancel}, error);
    *word = highest.word;
    return done;
}

static char *remember_highest(Connection *db, const Reading *reading, const Floor *floor, GError **error)
{
    Selection selection = reading->selection;
    selection.floor = *floor;
    g_autoptr(RowSource) rows = db->driver->read(db, &selection, NULL, error);
    return rows ? rows_remember(rows, db->cancel, error) : NULL;
}

static bool make_mark(Connection *db, const Reading *reading, const Column *column, bool remembers,
                      const char *terms, Increment *increment, GError **error)
{
    g_autofree char *highest = NULL;
    if (!find_highest(db, reading, column, &increment->floor, &highest, error))
        return false;
    if (!highest)
        return true;
    g_autofree char *rows =
        remembers ? remember_highest(db, reading, &(Floor){column->name, parse_highest(highest)}, error)
                  : g_strdup("");
    increment->next = rows ? g_strjoin(" ", terms, rows, highest, NULL) : NULL;
    return rows != NULL;
}

static bool appends(const Transfer *transfer, const Unit *unit, const Reading *reading)
{
    const Table *table = unit->existing ? unit->existing : reading->table;
    return terms_mode_under_cursor(transfer, table, reading->shape) == MODE_APPEND;
}

bool cursor_plan(Worker *worker, Unit *unit, const char *terms, GError **error)
{
    const Transfer *transfer = worker->transfer;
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
    bool could_repeat = transfer->strategy || appends(transfer, unit, reading);
    if (could_repeat && !shape_find(reading->shape, column->name))
        return fail(error, ERROR_DATA,
                    "without a key, or with a strategy, cursor= must name a column that is copied");
    increment->floor_column = g_strdup(column->name);
    if (take_floor(increment, terms))
        transfer_log(transfer, unit->label, "reading the rows with %s >= %s", column->name,
                     increment->floor_text + 1);
    else if (increment->stored && could_repeat)
        return fail(
            error, ERROR_DATA,
            "the job's keys have changed, and to start over would load its rows twice; undo the change, "
            "empty the table, or give the job another name and a where= for the rows that are new");
    else
        transfer_log(transfer, unit->label, "reading every row, because %s",
                     increment->stored ? "the job's keys have changed"
                                       : "the target has no rows from this job yet");
    /* A bad row that came again would replace its correction in the error table, and a step may have undone
     * the key. */
    bool remembers = could_repeat || transfer->options->errors_to || transfer->recipe;
    input->floor = increment->floor;
    input->remembered = remembers ? increment->remembered : NULL;
    return make_mark(worker->reader.db, reading, column, remembers, terms, increment, error);
}
