#include "copy/reading.h"

#include "core/names.h"
#include "steps/match.h"

/* Shards are small and many, so that the reader is never far behind the slowest connection. */
enum { SHARD_BYTES = 8 << 20, MAX_AUTOMATIC_SHARDS = 1024, MAX_SHARDS = 4096 };

Selection selection_of_table(const Table *table)
{
    return (Selection){.table = table, .whole = table->shape, .shape = table->shape, .limit = NO_COUNT};
}

void reading_end(Reading *reading)
{
    /* The leader goes back last, and so is lent next: SQLite's mark moves when the connection does. */
    for (size_t i = READING_MAX_CONNECTIONS; i-- > 0;)
        lease_return(&reading->leases[i]);
    reading->count = 0;
}

void reading_free(Reading *reading)
{
    if (!reading)
        return;
    reading_end(reading);
    table_free(reading->table);
    shape_free(reading->shape);
    g_free(reading->order);
    g_clear_pointer(&reading->matches, g_ptr_array_unref);
    g_clear_pointer(&reading->own_matches, g_ptr_array_unref);
    g_clear_pointer(&reading->shards, g_array_unref);
    g_free(reading);
}

static const Column *find_column(const Shape *whole, const char *name, const char *key, GError **error)
{
    const Column *column = name_match(name, whole);
    if (column)
        return column;
    g_autofree char *names = shape_list_names(whole);
    return fail_null(error, ERROR_DATA, "%s= names \"%s\", and there is no such column; the columns are %s",
                     key, name, names);
}

static bool select_columns(Reading *reading, char **names, GError **error)
{
    const Shape *whole = reading->table->shape;
    reading->shape = names ? shape_new() : shape_copy(whole);
    for (; names && *names; names++) {
        const Column *column = find_column(whole, *names, "columns", error);
        if (!column)
            return false;
        if (shape_find(reading->shape, column->name))
            return fail(error, ERROR_DATA, "columns= names \"%s\" twice", column->name);
        shape_add_copy(reading->shape, column);
    }
    return true;
}

static bool select_order(Reading *reading, char **terms, GError **error)
{
    size_t count = terms ? g_strv_length(terms) : 0;
    reading->order = g_new0(SortKey, count + 1);
    for (size_t i = 0; i < count; i++) {
        bool descending;
        g_autofree char *name = g_strndup(terms[i], order_term_parse(terms[i], &descending));
        const Column *column = find_column(reading->table->shape, name, "order", error);
        if (!column) {
            error_append(error, "; a direction is written COLUMN:desc");
            return false;
        }
        reading->order[i] = (SortKey){column->name, descending};
    }
    reading->selection.order = reading->order;
    reading->selection.order_count = count;
    return true;
}

static bool select_matches(Reading *reading, const Options *options, GError **error)
{
    g_auto(GStrv) pairs = options_list_values(options, "find");
    g_clear_pointer(&reading->matches, g_ptr_array_unref);
    g_clear_pointer(&reading->own_matches, g_ptr_array_unref);
    reading->own_matches = g_ptr_array_new_with_free_func((GDestroyNotify)match_free);
    reading->selection.matches = reading->matches = g_ptr_array_new();
    for (char **pair = pairs; *pair; pair++) {
        Match *match = match_parse(*pair, reading->table->shape, error);
        if (!match)
            return false;
        g_ptr_array_add(reading->own_matches, match);
        g_ptr_array_add(reading->matches, match);
    }
    return true;
}

void reading_narrow(Reading *reading, const Narrowing *narrowing)
{
    Selection *selection = &reading->selection;
    if (narrowing->columns) {
        g_clear_pointer(&reading->shape, shape_free);
        select_columns(reading, narrowing->columns, NULL);
        selection->shape = reading->shape;
    }
    g_ptr_array_extend(reading->matches, narrowing->matches, NULL, NULL);
    if (narrowing->offset || narrowing->limit != NO_COUNT) {
        selection->offset = narrowing->offset;
        selection->limit = narrowing->limit;
    }
}

