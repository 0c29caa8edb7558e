#include "spoolfs/error.h"

#include <string.h>

#include "spoolfs/value.h"

enum { EXCERPT_BYTES = 60 };

GQuark spoolfs_error_quark(void)
{
    return g_quark_from_static_string("spoolfs-error");
}

void error_set(GError **error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (error)
        g_propagate_error(error, g_error_new_valist(SPOOLFS_ERROR, code, format, arguments));
    va_end(arguments);
}

void error_set_errno(GError **error, const char *format, ...)
{
    int code = errno ? errno : EIO;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    error_set(error, code, "%s: %s", message, g_strerror(code));
}

int error_code(const GError *error)
{
    return error && error->domain == SPOOLFS_ERROR ? error->code : EIO;
}

void error_adopt(GError **error, int code)
{
    if (error && *error) {
        (*error)->domain = SPOOLFS_ERROR;
        (*error)->code = code;
    }
}

void error_append(GError **error, const char *format, ...)
{
    if (!error || !*error)
        return;
    GString *message = g_string_new((*error)->message);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(message, format, arguments);
    va_end(arguments);
    g_free((*error)->message);
    (*error)->message = g_string_free(message, false);
}

char *error_excerpt(const char *bytes, size_t length)
{
    GString *text = g_string_new("\"");
    size_t at = 0;
    while (at < length && at < EXCERPT_BYTES) {
        guchar first = (guchar)bytes[at];
        size_t size = MIN((size_t)g_utf8_skip[first], length - at);
        if (g_ascii_iscntrl(first) || utf8_valid_length(bytes + at, size) != size) {
            g_string_append_printf(text, first == '\n' ? "\\n" : "\\x%02x", first);
            at++;
        } else {
            g_string_append_len(text, bytes + at, (gssize)size);
            at += size;
        }
    }
    g_string_append(text, at < length ? "...\"" : "\"");
    return g_string_free(text, false);
}

Notes *notes_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

void notes_add(Notes *notes, const char *format, ...)
{
    if (!notes)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    /* A file is read more than once, and would say the same each time. */
    if (g_ptr_array_find_with_equal_func(notes, note, g_str_equal, NULL))
        g_free(note);
    else
        g_ptr_array_add(notes, note);
}
