/* concat and zip. */
#include "core/names.h"
#include "recipe/step.h"

static Value copy_value(Batch *batch, const Value *value)
{
    Value copy =
        value_has_bytes(value) ? batch_store(batch, value->kind, value->bytes, value->length) : *value;
    copy.flags = value->flags;
    return copy;
}

/* A type that only its own database knows may mean nothing where the result goes. */
static Column foreign_column(const Column *column)
{
    bool is_known = column->type.kind != TYPE_OTHER;
    return (Column){.type = is_known ? column->type : type_of(TYPE_TEXT), .storage = column->storage};
}

bool planner_write_side(Planner *planner, Operation *operation, const Column *column, GError **error)
{
    if (!planner_check_free(planner, column->name, NULL, error)) {
        error_append(error, ", or leave it out of the other source with @columns=");
        return false;
    }
    Column like = foreign_column(column);
    planner_write(planner, operation, column->name, &like);
    return true;
}

static Fetch pull_first_source(Flow *flow, Batch *batch, GError **error)
{
    const Operation *operation = flow->operation;
    Fetch outcome = upstream_fetch(&flow->input, batch, error);
    for (size_t r = 0; r < batch->rows; r++)
        for (size_t i = 0; i < operation->reads->len; i++)
            *operation_output(operation, batch_row(batch, r), i) =
                *operation_input(operation, batch_row(batch, r), i);
    return outcome;
}

static Fetch pull_second_source(Flow *flow, Batch *batch, GError **error)
{
    const Operation *operation = flow->operation;
    const size_t *places = operation->data;
    GError **failure = &flow->input.failure;
    batch_set_width(batch, flow->width);
    for (size_t bytes = 0; !*failure && bytes < BATCH_BYTES && batch->rows < batch_row_limit(batch->width);) {
        const Value *given = upstream_next(&flow->side, NULL, 0, failure);
        if (!given) {
            instruction_blame(operation->instruction, failure);
            break;
        }
        Value *row = flow_next_row(batch);
        for (size_t i = 0; i < operation->writes->len; i++) {
            *operation_output(operation, row, i) = copy_value(batch, &given[places[i]]);
            bytes += given[places[i]].length;
        }
        batch_keep_row(batch, 0);
    }
    return flow_conclude(flow, batch, error);
}

static Fetch pull_concat(Flow *flow, Batch *batch, GError **error)
{
    Fetch outcome = flow->side.source ? FETCH_END : pull_first_source(flow, batch, error);
    if (outcome == FETCH_END)
        outcome = flow_open_side(flow, error) ? pull_second_source(flow, batch, error) : FETCH_FAILED;
    batch->line_base = 0;
    for (size_t r = 0; r < batch->rows; r++)
        batch->lines[r] = (uint64_t)++flow->rows;
    return outcome;
}

/* Where the two differ in more than their limits, each value says what it is. */
static Column widen(const Column *first, const Column *second)
{
    if (type_equal(&first->type, &second->type) && g_strcmp0(first->type_name, second->type_name) == 0)
        return *first;
    if (first->type.kind != second->type.kind || first->type.array != second->type.array ||
        first->type.kind == TYPE_OTHER)
        return (Column){.type = type_of(TYPE_ANY), .storage = STORAGE_PREFERS_NUMBER};
    Column column = {.type = type_of(first->type.kind), .storage = first->storage};
    column.type.array = first->type.array;
    return column;
}

bool plan_concat(Planner *planner, GError **error)
{
    const Shape *side = planner->instruction->side_shape;
    words_skip_side(planner);
    if (side->count != planner->shape->count || names_count_matches(planner->shape, side) < side->count) {
        g_autofree char *its = shape_list_names(side);
        g_autofree char *own = shape_list_names(planner->shape);
        return fail(
            error, ERROR_DATA,
            "it has the columns %s, and the rows before it have %s; make them alike with keep, set or rename",
            its, own);
    }
    g_autofree const Column **matches = names_match(planner->shape, side);
    Operation *operation = planner_add(planner, OPERATION_MULTIPLIES | OPERATION_RENUMBERS);
    size_t *places = operation->data = g_new(size_t, side->count + 1);
    operation->free_data = g_free;
    operation->pull = pull_concat;
    planner_read_all(planner, operation);
    for (size_t i = 0; i < side->count; i++) {
        const Column *own = &operation->read->columns[i];
        Column both = widen(own, matches[i]);
        places[i] = (size_t)(matches[i] - side->columns);
        planner_write(planner, operation, own->name, &both);
    }
    return true;
}

/* Sources of different lengths are more likely out of step than meant so. */
static Fetch end_zip(Flow *flow, const char *difference, GError *cause, GError **error)
{
    if (!cause && (!difference || flow->recipe->is_trial))
        return FETCH_END;
    if (!cause)
        error_set(&cause, ERROR_DATA,
                  "the other source %s %" G_GINT64_FORMAT
                  " rows, unlike those before it; use lookup to match rows by a key, or limit the longer one",
                  difference, flow->rows);
    instruction_blame(flow->operation->instruction, &cause);
    g_propagate_error(error, cause);
    return FETCH_FAILED;
}

static Fetch pull_zip(Flow *flow, Batch *batch, GError **error)
{
    const Operation *operation = flow->operation;
    GError *cause = NULL;
    Fetch outcome = flow_open_side(flow, error) ? upstream_fetch(&flow->input, batch, error) : FETCH_FAILED;
    if (outcome == FETCH_END) {
        bool has_more =
            !operation->instruction->side_may_be_longer && upstream_next(&flow->side, NULL, 0, &cause);
        return end_zip(flow, has_more ? "goes on after" : NULL, cause, error);
    }
    for (size_t r = 0; r < batch->rows; r++, flow->rows++) {
        const Value *given = upstream_next(&flow->side, NULL, 0, &cause);
        if (!given) {
            batch->rows = r;
            g_clear_error(&flow->input.failure);
            end_zip(flow, "ends after", cause, &flow->input.failure);
            return flow_conclude(flow, batch, error);
        }
        for (size_t i = 0; i < operation->writes->len; i++)
            *operation_output(operation, batch_row(batch, r), i) = copy_value(batch, &given[i]);
    }
    return outcome;
}

bool plan_zip(Planner *planner, GError **error)
{
    const Shape *side = planner->instruction->side_shape;
    Operation *operation = planner_add(planner, 0);
    operation->pull = pull_zip;
    words_skip_side(planner);
    for (size_t i = 0; i < side->count; i++)
        if (!planner_write_side(planner, operation, &side->columns[i], error))
            return false;
    return true;
}