static bool describe(Reading *reading, const Relation *relation, GError **error)
{
    Connection *db = reading->dbs[0];
    table_free(reading->table);
    if (!relation->query) {
        reading->table = db->driver->describe(db, &relation->table, error);
        return reading->table != NULL;
    }
    reading->table = table_new(NULL, NULL);
    Shape *shape = db->driver->describe_query(db, relation->query, error);
    if (!shape)
        return false;
    names_make_usable(shape, db->driver->names_ignore_case, NULL);
    shape_free(reading->table->shape);
    reading->table->shape = shape;
    return true;
}

size_t shards_for(uint64_t estimated_bytes, const Options *options)
{
    if (options->shards != NO_COUNT)
        return (size_t)MIN(options->shards, MAX_SHARDS);
    return MIN(estimated_bytes / SHARD_BYTES + 1, MAX_AUTOMATIC_SHARDS);
}

static bool select_rows(Reading *reading, const Relation *relation, const Options *options, GError **error)
{
    if (!describe(reading, relation, error) || !select_columns(reading, options->columns, error))
        return false;
    reading->selection = (Selection){.table = relation->query ? NULL : reading->table,
                                     .query = relation->query,
                                     .whole = reading->table->shape,
                                     .shape = reading->shape,
                                     .where = options->where,
                                     .limit = options->limit,
                                     .offset = options->offset};
    reading->shape->is_of_documents = options->as_documents && reading->dbs[0]->driver->keeps_documents;
    for (size_t i = 0; reading->shape->is_of_documents && i < reading->shape->count; i++)
        reading->shape->columns[i].type = type_of(TYPE_JSON);
    return select_order(reading, options->order, error) && select_matches(reading, options, error);
}

Reading *reading_within(Connection *db, const Relation *relation, const Options *options, GError **error)
{
    g_autoptr(Reading) reading = g_new0(Reading, 1);
    reading->dbs[reading->count++] = db;
    return select_rows(reading, relation, options, error) ? g_steal_pointer(&reading) : NULL;
}

static void borrow_more(Reading *reading, size_t wanted, Cancel *cancel)
{
    Source *source = reading->leases[0].source;
    for (size_t i = 1; i < MIN(wanted, READING_MAX_CONNECTIONS); i++) {
        if (!source_borrow(source, BORROW_BULK | BORROW_IF_FREE, cancel, NULL, &reading->leases[i], NULL))
            return;
        reading->dbs[reading->count++] = reading->leases[i].db;
    }
}

static bool borrow_leader(Reading *reading, Source *source, Cancel *cancel, Notes *notes, GError **error)
{
    reading_end(reading);
    if (!source_borrow(source, BORROW_BULK, cancel, notes, reading->leases, error))
        return false;
    reading->dbs[reading->count++] = reading->leases[0].db;
    return true;
}

/* Only what is described inside the snapshot can be relied on, and only there does lock_timeout apply. */
static bool take_snapshot(Reading *reading, const Relation *relation, const Options *options, GError **error)
{
    g_clear_pointer(&reading->shape, shape_free);
    g_clear_pointer(&reading->order, g_free);
    return relation->source->driver->begin_read(reading->dbs, &reading->count, &relation->table,
                                                !relation->query, options, error) &&
           select_rows(reading, relation, options, error);
}

Reading *reading_begin(const Relation *relation, const Options *options, bool in_shards, Cancel *cancel,
                       Notes *notes, GError **error)
{
    Source *source = relation->source;
    g_autoptr(Reading) reading = g_new0(Reading, 1);
    if (!borrow_leader(reading, source, cancel, notes, error) ||
        !take_snapshot(reading, relation, options, error))
        return NULL;
    if (!in_shards || !selection_is_plain_scan(&reading->selection))
        return g_steal_pointer(&reading);

    size_t shards = shards_for(reading->table->estimated_bytes, options);
    /* Connections can share a snapshot only from its start. */
    if (shards > 1) {
        if (!borrow_leader(reading, source, cancel, notes, error))
            return NULL;
        borrow_more(reading, options->shards == NO_COUNT ? MIN(shards, g_get_num_processors()) : shards,
                    cancel);
        if (!take_snapshot(reading, relation, options, error))
            return NULL;
    }
    if (selection_is_plain_scan(&reading->selection) &&
        !(reading->shards = source->driver->plan_shards(reading->dbs[0], &reading->selection, shards, error)))
        return NULL;
    return g_steal_pointer(&reading);
}
