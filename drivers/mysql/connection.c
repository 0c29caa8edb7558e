/* URLs and sessions. */
#include <errmsg.h>
#include <mysqld_error.h>
#include <sys/socket.h>

#include "driver.h"

enum { CONNECT_SECONDS = 10, HURRIED_SECONDS = 1 };

#define SETTINGS                                                                                             \
    "SET NAMES utf8mb4, time_zone = '+00:00', sql_select_limit = DEFAULT, sql_safe_updates = 0, sql_notes "  \
    "= 1,"                                                                                                   \
    " net_write_timeout = 86400, net_read_timeout = 86400, wait_timeout = 86400, max_error_count = 65535,"   \
    " sql_mode = "                                                                                           \
    "'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'"

static const struct {
    const char *name;
    enum mysql_option option;
} URL_KEYS[] = {{"socket", MARIADB_OPT_UNIXSOCKET},
                {"ssl-ca", MYSQL_OPT_SSL_CA},
                {"ssl-cert", MYSQL_OPT_SSL_CERT},
                {"ssl-key", MYSQL_OPT_SSL_KEY},
                {"defaults-file", MYSQL_READ_DEFAULT_FILE}};

bool my_accepts(const char *location)
{
    return g_str_has_prefix(location, "mysql://") || g_str_has_prefix(location, "mariadb://");
}

static GHashTable *parse_query(GUri *url)
{
    return g_uri_parse_params(g_uri_get_query(url) ? g_uri_get_query(url) : "", -1, "&", 0, NULL);
}

/* The handle is optional. */
static bool apply_query(GUri *url, MYSQL *handle)
{
    g_autoptr(GHashTable) given = parse_query(url);
    guint known = 0;
    for (size_t i = 0; given && i < G_N_ELEMENTS(URL_KEYS); i++) {
        const char *value = g_hash_table_lookup(given, URL_KEYS[i].name);
        known += value != NULL;
        if (value && handle)
            mysql_options(handle, URL_KEYS[i].option, value);
        if (value && handle && URL_KEYS[i].option == MYSQL_OPT_SSL_CA)
            mysql_options(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){true});
    }
    return given && known == g_hash_table_size(given);
}

static GUri *parse_url(const char *location, GError **error)
{
    g_autoptr(GUri) url = g_uri_parse(location, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED_QUERY, NULL);
    if (url && !g_uri_get_fragment(url) && !strchr(g_uri_get_path(url), '@') &&
        !strchr(g_uri_get_host(url), '@') && apply_query(url, NULL))
        return g_steal_pointer(&url);
    return fail_null(
        error, ERROR_DATA,
        "the URL is not mysql://user:password@host:port/database?KEY=VALUE, with the keys socket, ssl-ca, "
        "ssl-cert, ssl-key and defaults-file; percent-encode special characters in a password");
}

static const char *database_of(GUri *url)
{
    return strlen(g_uri_get_path(url)) > 1 ? g_uri_get_path(url) + 1 : NULL;
}

char *my_locate(const char *location, char **name, GError **error)
{
    g_autoptr(GUri) url = parse_url(location, error);
    if (url && name)
        *name = g_strdup(database_of(url));
    return url ? g_strdup(location) : NULL;
}

/* Whatever file the server names, it gets the rows in hand, or nothing. */
static int begin_upload(void **state, G_GNUC_UNUSED const char *name, void *my)
{
    *state = my;
    return ((Mysql *)my)->upload == NULL;
}

static int give_upload(void *state, char *to, unsigned room)
{
    Mysql *my = state;
    size_t length = MIN(room, my->upload->length - my->uploaded);
    memcpy(to, my->upload->data + my->uploaded, length);
    my->uploaded += length;
    return (int)length;
}

static void end_upload(G_GNUC_UNUSED void *state)
{
}

static int explain_upload(G_GNUC_UNUSED void *state, char *message, unsigned room)
{
    g_strlcpy(message, "the server asked for a local file, and spoolfs sends none", room);
    return CR_UNKNOWN_ERROR;
}

static void start_library(void)
{
    mysql_library_init(0, NULL, NULL);
}

