/* The marks of cursors and journals, from the target to the snapshot and back. */
#include "catalog/listing.h"
#include "staging/bookmarks.h"
#include "transfer/increment.h"

#define SHELF OWN_NAME_PREFIX "positions"

enum { ACKNOWLEDGE_MS = 500 };

void increment_free(Increment *increment)
{
    if (!increment)
        return;
    g_free(increment->stored);
    g_free(increment->next);
    g_free(increment->floor_column);
    g_free(increment->floor_text);
    g_free(increment->remembered);
    backlog_clear(&increment->backlog);
    feed_free(increment->touched);
    g_free(increment);
}

static char *owner_of(const Transfer *transfer, const Unit *unit)
{
    return g_strjoin(" ", transfer->around->job, unit->origin, NULL);
}

static char *subscriber_of(const Transfer *transfer, const Unit *unit)
{
    return g_strjoin("@", transfer->around->job, unit->label, NULL);
}

/* Each would delete the other's rows whenever it read its whole table. */
static bool check_sole_journal(const Bookmarks *marks, const Unit *unit, GError **error)
{
    g_autoptr(Answer) all = bookmarks_list(marks, error);
    for (size_t i = 0; all && i < all->count; i++) {
        const char *origin = strchr(answer_text(all, i, BOOKMARK_OWNER), ' ');
        if (origin && strstr(origin, "/" JOURNALS_FOLDER "/") && strcmp(origin + 1, unit->origin) != 0)
            return fail(
                error, ERROR_DATA,
                "%s follows %s, whose rows this job would delete; give each journal a table of its own, or "
                "empty this one",
                unit->label, origin + 1);
    }
    return all != NULL;
}

/* A table that has been dropped or emptied starts over. */
static bool read_mark(const Transfer *transfer, Connection *db, const Unit *unit, char **mark, bool *is_empty,
                      GError **error)
{
    Bookmarks marks = {db, SHELF, &unit->target.table};
    g_autofree char *owner = owner_of(transfer, unit);
    g_autoptr(Table) table = NULL;
    int64_t has_rows = 0;
    if (!db_find_table(db, &unit->target.table, &table, error) ||
        (table && !db->driver->count_rows(db, table, 1, &has_rows, error)))
        return false;
    *is_empty = !has_rows;
    return *is_empty || (bookmark_read(&marks, owner, mark, error) &&
                         (*mark || transfer->options->cursor || check_sole_journal(&marks, unit, error)));
}

bool increments_read(Transfer *transfer, Connection *target, GError **error)
{
    const Options *options = transfer->options;
    for (guint i = 0; (options->cursor || options->mode == MODE_CHANGES) && i < transfer->units->len; i++) {
        Unit *unit = unit_at(transfer, i);
        unit->increment = g_new0(Increment, 1);
        bool is_empty;
        if (!read_mark(transfer, target, unit, &unit->increment->stored, &is_empty, error))
            return false;
    }
    return true;
}

bool increments_subscribe(Transfer *transfer, GError **error)
{
    const Options *options = transfer->options;
    bool subscribes = options->mode == MODE_CHANGES && !options->dry_run && !options->audit;
    for (guint i = 0; subscribes && i < transfer->units->len; i++) {
        const Unit *unit = unit_at(transfer, i);
        g_autofree char *subscriber = subscriber_of(transfer, unit);
        g_autoptr(Notes) notes = notes_new();
        if (!journal_subscribe(&unit_input(unit)->relation, subscriber, &transfer->cancel, notes, error)) {
            g_prefix_error(error, "%s: ", unit->origin);
            return false;
        }
        for (guint n = 0; n < notes->len; n++)
            transfer_log(transfer, unit->origin, "%s", (const char *)notes->pdata[n]);
    }
    return true;
}

/* A mark says nothing of the rows or columns that other keys would have chosen. */
static char *digest_terms(const Input *input)
{
    static const char *const KEYS[] = {"cursor", "where", "columns"};
    const Options *options = input->options;
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    g_ptr_array_add(texts, input->relation.query ? input->relation.query : (char *)"");
    for (size_t i = 0; i < G_N_ELEMENTS(KEYS); i++)
        g_ptr_array_add(texts,
                        (char *)(options_given(options, KEYS[i]) ? options_given(options, KEYS[i]) : ""));
    for (guint i = 0; i < options->given->len; i++) {
        char *pair = options->given->pdata[i];
        if (g_str_has_prefix(pair, "param.")
                ? options->where || input->relation.query || options_given(options, "step")
                : g_str_has_prefix(pair, "step=") || g_str_has_prefix(pair, "find=") ||
                      (g_str_has_prefix(pair, CHECK_PREFIX) && !options->cursor))
            g_ptr_array_add(texts, pair);
    }
    g_ptr_array_add(texts, NULL);
    return bookmark_digest((const char *const *)texts->pdata);
}

