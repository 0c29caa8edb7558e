/* Puts the first rows to the database, a batch at a time: for values that their types refuse and, in an
 * append, for keys that it has already and parents that it lacks. The writer waits meanwhile, so a question
 * that is slow or fails is left to the load. */
#include "catalog/listing.h"
#include "copy/rehearsal.h"

enum { MOST_ROWS = 1000, MOST_TIME_MS = 2000, LOCK_WAIT_MS = 200, MOST_CAST_BYTES = 8192 };

static void placed_key_clear(void *key)
{
    g_free(((PlacedKey *)key)->places);
}

/* The text of a float may not be the very one that is stored. */
static bool is_typed_real(const Column *column)
{
    return column->type.kind == TYPE_REAL && column->storage == STORAGE_TYPED;
}

static bool has_typed_real(const PlacedKey *key, const Shape *shape)
{
    for (size_t i = 0; i < key->width; i++)
        if (is_typed_real(&shape->columns[key->places[i]]))
            return true;
    return false;
}

static bool may_add_parents(const Rehearsal *rehearsal)
{
    const Mapping *mapping = &rehearsal->mapping;
    const GPtrArray *names = rehearsal->demands->writing_defaults;
    for (guint i = 0; i < names->len; i++) {
        const Column *column = shape_find(mapping->shape, names->pdata[i]);
        if (!column || column_is_presumed(&mapping->rows->shape->columns[column - mapping->shape->columns]))
            return true;
    }
    return false;
}

static void place_keys(KeyLookup *self)
{
    const Rehearsal *rehearsal = self->rehearsal;
    bool parents_may_come = may_add_parents(rehearsal);
    for (guint i = 0; i < rehearsal->demands->keys->len; i++) {
        const Key *key = rehearsal->demands->keys->pdata[i];
        PlacedKey placed;
        if (!key->lookup || (key->parent && parents_may_come) ||
            !key_place(key, rehearsal->mapping.shape, &placed))
            continue;
        if (has_typed_real(&placed, rehearsal->mapping.shape))
            placed_key_clear(&placed);
        else
            g_array_append_val(self->keys, placed);
    }
}

static void place_types(KeyLookup *self)
{
    const Shape *shape = self->rehearsal->mapping.shape;
    const GPtrArray *types = self->rehearsal->demands->types;
    for (guint i = 0; i < types->len; i++) {
        const NarrowType *type = types->pdata[i];
        const Column *column = shape_find(shape, type->column);
        if (!type->cast || !column || is_typed_real(column))
            continue;
        PlacedType placed = {.type = type, .place = (size_t)(column - shape->columns)};
        g_array_append_val(self->types, placed);
    }
}

void key_lookup_init(KeyLookup *self, const Rehearsal *rehearsal)
{
    const LoadRequest *request = rehearsal->request;
    *self = (KeyLookup){.rehearsal = rehearsal,
                        .keys = g_array_new(false, false, sizeof(PlacedKey)),
                        .types = g_array_new(false, false, sizeof(PlacedType))};
    g_array_set_clear_func(self->keys, placed_key_clear);
    /* Under strict=no, the database may store another value than it is given. */
    if (!rehearsal->demands || !request->options->strict)
        return;
    place_types(self);
    if (request->mode == MODE_APPEND)
        place_keys(self);
}

void key_lookup_clear(KeyLookup *self)
{
    g_array_unref(self->keys);
    g_array_unref(self->types);
}

/* Of a key, or else of a type. */
typedef struct {
    const Key *key;
    const NarrowType *type;
    GError **reason; /* for which the type refuses a value */
} Question;

static bool ask_database(KeyLookup *self, Question question, const Value *values, size_t count, size_t *first)
{
    const LoadRequest *request = self->rehearsal->request;
    Source *source = request->target->source;
    const Checker *checker = source->driver->checker;
    gint64 start = g_get_monotonic_time();
    Patience patience = patience_of(request->cancel, MOST_TIME_MS - (int)(self->time_spent / 1000));
    g_autoptr(Options) options = options_copy(request->options);
    options->lock_timeout = LOCK_WAIT_MS;
    g_auto(Lease) lease = {0};
    bool answered =
        source_borrow(source, BORROW_BRIEFLY, &patience.cancel, NULL, &lease, NULL) &&
        source->driver->begin_read(&lease.db, &(size_t){1}, NULL, 0, options, NULL) &&
        (question.key ? checker->find_breach(lease.db, question.key, values, count, first)
                      : checker->find_misfit(lease.db, question.type, values, count, first, question.reason));
    self->time_spent += g_get_monotonic_time() - start;
    return answered;
}

