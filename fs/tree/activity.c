#include "tree/activity.h"

#include <time.h>

#include "format/json.h"

Activity *activity_new(const char *folder, GError **error)
{
    Activity *activity = g_new(Activity, 1);
    *activity = (Activity){{g_strdup(folder)}, false, PTHREAD_MUTEX_INITIALIZER, .last_error = g_strdup("")};
    for (size_t i = 0; i < RECORD_KINDS; i++) {
        activity->records[i] = spool_new(&activity->folder, error);
        if (!activity->records[i]) {
            activity_free(activity);
            return NULL;
        }
    }
    return activity;
}

void activity_free(Activity *activity)
{
    if (!activity)
        return;
    for (size_t i = 0; i < RECORD_KINDS; i++)
        spool_free(activity->records[i]);
    g_free(activity->folder.path);
    g_free(activity->last_error);
    g_free(activity);
}

char *activity_line(const char *subject, const char *text)
{
    g_autofree char *joined = g_strconcat(subject, *subject ? ": " : "", text, NULL);
    g_autofree char *valid = g_utf8_make_valid(joined, -1);
    GString *line = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (g_unichar_iscntrl(letter))
            g_string_append_printf(line, letter == '\n' ? "\\n" : "\\x%02x", letter);
        else
            g_string_append_unichar(line, letter);
    }
    return g_string_free(g_string_append_c(line, '\n'), false);
}

static void append(Activity *activity, RecordKind kind, const char *bytes, size_t length)
{
    HOLD(&activity->lock);
    spool_append(activity->records[kind], bytes, length, NULL);
}

char *activity_stamp(void)
{
    char stamp[32];
    time_t now = time(NULL);
    struct tm parts;
    return g_strndup(stamp, strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts)));
}

static void log_line(Activity *activity, const char *label, const char *line)
{
    g_autofree char *stamp = activity_stamp();
    g_autofree char *stamped = g_strconcat(stamp, " ", label, line, NULL);
    append(activity, RECORD_LOG, stamped, strlen(stamped));
    if (activity->echoes)
        g_printerr("%s", stamped);
}

void activity_log(Activity *activity, const char *subject, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = activity_line(subject, text);
    log_line(activity, "", line);
}

void activity_log_notes(Activity *activity, const char *subject, const Notes *notes)
{
    for (guint i = 0; i < notes->len; i++)
        activity_log(activity, subject, "%s", (const char *)notes->pdata[i]);
}

void activity_fail(Activity *activity, const char *subject, const GError *error)
{
    g_autofree char *line = activity_line(subject, error->message);
    log_line(activity, "failed: ", line);
    activity_set_last_error(activity, subject, error);
}

void activity_set_last_error(Activity *activity, const char *subject, const GError *error)
{
    g_autofree char *stamp = activity_stamp();
    g_autofree char *line = activity_line(subject, error->message);
    HOLD(&activity->lock);
    g_free(activity->last_error);
    activity->last_error = g_strconcat(stamp, " ", line, NULL);
}

char *activity_last_error(Activity *activity)
{
    HOLD(&activity->lock);
    return g_strdup(activity->last_error);
}

char *activity_reject_line(const char *subject, const Reject *reject)
{
    g_autofree char *line = g_strdup_printf(",\"line\":%" G_GUINT64_FORMAT ",\"values\":[", reject->line);
    g_auto(Buffer) out = {0};
    buffer_append_text(&out, "{\"file\":");
    json_append_text(&out, subject);
    buffer_append_text(&out, line);
    for (size_t i = 0; i < reject->count; i++) {
        buffer_append_text(&out, i ? "," : "");
        if (reject->values[i])
            json_append_text(&out, reject->values[i]);
        else
            buffer_append_text(&out, "null");
    }
    buffer_append_text(&out, "],\"rule\":");
    json_append_text(&out, reject->rule);
    buffer_append_text(&out, ",\"reason\":");
    json_append_text(&out, reject->reason);
    buffer_append_text(&out, "}\n");
    return g_strndup(out.data, out.length);
}

static void add_reject(RejectSink *sink, const Reject *reject)
{
    const ActivityRejects *self = (ActivityRejects *)sink;
    g_autofree char *line = activity_reject_line(self->subject, reject);
    append(self->activity, RECORD_REJECTS, line, strlen(line));
}

ActivityRejects activity_rejects(Activity *activity, const char *subject)
{
    return (ActivityRejects){{add_reject}, activity, subject};
}