static MYSQL *open_session(GUri *url, unsigned seconds, GError **error)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_library);
    MYSQL *handle = mysql_init(NULL);
    mysql_options(handle, MYSQL_READ_DEFAULT_GROUP, "spoolfs");
    mysql_options(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_options(handle, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
    mysql_options(handle, MYSQL_OPT_LOCAL_INFILE, &(unsigned){true});
    if (seconds == HURRIED_SECONDS)
        mysql_options(handle, MYSQL_OPT_READ_TIMEOUT, &seconds);
    /* Before the first packet, so that not even a greeting can ask for a file. */
    static Mysql nothing_to_give;
    mysql_set_local_infile_handler(handle, begin_upload, give_upload, end_upload, explain_upload,
                                   &nothing_to_give);
    apply_query(url, handle);
    const char *host = g_uri_get_host(url);
    /* Option files override what is set beforehand, but not an argument. */
    g_autoptr(GHashTable) given = parse_query(url);
    if (mysql_real_connect(handle, *host ? host : NULL, g_uri_get_user(url), g_uri_get_password(url),
                           database_of(url), (unsigned)MAX(g_uri_get_port(url), 0),
                           g_hash_table_lookup(given, "socket"), 0)) {
        mysql_options(handle, MYSQL_OPT_RECONNECT, &(my_bool){false});
        return handle;
    }
    unsigned code = mysql_errno(handle);
    /* The library would show only the number of an errno, and not the one that matters. */
    g_autofree char *said = code == CR_CONNECTION_ERROR && *host && g_uri_get_port(url) > 0
                                ? g_strdup_printf("cannot connect to %s, port %d", host, g_uri_get_port(url))
                                : g_strdup(mysql_error(handle));
    bool is_denied = strcmp(mysql_sqlstate(handle), "28000") == 0 || code == ER_DBACCESS_DENIED_ERROR;
    error_set(error, is_denied ? EACCES : EIO, "%s; %s", said,
              is_denied                 ? "check the user, and give the password in ~/.my.cnf"
              : code == ER_BAD_DB_ERROR ? "check the database's name"
                                        : "check the host and port, and that the server is running");
    mysql_close(handle);
    return NULL;
}

void my_break_off(Mysql *my)
{
    my->is_broken = true;
    shutdown(my->socket, SHUT_RDWR);
}

/* The server would go on with the statement, and keep its locks, although its client has gone. */
static void interrupt(void *context)
{
    Mysql *my = context;
    my_break_off(my);
    MYSQL *killer = open_session(my->url, HURRIED_SECONDS, NULL);
    g_autofree char *sql = g_strdup_printf("KILL %lu", my->session);
    if (killer)
        mysql_query(killer, sql);
    mysql_close(killer);
}

static void clear_new_table(void *table)
{
    table_name_clear(&((NewTable *)table)->name);
    table_name_clear(&((NewTable *)table)->hidden);
}

static Mysql *connect_to(GUri *url, unsigned seconds, Cancel *cancel, GError **error)
{
    MYSQL *handle = open_session(url, seconds, error);
    if (!handle)
        return NULL;
    Mysql *my = g_new(Mysql, 1);
    *my = (Mysql){{&MYSQL_DRIVER, cancel},
                  handle,
                  g_uri_ref(url),
                  watch_new(interrupt, my),
                  (int)mysql_get_socket(handle),
                  mysql_thread_id(handle),
                  mariadb_connection(handle),
                  .new_tables = g_array_new(false, false, sizeof(NewTable)),
                  g_ptr_array_new_with_free_func(g_free),
                  g_ptr_array_new_with_free_func(g_free),
                  g_array_new(false, false, sizeof(TableName))};
    g_array_set_clear_func(my->new_tables, clear_new_table);
    g_array_set_clear_func(my->deferred, (GDestroyNotify)table_name_clear);
    mysql_set_local_infile_handler(handle, begin_upload, give_upload, end_upload, explain_upload, my);
    g_autoptr(Answer) who =
        my_run(my, error, SETTINGS ", %s = 0",
               my->is_mariadb ? "max_statement_time" : "max_execution_time") &&
                my_run(my, error, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            ? my_ask(my, error, "SELECT CONCAT('mysql:', @@hostname, ':', @@datadir)")
            : NULL;
    if (who && (my->base.identity = g_strdup(answer_text(who, 0, 0))))
        return my;
    my_disconnect(&my->base);
    return NULL;
}

Connection *my_connect(const char *location, ConnectFlags flags, Cancel *cancel, GError **error)
{
    g_autoptr(GUri) url = parse_url(location, error);
    Mysql *my = url ? connect_to(url, CONNECT_SECONDS, cancel, error) : NULL;
    if (my)
        my->is_read_only = flags & CONNECT_READ_ONLY;
    return my ? &my->base : NULL;
}

Mysql *my_connect_beside(const Mysql *my, GError **error)
{
    return connect_to(my->url, HURRIED_SECONDS, NULL, error);
}

void my_disconnect(Connection *db)
{
    Mysql *my = my_of(db);
    if (!my)
        return;
    watch_free(my->watch);
    mysql_close(my->handle);
    g_uri_unref(my->url);
    g_array_unref(my->new_tables);
    g_ptr_array_unref(my->new_schemas);
    g_ptr_array_unref(my->drops);
    g_array_unref(my->deferred);
    g_free(db->identity);
    g_free(my);
}
