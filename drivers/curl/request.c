#include "request.h"

#include <sys/socket.h>

enum { CHUNK_BYTES = 128 * 1024, HTTP_REDIRECT = 300 };

static void start_library(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

Curl *request_link_new(size_t size, const StoreDriver *driver, const char *server, Cancel *cancel)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    Curl *curl = g_malloc0(size);
    *curl = (Curl){{driver, cancel}, g_strdup(server), curl_multi_init(), curl_easy_init()};
    return curl;
}

static void end_request(Curl *curl)
{
    /* libcurl would otherwise wait, for as long as it takes, to hear what the server says to an end. */
    curl_easy_setopt(curl->easy, CURLOPT_TIMEOUT_MS, 1L);
    curl_easy_setopt(curl->easy, CURLOPT_NOPROGRESS, 1L); /* the Cancel may be gone */
    curl_multi_remove_handle(curl->multi, curl->easy);
    g_clear_pointer(&curl->lines, curl_slist_free_all);
    curl->running = false;
}

/* libcurl says QUIT to an FTP server, and would wait for the reply of one that has stalled. */
static void stop_listening(Curl *curl)
{
    curl_socket_t socket = CURL_SOCKET_BAD;
    curl_easy_getinfo(curl->easy, CURLINFO_ACTIVESOCKET, &socket);
    if (socket != CURL_SOCKET_BAD)
        shutdown(socket, SHUT_RD);
}

void request_link_free(StoreLink *link)
{
    Curl *curl = curl_of(link);
    stop_listening(curl);
    end_request(curl);
    curl_easy_cleanup(curl->easy);
    curl_multi_cleanup(curl->multi);
    buffer_clear(&curl->body);
    g_free(curl->server);
    g_free(curl);
}

static size_t keep_body(char *bytes, G_GNUC_UNUSED size_t one, size_t length, void *curl)
{
    buffer_append(&((Curl *)curl)->body, bytes, length);
    return length;
}

static size_t keep_reply(char *line, G_GNUC_UNUSED size_t one, size_t length, void *pointer)
{
    Curl *curl = pointer;
    g_snprintf(curl->reply, sizeof curl->reply, "%.*s", (int)MIN(length, sizeof curl->reply), line);
    g_strchomp(curl->reply);
    return length;
}

/* libcurl waits for some of FTP's replies within one step, and calls only this meanwhile. */
static int should_abort(void *curl, G_GNUC_UNUSED curl_off_t to_receive, G_GNUC_UNUSED curl_off_t received,
                        G_GNUC_UNUSED curl_off_t to_send, G_GNUC_UNUSED curl_off_t sent)
{
    return cancel_requested(((Curl *)curl)->link.cancel);
}

const char *environment_value(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

void request_prepare(Curl *curl, const char *url)
{
    CURL *easy = curl->easy;
    end_request(curl);
    curl_easy_reset(easy);
    curl->body.length = 0;
    *curl->reason = *curl->reply = '\0';
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "spoolfs/" SPOOLFS_VERSION);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, curl->reason);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, curl);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, keep_reply);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, curl);
    curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, should_abort);
    curl_easy_setopt(easy, CURLOPT_XFERINFODATA, curl);
    curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)CHUNK_BYTES);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    if (environment_value("SSL_CERT_FILE"))
        curl_easy_setopt(easy, CURLOPT_CAINFO, environment_value("SSL_CERT_FILE"));
}

void request_add_line(Curl *curl, CURLoption option, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    curl->lines = curl_slist_append(curl->lines, line);
    curl_easy_setopt(curl->easy, option, curl->lines);
}

