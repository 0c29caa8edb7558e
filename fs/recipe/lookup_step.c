/* lookup: a left join, against an index of the other source's rows. */
#include "core/names.h"
#include "recipe/step.h"
#include "recipe/workbench.h"
#include "steps/order_key.h"

typedef struct {
    GArray *keys, *values; /* positions in the other source */
} Join;

typedef struct {
    Workbench *bench;
    sqlite3_stmt *probe;
    Buffer key, packed;
    const Value *row; /* whose matches are being given; or NULL */
    bool has_matched;
} Lookup;

static void join_free(void *join)
{
    g_array_unref(((Join *)join)->keys);
    g_array_unref(((Join *)join)->values);
    g_free(join);
}

static void lookup_free(void *pointer)
{
    Lookup *self = pointer;
    workbench_free(self->bench);
    buffer_clear(&self->key);
    buffer_clear(&self->packed);
    g_free(self);
}

static bool is_plain_text(const Column *column)
{
    return column->type.kind == TYPE_ANY || (column->type.kind == TYPE_TEXT && !column->type.padded);
}

/* Both sides are read as the type that either has. Without one, keys must print alike. */
static void append_key(Buffer *key, Value value, const Column *own, const Column *its)
{
    const Column *typed = !is_plain_text(own) ? own : !is_plain_text(its) ? its : NULL;
    bool is_text = value.kind == VALUE_TEXT || value.kind == VALUE_FIELD, truth;
    if (!typed) {
        spelling_key_append(key, &value);
        return;
    }
    if (is_text && typed->type.kind == TYPE_BOOLEAN && fit_read_boolean(&value, &truth))
        value = value_scalar(VALUE_BOOLEAN, truth);
    else if (is_text)
        value.kind = type_is_numeric(typed->type.kind) ? VALUE_FIELD : VALUE_TEXT;
    order_key_append(key, &value, typed);
}

/* False for a key with a NULL. */
static bool make_key(Buffer *key, const Operation *operation, const Value *row, const GArray *positions)
{
    const Join *join = operation->data;
    key->length = 0;
    for (guint i = 0; i < positions->len; i++) {
        if (row[slot_at(positions, i)].kind == VALUE_NULL)
            return false;
        append_key(key, row[slot_at(positions, i)], &operation->read->columns[i],
                   &operation->instruction->side_shape->columns[slot_at(join->keys, i)]);
    }
    return true;
}

static bool bind_buffer(sqlite3_stmt *statement, int place, const Buffer *buffer)
{
    return sqlite3_bind_blob64(statement, place, buffer->data, buffer->length, SQLITE_STATIC) == SQLITE_OK;
}

static bool fill_index(Flow *flow, Lookup *self, GError **error)
{
    const Join *join = flow->operation->data;
    sqlite3_stmt *insert = workbench_prepare(self->bench, "INSERT INTO side VALUES (?, ?)", error);
    GError *cause = NULL;
    if (!insert)
        return false;
    for (const Value *row; (row = upstream_next(&flow->side, NULL, 0, &cause));) {
        if (!make_key(&self->key, flow->operation, row, join->keys))
            continue;
        self->packed.length = 0;
        slots_pack(&self->packed, row, join->values);
        if (!bind_buffer(insert, 1, &self->key) || !bind_buffer(insert, 2, &self->packed) ||
            sqlite3_step(insert) != SQLITE_DONE)
            return workbench_fail(self->bench, error);
        sqlite3_reset(insert);
    }
    if (cause)
        g_propagate_error(error, cause);
    return !cause;
}

static bool begin_lookup(Flow *flow, GError **error)
{
    Lookup *self = flow->state = g_new0(Lookup, 1);
    if (!flow_open_side(flow, error))
        return false;
    if ((self->bench = workbench_new(flow->recipe, error)) &&
        workbench_run(self->bench, "CREATE TABLE side (key, row); BEGIN", error) &&
        fill_index(flow, self, error) &&
        workbench_run(self->bench, "CREATE INDEX by_key ON side (key)", error) &&
        (self->probe =
             workbench_prepare(self->bench, "SELECT row FROM side WHERE key = ? ORDER BY rowid", error)))
        return true;
    instruction_blame(flow->operation->instruction, error);
    return false;
}

