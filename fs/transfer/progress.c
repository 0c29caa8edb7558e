/* A job that commits more than once writes a mark with each commit, in a hidden table of the target's schema.
 * A mark is therefore there exactly if its rows are, and its key keeps two runs from both loading them. Jobs
 * share the table: a mark names a target table and its owner, which is where the rows come from. */
#include "transfer/marks.h"

#define MARK_OPENED "opened" /* the job's first transaction, with `before`, has committed */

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
        "from",    "to",         "include",    "exclude",     "workers",    "shards",
        "resume",  "validate",   "max_errors", "expect_rows", "max_delete", "lock_timeout",
        "dry_run", "keep_spool", "before",     "after",       "every",      "needs",
        "notify",  "email",      "host",       "executor",    NULL};
    for (guint i = 0; i < options->given->len; i++) {
        char *pair = options->given->pdata[i];
        g_autofree char *key = g_strndup(pair, strcspn(pair, "="));
        if (!g_strv_contains(FREE_TO_CHANGE, key) && options_in_force(options, i))
            g_ptr_array_add(pairs, pair);
    }
}

char *unit_sign(const Transfer *transfer, const Unit *unit)
{
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    g_autoptr(GString) text = g_string_new(NULL);
    gather_keys(transfer->options, pairs);
    gather_keys(unit_input(unit)->options, pairs);
    g_ptr_array_sort(pairs, compare_texts);
    g_auto(GStrv) steps = options_list_values(transfer->keys, "step");
    for (char **step = steps; *step; step++)
        g_ptr_array_add(pairs, *step);
    for (guint i = 0; i < pairs->len; i++)
        g_string_append_printf(text, "%s\n", (const char *)pairs->pdata[i]);
    for (guint i = 0; i < unit->inputs->len; i++) {
        const Input *input = unit->inputs->pdata[i];
        g_string_append_printf(text, "%s %" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %s\n", input->label,
                               input->info.size, input->info.version,
                               input->relation.query ? input->relation.query : "");
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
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

static bool take_over(Transfer *transfer, Unit *unit, GError **error)
{
    g_autofree char *signature = unit_sign(transfer, unit);
    const Mark *stranger = NULL;
    for (guint i = unit->marks->len; i-- > 0;) {
        const Mark *mark = unit->marks->pdata[i];
        if (!mark_is_owned(mark, unit) && (transfer->share || g_str_has_prefix(mark->kind, MARK_OPENED)))
            g_ptr_array_remove_index(unit->marks, i);
        else if (!mark_is_owned(mark, unit))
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
        g_autoptr(GPtrArray) marks = marks_new();
        if (!marks_glance(db, schemas->pdata[s], marks, error))
            return false;
        for (guint i = marks->len; i-- > 0;) {
            Unit *unit = unit_for(transfer, schemas->pdata[s], marks->pdata[i]);
            if (unit && !unit->is_elsewhere)
                g_ptr_array_add(unit->marks ? unit->marks : (unit->marks = marks_new()),
                                g_ptr_array_steal_index(marks, i));
        }
    }
    for (guint i = 0; i < transfer->units->len; i++) {
        Unit *unit = unit_at(transfer, i);
        if ((transfer->share && !unit->is_elsewhere &&
             !progress_check_deal(transfer, unit, unit->marks, error)) ||
            (unit->marks && !take_over(transfer, unit, error)))
            return false;
    }
    if (transfer->options->resume && !transfer->resumes)
        transfer_log(transfer, "", "no interrupted run has left anything to resume, so all is loaded");
    return true;
}

bool progress_mark(const Transfer *transfer, Connection *db, const Unit *unit, const char *kind,
                   size_t number, const Mark *content, GError **error)
{
    /* A task of an interrupted run may have committed a shard since this run was planned. Its mark must
     * clash. */
    if (!transfer->keeps_progress || (progress_find(unit, kind, number) && strcmp(kind, MARK_SHARD) != 0))
        return true;
    /* The last transaction will lock the table, and so must not queue for that after writing there. */
    if (transfer->is_closing && !transfer->share && !marks_take_turn(db, unit->target.table.schema, error))
        return false;
    /* A share locks the table before it writes there. Two that had written first would deadlock over that. */
    g_autoptr(GPtrArray) marks = transfer->share ? g_ptr_array_ref(unit->held_marks) : marks_new();
    g_ptr_array_add(marks, mark_new(unit, kind, number, content));
    return transfer->share || marks_write(db, unit->target.table.schema, marks, MODE_APPEND, error);
}

bool progress_mark_inputs(const Transfer *transfer, Connection *db, const Unit *unit, GError **error)
{
    g_autofree char *signature = transfer->keeps_progress ? unit_sign(transfer, unit) : NULL;
    return progress_mark(transfer, db, unit, MARK_INPUTS, 0, &(Mark){signature}, error);
}

/* Another job's marks go only with the rows that they vouch for. */
static bool is_obsolete(const Transfer *transfer, const Unit *unit, const Mark *mark, bool opening)
{
    if (!unit || (opening && transfer->resumes && !g_str_has_prefix(mark->kind, MARK_OF_DEAL)))
        return false;
    return mark_is_owned(mark, unit) ||
           (!opening && (unit_is_new(unit) || mode_replaces(transfer->options->mode)));
}

/* Takes out the marks that no longer hold, and puts in those that the job opens with. */
static bool revise(const Transfer *transfer, Connection *db, const char *schema, bool opening, GError **error)
{
    bool exists;
    g_autoptr(GPtrArray) marks = marks_new();
    if (!marks_take_turn(db, schema, error) || !marks_read(db, schema, true, marks, &exists, error))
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
    /* Where a drop must wait for the commit, it may fail, and must then leave no mark behind. */
    if (!marks->len)
        return !exists ||
               (marks_write(db, schema, marks, MODE_REPLACE, error) && marks_drop_table(db, schema, error));
    return (exists || marks_create_table(db, schema, error)) &&
           marks_write(db, schema, marks, MODE_REPLACE, error);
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
