/* What the files of a transfer share. Inputs are gathered into units, one for each table or file that is
 * written, and a unit is read in pieces. */
#pragma once

#include "catalog/path.h"
#include "copy/file_sink.h"
#include "copy/write.h"
#include "recipe/recipe.h"
#include "services/service.h"
#include "transfer/transfer.h"

/* A table, a query, a file or a range to read. */
typedef struct {
    char *label;
    TableName name;    /* what it would be called in a database; the schema is optional */
    bool keeps_schema; /* a target source is to have a schema of that name */
    uint64_t part;     /* its number, if it is a part of a file that was split */
    Options *options;  /* to read it with */
    Relation relation; /* has no source, for a file */
    char *path;        /* of a file... */
    FileType type;
    StoredInfo info;
    bool verbatim;  /* its bytes are copied, and its rows never read */
    char *ddl_path; /* ...and of the definition beside it, if there is one */
    bool is_range;
    Range range;
    uint64_t estimated_bytes, estimated_rows;
    Floor floor;            /* under a cursor */
    const char *remembered; /* likewise: rows to pass over; or NULL */
} Input;

typedef struct Unit Unit;
typedef struct Increment Increment;
void increment_free(Increment *increment);

typedef struct {
    Unit *unit;
    const Input *input;
    size_t number;
    bool is_cut;       /* otherwise it is all of its input */
    Shard shard;       /* of a file, a range of lines */
    char *column;      /* the shard's */
    Feed *feed;        /* while it is open, or for good once it has been drained */
    GPtrArray *drafts; /* of Shipment */
    Program *program;  /* that has narrowed the feed */
    Feed *stepped;
} Piece;

struct Unit {
    char *label;
    char *origin;      /* the labels of its inputs */
    char *signature;   /* as it was planned, in a job that is dealt */
    GPtrArray *inputs; /* borrowed */
    Relation target;   /* either this... */
    char *path;        /* ...or this */
    FileType type;
    bool exists;
    bool unfinished; /* an interrupted run made the table, and not yet its indexes */
    bool skipped;
    bool is_elsewhere;     /* in another share than this process does, and so skipped */
    GPtrArray *held_marks; /* that its share writes at the end */
    GPtrArray *marks;      /* of Mark, from the run that is resumed; or NULL */
    Table *existing;       /* the definition of its table */
    Table *definition;     /* to make the table from, or to write beside the file */
    GPtrArray *parents;    /* of Unit: those that its foreign keys refer to */
    size_t group;          /* the first unit of those that must commit together */
    size_t level;          /* a group refers only to groups of lower levels */
    bool in_cycle;
    GPtrArray *pieces;
    bool pieces_resume; /* each would hold the same rows in a later run */
    GPtrArray *piece_labels;
    Feed *joined, *stepped;
    _Atomic uint64_t rejected_in_shards;
    size_t pieces_written;       /* as files */
    GPtrArray *definition_draft; /* a Shipment, or none */
    Increment *increment;        /* under a cursor or a journal */
    Tally tally;                 /* of what has been committed */
    char *detail;
};

typedef struct Transfer Transfer;

enum { MAX_WORKERS = 32 };

/* A thread's own connections. */
typedef struct {
    Transfer *transfer;
    Lease reader; /* in the snapshot */
    Lease writer;
    Notes *notes;
} Worker;

typedef struct {
    char *detail;
    uint64_t rows, rejected;
    char *target, *owner, *kind;
} Mark;

/* A step that adds to the observer's rows. */
typedef struct {
    RowStep step;
    Observer *observer;
} Counter;

typedef struct {
    char *deal; /* the name of the round that it belongs to */
    size_t number;
    Piece *piece; /* if it is a shard */
} Share;

