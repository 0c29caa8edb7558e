/* Runs a program as a chain of row sources. A leg applies a run of operations in its parallel half, so a
 * program without flows costs the pump nothing serial. */
#include "recipe/step.h"
#include "steps/hash.h"

const char ROW_DROPPED[] = "is left out";

enum { VALUES_SHOWN = 4 };

typedef struct {
    RowSource source;
    const Program *program;
    RowSource *input;
    RunTerms terms;
    size_t first, end; /* of the operations */
    size_t *widening;  /* in the first leg */
    bool is_last;
    Shape wide;
} Leg;

static GError *explain(const Leg *leg, const Operation *operation, uint64_t line, const Value *row,
                       const char *problem)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (leg->terms.names_rows)
        g_string_append_printf(text, "%s %" G_GUINT64_FORMAT ", ", leg->source.unit, line);
    for (size_t i = 0; i < MIN(operation->reads->len, VALUES_SHOWN); i++) {
        const Value *value = operation_input(operation, row, i);
        g_autofree char *whole = value_to_string(value);
        g_autofree char *shown =
            value->kind == VALUE_NULL ? g_strdup("NULL") : error_excerpt(whole, strlen(whole));
        g_string_append_printf(text, "%s%s = %s", i ? ", " : "", operation->read->columns[i].name, shown);
    }
    GError *cause =
        g_error_new(SPOOLFS_ERROR, ERROR_DATA, "%s %s", operation->reads->len ? text->str : "a row", problem);
    instruction_blame(operation->instruction, &cause);
    return cause;
}

static bool refuse(const Leg *leg, const Operation *operation, Batch *batch, size_t r, const char *problem,
                   GError **error)
{
    const Value *row = batch_row(batch, r);
    if (!cancel_check(leg->program->recipe->cancel, error))
        return false;
    g_autofree Value *shown = g_new(Value, operation->visible->len + 1);
    for (guint i = 0; i < operation->visible->len; i++)
        shown[i] = row[slot_at(operation->visible, i)];
    return batch_reject(batch, batch->lines[r], shown, operation->visible->len, RULE_STEP,
                        explain(leg, operation, batch->lines[r], row, problem), error);
}

/* After a failure, the rows before the bad one remain. */
static bool apply_to_batch(const Leg *leg, size_t position, Batch *batch, GError **error)
{
    const Operation *operation = leg->program->operations->pdata[position];
    const Options *options = leg->program->recipe->options;
    NumberSpelling numbers;
    number_spelling_init(&numbers, options, leg->terms.decimal_in_doubt);
    Pass pass = {{&FILE_VALUES, options, &numbers, batch}};
    if (operation->borrow_tool && !(pass.tool = operation->borrow_tool(operation, error))) {
        batch->rows = 0;
        return false;
    }
    uint64_t seed = hash_word(leg->terms.seed, position);
    size_t kept = 0, r = 0;
    for (; r < batch->rows; r++) {
        pass.fitting.line = batch->lines[r];
        pass.seed = seed + batch_row_id(batch, r);
        const char *problem = operation->apply(operation, &pass, batch_row(batch, r));
        /* A load may let later rows settle this, but a step has passed its rows on by then. */
        if (G_UNLIKELY(numbers.doubtful_line)) {
            problem = "has a point that may be between thousands; set decimal=. or decimal=,";
            numbers.doubtful_line = 0;
        }
        if (G_LIKELY(!problem))
            batch_move_row(batch, kept++, r);
        else if (problem != ROW_DROPPED && !refuse(leg, operation, batch, r, problem, error))
            break;
    }
    if (operation->borrow_tool)
        operation->return_tool(operation, pass.tool);
    buffer_clear(&pass.scratch);
    bool is_whole = r == batch->rows;
    batch->rows = kept;
    return is_whole;
}

static Fetch fetch_leg(RowSource *source, Batch *batch, GError **error)
{
    RowSource *input = ((Leg *)source)->input;
    batch_set_width(batch, input->shape->count);
    return input->fetch(input, batch, error);
}

static bool decode_leg(const RowSource *source, Batch *batch, GError **error)
{
    const Leg *leg = (const Leg *)source;
    const Program *program = leg->program;
    GError *failure = NULL;
    if (leg->input->decode)
        leg->input->decode(leg->input, batch, &failure);
    if (leg->widening)
        batch_arrange(batch, program->width, leg->widening);
    for (size_t i = leg->first; i < leg->end && batch->rows; i++) {
        GError *earlier = NULL;
        if (((Operation *)program->operations->pdata[i])->apply && !apply_to_batch(leg, i, batch, &earlier)) {
            g_clear_error(&failure);
            failure = earlier;
        }
    }
    if (leg->is_last)
        batch_arrange(batch, program->shape->count, (const size_t *)(void *)program->slots->data);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

static void free_leg(RowSource *source)
{
    row_source_free(((Leg *)source)->input);
    g_free(((Leg *)source)->widening);
    g_free(source);
}

static Leg *leg_new(const Program *program, RowSource *input, RunTerms terms, size_t first)
{
    Leg *leg = g_new(Leg, 1);
    *leg = (Leg){{&leg->wide, input->unit, fetch_leg, decode_leg, free_leg, input->one_at_a_time},
                 program,
                 input,
                 terms,
                 first,
                 first,
                 .wide = {.count = program->width}};
    return leg;
}

static Fetch fetch_flow(RowSource *source, Batch *batch, GError **error)
{
    Flow *flow = (Flow *)source;
    return cancel_check(flow->recipe->cancel, error) ? flow->operation->pull(flow, batch, error)
                                                     : FETCH_FAILED;
}

static void free_flow(RowSource *source)
{
    Flow *flow = (Flow *)source;
    if (flow->state)
        flow->operation->free_state(flow->state);
    upstream_clear(&flow->input);
    upstream_clear(&flow->side);
    g_free(flow);
}

static RowSource *flow_new(const Operation *operation, Leg *input, bool has_source_lines)
{
    bool renumbers = operation->traits & OPERATION_RENUMBERS;
    Flow flow = {{&input->wide, renumbers ? "row" : input->source.unit, fetch_flow, NULL, free_flow,
                  input->source.one_at_a_time},
                 operation,
                 input->program->recipe,
                 input->program->width,
                 input->terms.decimal_in_doubt,
                 has_source_lines,
                 {&input->source}};
    return g_memdup2(&flow, sizeof flow);
}

RowSource *program_run(const Program *program, RowSource *source, RunTerms terms)
{
    terms.names_rows &= !program->narrowing.offset && !program->narrowing.matches->len;
    Leg *leg = leg_new(program, source, terms, 0);
    leg->widening = g_new(size_t, program->width + 1);
    for (size_t slot = 0; slot < program->width; slot++)
        leg->widening[slot] = slot < program->source_width ? slot : NO_SLOT;
    bool has_source_lines = true;
    for (size_t i = 0; i < program->operations->len; i++) {
        const Operation *operation = program->operations->pdata[i];
        if (operation->pull && !operation->is_pushed) {
            leg = leg_new(program, flow_new(operation, leg, has_source_lines), terms, i + 1);
            has_source_lines &= !(operation->traits & OPERATION_RENUMBERS);
        }
        leg->end = i + 1;
    }
    leg->is_last = true;
    leg->source.shape = program->shape;
    return &leg->source;
}
