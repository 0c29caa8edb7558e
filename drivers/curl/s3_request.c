/* Where a bucket is, who asks, and what the answers say. */
#include "s3.h"

#define USUAL_REGION "us-east-1"

typedef struct {
    const char *parent, *name;
    GPtrArray *texts;
} Search;

static void keep_text(GMarkupParseContext *context, const char *text, gsize length, void *pointer,
                      G_GNUC_UNUSED GError **error)
{
    const Search *search = pointer;
    const GSList *elements = g_markup_parse_context_get_element_stack(context);
    if (length && strcmp(elements->data, search->name) == 0 &&
        (!search->parent || (elements->next && strcmp(elements->next->data, search->parent) == 0)))
        g_ptr_array_add(search->texts, g_strndup(text, length));
}

GPtrArray *s3_find_all(Curl *curl, const char *parent, const char *name)
{
    static const GMarkupParser PARSER = {.text = keep_text};
    Search search = {parent, name, g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&PARSER, 0, &search, NULL);
    /* What does not parse to its end says nothing, so that a part of a listing cannot pass for the whole. */
    if (curl->body.length &&
        !(g_markup_parse_context_parse(context, curl->body.data, (gssize)curl->body.length, NULL) &&
          g_markup_parse_context_end_parse(context, NULL)))
        g_ptr_array_set_size(search.texts, 0);
    return search.texts;
}

char *s3_find(Curl *curl, const char *parent, const char *name)
{
    g_autoptr(GPtrArray) texts = s3_find_all(curl, parent, name);
    return texts->len ? g_strdup(texts->pdata[0]) : NULL;
}

static bool judge_answer(Curl *curl, GError **error)
{
    const Bucket *bucket = (Bucket *)curl;
    long status = request_status(curl);
    if (status >= 200 && status < 300)
        return true;
    const char *region = request_header(curl, "x-amz-bucket-region");
    if (region && strcmp(region, bucket->region) != 0)
        return fail(error, EIO, "the bucket is in another region; set AWS_REGION=%s", region);
    g_autofree char *name = s3_find(curl, "Error", "Code");
    g_autofree char *message = s3_find(curl, "Error", "Message");
    int code = g_strcmp0(name, "NoSuchBucket") == 0     ? ENXIO
               : g_strcmp0(name, "RequestTimeout") == 0 ? ERROR_DROPPED
                                                        : request_code_for(status);
    return fail(error, code, "S3 answered with status %ld%s%s%s%s%s", status, name ? ", " : "",
                name ? name : "", message ? ": " : "", message ? message : "",
                code == ENXIO    ? "; check the bucket's name"
                : code != EACCES ? ""
                : bucket->key_id ? "; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what they may do"
                                 : "; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

static const char *setting(const char *name, const char *fallback)
{
    return environment_value(name) ? environment_value(name) : fallback;
}

static void find_credentials(Bucket *bucket)
{
    if (environment_value("AWS_ACCESS_KEY_ID")) {
        bucket->key_id = g_strdup(environment_value("AWS_ACCESS_KEY_ID"));
        bucket->secret = g_strdup(environment_value("AWS_SECRET_ACCESS_KEY"));
        bucket->token = g_strdup(environment_value("AWS_SESSION_TOKEN"));
        return;
    }
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".aws", "credentials", NULL);
    const char *profile = setting("AWS_PROFILE", "default");
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_load_from_file(file, setting("AWS_SHARED_CREDENTIALS_FILE", usual), G_KEY_FILE_NONE, NULL);
    bucket->key_id = g_key_file_get_value(file, profile, "aws_access_key_id", NULL);
    bucket->secret = g_key_file_get_value(file, profile, "aws_secret_access_key", NULL);
    bucket->token = g_key_file_get_value(file, profile, "aws_session_token", NULL);
}

StoreLink *s3_connect(const char *server, G_GNUC_UNUSED const GPtrArray *hosts, Cancel *cancel,
                      GError **error)
{
    if (server[strspn(server, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_")])
        return fail_null(
            error, ERROR_DATA,
            "write s3://BUCKET/KEY, and name any other server than Amazon's in AWS_ENDPOINT_URL");
    Bucket *bucket = (Bucket *)request_link_new(sizeof(Bucket), &S3_STORE, server, cancel);
    const char *endpoint = setting("AWS_ENDPOINT_URL_S3", environment_value("AWS_ENDPOINT_URL"));
    bucket->curl.judge = judge_answer;
    bucket->region = g_strdup(setting("AWS_REGION", setting("AWS_DEFAULT_REGION", USUAL_REGION)));
    /* Amazon's certificates do not cover a name with dots. */
    bucket->bucket_url = endpoint ? g_build_path("/", endpoint, server, NULL)
                         : strchr(server, '.')
                             ? g_strdup_printf("https://s3.%s.amazonaws.com/%s", bucket->region, server)
                             : g_strdup_printf("https://%s.s3.%s.amazonaws.com", server, bucket->region);
    find_credentials(bucket);
    return &bucket->curl.link;
}

void s3_disconnect(StoreLink *link)
{
    Bucket *bucket = (Bucket *)link;
    g_free(bucket->bucket_url);
    g_free(bucket->region);
    g_free(bucket->key_id);
    g_free(bucket->secret);
    g_free(bucket->token);
    request_link_free(link);
}

/* The server checks the body against this hash, which libcurl does not add by itself. */
static void sign(Bucket *bucket, const char *body, size_t length)
{
    Curl *curl = &bucket->curl;
    g_autofree char *hash = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)body, length);
    g_autofree char *scope = g_strdup_printf("aws:amz:%s:s3", bucket->region);
    request_add_line(curl, CURLOPT_HTTPHEADER, "x-amz-content-sha256: %s", hash);
    if (bucket->token)
        request_add_line(curl, CURLOPT_HTTPHEADER, "x-amz-security-token: %s", bucket->token);
    curl_easy_setopt(curl->easy, CURLOPT_AWS_SIGV4, scope);
    curl_easy_setopt(curl->easy, CURLOPT_USERNAME, bucket->key_id);
    curl_easy_setopt(curl->easy, CURLOPT_PASSWORD, bucket->secret);
}

Curl *s3_prepare(StoreLink *link, const char *method, const char *path, const char *query, const Buffer *body)
{
    Bucket *bucket = (Bucket *)link;
    Curl *curl = &bucket->curl;
    const char *bytes = body && body->length ? body->data : "";
    g_autofree char *escaped = g_uri_escape_string(path, "/", false);
    g_autofree char *url = g_strconcat(bucket->bucket_url, escaped, query ? "?" : "", query, NULL);
    request_prepare(curl, url);
    curl_easy_setopt(curl->easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl->easy, CURLOPT_CUSTOMREQUEST, method);
    if (strcmp(method, "HEAD") == 0)
        curl_easy_setopt(curl->easy, CURLOPT_NOBODY, 1L);
    if (environment_value("AWS_CA_BUNDLE"))
        curl_easy_setopt(curl->easy, CURLOPT_CAINFO, environment_value("AWS_CA_BUNDLE"));
    if (body) {
        curl_easy_setopt(curl->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->length);
        curl_easy_setopt(curl->easy, CURLOPT_POSTFIELDS, bytes);
        request_add_line(curl, CURLOPT_HTTPHEADER, "Content-Type: application/octet-stream");
    }
    if (bucket->key_id)
        sign(bucket, bytes, body ? body->length : 0);
    return curl;
}