/* Gives the size of the row. Without a match, the other source's columns are NULL. */
static size_t give_row(Flow *flow, Lookup *self, Batch *batch, bool is_match)
{
    const Operation *operation = flow->operation;
    Value *row = flow_next_row(batch);
    size_t length = is_match ? (size_t)sqlite3_column_bytes(self->probe, 0) : 0;
    slots_unpack(batch, self->packed.data, self->packed.length, row, operation->visible);
    if (is_match)
        slots_unpack(batch, sqlite3_column_blob(self->probe, 0), length, row, operation->writes);
    batch_keep_row(batch, (uint64_t)++flow->rows);
    return self->packed.length + length;
}

static bool take_next_row(Flow *flow, Lookup *self, Batch *batch)
{
    GError *cause = NULL;
    self->row = upstream_next(&flow->input, batch, flow->recipe->options->max_errors, &cause);
    if (cause) {
        g_clear_error(&flow->input.failure);
        flow->input.failure = cause;
    }
    if (!self->row)
        return false;
    self->has_matched = false;
    self->packed.length = 0;
    slots_pack(&self->packed, self->row, flow->operation->visible);
    sqlite3_reset(self->probe);
    if (!make_key(&self->key, flow->operation, self->row, flow->operation->reads) ||
        !bind_buffer(self->probe, 1, &self->key))
        sqlite3_bind_null(self->probe, 1);
    return true;
}

static Fetch pull_lookup(Flow *flow, Batch *batch, GError **error)
{
    if (!flow->state && !begin_lookup(flow, error))
        return FETCH_FAILED;
    Lookup *self = flow->state;
    for (size_t bytes = 0; bytes < BATCH_BYTES && batch->rows < batch_row_limit(batch->width) &&
                           (self->row || take_next_row(flow, self, batch));) {
        int code = sqlite3_step(self->probe);
        if (code != SQLITE_ROW && code != SQLITE_DONE) {
            workbench_fail(self->bench, error);
            return FETCH_FAILED;
        }
        if (code == SQLITE_ROW || !self->has_matched)
            bytes += give_row(flow, self, batch, code == SQLITE_ROW);
        self->has_matched = true;
        self->row = code == SQLITE_ROW ? self->row : NULL;
    }
    return flow_conclude(flow, batch, error);
}

static bool take_key(Planner *planner, Operation *operation, bool *is_key, GError **error)
{
    const Shape *side = planner->instruction->side_shape;
    const Column *own = words_take_column(planner, error);
    g_autofree char *name = !own                          ? NULL
                            : words_take_if(planner, "=") ? words_take(planner, error)
                                                          : g_strdup(own->name);
    if (!name)
        return false;
    const Column *its = name_match(name, side);
    if (!its) {
        g_autofree char *names = shape_list_names(side);
        return fail(error, ERROR_DATA,
                    "the other source has no column \"%s\"; its columns are %s; write on COLUMN=ITS_COLUMN",
                    name, names);
    }
    size_t position = (size_t)(its - side->columns);
    is_key[position] = true;
    g_array_append_val(((Join *)operation->data)->keys, position);
    planner_read(planner, operation, own);
    return true;
}

bool plan_lookup(Planner *planner, GError **error)
{
    const Shape *side = planner->instruction->side_shape;
    Operation *operation = planner_add(planner, OPERATION_MULTIPLIES | OPERATION_RENUMBERS);
    Join join = {g_array_new(false, false, sizeof(size_t)), g_array_new(false, false, sizeof(size_t))};
    operation->data = g_memdup2(&join, sizeof join);
    operation->free_data = join_free;
    operation->pull = pull_lookup;
    operation->free_state = lookup_free;
    g_autofree bool *is_key = g_new0(bool, side->count + 1);
    words_skip_side(planner);
    if (!words_expect(planner, "on", error))
        return false;
    do
        if (!take_key(planner, operation, is_key, error))
            return false;
    while (words_take_if(planner, ","));
    for (size_t i = 0; i < side->count; i++) {
        if (is_key[i])
            continue;
        g_array_append_val(join.values, i);
        if (!planner_write_side(planner, operation, &side->columns[i], error))
            return false;
    }
    return true;
}
