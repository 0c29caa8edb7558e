/* A share is a part of a job that another process does. That process plans the job as a resumed run would,
 * joins its snapshot, and passes over all units but its own. */
#include "core/message.h"
#include "transfer/plan.h"

enum {
    LABEL = 1,
    DEAL,
    NUMBER,
    SNAPSHOT,
    PIECE,
    IS_CUT,
    RESUMES,
    PART_SCHEMA,
    PART_NAME,
    HAS_LOW,
    HAS_HIGH,
    LOW,
    HIGH,
    COLUMN,
    BATCH,
    FIRST_UNIT /* each has its label, and then its signature */
};

char *share_spell(const Transfer *transfer, const char *deal, size_t number, Unit *const *units, size_t count,
                  const Piece *piece)
{
    const Piece *cut = piece ? piece : &(Piece){0};
    const Shard *shard = &cut->shard;
    g_autofree char *label = piece ? g_strdup_printf("%s, shard %zu", units[0]->label, piece->number + 1)
                                   : g_strdup(units[0]->label);
    GString *line = g_string_new("share");
    message_add(line, "ttitiii", label, deal, (int64_t)number, transfer->snapshot,
                piece ? (int64_t)piece->number : NO_COUNT, (int64_t)cut->is_cut,
                (int64_t)units[0]->pieces_resume);
    message_add(line, "ttiiiiti", shard->part.schema, shard->part.name, (int64_t)shard->has_low,
                (int64_t)shard->has_high, shard->low, shard->high, shard->column, transfer->keys->batch_id);
    for (size_t i = 0; i < count; i++)
        message_add(line, "tt", units[i]->label, units[i]->signature);
    return g_string_free(line, false);
}

char *share_label(const char *share)
{
    g_autoptr(Message) fields = message_parse(share, strlen(share));
    return g_strdup(message_text(fields, LABEL));
}

int64_t share_batch(const char *share)
{
    g_autoptr(Message) fields = message_parse(share, strlen(share));
    return message_integer(fields, BATCH);
}

/* NULL if the unit is not of this share. */
static const char *find_signature(const Message *fields, const Unit *unit)
{
    for (size_t i = FIRST_UNIT; i < fields->count; i += 2)
        if (g_strcmp0(message_text(fields, i), unit->label) == 0)
            return message_text(fields, i + 1);
    return NULL;
}

static Piece *keep_piece(const Message *fields, Unit *unit, GError **error)
{
    size_t number = (size_t)message_integer(fields, PIECE);
    bool is_cut = message_integer(fields, IS_CUT);
    Shard shard = {{(char *)message_text(fields, PART_SCHEMA), (char *)message_text(fields, PART_NAME)},
                   message_integer(fields, HAS_LOW),
                   message_integer(fields, HAS_HIGH),
                   message_integer(fields, LOW),
                   message_integer(fields, HIGH),
                   message_text(fields, COLUMN)};
    if (!is_cut && number >= unit->inputs->len)
        return fail_null(error, ESTALE,
                         "fewer files are here than where the job was planned; every host must see the same");
    g_ptr_array_set_size(unit->pieces, 0);
    Piece *piece = unit_add_piece(unit, unit->inputs->pdata[is_cut ? 0 : number], is_cut ? &shard : NULL);
    piece->number = number;
    unit->pieces_resume = message_integer(fields, RESUMES);
    return piece;
}

bool share_take(Transfer *transfer, const char *text, GError **error)
{
    g_autoptr(Message) fields = message_parse(text, strlen(text));
    Share *share = transfer->share = g_new(Share, 1);
    *share = (Share){g_strdup(message_text(fields, DEAL)), (size_t)message_integer(fields, NUMBER)};
    transfer->snapshot = g_strdup(message_text(fields, SNAPSHOT));
    transfer->options->resume = true;
    transfer->options->workers = 1;
    size_t found = FIRST_UNIT;
    for (guint i = transfer->units->len; i-- > 0;) {
        Unit *unit = unit_at(transfer, i);
        const char *planned = find_signature(fields, unit);
        g_autofree char *signature = planned ? unit_sign(transfer, unit) : NULL;
        if (g_strcmp0(planned, signature) != 0)
            return fail(error, ESTALE,
                        "%s is not the same here as where the job was planned; every host must see the same "
                        "files, and give its sources the same keys",
                        unit->origin);
        unit->skipped = unit->is_elsewhere = !planned;
        found += planned ? 2 : 0;
        if (!unit->skipped && message_integer(fields, PIECE) != NO_COUNT &&
            !(share->piece = keep_piece(fields, unit, error)))
            return false;
        /* A table's foreign keys need to know of the other tables. A file needs nothing. */
        if (unit->skipped && unit->path)
            g_ptr_array_remove_index(transfer->units, i);
    }
    return found == fields->count ||
           fail(error, ESTALE,
                "its input is not here; every host must have the same sources, and see the same files");
}

void share_free(Share *share)
{
    if (share)
        g_free(share->deal);
    g_free(share);
}

bool snapshot_export(Transfer *transfer, GError **error)
{
    Connection *db = transfer->workers[0].reader.db;
    if (!db)
        return true;
    if (!db->driver->export_snapshot)
        return fail(error, ERROR_DATA,
                    "%s cannot share one snapshot among processes; run the job on one host",
                    transfer->origin->name);
    return db->driver->export_snapshot(db, &transfer->snapshot, error);
}

bool deal_files(Transfer *transfer, GError **error)
{
    Observer *observer = transfer->observer;
    guint count = transfer->units->len;
    g_auto(GStrv) shares = g_new0(char *, count + 1);
    g_autofree Tally *tallies = g_new(Tally, count);
    g_autofree Tally *done = g_new0(Tally, count);
    if (!snapshot_export(transfer, error))
        return false;
    for (guint i = 0; i < count; i++) {
        shares[i] = share_spell(transfer, NULL, i, (Unit **)&transfer->units->pdata[i], 1, NULL);
        tallies[i] = unit_at(transfer, i)->tally;
    }
    if (!observer->intend(observer, &(Intent){.tallies = tallies, .count = count}, error))
        return false;
    bool dealt = transfer->dealer->deal(transfer->dealer, shares, done, &transfer->cancel, error);
    observer->conclude(observer, FATE_ABORTED);
    for (guint i = 0; i < count; i++)
        if (done[i].state)
            tallies[i] = tally_add(tallies[i], &done[i]);
    observer->record(observer, tallies, count);
    return dealt;
}
