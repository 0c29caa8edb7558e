/* Runs a strategy over a stage, and makes sure that it did what it says. */
#include "staging/stage.h"
#include "staging/template.h"

typedef struct {
    Stage *stage;
    Changes *changes;
    bool reinserts;
    char *now;
    char *gone;
    char *same_key; /* also that row t is current; NULL without a key */
    char *differs;
    bool deletes_too_many;
} Application;

static void application_clear(Application *self)
{
    g_free(self->now);
    g_free(self->gone);
    g_free(self->same_key);
    g_free(self->differs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Application, application_clear)

static Application application_of(Stage *stage, const Stager *stager, Changes *changes)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *same_key = stage->plan.key ? spell_same_key(stage->plan.key, "t", "s") : NULL;
    return (Application){
        stage,
        changes,
        false,
        g_date_time_format(now, "%Y-%m-%d %H:%M:%S.%f+00:00"),
        stage_spell_gone(stage),
        same_key
            ? sql_format(stage->plan.mode == MODE_HISTORY ? "%s AND t." VALID_TO " IS NULL" : "%s", same_key)
            : NULL,
        stager->differs("t", "s", stage->columns)};
}

static GPtrArray *expand(const Application *self, const Stager *stager, GError **error)
{
    const Stage *stage = self->stage;
    LoadMode mode = stage->plan.mode;
    const char *text = stage->terms.strategy
                           ? stage->terms.strategy
                           : built_in_strategy(mode == MODE_CHANGES ? "sync" : mode_name(mode));
    return template_expand(text, &(Vocabulary){stager, &stage->plan, self->gone, self->now}, error);
}

GPtrArray *strategy_preview(const DatabaseDriver *driver, const LoadPlan *plan, const StageTerms *terms,
                            GError **error)
{
    g_auto(GStrv) columns = shape_written_names(plan->shape);
    Stage stage = {.plan = *plan, *terms, columns, .knows_all_keys = true};
    g_auto(Application) application = application_of(&stage, driver->stager, NULL);
    return expand(&application, driver->stager, error);
}

/* A cascade would change another table without a word. */
static bool check_referrer(const Application *self, const Referrer *referrer, GError **error)
{
    const Stage *stage = self->stage;
    g_autofree char *shown = spell_shown_key(stage);
    g_autoptr(Answer) lost = db_ask(
        stage->db, error, "SELECT min(%s) FROM %s AS t WHERE %s AND EXISTS (SELECT 1 FROM %s AS r WHERE %s)",
        shown, stage->target, self->gone, referrer->rows, referrer->match);
    if (!lost || !answer_text(lost, 0, 0))
        return lost != NULL;
    g_autofree char *names = g_strjoinv(", ", (char **)stage->plan.key);
    return fail(
        error, ERROR_DATA,
        "the row with (%s)=(%s) would be deleted, and table \"%s\" references it; delete the rows that "
        "do first, or load both tables in one job",
        names, answer_text(lost, 0, 0), referrer->name);
}

static bool check_referrers(const Application *self, GError **error)
{
    Connection *db = self->stage->db;
    g_autoptr(GPtrArray) referrers = db->driver->stager->list_referrers(db, self->stage->plan.table, error);
    for (guint i = 0; referrers && i < referrers->len; i++)
        if (!check_referrer(self, referrers->pdata[i], error))
            return false;
    return referrers != NULL;
}

static bool run_statement(const Application *self, const Statement *statement, GError **error)
{
    Connection *db = self->stage->db;
    if (statement->effect == EFFECT_DELETE && statement->uses_gone && !check_referrers(self, error))
        return false;
    g_autoptr(Answer) answer = db->driver->ask(db, statement->sql, NULL, error);
    if (!answer || !statement->effect)
        return answer != NULL;
    Changes *changes = self->changes;
    *(statement->effect == EFFECT_INSERT                           ? &changes->inserted
      : statement->effect == EFFECT_DELETE || statement->uses_gone ? &changes->deleted
                                                                   : &changes->updated) +=
        (uint64_t)answer->changed;
    return true;
}

