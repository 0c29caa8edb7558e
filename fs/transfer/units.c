/* Gathers inputs by what they are written to. */
#include "transfer/plan.h"

static Unit *unit_new(Transfer *transfer, const char *label)
{
    Unit *unit = g_new(Unit, 1);
    *unit = (Unit){g_strdup(label),
                   .inputs = g_ptr_array_new(),
                   .parents = g_ptr_array_new(),
                   .pieces = g_ptr_array_new_with_free_func((GDestroyNotify)piece_free),
                   .definition_draft = shipments_new(),
                   .held_marks = marks_new(),
                   .tally = {transfer->units->len, .state = "pending"}};
    unit->tally.to = unit->label;
    g_ptr_array_add(transfer->units, unit);
    return unit;
}

void unit_free(Unit *unit)
{
    unit_release(unit);
    increment_free(unit->increment);
    g_ptr_array_unref(unit->pieces);
    g_ptr_array_unref(unit->inputs);
    g_ptr_array_unref(unit->parents);
    g_ptr_array_unref(unit->held_marks);
    g_clear_pointer(&unit->marks, g_ptr_array_unref);
    relation_clear(&unit->target);
    table_free(unit->existing);
    table_free(unit->definition);
    g_free(unit->label);
    g_free(unit->origin);
    g_free(unit->path);
    g_free(unit->signature);
    g_free(unit->detail);
    g_ptr_array_unref(unit->definition_draft);
    g_free(unit);
}

Unit *unit_gather(Transfer *transfer, GHashTable *by_label, const char *label, Input *input, bool merging,
                  GError **error)
{
    merging |= transfer->pipe_name != NULL;
    Unit *unit = g_hash_table_lookup(by_label, label);
    const Input *first = unit ? unit_input(unit) : input;
    if (unit && !merging &&
        !(first->part && input->part && first->type.format == input->type.format &&
          first->type.compressed == input->type.compressed && table_name_equal(&first->name, &input->name)))
        return fail_null(error, ERROR_DATA,
                         "%s and %s would both go to %s; remove one or leave it out with exclude=, or if "
                         "both are wanted, merge them by naming that in to=",
                         first->label, input->label, label);
    guint expected = unit ? unit->inputs->len + 1 : 1;
    if (!merging && input->part && input->part != expected)
        return fail_null(
            error, ERROR_DATA,
            "%s is a part of a split file, and part %u is missing; add it, or name the table in to=",
            input->label, expected);
    if (!first->path != !input->path)
        return fail_null(error, ERROR_DATA,
                         "%s and %s cannot be merged; copy queries and files in separate jobs", first->label,
                         input->label);
    if (!unit) {
        unit = unit_new(transfer, label);
        g_hash_table_insert(by_label, unit->label, unit);
    }
    g_ptr_array_add(unit->inputs, input);
    unit_add_piece(unit, input, NULL);
    g_free(unit->origin);
    unit->tally.from = unit->origin =
        first == input ? g_strdup(input->label)
                       : g_strdup_printf("%s and %u more", first->label, unit->inputs->len - 1);
    return unit;
}

const char *unit_mode(const Transfer *transfer, const Unit *unit)
{
    const Options *options = transfer->options;
    if (options->compare || options->audit)
        return options->compare ? "compare" : "audit";
    if (unit_is_new(unit))
        return "create";
    return transfer->strategy ? "strategy" : mode_name(unit->path ? MODE_REPLACE : options->mode);
}
