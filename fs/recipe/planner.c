/* Takes a recipe's instructions in turn, and keeps track of the columns and their slots. */
#include "core/names.h"
#include "recipe/step.h"

static GArray *slots_new(void)
{
    return g_array_new(false, false, sizeof(size_t));
}

static void operation_free(void *pointer)
{
    Operation *operation = pointer;
    if (operation->data)
        operation->free_data(operation->data);
    match_free(operation->match);
    g_array_unref(operation->reads);
    g_array_unref(operation->writes);
    g_array_unref(operation->visible);
    shape_free(operation->read);
    g_free(operation);
}

const Column *planner_find(const Planner *planner, const char *name, GError **error)
{
    const Column *column = name_match(name, planner->shape);
    g_autofree char *names = column ? NULL : shape_list_names(planner->shape);
    return column ? column
                  : fail_null(error, ERROR_DATA, "there is no column \"%s\"; the columns here are %s", name,
                              names);
}

size_t planner_slot(const Planner *planner, const Column *column)
{
    return slot_at(planner->program->slots, (size_t)(column - planner->shape->columns));
}

Operation *planner_add(Planner *planner, OperationTraits traits)
{
    Operation *operation = g_new(Operation, 1);
    *operation = (Operation){planner->instruction, traits,      slots_new(),
                             slots_new(),          shape_new(), g_array_copy(planner->program->slots),
                             .limit = NO_COUNT};
    g_ptr_array_add(planner->program->operations, operation);
    return operation;
}

void planner_read(const Planner *planner, Operation *operation, const Column *column)
{
    size_t slot = planner_slot(planner, column);
    g_array_append_val(operation->reads, slot);
    shape_add_copy(operation->read, column);
}

bool planner_read_named(const Planner *planner, Operation *operation, char **names, GError **error)
{
    for (; *names; names++) {
        const Column *column = planner_find(planner, *names, error);
        if (!column)
            return false;
        planner_read(planner, operation, column);
    }
    return true;
}

void planner_read_all(const Planner *planner, Operation *operation)
{
    for (size_t i = 0; i < planner->shape->count; i++)
        planner_read(planner, operation, &planner->shape->columns[i]);
}

bool planner_check_free(const Planner *planner, const char *name, const Column *except, GError **error)
{
    const Column *column = shape_find_namesake(planner->shape, name);
    if (!*name)
        return fail(error, ERROR_DATA, "a column needs a name");
    return !column || column == except ||
           fail(error, ERROR_DATA, "there is a column \"%s\" already; rename or drop it first", column->name);
}

bool planner_check_comparable(const Column *column, GError **error)
{
    const Type *type = &column->type;
    return column->storage != STORAGE_TYPED || !(type->array || (type->kind >= TYPE_JSON && !type->money)) ||
           fail(error, ERROR_DATA,
                "only its database can compare the values of \"%s\"; cast it to text, or use the pipe's own "
                "find= or order=",
                column->name);
}

/* A result has its source's types, and none of its rules. */
static Column bare_column(const char *name, const Column *like)
{
    return (Column){g_strdup(name), like->type, like->storage,
                    like->type.kind == TYPE_OTHER ? g_strdup(like->type_name) : NULL,
                    g_strdup(like->native_type)};
}

static void put_column(Planner *planner, const char *name, const Column *like, size_t slot)
{
    GArray *slots = planner->program->slots;
    Column *old = shape_find_namesake(planner->shape, name);
    Column column = bare_column(old ? old->name : name, like);
    if (!old) {
        old = shape_add(planner->shape, column.name, column.type);
        g_array_set_size(slots, slots->len + 1);
    }
    column_clear(old);
    *old = column;
    g_array_index(slots, size_t, old - planner->shape->columns) = slot;
}

void planner_write(Planner *planner, Operation *operation, const char *name, const Column *like)
{
    size_t slot = planner->program->width++;
    g_array_append_val(operation->writes, slot);
    put_column(planner, name, like, slot);
}

void planner_alias(Planner *planner, const char *name, const Column *column)
{
    put_column(planner, name, column, planner_slot(planner, column));
}

void planner_select(Planner *planner, const GArray *positions)
{
    Program *program = planner->program;
    g_autoptr(Shape) shape = g_steal_pointer(&program->shape);
    g_autoptr(GArray) slots = g_steal_pointer(&program->slots);
    planner->shape = program->shape = shape_new();
    program->slots = slots_new();
    for (guint i = 0; i < positions->len; i++) {
        shape_add_copy(program->shape, &shape->columns[slot_at(positions, i)]);
        g_array_append_val(program->slots, g_array_index(slots, size_t, slot_at(positions, i)));
    }
}

/* The source's key still is one if its values are untouched, and no row has been added. */
static char **follow_key(const Program *program, const Shape *source)
{
    g_autoptr(GStrvBuilder) key = g_strv_builder_new();
    for (guint i = 0; i < program->operations->len; i++)
        if (((Operation *)program->operations->pdata[i])->traits & OPERATION_MULTIPLIES)
            return NULL;
    for (char **name = source->key; name && *name; name++) {
        const Column *column = shape_find(source, *name);
        size_t i = 0;
        while (column && i < program->slots->len &&
               slot_at(program->slots, i) != (size_t)(column - source->columns))
            i++;
        if (!column || i == program->slots->len)
            return NULL;
        g_strv_builder_add(key, program->shape->columns[i].name);
    }
    return source->key ? g_strv_builder_end(key) : NULL;
}

Program *program_plan(const Recipe *recipe, const Shape *source, Abilities abilities, GError **error)
{
    g_autoptr(Program) program = g_new(Program, 1);
    *program = (Program){recipe,
                         g_ptr_array_new_with_free_func(operation_free),
                         shape_new(),
                         slots_new(),
                         source->count,
                         source->count,
                         {.limit = NO_COUNT}};
    Planner planner = {program, program->shape};
    for (size_t i = 0; i < source->count; i++) {
        Column column = bare_column(source->columns[i].name, &source->columns[i]);
        shape_add_copy(program->shape, &column);
        column_clear(&column);
        g_array_append_val(program->slots, i);
    }
    for (guint i = 0; i < recipe->instructions->len; i++) {
        const Instruction *instruction = planner.instruction = recipe->instructions->pdata[i];
        planner.at = instruction->text + strlen(instruction->kind->verb);
        if (!instruction->kind->plan(&planner, error) ||
            (!words_ended(&planner) && !words_fail(&planner, error))) {
            instruction_blame(instruction, error);
            return NULL;
        }
    }
    program->shape->key = follow_key(program, source);
    program_push_down(program, source, recipe->options->pushdown ? abilities : 0);
    return g_steal_pointer(&program);
}

void program_free(Program *program)
{
    if (!program)
        return;
    g_strfreev(program->narrowing.columns);
    g_clear_pointer(&program->narrowing.matches, g_ptr_array_unref);
    g_ptr_array_unref(program->operations);
    shape_free(program->shape);
    g_array_unref(program->slots);
    g_free(program);
}

const Narrowing *program_narrowing(const Program *program)
{
    return &program->narrowing;
}
