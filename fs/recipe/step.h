/* What a step is written with. Between steps, a row is a row of slots: the source's values, and then one for
 * each value that a step makes. No step changes a slot, so renaming or dropping a column costs nothing, and a
 * column that still has a slot of the source's is known to be untouched. */
#pragma once

#include "recipe/recipe.h"
#include "steps/fit.h"
#include "steps/match.h"

#define NO_SLOT SIZE_MAX

/* One operation on one batch. */
typedef struct {
    Fitting fitting; /* has the batch and the row's line */
    uint64_t seed;   /* of this row */
    void *tool;
    Buffer scratch;
} Pass;

/* What an operation returns for a row that it leaves out. */
extern const char ROW_DROPPED[];

/* A source whose failure waits until the rows before it have been taken. */
typedef struct {
    RowSource *source;
    GError *failure;
    Batch *batch; /* for those who take a row at a time */
    size_t next;
} Upstream;

typedef struct Operation Operation;

/* An operation that sees all rows in order, while it runs. */
typedef struct {
    RowSource source;
    const Operation *operation;
    const Recipe *recipe;
    size_t width;
    bool decimal_in_doubt;
    bool has_source_lines; /* rows and rejects are still numbered alike */
    Upstream input, side;
    int64_t rows; /* for the operation's own count */
    void *state;
} Flow;

typedef enum {
    OPERATION_MAY_REFUSE = 1 << 0,
    OPERATION_DROPS = 1 << 1,
    OPERATION_MULTIPLIES = 1 << 2,
    OPERATION_RENUMBERS = 1 << 3,
} OperationTraits;

struct Operation {
    const Instruction *instruction;
    OperationTraits traits;
    GArray *reads, *writes; /* of slots */
    Shape *read;            /* the columns of `reads` */
    GArray *visible;        /* the slots of the row as it comes, less those that nothing needs */
    bool is_pushed;

    /* Either, in parallel: gives NULL, ROW_DROPPED, or what is wrong with the values that it reads... */
    const char *(*apply)(const Operation *self, Pass *pass, Value *row);
    void *(*borrow_tool)(const Operation *self, GError **error); /* optional; for a batch */
    void (*return_tool)(const Operation *self, void *tool);
    /* ...or, in order: fills an empty batch. */
    Fetch (*pull)(Flow *flow, Batch *batch, GError **error);
    void (*free_state)(void *state);

    void *data;
    void (*free_data)(void *data);
    Match *match;          /* of find */
    int64_t offset, limit; /* of those two; the limit is otherwise NO_COUNT */
    bool is_slice;
};

static inline size_t slot_at(const GArray *slots, size_t position)
{
    return g_array_index(slots, size_t, position);
}

static inline const Value *operation_input(const Operation *operation, const Value *row, size_t position)
{
    return &row[slot_at(operation->reads, position)];
}

static inline Value *operation_output(const Operation *operation, Value *row, size_t position)
{
    return &row[slot_at(operation->writes, position)];
}

struct Program {
    const Recipe *recipe;
    GPtrArray *operations;
    Shape *shape;  /* of the result */
    GArray *slots; /* for each of its columns */
    size_t source_width, width;
    Narrowing narrowing;
};

struct Planner {
    Program *program;
    Shape *shape; /* the columns so far: the program's */
    const Instruction *instruction;
    const char *at; /* what is left of its text */
};

/* words.c: these take from the step's text, and fail by showing its form. */
/* NULL if there is none, or its quote is not closed. A bare one ends at white space or one of the stops. */
char *word_parse(const char **at, const char *stops);
bool words_fail(const Planner *planner, GError **error);
bool words_ended(Planner *planner);
bool words_take_if(Planner *planner, const char *keyword);
bool words_expect(Planner *planner, const char *keyword, GError **error);
char *words_take(Planner *planner, GError **error);
char **words_take_list(Planner *planner, GError **error);
char *words_take_rest(Planner *planner, GError **error);
void words_skip_side(Planner *planner);
const Column *words_take_column(Planner *planner, GError **error);

