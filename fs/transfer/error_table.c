/* errors_to: a unit's rejects wait in a spool while its rows load, and then go into the error table in the
 * same transaction. */
#include "copy/batch_spool.h"
#include "transfer/increment.h"

const char *const ERROR_COLUMN_NAMES[ERRORS_COLUMNS] = {"run",    "rule",     "reason", "row",
                                                        "target", "spelling", "kinds"};

static bool parse_name(const Transfer *transfer, const char *text, TableName *name)
{
    g_auto(Location) place = {0};
    if (!strchr(text, '/')) {
        if (!strchr(text, '.'))
            *name = (TableName){g_strdup(unit_at(transfer, 0)->target.table.schema), g_strdup(text)};
        return *text && (name->name || journal_folder_parse(text, name));
    }
    if (!location_parse(transfer->around, "errors_to", text, &place, NULL) ||
        place.source != transfer->target || place.path->count != 3)
        return false;
    char **parts = place.path->parts;
    FileType type;
    size_t stem;
    *name =
        (TableName){name_decode(parts[1], strlen(parts[1])),
                    name_decode(parts[2], file_type_of(parts[2], &type, &stem) ? stem : strlen(parts[2]))};
    return name->schema && name->name;
}

bool error_table_name(Transfer *transfer, GError **error)
{
    const char *text = transfer->options->errors_to;
    if (text && !parse_name(transfer, text, &transfer->error_table))
        return fail(error, ERROR_DATA, "errors_to: write TABLE, SCHEMA.TABLE or %s/SCHEMA/TABLE",
                    transfer->target->name);
    for (guint i = 0; text && i < transfer->units->len; i++)
        if (table_name_equal(&unit_at(transfer, i)->target.table, &transfer->error_table))
            return fail(error, ERROR_DATA,
                        "errors_to: the job loads that table; name another, or exclude= it");
    return true;
}

/* A table of the user's own may lack the columns that only recycling needs. */
static bool check_columns(const Table *table, bool recycles, GError **error)
{
    for (size_t i = 0; i < (recycles ? ERRORS_COLUMNS : ERRORS_TARGET); i++)
        if (!shape_find(table->shape, ERROR_COLUMN_NAMES[i]))
            return fail(error, ERROR_DATA,
                        "table \"%s\" has no text column \"%s\"; add it, or name a new table",
                        table->name.name, ERROR_COLUMN_NAMES[i]);
    return true;
}

bool error_table_prepare(const Transfer *transfer, Connection *db, GError **error)
{
    const TableName *name = &transfer->error_table;
    g_autoptr(Table) table = NULL;
    if (!name->name)
        return true;
    g_autoptr(Table) definition = table_new(name->schema, name->name);
    for (size_t i = 0; i < ERRORS_COLUMNS; i++)
        shape_add(definition->shape, ERROR_COLUMN_NAMES[i], type_of(TYPE_TEXT));
    if (db_find_or_reserve(db, name, &table, error) &&
        (table ? check_columns(table, transfer->options->recycle, error)
               : db->driver->create_table(db, definition, error)))
        return true;
    g_prefix_error(error, "errors_to: ");
    return false;
}

typedef struct {
    RejectSink sink;
    Feed feed;
    UnitRejects reported;
    const Unit *unit;
    uint64_t recycled;
    int64_t fresh;          /* rejects of the input itself */
    GHashTable *kept_again; /* digests of the recycled rows that failed once more */
    char *run, *spelling;
    Table *table; /* NULL without errors_to */
    Shape *shape;
    Spool *spool;
    RowSink *spooler;
    Batch *batch;
    GError *error;
} Keeper;

