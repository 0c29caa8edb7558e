#include "spoolfs/shape.h"

#include <string.h>

enum { NAMES_IN_A_MESSAGE = 20 };

void column_clear(Column *column)
{
    g_free(column->name);
    g_free(column->type_name);
    g_free(column->native_type);
    g_free(column->collation);
    g_free(column->numbering_options);
    g_free(column->default_sql);
    g_free(column->generated_sql);
}

Shape *shape_new(void)
{
    return g_new0(Shape, 1);
}

Shape *shape_copy(const Shape *shape)
{
    Shape *copy = shape_new();
    for (size_t i = 0; i < shape->count; i++)
        shape_add_copy(copy, &shape->columns[i]);
    copy->key = g_strdupv(shape->key);
    copy->is_of_documents = shape->is_of_documents;
    return copy;
}

void shape_free(Shape *shape)
{
    if (!shape)
        return;
    for (size_t i = 0; i < shape->count; i++)
        column_clear(&shape->columns[i]);
    g_free(shape->columns);
    g_strfreev(shape->key);
    g_free(shape);
}

Column *shape_add(Shape *shape, const char *name, Type type)
{
    /* The capacity is always the next power of two. */
    if ((shape->count & (shape->count - 1)) == 0)
        shape->columns = g_renew(Column, shape->columns, MAX(2 * shape->count, 1));
    Column *column = &shape->columns[shape->count++];
    *column = (Column){.name = g_strdup(name), .type = type};
    return column;
}

Column *shape_add_copy(Shape *shape, const Column *column)
{
    Column *copy = shape_add(shape, NULL, column->type);
    *copy = *column;
    copy->name = g_strdup(column->name);
    copy->type_name = g_strdup(column->type_name);
    copy->native_type = g_strdup(column->native_type);
    copy->collation = g_strdup(column->collation);
    copy->numbering_options = g_strdup(column->numbering_options);
    copy->default_sql = g_strdup(column->default_sql);
    copy->generated_sql = g_strdup(column->generated_sql);
    return copy;
}

Column *shape_find(const Shape *shape, const char *name)
{
    for (size_t i = 0; i < shape->count; i++)
        if (strcmp(shape->columns[i].name, name) == 0)
            return &shape->columns[i];
    return NULL;
}

Column *shape_find_namesake(const Shape *shape, const char *name)
{
    Column *column = shape_find(shape, name);
    for (size_t i = 0; !column && i < shape->count; i++)
        column = g_ascii_strcasecmp(shape->columns[i].name, name) == 0 ? &shape->columns[i] : NULL;
    return column;
}

char *shape_list_names(const Shape *shape)
{
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < MIN(shape->count, NAMES_IN_A_MESSAGE); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", shape->columns[i].name);
    if (shape->count > NAMES_IN_A_MESSAGE)
        g_string_append_printf(names, " and %zu more", shape->count - NAMES_IN_A_MESSAGE);
    return g_string_free(names, false);
}

char **shape_written_names(const Shape *shape)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; i < shape->count; i++)
        if (!shape->columns[i].generated_sql)
            g_strv_builder_add(names, shape->columns[i].name);
    return g_strv_builder_end(names);
}
