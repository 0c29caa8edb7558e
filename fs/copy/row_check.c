/* The faults that a file shows by itself: a NULL where none may be, an unknown label, and a key that two rows
 * have. Values count as equal only if their forms are the same bytes, which they are under any collation. */
#include "copy/key_set.h"
#include "copy/rehearsal.h"
#include "steps/fingerprint.h"

typedef struct {
    size_t place;
    const char *problem;
    bool is_given;       /* the load will write the column, and not leave it to its default */
    uint64_t first_null; /* its line; or 0 */
} NullRule;

typedef struct {
    PlacedKey placed;
    KeySet *seen;
    bool is_by_value;
    Value *values; /* of the row at hand */
    Value *forms;  /* of those */
    Buffer *rooms; /* one for each form */
} UniqueRule;

typedef struct {
    RowSink sink;
    const Rehearsal *rehearsal;
    Key matching;        /* the key of the mode */
    const char *missing; /* a column that every row would be refused for; or NULL */
    GArray *nulls;       /* of NullRule */
    GArray *labels;
    GArray *uniques; /* of UniqueRule */
    KeyLookup lookup;

    /* Of a hash that came twice. */
    const UniqueRule *repeated;
    Batch *repeat; /* a row of the key's values, and one of their forms */
    uint64_t earlier_line;
} RowCheck;

static bool check_nulls(RowCheck *self, const Value *row, uint64_t line, GError **error)
{
    for (guint i = 0; i < self->nulls->len; i++) {
        NullRule *rule = &g_array_index(self->nulls, NullRule, i);
        const Value *value = &row[rule->place];
        rule->is_given |= value->kind != VALUE_NULL || value->flags & VALUE_MARKED;
        if (value->kind == VALUE_NULL && !rule->first_null)
            rule->first_null = line;
        if (rule->is_given && rule->first_null)
            return fail(error, ERROR_DATA, "line %" G_GUINT64_FORMAT ", column \"%s\": %s", rule->first_null,
                        self->rehearsal->mapping.shape->columns[rule->place].name, rule->problem);
    }
    return true;
}

/* False if the row is not held to the key. */
static bool take_key(const RowCheck *self, const UniqueRule *rule, const Value *row)
{
    const Column *columns = self->rehearsal->mapping.shape->columns;
    for (size_t i = 0; i < rule->placed.width; i++) {
        size_t place = rule->placed.places[i];
        if (row[place].kind == VALUE_NULL &&
            !(rule->placed.key->nulls_are_equal && rehearsal_writes(self->rehearsal, row, place)))
            return false;
        rule->values[i] = row[place];
        rule->forms[i] =
            rule->is_by_value ? key_form(&row[place], &columns[place], &rule->rooms[i]) : row[place];
    }
    return true;
}

static void keep_row(Batch *batch, const Value *values, uint64_t line)
{
    Value *kept = batch_next_row(batch);
    for (size_t i = 0; i < batch->width; i++) {
        const Value *value = &values[i];
        kept[i] =
            value_has_bytes(value) ? batch_store(batch, value->kind, value->bytes, value->length) : *value;
    }
    batch_keep_row(batch, line);
}

static void keep_repeat(RowCheck *self, const UniqueRule *rule, uint64_t line)
{
    self->repeated = rule;
    self->repeat = batch_new(rule->placed.width);
    keep_row(self->repeat, rule->values, line);
    keep_row(self->repeat, rule->forms, line);
}

static bool check_row(RowCheck *self, const Value *row, uint64_t line, GError **error)
{
    if (self->missing)
        return fail(error, ERROR_DATA,
                    "line %" G_GUINT64_FORMAT ", column \"%s\": it is NOT NULL and has no default, and the "
                    "file leaves it out; add it",
                    line, self->missing);
    if (!check_nulls(self, row, line, error) || !label_rules_check(self->labels, row, line, error))
        return false;
    for (guint i = 0; i < self->uniques->len; i++) {
        const UniqueRule *rule = &g_array_index(self->uniques, UniqueRule, i);
        if (take_key(self, rule, row) &&
            !key_set_add(rule->seen, fingerprint_of_row(rule->forms, rule->placed.width))) {
            keep_repeat(self, rule, line);
            return fail(error, ERROR_CANCELLED, "a key seems to be repeated");
        }
    }
    return true;
}

