/* A job that commits more than once writes a mark with each commit, in a hidden table of the target's schema.
 * A mark is therefore there exactly if its rows are, and its key keeps two runs from both loading them. Jobs
 * share the table: a mark names a target table and its owner, which is where the rows come from. */
#include "catalog/listing.h"
#include "transfer/plan.h"

#define PROGRESS_TABLE OWN_TABLE_PREFIX "progress"
#define MARK_OPENED "opened" /* the job's first transaction, with `before`, has committed */

enum { TARGET, OWNER, KIND, DETAIL, ROWS, REJECTED, FIELDS };

static void mark_free(void *pointer)
{
    Mark *mark = pointer;
    g_free(mark->detail);
    g_free(mark->target);
    g_free(mark->owner);
    g_free(mark->kind);
    g_free(mark);
}

static GPtrArray *marks_new(void)
{
    return g_ptr_array_new_with_free_func(mark_free);
}

/* A glob may find other files the next time, so files are known by their folder. */
static char *owner_of(const Unit *unit)
{
    const Input *input = unit_input(unit);
    return input->path ? g_path_get_dirname(input->path) : g_strdup(input->label);
}

static Mark *mark_new(const Unit *unit, const char *kind, size_t number, const Mark *content)
{
    Mark mark = {g_strdup(content->detail),         content->rows,  content->rejected,
                 g_strdup(unit->target.table.name), owner_of(unit), g_strdup_printf("%s %zu", kind, number)};
    return g_memdup2(&mark, sizeof mark);
}

static bool is_owned(const Mark *mark, const Unit *unit)
{
    g_autofree char *owner = owner_of(unit);
    return g_strcmp0(mark->owner, owner) == 0;
}

