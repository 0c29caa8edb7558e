/* Looks the first rows of an append up in the database, a batch at a time, for keys that it has already and
 * parents that it lacks. The writer waits meanwhile, so a key that is slow or fails is left to the load. */
#include "catalog/listing.h"
#include "copy/rehearsal.h"

enum { MOST_ROWS = 1000, MOST_TIME_MS = 2000, LOCK_WAIT_MS = 200 };

static void placed_key_clear(void *key)
{
    g_free(((PlacedKey *)key)->places);
}

/* The text of a float may not be the very one that is stored. */
static bool has_typed_real(const PlacedKey *key, const Shape *shape)
{
    for (size_t i = 0; i < key->width; i++) {
        const Column *column = &shape->columns[key->places[i]];
        if (column->type.kind == TYPE_REAL && column->storage == STORAGE_TYPED)
            return true;
    }
    return false;
}

void key_lookup_init(KeyLookup *self, const Rehearsal *rehearsal)
{
    const LoadRequest *request = rehearsal->request;
    *self = (KeyLookup){.request = request, .keys = g_array_new(false, false, sizeof(PlacedKey))};
    g_array_set_clear_func(self->keys, placed_key_clear);
    /* Under strict=no, the database may store another value than it is given. */
    if (!rehearsal->demands || request->mode != MODE_APPEND || !request->options->strict)
        return;
    for (guint i = 0; i < rehearsal->demands->keys->len; i++) {
        const Key *key = rehearsal->demands->keys->pdata[i];
        PlacedKey placed;
        if (!key->lookup || !key_place(key, rehearsal->mapping.shape, &placed))
            continue;
        if (has_typed_real(&placed, rehearsal->mapping.shape))
            placed_key_clear(&placed);
        else
            g_array_append_val(self->keys, placed);
    }
}

void key_lookup_clear(KeyLookup *self)
{
    g_array_unref(self->keys);
}

static bool ask_database(KeyLookup *self, const Key *key, const Value *values, size_t count, size_t *first)
{
    Source *source = self->request->target->source;
    gint64 start = g_get_monotonic_time();
    Patience patience = patience_of(self->request->cancel, MOST_TIME_MS - (int)(self->time_spent / 1000));
    g_autoptr(Options) options = options_copy(self->request->options);
    options->lock_timeout = LOCK_WAIT_MS;
    g_auto(Lease) lease = {0};
    bool answered = source_borrow(source, BORROW_BRIEFLY, &patience.cancel, NULL, &lease, NULL) &&
                    source->driver->begin_read(&lease.db, &(size_t){1}, NULL, 0, options, NULL) &&
                    source->driver->checker->find_breach(lease.db, key, values, count, first);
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
    if (!ask_database(self, key->key, values, count, &first))
        return false;
    if (first < count)
        *end = rows[first];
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
    return !broken || refuse(broken, batch, end, error);
}
