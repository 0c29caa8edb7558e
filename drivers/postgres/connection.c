/* Opening, reusing and closing connections, none of which may hang on a server that has stopped. */
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "postgres.h"

enum { CONNECT_SECONDS = 10, ROLLBACK_MS = 1000, CLOSE_MS = 300 };

static gint64 time_after(int64_t milliseconds)
{
    return g_get_monotonic_time() + milliseconds * G_TIME_SPAN_MILLISECOND;
}

static const char *probe_deadline(Cancel *cancel)
{
    Deadline *deadline = (Deadline *)cancel;
    if (!deadline->until && cancel_requested(deadline->after))
        deadline->until = time_after(deadline->milliseconds);
    return deadline->until && g_get_monotonic_time() > deadline->until ? "the server did not answer" : NULL;
}

void pg_deadline_init(Deadline *deadline, Cancel *after, int milliseconds)
{
    *deadline =
        (Deadline){{.probe = probe_deadline}, after, milliseconds, after ? 0 : time_after(milliseconds)};
}

static void count_notice(void *pg, G_GNUC_UNUSED const PGresult *notice)
{
    ((Postgres *)pg)->notices++;
}

/* libpq leaves connect_timeout to the callers of its asynchronous form. */
static int64_t connect_seconds(PGconn *conn)
{
    int64_t seconds = CONNECT_SECONDS;
    PQconninfoOption *options = PQconninfo(conn);
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        if (g_str_equal(option->keyword, "connect_timeout") && option->val && *option->val)
            seconds = g_ascii_strtoll(option->val, NULL, 10);
    PQconninfoFree(options);
    return seconds > 0 && seconds < INT_MAX ? seconds : INT_MAX;
}

static bool fail_to_connect(PGconn *conn, GError **error)
{
    const char *said = PQerrorMessage(conn);
    int code = EIO;
    const char *remedy = "check the host and port, and that the server is running";
    if (PQconnectionNeedsPassword(conn) || strstr(said, "authentication failed")) {
        code = EACCES;
        remedy = "check the user, and give the password in ~/.pgpass or PGPASSWORD";
    } else if (strstr(said, "pg_hba.conf") || strstr(said, "permission denied") || strstr(said, "role \"")) {
        code = EACCES;
        remedy = "check the user, and that the server lets it connect to this database";
    } else if (strstr(said, "not currently accepting")) {
        remedy = "wait until it is opened again, with ALTER DATABASE and ALLOW_CONNECTIONS true";
    } else if (strstr(said, "database \"")) {
        remedy = "check the database's name, or create it with createdb";
    } else if (strstr(said, "too many") || strstr(said, "connection slots")) {
        remedy = "close other connections, or raise the server's max_connections";
    }
    return fail(error, code, "%.*s; %s", (int)strcspn(said, "\n"), said, remedy);
}

static bool await_connection(PGconn *conn, Cancel *cancel, GError **error)
{
    int64_t seconds = connect_seconds(conn);
    gint64 until = time_after(seconds * 1000);
    PostgresPollingStatusType state = PGRES_POLLING_WRITING;
    while (state != PGRES_POLLING_OK) {
        if (state == PGRES_POLLING_FAILED || PQstatus(conn) == CONNECTION_BAD)
            return fail_to_connect(conn, error);
        if (!cancel_check(cancel, error))
            return false;
        if (g_get_monotonic_time() > until)
            return fail(error, EIO,
                        "the server at %s, port %s, did not answer in %d s; check the host and port, or "
                        "raise connect_timeout in the URL",
                        PQhost(conn), PQport(conn), (int)seconds);
        if (pg_poll(PQsocket(conn), state == PGRES_POLLING_READING ? POLLIN : POLLOUT, CANCEL_POLL_MS))
            state = PQconnectPoll(conn);
    }
    return PQsetnonblocking(conn, 1) == 0 || fail_to_connect(conn, error);
}

