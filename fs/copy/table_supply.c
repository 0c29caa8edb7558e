#include "copy/reading.h"
#include "copy/supply.h"

G_STATIC_ASSERT((int)READING_MAX_CONNECTIONS <= (int)SUPPLY_MAX_WORKERS);

typedef struct {
    Supply supply;
    Reading *reading;
} TableSupply;

static bool pump_shard(Supply *supply, size_t worker, size_t piece, Pump *pump, GError **error)
{
    const Reading *reading = ((TableSupply *)supply)->reading;
    Connection *db = reading->dbs[worker];
    /* A partitioned table may have no partitions. */
    if (reading->shards && !reading->shards->len)
        return true;
    const Shard *shard = reading->shards ? &g_array_index(reading->shards, Shard, piece) : NULL;
    g_autoptr(RowSource) rows = pump->source = db->driver->read(db, &reading->selection, shard, error);
    return rows && pump_run(pump, error);
}

static void free_supply(Supply *supply)
{
    reading_free(((TableSupply *)supply)->reading);
    g_free(supply);
}

Supply *table_supply_new(const Relation *relation, const Options *options, Cancel *cancel, Notes *notes,
                         GError **error)
{
    Reading *reading = reading_begin(relation, options, true, cancel, notes, error);
    if (!reading)
        return NULL;
    TableSupply self = {{reading->shape, reading->shards ? MAX(reading->shards->len, 1) : 1, reading->count,
                         false, pump_shard, free_supply},
                        reading};
    return g_memdup2(&self, sizeof self);
}
