#include "spoolfs/batch.h"

enum { BLOCK_BYTES = BATCH_BYTES / 2 };

static void reject_free(void *pointer)
{
    Reject *reject = pointer;
    for (size_t i = 0; i < reject->count; i++)
        g_free(reject->values[i]);
    g_free(reject->values);
    g_free(reject->reason);
    g_free(reject->rule);
    g_free(reject->forms);
    g_free(reject);
}

Batch *batch_new(size_t width)
{
    Batch *batch = g_new0(Batch, 1);
    batch->width = batch->widest = width;
    batch->blocks = g_ptr_array_new_with_free_func(g_free);
    batch->rejects = g_ptr_array_new_with_free_func(reject_free);
    return batch;
}

void batch_free(Batch *batch)
{
    if (!batch)
        return;
    g_free(batch->values);
    g_free(batch->lines);
    buffer_clear(&batch->raw);
    buffer_clear(&batch->encoded);
    g_ptr_array_unref(batch->blocks);
    g_ptr_array_unref(batch->rejects);
    g_free(batch);
}

/* One huge value must not leave every batch that it passed through huge. */
static void empty_buffer(Buffer *buffer)
{
    if (buffer->capacity > 64 * (size_t)BATCH_BYTES)
        buffer_clear(buffer);
    buffer->length = 0;
}

void batch_reset(Batch *batch)
{
    batch->rows = 0;
    batch->line_base = 0;
    empty_buffer(&batch->raw);
    empty_buffer(&batch->encoded);
    g_ptr_array_set_size(batch->rejects, 0);
    g_ptr_array_set_size(batch->blocks, 0);
    batch->free = NULL;
    batch->free_length = 0;
}

void batch_grow(Batch *batch)
{
    batch->capacity += batch->capacity / 2 + 1;
    batch->values = g_renew(Value, batch->values, batch->capacity * batch->widest + 1);
    batch->lines = g_renew(uint64_t, batch->lines, batch->capacity);
}

void batch_set_width(Batch *batch, size_t width)
{
    if (width > batch->widest)
        batch->values = g_renew(Value, batch->values, batch->capacity * width + 1);
    batch->widest = MAX(batch->widest, width);
    batch->width = width;
}

void batch_arrange(Batch *batch, size_t width, const size_t *positions)
{
    size_t old_width = batch->width;
    g_autofree Value *old = g_new0(Value, old_width + 1);
    batch_set_width(batch, width);
    /* In the order in which no row overwrites one that has yet to move. */
    for (size_t done = 0; done < batch->rows; done++) {
        size_t r = width > old_width ? batch->rows - 1 - done : done;
        Value *row = batch_row(batch, r);
        memcpy(old, batch->values + r * old_width, old_width * sizeof *old);
        for (size_t i = 0; i < width; i++)
            row[i] = old[MIN(positions[i], old_width)];
    }
}

void batch_add_block(Batch *batch, size_t length)
{
    batch->free_length = MAX(length + 1, BLOCK_BYTES);
    batch->free = g_malloc(batch->free_length + BUFFER_SLACK);
    g_ptr_array_add(batch->blocks, batch->free);
}

bool batch_reject(Batch *batch, uint64_t line, const Value *values, size_t count, const char *rule,
                  GError *cause, GError **error)
{
    if (!batch->tolerant) {
        g_propagate_error(error, cause);
        return false;
    }
    Reject *reject = g_new(Reject, 1);
    *reject = (Reject){line,  g_strdup(rule),          g_strdup(cause->message), g_new0(char *, count + 1),
                       count, batch->line_base + line, g_new(Value, count + 1)};
    for (size_t i = 0; i < count; i++) {
        reject->forms[i] = (Value){.kind = values[i].kind, .flags = values[i].flags};
        if (values[i].kind == VALUE_NULL)
            continue;
        char *text = reject->values[i] = g_malloc0(value_text_bound(&values[i]) + 1 + BUFFER_SLACK);
        reject->forms[i].length = (uint32_t)(value_put_text(text, &values[i]) - text);
        text[reject->forms[i].length] = '\0';
    }
    g_ptr_array_add(batch->rejects, reject);
    g_error_free(cause);
    return true;
}