/* No UPDATE can set such a column, and to pass over a different value would lose it silently. */
static bool check_identities(const Application *self, GError **error)
{
    const Stage *stage = self->stage;
    for (char **name = stage->columns; self->same_key && stage->plan.mode != MODE_HISTORY && *name; name++) {
        int64_t differs = 0;
        if (shape_find(stage->plan.shape, *name)->numbering == NUMBERING_ALWAYS &&
            !g_strv_contains((const char *const *)stage->plan.key, *name) &&
            !db_integer(stage->db, &differs, error,
                        "SELECT 1 FROM " STAGE_ROWS
                        " AS s JOIN %s AS t ON %s WHERE s.%N IS NULL OR s.%N <> t.%N"
                        " LIMIT 1",
                        stage->target, self->same_key, *name, *name, *name))
            return false;
        if (differs)
            return fail(
                error, ERROR_DATA,
                "column \"%s\": it is GENERATED ALWAYS, so it cannot change in a row that exists; leave "
                "the column out",
                *name);
    }
    return true;
}

static bool check_clock(const Application *self, GError **error)
{
    int64_t is_ahead = 0;
    return self->stage->plan.mode != MODE_HISTORY ||
           (db_integer(self->stage->db, &is_ahead, error,
                       "SELECT 1 FROM %s AS t WHERE t." VALID_FROM " > %Q OR t." VALID_TO " > %Q LIMIT 1",
                       self->stage->target, self->now, self->now) &&
            (!is_ahead ||
             fail(
                 error, ERANGE,
                 "the table has a version that begins or ends after %s; check this machine's clock, and that "
                 "current rows have a " VALID_TO " of NULL",
                 self->now)));
}

/* The rows that are yet to be written, or to be deleted. */
static bool count_due(const Application *self, int64_t *due, GError **error)
{
    const Stage *stage = self->stage;
    if (!self->same_key)
        return db_integer(stage->db, due, error, "SELECT count(*) FROM " STAGE_ROWS);
    return db_integer(stage->db, due, error,
                      "SELECT (SELECT count(*) FROM " STAGE_ROWS
                      " AS s WHERE NOT EXISTS (SELECT 1 FROM %s AS t"
                      " WHERE %s AND NOT (%s))) + (SELECT count(*) FROM %s AS t WHERE %s%s)",
                      stage->target, self->same_key, self->differs, stage->target, self->gone,
                      stage->plan.mode == MODE_HISTORY ? " AND t." VALID_TO " IS NULL" : "");
}

static bool check_done(const Application *self, int64_t due, GError **error)
{
    const Stage *stage = self->stage;
    const Changes *changes = self->changes;
    uint64_t updated = stage->plan.mode == MODE_HISTORY ? 0 : changes->updated;
    int64_t missed = due - (int64_t)(changes->inserted + updated + changes->deleted);
    if (missed <= 0)
        return true;
    g_autofree char *fact = sql_format("triggers or rules kept %I of the %I changes out of %N", missed, due,
                                       stage->plan.table->name.name);
    if (stage->plan.options->validate != VALIDATE_NO)
        return fail(error, ERROR_DATA, "%s; set triggers=no, or in a job, validate=no to accept that", fact);
    notes_add(stage->db->notes, "%s", fact);
    return true;
}

static bool delete_changed(const Application *self, uint64_t *count, GError **error)
{
    const Stage *stage = self->stage;
    g_autofree char *staged_key = sql_qualify("s", stage->plan.key);
    g_autoptr(Answer) answer = db_ask(
        stage->db, error,
        "DELETE FROM %s WHERE (%L) IN (SELECT %s FROM " STAGE_ROWS " AS s JOIN %s AS t ON %s WHERE %s)",
        stage->target, stage->plan.key, staged_key, stage->target, self->same_key, self->differs);
    *count = answer ? (uint64_t)answer->changed : 0;
    return answer != NULL;
}

