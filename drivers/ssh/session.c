/* Opening, waiting on and closing a connection. */
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "ssh.h"

/* libssh2 frees what a channel or a file holds only after the server has answered. Keeping track of its
 * memory lets a session end at any point. */
static void *allocate(size_t size, void **ssh)
{
    void *memory = g_malloc(MAX(size, 1));
    g_hash_table_add(((Ssh *)*ssh)->memory, memory);
    return memory;
}

static void *reallocate(void *old, size_t size, void **ssh)
{
    g_hash_table_steal(((Ssh *)*ssh)->memory, old);
    void *memory = g_realloc(old, MAX(size, 1));
    g_hash_table_add(((Ssh *)*ssh)->memory, memory);
    return memory;
}

static void release(void *memory, void **ssh)
{
    g_hash_table_steal(((Ssh *)*ssh)->memory, memory);
    g_free(memory);
}

static bool await(Ssh *ssh, int events, int seconds)
{
    struct pollfd watched = {ssh->socket, (short)events};
    ssh->quiet_ms = poll(&watched, 1, CANCEL_POLL_MS) > 0 ? 0 : ssh->quiet_ms + CANCEL_POLL_MS;
    return !cancel_requested(ssh->link.cancel) && ssh->quiet_ms < seconds * 1000;
}

bool ssh_wait(Ssh *ssh)
{
    bool sends = libssh2_session_block_directions(ssh->session) & LIBSSH2_SESSION_BLOCK_OUTBOUND;
    return await(ssh, sends ? POLLOUT : POLLIN,
                 libssh2_userauth_authenticated(ssh->session) ? STALL_SECONDS : CONNECT_SECONDS);
}

bool ssh_is_lost(Ssh *ssh)
{
    struct pollfd watched = {ssh->socket, POLLRDHUP};
    int code = libssh2_session_last_errno(ssh->session);
    return cancel_requested(ssh->link.cancel) || ssh->quiet_ms >= CONNECT_SECONDS * 1000 ||
           poll(&watched, 1, 0) > 0 || code == LIBSSH2_ERROR_SOCKET_SEND ||
           code == LIBSSH2_ERROR_SOCKET_RECV || code == LIBSSH2_ERROR_SOCKET_DISCONNECT ||
           code == LIBSSH2_ERROR_CHANNEL_CLOSED;
}

bool ssh_fail(Ssh *ssh, GError **error)
{
    char *said;
    libssh2_session_last_error(ssh->session, &said, NULL, false);
    if (!cancel_check(ssh->link.cancel, error))
        return false;
    if (ssh_is_lost(ssh))
        return fail(error, ERROR_DROPPED, "%s %s", ssh->host->name,
                    ssh->quiet_ms >= CONNECT_SECONDS * 1000 ? "stopped answering" : "dropped the connection");
    return fail(error, EIO, "SSH to %s failed: %s", ssh->host->name, said);
}

/* Gives an errno. */
static int reach(Ssh *ssh, const struct addrinfo *address)
{
    if (ssh->socket >= 0)
        close(ssh->socket);
    ssh->socket = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (ssh->socket < 0 ||
        (connect(ssh->socket, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS))
        return errno;
    setsockopt(ssh->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    for (ssh->quiet_ms = 1; ssh->quiet_ms;)
        if (!await(ssh, POLLOUT, CONNECT_SECONDS))
            return ETIMEDOUT;
    int code = 0;
    getsockopt(ssh->socket, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    return code;
}

static bool open_socket(Ssh *ssh, GError **error)
{
    const Host *host = ssh->host;
    g_autofree char *port = g_strdup_printf("%d", host->port);
    struct addrinfo *addresses;
    int code = getaddrinfo(host->address, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (code)
        return fail(error, ERROR_UNREACHABLE,
                    "cannot find %s (%s); check the name, or give its address in a [host %s] group of the "
                    "config file",
                    host->address, gai_strerror(code), host->name);
    code = ENOENT;
    for (const struct addrinfo *address = addresses; code && address; address = address->ai_next)
        code = reach(ssh, address);
    freeaddrinfo(addresses);
    return cancel_check(ssh->link.cancel, error) &&
           (!code || fail(error, ERROR_UNREACHABLE,
                          "cannot reach %s, port %s (%s); check them, and that sshd is running",
                          host->address, port, g_strerror(code)));
}

static bool shake_hands(Ssh *ssh, GError **error)
{
    ssh->session = libssh2_session_init_ex(allocate, release, reallocate, ssh);
    libssh2_session_set_blocking(ssh->session, false);
    g_autoptr(KnownKeys) known = ssh_expect_keys(ssh);
    ssize_t result = SSH_CALL(ssh, libssh2_session_handshake(ssh->session, ssh->socket));
    if (result == LIBSSH2_ERROR_KEX_FAILURE)
        return fail(
            error, EIO,
            "%s and libssh2 %s have no algorithm in common; the server needs an Ed25519 or ECDSA host key",
            ssh->host->name, libssh2_version(0));
    return (result == 0 || ssh_fail(ssh, error)) && ssh_check_key(ssh, known, error);
}

static void start_library(void)
{
    libssh2_init(0);
}

Ssh *ssh_connect(const Host *host, Cancel *cancel, GError **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    Host copy = {g_strdup(host->name), g_strdup(host->address),  host->port,
                 g_strdup(host->user), g_strdup(host->identity), g_strdup(host->known_hosts)};
    Ssh *ssh = g_new(Ssh, 1);
    *ssh = (Ssh){{.cancel = cancel},
                 g_memdup2(&copy, sizeof copy),
                 -1,
                 .memory = g_hash_table_new_full(NULL, NULL, g_free, NULL)};
    if (open_socket(ssh, error) && shake_hands(ssh, error) && ssh_log_in(ssh, error))
        return ssh;
    ssh_disconnect(&ssh->link);
    return NULL;
}

StoreLink *ssh_connect_store(const StoreDriver *driver, const char *server, const GPtrArray *hosts,
                             Cancel *cancel, GError **error)
{
    g_autoptr(Host) host = host_resolve(hosts, server, error);
    Ssh *ssh = host ? ssh_connect(host, cancel, error) : NULL;
    if (ssh)
        ssh->link.driver = driver;
    return ssh ? &ssh->link : NULL;
}

void ssh_disconnect(StoreLink *link)
{
    Ssh *ssh = ssh_of(link);
    if (ssh->session) {
        /* With its socket shut, no call has anything to wait for. */
        if (libssh2_userauth_authenticated(ssh->session))
            libssh2_session_disconnect(ssh->session, "done");
        shutdown(ssh->socket, SHUT_RDWR);
        libssh2_session_free(ssh->session);
    }
    if (ssh->socket >= 0)
        close(ssh->socket);
    g_hash_table_unref(ssh->memory);
    host_free(ssh->host);
    g_free(ssh);
}

const char *ssh_path(const char *path)
{
    if (strcmp(path, "/~") == 0 || strcmp(path, "/~/") == 0)
        return ".";
    return g_str_has_prefix(path, "/~/") ? path + strlen("/~/") : path;
}
