/* Whether the server is the one that known_hosts says it is.
 *
 * libssh2 is given one line at a time: it stops at a line that it cannot parse, takes @revoked for the name
 * of a host, and cannot say which lines with hashed names are about a host. */
#include "ssh.h"

struct KnownKeys {
    char *file;         /* the user's */
    GPtrArray *keys;    /* the host's, in base64 */
    GPtrArray *revoked; /* likewise, of any host */
    GString *types;
};

static bool is_about_host(Ssh *ssh, const char *line)
{
    LIBSSH2_KNOWNHOSTS *entries = libssh2_knownhost_init(ssh->session);
    struct libssh2_knownhost *entry;
    bool matches =
        libssh2_knownhost_readline(entries, line, strlen(line), LIBSSH2_KNOWNHOST_FILE_OPENSSH) == 0 &&
        libssh2_knownhost_get(entries, &entry, NULL) == 0 &&
        libssh2_knownhost_checkp(entries, ssh->host->address, ssh->host->port, entry->key, 0,
                                 LIBSSH2_KNOWNHOST_TYPE_PLAIN | LIBSSH2_KNOWNHOST_KEYENC_BASE64,
                                 NULL) == LIBSSH2_KNOWNHOST_CHECK_MATCH;
    libssh2_knownhost_free(entries);
    return matches;
}

static void read_known_hosts(Ssh *ssh, const char *path, KnownKeys *known)
{
    g_autofree char *text = NULL;
    g_auto(GStrv) lines = g_file_get_contents(path, &text, NULL, NULL) ? g_strsplit(text, "\n", -1) : NULL;
    for (char **line = lines; line && *line; line++) {
        g_auto(GStrv) words = g_regex_split_simple("\\s+", g_strstrip(*line), G_REGEX_RAW, 0);
        guint count = g_strv_length(words);
        if (count > 3 && strcmp(words[0], "@revoked") == 0)
            g_ptr_array_add(known->revoked, g_strdup(words[3]));
        if (count < 3 || strchr("@#", **words) || !is_about_host(ssh, *line))
            continue;
        g_ptr_array_add(known->keys, g_strdup(words[2]));
        g_string_append_printf(known->types, "%s%s,",
                               strcmp(words[1], "ssh-rsa") == 0 ? "rsa-sha2-512,rsa-sha2-256," : "",
                               words[1]);
    }
}

KnownKeys *ssh_expect_keys(Ssh *ssh)
{
    const char *given = ssh->host->known_hosts;
    KnownKeys *known = g_new(KnownKeys, 1);
    *known = (KnownKeys){
        given ? g_strdup(given) : g_build_filename(g_get_home_dir(), ".ssh", "known_hosts", NULL),
        g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free), g_string_new(NULL)};
    read_known_hosts(ssh, known->file, known);
    if (!given)
        read_known_hosts(ssh, "/etc/ssh/ssh_known_hosts", known);
    /* The others follow, so that a server without such a key is refused for its key, and not for a lack of
     * one. */
    g_string_append(
        known->types,
        "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,rsa-sha2-512,ssh-rsa");
    libssh2_session_method_pref(ssh->session, LIBSSH2_METHOD_HOSTKEY, known->types->str);
    return known;
}

bool ssh_check_key(Ssh *ssh, const KnownKeys *known, GError **error)
{
    enum { SHA256_BYTES = 32 };
    const Host *host = ssh->host;
    size_t length;
    const char *bytes = libssh2_session_hostkey(ssh->session, &length, NULL);
    g_autofree char *key = g_base64_encode((const guchar *)bytes, length);
    g_autofree char *print = g_base64_encode(
        (const guchar *)libssh2_hostkey_hash(ssh->session, LIBSSH2_HOSTKEY_HASH_SHA256), SHA256_BYTES);
    print[strcspn(print, "=")] = '\0';
    if (g_ptr_array_find_with_equal_func(known->revoked, key, g_str_equal, NULL))
        return fail(error, EACCES,
                    "the host key of %s (SHA256:%s) is revoked in known_hosts; the server needs a new one",
                    host->name, print);
    if (g_ptr_array_find_with_equal_func(known->keys, key, g_str_equal, NULL))
        return true;
    g_autofree char *entry = g_strdup_printf(host->port == 22 ? "%s" : "[%s]:%d", host->address, host->port);
    g_autofree char *removal =
        g_strdup_printf("remove the old key with ssh-keygen -f %s -R '%s', and ", known->file, entry);
    return fail(error, EACCES,
                "the host key of %s (SHA256:%s) %s %s; if its owner confirms that fingerprint, %sadd it "
                "with: ssh-keyscan -p %d %s >> %s",
                host->name, print, known->keys->len ? "has changed from the one in" : "is not in",
                known->file, known->keys->len ? removal : "", host->port, host->address, known->file);
}

void ssh_known_keys_free(KnownKeys *known)
{
    g_free(known->file);
    g_ptr_array_unref(known->keys);
    g_ptr_array_unref(known->revoked);
    g_string_free(known->types, true);
    g_free(known);
}
