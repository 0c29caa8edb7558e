/* http:// and https://, which can only be read. A path is taken as the URL has it, with its query. */
#include "request.h"

enum { MAX_REDIRECTS = 10 };

static bool judge_answer(Curl *curl, GError **error)
{
    long status = request_status(curl);
    int code = request_code_for(status);
    return status == 200 || status == 206 ||
           fail(error, code, "the server answered with status %ld%s", status,
                code == EACCES ? "; put the user and password in ~/.netrc" : "");
}

static StoreLink *connect_as(const StoreDriver *driver, const char *server, Cancel *cancel)
{
    Curl *curl = request_link_new(sizeof(Curl), driver, server, cancel);
    curl->judge = judge_answer;
    return &curl->link;
}

static StoreLink *connect_plain(const char *server, G_GNUC_UNUSED const GPtrArray *hosts, Cancel *cancel,
                                G_GNUC_UNUSED GError **error)
{
    return connect_as(&HTTP_STORE, server, cancel);
}

static StoreLink *connect_secure(const char *server, G_GNUC_UNUSED const GPtrArray *hosts, Cancel *cancel,
                                 G_GNUC_UNUSED GError **error)
{
    return connect_as(&HTTPS_STORE, server, cancel);
}

static void prepare(Curl *curl, const char *path)
{
    g_autofree char *escaped = g_uri_escape_string(
        path, G_URI_RESERVED_CHARS_GENERIC_DELIMITERS G_URI_RESERVED_CHARS_SUBCOMPONENT_DELIMITERS "%",
        false);
    g_autofree char *url = g_strconcat(curl->link.driver->scheme, "://", curl->server, escaped, NULL);
    request_prepare(curl, url);
    curl_easy_setopt(curl->easy, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
    curl_easy_setopt(curl->easy, CURLOPT_FILETIME, 1L);
    curl_easy_setopt(curl->easy, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl->easy, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    curl_easy_setopt(curl->easy, CURLOPT_REDIR_PROTOCOLS_STR,
                     curl->link.driver == &HTTPS_STORE ? "https" : "http,https");
}

/* HEAD spares the body, but a signed URL, and many a program, allows only GET. */
static bool stat_path(StoreLink *link, const char *path, StoredInfo *info, GError **error)
{
    Curl *curl = curl_of(link);
    g_autoptr(GError) cause = NULL;
    prepare(curl, path);
    curl_easy_setopt(curl->easy, CURLOPT_NOBODY, 1L);
    if (!request_run(curl, NULL) || !request_file_info(curl).size ||
        request_file_info(curl).size == UNKNOWN_SIZE) {
        prepare(curl, path);
        request_peek(curl, &cause);
    }
    if (!cause)
        *info = request_file_info(curl);
    if (!cause || error_code(cause) == ENOENT)
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static bool marks_its_end(Curl *curl)
{
    long version = 0;
    curl_easy_getinfo(curl->easy, CURLINFO_HTTP_VERSION, &version);
    return version >= CURL_HTTP_VERSION_2_0 || request_header(curl, "Content-Length") ||
           request_header(curl, "Transfer-Encoding");
}

static bool is_named(const char *path, const char *extensions)
{
    g_autofree char *pattern = g_strdup_printf("^[^?#]*\\.(%s)([?#]|\\z)", extensions);
    return g_regex_match_simple(pattern, path, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool check_is_the_file(Curl *curl, const char *path, uint64_t offset, GError **error)
{
    const char *encoding = request_header(curl, "Content-Encoding");
    if (encoding && g_ascii_strcasecmp(encoding, "identity") != 0 && !is_named(path, "t?gz|zst|br"))
        return fail(error, EIO,
                    "the server sends the file in the encoding %s unasked; fetch it with curl --compressed",
                    encoding);
    /* Programs that write CSV often leave this type on it. */
    const char *type = request_header(curl, "Content-Type");
    size_t start = 0;
    while (start < curl->body.length && g_ascii_isspace(curl->body.data[start]))
        start++;
    bool is_page = !offset && type && g_str_has_prefix(type, "text/html") && start < curl->body.length &&
                   curl->body.data[start] == '<';
    return !is_page || is_named(path, "html?") ||
           fail(error, EIO,
                "the server answered with a web page, perhaps one to sign in; check the URL and ~/.netrc");
}

static ByteSource *read_file(StoreLink *link, const char *path, uint64_t offset, GError **error)
{
    Curl *curl = curl_of(link);
    prepare(curl, path);
    g_autoptr(ByteSource) body = request_download(curl, offset, error);
    if (body && !marks_its_end(curl))
        return fail_null(error, EIO,
                         "the server gives no length, so a short download would pass for a whole one; fetch "
                         "the file by other means, and check it");
    return body && check_is_the_file(curl, path, offset, error) ? g_steal_pointer(&body) : NULL;
}

const StoreDriver HTTP_STORE = {.scheme = "http",
                                .connect = connect_plain,
                                .disconnect = request_link_free,
                                .stat = stat_path,
                                .read = read_file};
const StoreDriver HTTPS_STORE = {.scheme = "https",
                                 .connect = connect_secure,
                                 .disconnect = request_link_free,
                                 .stat = stat_path,
                                 .read = read_file};
