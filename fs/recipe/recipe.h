/* A recipe is the `step =` lines of a pipe or a job. Planned for the columns of a source, it becomes a
 * program, which says what the source can do in its place, and runs the rest. */
#pragma once

#include "copy/feed.h"

typedef enum {
    STEP_NEEDS_ALL = 1 << 0,     /* it cannot run on each shard apart */
    STEP_BY_POSITION = 1 << 1,   /* it means something else for a part of the rows */
    STEP_HAS_SIDE = 1 << 2,      /* its first word names another source */
    STEP_COMPARES_ROWS = 1 << 3, /* one row decides whether another stays, by the columns that it reads */
} StepTraits;

typedef struct Planner Planner;

typedef struct {
    const char *verb;
    bool (*plan)(Planner *planner, GError **error);
    const char *form; /* of what follows the verb */
    StepTraits traits;
} StepKind;

typedef struct {
    const StepKind *kind;
    char *text;
    char *place; /* as in "flats.pipe, line 3" */
    /* Whoever opens the other source fills these in, and frees them after the recipe's last use. */
    Feed *side;
    const Shape *side_shape;
    bool side_may_be_longer;
} Instruction;

typedef struct {
    GPtrArray *instructions;
    const Options *options;
    SpoolFolder *spools;
    Cancel *cancel;
    bool is_trial; /* its sources are cut short */
    /* A feed may be read twice, and must give the same rows. */
    int64_t now;
    uint64_t seed;
} Recipe;

/* The caller sets the options, the spools and the cancel before it is planned. */
Recipe *recipe_new(void);
void recipe_free(Recipe *recipe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recipe, recipe_free)

/* Judges only the verb. */
bool recipe_add(Recipe *recipe, const char *text, const char *place, GError **error);

/* The first instruction with any of these traits; or NULL. Accepts NULL. */
const Instruction *recipe_find(const Recipe *recipe, StepTraits traits);

/* The other source that a step names; or NULL. */
char *step_side(const char *text);

/* A word as a step must spell it. */
char *step_quote(const char *word);

/* Puts the place and the text in front of an error. */
void instruction_blame(const Instruction *instruction, GError **error);

/* What a source can do without changing its rows or their order. */
typedef enum { CAN_KEEP = 1 << 0, CAN_FIND = 1 << 1, CAN_SLICE = 1 << 2 } Abilities;

typedef struct Program Program;

Program *program_plan(const Recipe *recipe, const Shape *source, Abilities abilities, GError **error);
void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

/* What the source must then do. It lasts as long as the program. */
const Narrowing *program_narrowing(const Program *program);

/* Lines that say what was pushed down, what is left, and which columns result. */
char *program_describe(const Program *program);

typedef struct {
    Feed *source;
    const Recipe *recipe;
    const Program *program; /* for a source that has been narrowed; otherwise NULL */
    const char *dialect;    /* of the source's own names for types; or NULL */
    uint64_t number;        /* sets it apart from the recipe's other feeds */
    bool is_shard;          /* so its rows' numbers mean nothing to the user */
    Notes *notes;
} SteppedPlan;

/* What the plan points to outlives the feed. */
Feed *stepped_feed_new(const SteppedPlan *plan, GError **error);

/* A table for its rows, in which computed columns have no types yet. */
Table *stepped_feed_define(const Feed *feed);

/* The program of such a feed, once it has been opened. */
const Program *stepped_feed_program(const Feed *feed);
