/* One stream of rows out of the server. In the text format, fetching only gathers whole lines, and decode.c
 * splits them. Rows that are relayed to another COPY are gathered in its format, and never looked at. */
#include <poll.h>

#include "postgres.h"

/* How long rows that have arrived may wait for their batch to fill. */
enum { LINGER_MS = 50 };

enum { NAP_MICROSECONDS = 500, ROWS_BEFORE_NAPS = 1000 };

typedef struct {
    RowSource base;
    Postgres *pg;
    char *statement;  /* until the first fetch runs it */
    ValueKind *kinds; /* for each column */
    bool relayed;
    bool binary;
    uint64_t rows; /* fetched so far */
    bool drained;  /* the last row has been fetched */
    bool ended;    /* and the server's verdict read */
} Reader;

static bool start_copy(Reader *reader, GError **error)
{
    g_autofree char *statement = g_steal_pointer(&reader->statement);
    reader->ended = !pg_run(reader->pg, error, "%s%s", statement, reader->binary ? " (FORMAT binary)" : "");
    return !reader->ended;
}

static Fetch end_copy(Reader *reader, GError **error)
{
    if (reader->ended)
        return FETCH_END;
    reader->ended = true;
    return pg_succeeded(pg_collect(reader->pg, 1, error)) ? FETCH_END : FETCH_FAILED;
}

/* A message is one row. In the binary format the first also has the header, and the last is the trailer. */
static bool gather(Reader *reader, const char *message, size_t length, Buffer *rows)
{
    if (reader->binary && !reader->rows) {
        if (length < sizeof PG_BINARY_HEADER ||
            memcmp(message, PG_BINARY_HEADER, sizeof PG_BINARY_HEADER) != 0)
            return false;
        message += sizeof PG_BINARY_HEADER;
        length -= sizeof PG_BINARY_HEADER;
    }
    if (reader->binary && length == sizeof PG_BINARY_TRAILER &&
        memcmp(message, PG_BINARY_TRAILER, length) == 0)
        return true;
    buffer_append(rows, message, length);
    reader->rows++;
    return true;
}

/* The server sends 8 kB at a time, and pays for waking whoever waits on the socket. A nap lets several pile
 * up. */
static bool await_rows(Reader *reader, GError **error)
{
    if (reader->rows > ROWS_BEFORE_NAPS && !pg_poll(PQsocket(reader->pg->conn), POLLIN, 0))
        g_usleep(NAP_MICROSECONDS);
    return pg_wait(reader->pg, 0, NULL, error);
}

static Fetch fetch_rows(RowSource *self, Batch *batch, GError **error)
{
    Reader *reader = (Reader *)self;
    Postgres *pg = reader->pg;
    if (!cancel_check(pg->base.cancel, error) || (reader->statement && !start_copy(reader, error)))
        return FETCH_FAILED;
    Buffer *rows = reader->relayed ? &batch->encoded : &batch->raw;
    batch->first_line = reader->rows + 1;
    uint64_t last_row = reader->rows + batch_row_limit(batch->width);
    gint64 until = g_get_monotonic_time() + LINGER_MS * G_TIME_SPAN_MILLISECOND;
    while (!reader->drained && reader->rows < last_row && rows->length < BATCH_BYTES) {
        char *message;
        int length = PQgetCopyData(pg->conn, &message, true);
        if (length > 0) {
            bool understood = gather(reader, message, (size_t)length, rows);
            PQfreemem(message);
            if (!understood) {
                error_set(error, EIO, "the server's binary COPY has an unknown header; set strict=no");
                return FETCH_FAILED;
            }
        } else if (length == -1) {
            reader->drained = true;
        } else if (length < 0) {
            pg_set_lost(pg, error);
            return FETCH_FAILED;
        } else if (rows->length && g_get_monotonic_time() > until) {
            break;
        } else if (!await_rows(reader, error)) {
            return FETCH_FAILED;
        }
    }
    if (reader->relayed)
        batch->rows = reader->rows + 1 - batch->first_line;
    return rows->length ? FETCH_MORE : end_copy(reader, error);
}

static bool decode_rows(const RowSource *self, Batch *batch, GError **error)
{
    return pg_decode(((const Reader *)self)->kinds, batch, error);
}

static void reader_free(RowSource *self)
{
    Reader *reader = (Reader *)self;
    if (!reader->statement && !reader->ended)
        pg_abandon(reader->pg);
    g_free(reader->statement);
    g_free(reader->kinds);
    g_free(reader);
}

RowSource *pg_copy_out(Postgres *pg, const Shape *shape, char *statement)
{
    Reader *reader = g_new(Reader, 1);
    *reader = (Reader){
        {shape, "row", fetch_rows, decode_rows, reader_free}, pg, statement, g_new(ValueKind, shape->count)};
    for (size_t i = 0; i < shape->count; i++)
        reader->kinds[i] = pg_kind_of_type(&shape->columns[i].type);
    return &reader->base;
}

bool pg_copy_out_relay(RowSource *source, bool binary)
{
    Reader *reader = (Reader *)source;
    if (source->fetch != fetch_rows || !reader->statement)
        return false;
    reader->relayed = true;
    reader->binary = binary;
    source->decode = NULL;
    return true;
}
