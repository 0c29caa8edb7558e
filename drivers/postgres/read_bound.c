#include <poll.h>

#include "postgres.h"

typedef struct {
    RowSource base;
    Postgres *pg;
    uint64_t rows;
    bool ended;
} BoundReader;

static Value store_cell(Batch *batch, const PGresult *result, int column, const Type *type)
{
    const char *text = PQgetvalue(result, 0, column);
    size_t length = (size_t)PQgetlength(result, 0, column);
    ValueKind kind = pg_kind_of_type(type);
    if (PQgetisnull(result, 0, column))
        return value_null();
    if (kind == VALUE_BOOLEAN)
        return value_scalar(kind, *text == 't');
    if (kind != VALUE_BLOB)
        return batch_store(batch, kind, text, length);
    char *bytes = batch_allocate(batch, length / 2);
    hex_decode(bytes, text + 2, length - 2);
    return value_slice(kind, bytes, length / 2 - 1);
}

static Fetch fetch_rows(RowSource *self, Batch *batch, GError **error)
{
    BoundReader *reader = (BoundReader *)self;
    Postgres *pg = reader->pg;
    for (size_t bytes = 0;
         !reader->ended && bytes < BATCH_BYTES && batch->rows < batch_row_limit(batch->width);) {
        while (PQisBusy(pg->conn))
            if (!pg_wait(pg, PQflush(pg->conn) > 0 ? POLLOUT : 0, NULL, error))
                return FETCH_FAILED;
        g_autoptr(PGresult) result = PQgetResult(pg->conn);
        reader->ended = !result;
        if (!result || PQresultStatus(result) == PGRES_TUPLES_OK)
            continue;
        if (PQresultStatus(result) != PGRES_SINGLE_TUPLE) {
            pg_set_refused(pg, g_steal_pointer(&result), error);
            return FETCH_FAILED;
        }
        Value *row = batch_next_row(batch);
        for (size_t i = 0; i < batch->width; i++) {
            row[i] = store_cell(batch, result, (int)i, &self->shape->columns[i].type);
            bytes += row[i].length;
        }
        batch_keep_row(batch, ++reader->rows);
    }
    return batch->rows ? FETCH_MORE : FETCH_END;
}

static void reader_free(RowSource *self)
{
    BoundReader *reader = (BoundReader *)self;
    if (!reader->ended)
        pg_abandon(reader->pg);
    g_free(reader);
}

RowSource *pg_read_bound(Postgres *pg, const Shape *shape, const char *select, const GPtrArray *values,
                         GError **error)
{
    if (!pg_ready(pg, error))
        return NULL;
    if (!PQsendQueryParams(pg->conn, select, (int)values->len - 1, NULL, (const char *const *)values->pdata,
                           NULL, NULL, 0) ||
        !PQsetSingleRowMode(pg->conn)) {
        pg_set_lost(pg, error);
        return NULL;
    }
    BoundReader *reader = g_new(BoundReader, 1);
    *reader = (BoundReader){{shape, "row", fetch_rows, NULL, reader_free}, pg};
    return &reader->base;
}
