/* Orders units so that a table comes after those it refers to. Tables that refer to each other in a circle
 * form a group, which commits as one. */
#include "transfer/plan.h"

#define UNPLACED SIZE_MAX

static void find_parents(const Transfer *transfer, GHashTable *by_label, Unit *unit)
{
    const Table *table = unit_is_new(unit) ? unit->definition : unit->existing;
    for (guint i = 0; table && i < table->constraints->len; i++) {
        const Constraint *key = table->constraints->pdata[i];
        if (key->kind != CONSTRAINT_FOREIGN)
            continue;
        Relation referenced = {transfer->target, key->referenced};
        referenced.table.schema = key->referenced.schema ? key->referenced.schema : unit->target.table.schema;
        g_autofree char *label = relation_label(&referenced);
        Unit *parent = g_hash_table_lookup(by_label, label);
        if (parent && parent != unit)
            g_ptr_array_add(unit->parents, parent);
    }
}

static void join(const GPtrArray *units, size_t group, size_t other)
{
    for (guint i = 0; group != other && i < units->len; i++) {
        Unit *unit = units->pdata[i];
        if (unit->group == MAX(group, other))
            unit->group = MIN(group, other);
    }
}

/* For each group that is not placed, notes one other that it waits for. */
static void find_waits(const GPtrArray *units, size_t *waits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        waits[i] = UNPLACED;
    for (guint i = 0; i < units->len; i++) {
        const Unit *unit = units->pdata[i];
        for (guint p = 0; unit->level == UNPLACED && p < unit->parents->len; p++) {
            const Unit *parent = unit->parents->pdata[p];
            if (parent->level == UNPLACED && parent->group != unit->group)
                waits[unit->group] = parent->group;
        }
    }
}

/* When every group waits, following the waits from any of them leads into a circle. */
static void join_circle(const GPtrArray *units, const size_t *waits, size_t count, size_t start)
{
    for (size_t i = 0; i < count; i++)
        start = waits[start];
    size_t joined = start;
    for (size_t group = waits[start]; group != start; group = waits[group]) {
        join(units, joined, group);
        joined = MIN(joined, group);
    }
    for (guint i = 0; i < units->len; i++)
        ((Unit *)units->pdata[i])->in_cycle |= ((Unit *)units->pdata[i])->group == joined;
}

static void place(const GPtrArray *units, size_t count)
{
    g_autofree size_t *waits = g_new0(size_t, count + 1);
    for (size_t level = 0, placed = 0; placed < units->len; level++) {
        size_t before = placed, waiting = 0;
        find_waits(units, waits, count);
        for (guint i = 0; i < units->len; i++) {
            Unit *unit = units->pdata[i];
            if (unit->level == UNPLACED && waits[unit->group] != UNPLACED) {
                waiting = unit->group;
            } else if (unit->level == UNPLACED) {
                unit->level = level;
                placed++;
            }
        }
        if (placed == before)
            join_circle(units, waits, count, waiting);
    }
}

static int compare_places(const void *a, const void *b)
{
    const Unit *first = *(Unit *const *)a;
    const Unit *second = *(Unit *const *)b;
    if (first->level != second->level)
        return first->level < second->level ? -1 : 1;
    return (first->group > second->group) - (first->group < second->group);
}

GPtrArray *units_order(Transfer *transfer, bool join_replaced)
{
    GPtrArray *units = g_ptr_array_new();
    g_autoptr(GHashTable) by_label = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < transfer->units->len; i++) {
        Unit *unit = unit_at(transfer, i);
        unit->group = i;
        unit->level = UNPLACED;
        if (unit->skipped)
            continue;
        g_ptr_array_add(units, unit);
        g_hash_table_insert(by_label, unit->label, unit);
    }
    for (guint i = 0; i < units->len; i++) {
        Unit *unit = units->pdata[i];
        find_parents(transfer, by_label, unit);
        for (guint p = 0; join_replaced && !unit_is_new(unit) && p < unit->parents->len; p++)
            join(units, unit->group, ((Unit *)unit->parents->pdata[p])->group);
    }
    place(units, transfer->units->len);
    g_ptr_array_sort(units, compare_places);
    return units;
}
