#include "steps/fingerprint.h"

#include "steps/hash.h"

typedef struct {
    RowStep step;
    _Atomic uint64_t *sum;
} Fingerprint;

static inline uint64_t mix_value(uint64_t state, const Value *value)
{
    state = hash_word(state, value->kind);
    if (value_has_bytes(value))
        return hash_bytes(state, value->bytes, value->length);
    return hash_word(state, value->kind == VALUE_NULL ? 0 : (uint64_t)value->integer);
}

uint64_t fingerprint_of_row(const Value *row, size_t width)
{
    uint64_t state = 1;
    for (size_t i = 0; i < width; i++)
        state = mix_value(state, &row[i]);
    return hash_finish(state);
}

static bool add_batch(RowStep *step, Batch *batch, G_GNUC_UNUSED GError **error)
{
    uint64_t sum = 0;
    for (size_t r = 0; r < batch->rows; r++)
        sum += fingerprint_of_row(batch_row(batch, r), batch->width);
    *((Fingerprint *)step)->sum += sum;
    return true;
}

static void free_fingerprint(RowStep *step)
{
    g_free(step);
}

RowStep *fingerprint_step_new(_Atomic uint64_t *sum)
{
    Fingerprint *self = g_new(Fingerprint, 1);
    *self = (Fingerprint){{add_batch, NULL, free_fingerprint}, sum};
    return &self->step;
}
