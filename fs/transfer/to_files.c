/* A transfer into files. They are written as drafts, and get their names only when they are complete. */
#include "spoolfs/ddl.h"
#include "transfer/plan.h"

static Piece *piece_at(const Unit *unit, size_t number)
{
    return unit->pieces->pdata[number];
}

static bool make_folder_of(Store *store, const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return store_make_folder(store, folder, error);
}

static char *stem_of(const char *path)
{
    FileType type;
    size_t length;
    file_type_of(path, &type, &length);
    return g_strndup(path, length);
}

static char *definition_path(const Unit *unit)
{
    g_autofree char *stem = stem_of(unit->path);
    return g_strconcat(stem, ".ddl", NULL);
}

static bool draft_definition(Store *store, Unit *unit, GError **error)
{
    g_autofree char *text = ddl_print(unit->definition);
    g_autofree char *path = definition_path(unit);
    g_autoptr(ByteSink) bytes = store_write(store, path, unit->definition_draft, error);
    return bytes && bytes->write(bytes, text, strlen(text), error) && bytes->finish(bytes, error);
}

/* Takes the path. */
static bool check_free(const Transfer *transfer, char *owned, bool may_replace, GError **error)
{
    g_autofree char *path = owned;
    Store *store = transfer->target_store;
    StoredInfo info;
    if (!location_admit(transfer->around, path, error) || !store_stat(store, path, &info, error))
        return false;
    if (info.kind == STORED_FOLDER)
        return fail(error, EISDIR, "%s is a folder; remove it, or write elsewhere", path);
    return may_replace || info.kind == STORED_NOTHING ||
           fail(error, EEXIST,
                "%s would be taken for the same table, which this job splits otherwise; remove it, or write "
                "elsewhere",
                path);
}

/* Renames cannot be undone, so whatever would stop one is looked for before the first. */
static bool check_names(const Transfer *transfer, const Unit *unit, GError **error)
{
    bool split = is_split(transfer->options);
    bool of_files = unit_input(unit)->path != NULL;
    size_t count = 0;
    for (guint i = 0; i < unit->pieces->len; i++)
        count += piece_at(unit, i)->drafts->len;
    if (count > MAX_PARTS)
        return fail(error, ERROR_DATA, "that makes %zu files, over the limit of %d; make them larger", count,
                    MAX_PARTS);
    for (size_t number = 1; number <= MAX(count, 1) && !unit_input(unit)->verbatim; number++)
        if (!check_free(transfer, part_path(unit->path, number), split || of_files, error))
            return false;
    return check_free(transfer, g_strdup(unit->path), !split || of_files, error) &&
           (!unit->definition_draft->len || check_free(transfer, definition_path(unit), true, error));
}

static bool publish_unit(Transfer *transfer, Unit *unit, GError **error)
{
    Store *store = transfer->target_store;
    size_t count = 0;
    for (guint i = 0; i < unit->pieces->len; i++)
        for (guint d = 0; d < piece_at(unit, i)->drafts->len; d++) {
            g_autofree char *path =
                is_split(transfer->options) ? part_path(unit->path, ++count) : g_strdup(unit->path);
            if (!shipment_publish(piece_at(unit, i)->drafts->pdata[d], path, error))
                return false;
        }
    /* Further parts, from a larger export, would be read as this one's. */
    for (StoredInfo info = {STORED_FILE}; count && info.kind == STORED_FILE;) {
        g_autofree char *stale = part_path(unit->path, ++count);
        if (!store_stat(store, stale, &info, error) ||
            (info.kind == STORED_FILE && !store_remove(store, stale, error)))
            return false;
        if (info.kind == STORED_FILE)
            transfer_log(transfer, unit->label, "removed %s, a part of an earlier export", stale);
    }
    g_autofree char *ddl = definition_path(unit);
    return !unit->definition_draft->len || shipment_publish(unit->definition_draft->pdata[0], ddl, error);
}

