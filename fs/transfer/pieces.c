/* Opens pieces and units as feeds. */
#include "copy/unseen_feed.h"
#include "transfer/plan.h"

Piece *unit_add_piece(Unit *unit, const Input *input, const Shard *shard)
{
    Piece *piece = g_new(Piece, 1);
    *piece = (Piece){unit, input, unit->pieces->len, shard != NULL, .drafts = shipments_new()};
    if (shard) {
        piece->shard = *shard;
        piece->shard.part = table_name_copy(&shard->part);
        piece->shard.column = piece->column = g_strdup(shard->column);
    }
    g_ptr_array_add(unit->pieces, piece);
    return piece;
}

void piece_free(Piece *piece)
{
    feed_free(piece->feed);
    table_name_clear(&piece->shard.part);
    g_free(piece->column);
    g_ptr_array_unref(piece->drafts);
    g_free(piece);
}

bool piece_is_drained(const Piece *piece)
{
    return piece->feed && !piece->input->path && !piece->feed->db;
}

static Feed *open_file(Worker *worker, const Piece *piece)
{
    Transfer *transfer = worker->transfer;
    const Input *input = piece->input;
    const Shard *lines = &piece->shard;
    FileFeedPlan plan = {NULL,
                         input->type,
                         input->options,
                         !mode_mirrors(transfer->options->mode),
                         .cancel = &transfer->cancel,
                         .notes = piece->is_cut && piece->number ? NULL : worker->notes};
    Feed *feed = stored_feed_new(transfer->origin_store, input->path, &input->info, plan);
    if (!piece->is_cut && input->options->limit == NO_COUNT)
        return feed;
    return sliced_feed_new(feed, lines->has_low ? (uint64_t)lines->low : 0,
                           lines->has_high ? (uint64_t)lines->high : UINT64_MAX, input->options->limit);
}

Feed *piece_feed(Worker *worker, Piece *piece, GError **error)
{
    Transfer *transfer = worker->transfer;
    const Input *input = piece->input;
    if (piece->feed)
        return piece->feed;
    if (input->path)
        return piece->feed = open_file(worker, piece);
    Reading *reading = reading_within(worker->reader.db, &input->relation, input->options, error);
    if (!reading)
        return NULL;
    reading->selection.floor = input->floor;
    piece->feed = table_feed_of(reading, piece->is_cut ? &piece->shard : NULL, input->options,
                                transfer->around->spools, &transfer->cancel, worker->notes);
    if (input->remembered)
        piece->feed = unseen_feed_new(piece->feed, input->remembered);
    return piece->feed;
}

Feed *unit_feed(Worker *worker, Unit *unit, GError **error)
{
    if (unit->pieces->len == 1)
        return piece_feed(worker, unit->pieces->pdata[0], error);
    if (unit->joined)
        return unit->joined;
    g_autoptr(GPtrArray) feeds = g_ptr_array_new();
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    for (guint i = 0; i < unit->pieces->len; i++) {
        Piece *piece = unit->pieces->pdata[i];
        if (!piece_feed(worker, piece, error))
            return NULL;
        g_ptr_array_add(feeds, piece->feed);
        g_ptr_array_add(labels, piece->input->label);
    }
    unit->piece_labels = g_steal_pointer(&labels);
    unit->joined = joined_feed_new(g_steal_pointer(&feeds), unit->piece_labels, NULL,
                                   unit_input(unit)->options, &worker->transfer->cancel, worker->notes);
    return unit->joined;
}

void piece_release(Piece *piece)
{
    if (!piece_is_drained(piece))
        g_clear_pointer(&piece->feed, feed_free);
}

void unit_release(Unit *unit)
{
    g_clear_pointer(&unit->joined, feed_free);
    g_clear_pointer(&unit->piece_labels, g_ptr_array_unref);
    for (guint i = 0; i < unit->pieces->len; i++)
        piece_release(unit->pieces->pdata[i]);
}
