/* A job that commits more than once writes a mark with each commit, in a hidden table of the target. A mark
 * is therefore there exactly if its rows are, and its key keeps two runs from both loading them. The job's
 * last commit drops the table. */
#include "catalog/listing.h"
#include "transfer/plan.h"

#define MARK_JOB "job"

enum { KEY, DETAIL, ROWS, REJECTED, FIELDS };

static void mark_free(void *pointer)
{
    g_free(((Mark *)pointer)->detail);
    g_free(pointer);
}

/* A unit is known by its table alone, since its source may be mounted under another name the next time. */
static char *key_of(const char *kind, size_t number, const Unit *unit)
{
    return g_strdup_printf("%s %zu %s", kind, number, unit ? strchr(unit->label, '/') + 1 : "");
}

/* What must be the same for one run to go on with another's work. */
static char *sign_job(const Transfer *transfer)
{
    static const char *const KEYS[] = {"mode",  "key",   "columns", "where",     "order",
                                       "limit", "names", "commit",  "delimiter", "header",
                                       "skip",  "null",  "trim",    "encoding"};
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < transfer->inputs->len; i++) {
        const Input *input = transfer->inputs->pdata[i];
        for (size_t k = 0; !i && k < G_N_ELEMENTS(KEYS); k++) {
            const char *value = options_given(input->options, KEYS[k]);
            g_string_append_printf(text, "%s\n", value ? value : "");
        }
        if (input->relation.query)
            g_string_append(text, input->relation.query);
    }
    for (guint i = 0; i < transfer->keys->given->len; i++)
        if (g_str_has_prefix(transfer->keys->given->pdata[i], "param."))
            g_string_append(text, transfer->keys->given->pdata[i]);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
}

static char *sign_files(const Unit *unit)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < unit->inputs->len; i++) {
        const Input *input = unit->inputs->pdata[i];
        g_string_append_printf(text, "%s %" G_GUINT64_FORMAT " %" G_GINT64_FORMAT "\n", input->label,
                               input->info.size, input->info.modified);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
}

typedef struct {
    RowSink sink;
    GHashTable *marks;
} MarkReader;

static char *text_of(const Value *value)
{
    return value_has_bytes(value) ? g_strndup(value->bytes, value->length) : NULL;
}

static uint64_t count_of(const Value *value)
{
    int64_t count;
    return value_to_integer(value, &count) ? (uint64_t)count : 0;
}

static bool keep_marks(RowSink *sink, Batch *batch, G_GNUC_UNUSED GError **error)
{
    for (size_t r = 0; r < batch->rows; r++) {
        const Value *row = batch_row(batch, r);
        Mark mark = {text_of(&row[DETAIL]), count_of(&row[ROWS]), count_of(&row[REJECTED])};
        g_hash_table_insert(((MarkReader *)sink)->marks, text_of(&row[KEY]), g_memdup2(&mark, sizeof mark));
    }
    return true;
}

const Mark *progress_find(const Transfer *transfer, const char *kind, size_t number, const Unit *unit)
{
    g_autofree char *key = key_of(kind, number, unit);
    return g_hash_table_lookup(transfer->marks, key);
}

static bool check_same(const Mark *mark, char *now, const char *what, GError **error)
{
    g_autofree char *signature = now;
    return !mark || g_strcmp0(mark->detail, signature) == 0 ||
           fail(error, ESTALE,
                "%s has changed since the interrupted run, which cannot be resumed; run the job without "
                "resume=yes",
                what);
}

static bool take_over(Transfer *transfer, GError **error)
{
    bool resuming = transfer->options->resume;
    if (resuming && !check_same(progress_find(transfer, MARK_JOB, 0, NULL), sign_job(transfer),
                                "a key of the job", error))
        return false;
    for (guint i = 0; i < transfer->units->len; i++) {
        Unit *unit = unit_at(transfer, i);
        const Mark *done = progress_find(transfer, MARK_DONE, 0, unit);
        const Mark *inputs = progress_find(transfer, MARK_INPUTS, 0, unit);
        unit->unfinished = unit->exists && !done && progress_find(transfer, MARK_CREATED, 0, unit);
        if (resuming && inputs && !unit->exists)
            return fail(error, ESTALE,
                        "%s has been dropped since the interrupted run; run the job without resume=yes",
                        unit->label);
        if (resuming && !check_same(inputs, sign_files(unit), unit->origin, error))
            return false;
        unit->skipped = resuming && done;
    }
    if (!resuming) {
        g_hash_table_remove_all(transfer->marks);
        transfer_log(transfer, "",
                     "an earlier run was interrupted, and this one starts over; resume=yes would have gone "
                     "on with it");
    }
    return true;
}