struct Transfer {
    const Surroundings *around;
    const Options *keys; /* the job's own, on top of those of the pipes that it reads */
    Options *options;    /* to write with: the keys, on top of the target's defaults */
    Observer *observer;
    Cancel cancel; /* also fires at the first failure of any worker */
    Counter counter;
    Dealer *dealer; /* optional */
    Share *share;   /* optional: all that this process does */
    char *snapshot; /* the name by which shares join that of the origin; or NULL */

    ServiceBatch *batch; /* if this process has begun one */

    Options *unfolded; /* owns the keys */
    Recipe *recipe;    /* NULL without steps, a pipe or a range */
    char *pipe_name;   /* that `from` named; or NULL */
    char *from_place;  /* the line of a pipe that has the source; or NULL */
    GPtrArray *sides;  /* of Origin */

    Store *origin_store, *target_store; /* where there are files */
    Source *origin, *target;            /* where there are tables */
    GPtrArray *inputs;
    GHashTable *globs_used;  /* those of include and exclude that matched something */
    GHashTable *passed_over; /* the names that they kept out */
    bool is_set;             /* `from` is a schema, a folder, a glob or a list */
    const char *target_file; /* what `to` names, if that is one file */
    bool copies_bytes;       /* files go to files, and no key is about their rows */
    GPtrArray *schemas;      /* of the origin, whose other objects are left out */
    GPtrArray *new_schemas;  /* of the target */
    GPtrArray *units;
    GHashTable *present;  /* see target_table_name */
    bool has_definitions; /* each table gets a .ddl beside its file */
    const char *kept_folder;

    char *strategy;       /* the text of the user's template; or NULL */
    bool is_partial;      /* as in StageTerms */
    bool key_is_optional; /* a cursor upserts if it can, and otherwise appends */
    TableName error_table;

    Worker workers[MAX_WORKERS];
    size_t worker_count;

    bool has_progress; /* an earlier run left marks on its tables */
    bool resumes;
    bool keeps_progress;
    bool is_closing; /* its last transaction, which runs alone, has begun */
    pthread_mutex_t committing;
};

static inline Unit *unit_at(const Transfer *transfer, size_t position)
{
    return transfer->units->pdata[position];
}

static inline Input *unit_input(const Unit *unit)
{
    return unit->inputs->pdata[0];
}

static inline bool is_split(const Options *options)
{
    return options->split == SPLIT_SHARD || options->split_rows != NO_COUNT ||
           options->split_bytes != NO_COUNT;
}

/* The parts of a split file end in -00001 and so on. The leading zero sets them apart from dates and codes.
 */
enum { MAX_PARTS = 9999 };
uint64_t part_number(const char *stem);

/* service_batch.c: under service=, begins a batch, or joins the one that a share belongs to. */
bool transfer_enter_batch(Transfer *transfer, const char *share, GError **error);
/* For a transfer that has been cleared. */
void batch_conclude(ServiceBatch *batch, Observer *observer, const GError *outcome);

/* check.c */
bool keys_concern_rows(const Options *options);
bool transfer_check_inputs(const Transfer *transfer, GError **error);

/* transfer.c */
void transfer_init(Transfer *transfer, const Surroundings *around, Observer *observer, Cancel *cancel);
void transfer_clear(Transfer *transfer);
bool transfer_find_inputs(Transfer *transfer, GError **error);
/* Records the units, begins the snapshot, and estimates the rows. */
bool transfer_begin(Transfer *transfer, GError **error);