/* Lowers `end` to the first row that breaks the key, if there is one before it. */
static bool find_breach(KeyLookup *self, const PlacedKey *key, const Batch *batch, size_t *end)
{
    g_autofree Value *values = g_new(Value, *end * key->width);
    g_autofree size_t *rows = g_new(size_t, *end);
    size_t count = 0, first;
    for (size_t r = 0; r < *end; r++)
        if (key_take(key, batch_row(batch, r), values + count * key->width))
            rows[count++] = r;
    if (!count)
        return true;
    if (!ask_database(self, (Question){.key = key->key}, values, count, &first))
        return false;
    if (first < count)
        *end = rows[first];
    return true;
}

/* Likewise for a value that the type refuses, whose fault then replaces any that was found before. */
static bool find_misfit(KeyLookup *self, const PlacedType *type, const Batch *batch, size_t *end,
                        GError **fault)
{
    g_autofree Value *values = g_new(Value, *end);
    g_autofree size_t *rows = g_new(size_t, *end);
    size_t count = 0, first;
    for (size_t r = 0; r < *end; r++) {
        const Value *row = batch_row(batch, r);
        values[count] = row[type->place];
        if (rehearsal_writes(self->rehearsal, row, type->place) &&
            value_text_bound(&values[count]) <= MOST_CAST_BYTES)
            rows[count++] = r;
    }
    if (!count)
        return true;
    g_autoptr(GError) reason = NULL;
    if (!ask_database(self, (Question){.type = type->type, .reason = &reason}, values, count, &first))
        return false;
    if (first < count) {
        *end = rows[first];
        g_clear_error(fault);
        error_set(fault, ERROR_DATA, "line %" G_GUINT64_FORMAT ", column \"%s\": %s", batch->lines[*end],
                  type->type->column, reason->message);
    }
    return true;
}

static bool refuse(const PlacedKey *placed, const Batch *batch, size_t row, GError **error)
{
    const Key *key = placed->key;
    g_autofree Value *values = g_new(Value, placed->width);
    key_take(placed, batch_row(batch, row), values);
    g_autofree char *subject = key_describe(placed, values, batch->lines[row]);
    g_autofree char *name = key->name ? sql_format(" %N", key->name) : g_strdup("");
    if (key->parent)
        return fail(error, ERROR_DATA,
                    "%s breaks %sforeign key%s, as no row of \"%s\" has it; load that row first, or correct "
                    "the value",
                    subject, key->name ? "" : "a ", name, key->parent);
    return fail(error, ERROR_DATA,
                "%s is a duplicate key%s%s: it already exists in the table; remove the row, or use "
                "mode=upsert to update rows",
                subject, key->name ? " under" : "", name);
}

bool key_lookup_check(KeyLookup *self, const Batch *batch, size_t count, GError **error)
{
    size_t end = MIN(count, MOST_ROWS - self->rows);
    const PlacedKey *broken = NULL;
    g_autoptr(GError) misfit = NULL;
    self->rows += end;
    for (guint i = 0; end && i < self->keys->len && self->time_spent / 1000 < MOST_TIME_MS;) {
        const PlacedKey *key = &g_array_index(self->keys, PlacedKey, i);
        size_t before = end;
        if (find_breach(self, key, batch, &end))
            i++;
        else
            g_array_remove_index(self->keys, i);
        broken = end < before ? key : broken;
    }
    for (guint i = 0; end && i < self->types->len && self->time_spent / 1000 < MOST_TIME_MS;) {
        if (find_misfit(self, &g_array_index(self->types, PlacedType, i), batch, &end, &misfit))
            i++;
        else
            g_array_remove_index(self->types, i);
    }
    if (!misfit)
        return !broken || refuse(broken, batch, end, error);
    g_propagate_error(error, g_steal_pointer(&misfit));
    return false;
}
