/* A machine that is reached over SSH, and a program that runs on it. */
#pragma once

#include <sys/types.h>

#include "spoolfs/buffer.h"
#include "spoolfs/cancel.h"

/* A [host NAME] group of the config file. What it leaves out is NULL, or 0. */
typedef struct {
    char *name;
    char *address;
    int port;
    char *user;
    char *identity;
    char *known_hosts;
    char *spoolfs;
} Host;

void host_free(Host *host);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Host, host_free)

/* The host that [USER@]NAME[:PORT] means, with its address, port and user filled in. */
Host *host_resolve(const GPtrArray *hosts, const char *authority, GError **error);

/* One thread uses it at a time. */
typedef struct RemoteProgram RemoteProgram;

/* The Cancel covers only the start. */
RemoteProgram *remote_program_start(const Host *host, const char *const *words, Cancel *cancel,
                                    GError **error);
bool remote_program_write(RemoteProgram *program, const char *bytes, size_t length, GError **error);

/* Adds what it has written, after waiting for that no longer than CANCEL_POLL_MS. */
bool remote_program_read(RemoteProgram *program, Buffer *output, bool *ended, GError **error);

/* Once it has ended: its exit status, and the start of its standard error, which stays the program's. */
int remote_program_status(RemoteProgram *program, const char **complaint);
void remote_program_free(RemoteProgram *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RemoteProgram, remote_program_free)
