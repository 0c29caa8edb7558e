#include "steps/present.h"

#include "steps/spelling.h"

typedef struct {
    RowStep step;
    const Shape *shape;
    const Options *options;
    NumberSpelling numbers;
    bool respells_numbers;
    bool guards_formulas;
} Present;

static void present_number(const Present *self, Batch *batch, Value *value)
{
    char text[SCALAR_TEXT_MAX];
    Value plain = value->kind == VALUE_NUMBER
                      ? *value
                      : value_slice(VALUE_NUMBER, text, (size_t)(value_put_text(text, value) - text));
    *value = number_write(&self->numbers, batch, plain.bytes, plain.length);
}

static void present_text(const Present *self, Batch *batch, const Type *type, Value *value)
{
    const char *pattern = type->array ? NULL : time_pattern(self->options, type->kind);
    Moment moment;
    /* What a pattern cannot say, such as infinity or a year before 1000, stays in ISO form, which also loads.
     */
    if (pattern && moment_parse(value->bytes, value->length, &moment) && moment.has_date &&
        !moment.infinite && *value->bytes != '0' && value->bytes[4] == '-' &&
        value->bytes[value->length - 1] != 'C') {
        Value written = time_write_pattern(pattern, batch, &moment);
        *value = written.kind == VALUE_NULL ? *value : written;
    } else if (self->guards_formulas && value->length && *value->bytes && strchr("=+-@\t\r", *value->bytes)) {
        char *text = batch_allocate(batch, value->length + 1);
        put_bytes(PUT_LITERAL(text, "'"), value->bytes, value->length);
        *value = value_slice(VALUE_TEXT, text, value->length + 1);
    }
}

static bool present_batch(RowStep *step, Batch *batch, G_GNUC_UNUSED GError **error)
{
    const Present *self = (Present *)step;
    for (size_t r = 0; r < batch->rows; r++) {
        for (size_t i = 0; i < batch->width; i++) {
            Value *value = &batch_row(batch, r)[i];
            const Type *type = &self->shape->columns[i].type;
            bool is_number =
                value->kind == VALUE_INTEGER || value->kind == VALUE_REAL || value->kind == VALUE_NUMBER;
            if (value->kind == VALUE_TEXT)
                present_text(self, batch, type, value);
            else if (is_number && self->respells_numbers)
                present_number(self, batch, value);
        }
    }
    return true;
}

static void free_present(RowStep *step)
{
    g_free(step);
}

RowStep *present_step_new(const Shape *shape, const Options *options, bool as_fields)
{
    if (!options_change_spelling(options))
        return NULL;
    Present *self = g_new(Present, 1);
    *self = (Present){{present_batch, NULL, free_present}, shape, options};
    number_spelling_init(&self->numbers, options, false);
    self->respells_numbers = as_fields && !self->numbers.plain;
    self->guards_formulas = as_fields && options->spreadsheet;
    return &self->step;
}
