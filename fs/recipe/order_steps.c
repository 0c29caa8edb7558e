/* sort and distinct. */
#include "recipe/step.h"
#include "recipe/workbench.h"
#include "spoolfs/number.h"
#include "steps/order_key.h"

typedef struct {
    Flow *flow;
    Workbench *bench;
    sqlite3_stmt *statement;
    Buffer entry;
    NumberSpelling numbers;
    Batch *out;
    uint64_t given;
    bool has_ended;
} Ordering;

static void ordering_free(void *pointer)
{
    Ordering *self = pointer;
    workbench_free(self->bench);
    buffer_clear(&self->entry);
    g_free(self);
}

static Ordering *ordering_new(Flow *flow, GError **error)
{
    Ordering *self = flow->state =
        g_memdup2(&(Ordering){flow, workbench_new(flow->recipe, error)}, sizeof *self);
    return self->bench ? self : NULL;
}

/* Zeros in front make a code of a number, but do not change its place among the others. */
static Value interpret_field(Ordering *self, Value field)
{
    Batch *batch = self->flow->input.batch;
    const char *ignored;
    Decimal decimal;
    Value number = field;
    if (field.kind == VALUE_FIELD &&
        (self->numbers.plain || number_read(&self->numbers, batch, 0, &number, &ignored)) &&
        decimal_parse(number.bytes, number.length, &decimal) && (decimal.has_point || !decimal.has_exponent))
        return value_slice(VALUE_NUMBER, number.bytes, number.length);
    field_read_time(self->flow->recipe->options, batch, &field);
    return field;
}

/* An entry sorts as bytes: the keys, the row's number for ties, the row, and the length of the row. */
static bool make_entry(void *context, GError **error)
{
    Ordering *self = context;
    const Operation *operation = self->flow->operation;
    const bool *descends = operation->data;
    const Value *row =
        upstream_next(&self->flow->input, self->out, self->flow->recipe->options->max_errors, error);
    if (!row)
        return false;
    Buffer *entry = &self->entry;
    entry->length = 0;
    for (size_t i = 0; i < operation->reads->len; i++) {
        size_t start = entry->length;
        Value value = interpret_field(self, *operation_input(operation, row, i));
        order_key_append(entry, &value, &operation->read->columns[i]);
        for (size_t at = start; descends[i] && at < entry->length; at++)
            entry->data[at] = (char)~entry->data[at];
    }
    uint64_t place = (uint64_t)self->flow->rows++;
    buffer_append(entry, &(uint64_t){GUINT64_TO_BE(place)}, sizeof(uint64_t));
    size_t start = entry->length;
    slots_pack(entry, row, operation->visible);
    buffer_append(entry, &(size_t){entry->length - start}, sizeof(size_t));
    return true;
}

/* As text, for which SQLite's sorter has a faster comparison. */
static void give_entry(void *context, sqlite3_context *result, G_GNUC_UNUSED size_t column)
{
    const Buffer *entry = &((Ordering *)context)->entry;
    sqlite3_result_text64(result, entry->data, entry->length, SQLITE_STATIC, SQLITE_UTF8);
}

static bool begin_sort(Flow *flow, GError **error)
{
    Ordering *self = ordering_new(flow, error);
    if (!self)
        return false;
    number_spelling_init(&self->numbers, flow->recipe->options, flow->decimal_in_doubt);
    self->bench->advance = make_entry;
    self->bench->give = give_entry;
    self->bench->context = self;
    return workbench_declare_rows(self->bench, "entry, ", error) &&
           (self->statement =
                workbench_prepare(self->bench, "SELECT entry FROM " WORKBENCH_ROWS " ORDER BY 1", error));
}