static bool identify(Postgres *pg, GError **error)
{
    g_autoptr(PGresult) result = pg_query(
        pg,
        "SELECT 'postgresql:' || oid || ':' || extract(epoch FROM pg_postmaster_start_time()),"
        " current_setting('server_version_num')::int >= 140000 AND version() ~* 'linux', pg_backend_pid()"
        " FROM pg_database WHERE datname = current_database()",
        NULL, error);
    if (!result)
        return false;
    pg->base.identity = pg_text(result, 0, 0);
    pg->watches_client = pg_flag(result, 0, 1);
    /* A pooler answers with a process id of its own making, and may change the session at any time. */
    pg->prepared = pg_integer(result, 0, 2) == PQbackendPID(pg->conn) ? g_ptr_array_new() : NULL;
    return true;
}

Connection *pg_connect(const char *location, ConnectFlags flags, Cancel *cancel, GError **error)
{
    /* The URL overrides what comes before it here, and is overridden by what follows. */
    static const char *const KEYWORDS[] = {"fallback_application_name",
                                           "keepalives_idle",
                                           "keepalives_interval",
                                           "keepalives_count",
                                           "dbname",
                                           "client_encoding",
                                           NULL};
    char *url = pg_locate(location, NULL, error);
    if (!url)
        return NULL;
    Postgres *pg = g_new0(Postgres, 1);
    pg->base = (Connection){.driver = &POSTGRES_DRIVER, .cancel = cancel};
    pg->location = url;
    pg->read_only = flags & CONNECT_READ_ONLY;
    pg->conn = PQconnectStartParams(KEYWORDS, PARAMETERS("spoolfs", "30", "10", "3", url, "UTF8"), true);
    PQsetNoticeReceiver(pg->conn, count_notice, pg);
    if (await_connection(pg->conn, cancel, error) && identify(pg, error))
        return &pg->base;
    pg_disconnect(&pg->base);
    return NULL;
}

static void *send_cancel(void *request)
{
    char ignored[256];
    PQcancel(request, ignored, sizeof ignored);
    PQfreeCancel(request);
    return NULL;
}

void pg_abandon(Postgres *pg)
{
    bool running = !pg->broken && PQtransactionStatus(pg->conn) == PQTRANS_ACTIVE;
    PGcancel *request = running ? PQgetCancel(pg->conn) : NULL;
    if (request)
        pthread_detach(thread_start(send_cancel, request));
    pg->broken = true;
}

/* The server counts a connection until its process has gone, which is when it closes the socket. */
static void await_close(int socket)
{
    char discarded[16384];
    shutdown(socket, SHUT_WR);
    for (gint64 until = time_after(CLOSE_MS); g_get_monotonic_time() < until;)
        if (pg_poll(socket, POLLIN, CANCEL_POLL_MS) &&
            recv(socket, discarded, sizeof discarded, MSG_DONTWAIT) <= 0)
            break;
    close(socket);
}

void pg_disconnect(Connection *db)
{
    Postgres *pg = pg_of(db);
    if (!pg)
        return;
    pg_abandon(pg);
    int socket = PQstatus(pg->conn) == CONNECTION_OK ? fcntl(PQsocket(pg->conn), F_DUPFD_CLOEXEC, 0) : -1;
    g_clear_slist(&pg->deferred, (GDestroyNotify)PQclear);
    PQfinish(pg->conn);
    if (socket >= 0)
        await_close(socket);
    PQclear(pg->refusal);
    g_clear_pointer(&pg->prepared, g_ptr_array_unref);
    g_free(pg->location);
    g_free(db->identity);
    g_free(pg);
}

bool pg_reset(Connection *db)
{
    Postgres *pg = pg_of(db);
    PGTransactionStatusType status = PQtransactionStatus(pg->conn);
    if (pg->broken || status == PQTRANS_ACTIVE || status == PQTRANS_UNKNOWN)
        return false;
    /* All that a server says to an idle connection is goodbye. */
    if (status == PQTRANS_IDLE)
        return !pg_poll(PQsocket(pg->conn), POLLIN, 0);

    Deadline deadline;
    pg_deadline_init(&deadline, NULL, ROLLBACK_MS);
    Cancel *cancel = db->cancel;
    db->cancel = &deadline.cancel;
    bool usable = pg_script(pg, "ROLLBACK", NULL);
    db->cancel = cancel;
    return usable;
}
