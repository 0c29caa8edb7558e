#include "copy/create.h"

#include "catalog/listing.h"
#include "core/names.h"
#include "format/ddl/definition.h"
#include "staging/stage.h"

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

static char **find_key(const Table *table, const Options *options, GError **error)
{
    g_autoptr(GStrvBuilder) key = g_strv_builder_new();
    char **names = options->key ? options->key : table->shape->key;
    if (!names)
        return fail_null(error, ERROR_DATA, "the new table needs a key to match rows by; set key=COLUMN");
    for (; *names; names++) {
        const Column *column = name_match(*names, table->shape);
        if (!column)
            return fail_null(error, ERROR_DATA,
                             "key= names \"%s\", and there is no such column; check its spelling", *names);
        g_strv_builder_add(key, column->name);
    }
    return g_strv_builder_end(key);
}

/* Takes the names. */
static void add_primary_key(Table *table, char **key)
{
    g_strfreev(table->shape->key);
    table->shape->key = key;
    table_add_constraint(table, CONSTRAINT_PRIMARY)->columns = g_strdupv(key);
}

/* A row has many versions, so none of its own keys holds any more. */
static void make_history(Table *table, char **key)
{
    definition_keep_columns(table);
    g_ptr_array_set_size(table->constraints, 0);
    g_clear_pointer(&table->traits, g_strfreev);
    for (Column *column = table->shape->columns; column < table->shape->columns + table->shape->count;
         column++) {
        column->numbering = NUMBERING_NONE;
        column->null_is_numbered = false;
    }
    shape_add(table->shape, VALID_FROM, type_of(TYPE_TIMESTAMPTZ))->not_null = true;
    shape_add(table->shape, VALID_TO, type_of(TYPE_TIMESTAMPTZ));
    *table_add_index(table) =
        (Index){g_strconcat("current_", table->name.name, NULL), true, .keys = sql_format("%L", key),
                .predicate = g_strdup(VALID_TO " IS NULL")};
    g_autoptr(GStrvBuilder) versioned = g_strv_builder_new();
    g_strv_builder_addv(versioned, (const char **)key);
    g_strv_builder_add(versioned, VALID_FROM);
    add_primary_key(table, g_strv_builder_end(versioned));
}

bool definition_suit_mode(Table *table, LoadMode mode, const Options *options, GError **error)
{
    if (!mode_has_strategy(mode) && !((options->cursor || mode == MODE_UPSERT) && options->key))
        return true;
    g_auto(GStrv) key = find_key(table, options, error);
    if (!key)
        return false;
    if (mode == MODE_HISTORY && (name_match(VALID_FROM, table->shape) || name_match(VALID_TO, table->shape)))
        return fail(error, ERROR_DATA,
                    "mode=history fills " VALID_FROM " and " VALID_TO " itself; leave them out of the input");
    if (mode == MODE_HISTORY)
        make_history(table, key);
    else if (!table->shape->key)
        add_primary_key(table, g_steal_pointer(&key));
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
