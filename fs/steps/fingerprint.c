#include "steps/fingerprint.h"

typedef struct {
    RowStep step;
    _Atomic uint64_t *sum;
} Fingerprint;

/* Each of its three steps can be undone, so a change to one word always changes the state. */
static inline uint64_t mix(uint64_t state, uint64_t word)
{
    state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return state ^ (state >> 29);
}

static inline uint64_t mix_value(uint64_t state, const Value *value)
{
    if (!value_has_bytes(value))
        return mix(mix(state, value->kind), value->kind == VALUE_NULL ? 0 : (uint64_t)value->integer);
    state = mix(state, (uint64_t)value->length << 8 | value->kind);
    for (size_t at = 0; at < value->length; at += 8) {
        uint64_t word;
        memcpy(&word, value->bytes + at, 8);
        size_t beyond = value->length - at < 8 ? 8 - (value->length - at) : 0;
        state = mix(state, GUINT64_FROM_LE(word) << 8 * beyond);
    }
    return state;
}

static bool add_batch(RowStep *step, Batch *batch, G_GNUC_UNUSED GError **error)
{
    uint64_t sum = 0;
    for (size_t r = 0; r < batch->rows; r++) {
        uint64_t state = 1;
        for (size_t i = 0; i < batch->width; i++)
            state = mix_value(state, &batch_row(batch, r)[i]);
        sum += mix(mix(state, 0), 0);
    }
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
