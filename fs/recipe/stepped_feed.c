/* A feed with a recipe on it. */
#include "copy/pump.h"
#include "core/names.h"
#include "format/jsonl.h"
#include "recipe/step.h"
#include "steps/hash.h"
#include "steps/infer.h"

typedef struct {
    Feed feed;
    SteppedPlan plan;
    Program *own;
    bool has_json_values; /* its source is JSON Lines */
} SteppedFeed;

/* A file's fields have no type, and compare as those of a column that prefers numbers would. */
static bool plan_for_file(SteppedFeed *self, const Shape *named, GError **error)
{
    g_autoptr(Shape) shape = shape_new();
    for (size_t i = 0; i < named->count; i++)
        shape_add(shape, named->columns[i].name, type_of(TYPE_ANY))->storage = STORAGE_PREFERS_NUMBER;
    self->has_json_values = named->count && named->columns->storage == STORAGE_AS_GIVEN;
    names_make_usable(shape, false, self->plan.notes);
    self->plan.program = self->own = program_plan(self->plan.recipe, shape, 0, error);
    return self->own != NULL;
}

static bool is_untouched(const Program *program, size_t position)
{
    return slot_at(program->slots, position) < program->source_width;
}

/* What a JSON value means depends on the column that it is for, which is known only after the steps. */
typedef struct {
    RowSource source;
    RowSource *input;
    const Program *program;
    const Column **targets;
} Suiting;

static Fetch fetch_suited(RowSource *source, Batch *batch, GError **error)
{
    return ((Suiting *)source)->input->fetch(((Suiting *)source)->input, batch, error);
}

static bool decode_suited(const RowSource *source, Batch *batch, GError **error)
{
    const Suiting *self = (const Suiting *)source;
    bool done = self->input->decode(self->input, batch, error);
    for (size_t i = 0; i < source->shape->count; i++)
        for (size_t r = 0; self->targets[i] && is_untouched(self->program, i) && r < batch->rows; r++)
            jsonl_suit_value(batch, self->targets[i], &batch_row(batch, r)[i]);
    return done;
}

static void free_suited(RowSource *source)
{
    row_source_free(((Suiting *)source)->input);
    g_free(((Suiting *)source)->targets);
    g_free(source);
}

static RowSource *suited_source_new(RowSource *input, const Program *program, const Shape *target)
{
    Suiting self = {
        {input->shape, input->unit, fetch_suited, decode_suited, free_suited, input->one_at_a_time},
        input,
        program,
        names_match(input->shape, target)};
    return g_memdup2(&self, sizeof self);
}

static RowSource *open_rows(Feed *feed, const Table *target, GError **error)
{
    SteppedFeed *self = (SteppedFeed *)feed;
    Feed *source = self->plan.source;
    g_autoptr(RowSource) rows = source->open(source, NULL, error);
    if (!rows || (!self->plan.program && !plan_for_file(self, rows->shape, error)))
        return NULL;
    feed->decimal_in_doubt = source->decimal_in_doubt;
    RunTerms terms = {hash_word(self->plan.recipe->seed, self->plan.number), !self->plan.is_shard,
                      source->decimal_in_doubt};
    RowSource *stepped = program_run(self->plan.program, g_steal_pointer(&rows), terms);
    return target && self->has_json_values ? suited_source_new(stepped, self->plan.program, target->shape)
                                           : stepped;
}

static bool drain_source(Feed *feed, GError **error)
{
    Feed *source = ((SteppedFeed *)feed)->plan.source;
    bool done = source->drain(source, error);
    feed->db = source->db;
    return done;
}

/* A column of the source's that has no type keeps that where it can. */
static bool needs_type(const SteppedFeed *self, size_t position, const DatabaseDriver *driver)
{
    const Program *program = self->plan.program;
    return program->shape->columns[position].type.kind == TYPE_ANY &&
           !(driver->has_untyped_columns && self->feed.shape && is_untouched(program, position));
}

static bool infer_types(SteppedFeed *self, Shape *shape, const DatabaseDriver *driver, GError **error)
{
    const Recipe *recipe = self->plan.recipe;
    g_autoptr(Shape) inferred = shape_new();
    bool any = false;
    for (size_t i = 0; i < shape->count; i++) {
        any |= needs_type(self, i, driver);
        shape_add(inferred, shape->columns[i].name,
                  type_of(needs_type(self, i, driver) ? TYPE_ANY : TYPE_TEXT));
    }
    if (!any)
        return true;
    if (self->feed.db && !drain_source(&self->feed, error))
        return false;
    g_autoptr(RowSource) rows = open_rows(&self->feed, NULL, error);
    g_autoptr(RowStep) infer =
        infer_step_new(inferred, driver, recipe->options, self->feed.decimal_in_doubt, self->plan.notes);
    Pump pump = {rows, {infer}, NULL, pump_usual_helpers(), recipe->cancel, recipe->options->max_errors};
    if (!rows || !pump_run(&pump, error))
        return false;
    for (size_t i = 0; i < shape->count; i++)
        if (needs_type(self, i, driver)) {
            bool is_mixed = inferred->columns[i].type.kind == TYPE_JSON &&
                            !(self->has_json_values && is_untouched(self->plan.program, i));
            shape->columns[i].type = is_mixed ? type_of(TYPE_TEXT) : inferred->columns[i].type;
            shape->columns[i].storage = STORAGE_TYPED;
        }
    return true;
}

Table *stepped_feed_define(const Feed *feed)
{
    const SteppedFeed *self = (const SteppedFeed *)feed;
    Table *table = table_new(NULL, NULL);
    shape_free(table->shape);
    table->shape = shape_copy(self->plan.program->shape);
    table->dialect = g_strdup(self->plan.dialect);
    if (table->shape->key)
        table_add_constraint(table, CONSTRAINT_PRIMARY)->columns = g_strdupv(table->shape->key);
    return table;
}

static Table *propose_table(Feed *feed, const DatabaseDriver *driver, GError **error)
{
    SteppedFeed *self = (SteppedFeed *)feed;
    if (!self->plan.program)
        row_source_free(open_rows(feed, NULL, error));
    g_autoptr(Table) table = self->plan.program ? stepped_feed_define(feed) : NULL;
    return table && infer_types(self, table->shape, driver, error) ? g_steal_pointer(&table) : NULL;
}

static void free_feed(Feed *feed)
{
    program_free(((SteppedFeed *)feed)->own);
    g_free(feed);
}

Feed *stepped_feed_new(const SteppedPlan *plan, GError **error)
{
    const Shape *known = plan->source->shape;
    Program *own = known && !plan->program ? program_plan(plan->recipe, known, 0, error) : NULL;
    if (known && !plan->program && !own)
        return NULL;
    SteppedFeed *self = g_new(SteppedFeed, 1);
    *self = (SteppedFeed){
        {plan->source->db, drain_source, propose_table, open_rows, false, free_feed}, *plan, own};
    self->plan.program = own ? own : plan->program;
    self->feed.shape = known ? self->plan.program->shape : NULL;
    return &self->feed;
}

const Program *stepped_feed_program(const Feed *feed)
{
    return ((const SteppedFeed *)feed)->plan.program;
}
