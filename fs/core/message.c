/* Fields follow tabs. One that is not NULL starts with an equals sign, and is escaped as a C string is. */
#include "core/message.h"

static void add_fields(GString *line, const char *kinds, va_list arguments)
{
    for (; *kinds; kinds++) {
        if (*kinds == 'i') {
            g_string_append_printf(line, "\t=%" G_GINT64_FORMAT, va_arg(arguments, int64_t));
            continue;
        }
        const char *text = va_arg(arguments, const char *);
        g_autofree char *escaped = text ? g_strescape(text, NULL) : NULL;
        g_string_append_printf(line, "\t%s%s", text ? "=" : "", text ? escaped : "");
    }
}

void message_add(GString *line, const char *kinds, ...)
{
    va_list arguments;
    va_start(arguments, kinds);
    add_fields(line, kinds, arguments);
    va_end(arguments);
}

void message_append(GString *lines, const char *verb, const char *kinds, ...)
{
    va_list arguments;
    va_start(arguments, kinds);
    add_fields(g_string_append(lines, verb), kinds, arguments);
    va_end(arguments);
    g_string_append_c(lines, '\n');
}

Message *message_parse(const char *line, size_t length)
{
    g_autofree char *text = g_strndup(line, length);
    Message *message = g_new(Message, 1);
    message->fields = g_strsplit(text, "\t", -1);
    message->count = g_strv_length(message->fields);
    for (size_t i = 1; i < message->count; i++) {
        g_autofree char *escaped = message->fields[i];
        message->fields[i] = *escaped == '=' ? g_strcompress(escaped + 1) : NULL;
    }
    return message;
}

void message_free(Message *message)
{
    for (size_t i = 0; i < message->count; i++)
        g_free(message->fields[i]);
    g_free(message->fields);
    g_free(message);
}

Message *message_take(Buffer *lines, size_t *taken)
{
    if (!lines->length)
        return NULL;
    const char *start = lines->data + *taken;
    const char *end = memchr(start, '\n', lines->length - *taken);
    if (end) {
        *taken += (size_t)(end - start) + 1;
        return message_parse(start, (size_t)(end - start));
    }
    lines->length -= *taken;
    memmove(lines->data, start, lines->length);
    *taken = 0;
    return NULL;
}

bool message_is(const Message *message, const char *verb)
{
    return g_strcmp0(message_text(message, 0), verb) == 0;
}

const char *message_text(const Message *message, size_t field)
{
    return field < message->count ? message->fields[field] : NULL;
}

int64_t message_integer(const Message *message, size_t field)
{
    return message_text(message, field) ? g_ascii_strtoll(message_text(message, field), NULL, 10) : 0;
}
