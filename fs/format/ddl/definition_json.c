/* A Table as the JSON of a .schema file, with a line for each column, constraint and index. */
#include "format/ddl/definition.h"

#include "format/ddl/words.h"
#include "format/json.h"

static void append_string(Buffer *json, const char *text)
{
    if (text)
        json_append_text(json, text);
    else
        buffer_append_text(json, "null");
}

static void append_strings(Buffer *json, char *const *texts, size_t count)
{
    buffer_append_byte(json, '[');
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(json, i ? ", " : "");
        append_string(json, texts[i]);
    }
    buffer_append_byte(json, ']');
}

/* The table's own members each start a line. */
#define TOP "\n  "

static void start_member(Buffer *json, const char *indent, const char *key)
{
    if (json->data[json->length - 1] != '{')
        buffer_append_text(json, *indent ? "," : ", ");
    buffer_append_text(json, indent);
    append_string(json, key);
    buffer_append_text(json, ": ");
}

static void add_text(Buffer *json, const char *indent, const char *key, const char *text)
{
    start_member(json, indent, key);
    append_string(json, text);
}

static void add_names(Buffer *json, const char *indent, const char *key, char **names)
{
    start_member(json, indent, key);
    append_strings(json, names, names ? g_strv_length(names) : 0);
}

static void add_optional(Buffer *json, const char *key, const char *text)
{
    if (text)
        add_text(json, "", key, text);
}

static void add_flag(Buffer *json, const char *key, bool flag)
{
    start_member(json, "", key);
    buffer_append_text(json, flag ? "true" : "false");
}

static void describe_column(Buffer *json, const void *item)
{
    static const char *const NUMBERINGS[] = {NULL, "serial", "identity by default", "identity always"};
    const Column *column = item;
    g_autofree char *type = column_spell_type(column);
    add_text(json, "", "name", column->name);
    add_text(json, "", "type", type);
    add_flag(json, "nullable", !column->not_null);
    add_text(json, "", "default", column->default_sql);
    add_optional(json, "native_type", column->native_type);
    add_optional(json, "collation", column->collation);
    add_optional(json, "numbering", NUMBERINGS[column->numbering]);
    add_optional(json, "numbering_options", column->numbering_options);
    add_optional(json, "generated", column->generated_sql);
}

static void describe_constraint(Buffer *json, const void *item)
{
    static const char *const KINDS[] = {"primary key", "unique", "check", "foreign key", "exclude"};
    const Constraint *constraint = item;
    add_text(json, "", "name", constraint->name);
    add_text(json, "", "kind", KINDS[constraint->kind]);
    if (constraint->columns)
        add_names(json, "", "columns", constraint->columns);
    add_optional(json, "expression", constraint->expression);
    add_optional(json, "referenced_schema", constraint->referenced.schema);
    add_optional(json, "referenced_table", constraint->referenced.name);
    if (constraint->referenced_columns)
        add_names(json, "", "referenced_columns", constraint->referenced_columns);
    add_optional(json, "on_delete", constraint->on_delete);
    add_optional(json, "on_update", constraint->on_update);
    add_optional(json, "extras", constraint->extras);
    if (constraint->deferrable)
        add_flag(json, "initially_deferred", constraint->deferred);
    if (constraint->not_valid)
        add_flag(json, "validated", false);
}

static void describe_index(Buffer *json, const void *item)
{
    const Index *index = item;
    add_text(json, "", "name", index->name);
    add_flag(json, "unique", index->unique);
    add_text(json, "", "keys", index->keys);
    add_optional(json, "method", index->method);
    add_optional(json, "extras", index->extras);
    add_optional(json, "where", index->predicate);
}

static void describe_partition(Buffer *json, const void *item)
{
    const Partition *partition = item;
    add_text(json, "", "name", partition->name);
    add_text(json, "", "parent", partition->parent);
    add_text(json, "", "bound", partition->bound);
    add_optional(json, "partition_by", partition->partition_by);
}

static void describe_prerequisite(Buffer *json, const void *item)
{
    static const char *const KINDS[] = {"enum", "domain", "sequence"};
    const Prerequisite *object = item;
    add_text(json, "", "name", object->name.name);
    add_text(json, "", "kind", KINDS[object->kind]);
    add_optional(json, "schema", object->name.schema);
    if (object->kind == OBJECT_ENUM)
        add_names(json, "", "labels", object->labels);
    add_optional(json, "type", object->base);
    add_optional(json, "clauses", object->clauses);
}

static void add_objects(Buffer *json, const char *key, const GPtrArray *items,
                        void (*describe)(Buffer *, const void *))
{
    start_member(json, TOP, key);
    buffer_append_byte(json, '[');
    for (guint i = 0; i < items->len; i++) {
        buffer_append_text(json, i ? "," TOP "  {" : TOP "  {");
        describe(json, items->pdata[i]);
        buffer_append_byte(json, '}');
    }
    buffer_append_text(json, items->len ? TOP "]" : "]");
}

static void add_constraints(Buffer *json, const char *key, const Table *table, bool foreign)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (guint i = 0; i < table->constraints->len; i++) {
        Constraint *constraint = table->constraints->pdata[i];
        if ((constraint->kind == CONSTRAINT_FOREIGN) == foreign)
            g_ptr_array_add(chosen, constraint);
    }
    add_objects(json, key, chosen, describe_constraint);
}

char *definition_to_json(const Table *table)
{
    static const char *const KINDS[] = {"table", "partitioned table", "view"};
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    for (size_t i = 0; i < table->shape->count; i++)
        g_ptr_array_add(columns, &table->shape->columns[i]);

    g_auto(Buffer) json = {0};
    buffer_append_byte(&json, '{');
    add_text(&json, TOP, "schema", table->name.schema);
    add_text(&json, TOP, "name", table->name.name);
    add_text(&json, TOP, "kind", KINDS[table->kind]);
    add_text(&json, TOP, "dialect", table->dialect);
    add_objects(&json, "columns", columns, describe_column);
    add_names(&json, TOP, "primary_key", table->shape->key);
    add_constraints(&json, "constraints", table, false);
    add_constraints(&json, "foreign_keys", table, true);
    add_objects(&json, "indexes", table->indexes, describe_index);
    add_text(&json, TOP, "partition_by", table->partition_by);
    add_objects(&json, "partitions", table->partitions, describe_partition);
    add_objects(&json, "prerequisites", table->prerequisites, describe_prerequisite);
    add_names(&json, TOP, "traits", table->traits);
    start_member(&json, TOP, "omitted");
    append_strings(&json, (char **)table->omissions->pdata, table->omissions->len);
    buffer_append_text(&json, "\n}\n");
    return g_strndup(json.data, json.length);
}