/* report.c */
void transfer_log(const Transfer *transfer, const char *subject, const char *format, ...) G_GNUC_PRINTF(3, 4);
void transfer_leave_out(const Transfer *transfer, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Passes on what the drivers and steps have noted. */
void worker_report(Worker *worker, const char *subject);
/* Sets the state of a unit that will commit nothing. Takes the detail, which is optional. */
void unit_settle(const Transfer *transfer, Unit *unit, const char *state, char *detail);
void unit_log_load(const Transfer *transfer, const Unit *unit);
Counter counter_for(Observer *observer);

typedef struct {
    RejectSink sink;
    Observer *observer;
    const char *subject;
} UnitRejects;

UnitRejects unit_rejects(const Transfer *transfer, const Unit *unit);

/* location.c */
typedef struct {
    Path *path; /* either a path below the mount point... */
    Source *source;
    char **files; /* ...or absolute paths or URLs, all in one store */
    bool names_folder;
    char *pipe; /* the name of the one that the path is */
    bool is_range;
    Range range;
} Location;

bool location_parse(const Surroundings *around, const char *key, const char *text, Location *location,
                    GError **error);
void location_clear(Location *location);
bool location_check_no_password(const char *text, GError **error);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Location, location_clear)
/* Refuses a file that is outside the allowed folders, or inside the mount. */
bool location_admit(const Surroundings *around, const char *path, GError **error);
Store *location_open_store(Transfer *transfer, const char *location, GError **error);
/* The name of a file, without its folder or the query of a URL. */
char *location_name(const char *location);
Source *source_named(const Surroundings *around, const char *name, GError **error);
char *relation_label(const Relation *relation);

/* inputs.c, inputs_tables.c and inputs_files.c */
Input *input_add(Transfer *transfer, const char *label, const Source *source, const Path *path);
void input_free(Input *input);
/* "orders" or "schema.orders", percent-encoded. */
void input_name_by_file(Input *input, const char *stem);
bool name_is_wanted(Transfer *transfer, const char *name, const char *other_name);
bool is_glob(const char *text);
bool inputs_find_tables(Transfer *transfer, const Location *from, GError **error);
bool inputs_find_files(Transfer *transfer, const Location *from, GError **error);
char *store_read_text(Store *store, const char *path, GError **error);
/* Fills the estimates, in the snapshot. */
bool input_estimate(Worker *worker, Input *input, GError **error);

/* units.c, units_tables.c and units_files.c */
/* The unit with this label, made if need be. Only parts may share one, unless `merging`. */
Unit *unit_gather(Transfer *transfer, GHashTable *by_label, const char *label, Input *input, bool merging,
                  GError **error);
void unit_free(Unit *unit);
bool units_aim_at_tables(Transfer *transfer, const Location *to, GError **error);
/* Opens the store, and learns whether `to` is a file or a folder. */
bool target_look_at_files(Transfer *transfer, const Location *to, GError **error);
bool units_aim_at_files(Transfer *transfer, const Location *to, GError **error);
const char *unit_mode(const Transfer *transfer, const Unit *unit);
/* The name under which the target has a table, in a schema that the job writes to; or NULL. */
const char *target_table_name(const Transfer *transfer, const char *schema, const char *name);
/* The schema is optional. */
char *file_path_for(const char *folder, const char *schema, const char *name, const char *format);

/* pieces.c */
Piece *unit_add_piece(Unit *unit, const Input *input, const Shard *shard);

void piece_free(Piece *piece);
/* These stay open until they are released, and belong to the piece or the unit. */
Feed *piece_source(Worker *worker, Piece *piece, GError **error); /* without the steps */
Feed *piece_feed(Worker *worker, Piece *piece, GError **error);
Feed *unit_feed(Worker *worker, Unit *unit, GError **error);
void piece_release(Piece *piece);
void unit_release(Unit *unit);
bool piece_is_drained(const Piece *piece);

/* cuts.c */
/* A driver may give an integer as its digits. */
bool value_to_integer(const Value *value, int64_t *integer);
/* Cuts a unit of one table by the driver's shards. */
bool unit_cut_by_driver(Worker *worker, Unit *unit, size_t wanted, GError **error);
/* Cuts a unit for commit=shard: as an earlier run did, if this one resumes it. */
bool unit_cut_for_commits(Worker *worker, Unit *unit, GError **error);
/* What unit_cut_for_commits needs to cut it the same way again; NULL if it cannot. */
char *unit_spell_cuts(const Unit *unit);

