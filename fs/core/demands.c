#include "spoolfs/checker.h"

static void key_free(void *pointer)
{
    Key *key = pointer;
    g_free(key->name);
    g_strfreev(key->columns);
    g_free(key->parent);
    g_free(key->lookup);
    g_free(key);
}

Demands *demands_new(void)
{
    Demands *demands = g_new(Demands, 1);
    *demands = (Demands){.not_null = g_ptr_array_new_with_free_func(g_free),
                         .required = g_ptr_array_new_with_free_func(g_free),
                         .keys = g_ptr_array_new_with_free_func(key_free)};
    return demands;
}

void demands_free(Demands *demands)
{
    if (!demands)
        return;
    g_ptr_array_unref(demands->not_null);
    g_ptr_array_unref(demands->required);
    g_ptr_array_unref(demands->keys);
    g_free(demands);
}

void demands_add_column(Demands *demands, const Column *column)
{
    if (!column->not_null || column->null_is_numbered || column->generated_sql)
        return;
    g_ptr_array_add(demands->not_null, g_strdup(column->name));
    if (!column_has_default(column))
        g_ptr_array_add(demands->required, g_strdup(column->name));
}

void demands_add_key(Demands *demands, Key key)
{
    g_ptr_array_add(demands->keys, g_memdup2(&key, sizeof key));
}
