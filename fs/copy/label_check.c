/* An enum takes its labels exactly as they are spelled, and nothing else. */
#include "copy/rehearsal.h"

typedef struct {
    const Column *column;
    size_t place;
    GHashTable *labels; /* of GString */
} LabelRule;

static void free_label(void *label)
{
    g_string_free(label, true);
}

static void label_rule_clear(void *rule)
{
    g_hash_table_unref(((LabelRule *)rule)->labels);
}

GArray *label_rules_new(const Rehearsal *rehearsal)
{
    const Shape *shape = rehearsal->mapping.shape;
    GArray *rules = g_array_new(false, false, sizeof(LabelRule));
    g_array_set_clear_func(rules, label_rule_clear);
    for (guint i = 0; rehearsal->demands && i < rehearsal->demands->types->len; i++) {
        const NarrowType *type = rehearsal->demands->types->pdata[i];
        const Column *column = shape_find(shape, type->column);
        if (!column || !column->type_name || !type->labels)
            continue;
        LabelRule rule = {.column = column,
                          .place = (size_t)(column - shape->columns),
                          .labels = g_hash_table_new_full((GHashFunc)g_string_hash,
                                                          (GEqualFunc)g_string_equal, free_label, NULL)};
        for (char **label = type->labels; *label; label++)
            g_hash_table_add(rule.labels, g_string_new(*label));
        g_array_append_val(rules, rule);
    }
    return rules;
}

bool label_rules_check(const GArray *rules, const Value *row, uint64_t line, GError **error)
{
    for (guint i = 0; i < rules->len; i++) {
        const LabelRule *rule = &g_array_index(rules, LabelRule, i);
        const Value *value = &row[rule->place];
        if (value->kind != VALUE_TEXT)
            continue;
        GString text = {.str = (char *)(value->length ? value->bytes : ""), .len = value->length};
        if (g_hash_table_contains(rule->labels, &text))
            continue;
        g_autofree char *shown = error_excerpt(text.str, text.len);
        return fail(error, ERROR_DATA,
                    "line %" G_GUINT64_FORMAT
                    ", column \"%s\": %s is not a label of the enum %s; correct the "
                    "value, or add the label with ALTER TYPE",
                    line, rule->column->name, shown, rule->column->type_name);
    }
    return true;
}
