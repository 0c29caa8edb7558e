#include "spoolfs/buffer.h"

void buffer_grow(Buffer *buffer, size_t more)
{
    buffer->capacity = MAX(buffer->length + more + 1, buffer->capacity + buffer->capacity / 2 + 256);
    buffer->data = g_realloc(buffer->data, buffer->capacity + BUFFER_SLACK);
}

void buffer_clear(Buffer *buffer)
{
    g_free(buffer->data);
    *buffer = (Buffer){0};
}
