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

static void narrow_type_free(void *pointer)
{
    NarrowType *type = pointer;
    g_free(type->column);
    g_strfreev(type->labels);
    g_free(type->cast);
    g_free(type);
}

Demands *demands_new(void)
{
    Demands *demands = g_new(Demands, 1);
    *demands = (Demands){.not_null = g_ptr_array_new_with_free_func(g_free),
                         .required = g_ptr_array_new_with_free_func(g_free),
                         .keys = g_ptr_array_new_with_free_func(key_free),
                         .types = g_ptr_array_new_with_free_func(narrow_type_free),
                         .writing_defaults = g_ptr_array_new_with_free_func(g_free)};
    return demands;
}

void demands_free(Demands *demands)
{
    if (!demands)
        return;
    g_ptr_array_unref(demands->not_null);
    g_ptr_array_unref(demands->required);
    g_ptr_array_unref(demands->keys);
    g_ptr_array_unref(demands->types);
    g_ptr_array_unref(demands->writing_defaults);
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

void demands_add_type(Demands *demands, NarrowType type)
{
    g_ptr_array_add(demands->types, g_memdup2(&type, sizeof type));
}
