/* The texts in which runs are reported: result.json, list.csv and status lines. */
#include "format/json.h"
#include "jobs/history.h"
#include "tree/activity.h"

#define TIME_SQL(column) "strftime('%Y-%m-%dT%H:%M:%fZ', " column " / 1000.0, 'unixepoch')"
#define SUM_SQL(column)                                                                                      \
    "(SELECT coalesce(sum(" column "), 0) FROM tallies WHERE run = id AND NOT pending AND state <> "         \
    "'unknown')"

#define CHANGES_SQL(column)                                                                                  \
    ", (SELECT sum(" column                                                                                  \
    ") FROM tallies WHERE run = id AND NOT pending AND state <> 'unknown') AS rows_" column
#define ALL_CHANGES_SQL CHANGES_SQL("inserted") CHANGES_SQL("updated") CHANGES_SQL("deleted")

#define QUEUED_SQL TIME_SQL("queued")
#define STARTED_SQL TIME_SQL("started")
#define ENDED_SQL TIME_SQL("ended")
#define LOADED_SQL SUM_SQL("loaded")
#define READ_SQL SUM_SQL("read")
#define REJECTED_SQL SUM_SQL("rejected")

static const char RESULT_SQL[] =
    "SELECT job, number AS id, state, " QUEUED_SQL " AS queued, " STARTED_SQL " AS started, " ENDED_SQL
    " AS ended, (ended - started) / 1000.0 AS seconds, error, " READ_SQL " AS rows_read, " LOADED_SQL
    " AS rows_loaded, " REJECTED_SQL " AS rows_rejected" ALL_CHANGES_SQL " FROM runs WHERE id = ?";

/* The columns of a row, under their own names. A count that its mode does not have is left out. */
static void append_members(Buffer *out, sqlite3_stmt *row, const char *separator)
{
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        int type = sqlite3_column_type(row, i);
        const char *text = (const char *)sqlite3_column_text(row, i);
        if (!text && g_str_has_prefix(sqlite3_column_name(row, i), "rows_"))
            continue;
        buffer_append_text(out, i ? separator : "");
        json_append_text(out, sqlite3_column_name(row, i));
        buffer_append_text(out, ": ");
        if (type == SQLITE_TEXT)
            json_append_text(out, text);
        else
            buffer_append_text(out, text ? text : "null");
    }
}

static char *take_text(Buffer *out)
{
    char *text = g_strndup(out->data, out->length);
    buffer_clear(out);
    return text;
}

char *report_result(History *history, int64_t id)
{
    g_autofree char *left_out = stream_text(history, id, STREAM_LEFT_OUT, 0);
    StateFile *file = &history->file;
    Buffer out = {0};
    HOLD(&file->lock);
    g_autoptr(sqlite3_stmt) run = state_prepare(file, RESULT_SQL, "i", id);
    g_autoptr(sqlite3_stmt) tables = state_prepare(
        file,
        "SELECT origin AS \"from\", target AS \"to\", mode, state, read AS rows_read, loaded AS rows_loaded,"
        " rejected AS rows_rejected, inserted AS rows_inserted, updated AS rows_updated, deleted AS "
        "rows_deleted,"
        " checksum, detail FROM tallies WHERE run = ? AND NOT pending ORDER BY "
        "position",
        "i", id);
    if (!state_step(run))
        return NULL;
    buffer_append_text(&out, "{\n  ");
    append_members(&out, run, ",\n  ");
    buffer_append_text(&out, ",\n  \"tables\": [");
    bool any = false;
    for (; state_step(tables); any = true) {
        buffer_append_text(&out, any ? ",\n    {" : "\n    {");
        append_members(&out, tables, ", ");
        buffer_append_text(&out, "}");
    }
    buffer_append_text(&out, any ? "\n  ],\n  \"left_out\": [" : "],\n  \"left_out\": [");
    g_auto(GStrv) lines = g_strsplit(g_strchomp(left_out), "\n", -1);
    for (char **line = lines; *line; line++) {
        buffer_append_text(&out, line == lines ? "\n    " : ",\n    ");
        json_append_text(&out, *line);
    }
    buffer_append_text(&out, *lines ? "\n  ]\n}\n" : "]\n}\n");
    return take_text(&out);
}

static const char LIST_SQL[] =
    "SELECT n.name, iif(n.name IN (SELECT name FROM definitions), 'yes', 'no'), number, state, " STARTED_SQL
    ", " ENDED_SQL ", iif(id, " LOADED_SQL ", NULL), '\"' || replace(error, '\"', '\"\"') || '\"'"
    " FROM (SELECT name FROM definitions UNION SELECT job FROM runs) n"
    " LEFT JOIN runs ON id = (SELECT max(id) FROM runs WHERE job = n.name) ORDER BY n.name";

char *report_list(History *history)
{
    GString *out = g_string_new("job,saved,id,state,started,ended,rows_loaded,error\n");
    HOLD(&history->file.lock);
    g_autoptr(sqlite3_stmt) rows = state_prepare(&history->file, LIST_SQL, "");
    while (state_step(rows))
        for (int i = 0; i < sqlite3_column_count(rows); i++) {
            const char *text = (const char *)sqlite3_column_text(rows, i);
            g_string_append_printf(out, "%s%c", text ? text : "",
                                   i + 1 < sqlite3_column_count(rows) ? ',' : '\n');
        }
    return g_string_free(out, false);
}

char *report_status(RunState state, uint64_t rows, uint64_t expected, double seconds)
{
    g_autofree char *stamp = activity_stamp();
    double rate = seconds > 0 ? (double)rows / seconds : 0;
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%s %s rows=%" G_GUINT64_FORMAT, stamp, run_state_name(state), rows);
    /* The total is an estimate, so only the end is 100. */
    if (state == RUN_DONE || expected)
        g_string_append_printf(line, " percent=%d",
                               state == RUN_DONE ? 100 : (int)MIN(rows * 100 / expected, 99));
    else
        g_string_append(line, " percent=-");
    g_string_append_printf(line, " rate=%.0f", rate);
    if (state == RUN_DONE || (state == RUN_RUNNING && rows && rows < expected))
        g_string_append_printf(line, " eta=%.0f\n", state == RUN_DONE ? 0 : (double)(expected - rows) / rate);
    else
        g_string_append(line, " eta=-\n");
    return g_string_free(line, false);
}
