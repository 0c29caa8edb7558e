/* Opens pieces and units as feeds. */
#include "copy/unseen_feed.h"
#include "transfer/increment.h"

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
    feed_free(piece->stepped);
    feed_free(piece->feed);
    program_free(piece->program);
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

/* A cursor's mark and a journal's keys speak of the source's whole rows, and inputs that are merged must stay
 * alike. */
static Abilities abilities_of(const Piece *piece, const Selection *selection)
{
    if (piece->unit->increment || piece->unit->inputs->len > 1)
        return 0;
    bool is_whole =
        !piece->is_cut && selection->limit == NO_COUNT && !selection->offset && !selection->order_count;
    bool has_one_order =
        !piece->is_cut && selection_is_plain_scan(selection) && selection->table->kind == TABLE_PLAIN;
    /* Otherwise fewer columns may mean another index, and so another order. */
    return (selection_is_stretch(selection) ? CAN_KEEP : 0U) | (is_whole ? CAN_FIND : 0U) |
           (has_one_order ? CAN_SLICE : 0U);
}

static Feed *open_relation(Worker *worker, Piece *piece, GError **error)
{
    Transfer *transfer = worker->transfer;
    const Input *input = piece->input;
    g_autoptr(Reading) reading = reading_within(worker->reader.db, &input->relation, input->options, error);
    if (!reading)
        return NULL;
    reading->selection.floor = input->floor;
    Abilities abilities = transfer->recipe ? abilities_of(piece, &reading->selection) : 0;
    if (abilities && !(piece->program = program_plan(transfer->recipe, reading->shape, abilities, error)))
        return NULL;
    if (abilities)
        reading_narrow(reading, program_narrowing(piece->program));
    Feed *feed = table_feed_of(g_steal_pointer(&reading), piece->is_cut ? &piece->shard : NULL,
                               input->options, transfer->around->spools, &transfer->cancel, worker->notes);
    return input->remembered ? unseen_feed_new(feed, input->remembered) : feed;
}

static Feed *open_range(const Transfer *transfer, Piece *piece, GError **error)
{
    g_autoptr(Shape) shape = range_shape_new();
    piece->program = program_plan(transfer->recipe, shape, CAN_FIND | CAN_SLICE, error);
    return piece->program ? range_feed_new(piece->input->range, program_narrowing(piece->program)) : NULL;
}

Feed *piece_source(Worker *worker, Piece *piece, GError **error)
{
    if (!piece->feed)
        piece->feed = piece->input->path       ? open_file(worker, piece)
                      : piece->input->is_range ? open_range(worker->transfer, piece, error)
                                               : open_relation(worker, piece, error);
    return piece->feed;
}

static bool check_journal_key(const Unit *unit, const Feed *feed, GError **error)
{
    char **key = unit->increment ? unit->increment->backlog.key : NULL;
    return !key ||
           (feed->shape->key &&
            g_strv_equal((const char *const *)key, (const char *const *)feed->shape->key)) ||
           fail(error, ERROR_DATA,
                "a journal knows rows by their primary key, so no step may change, rename or drop that, and "
                "columns= must be a keep step");
}

/* A step that stops early leaves a connection unusable, and the job's other tables need it. */
static Feed *add_steps(Worker *worker, Feed *source, const Piece *piece, GError **error)
{
    const Transfer *transfer = worker->transfer;
    if (source->db && transfer->units->len > 1 && recipe_find(transfer->recipe, STEP_BY_POSITION) &&
        !source->drain(source, error))
        return NULL;
    SteppedPlan plan = {source,
                        transfer->recipe,
                        piece->program,
                        transfer->origin ? transfer->origin->driver->name : NULL,
                        (uint64_t)g_str_hash(piece->unit->label) << 32 | piece->number,
                        piece->is_cut && !piece->input->path,
                        worker->notes};
    g_autoptr(Feed) feed = stepped_feed_new(&plan, error);
    return feed && check_journal_key(piece->unit, feed, error) ? g_steal_pointer(&feed) : NULL;
}

Feed *piece_feed(Worker *worker, Piece *piece, GError **error)
{
    Feed *source = piece_source(worker, piece, error);
    if (!source || !worker->transfer->recipe)
        return source;
    return piece->stepped ? piece->stepped : (piece->stepped = add_steps(worker, source, piece, error));
}

static Feed *join_pieces(Worker *worker, Unit *unit, GError **error)
{
    g_autoptr(GPtrArray) feeds = g_ptr_array_new();
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    for (guint i = 0; i < unit->pieces->len; i++) {
        Piece *piece = unit->pieces->pdata[i];
        if (!piece_source(worker, piece, error))
            return NULL;
        g_ptr_array_add(feeds, piece->feed);
        g_ptr_array_add(labels, piece->input->label);
    }
    unit->piece_labels = g_steal_pointer(&labels);
    return joined_feed_new(g_steal_pointer(&feeds), unit->piece_labels, NULL, unit_input(unit)->options,
                           &worker->transfer->cancel, worker->notes);
}

Feed *unit_feed(Worker *worker, Unit *unit, GError **error)
{
    Piece *first = unit->pieces->pdata[0];
    if (unit->pieces->len == 1)
        return piece_feed(worker, first, error);
    if (!unit->joined)
        unit->joined = join_pieces(worker, unit, error);
    if (!unit->joined || !worker->transfer->recipe)
        return unit->joined;
    return unit->stepped ? unit->stepped : (unit->stepped = add_steps(worker, unit->joined, first, error));
}

void piece_release(Piece *piece)
{
    g_clear_pointer(&piece->stepped, feed_free);
    if (piece_is_drained(piece))
        return;
    g_clear_pointer(&piece->feed, feed_free);
    g_clear_pointer(&piece->program, program_free);
}

void unit_release(Unit *unit)
{
    g_clear_pointer(&unit->stepped, feed_free);
    g_clear_pointer(&unit->joined, feed_free);
    g_clear_pointer(&unit->piece_labels, g_ptr_array_unref);
    for (guint i = 0; i < unit->pieces->len; i++)
        piece_release(unit->pieces->pdata[i]);
}
