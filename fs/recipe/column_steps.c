/* keep, drop and rename, which touch no value. */
#include "recipe/step.h"

static GArray *take_positions(Planner *planner, bool *is_named, GError **error)
{
    g_auto(GStrv) names = words_take_list(planner, error);
    g_autoptr(GArray) positions = g_array_new(false, false, sizeof(size_t));
    for (char **name = names; names && *name; name++) {
        const Column *column = planner_find(planner, *name, error);
        if (!column)
            return NULL;
        size_t position = (size_t)(column - planner->shape->columns);
        if (is_named[position])
            return fail_null(error, ERROR_DATA, "it names \"%s\" twice", column->name);
        is_named[position] = true;
        g_array_append_val(positions, position);
    }
    return names ? g_steal_pointer(&positions) : NULL;
}

bool plan_keep(Planner *planner, GError **error)
{
    g_autofree bool *is_named = g_new0(bool, planner->shape->count + 1);
    g_autoptr(GArray) positions = take_positions(planner, is_named, error);
    if (positions)
        planner_select(planner, positions);
    return positions != NULL;
}

bool plan_drop(Planner *planner, GError **error)
{
    g_autofree bool *is_named = g_new0(bool, planner->shape->count + 1);
    g_autoptr(GArray) positions = take_positions(planner, is_named, error);
    if (!positions)
        return false;
    g_array_set_size(positions, 0);
    for (size_t i = 0; i < planner->shape->count; i++)
        if (!is_named[i])
            g_array_append_val(positions, i);
    planner_select(planner, positions);
    return positions->len || fail(error, ERROR_DATA, "no column would be left");
}

bool plan_rename(Planner *planner, GError **error)
{
    Column *column = (Column *)words_take_column(planner, error);
    g_autofree char *name = column ? words_take(planner, error) : NULL;
    if (name && !words_ended(planner) &&
        (g_ascii_strcasecmp(name, "to") == 0 || g_ascii_strcasecmp(name, "as") == 0)) {
        g_free(name);
        name = words_take(planner, error);
    }
    if (!name || !planner_check_free(planner, name, column, error))
        return false;
    g_free(column->name);
    column->name = g_steal_pointer(&name);
    return true;
}
