/* Values that differ in their bytes, and are one key to the database. */
#include <math.h>

#include "copy/rehearsal.h"
#include "steps/order_key.h"

Value key_form(const Value *value, const Column *column, Buffer *room)
{
    /* As text, 1 and 1.0 differ. */
    if (column->type.array || column->storage == STORAGE_PREFERS_TEXT)
        return *value;
    if (value->kind == VALUE_REAL && fabs(value->real) < 0x1p63 && value->real == trunc(value->real))
        return value_scalar(VALUE_INTEGER, (int64_t)value->real);
    if (column->storage != STORAGE_TYPED)
        return *value;
    if (value->kind == VALUE_NUMBER && column->type.kind == TYPE_DECIMAL) {
        room->length = 0;
        order_key_append(room, value, column);
        return value_slice(VALUE_BLOB, room->data, room->length);
    }
    Value form = *value;
    while (column->type.padded && form.kind == VALUE_TEXT && form.length &&
           form.bytes[form.length - 1] == ' ')
        form.length--;
    return form;
}