static bool publish(Transfer *transfer, Unit **units, size_t count, GError **error)
{
    Observer *observer = transfer->observer;
    g_autofree Tally *tallies = g_new(Tally, count);
    for (size_t i = 0; i < count; i++) {
        if (!check_names(transfer, units[i], error))
            return false;
        tallies[i] = units[i]->tally;
        tallies[i].state = "committed";
    }
    HOLD(&transfer->committing);
    if (!cancel_check(&transfer->cancel, error) ||
        !observer->intend(
            observer, &(Intent){.is_last = count == transfer->units->len, .tallies = tallies, .count = count},
            error))
        return false;
    size_t done = 0;
    while (done < count && publish_unit(transfer, units[done], error))
        done++;
    observer->conclude(observer, done == count ? FATE_COMMITTED : FATE_ABORTED);
    if (done < count) {
        tallies[done].state = error_code(*error) == ERROR_OUTCOME_UNKNOWN ? "unknown" : "partial";
        observer->record(observer, tallies, done + 1);
    }
    for (size_t i = 0; i < done; i++) {
        unit_list_omissions(transfer, units[i]);
        if (unit_input(units[i])->verbatim)
            transfer_log(transfer, units[i]->label, "copied the bytes of %s", units[i]->origin);
        else
            transfer_log(transfer, units[i]->label, "wrote %" G_GUINT64_FORMAT " rows%s", tallies[i].loaded,
                         is_split(transfer->options) ? ", in parts numbered from -00001" : "");
    }
    return done == count;
}

/* Gives true once every piece of the unit has been added. */
static bool add_up(Transfer *transfer, Unit *unit, const Tally *added, size_t pieces)
{
    HOLD(&transfer->committing);
    unit->tally.read += added->read;
    unit->tally.loaded += added->loaded;
    unit->tally.rejected += added->rejected;
    unit->tally.has_checksum = added->has_checksum;
    unit->tally.checksum += added->checksum;
    return (unit->pieces_written += pieces) == unit->pieces->len;
}

static bool write_rows(Worker *worker, Piece *piece, bool whole, Tally *added, GError **error)
{
    Unit *unit = piece->unit;
    Feed *feed = whole ? unit_feed(worker, unit, error) : piece_feed(worker, piece, error);
    DraftJob job = {unit,          unit->path,
                    unit->type,    is_split(worker->transfer->options) ? piece->number + 1 : 0,
                    piece->drafts, true};
    return feed && write_drafts(worker, &job, feed, added, error);
}

/* Writes a shard; or, given a unit's first piece where shards get no files of their own, the whole unit. */
static bool write_piece(Worker *worker, void *item, GError **error)
{
    Transfer *transfer = worker->transfer;
    Piece *piece = item;
    Unit *unit = piece->unit;
    bool whole = transfer->options->split != SPLIT_SHARD;
    Tally added = {0};
    bool done = unit_input(unit)->verbatim ? copy_verbatim(transfer, unit, piece->drafts, error)
                                           : write_rows(worker, piece, whole, &added, error);
    if (whole)
        unit_release(unit);
    piece_release(piece);
    worker_report(worker, unit->label);
    if (done && add_up(transfer, unit, &added, whole ? unit->pieces->len : 1))
        done = write_check_counts(transfer->options, 0, unit->tally.loaded, unit->tally.rejected, error) &&
               (transfer->options->commit == COMMIT_JOB || publish(transfer, &unit, 1, error));
    if (!done)
        g_prefix_error(error, "%s to %s: ", unit->origin, unit->label);
    return done;
}

static bool prepare(Transfer *transfer, Unit *unit, GPtrArray *pieces, GError **error)
{
    const Options *options = transfer->options;
    if (!check_names(transfer, unit, error) || !make_folder_of(transfer->target_store, unit->path, error) ||
        (unit->definition && !draft_definition(transfer->target_store, unit, error)) ||
        (options->split == SPLIT_SHARD &&
         !unit_cut_by_driver(transfer->workers, unit, shards_for(unit_input(unit)->estimated_bytes, options),
                             error)))
        return false;
    for (guint i = 0; i < (options->split == SPLIT_SHARD ? unit->pieces->len : 1); i++)
        g_ptr_array_add(pieces, piece_at(unit, i));
    return true;
}

static bool write_all(Transfer *transfer, GError **error)
{
    g_autoptr(GPtrArray) pieces = g_ptr_array_new();
    for (guint i = 0; i < transfer->units->len; i++)
        if (!prepare(transfer, unit_at(transfer, i), pieces, error))
            return false;
    return crew_run(transfer, pieces->pdata, pieces->len, write_piece, error) &&
           (transfer->options->commit != COMMIT_JOB ||
            publish(transfer, (Unit **)transfer->units->pdata, transfer->units->len, error));
}

