/* A transfer does what a job's keys say: it copies, compares or plans, from any number of tables, queries or
 * files. It keeps no record of its own, and tells an Observer instead. */
#pragma once

#include "catalog/path.h"
#include "catalog/source.h"
#include "copy/spool.h"
#include "staging/stage.h"

/* What `from` and `to` can name. */
typedef struct {
    const GPtrArray *sources;
    SpoolFolder *spools;
    const char *state_folder;
    const char *mount_point;    /* optional */
    const char *working_folder; /* what ./ means; NULL in a mount */
    char **allowed_folders;     /* resolved; NULL to allow all */
    const GPtrArray *hosts;
    const char *config; /* the path that was given for that file; or NULL */
    bool is_read_only;  /* so are the sources of any host */
    char **defaults;    /* the pairs of --set, which bind those too; or NULL */
    const char *job;    /* the name and number of the run that is meant, if one is */
    int64_t run;
    const char *draft_name, *draft_text; /* a pipe that is being written, and so not yet saved; or NULLs */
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
    bool has_changes; /* its mode counts them */
    Changes changes;
} Tally;

/* The sum, with the state and the checksum of what is added. */
Tally tally_add(Tally sum, const Tally *added);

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

/* Has other processes do shares of a job: its tables, shards or files. A share is a line of text. */
typedef struct Dealer Dealer;
struct Dealer {
    /* Returns when none is at work any more. A share that is known to have committed gets its tally. */
    bool (*deal)(Dealer *self, char **shares, Tally *done, Cancel *cancel, GError **error);
    size_t width; /* about how many run at once */
};

char *share_label(const char *share);

/* With neither, a process does the whole job. */
typedef struct {
    Dealer *dealer;    /* it plans the job, and deals the work */
    const char *share; /* it does only this */
} Role;

/* Judges the keys without touching a database or a file. `from` and `to` may be missing unless `complete`. */
bool transfer_check(const Surroundings *around, const Options *options, bool complete, GError **error);

/* The same for a job whose sources and files are another machine's. */
bool transfer_check_elsewhere(const Options *options, bool complete, GError **error);

/* The names of the files that a path in .queries stands for. */
char *saved_queries_glob(const Path *path);

bool transfer_uses_source(const Surroundings *around, const Options *options, const Source *source);

bool transfer_run(const Surroundings *around, const Options *options, Role role, Observer *observer,
                  Cancel *cancel, GError **error);
