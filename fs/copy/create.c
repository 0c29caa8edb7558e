#include "copy/create.h"

#include "catalog/listing.h"
#include "format/ddl/definition.h"

static bool check_name(const char *what, const char *name, const DatabaseDriver *driver, GError **error)
{
    if (!g_utf8_validate(name, -1, NULL))
        return fail(error, ERROR_DATA, "the %s's name is not UTF-8; rename it", what);
    if (!driver->max_name_bytes || strlen(name) <= driver->max_name_bytes)
        return true;
    return fail(error, ERROR_DATA,
                "the name of %s \"%s\" is over %zu bytes, and the database would cut it; shorten it", what,
                name, driver->max_name_bytes);
}

bool definition_adapt(Table *table, const TableName *name, const DatabaseDriver *driver,
                      const Options *options, GError **error)
{
    g_autoptr(Shape) before = shape_copy(table->shape);
    if (!before->count)
        return fail(error, ERROR_DATA, "there are no columns to make a table of");
    if (before->count > driver->max_columns)
        return fail(error, ERROR_DATA,
                    "there are %zu columns, over the database's limit of %zu; split the table", before->count,
                    driver->max_columns);
    definition_rename(table, name, options->names);
    if (!check_name("table", name->name, driver, error))
        return false;
    for (guint i = 0; i < table->partitions->len; i++)
        if (!check_name("partition", ((Partition *)table->partitions->pdata[i])->name, driver, error))
            return false;
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < before->count; i++) {
        const char *column = table->shape->columns[i].name;
        if (!check_name("column", column, driver, error))
            return false;
        char *form = driver->names_ignore_case ? g_ascii_strdown(column, -1) : g_strdup(column);
        const char *other = g_hash_table_lookup(taken, form);
        g_hash_table_insert(taken, form, before->columns[i].name);
        if (other)
            return fail(
                error, ERROR_DATA,
                "the names of columns \"%s\" and \"%s\" collide in this database; rename one, or leave it "
                "out with columns=",
                other, before->columns[i].name);
    }
    return true;
}

Table *definition_read(const Relation *relation, const Options *options, Cancel *cancel, GError **error)
{
    const DatabaseDriver *driver = relation->source->driver;
    g_auto(Lease) lease = {0};
    size_t count = 1;
    if (!source_borrow(relation->source, BORROW_BULK, cancel, NULL, &lease, error) ||
        !driver->begin_read(&lease.db, &count, &relation->table, 1, options, error))
        return NULL;
    return driver->define(lease.db, &relation->table, error);
}

static bool begin_change(Source *source, const Options *options, Cancel *cancel, Notes *notes, Lease *lease,
                         GError **error)
{
    return source_check_writable(source, error) &&
           source_borrow(source, BORROW_BULK, cancel, notes, lease, error) &&
           source->driver->begin_write(lease->db, options, error);
}

static bool commit_change(Lease *lease, GError **error)
{
    bool done = lease->db->driver->commit(lease->db, error);
    listings_expire(lease->source);
    return done;
}

bool definition_create(const Relation *target, Table *table, const Options *options, Cancel *cancel,
                       Notes *notes, GError **error)
{
    const DatabaseDriver *driver = target->source->driver;
    g_auto(Lease) lease = {0};
    g_auto(Blame) blame = {0};
    for (guint i = 0; i < table->omissions->len; i++)
        notes_add(notes, "left out: %s", (const char *)table->omissions->pdata[i]);
    return definition_adapt(table, &target->table, driver, options, error) &&
           begin_change(target->source, options, cancel, notes, &lease, error) &&
           driver->create_table(lease.db, table, error) &&
           driver->create_indexes(lease.db, table, &blame, error) &&
           driver->create_foreign_keys(lease.db, table, error) && commit_change(&lease, error);
}

bool definition_drop(const Relation *target, const Options *options, Cancel *cancel, GError **error)
{
    g_auto(Lease) lease = {0};
    return begin_change(target->source, options, cancel, NULL, &lease, error) &&
           target->source->driver->drop_table(lease.db, &target->table, error) &&
           commit_change(&lease, error);
}

bool schema_create(Source *source, const char *name, Cancel *cancel, GError **error)
{
    g_auto(Lease) lease = {0};
    if (!source_check_writable(source, error))
        return false;
    if (!source->driver->create_schema)
        return fail(error, EPERM,
                    "this database has one schema, and cannot have more; mount another as a source");
    return check_name("schema", name, source->driver, error) &&
           begin_change(source, source->options, cancel, NULL, &lease, error) &&
           source->driver->create_schema(lease.db, name, error) && commit_change(&lease, error);
}
