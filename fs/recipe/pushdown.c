/* Moves work from a program to its source, wherever the steps in between leave the result the same. */
#include "recipe/step.h"

static Operation *operation_at(const Program *program, size_t position)
{
    return program->operations->pdata[position];
}

static bool has_slot(const GArray *slots, size_t slot)
{
    for (guint i = 0; i < slots->len; i++)
        if (slot_at(slots, i) == slot)
            return true;
    return false;
}

/* Whether the rows that the operation gives for one value of the slot depend on no other rows. */
static bool lets_find_pass(const Operation *operation, size_t slot)
{
    return !(operation->instruction->kind->traits & STEP_BY_POSITION) &&
           (!(operation->instruction->kind->traits & STEP_COMPARES_ROWS) || has_slot(operation->reads, slot));
}

/* A database may call more values equal than the step does, so the step stays, and judges what comes. */
static void push_finds(Program *program, const Shape *source)
{
    for (guint i = 0; i < program->operations->len; i++) {
        Operation *find = operation_at(program, i);
        size_t slot = find->match ? slot_at(find->reads, 0) : NO_SLOT;
        const Type *type = slot < source->count ? &source->columns[slot].type : NULL;
        find->is_pushed = type && !type->array && type->kind != TYPE_JSON && type->kind != TYPE_OTHER;
        for (guint before = 0; find->is_pushed && before < i; before++)
            find->is_pushed = lets_find_pass(operation_at(program, before), slot);
        if (!find->is_pushed)
            continue;
        g_free(find->match->column);
        find->match->column = g_strdup(source->columns[slot].name);
        g_ptr_array_add(program->narrowing.matches, find->match);
    }
}

static bool keeps_every_row(const Operation *operation, const Options *options)
{
    return operation->apply && !(operation->traits & OPERATION_DROPS) &&
           !(operation->traits & OPERATION_MAY_REFUSE && options->max_errors);
}

static void push_slices(Program *program)
{
    Narrowing *narrowing = &program->narrowing;
    for (guint i = 0; i < program->operations->len; i++) {
        Operation *operation = operation_at(program, i);
        if (!operation->is_slice && !keeps_every_row(operation, program->recipe->options))
            return;
        if (!operation->is_slice)
            continue;
        operation->is_pushed = true;
        narrowing->offset += MIN(operation->offset, INT64_MAX - narrowing->offset);
        if (narrowing->limit != NO_COUNT)
            narrowing->limit -= MIN(operation->offset, narrowing->limit);
        narrowing->limit = (int64_t)MIN((uint64_t)narrowing->limit, (uint64_t)operation->limit);
    }
}

static void mark_needed(const GArray *slots, size_t *places)
{
    for (guint i = 0; i < slots->len; i++)
        places[slot_at(slots, i)] = 0;
}

static void renumber(GArray *slots, const size_t *places)
{
    guint kept = 0;
    for (guint i = 0; i < slots->len; i++)
        if (places[slot_at(slots, i)] != NO_SLOT)
            g_array_index(slots, size_t, kept++) = places[slot_at(slots, i)];
    g_array_set_size(slots, kept);
}

static void push_columns(Program *program, const Shape *source)
{
    g_autofree size_t *places = g_new0(size_t, program->width + 1);
    for (size_t slot = 0; slot < source->count; slot++)
        places[slot] = NO_SLOT;
    mark_needed(program->slots, places);
    for (guint i = 0; i < program->operations->len; i++)
        mark_needed(operation_at(program, i)->reads, places);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    size_t count = 0;
    for (size_t slot = 0; slot < source->count; slot++)
        /* A row needs a value to be a row. */
        if (places[slot] != NO_SLOT || (!count && slot + 1 == source->count)) {
            places[slot] = count++;
            g_strv_builder_add(names, source->columns[slot].name);
        }
    if (count == source->count)
        return;
    program->source_width = count;
    for (size_t slot = source->count; slot < program->width; slot++)
        places[slot] = count++;
    program->width = count;
    program->narrowing.columns = g_strv_builder_end(names);
    renumber(program->slots, places);
    for (guint i = 0; i < program->operations->len; i++) {
        renumber(operation_at(program, i)->reads, places);
        renumber(operation_at(program, i)->writes, places);
        renumber(operation_at(program, i)->visible, places);
    }
}

void program_push_down(Program *program, const Shape *source, Abilities abilities)
{
    program->narrowing.matches = g_ptr_array_new();
    if (abilities & CAN_FIND)
        push_finds(program, source);
    if (abilities & CAN_SLICE && !program->narrowing.matches->len)
        push_slices(program);
    if (abilities & CAN_KEEP)
        push_columns(program, source);
}

static void describe_pushed(const Program *program, GString *text)
{
    const Narrowing *narrowing = &program->narrowing;
    size_t start = text->len;
    g_autofree char *names = narrowing->columns ? g_strjoinv(",", narrowing->columns) : NULL;
    if (names)
        g_string_append_printf(text, "pushed: keep %s\n", names);
    for (guint i = 0; i < narrowing->matches->len; i++) {
        const Match *match = narrowing->matches->pdata[i];
        g_string_append_printf(text, "pushed: find %s:%s\n", match->column, match->text);
    }
    if (narrowing->offset)
        g_string_append_printf(text, "pushed: offset %" G_GINT64_FORMAT "\n", narrowing->offset);
    if (narrowing->limit != NO_COUNT)
        g_string_append_printf(text, "pushed: limit %" G_GINT64_FORMAT "\n", narrowing->limit);
    if (text->len == start)
        g_string_append(text, "pushed: nothing\n");
}

static bool was_pushed(const Program *program, const Instruction *instruction)
{
    for (guint i = 0; i < program->operations->len; i++)
        if (operation_at(program, i)->instruction == instruction && operation_at(program, i)->is_pushed)
            return true;
    return false;
}

char *program_describe(const Program *program)
{
    GString *text = g_string_new(NULL);
    describe_pushed(program, text);
    for (guint i = 0; i < program->recipe->instructions->len; i++) {
        const Instruction *instruction = program->recipe->instructions->pdata[i];
        if (!was_pushed(program, instruction))
            g_string_append_printf(text, "step: %s\n", instruction->text);
    }
    for (size_t i = 0; i < program->shape->count; i++) {
        const Column *column = &program->shape->columns[i];
        g_autofree char *name = step_quote(column->name);
        g_autofree char *type = column->type_name ? g_strdup(column->type_name) : type_spell(&column->type);
        g_string_append_printf(text, "column: %s %s\n", name, type);
    }
    return g_string_free(text, false);
}