static Fetch pull_sorted(Flow *flow, Batch *batch, GError **error)
{
    if (!flow->state && !begin_sort(flow, error))
        return FETCH_FAILED;
    Ordering *self = flow->state;
    self->out = batch;
    for (size_t bytes = 0;
         !self->has_ended && bytes < BATCH_BYTES && batch->rows < batch_row_limit(batch->width);) {
        int code = sqlite3_step(self->statement);
        self->has_ended = code == SQLITE_DONE;
        if (code != SQLITE_ROW && code != SQLITE_DONE) {
            workbench_fail(self->bench, error);
            return FETCH_FAILED;
        }
        if (self->has_ended)
            break;
        const char *entry = sqlite3_column_blob(self->statement, 0);
        const char *end = entry + sqlite3_column_bytes(self->statement, 0) - sizeof(size_t);
        size_t length;
        memcpy(&length, end, sizeof length);
        slots_unpack(batch, end - length, length, flow_next_row(batch), flow->operation->visible);
        batch_keep_row(batch, ++self->given);
        bytes += length;
    }
    return batch->rows || batch->rejects->len ? FETCH_MORE : FETCH_END;
}

bool plan_sort(Planner *planner, GError **error)
{
    g_auto(GStrv) terms = words_take_list(planner, error);
    if (!terms)
        return false;
    Operation *operation = planner_add(planner, OPERATION_RENUMBERS);
    bool *descends = operation->data = g_new0(bool, g_strv_length(terms));
    operation->free_data = g_free;
    operation->pull = pull_sorted;
    operation->free_state = ordering_free;
    for (size_t i = 0; terms[i]; i++)
        terms[i][order_term_parse(terms[i], &descends[i])] = '\0';
    bool done = planner_read_named(planner, operation, terms, error);
    for (size_t i = 0; done && terms[i]; i++)
        done = planner_check_comparable(&operation->read->columns[i], error);
    return done;
}

static bool begin_distinct(Flow *flow, GError **error)
{
    Ordering *self = ordering_new(flow, error);
    return self &&
           workbench_run(self->bench, "CREATE TABLE seen (row PRIMARY KEY) WITHOUT ROWID; BEGIN", error) &&
           (self->statement = workbench_prepare(self->bench, "INSERT OR IGNORE INTO seen VALUES (?)", error));
}

static void append_spelling(Buffer *entry, const Value *value)
{
    bool is_text = value->kind == VALUE_TEXT || value->kind == VALUE_FIELD;
    buffer_append_byte(entry, (char)(value->kind == VALUE_NULL ? 0 : is_text ? 1 : 2));
    spelling_key_append(entry, value);
}

static Fetch pull_distinct(Flow *flow, Batch *batch, GError **error)
{
    Fetch outcome = flow->state || begin_distinct(flow, error) ? upstream_fetch(&flow->input, batch, error)
                                                               : FETCH_FAILED;
    Ordering *self = flow->state;
    size_t kept = 0;
    for (size_t r = 0; r < batch->rows; r++) {
        self->entry.length = 0;
        for (size_t i = 0; i < flow->operation->reads->len; i++)
            append_spelling(&self->entry, operation_input(flow->operation, batch_row(batch, r), i));
        if (sqlite3_bind_blob64(self->statement, 1, self->entry.data, self->entry.length, SQLITE_STATIC) !=
                SQLITE_OK ||
            sqlite3_step(self->statement) != SQLITE_DONE) {
            workbench_fail(self->bench, error);
            return FETCH_FAILED;
        }
        if (sqlite3_changes(self->bench->db))
            batch_move_row(batch, kept++, r);
        sqlite3_reset(self->statement);
    }
    batch->rows = kept;
    return outcome;
}

bool plan_distinct(Planner *planner, GError **error)
{
    Operation *operation = planner_add(planner, OPERATION_DROPS);
    operation->pull = pull_distinct;
    operation->free_state = ordering_free;
    if (words_ended(planner)) {
        planner_read_all(planner, operation);
        return true;
    }
    g_auto(GStrv) names = words_take_list(planner, error);
    return names && planner_read_named(planner, operation, names, error);
}
