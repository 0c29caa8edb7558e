/* What SFTP, SCP and remote programs share. libssh2 is used only without blocking, so that no wait outlasts a
 * Cancel. */
#pragma once

#include <libssh2.h>
#include <libssh2_sftp.h>

#include "spoolfs/store.h"

typedef struct {
    StoreLink link;
    Host *host;
    int socket;
    LIBSSH2_SESSION *session;
    LIBSSH2_SFTP *sftp; /* on a link of that store */
    GHashTable *memory; /* all that libssh2 holds */
    int quiet_ms;       /* spent waiting since the server last spoke */
} Ssh;

static inline Ssh *ssh_of(StoreLink *link)
{
    return (Ssh *)link;
}

extern const StoreDriver SFTP_STORE, SCP_STORE;

/* session.c */
Ssh *ssh_connect(const Host *host, Cancel *cancel, GError **error);
StoreLink *ssh_connect_store(const StoreDriver *driver, const char *server, const GPtrArray *hosts,
                             Cancel *cancel, GError **error);
void ssh_disconnect(StoreLink *link);

/* Waits a moment for the socket. False once the work is cancelled, or the server has been silent too long. */
bool ssh_wait(Ssh *ssh);

/* Explains the last failure of libssh2, and is false. */
bool ssh_fail(Ssh *ssh, GError **error);
bool ssh_is_lost(Ssh *ssh);

/* These repeat a call until it is done. The first is for those that give a number, the second for a pointer.
 */
#define SSH_CALL(ssh, call)                                                                                  \
    __extension__({                                                                                          \
        ssize_t result_;                                                                                     \
        while ((result_ = (call)) == LIBSSH2_ERROR_EAGAIN && ssh_wait(ssh))                                  \
            continue;                                                                                        \
        result_;                                                                                             \
    })
#define SSH_OPEN(ssh, call)                                                                                  \
    __extension__({                                                                                          \
        void *opened_;                                                                                       \
        while (!(opened_ = (call)) && libssh2_session_last_errno((ssh)->session) == LIBSSH2_ERROR_EAGAIN &&  \
               ssh_wait(ssh))                                                                                \
            continue;                                                                                        \
        opened_;                                                                                             \
    })

/* The server's form of a path. "/~/" starts one in the user's home folder, where sessions begin. */
const char *ssh_path(const char *path);

/* host_key.c */
typedef struct KnownKeys KnownKeys;
/* Reads the keys that known_hosts has for the host, and has the session ask for one of their types. */
KnownKeys *ssh_expect_keys(Ssh *ssh);
bool ssh_check_key(Ssh *ssh, const KnownKeys *known, GError **error);
void ssh_known_keys_free(KnownKeys *known);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KnownKeys, ssh_known_keys_free)

/* login.c */
bool ssh_log_in(Ssh *ssh, GError **error);

/* program.c */
bool ssh_send(Ssh *ssh, LIBSSH2_CHANNEL *channel, const char *bytes, size_t length, GError **error);
/* Ends its input, waits for its end, and frees it. */
bool ssh_close_channel(Ssh *ssh, LIBSSH2_CHANNEL *channel, int *status, GError **error);

/* For what the protocols have no call for: runs the words, each quoted, in the server's shell. Without
 * `status`, any but 0 is a failure. Fails with ENOTSUP where the server gives no shell. */
bool ssh_run(Ssh *ssh, const char *const *words, int *status, GError **error);
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Renames over a file that may exist. */
bool ssh_move(Ssh *ssh, const char *from, const char *to, GError **error);