bool progress_read(Transfer *transfer, Connection *db, GError **error)
{
    g_autofree char *ends = g_strjoin("\n", transfer->keys->from, transfer->keys->to, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, ends, -1);
    transfer->progress = (TableName){g_strdup(unit_at(transfer, 0)->target.table.schema),
                                     g_strdup_printf(OWN_TABLE_PREFIX "progress_%.16s", hash)};
    transfer->marks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, mark_free);
    g_autoptr(GError) missing = NULL;
    g_autoptr(Table) table = db->driver->describe(db, &transfer->progress, &missing);
    if (!table && error_code(missing) == ENOENT)
        return true;
    if (!table) {
        g_propagate_error(error, g_steal_pointer(&missing));
        return false;
    }
    if (table->shape->count != FIELDS)
        return fail(error, ERROR_DATA,
                    "table \"%s\" was left by a later spoolfs; resume with that, or drop it",
                    table->name.name);
    transfer->has_progress = true;
    Selection selection = selection_of_table(table);
    g_autoptr(RowSource) rows = db->driver->read(db, &selection, NULL, error);
    MarkReader reader = {{.write = keep_marks}, transfer->marks};
    Pump pump = {rows, {NULL}, &reader.sink, 0, &transfer->cancel};
    return rows && pump_run(&pump, error) && take_over(transfer, error);
}

bool progress_mark(Transfer *transfer, Connection *db, const char *kind, size_t number, const Unit *unit,
                   const Mark *mark, GError **error)
{
    if (!transfer->keeps_progress || progress_find(transfer, kind, number, unit))
        return true;
    g_autofree char *key = key_of(kind, number, unit);
    g_autoptr(Options) options = options_new();
    g_autoptr(Table) table = db->driver->describe(db, &transfer->progress, error);
    g_autoptr(Batch) batch = batch_new(FIELDS);
    Value *row = batch_next_row(batch);
    row[KEY] = batch_store(batch, VALUE_TEXT, key, strlen(key));
    row[DETAIL] =
        mark->detail ? batch_store(batch, VALUE_TEXT, mark->detail, strlen(mark->detail)) : (Value){0};
    row[ROWS] = (Value){.integer = (int64_t)mark->rows, .kind = VALUE_INTEGER};
    row[REJECTED] = (Value){.integer = (int64_t)mark->rejected, .kind = VALUE_INTEGER};
    batch_keep_row(batch, 1);
    LoadPlan plan = {table, table ? table->shape : NULL, MODE_APPEND, NULL, options};
    g_autoptr(RowSink) sink = table ? db->driver->write(db, &plan, error) : NULL;
    if (sink && (!sink->encode || sink->encode(sink, batch, error)) && sink->write(sink, batch, error) &&
        sink->finish(sink, error))
        return true;
    g_prefix_error(error, "cannot record progress, perhaps because another run is loading the same rows: ");
    return false;
}

bool progress_mark_inputs(Transfer *transfer, Connection *db, const Unit *unit, GError **error)
{
    g_autofree char *signature = sign_files(unit);
    return progress_mark(transfer, db, MARK_INPUTS, 0, unit, &(Mark){signature}, error);
}

static bool create(Transfer *transfer, Connection *db, GError **error)
{
    g_autoptr(Table) table = table_new(transfer->progress.schema, transfer->progress.name);
    g_auto(Blame) blame = {0};
    shape_add(table->shape, "mark", type_of(TYPE_TEXT))->not_null = true;
    shape_add(table->shape, "detail", type_of(TYPE_TEXT));
    shape_add(table->shape, "loaded", type_parse("bigint"));
    shape_add(table->shape, "rejected", type_parse("bigint"));
    table->shape->key = g_strsplit("mark", ",", -1);
    table_add_constraint(table, CONSTRAINT_PRIMARY)->columns = g_strdupv(table->shape->key);
    if (db->driver->create_table(db, table, error) && db->driver->create_indexes(db, table, &blame, error))
        return true;
    g_prefix_error(error, "cannot make the table that records progress, which commit=job would not need: ");
    return false;
}

bool progress_open(Transfer *transfer, Connection *db, GError **error)
{
    if (!transfer->keeps_progress || g_hash_table_size(transfer->marks))
        return true;
    g_autofree char *signature = sign_job(transfer);
    if ((transfer->has_progress && !db->driver->drop_table(db, &transfer->progress, error)) ||
        !create(transfer, db, error) ||
        !progress_mark(transfer, db, MARK_JOB, 0, NULL, &(Mark){signature}, error))
        return false;
    for (guint i = 0; i < transfer->units->len; i++)
        if (unit_at(transfer, i)->unfinished &&
            !progress_mark(transfer, db, MARK_CREATED, 0, unit_at(transfer, i), &(Mark){0}, error))
            return false;
    return true;
}

bool progress_close(Transfer *transfer, Connection *db, GError **error)
{
    return !(transfer->keeps_progress || transfer->has_progress) ||
           db->driver->drop_table(db, &transfer->progress, error);
}