long request_status(Curl *curl)
{
    long status = 0;
    curl_easy_getinfo(curl->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

const char *request_header(Curl *curl, const char *name)
{
    struct curl_header *header;
    return curl_easy_header(curl->easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                         : NULL;
}

StoredInfo request_file_info(Curl *curl)
{
    curl_off_t size = -1, time = -1;
    curl_easy_getinfo(curl->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &size);
    curl_easy_getinfo(curl->easy, CURLINFO_FILETIME_T, &time);
    const char *tag = request_header(curl, "ETag");
    curl->tag = tag ? (int64_t)g_str_hash(tag) + 1 : 0;
    return (StoredInfo){STORED_FILE, size < 0 ? UNKNOWN_SIZE : (uint64_t)size,
                        tag ? curl->tag : MAX(time, 0)};
}

int request_code_for(long status)
{
    switch (status) {
    case 401:
    case 403:
        return EACCES;
    case 404:
    case 410:
        return ENOENT;
    case 408:
    case 429:
    case 500:
    case 502:
    case 503:
    case 504:
        return ERROR_DROPPED;
    default:
        return EIO;
    }
}

static bool explain(Curl *curl, GError **error)
{
    const char *reason = *curl->reason ? curl->reason : curl_easy_strerror(curl->result);
    switch (curl->result) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_CONNECT:
        return fail(error, ERROR_UNREACHABLE, "%s; check the address, and that the server is running",
                    reason);
    case CURLE_SSL_CONNECT_ERROR:
        return fail(error, ERROR_UNREACHABLE, "%s; check that the server speaks TLS on that port", reason);
    case CURLE_PARTIAL_FILE:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return fail(error, ERROR_DROPPED, "the connection was dropped (%s)", reason);
    case CURLE_PEER_FAILED_VERIFICATION:
        return fail(error, EACCES, "%s; if you trust its issuer, name that certificate in SSL_CERT_FILE",
                    reason);
    case CURLE_LOGIN_DENIED:
        return fail(error, EACCES, "the server refused the login (%s); put the user and password in ~/.netrc",
                    curl->reply);
    case CURLE_USE_SSL_FAILED:
        return fail(error, EACCES, "the server offers no TLS; ftp:// does without, in plain text");
    default:
        /* An FTP reply in the 400s says that the trouble will pass. */
        if (g_ascii_isdigit(*curl->reply))
            return fail(error, *curl->reply == '4' ? ERROR_DROPPED : EIO, "the server says: %s", curl->reply);
        return fail(error, EIO, "%s", reason);
    }
}

static void start(Curl *curl)
{
    curl->result = CURLE_OK;
    curl->running = true;
    curl_multi_add_handle(curl->multi, curl->easy);
}

static bool step(Curl *curl, GError **error)
{
    size_t before = curl->body.length;
    int count;
    curl_multi_perform(curl->multi, &count);
    const CURLMsg *message = curl_multi_info_read(curl->multi, &count);
    if (message) {
        curl->result = message->data.result;
        curl->running = false;
    } else if (curl->body.length == before) {
        curl_multi_poll(curl->multi, NULL, 0, CANCEL_POLL_MS, NULL);
    }
    return cancel_check(curl->link.cancel, error);
}

static bool judge(Curl *curl, GError **error)
{
    return curl->result == CURLE_OK ? !curl->judge || curl->judge(curl, error) : explain(curl, error);
}

bool request_run(Curl *curl, GError **error)
{
    for (start(curl); curl->running;)
        if (!step(curl, error))
            return false;
    return judge(curl, error);
}

bool request_peek(Curl *curl, GError **error)
{
    for (start(curl);
         curl->running && (!curl->body.length || (curl->judge && request_status(curl) >= HTTP_REDIRECT &&
                                                  curl->body.length < CHUNK_BYTES));)
        if (!step(curl, error))
            return false;
    /* What came before a drop is good, and the reader hears of the drop after it. */
    return curl->body.length ? !curl->judge || curl->judge(curl, error) : judge(curl, error);
}

typedef struct {
    ByteSource source;
    Curl *curl;
    size_t taken;      /* of the body */
    uint64_t unwanted; /* a server may answer a range with the whole file */
} Reader;

static ssize_t read_on(ByteSource *source, char *to, size_t length, GError **error)
{
    Reader *self = (Reader *)source;
    Curl *curl = self->curl;
    for (;; self->taken = curl->body.length = 0) {
        while (!curl->body.length && curl->running)
            if (!step(curl, error))
                return -1;
        if (!curl->body.length)
            return curl->result == CURLE_OK || explain(curl, error) ? 0 : -1;
        size_t skipped = MIN(self->unwanted, curl->body.length - self->taken);
        self->unwanted -= skipped;
        self->taken += skipped;
        size_t given = MIN(length, curl->body.length - self->taken);
        memcpy(to, curl->body.data + self->taken, given);
        self->taken += given;
        if (given)
            return (ssize_t)given;
    }
}

static void free_reader(ByteSource *source)
{
    g_free(source);
}

/* Only this header tells: there are servers that send a part with the status of a whole. */
static uint64_t start_of_body(Curl *curl)
{
    const char *range = request_header(curl, "Content-Range");
    return range ? g_ascii_strtoull(range + strcspn(range, G_CSET_DIGITS), NULL, 10) : 0;
}

ByteSource *request_download(Curl *curl, uint64_t offset, GError **error)
{
    g_autofree char *range = g_strdup_printf("%" G_GUINT64_FORMAT "-", offset);
    if (offset && curl->judge)
        request_add_line(curl, CURLOPT_HTTPHEADER, "Range: bytes=%s", range);
    else if (offset)
        curl_easy_setopt(curl->easy, CURLOPT_RANGE, range);
    if (!request_peek(curl, error))
        return NULL;
    /* The file was looked at just before, but a mirror or a cache may answer with another version. */
    int64_t expected = curl->tag;
    request_file_info(curl);
    if (expected && curl->tag && curl->tag != expected)
        return fail_null(error, ESTALE,
                         "the file changed while it was read; run the job again once it is complete");
    uint64_t start = curl->judge ? start_of_body(curl) : offset;
    if (start > offset)
        return fail_null(error, EIO,
                         "the server sent another part of the file than was asked for; set shards=1, or "
                         "download the file first");
    Reader *self = g_new(Reader, 1);
    *self = (Reader){{read_on, free_reader}, curl, 0, offset - start};
    return &self->source;
}
