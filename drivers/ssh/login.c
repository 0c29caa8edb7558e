/* Logging in with a key: the host's own file, then the agent's, then the usual files. Never with a password.
 */
#include "ssh.h"

static bool try_file(Ssh *ssh, const char *path)
{
    const char *user = ssh->host->user;
    return !ssh_is_lost(ssh) && g_file_test(path, G_FILE_TEST_EXISTS) &&
           SSH_CALL(ssh, libssh2_userauth_publickey_fromfile_ex(ssh->session, user, (unsigned)strlen(user),
                                                                NULL, path, "")) == 0;
}

static bool try_agent(Ssh *ssh)
{
    LIBSSH2_AGENT *agent = libssh2_agent_init(ssh->session);
    bool admitted = false;
    /* Freeing an agent that failed to connect closes its socket a second time. It goes with the session. */
    if (libssh2_agent_connect(agent) != 0)
        return false;
    if (libssh2_agent_list_identities(agent) == 0)
        for (struct libssh2_agent_publickey *key = NULL;
             !admitted && !ssh_is_lost(ssh) && libssh2_agent_get_identity(agent, &key, key) == 0;)
            admitted = SSH_CALL(ssh, libssh2_agent_userauth(agent, ssh->host->user, key)) == 0;
    libssh2_agent_free(agent);
    return admitted;
}

static bool try_usual_files(Ssh *ssh)
{
    static const char *const NAMES[] = {"id_ed25519", "id_ecdsa", "id_rsa"};
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        g_autofree char *path = g_build_filename(g_get_home_dir(), ".ssh", NAMES[i], NULL);
        if (try_file(ssh, path))
            return true;
    }
    return false;
}

bool ssh_log_in(Ssh *ssh, GError **error)
{
    enum { FIRST_WITH_RSA_SHA2 = 0x010b00 };
    const Host *host = ssh->host;
    if (host->identity && !g_file_test(host->identity, G_FILE_TEST_EXISTS))
        return fail(error, EACCES, "there is no key file %s; correct identity in [host %s]", host->identity,
                    host->name);
    if ((host->identity && try_file(ssh, host->identity)) || try_agent(ssh) ||
        (!host->identity && try_usual_files(ssh)))
        return true;
    if (ssh_is_lost(ssh))
        return ssh_fail(ssh, error);
    return fail(error, EACCES,
                "%s took no key for the user %s; name one as identity in [host %s], or add it to ssh-agent, "
                "which a key "
                "with a passphrase needs%s",
                host->name, host->user, host->name,
                libssh2_version(FIRST_WITH_RSA_SHA2)
                    ? ""
                    : "; libssh2 before 1.11 cannot use an RSA key with a current server, so use Ed25519");
}
