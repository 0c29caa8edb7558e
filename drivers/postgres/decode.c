/* Splits lines of COPY's text format into values, in place. A tab or a line break within a value is always
 * escaped, so one scan finds the end of every field and tells which fields need more work. */
#include "postgres.h"
#include "spoolfs/scan.h"

ValueKind pg_kind_of_type(const Type *type)
{
    if (type->array)
        return VALUE_TEXT;
    if (type_is_numeric(type->kind))
        return VALUE_NUMBER;
    switch (type->kind) {
    case TYPE_BOOLEAN:
        return VALUE_BOOLEAN;
    case TYPE_BLOB:
        return VALUE_BLOB;
    case TYPE_JSON:
        return VALUE_JSON;
    default:
        return VALUE_TEXT;
    }
}

static size_t unescape(char *text, size_t length)
{
    static const char CONTROLS[256] = {
        ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t', ['v'] = '\v'};
    const char *end = text + length;
    const char *from = scan_for(text, end, '\\', '\\', '\\', '\\');
    char *to = text + (from - text);
    while (from + 1 < end) {
        char control = CONTROLS[(guchar)from[1]];
        *to++ = (char)(control ? control : from[1]);
        from += 2;
        size_t run = (size_t)(scan_for(from, end, '\\', '\\', '\\', '\\') - from);
        memmove(to, from, run);
        to += run;
        from += run;
    }
    return (size_t)(to - text);
}

static Value decode_escaped(ValueKind kind, char *text, size_t length)
{
    enum { BLOB_PREFIX = sizeof "\\\\x" - 1 };
    if (length == 2 && text[1] == 'N')
        return value_null();
    if (kind == VALUE_BLOB && length >= BLOB_PREFIX) {
        hex_decode(text, text + BLOB_PREFIX, length - BLOB_PREFIX);
        return value_slice(kind, text, (length - BLOB_PREFIX) / 2);
    }
    return value_slice(kind, text, unescape(text, length));
}

bool pg_decode(const ValueKind *kinds, Batch *batch, GError **error)
{
    char *at = batch->raw.data;
    const char *end = at + batch->raw.length;
    size_t width = batch->width;
    Scanner scanner = scanner_start(at, end, &(Lookahead){{'\t', '\n', '\\', '\\'}});
    for (uint64_t line = batch->first_line; at < end; line++) {
        Value *row = batch_next_row(batch);
        for (size_t i = 0; i < width; i++) {
            const char *stop = scanner_next(&scanner);
            bool escaped = false;
            for (; stop < end && *stop == '\\'; stop = scanner_next(&scanner))
                escaped = true;
            if (G_UNLIKELY(stop == end || (*stop == '\n') != (i + 1 == width)))
                return fail(error, EIO, "the server sent a row that does not fit the columns; try again");
            size_t length = (size_t)(stop - at);
            if (escaped)
                row[i] = decode_escaped(kinds[i], at, length);
            else if (kinds[i] == VALUE_BOOLEAN)
                row[i] = value_scalar(VALUE_BOOLEAN, *at == 't');
            else
                row[i] = value_slice(kinds[i], at, length);
            at += length + 1;
        }
        /* A row of no columns is an empty line. */
        at += !width;
        batch_keep_row(batch, line);
    }
    return true;
}