/* planner.c. A column is good until the next is made or removed. */
const Column *planner_find(const Planner *planner, const char *name, GError **error);
size_t planner_slot(const Planner *planner, const Column *column);
Operation *planner_add(Planner *planner, OperationTraits traits);
void planner_read(const Planner *planner, Operation *operation, const Column *column);
bool planner_read_named(const Planner *planner, Operation *operation, char **names, GError **error);
void planner_read_all(const Planner *planner, Operation *operation);
/* These add a column like the one given, or replace the one of that name. */
void planner_write(Planner *planner, Operation *operation, const char *name, const Column *like);
void planner_alias(Planner *planner, const char *name, const Column *column);
/* Fails if a column other than `except` has the name. */
bool planner_check_free(const Planner *planner, const char *name, const Column *except, GError **error);
bool planner_check_comparable(const Column *column, GError **error);
/* Keeps the columns at these positions, in this order. */
void planner_select(Planner *planner, const GArray *positions);

/* pushdown.c */
void program_push_down(Program *program, const Shape *source, Abilities abilities);

/* flow.c */
typedef struct {
    uint64_t seed;
    bool names_rows;
    bool decimal_in_doubt;
} RunTerms;

/* Takes the source. */
RowSource *program_run(const Program *program, RowSource *source, RunTerms terms);

/* upstream.c */
Fetch upstream_fetch(Upstream *upstream, Batch *batch, GError **error);
/* A row that is good until the next call; NULL at the end, or with an error. Rejects go to `out`, and without
 * one are errors. */
const Value *upstream_next(Upstream *upstream, Batch *out, int64_t max_errors, GError **error);
void upstream_clear(Upstream *upstream);
bool flow_open_side(Flow *flow, GError **error);
/* The outcome for a batch that a flow has filled. A failure that it left in its input comes after the rows.
 */
Fetch flow_conclude(Flow *flow, const Batch *batch, GError **error);
/* Room for a row whose slots are all NULL. */
Value *flow_next_row(Batch *batch);
void slots_pack(Buffer *out, const Value *row, const GArray *slots);
/* Copies the bytes into the batch. */
void slots_unpack(Batch *batch, const void *packed, size_t length, Value *row, const GArray *slots);

/* The steps. */
bool plan_keep(Planner *planner, GError **error);
bool plan_drop(Planner *planner, GError **error);
bool plan_rename(Planner *planner, GError **error);
bool plan_filter(Planner *planner, GError **error);
bool plan_set(Planner *planner, GError **error);
bool plan_cast(Planner *planner, GError **error);
bool plan_trim(Planner *planner, GError **error);
bool plan_replace(Planner *planner, GError **error);
bool plan_extract(Planner *planner, GError **error);
bool plan_split(Planner *planner, GError **error);
bool plan_html_decode(Planner *planner, GError **error);
bool plan_html_encode(Planner *planner, GError **error);
bool plan_find(Planner *planner, GError **error);
bool plan_offset(Planner *planner, GError **error);
bool plan_limit(Planner *planner, GError **error);
bool plan_sort(Planner *planner, GError **error);
bool plan_distinct(Planner *planner, GError **error);
bool plan_concat(Planner *planner, GError **error);
bool plan_zip(Planner *planner, GError **error);
bool plan_lookup(Planner *planner, GError **error);

/* text_steps.c */
/* Gives NULL, or the problem. It may change the value's bytes only by pointing it at others. */
typedef const char *TextEdit(const Operation *operation, Pass *pass, Value *text);
/* Plans a step that edits each of a list of columns, or all that can hold text. */
bool plan_text_edit(Planner *planner, TextEdit *edit, GError **error);
/* Adds columns of text. Only the column that the operation reads may be replaced. */
bool planner_write_texts(Planner *planner, Operation *operation, char **names, GError **error);
/* A problem, if the value is not one that text can stand for. */
const char *text_of(Pass *pass, const Value *value, Value *text);

/* Text that has one of the options' patterns for times becomes ISO 8601. */
void field_read_time(const Options *options, Batch *batch, Value *value);

/* combine_steps.c: adds a column of the other source. */
bool planner_write_side(Planner *planner, Operation *operation, const Column *column, GError **error);
