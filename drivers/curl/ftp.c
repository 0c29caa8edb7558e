/* ftp://, and ftps://, which insists on TLS for commands and data. Paths start in the folder that a login
 * does. */
#include "request.h"

/* Only on this port does TLS start at once. On any other it is asked for with AUTH TLS. */
#define IMPLICIT_TLS_PORT ":990"

static StoreLink *connect_plain(const char *server, G_GNUC_UNUSED const GPtrArray *hosts, Cancel *cancel,
                                G_GNUC_UNUSED GError **error)
{
    return &request_link_new(sizeof(Curl), &FTP_STORE, server, cancel)->link;
}

static StoreLink *connect_secure(const char *server, G_GNUC_UNUSED const GPtrArray *hosts, Cancel *cancel,
                                 G_GNUC_UNUSED GError **error)
{
    return &request_link_new(sizeof(Curl), &FTPS_STORE, server, cancel)->link;
}

static Curl *prepare(StoreLink *link, const char *path, bool as_folder)
{
    Curl *curl = curl_of(link);
    bool secure = link->driver == &FTPS_STORE;
    g_autofree char *escaped = g_uri_escape_string(path, "/", false);
    g_autofree char *url =
        g_strconcat(secure && g_str_has_suffix(curl->server, IMPLICIT_TLS_PORT) ? "ftps://" : "ftp://",
                    curl->server, escaped, as_folder && !g_str_has_suffix(escaped, "/") ? "/" : "", NULL);
    request_prepare(curl, url);
    curl_easy_setopt(curl->easy, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
    curl_easy_setopt(curl->easy, CURLOPT_USE_SSL, (long)(secure ? CURLUSESSL_ALL : CURLUSESSL_NONE));
    curl_easy_setopt(curl->easy, CURLOPT_SERVER_RESPONSE_TIMEOUT, (long)STALL_SECONDS);
    return curl;
}

static Curl *prepare_visit(StoreLink *link, const char *path, bool as_folder)
{
    Curl *curl = prepare(link, path, as_folder);
    curl_easy_setopt(curl->easy, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl->easy, CURLOPT_FILETIME, 1L);
    return curl;
}

/* FTP has one reply for a thing that is missing and for one that is forbidden. */
static bool visit(Curl *curl, bool *found, GError **error)
{
    GError *cause = NULL;
    if ((*found = request_run(curl, &cause)))
        return true;
    bool absent = error_code(cause) == EIO &&
                  (curl->result == CURLE_REMOTE_FILE_NOT_FOUND ||
                   curl->result == CURLE_REMOTE_ACCESS_DENIED || curl->result == CURLE_FTP_COULDNT_RETR_FILE);
    g_propagate_error(absent ? NULL : error, cause);
    return absent;
}

static bool stat_path(StoreLink *link, const char *path, StoredInfo *info, GError **error)
{
    bool found = false;
    if (!g_str_has_suffix(path, "/") && !visit(prepare_visit(link, path, false), &found, error))
        return false;
    StoredInfo file = found ? request_file_info(curl_of(link)) : (StoredInfo){STORED_NOTHING};
    if (!found || file.size == UNKNOWN_SIZE) {
        if (!visit(prepare_visit(link, path, true), &found, error))
            return false;
        file.kind = found ? STORED_FOLDER : file.kind;
    }
    *info = file;
    return file.kind != STORED_FILE || file.size != UNKNOWN_SIZE ||
           fail(error, EIO,
                "the server does not tell sizes, so a short transfer would pass for a whole one; it needs "
                "the SIZE command");
}

static char *fetch_listing(StoreLink *link, const char *path, GError **error)
{
    Curl *curl = prepare(link, path, true);
    curl_easy_setopt(curl->easy, CURLOPT_DIRLISTONLY, 1L);
    if (!request_run(curl, error))
        return NULL;
    buffer_append_byte(&curl->body, '\0');
    return g_strdup(curl->body.data);
}

/* A listing has neither a length nor an end mark, so only a second one shows that it was cut short. */
static char **list_folder(StoreLink *link, const char *path, GError **error)
{
    g_autofree char *first = fetch_listing(link, path, error);
    g_autofree char *second = first ? fetch_listing(link, path, error) : NULL;
    if (!second)
        return NULL;
    if (g_str_has_prefix(first, second) != g_str_has_prefix(second, first))
        return fail_null(error, ERROR_DROPPED,
                         "one listing was shorter than another: the connection was dropped, or the folder is "
                         "still changing");
    g_auto(GStrv) lines = g_strsplit_set(second, "\r\n", -1);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (char **line = lines; *line; line++)
        if (**line)
            g_strv_builder_add(names, *line);
    return g_strv_builder_end(names);
}

static ByteSource *read_file(StoreLink *link, const char *path, uint64_t offset, GError **error)
{
    return request_download(prepare(link, path, false), offset, error);
}

/* Sends a command about a file, from within its folder. */
static Curl *prepare_command(StoreLink *link, const char *command, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    Curl *curl = prepare_visit(link, folder, true);
    request_add_line(curl, CURLOPT_POSTQUOTE, "%s %s", command, strrchr(path, '/') + 1);
    return curl;
}

static bool run_about_file(Curl *curl, const char *path, GError **error)
{
    StoredInfo info;
    if (request_run(curl, error))
        return true;
    if (error_code(*error) == EIO && stat_path(&curl->link, path, &info, NULL) && info.kind == STORED_NOTHING)
        (*error)->code = ENOENT;
    return false;
}

static bool make_folder(StoreLink *link, const char *path, GError **error)
{
    return request_run(prepare_command(link, "MKD", path), error);
}

static bool remove_file(StoreLink *link, const char *path, GError **error)
{
    return run_about_file(prepare_command(link, "DELE", path), path, error);
}

static bool begin_draft(G_GNUC_UNUSED StoreLink *link, G_GNUC_UNUSED StoredDraft *draft,
                        G_GNUC_UNUSED GError **error)
{
    return true;
}

static size_t give_bytes(char *to, G_GNUC_UNUSED size_t one, size_t room, void *pointer)
{
    Buffer *rest = pointer;
    size_t length = MIN(room, rest->length);
    put_bytes(to, rest->data, length);
    *rest = (Buffer){length ? rest->data + length : rest->data, rest->length - length};
    return length;
}

/* A server takes a data connection that was dropped for one that has ended, and says that all is well. The
 * next block would then leave a hole of zeros, in a file of the right size. */
static bool confirm_length(StoreLink *link, const char *path, uint64_t sent, GError **error)
{
    StoredInfo info;
    return stat_path(link, path, &info, error) &&
           (info.size == sent || fail(error, ERROR_DROPPED,
                                      "the server kept %" G_GUINT64_FORMAT " of the %" G_GUINT64_FORMAT
                                      " bytes sent: the connection was dropped, or the server's disk is full",
                                      info.size, sent));
}

/* REST and STOR write at an offset, so a block that is sent twice lands in one place. APPE would add it
 * twice. */
static bool put_block(StoreLink *link, StoredDraft *draft, const StoredBlock *block, GError **error)
{
    Curl *curl = prepare(link, draft->name, false);
    Buffer rest = block->bytes;
    curl_easy_setopt(curl->easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl->easy, CURLOPT_READFUNCTION, give_bytes);
    curl_easy_setopt(curl->easy, CURLOPT_READDATA, &rest);
    curl_easy_setopt(curl->easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)block->bytes.length);
    if (block->offset)
        request_add_line(curl, CURLOPT_PREQUOTE, "REST %" G_GUINT64_FORMAT, block->offset);
    return request_run(curl, error) &&
           confirm_length(link, draft->name, block->offset + block->bytes.length, error);
}

static bool publish(StoreLink *link, StoredDraft *draft, const char *path, GError **error)
{
    Curl *curl = prepare_command(link, "RNFR", draft->name);
    request_add_line(curl, CURLOPT_POSTQUOTE, "RNTO %s", strrchr(path, '/') + 1);
    return run_about_file(curl, draft->name, error);
}

#define FTP_DRIVER(name, connect_link)                                                                       \
    {                                                                                                        \
        .scheme = (name), .block_bytes = 8 << 20, .lanes = 1, .connect = (connect_link),                     \
        .disconnect = request_link_free, .stat = stat_path, .list = list_folder, .read = read_file,          \
        .make_folder = make_folder, .remove = remove_file, .begin_draft = begin_draft, .put = put_block,     \
        .publish = publish                                                                                   \
    }

const StoreDriver FTP_STORE = FTP_DRIVER("ftp", connect_plain);
const StoreDriver FTPS_STORE = FTP_DRIVER("ftps", connect_secure);