static bool define(Worker *worker, void *unit, GError **error)
{
    return unit_define(worker, unit, error);
}

/* A table that was dropped since an earlier backup would come back with a restore. */
static void tell_of_strays(const Transfer *transfer)
{
    Store *store = transfer->target_store;
    g_autofree char *folder = g_path_get_dirname(unit_at(transfer, 0)->path);
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) names = store_list(store, folder, NULL);
    for (guint i = 0; i < transfer->units->len; i++)
        g_hash_table_add(written, definition_path(unit_at(transfer, i)));
    for (char **name = names; names && *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        if (g_str_has_suffix(path, ".ddl") && !g_hash_table_contains(written, path))
            transfer_log(transfer, path,
                         "is not from this run, and a restore of the folder would load its table too");
    }
}

/* A copy of bytes removes nothing, but a further part from an earlier copy would be loaded with these. */
static void tell_of_further_parts(const Transfer *transfer)
{
    g_autoptr(GHashTable) written = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < transfer->units->len; i++)
        g_hash_table_add(written, unit_at(transfer, i)->path);
    for (guint i = 0; i < transfer->units->len; i++) {
        const char *path = unit_at(transfer, i)->path;
        FileType type;
        size_t length;
        g_autofree char *stem = file_type_of(path, &type, &length) ? g_strndup(path, length) : NULL;
        uint64_t number = stem ? part_number(stem) : 0;
        g_autofree char *whole =
            number ? g_strdup_printf("%.*s%s", (int)(strrchr(stem, '-') - stem), stem, path + length) : NULL;
        g_autofree char *next = whole ? part_path(whole, number + 1) : NULL;
        StoredInfo info;
        if (next && !g_hash_table_contains(written, next) &&
            store_stat(transfer->target_store, next, &info, NULL) && info.kind == STORED_FILE)
            transfer_log(transfer, next,
                         "is not from this run, and would be loaded as a further part; remove it");
    }
}

bool transfer_to_files(Transfer *transfer, GError **error)
{
    if (!transfer_begin(transfer, error) ||
        (!transfer->dealer &&
         !crew_run(transfer, transfer->units->pdata, transfer->units->len, define, error)))
        return false;
    if (transfer->options->dry_run) {
        print_plan(transfer, transfer->units);
        return true;
    }
    if (transfer->has_definitions && !transfer->copies_bytes && !transfer->share)
        tell_of_strays(transfer);
    if (transfer->copies_bytes && !transfer->share)
        tell_of_further_parts(transfer);
    return transfer->dealer ? deal_files(transfer, error) : write_all(transfer, error);
}

static bool keep_file(Worker *worker, void *item, GError **error)
{
    const Transfer *transfer = worker->transfer;
    Store *store = transfer->target_store;
    Unit *unit = item;
    if (unit->skipped || unit_input(unit)->path)
        return true;
    const TableName *name = &unit->target.table;
    g_autofree char *path =
        file_path_for(transfer->kept_folder, name->schema, name->name, transfer->options->format);
    g_autoptr(GPtrArray) drafts = shipments_new();
    DraftJob job = {unit, path, .drafts = drafts};
    size_t stem;
    Tally added;
    file_type_of(path, &job.type, &stem);
    Feed *feed = unit_feed(worker, unit, error);
    bool done = feed && location_admit(transfer->around, path, error) && make_folder_of(store, path, error) &&
                write_drafts(worker, &job, feed, &added, error) &&
                shipment_publish(drafts->pdata[0], path, error);
    unit_release(unit);
    return done;
}

bool keep_files(Transfer *transfer, GError **error)
{
    g_auto(Location) folder = {0};
    if (!location_parse(transfer->around, "keep_spool", transfer->options->keep_spool, &folder, error) ||
        !(transfer->target_store = location_open_store(transfer, *folder.files, error)))
        return false;
    transfer->kept_folder = *folder.files;
    return crew_run(transfer, transfer->units->pdata, transfer->units->len, keep_file, error);
}