static bool check_batch(RowSink *sink, Batch *batch, GError **error)
{
    RowCheck *self = (RowCheck *)sink;
    g_autoptr(GError) fault = NULL;
    size_t good = 0;
    while (good < batch->rows && check_row(self, batch_row(batch, good), batch->lines[good], &fault))
        good++;
    /* The first fault in the file is the one to report. */
    if (!key_lookup_check(&self->lookup, batch, good, error)) {
        self->repeated = NULL;
        return false;
    }
    if (fault)
        g_propagate_error(error, g_steal_pointer(&fault));
    return good == batch->rows;
}

static bool is_identical(const Value *a, const Value *b)
{
    if (a->kind != b->kind)
        return false;
    return value_has_bytes(a)
               ? a->length == b->length && (!a->length || memcmp(a->bytes, b->bytes, a->length) == 0)
               : a->kind == VALUE_NULL || a->integer == b->integer;
}

/* It stops at the repeat at the latest, and so never waits for more of the file. */
static bool find_earlier(RowSink *sink, Batch *batch, GError **error)
{
    RowCheck *self = (RowCheck *)sink;
    const UniqueRule *rule = self->repeated;
    for (size_t r = 0; r < batch->rows; r++) {
        if (batch->lines[r] >= *self->repeat->lines)
            return fail(error, ERROR_CANCELLED, "no earlier row has the key");
        bool same = take_key(self, rule, batch_row(batch, r));
        for (size_t i = 0; same && i < rule->placed.width; i++)
            same = is_identical(&rule->forms[i], &batch_row(self->repeat, 1)[i]);
        if (same) {
            self->earlier_line = batch->lines[r];
            return fail(error, ERROR_CANCELLED, "the row has been found");
        }
    }
    return true;
}

void row_check_confirm(RowSink *sink, GError **error)
{
    RowCheck *self = (RowCheck *)sink;
    g_auto(Mapping) again = {0};
    if (!self->repeated || !rehearsal_open(self->rehearsal, &again, NULL))
        return;
    sink->write = find_earlier;
    /* Its batches may reach further than the first time, and a later fault must not hide the row. */
    pump_run(&(Pump){.source = again.rows,
                     .steps = {again.conform},
                     .sink = sink,
                     .cancel = self->rehearsal->request->cancel,
                     .max_errors = INT64_MAX},
             NULL);
    if (!self->earlier_line)
        return;
    const PlacedKey *placed = &self->repeated->placed;
    g_autofree char *subject = key_describe(placed, self->repeat->values, *self->repeat->lines);
    g_autofree char *under = placed->key->name ? sql_format(" under %N", placed->key->name) : g_strdup("");
    g_clear_error(error);
    error_set(error, ERROR_DATA,
              "%s is a duplicate key%s: line %" G_GUINT64_FORMAT " has it too; keep one row for each key",
              subject, under, self->earlier_line);
}

static void add_null_rule(RowCheck *self, const char *name, const char *problem, bool is_needed)
{
    const Mapping *mapping = &self->rehearsal->mapping;
    const Column *column = shape_find(mapping->shape, name);
    if (!column)
        return;
    size_t place = (size_t)(column - mapping->shape->columns);
    NullRule rule = {.place = place,
                     .problem = problem,
                     .is_given = is_needed || !column_is_presumed(&mapping->rows->shape->columns[place])};
    g_array_append_val(self->nulls, rule);
}

