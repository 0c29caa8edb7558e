/* How a flow takes rows from what is before it, and from its other source. */
#include "copy/packing.h"
#include "recipe/step.h"

Fetch upstream_fetch(Upstream *upstream, Batch *batch, GError **error)
{
    batch_set_width(batch, upstream->source->shape->count);
    Fetch outcome =
        upstream->failure ? FETCH_FAILED : rows_fetch_decoded(upstream->source, batch, &upstream->failure);
    if (outcome != FETCH_FAILED)
        return outcome;
    if (batch->rows)
        return FETCH_MORE;
    g_propagate_error(error, g_error_copy(upstream->failure));
    return FETCH_FAILED;
}

const Value *upstream_next(Upstream *upstream, Batch *out, int64_t max_errors, GError **error)
{
    if (!upstream->batch)
        upstream->batch = batch_new(upstream->source->shape->count);
    Batch *batch = upstream->batch;
    while (upstream->next >= batch->rows && upstream->next != SIZE_MAX) {
        batch_reset(batch);
        batch->tolerant = out && out->tolerant;
        Fetch outcome = upstream_fetch(upstream, batch, error);
        upstream->next = outcome == FETCH_END ? SIZE_MAX : 0;
        while (out && batch->rejects->len)
            g_ptr_array_add(out->rejects, g_ptr_array_steal_index_fast(batch->rejects, 0));
        if (outcome == FETCH_FAILED)
            return NULL;
        if (out && out->rejects->len > max_errors)
            return fail_null(error, ERROR_DATA,
                             "%s (there are more bad rows than max_errors=%" G_GINT64_FORMAT " allows)",
                             ((Reject *)out->rejects->pdata[out->rejects->len - 1])->reason, max_errors);
    }
    return upstream->next == SIZE_MAX ? NULL : batch_row(batch, upstream->next++);
}

void upstream_clear(Upstream *upstream)
{
    row_source_free(upstream->source);
    g_clear_error(&upstream->failure);
    batch_free(upstream->batch);
    *upstream = (Upstream){0};
}

bool flow_open_side(Flow *flow, GError **error)
{
    const Instruction *instruction = flow->operation->instruction;
    if (!flow->side.source && !(flow->side.source = instruction->side->open(instruction->side, NULL, error)))
        instruction_blame(instruction, error);
    return flow->side.source != NULL;
}

Value *flow_next_row(Batch *batch)
{
    return memset(batch_next_row(batch), 0, batch->width * sizeof(Value));
}

void slots_pack(Buffer *out, const Value *row, const GArray *slots)
{
    for (guint i = 0; i < slots->len; i++)
        value_pack(out, &row[slot_at(slots, i)]);
}

void slots_unpack(Batch *batch, const void *packed, size_t length, Value *row, const GArray *slots)
{
    const char *at = batch_store(batch, VALUE_BLOB, packed, length).bytes;
    for (guint i = 0; i < slots->len; i++)
        at = value_unpack(at, &row[slot_at(slots, i)]);
}

Fetch flow_conclude(Flow *flow, const Batch *batch, GError **error)
{
    if (batch->rows || (batch->rejects->len && !flow->input.failure))
        return FETCH_MORE;
    if (!flow->input.failure)
        return FETCH_END;
    g_propagate_error(error, g_error_copy(flow->input.failure));
    return FETCH_FAILED;
}