static bool check_deletes(const Stage *stage, const Changes *changes, GError **error)
{
    const Options *options = stage->plan.options;
    Bound bound = options->max_delete;
    int64_t before = 0;
    if (bound.amount < 0 || !changes->deleted)
        return true;
    bool is_history = stage->plan.mode == MODE_HISTORY;
    if (!db_integer(stage->db, &before, error, "SELECT count(*) FROM %s%s", stage->target,
                    is_history ? " WHERE " VALID_TO " IS NULL" : ""))
        return false;
    before += (int64_t)(changes->deleted + (is_history ? changes->updated : 0) - changes->inserted);
    return (double)changes->deleted <= (bound.percent ? bound.amount * (double)before / 100 : bound.amount) ||
           fail(error, ERROR_DATA,
                "%" G_GUINT64_FORMAT " of the table's %" G_GINT64_FORMAT
                " rows would be deleted, which is more than max_delete=%s allows; check the input, or raise "
                "max_delete",
                changes->deleted, before, options_given(options, "max_delete"));
}

static bool apply(void *context, GError **error)
{
    Application *self = context;
    const Stage *stage = self->stage;
    bool is_built_in = !stage->terms.strategy;
    g_autoptr(GPtrArray) statements = expand(self, stage->db->driver->stager, error);
    int64_t due = 0;
    uint64_t reinserted = 0;
    *self->changes = (Changes){0};
    if (!statements ||
        (is_built_in && !(check_clock(self, error) && (self->reinserts || check_identities(self, error)) &&
                          (!stage->guards || count_due(self, &due, error)))) ||
        (self->reinserts && !delete_changed(self, &reinserted, error)))
        return false;
    for (guint i = 0; i < statements->len; i++)
        if (!run_statement(self, statements->pdata[i], error)) {
            if (!is_built_in)
                g_prefix_error(error, "strategy: statement %u: ", i + 1);
            return false;
        }
    self->changes->inserted -= reinserted;
    self->changes->updated += reinserted;
    if (!check_done(self, due, error))
        return false;
    self->deletes_too_many = !check_deletes(stage, self->changes, error);
    return !self->deletes_too_many;
}

static bool attempt(Application *application, bool *undone, GError **error)
{
    Connection *db = application->stage->db;
    GError *failure = NULL;
    *undone = false;
    if (!db->driver->savepoint(db, SAVEPOINT_SET, error))
        return false;
    db->driver->stager->amend(db, &application->stage->plan, apply, application, &failure);
    bool is_refusal = failure && error_code(failure) == ERROR_DATA && !application->deletes_too_many;
    bool done = db_conclude(db, failure, undone, error);
    *undone &= is_refusal;
    return done;
}

bool stage_apply(Stage *stage, Changes *changes, bool *undone, GError **error)
{
    g_auto(Application) application = application_of(stage, stage->db->driver->stager, changes);
    return attempt(&application, undone, error);
}

bool stage_apply_by_reinserting(Stage *stage, Changes *changes, GError **error)
{
    const Stager *stager = stage->db->driver->stager;
    g_auto(GStrv) all = shape_written_names(stage->plan.table->shape);
    if (stage->terms.strategy || stage->plan.mode == MODE_HISTORY || !stage->plan.key || stage->guards ||
        g_strv_length(all) != g_strv_length(stage->columns))
        return false;
    g_autoptr(GPtrArray) referrers = stager->list_referrers(stage->db, stage->plan.table, error);
    g_auto(Application) application = application_of(stage, stager, changes);
    application.reinserts = true;
    bool undone;
    return referrers && !referrers->len && attempt(&application, &undone, error);
}

char *changes_describe(const Changes *changes)
{
    return g_strdup_printf("%" G_GUINT64_FORMAT " inserted, %" G_GUINT64_FORMAT " updated, %" G_GUINT64_FORMAT
                           " deleted",
                           changes->inserted, changes->updated, changes->deleted);
}
