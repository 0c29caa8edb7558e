/* A stream is a row for each append, keyed by its offset. */
#include "jobs/history.h"

#define LENGTH_SQL                                                                                           \
    "coalesce((SELECT start + length(bytes) FROM streams WHERE run = ?1 AND name = ?2 ORDER BY start DESC "  \
    "LIMIT 1), 0)"

void stream_append(History *history, int64_t id, const char *name, const char *text)
{
    HOLD(&history->file.lock);
    state_run(&history->file, NULL, "INSERT INTO streams VALUES (?1, ?2, " LENGTH_SQL ", CAST(?3 AS BLOB))",
              "itt", id, name, text);
}

uint64_t stream_length(History *history, int64_t id, const char *name)
{
    HOLD(&history->file.lock);
    g_autoptr(sqlite3_stmt) length = state_prepare(&history->file, "SELECT " LENGTH_SQL, "it", id, name);
    return state_step(length) ? (uint64_t)sqlite3_column_int64(length, 0) : 0;
}

size_t stream_read(History *history, int64_t id, const char *name, uint64_t offset, char *to, size_t length)
{
    HOLD(&history->file.lock);
    g_autoptr(sqlite3_stmt) rows = state_prepare(
        &history->file,
        "SELECT substr(bytes, max(?3 - start, 0) + 1) FROM streams WHERE run = ?1 AND name = ?2 AND start >="
        " (SELECT max(start) FROM streams WHERE run = ?1 AND name = ?2 AND start <= ?3) ORDER BY start",
        "iti", id, name, (int64_t)offset);
    size_t got = 0;
    while (got < length && state_step(rows)) {
        const void *bytes = sqlite3_column_blob(rows, 0);
        size_t more = MIN((size_t)sqlite3_column_bytes(rows, 0), length - got);
        if (more)
            memcpy(to + got, bytes, more);
        got += more;
    }
    return got;
}

char *stream_text(History *history, int64_t id, const char *name, uint64_t offset)
{
    size_t length = MAX(stream_length(history, id, name), offset) - offset;
    char *text = g_malloc(length + 1);
    text[stream_read(history, id, name, offset, text, length)] = '\0';
    return text;
}
