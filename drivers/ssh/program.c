/* Programs on the server. SSH can only hand a line to the user's shell, so every word is quoted. */
#include "ssh.h"

enum { READ_BYTES = 64 * 1024, COMPLAINT_BYTES = 2000 };

/* A server without a shell may run something else, and exit 0. This shows that the line was run. */
#define STATUS_MARK "spoolfs-status "

struct RemoteProgram {
    Ssh *ssh;
    LIBSSH2_CHANNEL *channel;
    GString *complaint;
};

static LIBSSH2_CHANNEL *start(Ssh *ssh, const char *const *words, const char *ending, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (; *words; words++) {
        g_autofree char *quoted = g_shell_quote(*words);
        g_string_append_printf(line, "%s ", quoted);
    }
    g_string_append(line, ending);
    LIBSSH2_CHANNEL *channel = SSH_OPEN(ssh, libssh2_channel_open_session(ssh->session));
    if (channel && SSH_CALL(ssh, libssh2_channel_process_startup(channel, "exec", 4, line->str,
                                                                 (unsigned)line->len)) == 0)
        return channel;
    if (ssh_is_lost(ssh))
        ssh_fail(ssh, error);
    else
        error_set(error, ENOTSUP, "%s lets this user run no commands", ssh->host->name);
    return NULL;
}

bool ssh_send(Ssh *ssh, LIBSSH2_CHANNEL *channel, const char *bytes, size_t length, GError **error)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent = SSH_CALL(ssh, libssh2_channel_write(channel, bytes + done, length - done));
        if (sent < 0 || cancel_requested(ssh->link.cancel))
            return ssh_fail(ssh, error);
        done += (size_t)sent;
    }
    return true;
}

bool ssh_close_channel(Ssh *ssh, LIBSSH2_CHANNEL *channel, int *status, GError **error)
{
    if (SSH_CALL(ssh, libssh2_channel_close(channel)) < 0)
        return ssh_fail(ssh, error);
    if (status)
        *status = libssh2_channel_get_exit_status(channel);
    return SSH_CALL(ssh, libssh2_channel_free(channel)) == 0 || ssh_fail(ssh, error);
}

bool remote_program_read(RemoteProgram *program, Buffer *output, bool *ended, GError **error)
{
    char text[COMPLAINT_BYTES];
    ssize_t got = libssh2_channel_read_stderr(program->channel, text, sizeof text);
    bool complained = got > 0;
    if (complained && program->complaint->len < COMPLAINT_BYTES)
        g_string_append_len(program->complaint, text, got);
    got = libssh2_channel_read(program->channel, buffer_reserve(output, READ_BYTES), READ_BYTES);
    output->length += (size_t)MAX(got, 0);
    *ended = got <= 0 && libssh2_channel_eof(program->channel) == 1;
    if (got > 0 || complained || *ended ||
        ((got == 0 || got == LIBSSH2_ERROR_EAGAIN) && ssh_wait(program->ssh)))
        return true;
    return ssh_fail(program->ssh, error);
}

bool ssh_run(Ssh *ssh, const char *const *words, int *status, GError **error)
{
    g_autoptr(GString) complaint = g_string_new(NULL);
    g_auto(Buffer) output = {0};
    RemoteProgram program = {ssh, start(ssh, words, "; echo " STATUS_MARK "$?", error), complaint};
    if (!program.channel)
        return false;
    SSH_CALL(ssh, libssh2_channel_send_eof(program.channel));
    for (bool ended = false; !ended;)
        if (!remote_program_read(&program, &output, &ended, error))
            return false;
    if (!ssh_close_channel(ssh, program.channel, NULL, error))
        return false;
    buffer_append_byte(&output, '\0');
    const char *mark = strstr(output.data, STATUS_MARK);
    if (!mark || !g_ascii_isdigit(mark[strlen(STATUS_MARK)]))
        return fail(error, ENOTSUP, "%s gives this user no shell", ssh->host->name);
    int code = (int)g_ascii_strtoll(mark + strlen(STATUS_MARK), NULL, 10);
    if (status)
        *status = code;
    return status || !code || fail(error, EIO, "%s", g_strchomp(complaint->str));
}

bool ssh_move(Ssh *ssh, const char *from, const char *to, GError **error)
{
    int missing = 0;
    if (ssh_run(ssh, WORDS("mv", "-f", "--", ssh_path(from), ssh_path(to)), NULL, error))
        return true;
    if (error_code(*error) == EIO && ssh_run(ssh, WORDS("test", "-e", ssh_path(from)), &missing, NULL) &&
        missing)
        (*error)->code = ENOENT;
    return false;
}

RemoteProgram *remote_program_start(const Host *host, const char *const *words, Cancel *cancel,
                                    GError **error)
{
    Ssh *ssh = ssh_connect(host, cancel, error);
    if (!ssh)
        return NULL;
    g_autoptr(RemoteProgram) program = g_new(RemoteProgram, 1);
    *program = (RemoteProgram){ssh, start(ssh, words, "", error), g_string_new(NULL)};
    ssh->link.cancel = NULL;
    return program->channel ? g_steal_pointer(&program) : NULL;
}

bool remote_program_write(RemoteProgram *program, const char *bytes, size_t length, GError **error)
{
    return ssh_send(program->ssh, program->channel, bytes, length, error);
}

int remote_program_status(RemoteProgram *program, const char **complaint)
{
    int status = -1;
    SSH_CALL(program->ssh, libssh2_channel_send_eof(program->channel));
    SSH_CALL(program->ssh, libssh2_channel_wait_closed(program->channel));
    ssh_close_channel(program->ssh, program->channel, &status, NULL);
    *complaint = g_strchomp(program->complaint->str);
    return status;
}

void remote_program_free(RemoteProgram *program)
{
    if (!program)
        return;
    ssh_disconnect(&program->ssh->link);
    g_string_free(program->complaint, true);
    g_free(program);
}
