#pragma once

#include "request.h"

typedef struct {
    Curl curl;
    char *bucket_url;
    char *region;
    char *key_id, *secret, *token; /* NULL for a public bucket */
} Bucket;

StoreLink *s3_connect(const char *server, const GPtrArray *hosts, Cancel *cancel, GError **error);
void s3_disconnect(StoreLink *link);

/* Sets a signed request up. The query is optional, and has its keys in order and its values escaped, because
 * libcurl signs it as it stands. The body is optional, and outlives the request. */
Curl *s3_prepare(StoreLink *link, const char *method, const char *path, const char *query,
                 const Buffer *body);

/* The texts of the answer's elements that have this name, and whose parents have the other, if that is given.
 */
GPtrArray *s3_find_all(Curl *curl, const char *parent, const char *name);
/* The first of them, or NULL. */
char *s3_find(Curl *curl, const char *parent, const char *name);
