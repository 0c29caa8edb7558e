#include "format/text_input.h"

#include "spoolfs/scan.h"

bool text_input_read(TextInput *input, GError **error)
{
    if (input->text.length >= (size_t)VALUE_MAX_BYTES + BATCH_BYTES)
        return fail(error, ERROR_DATA,
                    "line %" G_GUINT64_FORMAT ": the row is over the limit of 1 GiB; is a quote left open?",
                    input->line);
    char *room = buffer_reserve(&input->text, BATCH_BYTES);
    ssize_t got = input->bytes->read(input->bytes, room, BATCH_BYTES, error);
    input->ended = got == 0;
    input->text.length += (size_t)MAX(got, 0);
    return got >= 0;
}

void text_input_drop(TextInput *input, size_t length, uint64_t lines)
{
    input->text.length -= length;
    memmove(input->text.data, input->text.data + length, input->text.length);
    input->line += lines;
}

static bool skip_line(TextInput *input, GError **error)
{
    for (;;) {
        const char *end = input->text.data + input->text.length;
        const char *stop = scan_for(input->text.data, end, '\n', '\r', '\n', '\r');
        size_t length = (size_t)(stop - input->text.data);
        if (input->ended || (stop < end && (*stop == '\n' || stop + 1 < end))) {
            bool crlf = stop + 1 < end && stop[0] == '\r' && stop[1] == '\n';
            text_input_drop(input, length + (stop < end) + crlf, 1);
            return true;
        }
        text_input_drop(input, length, 0);
        if (!text_input_read(input, error))
            return false;
    }
}

bool text_input_open(TextInput *input, ByteSource *bytes, int64_t skip, GError **error)
{
    *input = (TextInput){.bytes = bytes, .line = 1};
    size_t mark = strlen(UTF8_BOM);
    do {
        if (!text_input_read(input, error))
            return false;
    } while (!input->ended && input->text.length < mark && input->text.data[0] == UTF8_BOM[0]);
    if (input->text.length >= 4 && (memcmp(input->text.data, "\x28\xb5\x2f\xfd", 4) == 0 ||
                                    memcmp(input->text.data, "\x1f\x8b", 2) == 0))
        return fail(error, ERROR_DATA,
                    "line 1: the file is compressed; unpack it, or if it is zstd, end its name in .zst");
    if (input->text.length >= mark && memcmp(input->text.data, UTF8_BOM, mark) == 0)
        text_input_drop(input, mark, 0);
    for (; skip > 0 && (input->text.length || !input->ended); skip--)
        if (!skip_line(input, error))
            return false;
    return true;
}

void text_input_cut(TextInput *input, size_t length, uint64_t lines, Batch *batch)
{
    /* The buffers change places, so that only the unfinished row is copied. */
    Buffer rest = batch->raw;
    batch->raw = input->text;
    buffer_append(&rest, batch->raw.data + length, batch->raw.length - length);
    batch->raw.length = length;
    batch->first_line = input->line;
    input->text = rest;
    input->line += lines;
}

GError *text_not_utf8(uint64_t line, char byte)
{
    return g_error_new(SPOOLFS_ERROR, ERROR_DATA,
                       "line %" G_GUINT64_FORMAT
                       ": the text is not UTF-8 (byte 0x%02x); name its encoding, as "
                       "in encoding=windows-1252 or encoding=UTF-16",
                       line, (guchar)byte);
}
