/* Writing SQL, with every name and string quoted. */
#include <string.h>

#include "spoolfs/sql.h"

static void append_quoted(GString *sql, const char *text, char quote)
{
    g_string_append_c(sql, quote);
    for (; *text; text++) {
        if (*text == quote)
            g_string_append_c(sql, quote);
        g_string_append_c(sql, *text);
    }
    g_string_append_c(sql, quote);
}

void sql_append_name(GString *sql, const char *name)
{
    append_quoted(sql, name, '"');
}

void sql_append_string(GString *sql, const char *text)
{
    append_quoted(sql, text, '\'');
}

void sql_append_names(GString *sql, char *const *names)
{
    for (size_t i = 0; names[i]; i++) {
        g_string_append(sql, i ? ", " : "");
        sql_append_name(sql, names[i]);
    }
}

char *sql_qualify(const char *alias, char *const *names)
{
    GString *sql = g_string_new(NULL);
    for (size_t i = 0; names[i]; i++)
        sql_append(sql, "%s%s.%N", i ? ", " : "", alias, names[i]);
    return g_string_free(sql, false);
}

static void append_table_name(GString *sql, const TableName *name)
{
    if (name->schema) {
        sql_append_name(sql, name->schema);
        g_string_append_c(sql, '.');
    }
    sql_append_name(sql, name->name);
}

static void append_formatted(GString *sql, const char *format, va_list arguments)
{
    for (const char *at = format; *at; at++) {
        if (*at != '%') {
            g_string_append_c(sql, *at);
            continue;
        }
        switch (*++at) {
        case 's':
            g_string_append(sql, va_arg(arguments, const char *));
            break;
        case 'N':
            sql_append_name(sql, va_arg(arguments, const char *));
            break;
        case 'L':
            sql_append_names(sql, va_arg(arguments, char *const *));
            break;
        case 'T':
            append_table_name(sql, va_arg(arguments, const TableName *));
            break;
        case 'Q':
            sql_append_string(sql, va_arg(arguments, const char *));
            break;
        case 'I':
            g_string_append_printf(sql, "%" G_GINT64_FORMAT, va_arg(arguments, int64_t));
            break;
        default:
            g_error("bad directive in \"%s\"", format);
        }
    }
}

void sql_append(GString *sql, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_formatted(sql, format, arguments);
    va_end(arguments);
}

char *sql_format(const char *format, ...)
{
    GString *sql = g_string_new(NULL);
    va_list arguments;
    va_start(arguments, format);
    append_formatted(sql, format, arguments);
    va_end(arguments);
    return g_string_free(sql, false);
}
