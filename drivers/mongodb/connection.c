/* Clients, commands and their replies. */
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

enum {
    CONNECT_MS = 10000,
    UNAUTHORIZED = 13,
    WRITE_CONFLICT = 112,
    SNAPSHOT_TOO_OLD = 239,
    NO_SUCH_TRANSACTION = 251,
    TOO_LARGE_FOR_CACHE = 388
};

bool mongo_accepts(const char *location)
{
    return g_str_has_prefix(location, "mongodb://") || g_str_has_prefix(location, "mongodb+srv://");
}

/* As soon as it is loaded, the library puts counters in /dev/shm, and only a clean exit would remove them. */
__attribute__((constructor)) static void unlink_counters(void)
{
    g_autofree char *name = g_strdup_printf("/mongoc-%d", (int)getpid());
    shm_unlink(name);
}

/* The library would print warnings, which may hold parts of a URL. */
static void start_library(void)
{
    mongoc_init();
    mongoc_log_set_handler(NULL, NULL);
}

static mongoc_uri_t *parse_url(const char *location, GError **error)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_library);
    mongoc_uri_t *url = mongoc_uri_new(location);
    return url ? url
               : fail_null(error, ERROR_DATA,
                           "the URL is not mongodb://user:password@host:port/database?option=value; "
                           "percent-encode special characters in a password");
}

char *mongo_locate(const char *location, char **name, GError **error)
{
    mongoc_uri_t *url = parse_url(location, error);
    if (!url)
        return NULL;
    if (name)
        *name = g_strdup(mongoc_uri_get_database(url));
    mongoc_uri_destroy(url);
    return g_strdup(location);
}

bool mongo_fail(Mongo *mongo, const bson_error_t *cause, GError **error)
{
    g_autofree char *said = g_utf8_make_valid(cause->message, -1);
    bool is_of_server = cause->domain == MONGOC_ERROR_SERVER;
    if (cause->domain == MONGOC_ERROR_STREAM || cause->domain == MONGOC_ERROR_SERVER_SELECTION ||
        cause->domain == MONGOC_ERROR_WRITE_CONCERN) {
        mongo->is_broken = true;
        return fail(error, EIO, "%s; check the host and port, and that the server is running", said);
    }
    if ((cause->domain == MONGOC_ERROR_CLIENT && cause->code == MONGOC_ERROR_CLIENT_AUTHENTICATE) ||
        (is_of_server && cause->code == UNAUTHORIZED))
        return fail(error, EACCES, "%s; check the user and its roles", said);
    if (is_of_server && cause->code == SNAPSHOT_TOO_OLD)
        return fail(error, EIO,
                    "%s; raise the server's minSnapshotHistoryWindowInSeconds, or read without a snapshot "
                    "under strict=no",
                    said);
    if (is_of_server && cause->code == TOO_LARGE_FOR_CACHE)
        return fail(error, ENOSPC, "%s; use a job with commit=shard, or give the server a larger cache",
                    said);
    if (is_of_server && (cause->code == WRITE_CONFLICT || cause->code == NO_SUCH_TRANSACTION))
        return fail(error, EBUSY,
                    "%s; try again, or if the load is too long for one transaction, use commit=shard", said);
    return fail(error, ERROR_DATA, "%s", said);
}

bson_t *mongo_ask(Mongo *mongo, const char *database, bson_t *command, GError **error)
{
    g_autoptr(bson_t) owned = command;
    bson_t reply;
    bson_error_t cause;
    bool done = mongoc_client_command_simple(mongo->client, database, owned, NULL, &reply, &cause) ||
                mongo_fail(mongo, &cause, error);
    bson_t *copy = done ? bson_copy(&reply) : NULL;
    bson_destroy(&reply);
    return copy;
}

bool mongo_run(Mongo *mongo, const char *database, bson_t *command, GError **error)
{
    g_autoptr(bson_t) reply = mongo_ask(mongo, database, command, error);
    const char *refusal = reply ? document_text(reply, "writeErrors.0.errmsg") : NULL;
    const char *doubt = reply ? document_text(reply, "writeConcernError.errmsg") : NULL;
    if (doubt)
        return fail(error, ERROR_OUTCOME_UNKNOWN,
                    "%s; look at the replicas, and at what the collection holds", doubt);
    return reply && (!refusal || fail(error, ERROR_DATA, "%s", refusal));
}

