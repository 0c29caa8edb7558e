#include "cli/progress_bar.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { CELLS = 24, USUAL_COLUMNS = 80 };

/* -1 where the line has no number for it. */
static gint64 field(const char *status, const char *key)
{
    const char *at = strstr(status, key);
    return at && g_ascii_isdigit(at[strlen(key)]) ? g_ascii_strtoll(at + strlen(key), NULL, 10) : -1;
}

void progress_bar_draw(const char *status)
{
    gint64 percent = field(status, " percent=");
    gint64 left = field(status, " eta=");
    g_autoptr(GString) line = g_string_new(NULL);
    for (int i = 0; percent >= 0 && i < CELLS; i++)
        g_string_append_printf(line, "%s%c", i ? "" : "[", i < percent * CELLS / 100 ? '#' : '-');
    if (percent >= 0)
        g_string_append_printf(line, "] %3d%%  ", (int)percent);
    g_string_append_printf(line, "%" G_GINT64_FORMAT " rows  %" G_GINT64_FORMAT "/s", field(status, " rows="),
                           field(status, " rate="));
    if (left > 0)
        g_string_append_printf(line, "  %d:%02d left", (int)(left / 60), (int)(left % 60));
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    /* A line that wrapped could not be drawn over. */
    (void)fprintf(stderr, "\r%.*s\033[K", (size.ws_col ? size.ws_col : USUAL_COLUMNS) - 1, line->str);
}

void progress_bar_erase(void)
{
    (void)fputs("\r\033[K", stderr);
}
