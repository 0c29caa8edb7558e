/* A value as bytes: one for its kind and flags, and then eight, or a length and that many. Only this process
 * reads them, so the byte order is its own. */
#pragma once

#include "spoolfs/value.h"

static inline void value_pack(Buffer *out, const Value *value)
{
    char *to = buffer_reserve(out, 9 + (size_t)value->length);
    *to++ = (char)(value->kind | value->flags << 4);
    if (value_has_bytes(value))
        to = put_bytes(put_bytes(to, (const char *)&value->length, 4), value->bytes, value->length);
    else if (value->kind != VALUE_NULL)
        to = put_bytes(to, (const char *)&value->integer, 8);
    buffer_end_at(out, to);
}

/* The value points into the bytes. Gives their end. */
static inline const char *value_unpack(const char *at, Value *value)
{
    *value = (Value){.kind = *at & 15, .flags = (guchar)*at >> 4};
    at++;
    if (value_has_bytes(value)) {
        memcpy(&value->length, at, 4);
        value->bytes = at + 4;
        return at + 4 + value->length;
    }
    if (value->kind == VALUE_NULL)
        return at;
    memcpy(&value->integer, at, 8);
    return at + 8;
}
