#include "copy/mapping.h"

#include "core/names.h"
#include "steps/conform.h"

void mapping_clear(Mapping *mapping)
{
    row_step_free(mapping->conform);
    row_source_free(mapping->rows);
    shape_free(mapping->shape);
    g_strfreev(mapping->key);
    *mapping = (Mapping){0};
}

static bool match_columns(Mapping *mapping, const Shape *given, const Shape *target, GError **error)
{
    g_autofree const Column **matches = names_match(given, target);
    mapping->shape = shape_new();
    bool any_written = false;
    for (size_t i = 0; i < given->count; i++) {
        if (!matches[i]) {
            g_autofree char *names = shape_list_names(target);
            return fail(error, ERROR_DATA, "the table has no column \"%s\"; its columns are %s",
                        given->columns[i].name, names);
        }
        any_written |= !shape_add_copy(mapping->shape, matches[i])->generated_sql;
    }
    return any_written || fail(error, ERROR_DATA, "the rows give no column that can be written");
}

static bool check_complete(const Mapping *mapping, const Shape *target, GError **error)
{
    for (size_t i = 0; mapping->shape->count < target->count && i < target->count; i++) {
        const Column *column = &target->columns[i];
        if (!column_has_default(column) && !shape_find(mapping->shape, column->name))
            return fail(
                error, ERROR_DATA,
                "%scolumn \"%s\" is missing, and a replace would erase it; add it, or use mode=append or "
                "mode=upsert",
                mapping->rows && strcmp(mapping->rows->unit, "line") == 0 ? "line 1: " : "", column->name);
    }
    return true;
}

static bool resolve_key(Mapping *mapping, const Shape *target, char **names, GError **error)
{
    if (!names)
        return fail(error, ERROR_DATA,
                    "an upsert needs a key, and the table has no primary key; set key=COLUMN");
    mapping->key = g_new0(char *, g_strv_length(names) + 1);
    for (size_t i = 0; names[i]; i++) {
        const Column *column = name_match(names[i], target);
        if (!column)
            return fail(error, ERROR_DATA, "key= names \"%s\", and the table has no such column", names[i]);
        if (!shape_find(mapping->shape, column->name))
            return fail(
                error, ERROR_DATA,
                "an upsert matches on column \"%s\", which is missing; add it, or set key=", column->name);
        mapping->key[i] = g_strdup(column->name);
    }
    return true;
}

static bool match(Mapping *mapping, const Shape *given, const Shape *target, LoadMode mode,
                  const Options *options, GError **error)
{
    return match_columns(mapping, given, target, error) &&
           (!mode_replaces(mode) || check_complete(mapping, target, error)) &&
           (mode != MODE_UPSERT ||
            resolve_key(mapping, target, options->key ? options->key : target->key, error));
}

bool mapping_check(Feed *feed, const Table *table, LoadMode mode, const Options *options, GError **error)
{
    g_auto(Mapping) mapping = {0};
    return (feed->shape || (mapping.rows = feed->open(feed, table, error))) &&
           match(&mapping, mapping.rows ? mapping.rows->shape : feed->shape, table->shape, mode, options,
                 error);
}

bool mapping_open(Mapping *mapping, Feed *feed, const Table *table, const DatabaseDriver *driver,
                  LoadMode mode, const Options *options, Notes *notes, GError **error)
{
    if (!(mapping->rows = feed->open(feed, table, error)) ||
        !match(mapping, mapping->rows->shape, table->shape, mode, options, error))
        return false;
    mapping->conform = conform_step_new(
        &(ConformPlan){mapping->shape, driver, options, mapping->rows->unit, feed->decimal_in_doubt, notes});
    return true;
}

typedef struct {
    RowSink sink;
    const Blame *blame;
    const Shape *shape;
    Buffer text;
    uint64_t rows;
    size_t matches;
    uint64_t line;
} Finder;

static bool has_blamed_values(Finder *self, const Value *row)
{
    self->text.length = 0;
    for (char **name = self->blame->columns; *name; name++) {
        const Column *column = shape_find(self->shape, *name);
        if (!column)
            return false;
        const Value *value = &row[column - self->shape->columns];
        buffer_append_text(&self->text, name == self->blame->columns ? "" : ", ");
        buffer_end_at(&self->text,
                      value_put_text(buffer_reserve(&self->text, value_text_bound(value)), value));
    }
    return self->text.length == strlen(self->blame->values) &&
           memcmp(self->text.data, self->blame->values, self->text.length) == 0;
}

static bool look_through(RowSink *sink, Batch *batch, GError **error)
{
    Finder *self = (Finder *)sink;
    const Blame *blame = self->blame;
    for (size_t r = 0; r < batch->rows; r++) {
        if (blame->row ? ++self->rows != blame->row : !has_blamed_values(self, batch_row(batch, r)))
            continue;
        self->line = batch->lines[r];
        if (blame->row || !blame->repeated || ++self->matches == 2)
            return fail(error, ERROR_CANCELLED, "the row has been found");
    }
    return true;
}

uint64_t mapping_find_line(Mapping *mapping, const Blame *blame, const Options *options, Cancel *cancel)
{
    Finder finder = {{.write = look_through}, blame, mapping->shape};
    Pump pump = {mapping->rows, {mapping->conform}, &finder.sink, pump_usual_helpers(),
                 cancel,        options->max_errors};
    pump_run(&pump, NULL);
    buffer_clear(&finder.text);
    return finder.line;
}