static bool look_for_deletes(Worker *worker, const Unit *unit, GError **error)
{
    Connection *db = worker->reader.db;
    const Backlog *backlog = &unit->increment->backlog;
    g_autofree char *same_key = spell_same_key(backlog->key, "t", "k");
    int64_t any;
    bool known = db_integer(
        db, &any, error, "SELECT 1 FROM (%s) AS k WHERE NOT EXISTS (SELECT 1 FROM %T AS t WHERE %s) LIMIT 1",
        backlog->keys, &unit_input(unit)->relation.table, same_key);
    unit->increment->may_delete =
        any || options_select_rows(unit_input(unit)->options) || worker->transfer->recipe;
    return known;
}

static bool narrow_to_touched(Worker *worker, Unit *unit, GError **error)
{
    Transfer *transfer = worker->transfer;
    Increment *increment = unit->increment;
    Input *input = unit_input(unit);
    g_autoptr(Options) plain = options_new();
    Reading *keys = reading_within(
        worker->reader.db, &(Relation){transfer->origin, .query = increment->backlog.keys}, plain, error);
    if (!keys)
        return false;
    increment->touched =
        table_feed_of(keys, NULL, input->options, transfer->around->spools, &transfer->cancel, NULL);
    const char *own = input->options->where;
    if (!increment->touched->drain(increment->touched, error) ||
        (transfer->units->len > 1 && !look_for_deletes(worker, unit, error)) ||
        (own && !sql_check_fragment(own, transfer->origin->driver->stager->syntax, error)))
        return false;
    g_autofree char *where = sql_format("(%L) IN (%s) AND (%s\n)", increment->backlog.key,
                                        increment->backlog.keys, own ? own : "1 = 1");
    transfer->observer->expected -= input->estimated_rows;
    input->estimated_rows = 0;
    return options_set(input->options, "where", where, SCOPE_JOB, error);
}

static bool plan_changes(Worker *worker, Unit *unit, const char *terms, GError **error)
{
    Increment *increment = unit->increment;
    g_autofree char *subscriber = subscriber_of(worker->transfer, unit);
    if (!journal_find_backlog(worker->reader.db, &unit_input(unit)->relation.table, subscriber, terms,
                              increment->stored, &increment->backlog, error))
        return false;
    increment->next = g_strdup(increment->backlog.next);
    if (increment->backlog.keys)
        return narrow_to_touched(worker, unit, error);
    increment->may_delete = true;
    transfer_log(worker->transfer, unit->label, "reading the whole table, because %s",
                 increment->backlog.why_whole);
    return true;
}

bool increment_plan(Worker *worker, void *item, GError **error)
{
    Unit *unit = item;
    if (!unit->increment || unit->skipped)
        return true;
    g_autofree char *terms = digest_terms(unit_input(unit));
    if ((worker->transfer->options->cursor ? cursor_plan : plan_changes)(worker, unit, terms, error))
        return true;
    g_prefix_error(error, "%s: ", unit->origin);
    return false;
}

bool increments_prepare(const Transfer *transfer, Connection *target, GError **error)
{
    for (guint i = 0; i < transfer->units->len; i++) {
        const Unit *unit = unit_at(transfer, i);
        if (unit->increment && unit->increment->next &&
            !bookmarks_prepare(&(Bookmarks){target, SHELF, &unit->target.table}, error))
            return false;
    }
    return true;
}

bool increment_advance(const Transfer *transfer, Connection *target, const Unit *unit, GError **error)
{
    const Increment *increment = unit->increment;
    g_autofree char *mark = NULL;
    if (!increment)
        return true;
    bool is_empty;
    if (!read_mark(transfer, target, unit, &mark, &is_empty, error))
        return false;
    if (g_strcmp0(mark, increment->stored) != 0)
        return fail(
            error, EBUSY,
            "another run of this job has loaded the table meanwhile, or it has been emptied; run it again");
    g_autofree char *owner = owner_of(transfer, unit);
    Bookmarks marks = {target, SHELF, &unit->target.table};
    /* Once the table has rows again, other jobs could not tell that theirs have gone. */
    return !increment->next || ((!is_empty || bookmarks_clear(&marks, error)) &&
                                bookmark_write(&marks, owner, increment->next, error));
}

void increments_acknowledge(Transfer *transfer)
{
    for (guint i = 0; transfer->options->mode == MODE_CHANGES && i < transfer->units->len; i++) {
        const Unit *unit = unit_at(transfer, i);
        g_autofree char *subscriber = subscriber_of(transfer, unit);
        g_autoptr(GError) error = NULL;
        /* Not even a cancel should cost the next run the whole table. */
        Patience patience = patience_of(NULL, ACKNOWLEDGE_MS);
        if (strcmp(unit->tally.state, "committed") == 0 &&
            !journal_acknowledge(
                &unit_input(unit)->relation, subscriber, &unit->increment->backlog,
                cancel_requested(&transfer->cancel) ? &patience.cancel : transfer->cancel.parent, &error))
            transfer_log(transfer, unit->origin,
                         "cannot record this run in the journal, so the next will read the whole table: %s",
                         error->message);
    }
}