const Mark *progress_find(const Unit *unit, const char *kind, size_t number)
{
    g_autofree char *key = g_strdup_printf("%s %zu", kind, number);
    for (guint i = 0; unit->marks && i < unit->marks->len; i++)
        if (g_strcmp0(((Mark *)unit->marks->pdata[i])->kind, key) == 0)
            return unit->marks->pdata[i];
    return NULL;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void gather_keys(const Options *options, GPtrArray *pairs)
{
    static const char *const FREE_TO_CHANGE[] = {
        "from",     "to",         "include",     "exclude",    "workers",      "shards",  "resume",
        "validate", "max_errors", "expect_rows", "max_delete", "lock_timeout", "dry_run", "keep_spool",
        "before",   "after",      "every",       "needs",      "notify",       "email",   NULL};
    for (guint i = 0; i < options->given->len; i++) {
        char *pair = options->given->pdata[i];
        g_autofree char *key = g_strndup(pair, strcspn(pair, "="));
        if (!g_strv_contains(FREE_TO_CHANGE, key) && options_given(options, key) == pair + strlen(key) + 1)
            g_ptr_array_add(pairs, pair);
    }
}

/* What must be the same for one run to go on with another's work: its keys, queries and files. */
static char *sign(const Transfer *transfer, const Unit *unit)
{
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    g_autoptr(GString) text = g_string_new(NULL);
    gather_keys(transfer->options, pairs);
    gather_keys(unit_input(unit)->options, pairs);
    g_ptr_array_sort(pairs, compare_texts);
    for (guint i = 0; i < pairs->len; i++)
        g_string_append_printf(text, "%s\n", (const char *)pairs->pdata[i]);
    for (guint i = 0; i < unit->inputs->len; i++) {
        const Input *input = unit->inputs->pdata[i];
        g_string_append_printf(text, "%s %" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %s\n", input->label,
                               input->info.size, input->info.modified,
                               input->relation.query ? input->relation.query : "");
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
}

static TableName table_in(const char *schema)
{
    return (TableName){(char *)schema, (char *)PROGRESS_TABLE};
}

/* Sets `table` to NULL where there is none. */
static bool find_table(Connection *db, const char *schema, Table **table, GError **error)
{
    TableName name = table_in(schema);
    GError *missing = NULL;
    *table = db->driver->describe(db, &name, &missing);
    bool fine = *table || error_code(missing) == ENOENT;
    if (missing)
        g_propagate_error(fine ? NULL : error, missing);
    return fine &&
           (!*table || (*table)->shape->count == FIELDS ||
            fail(error, ERROR_DATA,
                 "table " PROGRESS_TABLE " was left by a later spoolfs; resume with that, or drop it"));
}

typedef struct {
    RowSink sink;
    GPtrArray *marks;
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
        Mark mark = {text_of(&row[DETAIL]), count_of(&row[ROWS]), count_of(&row[REJECTED]),
                     text_of(&row[TARGET]), text_of(&row[OWNER]), text_of(&row[KIND])};
        g_ptr_array_add(((MarkReader *)sink)->marks, g_memdup2(&mark, sizeof mark));
    }
    return true;
}

static bool read_marks(Connection *db, const Table *table, GPtrArray *marks, GError **error)
{
    Selection selection = selection_of_table(table);
    g_autoptr(RowSource) rows = db->driver->read(db, &selection, NULL, error);
    MarkReader reader = {{.write = keep_marks}, marks};
    Pump pump = {rows, {NULL}, &reader.sink, 0, db->cancel};
    return rows && pump_run(&pump, error);
}

static Value value_of(Batch *batch, const char *text)
{
    return text ? batch_store(batch, VALUE_TEXT, text, strlen(text)) : value_null();
}

static bool write_marks(Connection *db, const char *schema, const GPtrArray *marks, LoadMode mode,
                        GError **error)
{
    TableName name = table_in(schema);
    g_autoptr(Options) options = options_new();
    g_autoptr(Table) table = db->driver->describe(db, &name, error);
    g_autoptr(Batch) batch = batch_new(FIELDS);
    for (guint i = 0; i < marks->len; i++) {
        const Mark *mark = marks->pdata[i];
        Value *row = batch_next_row(batch);
        row[TARGET] = value_of(batch, mark->target);
        row[OWNER] = value_of(batch, mark->owner);
        row[KIND] = value_of(batch, mark->kind);
        row[DETAIL] = value_of(batch, mark->detail);
        row[ROWS] = value_scalar(VALUE_INTEGER, (int64_t)mark->rows);
        row[REJECTED] = value_scalar(VALUE_INTEGER, (int64_t)mark->rejected);
        batch_keep_row(batch, i + 1);
    }
    LoadPlan plan = {table, table ? table->shape : NULL, mode, NULL, options};
    g_autoptr(RowSink) sink = table ? db->driver->write(db, &plan, error) : NULL;
    if (sink && (!sink->encode || sink->encode(sink, batch, error)) && sink->write(sink, batch, error) &&
        sink->finish(sink, error))
        return true;
    g_prefix_error(error, "cannot record progress, perhaps because another run is loading the same rows: ");
    return false;
}

static Unit *unit_for(const Transfer *transfer, const char *schema, const Mark *mark)
{
    for (guint i = 0; i < transfer->units->len; i++) {
        const TableName *name = &unit_at(transfer, i)->target.table;
        if (g_strcmp0(name->name, mark->target) == 0 && strcmp(name->schema, schema) == 0)
            return unit_at(transfer, i);
    }
    return NULL;
}

static GPtrArray *schemas_written(const Transfer *transfer)
{
    GPtrArray *schemas = g_ptr_array_new();
    for (guint i = 0; i < transfer->units->len; i++)
        if (!g_ptr_array_find_with_equal_func(schemas, unit_at(transfer, i)->target.table.schema, g_str_equal,
                                              NULL))
            g_ptr_array_add(schemas, unit_at(transfer, i)->target.table.schema);
    return schemas;
}

static bool take_over(Transfer *transfer, Unit *unit, GError **error)
{
    g_autofree char *signature = sign(transfer, unit);
    const Mark *stranger = NULL;
    for (guint i = unit->marks->len; i-- > 0;) {
        const Mark *mark = unit->marks->pdata[i];
        if (!is_owned(mark, unit) && g_str_has_prefix(mark->kind, MARK_OPENED))
            g_ptr_array_remove_index(unit->marks, i);
        else if (!is_owned(mark, unit))
            stranger = mark;
    }
    const Mark *inputs = progress_find(unit, MARK_INPUTS, 0);
    unit->unfinished =
        unit->exists && progress_find(unit, MARK_CREATED, 0) && !progress_find(unit, MARK_DONE, 0);
    transfer->has_progress = true;
    if (!transfer->options->resume) {
        if (inputs)
            transfer_log(
                transfer, unit->label,
                "an interrupted run had begun on it; this one starts over, where resume=yes would go on");
        g_ptr_array_set_size(unit->marks, 0);
        return true;
    }
    if (stranger)
        return fail(error, ESTALE,
                    "%s has the marks of an unfinished job from %s; resume that job, run this one without "
                    "resume=yes, "
                    "or drop the table " PROGRESS_TABLE,
                    unit->label, stranger->owner);
    if (inputs && (!unit->exists || g_strcmp0(inputs->detail, signature) != 0))
        return fail(error, ESTALE,
                    "%s%s since the interrupted run, which cannot be resumed; run the job without resume=yes",
                    unit->exists ? unit->origin : unit->label,
                    unit->exists ? " or a key of the job has changed" : " has been dropped");
    transfer->resumes |= unit->marks->len > 0;
    unit->skipped = progress_find(unit, MARK_DONE, 0) != NULL;
    return true;
}

bool progress_read(Transfer *transfer, Connection *db, GError **error)
{
    g_autoptr(GPtrArray) schemas = schemas_written(transfer);
    for (guint s = 0; s < schemas->len; s++) {
        g_autoptr(Table) table = NULL;
        g_autoptr(GPtrArray) marks = marks_new();
        if (!find_table(db, schemas->pdata[s], &table, error) ||
            (table && !read_marks(db, table, marks, error)))
            return false;
        for (guint i = marks->len; i-- > 0;) {
            Unit *unit = unit_for(transfer, schemas->pdata[s], marks->pdata[i]);
            if (unit)
                g_ptr_array_add(unit->marks ? unit->marks : (unit->marks = marks_new()),
                                g_ptr_array_steal_index(marks, i));
        }
    }
    for (guint i = 0; i < transfer->units->len; i++)
        if (unit_at(transfer, i)->marks && !take_over(transfer, unit_at(transfer, i), error))
            return false;
    if (transfer->options->resume && !transfer->resumes)
        transfer_log(transfer, "", "no interrupted run has left anything to resume, so all is loaded");
    return true;
}

bool progress_mark(const Transfer *transfer, Connection *db, const Unit *unit, const char *kind,
                   size_t number, const Mark *content, GError **error)
{
    if (!transfer->keeps_progress || progress_find(unit, kind, number))
        return true;
    g_autoptr(GPtrArray) marks = marks_new();
    g_ptr_array_add(marks, mark_new(unit, kind, number, content));
    return write_marks(db, unit->target.table.schema, marks, MODE_APPEND, error);
}

bool progress_mark_inputs(const Transfer *transfer, Connection *db, const Unit *unit, GError **error)
{
    g_autofree char *signature = transfer->keeps_progress ? sign(transfer, unit) : NULL;
    return progress_mark(transfer, db, unit, MARK_INPUTS, 0, &(Mark){signature}, error);
}

static bool create_table(Connection *db, const char *schema, GError **error)
{
    static const char *const NAMES[FIELDS] = {"target", "owner", "kind", "detail", "loaded", "rejected"};
    g_autoptr(Table) table = table_new(schema, PROGRESS_TABLE);
    g_auto(Blame) blame = {0};
    for (size_t i = 0; i < FIELDS; i++)
        shape_add(table->shape, NAMES[i], type_parse(i < ROWS ? "text" : "bigint"))->not_null = i != DETAIL;
    table->shape->key = g_strsplit("target,owner,kind", ",", -1);
    table_add_constraint(table, CONSTRAINT_PRIMARY)->columns = g_strdupv(table->shape->key);
    if (db->driver->create_table(db, table, error) && db->driver->create_indexes(db, table, &blame, error))
        return true;
    g_prefix_error(error, "cannot make the table that records progress, which commit=job would not need: ");
    return false;
}

/* Another job's marks go only with the rows that they vouch for. */
static bool is_obsolete(const Transfer *transfer, const Unit *unit, const Mark *mark, bool opening)
{
    if (!unit || (opening && transfer->resumes))
        return false;
    return is_owned(mark, unit) ||
           (!opening && (unit_is_new(unit) || mode_replaces(transfer->options->mode)));
}

/* Takes out the marks that no longer hold, and puts in those that the job opens with. */
static bool revise(const Transfer *transfer, Connection *db, const char *schema, bool opening, GError **error)
{
    g_autoptr(Table) table = NULL;
    g_autoptr(GPtrArray) marks = marks_new();
    if (!find_table(db, schema, &table, error) ||
        (table && !(db->driver->lock_table(db, &table->name, MODE_REPLACE, error) &&
                    read_marks(db, table, marks, error))))
        return false;
    for (guint i = marks->len; i-- > 0;)
        if (is_obsolete(transfer, unit_for(transfer, schema, marks->pdata[i]), marks->pdata[i], opening))
            g_ptr_array_remove_index(marks, i);
    for (guint i = 0; opening && i < transfer->units->len; i++) {
        const Unit *unit = unit_at(transfer, i);
        if (strcmp(unit->target.table.schema, schema) != 0 || progress_find(unit, MARK_OPENED, 0))
            continue;
        g_ptr_array_add(marks, mark_new(unit, MARK_OPENED, 0, &(Mark){0}));
        if (unit->unfinished)
            g_ptr_array_add(marks, mark_new(unit, MARK_CREATED, 0, &(Mark){0}));
    }
    if (!marks->len)
        return !table || db->driver->drop_table(db, &table->name, error);
    return (table || create_table(db, schema, error)) && write_marks(db, schema, marks, MODE_REPLACE, error);
}

static bool revise_all(const Transfer *transfer, Connection *db, bool opening, GError **error)
{
    g_autoptr(GPtrArray) schemas = schemas_written(transfer);
    for (guint i = 0; i < schemas->len; i++)
        if (!revise(transfer, db, schemas->pdata[i], opening, error))
            return false;
    return true;
}

bool progress_open(const Transfer *transfer, Connection *db, GError **error)
{
    return !transfer->keeps_progress || revise_all(transfer, db, true, error);
}

bool progress_close(const Transfer *transfer, Connection *db, GError **error)
{
    return !(transfer->keeps_progress || transfer->has_progress) || revise_all(transfer, db, false, error);
}
