/* What the stores on libcurl share. A request is driven a step at a time, so that a download is pulled by its
 * reader, and no wait outlasts a Cancel. */
#pragma once

#include <curl/curl.h>

#include "spoolfs/store.h"

typedef struct Curl Curl;
struct Curl {
    StoreLink link;
    char *server;
    CURLM *multi; /* keeps the connection between requests */
    CURL *easy;
    /* For HTTP, and else NULL: judges an answer by its status, and a refusal also by its body. */
    bool (*judge)(Curl *curl, GError **error);
    int64_t tag; /* a hash of the ETag that request_file_info last saw; or 0 */

    /* Of the latest request. */
    struct curl_slist *lines; /* its headers or commands */
    Buffer body;              /* what has come and not been taken */
    char reason[CURL_ERROR_SIZE];
    char reply[CURL_ERROR_SIZE]; /* the server's last line */
    CURLcode result;
    bool running;
};

static inline Curl *curl_of(StoreLink *link)
{
    return (Curl *)link;
}

extern const StoreDriver FTP_STORE, FTPS_STORE, HTTP_STORE, HTTPS_STORE, S3_STORE;

/* `size` is that of a struct that starts with a Curl. */
Curl *request_link_new(size_t size, const StoreDriver *driver, const char *server, Cancel *cancel);
void request_link_free(StoreLink *link);

/* Ends the last request, and sets the next up as far as all protocols do alike. */
void request_prepare(Curl *curl, const char *url);
/* Adds a line to the list that this option of libcurl takes. */
void request_add_line(Curl *curl, CURLoption option, const char *format, ...) G_GNUC_PRINTF(3, 4);

bool request_run(Curl *curl, GError **error);
/* Goes only as far as the start of the body. */
bool request_peek(Curl *curl, GError **error);
ByteSource *request_download(Curl *curl, uint64_t offset, GError **error);

long request_status(Curl *curl);
/* A header of the answer, or NULL. */
const char *request_header(Curl *curl, const char *name);
/* The size and version that the answer gave. */
StoredInfo request_file_info(Curl *curl);
/* The errno for an HTTP status that is a refusal. */
int request_code_for(long status);

/* The variable's value, or NULL if it is empty. */
const char *environment_value(const char *name);