static void add_unique_rule(RowCheck *self, const Key *key)
{
    for (guint i = 0; i < self->uniques->len; i++) {
        UniqueRule *other = &g_array_index(self->uniques, UniqueRule, i);
        if (g_strv_equal((const char *const *)other->placed.key->columns,
                         (const char *const *)key->columns) &&
            other->placed.key->nulls_are_equal == key->nulls_are_equal) {
            other->is_by_value |= key->is_by_value;
            return;
        }
    }
    UniqueRule rule = {.is_by_value = key->is_by_value};
    if (!key_place(key, self->rehearsal->mapping.shape, &rule.placed))
        return;
    rule.seen = key_set_new();
    rule.values = g_new(Value, rule.placed.width);
    rule.forms = g_new(Value, rule.placed.width);
    rule.rooms = g_new0(Buffer, rule.placed.width);
    g_array_append_val(self->uniques, rule);
}

/* These rows are compared before any trigger sees them. */
static void add_rules_of_mode(RowCheck *self)
{
    const Rehearsal *rehearsal = self->rehearsal;
    self->matching.columns = rehearsal->mapping.key;
    if (!self->matching.columns)
        return;
    add_unique_rule(self, &self->matching);
    /* It is the stage that refuses a NULL. */
    if (!rehearsal->table || !rehearsal->request->target->source->driver->stager)
        return;
    for (char **name = self->matching.columns; *name; name++) {
        const Column *column = shape_find(rehearsal->table->shape, *name);
        if (!column->null_is_numbered && !column->generated_sql)
            add_null_rule(self, *name, "it is a key, and NULL matches no row; give the row a key", true);
    }
}

static void add_rules_of_table(RowCheck *self, const Demands *demands)
{
    const Rehearsal *rehearsal = self->rehearsal;
    for (guint i = 0; i < demands->not_null->len; i++)
        add_null_rule(self, demands->not_null->pdata[i], "NULL breaks NOT NULL; give it a value", false);
    for (guint i = 0; rehearsal->request->mode == MODE_APPEND && !self->missing && i < demands->required->len;
         i++)
        if (!shape_find(rehearsal->mapping.shape, demands->required->pdata[i]))
            self->missing = demands->required->pdata[i];
    for (guint i = 0; i < demands->keys->len; i++)
        if (!((Key *)demands->keys->pdata[i])->parent)
            add_unique_rule(self, demands->keys->pdata[i]);
}

/* What conforming would refuse, had it known that the file has the column. */
static void add_rules_of_numbering(RowCheck *self, const Shape *whole)
{
    for (size_t i = 0; i < whole->count; i++)
        if (whole->columns[i].null_is_numbered)
            add_null_rule(self, whole->columns[i].name,
                          "NULL would be replaced by a new key; to have keys made, leave the column out of "
                          "the file, or set strict=no",
                          false);
}

static void unique_rule_clear(void *pointer)
{
    UniqueRule *rule = pointer;
    g_free(rule->placed.places);
    key_set_free(rule->seen);
    g_free(rule->values);
    g_free(rule->forms);
    for (size_t i = 0; i < rule->placed.width; i++)
        buffer_clear(&rule->rooms[i]);
    g_free(rule->rooms);
}

static void free_check(RowSink *sink)
{
    RowCheck *self = (RowCheck *)sink;
    g_array_unref(self->nulls);
    g_array_unref(self->labels);
    g_array_unref(self->uniques);
    key_lookup_clear(&self->lookup);
    batch_free(self->repeat);
    g_free(self);
}

RowSink *row_check_new(const Rehearsal *rehearsal)
{
    RowCheck *self = g_new(RowCheck, 1);
    *self = (RowCheck){.sink = {.write = check_batch, .free = free_check},
                       .rehearsal = rehearsal,
                       .nulls = g_array_new(false, false, sizeof(NullRule)),
                       .labels = label_rules_new(rehearsal),
                       .uniques = g_array_new(false, false, sizeof(UniqueRule))};
    g_array_set_clear_func(self->uniques, unique_rule_clear);
    add_rules_of_mode(self);
    if (rehearsal->demands)
        add_rules_of_table(self, rehearsal->demands);
    if (rehearsal->table && rehearsal->request->options->strict)
        add_rules_of_numbering(self, rehearsal->table->shape);
    key_lookup_init(&self->lookup, rehearsal);
    return &self->sink;
}
