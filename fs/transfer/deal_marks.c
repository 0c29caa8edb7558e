/* The marks of a deal: one for each unit while it is open, and one for each share that has committed. */
#include "transfer/marks.h"

#define MARK_OPEN_DEAL MARK_OF_DEAL "ing "
#define MARK_SHARE MARK_OF_DEAL "t "

static const Mark *find(const GPtrArray *marks, const Unit *unit, const char *kind, const char *deal,
                        size_t number)
{
    g_autofree char *key = g_strdup_printf("%s%s %zu", kind, deal, number);
    for (guint i = 0; i < marks->len; i++) {
        const Mark *mark = marks->pdata[i];
        if (strcmp(mark->kind, key) == 0 && strcmp(mark->target, unit->target.table.name) == 0 &&
            mark_is_owned(mark, unit))
            return mark;
    }
    return NULL;
}

bool progress_open_deal(Connection *db, const char *deal, const GPtrArray *units, GError **error)
{
    g_autofree char *kind = g_strconcat(MARK_OPEN_DEAL, deal, NULL);
    g_autoptr(GPtrArray) marks = marks_new();
    for (guint i = 0; i < units->len; i++) {
        const Unit *unit = units->pdata[i];
        const char *schema = unit->target.table.schema;
        g_ptr_array_add(marks, mark_new(unit, kind, 0, &(Mark){0}));
        if (i + 1 < units->len && strcmp(((Unit *)units->pdata[i + 1])->target.table.schema, schema) == 0)
            continue;
        if (!marks_write(db, schema, marks, MODE_APPEND, error))
            return false;
        g_ptr_array_set_size(marks, 0);
    }
    return true;
}

bool progress_close_deal(const Transfer *transfer, Connection *db, const char *deal, GPtrArray *dealt,
                         GError **error)
{
    g_autoptr(GPtrArray) schemas = schemas_written(transfer);
    for (guint s = 0; s < schemas->len; s++) {
        g_autoptr(GPtrArray) marks = marks_new();
        if (!marks_read(db, schemas->pdata[s], true, marks, NULL, error))
            return false;
        for (guint i = marks->len; i-- > 0;)
            if (strstr(((Mark *)marks->pdata[i])->kind, deal))
                g_ptr_array_add(dealt, g_ptr_array_steal_index(marks, i));
        if (!marks_write(db, schemas->pdata[s], marks, MODE_REPLACE, error))
            return false;
    }
    return true;
}

bool progress_find_share(const GPtrArray *marks, const Unit *unit, const char *deal, size_t number,
                         Tally *added)
{
    const Mark *mark = find(marks, unit, MARK_SHARE, deal, number);
    if (mark)
        *added = (Tally){.state = added->state,
                         .read = mark->rows + mark->rejected,
                         .loaded = mark->rows,
                         .rejected = mark->rejected,
                         .has_checksum = mark->detail != NULL,
                         .checksum = mark->detail ? g_ascii_strtoull(mark->detail, NULL, 10) : 0};
    return mark != NULL;
}

bool progress_has_share(const Transfer *transfer, Connection *db, const Unit *unit)
{
    g_autoptr(GPtrArray) marks = marks_new();
    return marks_read(db, unit->target.table.schema, false, marks, NULL, NULL) &&
           find(marks, unit, MARK_SHARE, transfer->share->deal, transfer->share->number);
}

/* Shares end one at a time, and one that adds foreign keys may keep the others waiting past any lock_timeout.
 */
static bool read_in_turn(Connection *db, const char *schema, GPtrArray *marks, GError **error)
{
    while (db->driver->savepoint(db, SAVEPOINT_SET, error)) {
        g_autoptr(GError) cause = NULL;
        if (marks_read(db, schema, true, marks, NULL, &cause))
            return db->driver->savepoint(db, SAVEPOINT_KEEP, error);
        if (error_code(cause) != EBUSY || !db->driver->savepoint(db, SAVEPOINT_UNDO, NULL)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            break;
        }
    }
    return false;
}

bool progress_check_deal(const Transfer *transfer, const Unit *unit, const GPtrArray *marks, GError **error)
{
    return (marks && find(marks, unit, MARK_OPEN_DEAL, transfer->share->deal, 0)) ||
           fail(error, ESTALE,
                "%s has no mark of this job, which has ended or loads another database; every host must have "
                "the same sources",
                unit->label);
}

/* Shards that can be resumed have marks that outlast their deal. */
static uint64_t count_rejected(const GPtrArray *marks, const Unit *unit)
{
    uint64_t rejected = 0;
    for (guint i = 0; i < marks->len; i++) {
        const Mark *mark = marks->pdata[i];
        if (g_str_has_prefix(mark->kind, unit->pieces_resume ? MARK_SHARD : MARK_SHARE) &&
            strcmp(mark->target, unit->target.table.name) == 0 && mark_is_owned(mark, unit))
            rejected += mark->rejected;
    }
    return rejected;
}

bool progress_claim_share(const Transfer *transfer, Connection *db, const Step *step, GError **error)
{
    g_autofree char *kind = g_strconcat(MARK_SHARE, transfer->share->deal, NULL);
    for (guint i = 0; i < step->units->len; i++) {
        const Unit *unit = step->units->pdata[i];
        const Tally *added = &step->added[i];
        g_autoptr(GPtrArray) marks = marks_new();
        g_autofree char *checksum =
            added->has_checksum ? g_strdup_printf("%" G_GUINT64_FORMAT, added->checksum) : NULL;
        g_ptr_array_add(unit->held_marks, mark_new(unit, kind, transfer->share->number,
                                                   &(Mark){checksum, added->loaded, added->rejected}));
        if (!read_in_turn(db, unit->target.table.schema, marks, error) ||
            !progress_check_deal(transfer, unit, marks, error) ||
            (step->piece &&
             !shards_check_rejects(transfer, count_rejected(marks, unit) + added->rejected, error)) ||
            !marks_write(db, unit->target.table.schema, unit->held_marks, MODE_APPEND, error))
            return false;
    }
    return true;
}
