/* What a mount does with a pipe: exports it, describes it, and tries it. */
#include "transfer/origin.h"

enum { SAMPLE_ROWS = 1000 };

typedef struct {
    Observer observer;
    RejectSink *rejects; /* these are optional */
    Notes *notes;
} Listener;

static void note(Observer *observer, G_GNUC_UNUSED const char *subject, const char *text)
{
    notes_add(((Listener *)observer)->notes, "%s", text);
}

static void note_left_out(Observer *observer, const char *what)
{
    notes_add(((Listener *)observer)->notes, "left out: %s", what);
}

static void pass_reject(Observer *observer, G_GNUC_UNUSED const char *subject, const Reject *reject)
{
    RejectSink *rejects = ((Listener *)observer)->rejects;
    if (rejects)
        rejects->add(rejects, reject);
}

static Listener listener_for(RejectSink *rejects, Notes *notes)
{
    return (Listener){{note, note_left_out, pass_reject}, rejects, notes};
}

typedef struct {
    Supply supply;
    Listener listener;
    Origin *origin;
    Shape *shape;
    Mapping mapping; /* of one that is not cut */
    Table *table;
} PipeSupply;

static bool pump_whole(Supply *supply, G_GNUC_UNUSED size_t worker, G_GNUC_UNUSED size_t piece, Pump *pump,
                       GError **error)
{
    PipeSupply *self = (PipeSupply *)supply;
    pump->source = self->mapping.rows;
    pump->steps[0] = self->mapping.conform;
    pump->max_errors = unit_input(self->origin->unit)->options->max_errors;
    pump->rejects = self->listener.rejects;
    if (!pump_run(pump, error))
        return false;
    if (pump->rejected)
        notes_add(self->listener.notes,
                  "%" G_GUINT64_FORMAT " bad rows were set aside in .jobs/rejects.jsonl", pump->rejected);
    return true;
}

static bool pump_shard(Supply *supply, size_t worker, size_t number, Pump *pump, GError **error)
{
    Origin *origin = ((PipeSupply *)supply)->origin;
    Piece *piece = origin->unit->pieces->pdata[number];
    Feed *feed = piece_feed(&origin->transfer.workers[worker], piece, error);
    pump->source = feed ? feed->open(feed, NULL, error) : NULL;
    bool done = pump->source && pump_run(pump, error);
    row_source_free(pump->source);
    piece_release(piece);
    return done;
}

static void free_supply(Supply *supply)
{
    PipeSupply *self = (PipeSupply *)supply;
    mapping_clear(&self->mapping);
    table_free(self->table);
    shape_free(self->shape);
    for (size_t i = 0; self->origin && i < self->origin->transfer.worker_count; i++)
        worker_report(&self->origin->transfer.workers[i], "");
    origin_free(self->origin);
    g_free(self);
}

static bool open_supply(PipeSupply *self, FileType type, GError **error)
{
    Transfer *transfer = &self->origin->transfer;
    Unit *unit = self->origin->unit;
    Piece *first = unit->pieces->pdata[0];
    Feed *feed = first->is_cut ? piece_feed(transfer->workers, first, error)
                               : unit_feed(transfer->workers, unit, error);
    if (feed && first->is_cut) {
        self->shape = shape_copy(feed->shape);
        self->supply = (Supply){self->shape, unit->pieces->len, transfer->worker_count, false, pump_shard};
        piece_release(first);
        return true;
    }
    if (!feed || !feed_open_for_file(transfer->workers, unit_input(unit), feed, type, &self->mapping,
                                     &self->table, error))
        return false;
    self->supply = (Supply){self->mapping.shape ? self->mapping.shape : self->mapping.rows->shape, 1, 1,
                            !transfer->origin, pump_whole};
    return true;
}

Supply *pipe_supply_new(const Surroundings *around, const Options *keys, FileType type, RejectSink *rejects,
                        Cancel *cancel, Notes *notes, GError **error)
{
    PipeSupply *self = g_new(PipeSupply, 1);
    *self = (PipeSupply){.listener = listener_for(rejects, notes)};
    self->origin = origin_open(
        around, keys, (OriginTerms){&self->listener.observer, cancel, NO_COUNT, NO_COUNT, true}, error);
    if (!self->origin || !open_supply(self, type, error)) {
        free_supply(&self->supply);
        return NULL;
    }
    self->supply.free = free_supply;
    return &self->supply;
}

char *pipe_describe(const Surroundings *around, const Options *keys, Cancel *cancel, GError **error)
{
    Listener listener = listener_for(NULL, NULL);
    g_autoptr(Origin) origin =
        origin_open(around, keys, (OriginTerms){&listener.observer, cancel, NO_COUNT, 0}, error);
    Feed *feed = origin ? unit_feed(origin->transfer.workers, origin->unit, error) : NULL;
    g_autoptr(RowSource) rows = feed && !feed->shape ? feed->open(feed, NULL, error) : NULL;
    if (!feed || (!feed->shape && !rows))
        return NULL;
    g_autofree char *rest = program_describe(stepped_feed_program(feed));
    return g_strdup_printf("from: %s\n%s", origin->transfer.keys->from, rest);
}

Table *pipe_define(const Surroundings *around, const Options *keys, Cancel *cancel)
{
    Listener listener = listener_for(NULL, NULL);
    g_autoptr(Origin) origin =
        origin_open(around, keys, (OriginTerms){&listener.observer, cancel, NO_COUNT, 0}, NULL);
    Feed *feed = origin ? unit_feed(origin->transfer.workers, origin->unit, NULL) : NULL;
    return feed && feed->shape ? stepped_feed_define(feed) : NULL;
}

bool pipe_try(const Surroundings *around, const Options *keys, Cancel *cancel, GError **error)
{
    Listener listener = listener_for(NULL, NULL);
    g_autoptr(Origin) origin =
        origin_open(around, keys, (OriginTerms){&listener.observer, cancel, SAMPLE_ROWS, SAMPLE_ROWS}, error);
    Feed *feed = origin ? unit_feed(origin->transfer.workers, origin->unit, error) : NULL;
    g_autoptr(RowSource) rows = feed ? feed->open(feed, NULL, error) : NULL;
    return rows &&
           pump_run(&(Pump){rows, .cancel = cancel, unit_input(origin->unit)->options->max_errors}, error);
}
