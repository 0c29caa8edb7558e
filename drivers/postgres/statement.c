/* Sending statements, waiting for their results, and reading those. */
#include <poll.h>

#include "postgres.h"

int pg_poll(int socket, int events, int milliseconds)
{
    struct pollfd watched = {.fd = socket, .events = (short)events};
    return poll(&watched, 1, milliseconds) > 0 ? watched.revents : 0;
}

bool pg_wait(Postgres *pg, int events, bool *had_input, GError **error)
{
    if (!cancel_check(pg->base.cancel, error)) {
        pg_abandon(pg);
        return false;
    }
    if (!(pg_poll(PQsocket(pg->conn), POLLIN | events, CANCEL_POLL_MS) & ~POLLOUT))
        return true;
    if (had_input)
        *had_input = true;
    if (PQconsumeInput(pg->conn))
        return true;
    pg_set_lost(pg, error);
    return false;
}

bool pg_ready(Postgres *pg, GError **error)
{
    g_clear_pointer(&pg->refusal, PQclear);
    return cancel_check(pg->base.cancel, error) &&
           (!pg->broken || fail(error, EIO, "the connection to the server was given up; try again"));
}

static bool await_result(Postgres *pg, GError **error)
{
    while (PQisBusy(pg->conn)) {
        int unsent = PQflush(pg->conn);
        if (unsent < 0) {
            pg_set_lost(pg, error);
            return false;
        }
        /* Flushing may have read the answer. */
        if (PQisBusy(pg->conn) && !pg_wait(pg, unsent ? POLLOUT : 0, NULL, error))
            return false;
    }
    return true;
}

PGresult *pg_collect(Postgres *pg, int sent, GError **error)
{
    if (sent <= 0) {
        pg_set_lost(pg, error);
        return NULL;
    }
    g_autoptr(PGresult) last = NULL;
    while (await_result(pg, pg->refusal ? NULL : error)) {
        PGresult *result = PQgetResult(pg->conn);
        if (!result)
            return pg->refusal ? NULL : g_steal_pointer(&last);
        ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
            return result;
        if (status == PGRES_FATAL_ERROR && !pg->refusal) {
            pg_set_refused(pg, result, error);
        } else {
            PQclear(last);
            last = result;
        }
    }
    return NULL;
}

PGresult *pg_query(Postgres *pg, const char *sql, const char *const *parameters, GError **error)
{
    int count = 0;
    while (parameters && parameters[count])
        count++;
    if (!pg_ready(pg, error))
        return NULL;
    return pg_collect(pg, PQsendQueryParams(pg->conn, sql, count, NULL, parameters, NULL, NULL, 0), error);
}

PGresult *pg_query_often(Postgres *pg, const char *sql, const char *parameter, GError **error)
{
    if (!pg->prepared)
        return pg_query(pg, sql, PARAMETERS(parameter), error);
    guint place;
    bool known = g_ptr_array_find(pg->prepared, sql, &place);
    g_autofree char *name = g_strdup_printf("spoolfs_%u", known ? place : pg->prepared->len);
    if (!pg_ready(pg, error) ||
        (!known && !pg_succeeded(pg_collect(pg, PQsendPrepare(pg->conn, name, sql, 1, NULL), error))))
        return NULL;
    if (!known)
        g_ptr_array_add(pg->prepared, (char *)sql);
    return pg_collect(pg, PQsendQueryPrepared(pg->conn, name, 1, &parameter, NULL, NULL, 0), error);
}

bool pg_script(Postgres *pg, const char *sql, GError **error)
{
    return pg_ready(pg, error) && pg_succeeded(pg_collect(pg, PQsendQuery(pg->conn, sql), error));
}

bool pg_run_column(Postgres *pg, const PGresult *statements, int column, GError **error)
{
    for (int row = 0; row < PQntuples(statements); row++)
        if (!pg_run(pg, error, "%s", PQgetvalue(statements, row, column)))
            return false;
    return true;
}

PGresult *pg_ask_owned(Postgres *pg, char *sql, GError **error)
{
    PGresult *result = pg_query(pg, sql, NULL, error);
    g_free(sql);
    return result;
}

bool pg_succeeded(PGresult *result)
{
    bool succeeded = result != NULL;
    PQclear(result);
    return succeeded;
}

bool pg_take_flag(PGresult *result, bool *flag)
{
    *flag = result && PQntuples(result) && pg_flag(result, 0, 0);
    return pg_succeeded(result);
}

char *pg_text(const PGresult *result, int row, int column)
{
    return PQgetisnull(result, row, column) ? NULL : g_strdup(PQgetvalue(result, row, column));
}

bool pg_flag(const PGresult *result, int row, int column)
{
    return *PQgetvalue(result, row, column) == 't';
}

int64_t pg_integer(const PGresult *result, int row, int column)
{
    return g_ascii_strtoll(PQgetvalue(result, row, column), NULL, 10);
}

int64_t pg_changed(PGresult *result)
{
    return g_ascii_strtoll(PQcmdTuples(result), NULL, 10);
}

char **pg_list(const PGresult *result, int row, int column)
{
    if (PQgetisnull(result, row, column))
        return NULL;
    GPtrArray *items = g_ptr_array_new();
    for (const char *at = PQgetvalue(result, row, column) + 1; *at && *at != '}'; at += *at == ',') {
        GString *item = g_string_new(NULL);
        for (bool quoted = false; *at && (quoted || (*at != ',' && *at != '}')); at++) {
            if (*at == '"') {
                quoted = !quoted;
                continue;
            }
            at += *at == '\\' && at[1];
            g_string_append_c(item, *at);
        }
        g_ptr_array_add(items, g_string_free(item, false));
    }
    g_ptr_array_add(items, NULL);
    return (char **)g_ptr_array_free(items, false);
}