static void keeper_clear(Keeper *self)
{
    g_hash_table_unref(self->kept_again);
    g_free(self->run);
    g_free(self->spelling);
    table_free(self->table);
    shape_free(self->shape);
    row_sink_free(self->spooler);
    spool_free(self->spool);
    batch_free(self->batch);
    g_clear_error(&self->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Keeper, keeper_clear)

static void spool_reject(Keeper *self, const Reject *reject, const char *row)
{
    g_autofree char *kinds = reject_spell_kinds(reject);
    g_autofree char *reason = g_utf8_make_valid(reject->reason, -1);
    const char *texts[] = {self->run, reject->rule, reason, row, self->unit->label, self->spelling, kinds};
    Batch *batch = self->batch;
    batch_reset(batch);
    Value *value = batch_next_row(batch);
    for (size_t i = 0; i < ERRORS_COLUMNS; i++)
        if (shape_find(self->shape, ERROR_COLUMN_NAMES[i]))
            *value++ = texts[i] ? batch_store(batch, VALUE_TEXT, texts[i], strlen(texts[i])) : value_null();
    batch_keep_row(batch, 1);
    if (!self->error && self->spooler->encode(self->spooler, batch, &self->error))
        self->spooler->write(self->spooler, batch, &self->error);
}

static void keep(RejectSink *sink, const Reject *given)
{
    Keeper *self = (Keeper *)sink;
    Reject reject = *given;
    bool is_recycled = reject.id <= self->recycled && rule_sees_columns(reject.rule);
    g_autofree char *reason = g_strconcat(is_recycled ? "recycled " : "", reject.reason, NULL);
    reject.reason = reason;
    self->fresh += !is_recycled;
    self->reported.sink.add(&self->reported.sink, &reject);
    if (!self->table)
        return;
    /* An input that brings the same bad row each time must not make the table grow. */
    g_autofree char *row = reject_spell_row(&reject);
    g_autofree char *digest = self->recycled ? g_compute_checksum_for_string(G_CHECKSUM_SHA1, row, -1) : NULL;
    if (is_recycled)
        g_hash_table_add(self->kept_again, g_steal_pointer(&digest));
    if (!digest || !g_hash_table_remove(self->kept_again, digest))
        spool_reject(self, &reject, row);
}

static RowSource *open_kept(Feed *feed, G_GNUC_UNUSED const Table *target, G_GNUC_UNUSED GError **error)
{
    const Keeper *self = (Keeper *)(void *)((char *)feed - offsetof(Keeper, feed));
    return batch_spool_source_new(self->spool, self->shape);
}

static bool open_keeper(Keeper *self, Worker *worker, GError **error)
{
    const Transfer *transfer = worker->transfer;
    Connection *db = worker->writer.db;
    if (!(self->table = db->driver->describe(db, &transfer->error_table, error)) ||
        !(self->spool = spool_new(transfer->around->spools, error)))
        return false;
    self->run = g_strdup_printf("%s/%" G_GINT64_FORMAT, transfer->around->job, transfer->around->run);
    self->spelling = transfer->options->audit ? g_strdup(AUDIT_SPELLING)
                                              : options_list_spelling(unit_input(self->unit)->options);
    self->shape = shape_new();
    for (size_t i = 0; i < ERRORS_COLUMNS; i++)
        if (shape_find(self->table->shape, ERROR_COLUMN_NAMES[i]))
            shape_add(self->shape, ERROR_COLUMN_NAMES[i], type_of(TYPE_TEXT));
    self->spooler = batch_spool_sink_new(self->spool);
    self->batch = batch_new(self->shape->count);
    return true;
}

static bool write_kept(Keeper *self, Connection *db, GError **error)
{
    g_autoptr(Options) options = options_new();
    WriteResult result = {0};
    if (!self->error && self->spool->length)
        table_write(db,
                    &(TableWrite){self->table, MODE_APPEND, options, &self->feed, db->cancel, .counts = true},
                    &result, &self->error);
    blame_clear(&result.blame);
    if (!self->error)
        return true;
    g_propagate_prefixed_error(error, g_steal_pointer(&self->error), "errors_to: ");
    return false;
}

bool unit_write_keeping_errors(Worker *worker, const Unit *unit, TableWork work, TableWrite write,
                               WriteResult *result, GError **error)
{
    const Transfer *transfer = worker->transfer;
    Connection *db = worker->writer.db;
    g_auto(Keeper) keeper = {{keep},
                             {.open = open_kept},
                             unit_rejects(transfer, unit),
                             unit,
                             .kept_again = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_autoptr(GError) cause = NULL;
    g_autoptr(Feed) recycled =
        transfer->options->recycle ? recycled_feed_new(worker, unit, &write, &keeper.recycled, &cause) : NULL;
    if (cause) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    /* Rows that fail again were allowed for by the run that first set them aside. */
    g_autoptr(Options) options = recycled ? options_copy(write.options) : NULL;
    if (recycled) {
        options->max_errors += MIN((int64_t)keeper.recycled, INT64_MAX - options->max_errors);
        write.options = options;
        write.feed = recycled;
        write.terms.recycled = keeper.recycled;
    }
    write.rejects = &keeper.sink;
    bool done = (!transfer->error_table.name || open_keeper(&keeper, worker, error)) &&
                work(db, &write, result, error);
    if (recycled)
        blame_clear(&result->blame);
    if (done && recycled && keeper.fresh > transfer->options->max_errors)
        return fail(error, ERROR_DATA,
                    "the input has %" G_GINT64_FORMAT
                    " bad rows, which is more than max_errors=%" G_GINT64_FORMAT " allows; see the rejects",
                    keeper.fresh, transfer->options->max_errors);
    return done && (!keeper.table || write_kept(&keeper, db, error));
}
