/* A transfer does what a job's keys say: it copies, compares or plans, from any number of tables, queries or
 * files. It keeps no record of its own, and tells an Observer instead. */
#pragma once

#include "catalog/source.h"
#include "copy/spool.h"

/* What `from` and `to` can name. */
typedef struct {
    const GPtrArray *sources;
    SpoolFolder *spools;
    const char *state_folder;
    const char *mount_point;    /* optional */
    const char *working_folder; /* what ./ means; NULL in a mount */
    char **allowed_folders;     /* resolved; NULL to allow all */
} Surroundings;

/* What has become of one table or file. */
typedef struct {
    size_t position;
    const char *from, *to;
    const char *mode;
    const char *state;
    const char *detail; /* optional */
    uint64_t read, loaded, rejected;
    bool has_checksum;
    uint64_t checksum;
} Tally;

/* A commit that is about to be made. */
typedef struct {
    const char *identity;    /* of the database; NULL for files */
    const char *transaction; /* NULL if nobody can be asked about it later */
    bool is_last;
    const Tally *tallies; /* as they will be if it succeeds */
    size_t count;
} Intent;

/* Called from any thread. */
typedef struct Observer Observer;
struct Observer {
    void (*log)(Observer *self, const char *subject, const char *text);
    void (*leave_out)(Observer *self, const char *what);
    void (*reject)(Observer *self, const char *subject, const Reject *reject);
    void (*record)(Observer *self, const Tally *tallies, size_t count);
    /* One intent is open at a time. It is durable when this returns, and is then concluded. */
    bool (*intend)(Observer *self, const Intent *intent, GError **error);
    void (*conclude)(Observer *self, Fate fate);
    _Atomic uint64_t rows;     /* moved so far */
    _Atomic uint64_t expected; /* an estimate; 0 for none */
};

/* Judges the keys without touching a database or a file. `from` and `to` may be missing unless `complete`. */
bool transfer_check(const Surroundings *around, const Options *options, bool complete, GError **error);

bool transfer_run(const Surroundings *around, const Options *options, Observer *observer, Cancel *cancel,
                  GError **error);
