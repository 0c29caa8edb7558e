#include "tree/control_file.h"

#include "core/spec.h"

typedef struct {
    Intake intake;
    ControlFile plan;
    GString *unread;
} Control;

/* Obeys each whole line. A line goes on while a quote is open. */
static bool obey(Intake *intake, const char *bytes, size_t length, Cancel *cancel, GError **error)
{
    Control *self = (Control *)intake;
    GString *unread = g_string_append_len(self->unread, bytes, (gssize)length);
    if (unread->len > SPEC_MAX_BYTES || memchr(bytes, '\0', length))
        return fail(error, ERROR_DATA, "write a line of text: %s", self->plan.form);

    for (const char *end = unread->str; (end = strchr(end, '\n'));) {
        g_autofree char *line = g_strchomp(g_strndup(unread->str, (size_t)(end++ - unread->str)));
        g_auto(GStrv) words = NULL;
        g_autoptr(GError) unparsed = NULL;
        if (!g_shell_parse_argv(line, NULL, &words, &unparsed) &&
            !g_error_matches(unparsed, G_SHELL_ERROR, G_SHELL_ERROR_EMPTY_STRING))
            continue;
        end = g_string_erase(unread, 0, end - unread->str)->str;
        if (words && !self->plan.command(self->plan.context, words, cancel, error))
            return false;
    }
    return !unread->len || unread->str[unread->len - 1] != '\n' ||
           fail(error, ERROR_DATA, "a quote is not closed; close it within the same write");
}

static void free_control(Intake *intake)
{
    Control *self = (Control *)intake;
    if (self->plan.free_context)
        self->plan.free_context(self->plan.context);
    g_string_free(self->unread, true);
    g_free(self);
}

Intake *control_intake_new(ControlFile plan)
{
    Control *self = g_new(Control, 1);
    *self = (Control){{.free = free_control, .obey = obey}, plan, g_string_new(NULL)};
    return &self->intake;
}
