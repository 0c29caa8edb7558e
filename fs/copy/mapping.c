#include "copy/mapping.h"

#include "core/names.h"
#include "staging/stage.h"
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
    return any_written || fail(error, ERROR_DATA,
                               "the rows give no column that can be written; add one that is not generated");
}

static bool is_validity(const char *column)
{
    return strcmp(column, VALID_FROM) == 0 || strcmp(column, VALID_TO) == 0;
}

static bool check_complete(const Mapping *mapping, const Shape *target, LoadMode mode, GError **error)
{
    bool is_history = mode == MODE_HISTORY;
    for (size_t i = 0; mapping->shape->count < target->count && i < target->count; i++) {
        const Column *column = &target->columns[i];
        if (!column_has_default(column) && !shape_find(mapping->shape, column->name) &&
            !(is_history && is_validity(column->name)))
            return fail(error, ERROR_DATA, "%scolumn \"%s\" is missing, and %s",
                        mapping->rows && strcmp(mapping->rows->unit, "line") == 0 ? "line 1: " : "",
                        column->name,
                        is_history ? "a new version would lack it; add it"
                                   : "a replace would erase it; add it, or use mode=append or mode=upsert");
    }
    return true;
}

static bool check_validity(const Mapping *mapping, const Shape *target, GError **error)
{
    if (!shape_find(target, VALID_FROM) || !shape_find(target, VALID_TO))
        return fail(error, ERROR_DATA,
                    "mode=history needs the columns " VALID_FROM " and " VALID_TO
                    "; add them to the table, or load into a new one");
    return !(shape_find(mapping->shape, VALID_FROM) || shape_find(mapping->shape, VALID_TO)) ||
           fail(error, ERROR_DATA,
                "mode=history fills " VALID_FROM " and " VALID_TO " itself; leave them out of the input");
}

/* A history's primary key tells versions apart, so it has valid_from too, or is a number of its own. */
static char **choose_key(const Shape *given, const Shape *target, LoadMode mode, const Options *options)
{
    if (options->key || mode != MODE_HISTORY)
        return g_strdupv(options->key ? options->key : target->key);
    if (!target->key || !target->key[1] || !g_strv_contains((const char *const *)target->key, VALID_FROM))
        return g_strdupv(given->key);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (char **name = target->key; *name; name++)
        if (!is_validity(*name))
            g_strv_builder_add(names, *name);
    return g_strv_builder_end(names);
}

static bool resolve_key(Mapping *mapping, const Shape *target, LoadMode mode, char **names, GError **error)
{
    const char *work = mode == MODE_UPSERT ? "an upsert" : mode == MODE_HISTORY ? "a history" : "a sync";
    if (!names)
        return fail(error, ERROR_DATA, "%s needs a key, and the table has no primary key%s; set key=COLUMN",
                    work, mode == MODE_HISTORY ? " with " VALID_FROM " in it" : "");
    mapping->key = g_new0(char *, g_strv_length(names) + 1);
    for (size_t i = 0; names[i]; i++) {
        const Column *column = name_match(names[i], target);
        if (!column)
            return fail(error, ERROR_DATA,
                        "key= names \"%s\", and the table has no such column; check its spelling", names[i]);
        if (!shape_find(mapping->shape, column->name) || (mode != MODE_UPSERT && column->generated_sql))
            return fail(error, ERROR_DATA,
                        "%s matches on column \"%s\", which is %s; add it, or set key=", work, column->name,
                        column->generated_sql ? "generated" : "missing");
        mapping->key[i] = g_strdup(column->name);
    }
    return true;
}

static bool match(Mapping *mapping, const Shape *given, const Shape *target, LoadMode mode,
                  const Options *options, GError **error)
{
    g_auto(GStrv) key = choose_key(given, target, mode, options);
    return match_columns(mapping, given, target, error) &&
           (mode != MODE_HISTORY || check_validity(mapping, target, error)) &&
           (!(mode_replaces(mode) || mode == MODE_HISTORY) || check_complete(mapping, target, mode, error)) &&
           (!mode_matches_keys(mode) || resolve_key(mapping, target, mode, key, error));
}

/* A store of documents takes whatever columns come. Only the fields of a file need to be given types first.
 */
static bool open_for_documents(Mapping *mapping, Feed *feed, const Table *table, LoadMode mode,
                               const Options *options, Notes *notes, GError **error)
{
    if (!(mapping->rows = feed->open(feed, NULL, error)))
        return false;
    g_autoptr(Table) typed = NULL;
    if (!feed->shape && mapping->rows->shape->count &&
        mapping->rows->shape->columns->storage != STORAGE_AS_GIVEN) {
        g_clear_pointer(&mapping->rows, row_source_free);
        if (!(typed = feed->propose(feed, &FILE_VALUES, error)) ||
            !(mapping->rows = feed->open(feed, typed, error)))
            return false;
    }
    mapping->shape = shape_copy(typed ? typed->shape : mapping->rows->shape);
    for (size_t i = 0; i < mapping->shape->count; i++)
        g_clear_pointer(&mapping->shape->columns[i].generated_sql, g_free);
    if (typed)
        mapping->conform = conform_step_new(&(ConformPlan){
            mapping->shape, &FILE_VALUES, options, mapping->rows->unit, feed->decimal_in_doubt, notes});
    return !mode_matches_keys(mode) ||
           resolve_key(mapping, mapping->shape, mode, options->key ? options->key : table->shape->key, error);
}

bool mapping_check(Mapping *mapping, Feed *feed, const Table *table, LoadMode mode, const Options *options,
                   GError **error)
{
    return (feed->shape || (mapping->rows = feed->open(feed, table, error))) &&
           match(mapping, mapping->rows ? mapping->rows->shape : feed->shape, table->shape, mode, options,
                 error);
}

bool mapping_open(Mapping *mapping, Feed *feed, const Table *table, const DatabaseDriver *driver,
                  LoadMode mode, const Options *options, Notes *notes, GError **error)
{
    if (driver->keeps_documents)
        return open_for_documents(mapping, feed, table, mode, options, notes, error);
    if (!(mapping->rows = feed->open(feed, table, error)) ||
        !match(mapping, mapping->rows->shape, table->shape, mode, options, error))
        return false;
    mapping->conform = conform_step_new(&(ConformPlan){mapping->shape, driver, options, mapping->rows->unit,
                                                       feed->decimal_in_doubt, notes,
                                                       feed->shape ? mapping->rows->shape : NULL});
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
