/* Fills a stage from a feed, and takes what its rules find back to the feed's own rows. */
#include "copy/attempt.h"
#include "steps/conform.h"

/* Where a file starts, in a feed of several. */
typedef struct {
    uint64_t line_base;
    char *unit;
} FileStart;

static void file_start_clear(void *start)
{
    g_free(((FileStart *)start)->unit);
}

typedef struct {
    RowStep step;
    Attempt *attempt;
} FaultStep;

static const Fault *first_fault_from(const GArray *faults, uint64_t id)
{
    const Fault *low = (const Fault *)(void *)faults->data;
    for (size_t count = faults->len; count;) {
        size_t half = count / 2;
        bool is_before = low[half].id < id;
        low += is_before ? half + 1 : 0;
        count = is_before ? count - half - 1 : half;
    }
    return low;
}

static GError *explain(const Attempt *attempt, const Rule *rule, const Batch *batch, size_t row)
{
    if (rule->kind == RULE_REFUSAL)
        return g_error_new_literal(SPOOLFS_ERROR, ERROR_DATA, rule->problem);
    g_autofree char *reason = rule_explain_row(rule, attempt->mapping.shape, batch_row(batch, row));
    return g_error_new(SPOOLFS_ERROR, ERROR_DATA, "%s %" G_GUINT64_FORMAT ": %s", attempt->mapping.rows->unit,
                       batch->lines[row], reason);
}

static bool drop_faults(RowStep *step, Batch *batch, GError **error)
{
    const Attempt *attempt = ((FaultStep *)step)->attempt;
    const GArray *faults = attempt->stage->faults;
    const Fault *end = &g_array_index(faults, Fault, faults->len);
    const Fault *fault = batch->rows ? first_fault_from(faults, batch_row_id(batch, 0)) : end;
    size_t kept = 0;
    for (size_t r = 0; r < batch->rows; r++) {
        if (fault == end || fault->id != batch_row_id(batch, r)) {
            batch_move_row(batch, kept++, r);
            continue;
        }
        const Rule *rule = fault++->rule;
        if (rule && !batch_reject(batch, batch->lines[r], batch_row(batch, r), batch->width, rule->name,
                                  explain(attempt, rule, batch, r), error))
            return false;
    }
    batch->rows = kept;
    return true;
}

/* A source whose unit changes is read one batch at a time. */
static bool note_file(RowStep *step, Batch *batch, G_GNUC_UNUSED GError **error)
{
    const Attempt *attempt = ((FaultStep *)step)->attempt;
    GArray *files = attempt->files;
    const char *unit = attempt->mapping.rows->unit;
    if (strcmp(g_array_index(files, FileStart, files->len - 1).unit, unit) != 0)
        g_array_append_val(files, ((FileStart){batch->line_base, g_strdup(unit)}));
    return true;
}

static void free_step(RowStep *step)
{
    g_free(step);
}

/* While the stage is being filled, the step notes where the files start. */
RowStep *fault_step_new(Attempt *attempt)
{
    bool drops = attempt->stage && attempt->stage->faults->len && attempt->staged.shape;
    bool notes = attempt->stage && !attempt->staged.shape && attempt->mapping.rows->one_at_a_time;
    FaultStep step = {{drops ? drop_faults : note_file, NULL, free_step}, attempt};
    return drops || notes ? g_memdup2(&step, sizeof step) : NULL;
}

/* What the database refuses in the stage becomes a fault. Other rejects come again with each pass. */
typedef struct {
    RejectSink sink;
    Stage *stage;
} StageRejects;

static void keep_reject(RejectSink *sink, const Reject *reject)
{
    Stage *stage = ((StageRejects *)sink)->stage;
    if (strcmp(reject->rule, RULE_DATABASE) == 0)
        stage_add_refusal(stage, reject);
    /* A journal tells of a delete only once. */
    stage->knows_all_keys &= rule_sees_columns(reject->rule) || stage->plan.options->mode == MODE_CHANGES;
}

