/* Ties the names in a parsed definition to what they stand for. */
#include "format/ddl/parser.h"

#include <string.h>

char *parser_comparable(const Parser *parser, const char *name)
{
    return parser->folds ? g_strdup(name) : g_ascii_strdown(name, -1);
}

static bool drop_own_schema(const Parser *parser, TableName *name)
{
    if (!name->schema || g_strcmp0(name->schema, parser->table->name.schema) != 0)
        return false;
    g_clear_pointer(&name->schema, g_free);
    return true;
}

static void resolve_columns(Parser *parser, char **names, const char *place)
{
    for (; names && *names && !parser->error; names++) {
        g_autofree char *comparable = parser_comparable(parser, *names);
        const char *declared = g_hash_table_lookup(parser->columns, comparable);
        if (declared) {
            g_free(*names);
            *names = g_strdup(declared);
        } else {
            g_autofree char *shown = error_excerpt(*names, strlen(*names));
            g_autofree char *known = shape_list_names(parser->table->shape);
            parser_fail(parser, place, "the key names %s, which is not a column; the columns are %s", shown,
                        known);
        }
    }
}

static void resolve_constraint(Parser *parser, Constraint *constraint, const char *place)
{
    Shape *shape = parser->table->shape;
    resolve_columns(parser, constraint->columns, place);
    drop_own_schema(parser, &constraint->referenced);
    if (constraint->kind != CONSTRAINT_PRIMARY)
        return;
    if (shape->key)
        parser_fail(parser, place,
                    "this is a second primary key; for one of two columns write PRIMARY KEY (a, b)");
    else
        shape->key = g_strdupv(constraint->columns);
}

/* The type that a name stands for, if it is among those that the file defines. */
static const Type *find_defined_type(const Parser *parser, GHashTable *defined, char **spelling)
{
    Parser reader = {.text = *spelling,
                     .token = sql_token(*spelling, parser->syntax),
                     .read_end = *spelling,
                     .syntax = parser->syntax,
                     .folds = parser->folds};
    TableName name = parser_qualified_name(&reader);
    bool dropped = drop_own_schema(parser, &name);
    g_autofree char *key = sql_format("%T", &name);
    const Type *type = reader.error ? NULL : g_hash_table_lookup(defined, key);
    if (type && dropped) {
        char *relative = g_strconcat(key, reader.read_end, NULL);
        g_free(*spelling);
        *spelling = relative;
    }
    table_name_clear(&name);
    g_clear_error(&reader.error);
    return type;
}

/* True if the Type says all that the spelling does. */
static bool resolve_type(const Parser *parser, GHashTable *defined, char **spelling, Type *type)
{
    *type = type_parse(*spelling);
    const Type *base = g_hash_table_size(defined) ? find_defined_type(parser, defined, spelling) : NULL;
    if (!base)
        return type->kind != TYPE_OTHER;
    bool array = type->array;
    *type = *base;
    type->array |= array;
    return false;
}

static void resolve_types(Parser *parser)
{
    Table *table = parser->table;
    g_autoptr(GHashTable) defined = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < table->prerequisites->len; i++) {
        Prerequisite *object = table->prerequisites->pdata[i];
        drop_own_schema(parser, &object->name);
        Type type = type_of(TYPE_TEXT);
        if (object->kind == OBJECT_DOMAIN)
            resolve_type(parser, defined, &object->base, &type);
        if (object->kind != OBJECT_SEQUENCE)
            g_hash_table_insert(defined, sql_format("%T", &object->name), g_memdup2(&type, sizeof type));
    }
    for (size_t i = 0; i < table->shape->count; i++) {
        Column *column = &table->shape->columns[i];
        if (column->type_name && resolve_type(parser, defined, &column->type_name, &column->type))
            g_clear_pointer(&column->type_name, g_free);
    }
}

void parser_resolve(Parser *parser)
{
    GPtrArray *constraints = parser->table->constraints;
    for (guint i = 0; i < constraints->len && !parser->error; i++)
        resolve_constraint(parser, constraints->pdata[i], parser->constraint_places->pdata[i]);
    if (!parser->error)
        resolve_types(parser);
}