/* crew.c */
size_t crew_wanted(const Transfer *transfer);
/* Makes the workers, and gives each a reader in one snapshot of the origin, if that is a source. */
bool crew_begin(Transfer *transfer, size_t wanted, GError **error);
/* Reads every piece of a table into a spool, and ends the snapshot. */
bool crew_drain(Transfer *transfer, GError **error);
/* Gives a writer to at most `wanted` workers, and lets the others go. Drains first if it must. */
bool crew_add_writers(Transfer *transfer, size_t wanted, GError **error);
/* Likewise, but each is in one snapshot of the target. */
bool crew_add_target_readers(Transfer *transfer, GError **error);
void crew_end(Transfer *transfer);
typedef bool (*Task)(Worker *worker, void *item, GError **error);
/* Shares the items out among the workers, and stops them all at the first failure. */
bool crew_run(Transfer *transfer, void **items, size_t count, Task task, GError **error);

/* definitions.c */
/* Reads the definitions of the tables that exist, and what an earlier run left. It keeps no connection. */
bool survey_target(Transfer *transfer, GError **error);
/* Fills unit->definition for the target, or marks the unit as skipped if there is nothing to make one of. */
bool unit_define(Worker *worker, Unit *unit, GError **error);
bool list_left_out(Transfer *transfer, GError **error);
void unit_list_omissions(const Transfer *transfer, const Unit *unit);

/* order.c: fills each unit's parents, group and level, and gives the units that are not skipped in order. */
GPtrArray *units_order(Transfer *transfer, bool join_replaced);

/* progress.c */
#define MARK_INPUTS "inputs"   /* the keys and files that a unit was read with */
#define MARK_CREATED "created" /* its table was made without its indexes */
#define MARK_BEGUN "begun"     /* how it was cut */
#define MARK_SHARD "shard"
#define MARK_DONE "done"
GPtrArray *marks_new(void);
/* What must be the same for one process to go on with another's work: its keys, queries and files. */
char *unit_sign(const Transfer *transfer, const Unit *unit);
bool progress_read(Transfer *transfer, Connection *db, GError **error);
const Mark *progress_find(const Unit *unit, const char *kind, size_t number);
bool progress_open(const Transfer *transfer, Connection *db, GError **error);
bool progress_mark(const Transfer *transfer, Connection *db, const Unit *unit, const char *kind,
                   size_t number, const Mark *content, GError **error);
bool progress_mark_inputs(const Transfer *transfer, Connection *db, const Unit *unit, GError **error);
bool progress_close(const Transfer *transfer, Connection *db, GError **error);

/* A transaction on the target. */
typedef struct Step Step;
typedef bool (*StepWork)(Worker *worker, Step *step, GError **error);
struct Step {
    StepWork work;
    GPtrArray *units; /* borrowed */
    Piece *piece;     /* of a shard */
    size_t wave;      /* steps of one wave may run side by side */
    bool runs_alone, is_first, is_last;
    Tally *added;   /* for each unit, what this step does */
    bool completes; /* its units are whole once it commits */
    bool defers;    /* the foreign keys among its units wait for its end */
    /* What it is working on, for the message if that fails. */
    Unit *current;
    Table *table;
    TableWrite write;
    WriteResult written;
};

/* to_tables.c, waves.c, transaction.c, load_whole.c and load_shards.c */
bool transfer_to_tables(Transfer *transfer, GError **error);
GPtrArray *steps_plan(Transfer *transfer, const GPtrArray *ordered);
GPtrArray *steps_plan_share(Transfer *transfer, const GPtrArray *ordered);
bool step_run(Worker *worker, void *item, GError **error);
bool create_new_schemas(const Transfer *transfer, Connection *db, GError **error);
bool load_whole(Worker *worker, Step *step, GError **error);
bool shards_set_up(Worker *worker, Step *step, GError **error);
bool shards_load_one(Worker *worker, Step *step, GError **error);
bool shards_finish(Worker *worker, Step *step, GError **error);
bool shards_check_rejects(const Transfer *transfer, uint64_t rejected, GError **error);
/* Locks the unit's table, or makes it. */
bool unit_prepare_table(Worker *worker, Unit *unit, GError **error);
/* Judges an empty file for a table that is locked. */
bool unit_accept_empty_file(Connection *db, const Unit *unit, const TableWrite *write, GError **error);
/* Writes a feed into the unit's table. A shard only ever adds rows. */
bool step_write(Worker *worker, Step *step, Unit *unit, Feed *feed, Tally *added, GError **error);

