#include "spoolfs/database.h"

#include <string.h>

void table_name_clear(TableName *name)
{
    g_clear_pointer(&name->schema, g_free);
    g_clear_pointer(&name->name, g_free);
}

TableName table_name_copy(const TableName *name)
{
    return (TableName){g_strdup(name->schema), g_strdup(name->name)};
}

bool table_name_equal(const TableName *a, const TableName *b)
{
    return g_strcmp0(a->schema, b->schema) == 0 && g_strcmp0(a->name, b->name) == 0;
}

static void constraint_free(void *pointer)
{
    Constraint *constraint = pointer;
    g_free(constraint->name);
    g_strfreev(constraint->columns);
    g_free(constraint->expression);
    table_name_clear(&constraint->referenced);
    g_strfreev(constraint->referenced_columns);
    g_free(constraint->on_delete);
    g_free(constraint->on_update);
    g_free(constraint->extras);
    g_free(constraint);
}

static void index_free(void *pointer)
{
    Index *index = pointer;
    g_free(index->name);
    g_free(index->method);
    g_free(index->keys);
    g_free(index->extras);
    g_free(index->predicate);
    g_free(index);
}

static void partition_free(void *pointer)
{
    Partition *partition = pointer;
    g_free(partition->name);
    g_free(partition->parent);
    g_free(partition->bound);
    g_free(partition->partition_by);
    g_free(partition);
}

static void prerequisite_free(void *pointer)
{
    Prerequisite *prerequisite = pointer;
    table_name_clear(&prerequisite->name);
    g_strfreev(prerequisite->labels);
    g_free(prerequisite->base);
    g_free(prerequisite->clauses);
    g_free(prerequisite);
}

Table *table_new(const char *schema, const char *name)
{
    Table *table = g_new0(Table, 1);
    table->name = (TableName){g_strdup(schema), g_strdup(name)};
    table->shape = shape_new();
    table->constraints = g_ptr_array_new_with_free_func(constraint_free);
    table->indexes = g_ptr_array_new_with_free_func(index_free);
    table->partitions = g_ptr_array_new_with_free_func(partition_free);
    table->prerequisites = g_ptr_array_new_with_free_func(prerequisite_free);
    table->omissions = notes_new();
    return table;
}

void table_free(Table *table)
{
    if (!table)
        return;
    table_name_clear(&table->name);
    shape_free(table->shape);
    g_free(table->dialect);
    g_ptr_array_unref(table->constraints);
    g_ptr_array_unref(table->indexes);
    g_free(table->partition_by);
    g_ptr_array_unref(table->partitions);
    g_ptr_array_unref(table->prerequisites);
    g_strfreev(table->traits);
    g_ptr_array_unref(table->omissions);
    g_free(table);
}

static void *add_zeroed(GPtrArray *array, size_t size)
{
    void *item = g_malloc0(size);
    g_ptr_array_add(array, item);
    return item;
}

Constraint *table_add_constraint(Table *table, ConstraintKind kind)
{
    Constraint *constraint = add_zeroed(table->constraints, sizeof(Constraint));
    constraint->kind = kind;
    return constraint;
}

Index *table_add_index(Table *table)
{
    return add_zeroed(table->indexes, sizeof(Index));
}

Partition *table_add_partition(Table *table)
{
    return add_zeroed(table->partitions, sizeof(Partition));
}

Prerequisite *table_add_prerequisite(Table *table, ObjectKind kind)
{
    Prerequisite *prerequisite = add_zeroed(table->prerequisites, sizeof(Prerequisite));
    prerequisite->kind = kind;
    return prerequisite;
}

void table_add_trait(Table *table, const char *trait)
{
    if (table_has_trait(table, trait))
        return;
    guint count = table->traits ? g_strv_length(table->traits) : 0;
    table->traits = g_renew(char *, table->traits, count + 2);
    table->traits[count] = g_strdup(trait);
    table->traits[count + 1] = NULL;
}

bool table_has_trait(const Table *table, const char *trait)
{
    return table->traits && g_strv_contains((const char *const *)table->traits, trait);
}

bool table_speaks(const Table *table, const char *dialect)
{
    return !table->dialect || strcmp(table->dialect, dialect) == 0;
}

static void table_entry_free(void *entry)
{
    table_name_clear(&((TableEntry *)entry)->name);
    g_free(entry);
}

GPtrArray *table_entries_new(void)
{
    return g_ptr_array_new_with_free_func(table_entry_free);
}

TableEntry *table_entries_add(GPtrArray *entries, const char *schema, const char *name, TableKind kind)
{
    TableEntry *entry = add_zeroed(entries, sizeof(TableEntry));
    entry->name = (TableName){g_strdup(schema), g_strdup(name)};
    entry->kind = kind;
    entry->label = entry->name.name;
    return entry;
}

static void shard_clear(void *shard)
{
    table_name_clear(&((Shard *)shard)->part);
}

GArray *shards_new(void)
{
    GArray *shards = g_array_new(false, true, sizeof(Shard));
    g_array_set_clear_func(shards, shard_clear);
    return shards;
}

bool table_refers_to_itself(const Table *table)
{
    for (guint i = 0; i < table->constraints->len; i++) {
        const Constraint *key = table->constraints->pdata[i];
        if (key->kind == CONSTRAINT_FOREIGN && !key->referenced.schema &&
            strcmp(key->referenced.name, table->name.name) == 0)
            return true;
    }
    return false;
}

static void referrer_free(void *pointer)
{
    Referrer *referrer = pointer;
    g_free(referrer->name);
    g_free(referrer->rows);
    g_free(referrer->match);
    g_free(referrer);
}

GPtrArray *referrers_new(void)
{
    return g_ptr_array_new_with_free_func(referrer_free);
}