static bool fill(Attempt *attempt, const LoadPlan *plan, RejectSink *rejects,
                 bool (*reopen)(Attempt *, GError **), GError **error)
{
    Connection *db = attempt->db;
    if (!attempt->write->options->max_errors)
        return attempt_send(attempt, plan, rejects, error);
    GError *failure = NULL;
    g_autoptr(GError) cause = NULL;
    bool undone;
    if (!db->driver->savepoint(db, SAVEPOINT_SET, error))
        return false;
    attempt_send(attempt, plan, rejects, &failure);
    if (db_conclude(db, failure, &undone, &cause))
        return true;
    if (undone && attempt_was_refused(attempt, cause))
        return reopen(attempt, error) && attempt_sift(attempt, plan, rejects, error);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

/* The columns that are not keys pass for generated ones, which are neither judged nor written. */
static bool open_keys(Attempt *attempt, GError **error)
{
    const TableWrite *write = attempt->write;
    Mapping *mapping = &attempt->mapping;
    if (!attempt_open(attempt, error))
        return false;
    for (Column *column = mapping->shape->columns; column < mapping->shape->columns + mapping->shape->count;
         column++)
        if (!column->generated_sql &&
            !g_strv_contains((const char *const *)write->table->shape->key, column->name)) {
            column->generated_sql = g_strdup("");
            column->null_is_numbered = false;
        }
    row_step_free(mapping->conform);
    mapping->conform = conform_step_new(&(ConformPlan){mapping->shape, attempt->db->driver, write->options,
                                                       mapping->rows->unit, write->feed->decimal_in_doubt});
    return true;
}

/* A key that does not fit its column is passed over, and counted. */
static bool stage_keys(const Attempt *whole, Feed *feed, const char *name, uint64_t *unfit, GError **error)
{
    g_autoptr(Options) options = options_copy(whole->write->options);
    options->max_errors = INT64_MAX;
    g_autoptr(Shape) shape = shape_copy(whole->write->table->shape);
    g_strfreev(shape->key);
    shape->key = g_strdupv((char **)stage_key(whole->stage));
    Table table = *whole->write->table;
    table.shape = shape;
    WriteResult result = {0};
    Attempt keys = {whole->db, &(TableWrite){&table, MODE_APPEND, options, feed, whole->write->cancel},
                    &result};
    bool done = open_keys(&keys, error);
    g_autoptr(Shape) masked = done ? shape_copy(keys.mapping.shape) : NULL;
    LoadPlan plan = {&table, masked, MODE_APPEND, .options = options, .stage = name};
    done = done && whole->db->driver->stager->create(whole->db, &plan, error) &&
           fill(&keys, &plan, NULL, open_keys, error);
    *unfit = result.rejected;
    mapping_clear(&keys.mapping);
    blame_clear(&result.blame);
    return done;
}

static bool stage_all_keys(Attempt *attempt, GError **error)
{
    const TableWrite *write = attempt->write;
    Stage *stage = attempt->stage;
    bool deletes = mode_has_strategy(write->mode) && !write->terms.is_partial;
    uint64_t unfit = 0;
    stage->has_touched = write->touched != NULL;
    stage->has_arrived = attempt->result->rejected && (deletes || write->terms.recycled) && stage_key(stage);
    stage->has_spelled_keys = !write->feed->shape;
    g_clear_pointer(&attempt->mapping.rows, row_source_free);
    if ((stage->has_touched && !stage_keys(attempt, write->touched, STAGE_TOUCHED, &unfit, error)) ||
        (stage->has_arrived && !stage_keys(attempt, write->feed, STAGE_ARRIVED, &unfit, error)))
        return false;
    stage->knows_all_keys &= !(unfit && stage->has_spelled_keys);
    return true;
}

bool attempt_screen(Attempt *attempt, GError **error)
{
    const TableWrite *write = attempt->write;
    Mapping staged = {.shape = shape_copy(attempt->mapping.shape), .key = g_strdupv(attempt->mapping.key)};
    LoadPlan plan = {write->table, staged.shape, write->mode, staged.key, write->options, write->counts};
    attempt->files = g_array_new(false, false, sizeof(FileStart));
    g_array_set_clear_func(attempt->files, file_start_clear);
    g_array_append_val(attempt->files, ((FileStart){0, g_strdup(attempt->mapping.rows->unit)}));
    if (!(attempt->stage = stage_new(attempt->db, &plan, &write->terms, error))) {
        mapping_clear(&staged);
        return false;
    }
    StageRejects rejects = {{keep_reject}, attempt->stage};
    bool filled = fill(attempt, &attempt->stage->plan, &rejects.sink, attempt_open, error);
    attempt->staged = staged;

    if (!filled || !stage_all_keys(attempt, error) || !stage_settle(attempt->stage, error) ||
        !stage_apply_checks(attempt->stage, error))
        return false;
    if (mode_has_strategy(write->mode) && !write->terms.is_partial && !attempt->stage->knows_all_keys)
        notes_add(write->notes,
                  "no row is taken to be gone, since a line whose key could not be read may be its");
    return true;
}

bool attempt_report(Attempt *attempt, GError **error)
{
    return (!attempt->result->rejected && !attempt->stage->faults->len) ||
           (attempt_open(attempt, error) && attempt_send(attempt, NULL, &attempt->rejects.sink, error));
}

static bool fail_on_first(Attempt *attempt, GError **error)
{
    Stage *stage = attempt->stage;
    if (!stage->guards && !stage->terms.strategy && !stage_apply_table_rules(stage, error))
        return false;
    g_autofree char *reason = stage_explain_first(stage, error);
    uint64_t id = g_array_index(stage->faults, Fault, 0).id;
    const FileStart *file = &g_array_index(attempt->files, FileStart, attempt->files->len - 1);
    while (file->line_base >= id && file->line_base)
        file--;
    return reason &&
           fail(error, ERROR_DATA,
                "%s %" G_GUINT64_FORMAT ": %s; correct it, or set max_errors to load the other rows",
                file->unit, id - file->line_base, reason);
}

bool attempt_judge_faults(Attempt *attempt, GError **error)
{
    int64_t allowed = attempt->write->options->max_errors;
    guint count = attempt->stage->faults->len;
    return count <= allowed || (allowed ? attempt_report(attempt, error) : fail_on_first(attempt, error));
}