static inline bool unit_is_new(const Unit *unit)
{
    return !unit->exists || unit->unfinished;
}

/* share.c */
char *share_spell(const Transfer *transfer, const char *deal, size_t number, Unit *const *units, size_t count,
                  const Piece *piece);
/* Narrows the transfer to a share. */
bool share_take(Transfer *transfer, const char *text, GError **error);
void share_free(Share *share);
int64_t share_batch(const char *share);
bool snapshot_export(Transfer *transfer, GError **error);
bool deal_files(Transfer *transfer, GError **error);

/* deal.c */
bool steps_deal(Transfer *transfer, Step **steps, size_t count, GError **error);
bool share_load(Transfer *transfer, const GPtrArray *ordered, GError **error);

/* deal_marks.c */
bool progress_open_deal(Connection *db, const char *deal, const GPtrArray *units, GError **error);
/* Moves its marks out of the target, into the array. No share of it can commit after this has. */
bool progress_close_deal(const Transfer *transfer, Connection *db, const char *deal, GPtrArray *dealt,
                         GError **error);
bool progress_find_share(const GPtrArray *marks, const Unit *unit, const char *deal, size_t number,
                         Tally *added);
bool progress_has_share(const Transfer *transfer, Connection *db, const Unit *unit);
bool progress_check_deal(const Transfer *transfer, const Unit *unit, const GPtrArray *marks, GError **error);
/* Writes the share's marks, and keeps the other shares waiting until its commit. */
bool progress_claim_share(const Transfer *transfer, Connection *db, const Step *step, GError **error);

/* drafts.c */
typedef struct {
    const Unit *unit;
    const char *path;
    FileType type;
    size_t first_part; /* as in a DraftPlan */
    GPtrArray *drafts;
    bool is_result; /* of the job, and so counted and validated */
} DraftJob;

bool options_respell_values(const Options *options);
/* Reads a file's rows twice: to choose the types of a table, and then as that would hold them. */
bool feed_open_typed(Worker *worker, const Input *input, Feed *feed, Mapping *mapping, Table **table,
                     GError **error);
/* Fills the mapping's rows; and where the file needs types that they lack, its other parts and the table. */
bool feed_open_for_file(Worker *worker, const Input *input, Feed *feed, FileType type, Mapping *mapping,
                        Table **table, GError **error);
bool write_drafts(Worker *worker, const DraftJob *job, Feed *feed, Tally *added, GError **error);

/* Copies the bytes of a unit's one file into a draft. */
bool copy_verbatim(Transfer *transfer, Unit *unit, GPtrArray *drafts, GError **error);

/* to_files.c */
bool transfer_to_files(Transfer *transfer, GError **error);
/* For keep_spool: writes every unit's rows as a file in the folder. */
bool keep_files(Transfer *transfer, GError **error);

/* compare.c */
typedef struct {
    Checksum origin, target;
} Sums;

bool transfer_compare(Transfer *transfer, GError **error);
bool sum_unit_and_table(Worker *worker, Unit *unit, const Table *table, Sums *sums, GError **error);
/* Sums files, an array of paths in the target's store, as rows of this shape. */
bool sum_files(Worker *worker, const Unit *unit, const GPtrArray *paths, FileType type, const Shape *shape,
               Checksum *sum, GError **error);

/* dry_run.c */
void print_plan(const Transfer *transfer, const GPtrArray *units);
