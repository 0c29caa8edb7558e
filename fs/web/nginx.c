/* Only the files that are named here can be reached, and a URL's query becomes one option directory, which
 * can hold no slash and no other keys. */
#include "web/site.h"

#define TERM "((limit|offset)=[0-9]{1,18}|columns=[^&/]+|find=[^&/]+)"

static const char HEAD[] =
    "# Made by `spoolfs publish`. Run it with: nginx -p THIS_FOLDER -c nginx.conf\n"
    "pid nginx.pid;\n"
    "error_log error.log;\n"
    "# A worker waits while its table is exported or loaded, so each keeps to few clients.\n"
    "worker_processes 8;\n"
    "events { worker_connections 64; }\n";

static const char HTTP[] =
    "\nhttp {\n"
    "    access_log access.log;\n"
    "    client_body_temp_path uploads;\n"
    "    proxy_temp_path uploads;\n"
    "    fastcgi_temp_path uploads;\n"
    "    uwsgi_temp_path uploads;\n"
    "    scgi_temp_path uploads;\n"
    "    client_max_body_size 0;\n"
    "    server_tokens off;\n"
    "    log_not_found off;\n"
    "    keepalive_timeout 0;\n"
    "    default_type text/plain;\n"
    "    types { text/csv csv; application/x-ndjson jsonl; application/json json; }\n"
    "    charset utf-8;\n"
    "    charset_types text/csv;\n"
    "\n"
    "    # Each request has a snapshot of its own, so no part of one may be cached, or joined to another.\n"
    "    etag off;\n"
    "    if_modified_since off;\n"
    "    max_ranges 0;\n"
    "    add_header Last-Modified \"\";\n"
    "    add_header Cache-Control no-store;\n"
    "\n"
    "    map $request_method $options { PUT \"@create=no\"; default \"@?$args\"; }\n"
    "    map \"$request_method $args\" $has_bad_query {\n"
    "        \"~^[A-Z]+ $\" 0;\n"
    "        \"~^(GET|HEAD) " TERM "(&" TERM ")*$\" 0;\n"
    "        default 1;\n"
    "    }\n"
    "\n"
    "    server {\n";

static const char ERRORS[] =
    "        if ($has_bad_query) {\n"
    "            return 400 \"A GET takes limit, offset, columns and find, with %2F "
    "for a slash. A PUT takes nothing.\\n\";\n"
    "        }\n"
    "        error_page 500 @failed;\n"
    "        location @failed {\n"
    "            return 500 \"The table was not read or loaded. Check the database, the rows, or "
    "the names in columns and find."
    " The mount's .jobs/last-error has the reason.\\n\";\n"
    "        }\n"
    "        error_page 404 = @gone;\n"
    "        location @gone { return 503 \"The mount, or this table, is not there now.\\n\"; }\n"
    "        location / { root nothing; error_page 500 @failed; }\n"
    "        location = /" SITE_DESCRIPTION_FILE " { root .; }\n\n";

static const char LOCAL_NAMES_ONLY[] =
    "        # A web page could otherwise reach this address under a name of its own.\n"
    "        if ($host !~ \"^(localhost|127(\\.[0-9]+){3}|\\[::1\\])$\") { return 403; }\n";

static void append_quoted(GString *text, const char *before, const char *word, const char *after)
{
    g_autoptr(GString) escaped = g_string_new(word);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_string_append_printf(text, "%s\"%s\"%s", before, escaped->str, after);
}

static void append_locations(GString *text, const Site *site)
{
    static const char *const EXTENSIONS[] = {"csv", "jsonl"};
    for (guint i = 0; i < site->tables->len; i++) {
        const SiteTable *table = &g_array_index(site->tables, SiteTable, i);
        for (size_t e = 0; e < G_N_ELEMENTS(EXTENSIONS); e++) {
            g_autofree char *url = g_strdup_printf("/%s.%s", table->stem, EXTENSIONS[e]);
            append_quoted(text, "        location = ", url,
                          site->is_writable && !table->is_view ? " { dav_methods PUT; }\n" : " { }\n");
        }
    }
}

char *site_spell_nginx(const Site *site, GError **error)
{
    if (strchr(site->folder, '$') || (site->password_file && strchr(site->password_file, '$')))
        return fail_null(error, ERROR_DATA,
                         "nginx cannot be given a path that has a $ in it; rename that folder or file");
    GString *text = g_string_new(HEAD);
    if (site->user) {
        append_quoted(text, "# Only the mount's owner can read it. This counts if root starts nginx.\nuser ",
                      site->user, " ");
        append_quoted(text, "", site->group, ";\n");
    }
    g_autofree char *root = g_strconcat(site->folder, "/$options", NULL);
    g_string_append(text, HTTP);
    append_quoted(text, "        listen ", site->listen, ";\n");
    append_quoted(text, "        root ", root, ";\n");
    if (site->password_file)
        append_quoted(text, "        auth_basic spoolfs;\n        auth_basic_user_file ", site->password_file,
                      ";\n");
    else
        g_string_append(text, LOCAL_NAMES_ONLY);
    g_string_append(text, ERRORS);
    append_locations(text, site);
    return g_string_free(g_string_append(text, "    }\n}\n"), false);
}
