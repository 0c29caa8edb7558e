/* find, offset and limit, which pick rows. */
#include "recipe/step.h"

static const char *apply_find(const Operation *self, Pass *pass, Value *row)
{
    return match_holds(self->match, operation_input(self, row, 0), self->read->columns, &pass->scratch)
               ? NULL
               : ROW_DROPPED;
}

bool plan_find(Planner *planner, GError **error)
{
    g_autofree char *pair = word_parse(&planner->at, "");
    if (!pair)
        return words_fail(planner, error);
    Operation *operation = planner_add(planner, OPERATION_DROPS);
    operation->apply = apply_find;
    if (!(operation->match = match_parse(pair, planner->shape, error)))
        return false;
    planner_read(planner, operation, shape_find(planner->shape, operation->match->column));
    return planner_check_comparable(operation->read->columns, error);
}

/* A bad row beyond the limit is no concern of the result's. */
static void forget_rejects_after(Batch *batch, uint64_t line)
{
    for (guint i = batch->rejects->len; i-- > 0;)
        if (((Reject *)batch->rejects->pdata[i])->line > line)
            g_ptr_array_remove_index(batch->rejects, i);
}

static Fetch pull_limit(Flow *flow, Batch *batch, GError **error)
{
    uint64_t left = (uint64_t)(flow->operation->limit - flow->rows);
    Fetch outcome = left ? upstream_fetch(&flow->input, batch, error) : FETCH_END;
    batch->rows = MIN(batch->rows, left);
    flow->rows += (int64_t)batch->rows;
    if (left && batch->rows == left && flow->has_source_lines)
        forget_rejects_after(batch, batch->lines[batch->rows - 1]);
    return outcome;
}

static Fetch pull_offset(Flow *flow, Batch *batch, GError **error)
{
    Fetch outcome = upstream_fetch(&flow->input, batch, error);
    size_t passed = MIN(batch->rows, (uint64_t)(flow->operation->offset - flow->rows));
    flow->rows += (int64_t)passed;
    batch->rows -= passed;
    for (size_t r = 0; passed && r < batch->rows; r++)
        batch_move_row(batch, r, r + passed);
    return outcome;
}

static Operation *plan_slice(Planner *planner, int64_t *count, GError **error)
{
    g_autofree char *word = word_parse(&planner->at, "");
    if (!word || !g_ascii_string_to_signed(word, 10, 0, INT64_MAX, count, NULL))
        return fail_null(error, ERROR_DATA, "write a number of rows, such as 100");
    Operation *operation = planner_add(planner, OPERATION_DROPS);
    operation->is_slice = true;
    return operation;
}

bool plan_offset(Planner *planner, GError **error)
{
    int64_t count;
    Operation *operation = plan_slice(planner, &count, error);
    if (!operation)
        return false;
    operation->offset = count;
    operation->pull = pull_offset;
    return true;
}

bool plan_limit(Planner *planner, GError **error)
{
    int64_t count;
    Operation *operation = plan_slice(planner, &count, error);
    if (!operation)
        return false;
    operation->limit = count;
    operation->pull = pull_limit;
    return true;
}
