/* s3://BUCKET/KEY. A folder is a prefix that some key has, and a draft is a multipart upload. */
#include "s3.h"

typedef struct {
    char *query;  /* that names the upload */
    Buffer parts; /* the XML that lists those sent */
    int count;
} Multipart;

/* Asks for one page of what lies directly under a folder. The token is optional. */
static bool ask_for_page(StoreLink *link, const char *prefix, const char *token, int most, GError **error)
{
    g_autofree char *start = g_uri_escape_string(prefix, NULL, false);
    g_autofree char *place = g_uri_escape_string(token ? token : "", NULL, false);
    g_autofree char *query =
        g_strdup_printf("%s%s%sdelimiter=%%2F&list-type=2&max-keys=%d&prefix=%s",
                        token ? "continuation-token=" : "", place, token ? "&" : "", most, start);
    return request_run(s3_prepare(link, "GET", "/", query, NULL), error);
}

static char *prefix_of(const char *folder)
{
    return g_strconcat(folder + 1, g_str_has_suffix(folder, "/") ? "" : "/", NULL);
}

static bool stat_path(StoreLink *link, const char *path, StoredInfo *info, GError **error)
{
    Curl *curl = curl_of(link);
    g_autoptr(GError) cause = NULL;
    if (path[1] && request_run(s3_prepare(link, "HEAD", path, NULL, NULL), &cause)) {
        *info = request_file_info(curl);
        return true;
    }
    if (cause && error_code(cause) != ENOENT) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    g_autofree char *prefix = prefix_of(path);
    if (!ask_for_page(link, prefix, NULL, 1, error))
        return false;
    g_autofree char *key = s3_find(curl, "Contents", "Key");
    g_autofree char *folder = s3_find(curl, "CommonPrefixes", "Prefix");
    info->kind = key || folder || !path[1] ? STORED_FOLDER : STORED_NOTHING;
    return true;
}

static void add_names(GStrvBuilder *names, Curl *curl, const char *parent, const char *element,
                      const char *prefix)
{
    g_autoptr(GPtrArray) keys = s3_find_all(curl, parent, element);
    for (guint i = 0; i < keys->len; i++) {
        char *name =
            g_str_has_prefix(keys->pdata[i], prefix) ? (char *)keys->pdata[i] + strlen(prefix) : NULL;
        if (name && *g_strdelimit(name, "/", '\0'))
            g_strv_builder_add(names, name);
    }
}

static char **list_folder(StoreLink *link, const char *path, GError **error)
{
    enum { PAGE_KEYS = 1000 };
    Curl *curl = curl_of(link);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autofree char *prefix = prefix_of(path);
    g_autofree char *token = NULL;
    while (ask_for_page(link, prefix, token, PAGE_KEYS, error)) {
        g_autofree char *truncated = s3_find(curl, NULL, "IsTruncated");
        add_names(names, curl, "Contents", "Key", prefix);
        add_names(names, curl, "CommonPrefixes", "Prefix", prefix);
        if (g_strcmp0(truncated, "false") == 0)
            return g_strv_builder_end(names);
        g_free(token);
        if (!(token = s3_find(curl, NULL, "NextContinuationToken")))
            return fail_null(
                error, EIO,
                "the server's listing is incomplete, and does not say how it goes on; name each file");
    }
    return NULL;
}

static ByteSource *read_file(StoreLink *link, const char *path, uint64_t offset, GError **error)
{
    return request_download(s3_prepare(link, "GET", path, NULL, NULL), offset, error);
}

static bool remove_file(StoreLink *link, const char *path, GError **error)
{
    return request_run(s3_prepare(link, "DELETE", path, NULL, NULL), error);
}

static void multipart_free(void *pointer)
{
    Multipart *upload = pointer;
    g_free(upload->query);
    buffer_clear(&upload->parts);
    g_free(upload);
}

static bool begin_draft(StoreLink *link, StoredDraft *draft, GError **error)
{
    /* If the request were cut off, an upload would be left whose id nobody knows. */
    link->cancel = NULL;
    if (!request_run(s3_prepare(link, "POST", draft->path, "uploads=", &(Buffer){0}), error))
        return false;
    g_autofree char *id = s3_find(curl_of(link), NULL, "UploadId");
    if (!id)
        return fail(error, EIO, "the server began no upload; check that AWS_ENDPOINT_URL names an S3 server");
    g_autofree char *escaped = g_uri_escape_string(id, NULL, false);
    draft->state = g_memdup2(&(Multipart){g_strconcat("uploadId=", escaped, NULL)}, sizeof(Multipart));
    draft->free_state = multipart_free;
    return true;
}

static bool put_part(StoreLink *link, StoredDraft *draft, const StoredBlock *block, GError **error)
{
    Multipart *upload = draft->state;
    g_autofree char *query = g_strdup_printf("partNumber=%d&%s", upload->count + 1, upload->query);
    if (!block->bytes.length ||
        !request_run(s3_prepare(link, "PUT", draft->path, query, &block->bytes), error))
        return !block->bytes.length;
    const char *tag = request_header(curl_of(link), "ETag");
    g_autofree char *part = g_markup_printf_escaped("<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>",
                                                    ++upload->count, tag ? tag : "");
    buffer_append_text(&upload->parts, part);
    return true;
}

static bool discard(StoreLink *link, StoredDraft *draft, GError **error)
{
    const Multipart *upload = draft->state;
    return !upload || request_run(s3_prepare(link, "DELETE", draft->path, upload->query, NULL), error);
}

static bool publish(StoreLink *link, StoredDraft *draft, G_GNUC_UNUSED const char *path, GError **error)
{
    const Multipart *upload = draft->state;
    g_auto(Buffer) list = {0};
    /* Not every server takes an empty part. */
    if (!upload->count) {
        discard(link, draft, NULL);
        return request_run(s3_prepare(link, "PUT", draft->path, NULL, &list), error);
    }
    buffer_append_text(&list, "<CompleteMultipartUpload>");
    buffer_append(&list, upload->parts.data, upload->parts.length);
    buffer_append_text(&list, "</CompleteMultipartUpload>");
    if (!request_run(s3_prepare(link, "POST", draft->path, upload->query, &list), error))
        return false;
    /* The status is sent before the work is done, so only the body tells. */
    g_autofree char *tag = s3_find(curl_of(link), "CompleteMultipartUploadResult", "ETag");
    g_autofree char *message = s3_find(curl_of(link), "Error", "Message");
    return tag || fail(error, ERROR_DROPPED, "S3 did not complete the upload: %s",
                       message ? message : "it gave no reason");
}

const StoreDriver S3_STORE = {
    .scheme = "s3",
    .block_bytes = 8 << 20,
    .lanes = 1,
    .uploads_in_parts = true,
    .connect = s3_connect,
    .disconnect = s3_disconnect,
    .stat = stat_path,
    .list = list_folder,
    .read = read_file,
    .remove = remove_file,
    .begin_draft = begin_draft,
    .put = put_part,
    .publish = publish,
    .discard = discard,
};
