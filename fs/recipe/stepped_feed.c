/* A feed with a recipe on it. */
#include "copy/pump.h"
#include "core/names.h"
#include "recipe/step.h"
#include "steps/hash.h"
#include "steps/infer.h"

typedef struct {
    Feed feed;
    SteppedPlan plan;
    Program *own;
} SteppedFeed;

/* A file's fields have no type, and compare as those of a column that prefers numbers would. */
static bool plan_for_file(SteppedFeed *self, const Shape *named, GError **error)
{
    g_autoptr(Shape) shape = shape_new();
    for (size_t i = 0; i < named->count; i++)
        shape_add(shape, named->columns[i].name, type_of(TYPE_ANY))->storage = STORAGE_PREFERS_NUMBER;
    names_make_usable(shape, false, self->plan.notes);
    self->plan.program = self->own = program_plan(self->plan.recipe, shape, 0, error);
    return self->own != NULL;
}

static RowSource *open_rows(Feed *feed, G_GNUC_UNUSED const Table *target, GError **error)
{
    SteppedFeed *self = (SteppedFeed *)feed;
    Feed *source = self->plan.source;
    g_autoptr(RowSource) rows = source->open(source, NULL, error);
    if (!rows || (!self->plan.program && !plan_for_file(self, rows->shape, error)))
        return NULL;
    feed->decimal_in_doubt = source->decimal_in_doubt;
    RunTerms terms = {hash_word(self->plan.recipe->seed, self->plan.number), !self->plan.is_shard,
                      source->decimal_in_doubt};
    return program_run(self->plan.program, g_steal_pointer(&rows), terms);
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
           !(driver->has_untyped_columns && self->feed.shape &&
             slot_at(program->slots, position) < program->source_width);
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
            shape->columns[i].type = inferred->columns[i].type;
            shape->columns[i].storage = STORAGE_TYPED;
        }
    return true;
}

static Table *propose_table(Feed *feed, const DatabaseDriver *driver, GError **error)
{
    SteppedFeed *self = (SteppedFeed *)feed;
    if (!self->plan.program)
        row_source_free(open_rows(feed, NULL, error));
    if (!self->plan.program)
        return NULL;
    g_autoptr(Table) table = table_new(NULL, NULL);
    shape_free(table->shape);
    table->shape = shape_copy(self->plan.program->shape);
    table->dialect = g_strdup(self->plan.dialect);
    if (table->shape->key)
        table_add_constraint(table, CONSTRAINT_PRIMARY)->columns = g_strdupv(table->shape->key);
    return infer_types(self, table->shape, driver, error) ? g_steal_pointer(&table) : NULL;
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
