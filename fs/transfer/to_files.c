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
    return store->driver->make_folder(store, folder, error);
}

static void discard_drafts(Store *store, GPtrArray *drafts)
{
    for (guint i = 0; i < drafts->len; i++)
        store->driver->discard(store, drafts->pdata[i]);
    g_ptr_array_set_size(drafts, 0);
}

static char *stem_of(const char *path)
{
    FileType type;
    size_t length;
    file_type_of(path, &type, &length);
    return g_strndup(path, length);
}

char *part_path(const char *path, size_t number)
{
    g_autofree char *stem = stem_of(path);
    return g_strdup_printf("%s-%05zu%s", stem, number, path + strlen(stem));
}

static bool draft_definition(Store *store, Unit *unit, GError **error)
{
    g_autofree char *text = ddl_print(unit->definition);
    g_autoptr(ByteSink) bytes = store->driver->write_draft(store, unit->path, &unit->definition_draft, error);
    return bytes && bytes->write(bytes, text, strlen(text), error) && bytes->finish(bytes, error);
}

static char *definition_path(const Unit *unit)
{
    g_autofree char *stem = stem_of(unit->path);
    return g_strconcat(stem, ".ddl", NULL);
}

/* Takes the path. */
static bool check_free(const Transfer *transfer, char *owned, bool may_replace, GError **error)
{
    g_autofree char *path = owned;
    Store *store = transfer->target_store;
    StoredInfo info;
    if (!location_admit(transfer->around, path, error) || !store->driver->stat(store, path, &info, error))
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
    for (size_t number = 1; number <= MAX(count, 1); number++)
        if (!check_free(transfer, part_path(unit->path, number), split || of_files, error))
            return false;
    return check_free(transfer, g_strdup(unit->path), !split || of_files, error) &&
           (!unit->definition_draft || check_free(transfer, definition_path(unit), true, error));
}

static bool publish_unit(Transfer *transfer, Unit *unit, GError **error)
{
    Store *store = transfer->target_store;
    size_t count = 0;
    for (guint i = 0; i < unit->pieces->len; i++)
        for (guint d = 0; d < piece_at(unit, i)->drafts->len; d++) {
            g_autofree char *path =
                is_split(transfer->options) ? part_path(unit->path, ++count) : g_strdup(unit->path);
            if (!store->driver->publish(store, piece_at(unit, i)->drafts->pdata[d], path, error))
                return false;
        }
    /* Further parts, from a larger export, would be read as this one's. */
    for (StoredInfo info = {STORED_FILE}; count && info.kind == STORED_FILE;) {
        g_autofree char *stale = part_path(unit->path, ++count);
        if (!store->driver->stat(store, stale, &info, error))
            return false;
        if (info.kind == STORED_FILE) {
            store->driver->discard(store, stale);
            transfer_log(transfer, unit->label, "removed %s, a part of an earlier export", stale);
        }
    }
    g_autofree char *ddl = definition_path(unit);
    return !unit->definition_draft || store->driver->publish(store, unit->definition_draft, ddl, error);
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
        tallies[done].state = "partial";
        observer->record(observer, tallies, done + 1);
    }
    for (size_t i = 0; i < done; i++) {
        unit_list_omissions(transfer, units[i]);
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

/* Writes a shard; or, given a unit's first piece where shards get no files of their own, the whole unit. */
static bool write_piece(Worker *worker, void *item, GError **error)
{
    Transfer *transfer = worker->transfer;
    Piece *piece = item;
    Unit *unit = piece->unit;
    bool whole = transfer->options->split != SPLIT_SHARD;
    Feed *feed = whole ? unit_feed(worker, unit, error) : piece_feed(worker, piece, error);
    Tally added;
    bool done = feed && write_drafts(worker, &(DraftJob){unit, unit->path, unit->type, piece->drafts, true},
                                     feed, &added, error);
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
    g_auto(GStrv) names = store->driver->list(store, folder, NULL);
    for (guint i = 0; i < transfer->units->len; i++)
        g_hash_table_add(written, definition_path(unit_at(transfer, i)));
    for (char **name = names; names && *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        if (g_str_has_suffix(path, ".ddl") && !g_hash_table_contains(written, path))
            transfer_log(transfer, path,
                         "is not from this run, and a restore of the folder would load its table too");
    }
}

bool transfer_to_files(Transfer *transfer, GError **error)
{
    Store *store = transfer->target_store;
    if (!transfer_begin(transfer, error) ||
        !crew_run(transfer, transfer->units->pdata, transfer->units->len, define, error))
        return false;
    if (transfer->options->dry_run) {
        print_plan(transfer, transfer->units);
        return true;
    }
    if (transfer->has_definitions)
        tell_of_strays(transfer);
    if (write_all(transfer, error))
        return true;
    for (guint i = 0; i < transfer->units->len; i++) {
        const Unit *unit = unit_at(transfer, i);
        if (unit->definition_draft)
            store->driver->discard(store, unit->definition_draft);
        for (guint p = 0; p < unit->pieces->len; p++)
            discard_drafts(store, piece_at(unit, p)->drafts);
    }
    return false;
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
    g_autoptr(GPtrArray) drafts = g_ptr_array_new_with_free_func(g_free);
    DraftJob job = {unit, path, .drafts = drafts};
    size_t stem;
    Tally added;
    file_type_of(path, &job.type, &stem);
    Feed *feed = unit_feed(worker, unit, error);
    bool done = feed && location_admit(transfer->around, path, error) && make_folder_of(store, path, error) &&
                write_drafts(worker, &job, feed, &added, error) &&
                store->driver->publish(store, drafts->pdata[0], path, error);
    unit_release(unit);
    if (!done)
        discard_drafts(store, drafts);
    return done;
}

bool keep_files(Transfer *transfer, GError **error)
{
    g_auto(Location) folder = {0};
    if (!location_parse(transfer->around, "keep_spool", transfer->options->keep_spool, &folder, error) ||
        !(transfer->target_store = location_open_store(*folder.files, &transfer->cancel, error)))
        return false;
    transfer->kept_folder = *folder.files;
    return crew_run(transfer, transfer->units->pdata, transfer->units->len, keep_file, error);
}
