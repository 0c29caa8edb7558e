#include "copy/write.h"

typedef struct {
    RowSink sink;
    RowStep keeper;
    Connection *db;
    const LoadPlan *plan;
    Pump *pump;
    RowStep *accepted;
    uint64_t *refused;
    Batch *part;
} Sifter;

static void copy_rows(Batch *to, const Batch *from, size_t first, size_t end)
{
    batch_reset(to);
    to->line_base = from->line_base;
    for (size_t r = first; r < end; r++) {
        memcpy(batch_next_row(to), batch_row(from, r), from->width * sizeof(Value));
        batch_keep_row(to, from->lines[r]);
    }
}

static bool send_part(Sifter *self, GError **error)
{
    g_autoptr(RowSink) sink = load_plan_open(self->db, self->plan, error);
    return sink && (!sink->encode || sink->encode(sink, self->part, error)) &&
           sink->write(sink, self->part, error) && sink->finish(sink, error);
}

/* Each row as it came follows its line in the batch's `encoded`, which this sink has no other use for. */
static bool keep_given(G_GNUC_UNUSED RowStep *step, Batch *batch, G_GNUC_UNUSED GError **error)
{
    for (size_t r = 0; r < batch->rows; r++) {
        buffer_append(&batch->encoded, &batch->lines[r], sizeof *batch->lines);
        buffer_append(&batch->encoded, batch_row(batch, r), batch->width * sizeof(Value));
    }
    return true;
}

static void restore_given(Batch *part, const Batch *batch)
{
    const char *kept = batch->encoded.data;
    size_t row_bytes = batch->width * sizeof(Value);
    while (memcmp(kept, part->lines, sizeof *part->lines) != 0)
        kept += sizeof *part->lines + row_bytes;
    memcpy(part->values, kept + sizeof *part->lines, row_bytes);
}

static bool set_aside(Sifter *self, const Batch *batch, GError *cause, GError **error)
{
    Batch *part = self->part;
    restore_given(part, batch);
    g_prefix_error(&cause, "%s %" G_GUINT64_FORMAT ": ", self->pump->source->unit, part->lines[0]);
    part->tolerant = true;
    ++*self->refused;
    return batch_reject(part, part->lines[0], part->values, part->width, RULE_DATABASE, cause, error) &&
           pump_set_aside(self->pump, part->rejects, error);
}

static bool sift_batch(RowSink *sink, Batch *batch, GError **error)
{
    Sifter *self = (Sifter *)sink;
    const DatabaseDriver *driver = self->db->driver;
    for (size_t first = 0, size = batch->rows; first < batch->rows;) {
        g_autoptr(GError) cause = NULL;
        size = MIN(size, batch->rows - first);
        copy_rows(self->part, batch, first, first + size);
        if (!driver->savepoint(self->db, SAVEPOINT_SET, error))
            return false;
        bool sent = send_part(self, &cause);
        if (!sent && error_code(cause) != ERROR_DATA) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        if (!driver->savepoint(self->db, sent ? SAVEPOINT_KEEP : SAVEPOINT_UNDO, error) ||
            (sent && self->accepted && !self->accepted->apply(self->accepted, self->part, error)) ||
            (!sent && size == 1 && !set_aside(self, batch, g_steal_pointer(&cause), error)))
            return false;
        first += sent || size == 1 ? size : 0;
        size = sent ? 2 * size : (size + 3) / 4;
    }
    return true;
}

static void free_sifter(RowSink *sink)
{
    batch_free(((Sifter *)sink)->part);
    g_free(sink);
}

RowSink *sifting_sink_new(Connection *db, const LoadPlan *plan, Pump *pump, RowStep *accepted,
                          uint64_t *refused)
{
    Sifter *self = g_new(Sifter, 1);
    *self = (Sifter){{NULL, sift_batch, NULL, free_sifter}, {keep_given}, db, plan, pump, accepted, refused,
                     batch_new(plan->shape->count)};
    memmove(pump->steps + 1, pump->steps, (PUMP_MAX_STEPS - 1) * sizeof(RowStep *));
    pump->steps[0] = &self->keeper;
    return &self->sink;
}
