#include "spoolfs/host.h"

enum { SSH_PORT = 22 };

void host_free(Host *host)
{
    if (!host)
        return;
    g_free(host->name);
    g_free(host->address);
    g_free(host->user);
    g_free(host->identity);
    g_free(host->known_hosts);
    g_free(host->spoolfs);
    g_free(host);
}

Host *host_resolve(const GPtrArray *hosts, const char *authority, GError **error)
{
    g_autofree char *url = g_strconcat("ssh://", authority, NULL);
    g_autoptr(GUri) parts = g_uri_parse(url, G_URI_FLAGS_HAS_PASSWORD, NULL);
    const char *name = parts ? g_uri_get_host(parts) : NULL;
    /* It is not shown, because it may hold a password. */
    if (!name || !*name || *g_uri_get_path(parts) || g_uri_get_password(parts))
        return fail_null(error, ERROR_DATA, "write a host as [USER@]NAME[:PORT]");
    const Host *known = &(Host){0};
    for (guint i = 0; hosts && i < hosts->len; i++)
        if (strcmp(((Host *)hosts->pdata[i])->name, name) == 0)
            known = hosts->pdata[i];
    const char *user = g_uri_get_user(parts) ? g_uri_get_user(parts) : known->user;
    int port = g_uri_get_port(parts) > 0 ? g_uri_get_port(parts) : known->port;
    Host host = {g_strdup(name),
                 g_strdup(known->address ? known->address : name),
                 port ? port : SSH_PORT,
                 g_strdup(user ? user : g_get_user_name()),
                 g_strdup(known->identity),
                 g_strdup(known->known_hosts),
                 g_strdup(known->spoolfs)};
    return g_memdup2(&host, sizeof host);
}
