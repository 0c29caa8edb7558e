/* Judges a load before it runs: its access when the file is opened, and its rows as they are written. */
#include "copy/rehearsal.h"

#include "catalog/listing.h"
#include "core/names.h"

enum { ACCESS_WAIT_MS = 1000, CATALOG_WAIT_MS = 2000 };

static void rehearsal_clear(Rehearsal *rehearsal)
{
    mapping_clear(&rehearsal->mapping);
    demands_free(rehearsal->demands);
    table_free(rehearsal->table);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rehearsal, rehearsal_clear)

bool rehearsal_writes(const Rehearsal *self, const Value *row, size_t place)
{
    return row[place].kind != VALUE_NULL || row[place].flags & VALUE_MARKED ||
           !column_is_presumed(&self->mapping.rows->shape->columns[place]);
}

bool key_place(const Key *key, const Shape *shape, PlacedKey *placed)
{
    size_t width = g_strv_length(key->columns);
    g_autofree size_t *places = g_new(size_t, width + 1);
    for (size_t i = 0; i < width; i++) {
        const Column *column = shape_find(shape, key->columns[i]);
        if (!column || column->generated_sql)
            return false;
        places[i] = (size_t)(column - shape->columns);
    }
    *placed = (PlacedKey){.key = key, .width = width, .places = g_steal_pointer(&places)};
    return true;
}

bool key_take(const PlacedKey *key, const Value *row, Value *values)
{
    for (size_t i = 0; i < key->width; i++) {
        values[i] = row[key->places[i]];
        if (values[i].kind == VALUE_NULL)
            return false;
    }
    return true;
}

char *key_describe(const PlacedKey *key, const Value *values, uint64_t line)
{
    GString *text = g_string_new(NULL);
    sql_append(text, "line %I, column%s %L: ", (int64_t)line, key->width > 1 ? "s" : "", key->key->columns);
    for (size_t i = 0; i < key->width; i++) {
        g_autofree char *whole = value_to_string(&values[i]);
        g_autofree char *shown =
            values[i].kind == VALUE_NULL ? g_strdup("NULL") : error_excerpt(whole, strlen(whole));
        g_string_append_printf(text, "%s%s", i ? ", " : "", shown);
    }
    return g_string_free(text, false);
}

static bool check_access(const LoadRequest *request, char *const *columns, char *const *key, GError **error)
{
    Source *source = request->target->source;
    const Checker *checker = source->driver->checker;
    LoadIntent intent = {.table = &request->target->table,
                         .mode = request->mode,
                         .options = request->options,
                         .columns = columns,
                         .key = key};
    Patience patience = patience_of(request->cancel, ACCESS_WAIT_MS);
    g_auto(Lease) lease = {0};
    return !checker || !source_borrow(source, BORROW_BRIEFLY, &patience.cancel, NULL, &lease, NULL) ||
           checker->check_access(lease.db, &intent, error);
}

bool load_check_access(const LoadRequest *request, GError **error)
{
    return check_access(request, NULL, NULL, error);
}

static bool check_column_access(const Rehearsal *self, GError **error)
{
    const Mapping *mapping = &self->mapping;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; i < mapping->shape->count; i++)
        if (!mapping->shape->columns[i].generated_sql &&
            !column_is_presumed(&mapping->rows->shape->columns[i]))
            g_strv_builder_add(builder, mapping->shape->columns[i].name);
    g_auto(GStrv) columns = g_strv_builder_end(builder);
    return check_access(self->request, columns, mapping->key, error);
}

/* False if the database does not say whether there is a table. */
static bool consult_catalog(Rehearsal *self, bool wants_demands)
{
    const LoadRequest *request = self->request;
    Source *source = request->target->source;
    Patience patience = patience_of(request->cancel, CATALOG_WAIT_MS);
    g_auto(Lease) lease = {0};
    g_autoptr(GError) missing = NULL;
    if (!source_borrow(source, BORROW_BRIEFLY, &patience.cancel, NULL, &lease, NULL))
        return false;
    self->table = source->driver->describe(lease.db, &request->target->table, &missing);
    if (self->table && wants_demands)
        self->demands =
            source->driver->checker->find_demands(lease.db, self->table, request->mode, request->options);
    return self->table || error_code(missing) == ENOENT;
}

/* A new table's columns are the file's, and it gets key= as its primary key. */
static bool open_for_new_table(const LoadRequest *request, Mapping *mapping, GError **error)
{
    if (!(mapping->rows = request->feed->open(request->feed, NULL, error)))
        return false;
    mapping->shape = shape_copy(mapping->rows->shape);
    char **names = mode_matches_keys(request->mode) ? request->options->key : NULL;
    g_auto(GStrv) key = names ? g_new0(char *, g_strv_length(names) + 1) : NULL;
    for (size_t i = 0; names && names[i]; i++) {
        const Column *column = name_match(names[i], mapping->shape);
        if (!column)
            return true;
        key[i] = g_strdup(column->name);
    }
    mapping->key = g_steal_pointer(&key);
    return true;
}

bool rehearsal_open(const Rehearsal *self, Mapping *mapping, GError **error)
{
    const LoadRequest *request = self->request;
    if (!self->table)
        return open_for_new_table(request, mapping, error);
    if (!mapping_open(mapping, request->feed, self->table, request->target->source->driver, request->mode,
                      request->options, NULL, error))
        return false;
    /* If no row turns out to have the column, its NULLs are no fault. */
    for (size_t i = 0; i < mapping->shape->count; i++)
        if (column_is_presumed(&mapping->rows->shape->columns[i]))
            mapping->shape->columns[i].null_is_numbered = false;
    return true;
}

bool load_rehearse(const LoadRequest *request, bool thoroughly, GError **error)
{
    const DatabaseDriver *driver = request->target->source->driver;
    g_auto(Rehearsal) self = {request};
    thoroughly = thoroughly && driver->checker;
    /* Under max_errors, which rows are set aside is for the database to say. */
    bool checks_rows = thoroughly && !request->options->max_errors;
    /* Documents fit any collection. */
    if (driver->keeps_documents || !consult_catalog(&self, checks_rows))
        return true;
    if (!rehearsal_open(&self, &self.mapping, error) ||
        (thoroughly && self.table && !check_column_access(&self, error)))
        return false;

    g_autoptr(RowSink) check = checks_rows ? row_check_new(&self) : NULL;
    Pump pump = {.source = self.mapping.rows,
                 .steps = {self.mapping.conform},
                 .sink = check,
                 .cancel = request->cancel,
                 .max_errors = request->options->max_errors};
    if (pump_run(&pump, error))
        return true;
    if (check)
        row_check_confirm(check, error);
    return false;
}