bool mongo_next(Mongo *mongo, mongoc_cursor_t *cursor, const bson_t **document, GError **error)
{
    bson_error_t cause;
    return mongoc_cursor_next(cursor, document) ||
           (mongoc_cursor_error(cursor, &cause) && mongo_fail(mongo, &cause, error));
}

static bool find(const bson_t *document, const char *path, bson_iter_t *found)
{
    bson_iter_t top;
    return bson_iter_init(&top, document) && bson_iter_find_descendant(&top, path, found);
}

const char *document_text(const bson_t *document, const char *path)
{
    bson_iter_t found;
    return find(document, path, &found) && BSON_ITER_HOLDS_UTF8(&found) ? bson_iter_utf8(&found, NULL) : NULL;
}

int64_t document_integer(const bson_t *document, const char *path)
{
    bson_iter_t found;
    return find(document, path, &found) ? bson_iter_as_int64(&found) : 0;
}

bool document_part(const bson_t *document, const char *path, bson_t *part)
{
    bson_iter_t found;
    uint32_t length;
    const uint8_t *bytes;
    if (!find(document, path, &found) || !BSON_ITER_HOLDS_DOCUMENT(&found))
        return false;
    bson_iter_document(&found, &length, &bytes);
    return bson_init_static(part, bytes, length);
}

static void clear_replacement(void *replacement)
{
    table_name_clear(&((Replacement *)replacement)->name);
    table_name_clear(&((Replacement *)replacement)->hidden);
}

Connection *mongo_connect(const char *location, ConnectFlags flags, Cancel *cancel, GError **error)
{
    mongoc_uri_t *url = parse_url(location, error);
    if (!url)
        return NULL;
    if (!mongoc_write_concern_is_acknowledged(mongoc_uri_get_write_concern(url))) {
        mongoc_uri_destroy(url);
        return fail_null(error, ERROR_DATA,
                         "with w=0 the server would not report a failed load; leave it out");
    }
    if (!mongoc_uri_get_option_as_int32(url, MONGOC_URI_CONNECTTIMEOUTMS, 0))
        mongoc_uri_set_option_as_int32(url, MONGOC_URI_CONNECTTIMEOUTMS, CONNECT_MS);
    Mongo *mongo = g_new(Mongo, 1);
    /* Two URLs may reach one server, and a reader never holds up a writer there. */
    *mongo = (Mongo){{&MONGO_DRIVER, cancel, .identity = g_strdup_printf(MONGO_DIALECT ":%p", (void *)mongo)},
                     mongoc_client_new_from_uri(url),
                     .is_read_only = flags & CONNECT_READ_ONLY,
                     .replacements = g_array_new(false, false, sizeof(Replacement)),
                     g_array_new(false, false, sizeof(TableName)),
                     g_ptr_array_new_with_free_func((GDestroyNotify)bson_destroy)};
    mongoc_uri_destroy(url);
    g_array_set_clear_func(mongo->replacements, clear_replacement);
    g_array_set_clear_func(mongo->drops, (GDestroyNotify)table_name_clear);
    if (mongo->client)
        mongoc_client_set_error_api(mongo->client, MONGOC_ERROR_API_VERSION_2);
    g_autoptr(bson_t) greeting =
        mongo->client ? mongo_ask(mongo, "admin", BCON_NEW("hello", BCON_INT32(1)), error)
                      : fail_null(error, ERROR_DATA, "the URL's options cannot be used; check those for TLS");
    if (!greeting) {
        mongo_disconnect(&mongo->base);
        return NULL;
    }
    mongo->has_transactions =
        document_text(greeting, "setName") || g_strcmp0(document_text(greeting, "msg"), "isdbgrid") == 0;
    return &mongo->base;
}

void mongo_disconnect(Connection *db)
{
    Mongo *mongo = mongo_of(db);
    if (!mongo)
        return;
    mongoc_client_session_destroy(mongo->session);
    mongoc_client_destroy(mongo->client);
    g_array_unref(mongo->replacements);
    g_array_unref(mongo->drops);
    g_ptr_array_unref(mongo->pending);
    g_free(db->identity);
    g_free(mongo);
}
