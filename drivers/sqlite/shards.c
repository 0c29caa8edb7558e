/* Cutting a table into ranges of the integer by which it is kept.
 *
 * Keys may lie in clusters that are far apart, so equal parts of [min, max] would not do. The widest stretch
 * is halved again and again, and each half shrinks to the keys that it has. That leaves the gaps out. */
#include "driver.h"

enum { LEAST_STRETCHES = 64, STRETCHES_PER_SHARD = 8 };

/* From one key that the table has to another. */
typedef struct {
    int64_t first, last;
} Stretch;

void sqlite_scan_order_clear(ScanOrder *scan)
{
    g_free(scan->order);
    g_free(scan->key);
}

static bool find_key_order(Connection *db, const Table *table, ScanOrder *scan, GError **error)
{
    g_autoptr(Answer) key =
        sqlite_query(db, error,
                     "SELECT x.name, x.coll, x.\"desc\" FROM pragma_index_list(%Q, 'main') l, "
                     "pragma_index_xinfo(l.name, 'main') x "
                     "WHERE l.origin = 'pk' AND x.key ORDER BY x.seqno",
                     table->name.name);
    if (!key || !key->count)
        return key != NULL;

    /* A key that starts descending is read backwards, so that shards always ascend. */
    GString *order = g_string_new(NULL);
    for (size_t i = 0; i < key->count; i++)
        sql_append(order, "%s%N COLLATE %N%s", i ? ", " : "", answer_text(key, i, 0), answer_text(key, i, 1),
                   answer_integer(key, i, 2) != answer_integer(key, 0, 2) ? " DESC" : "");
    scan->order = g_string_free(order, false);

    const Column *first = shape_find(table->shape, answer_text(key, 0, 0));
    if (first && first->type.kind == TYPE_INTEGER)
        scan->key = sql_format("%N COLLATE %N", first->name, answer_text(key, 0, 1));
    return true;
}

bool sqlite_find_scan_order(Connection *db, const Table *table, ScanOrder *scan, GError **error)
{
    Layout layout;
    if (!sqlite_find_layout(db, &table->name, &layout, error))
        return false;
    if (layout.without_rowid && !layout.virtual)
        return find_key_order(db, table, scan, error);
    const char *rowid = layout.view || layout.virtual ? NULL : sqlite_rowid_name(table->shape);
    if (rowid) {
        scan->order = sql_format("%N", rowid);
        scan->key = g_strdup(scan->order);
    }
    return true;
}

/* Finds the least and the greatest integer key between ?1 and ?2. */
static sqlite3_stmt *prepare_probe(Connection *db, const Table *table, const char *key, GError **error)
{
    g_autofree char *within =
        sql_format("SELECT %s FROM %T WHERE %s BETWEEN ?1 AND ?2 AND typeof(%s) = 'integer' ORDER BY %s", key,
                   &table->name, key, key, key);
    return sqlite_prepare(db, error, "SELECT (%s LIMIT 1), (%s DESC LIMIT 1)", within, within);
}

/* A stretch without keys becomes [0, 0]. */
static bool shrink(Connection *db, sqlite3_stmt *probe, Stretch *stretch, GError **error)
{
    sqlite3_reset(probe);
    sqlite3_bind_int64(probe, 1, stretch->first);
    sqlite3_bind_int64(probe, 2, stretch->last);
    if (sqlite3_step(probe) != SQLITE_ROW)
        return sqlite_fail(db, error);
    *stretch = (Stretch){sqlite3_column_int64(probe, 0), sqlite3_column_int64(probe, 1)};
    return true;
}

static uint64_t width_of(const Stretch *stretch)
{
    return (uint64_t)stretch->last - (uint64_t)stretch->first;
}

static GArray *find_stretches(Connection *db, sqlite3_stmt *probe, size_t wanted, GError **error)
{
    Stretch all = {INT64_MIN, INT64_MAX};
    if (!shrink(db, probe, &all, error))
        return NULL;
    g_autoptr(GArray) stretches = g_array_new(false, false, sizeof(Stretch));
    g_array_append_val(stretches, all);
    while (stretches->len < wanted) {
        Stretch *found = &g_array_index(stretches, Stretch, 0);
        guint widest = 0;
        for (guint i = 1; i < stretches->len; i++)
            if (width_of(&found[i]) > width_of(&found[widest]))
                widest = i;
        Stretch *lower = &found[widest];
        if (!width_of(lower))
            break;
        int64_t middle = lower->first + (int64_t)(width_of(lower) / 2);
        Stretch upper = {middle + 1, lower->last};
        lower->last = middle;
        if (!shrink(db, probe, lower, error) || !shrink(db, probe, &upper, error))
            return NULL;
        g_array_insert_val(stretches, widest + 1, upper);
    }
    return g_steal_pointer(&stretches);
}

/* Cuts the last shard in two wherever the stretches so far make up another share. */
static void cut_shards(GArray *shards, const GArray *stretches, size_t wanted)
{
    double total = 0, passed = 0;
    for (guint i = 0; i < stretches->len; i++)
        total += (double)width_of(&g_array_index(stretches, Stretch, i)) + 1;
    for (guint i = 0; i < stretches->len && shards->len < wanted; i++) {
        const Stretch *stretch = &g_array_index(stretches, Stretch, i);
        double keys = (double)width_of(stretch) + 1;
        if (i && passed + keys / 2 >= total * shards->len / (double)wanted) {
            Shard *last = &g_array_index(shards, Shard, shards->len - 1);
            last->has_high = true;
            last->high = stretch->first;
            Shard next = {.has_low = true, .low = stretch->first};
            g_array_append_val(shards, next);
        }
        passed += keys;
    }
}

GArray *sqlite_plan_shards(Connection *db, const Selection *selection, size_t wanted, GError **error)
{
    g_auto(ScanOrder) scan = {0};
    if (wanted > 1 && selection_is_plain_scan(selection) &&
        !sqlite_find_scan_order(db, selection->table, &scan, error))
        return NULL;
    g_autoptr(GArray) shards = g_array_set_size(shards_new(), 1);
    if (!scan.key)
        return g_steal_pointer(&shards);

    g_autoptr(sqlite3_stmt) probe = prepare_probe(db, selection->table, scan.key, error);
    g_autoptr(GArray) stretches =
        probe ? find_stretches(db, probe, MAX(LEAST_STRETCHES, wanted * STRETCHES_PER_SHARD), error) : NULL;
    if (!stretches)
        return NULL;
    cut_shards(shards, stretches, wanted);
    return g_steal_pointer(&shards);
}
