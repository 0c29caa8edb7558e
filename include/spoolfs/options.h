/* One vocabulary serves option directories, job keys, --set and the config file. The table of keys is in
 * fs/core/option_keys.c. */
#pragma once

#include <stdint.h>

#include "spoolfs/error.h"

/* Each enum follows the order of its key's choices. */
typedef enum {
    MODE_REPLACE,
    MODE_TRUNCATE,
    MODE_APPEND,
    MODE_UPSERT,
    MODE_SYNC,
    MODE_HISTORY,
    MODE_CHANGES
} LoadMode;
typedef enum { LIST_ALL, LIST_TABLES } ListMode;
typedef enum { NAMES_KEEP, NAMES_LOWER, NAMES_SNAKE } NameStyle;
typedef enum { HEADER_AUTO, HEADER_YES, HEADER_NO } HeaderMode;
typedef enum { COMMIT_JOB, COMMIT_TABLE, COMMIT_SHARD } CommitMode;
typedef enum { VALIDATE_COUNT, VALIDATE_CHECKSUM, VALIDATE_NO } Validation;
typedef enum { SPLIT_NO, SPLIT_SHARD } SplitMode;
typedef enum { EXECUTOR_LOCAL, EXECUTOR_SLURM } Executor;

static inline bool mode_replaces(LoadMode mode)
{
    return mode == MODE_REPLACE || mode == MODE_TRUNCATE;
}

/* Its rows are staged, and then moved by a template of SQL. */
static inline bool mode_has_strategy(LoadMode mode)
{
    return mode >= MODE_SYNC;
}

static inline bool mode_matches_keys(LoadMode mode)
{
    return mode >= MODE_UPSERT;
}

/* Its rows are all that the table is to show. */
static inline bool mode_mirrors(LoadMode mode)
{
    return mode_replaces(mode) || mode == MODE_SYNC || mode == MODE_HISTORY;
}

const char *mode_name(LoadMode mode);

#define CHECK_PREFIX "check."

/* A count that was not given. */
enum { NO_COUNT = -1 };

typedef struct {
    double amount; /* negative for no bound */
    bool percent;
} Bound;

typedef struct {
    LoadMode mode;
    char **key;
    char **columns;
    char *where;
    char **order; /* each a column, perhaps with :asc or :desc */
    int64_t offset;
    int64_t limit;
    bool pushdown;
    char *format;
    ListMode list;
    bool create;
    NameStyle names;
    int64_t shards;
    char delimiter; /* 0: as the header shows */
    HeaderMode header;
    int64_t skip;
    char *null;
    bool trim;
    char *encoding; /* NULL: UTF-8 */
    char decimal;   /* 0: a point, or a comma where that is certain */
    char *thousands;
    char *date_format;
    char *timestamp_format;
    char *timestamptz_format;
    int64_t max_errors;
    int64_t expect_rows;
    Bound max_delete;
    bool strict;
    int64_t lock_timeout; /* milliseconds */
    bool triggers;
    bool spreadsheet;

    /* For jobs only. */
    char *from;
    char *to;
    char *source;
    char **include;
    char **exclude;
    int64_t workers;
    CommitMode commit;
    Validation validate;
    SplitMode split;
    bool resume;
    bool compare;
    bool dry_run;
    int64_t split_rows;
    int64_t split_bytes;
    char *keep_spool;
    char *before;
    char *after;
    int64_t every; /* milliseconds, or 0 */
    char **needs;
    char *notify;
    char *email;
    char **host;
    Executor executor;
    char *errors_to;
    bool recycle;
    bool audit;
    char *cursor;
    char *strategy;
    char *service;

    bool as_documents; /* no key, and not copied: the rows are wanted as JSON Lines, or for other documents */

    /* Likewise: the batch that a run with `service` has been given. */
    int64_t batch_id;
    char *batch; /* as JSON, with "id" and "params"; or NULL */

    GPtrArray *given; /* of "key=value", in the order given */
} Options;

/* Where a key was written, which decides whether it is allowed. */
typedef enum { SCOPE_DEFAULTS = 1 << 0, SCOPE_PATH = 1 << 1, SCOPE_JOB = 1 << 2 } OptionScope;

Options *options_new(void);
Options *options_copy(const Options *options);
void options_free(Options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Options, options_free)

bool options_set(Options *options, const char *key, const char *value, OptionScope scope, GError **error);
bool options_set_pair(Options *options, const char *pair, OptionScope scope, GError **error);

/* Sets every key that was given in `top`. */
void options_overlay(Options *options, const Options *top);

/* The value as it was last given, or NULL. */
const char *options_given(const Options *options, const char *key);

/* The key of the pair that was given at this position, and whether no later one overrides it. */
char *options_key_at(const Options *options, guint position);
bool options_in_force(const Options *options, guint position);

/* Every value of a key that may be repeated, in order; or the one of any other, if it was given. */
char **options_list_values(const Options *options, const char *key);

/* The length of the column's name in a term of `order`. */
size_t order_term_parse(const char *term, bool *descending);

/* The value of param.NAME, or NULL. Accepts NULL for the options. */
const char *options_parameter(const Options *options, const char *name, GError **error);

/* The keys check.NAME that were given, in order. */
char **options_list_checks(const Options *options);

/* A key that makes a file something other than its whole table, and so read-only; or NULL. */
const char *options_partial_key(const Options *options);
/* Fails with EACCES under such a key. */
bool options_check_whole(const Options *options, GError **error);

/* Whether they leave out some of a table's rows. */
bool options_select_rows(const Options *options);

bool option_is_spelling(const char *key);
/* Whether any key was given that changes how rows are spelled in a file. */
bool options_change_spelling(const Options *options);
/* Those keys with their values, on one line. */
char *options_list_spelling(const Options *options);

/* Accepts 1024, 64K, 10MB, 2GiB and the like. */
bool size_parse(const char *text, int64_t *bytes, GError **error);
