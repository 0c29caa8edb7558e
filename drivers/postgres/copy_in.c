/* One stream of rows into the server.
 *
 * libpq holds back a server's error until the COPY is ended, which could be gigabytes later. But a server
 * that is taking rows is silent, so input that is not a notice is a reason to end the statement and look. If
 * all was well after all, another COPY carries on. */
#include <poll.h>

#include "postgres.h"

enum { PIECE_BYTES = 1 << 20 };

const char PG_BINARY_HEADER[19] = "PGCOPY\n\377\r\n";
const char PG_BINARY_TRAILER[2] = "\377\377";

/* The column that a context names after its line number. Names there are not quoted. */
static const char *find_column(const CopyIn *copy, const char *rest)
{
    if (!g_str_has_prefix(rest, ", column "))
        return NULL;
    rest += strlen(", column ");
    for (char *const *name = copy->columns; *name; name++)
        if (g_str_has_prefix(rest, *name) && strchr(":\n", rest[strlen(*name)]))
            return *name;
    return NULL;
}

/* The context reads `COPY table, line 7, column name: "value"`, in the server's language. */
static void blame_row(CopyIn *copy, GError **error)
{
    g_autofree char *start = g_strdup_printf("COPY %s, ", copy->into->name);
    const char *context = strstr(pg_refusal_field(copy->pg, PG_DIAG_CONTEXT), start);
    if (context) {
        context += strlen(start);
        char *rest;
        uint64_t line = g_ascii_strtoull(context + strcspn(context, "0123456789\n"), &rest, 10);
        copy->blame->row = line ? copy->sent_earlier + line : 0;
        const char *column = find_column(copy, rest);
        if (column && !*pg_refusal_field(copy->pg, PG_DIAG_COLUMN_NAME))
            g_prefix_error(error, "column \"%s\": ", column);
    }
    pg_blame_key(copy->pg, copy->blame);
}

static bool send_bytes(Postgres *pg, const char *bytes, size_t length, bool *had_input, GError **error)
{
    for (size_t at = 0; at < length; at += PIECE_BYTES) {
        int unsent = PQputCopyData(pg->conn, bytes + at, (int)MIN(length - at, PIECE_BYTES)) == 1
                         ? PQflush(pg->conn)
                         : -1;
        for (; unsent > 0; unsent = PQflush(pg->conn))
            if (!pg_wait(pg, POLLOUT, had_input, error))
                return false;
        if (unsent < 0) {
            pg_set_lost(pg, error);
            return false;
        }
    }
    return true;
}

bool pg_copy_start(CopyIn *copy, GError **error)
{
    bool named = copy->columns[0] != NULL;
    copy->notices = copy->pg->notices;
    copy->sent_earlier = copy->sent;
    copy->open = pg_run(copy->pg, error, "COPY %T %s%L%s FROM STDIN (FORMAT %s)", copy->into,
                        named ? "(" : "", copy->columns, named ? ")" : "", copy->binary ? "binary" : "text");
    return copy->open &&
           (!copy->binary || send_bytes(copy->pg, PG_BINARY_HEADER, sizeof PG_BINARY_HEADER, NULL, error));
}

bool pg_copy_end(CopyIn *copy, GError **error)
{
    if (copy->binary && !send_bytes(copy->pg, PG_BINARY_TRAILER, sizeof PG_BINARY_TRAILER, NULL, error))
        return false;
    copy->open = false;
    g_autoptr(PGresult) result = pg_collect(copy->pg, PQputCopyEnd(copy->pg->conn, NULL), error);
    if (result)
        copy->stored += pg_changed(result);
    else
        blame_row(copy, error);
    return result != NULL;
}

bool pg_copy_send(CopyIn *copy, const Batch *batch, GError **error)
{
    Postgres *pg = copy->pg;
    bool had_input = false;
    if (!cancel_check(pg->base.cancel, error) ||
        (pg_poll(PQsocket(pg->conn), POLLIN, 0) && !pg_wait(pg, 0, &had_input, error)) ||
        !send_bytes(pg, batch->encoded.data, batch->encoded.length, &had_input, error))
        return false;
    copy->sent += batch->rows;
    if (!had_input)
        return true;
    PQisBusy(pg->conn); /* delivers the notices that have come */
    return pg->notices != copy->notices || (pg_copy_end(copy, error) && pg_copy_start(copy, error));
}
