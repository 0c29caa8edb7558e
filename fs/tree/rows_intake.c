/* A file written to a table's name becomes a load. */
#include "tree/rows_intake.h"

#include "copy/load.h"
#include "tree/tables.h"

typedef struct {
    Intake intake;
    Tree *tree;
    char *subject;
    Place *place;
    LoadMode mode;
    bool is_partial;    /* the file was opened to append to */
    const Path *origin; /* of the file that is being loaded; or NULL */
} RowsIntake;

static FileFeedPlan plan_feed(const RowsIntake *self, Rereadable *bytes, Cancel *cancel)
{
    return (FileFeedPlan){bytes, self->place->type, self->place->options,
                          !mode_mirrors(self->mode) || self->is_partial, .cancel = cancel};
}

static bool rehearse(Intake *intake, Rereadable *bytes, Cancel *cancel, GError **error)
{
    const RowsIntake *self = (RowsIntake *)intake;
    FileFeedPlan plan = plan_feed(self, bytes, cancel);
    plan.growing = true;
    g_autoptr(Feed) feed = file_feed_new(&plan);
    return load_rehearse(
        &(LoadRequest){&self->place->relation, self->place->options, self->mode, feed, cancel},
        intake->writer_ignores_close, error);
}

/* The rows behind a file of the same format, or NULL. */
static Place *resolve_origin(const RowsIntake *self, const Path *path, Cancel *cancel)
{
    if (!path)
        return NULL;
    g_autoptr(Place) origin = path_is_in_queries(path)
                                  ? query_resolve(self->tree, path, NULL)
                                  : place_resolve(self->tree->sources, path, cancel, NULL);
    bool alike = origin && origin->exists && origin->kind == PLACE_ROWS &&
                 origin->type.format == self->place->type.format &&
                 origin->type.compressed == self->place->type.compressed;
    return alike ? g_steal_pointer(&origin) : NULL;
}

static bool takes_copy(Intake *intake, const Path *path, Cancel *cancel)
{
    const RowsIntake *self = (RowsIntake *)intake;
    g_autoptr(Place) origin = resolve_origin(self, path, cancel);
    return origin && !options_change_spelling(origin->options) &&
           !options_change_spelling(self->place->options);
}

static Table *define_origin(void *intake, Cancel *cancel)
{
    const RowsIntake *self = intake;
    g_autoptr(Place) origin = resolve_origin(self, self->origin, cancel);
    return origin ? relation_define_copy(&origin->relation, origin->options, cancel, NULL)
                  : tree_define(self->tree, self->origin, cancel);
}

static Feed *open_feed(RowsIntake *self, const Delivery *delivery, const Place *origin, SpoolBytes *bytes,
                       GError **error)
{
    if (!delivery->spool && !origin)
        return fail_null(error, ENOENT, "the table to copy, %s, cannot be found", delivery->origin->text);
    if (origin)
        origin->options->as_documents = self->place->relation.source->driver->keeps_documents;
    if (!delivery->spool)
        return table_feed_new(&origin->relation, origin->options, &self->tree->spools, delivery->cancel,
                              delivery->notes, error);
    FileFeedPlan plan = plan_feed(self, &bytes->bytes, delivery->cancel);
    self->origin = delivery->origin;
    plan.define_origin = self->origin ? define_origin : NULL;
    plan.context = self;
    plan.notes = delivery->notes;
    return file_feed_new(&plan);
}

static void log_result(const RowsIntake *self, const LoadResult *result, Notes *notes)
{
    Activity *activity = self->tree->activity;
    if (result->empty) {
        activity_log(activity, self->subject, "the file is empty; nothing changed");
        return;
    }
    if (result->rejected)
        notes_add(notes, "%" G_GUINT64_FORMAT " bad rows were set aside in .jobs/rejects.jsonl",
                  result->rejected);
    activity_log_notes(activity, self->subject, notes);
    g_autofree char *changes =
        mode_has_strategy(self->mode) && !result->created ? changes_describe(&result->changes) : NULL;
    activity_log(activity, self->subject, "loaded %" G_GUINT64_FORMAT " rows (%s)%s%s", result->rows,
                 result->created ? "new table" : mode_name(self->mode), changes ? ": " : "",
                 changes ? changes : "");
}

static bool commit(Intake *intake, const Delivery *delivery, GError **error)
{
    RowsIntake *self = (RowsIntake *)intake;
    g_autoptr(Place) origin = resolve_origin(self, delivery->origin, delivery->cancel);
    SpoolBytes bytes = spool_bytes(delivery->spool);
    g_autoptr(Feed) feed = open_feed(self, delivery, origin, &bytes, error);
    if (!feed)
        return false;
    ActivityRejects rejects = activity_rejects(self->tree->activity, self->subject);
    bool guarded = delivery->seen && delivery->seen->has_fingerprint;
    uint64_t seen = guarded ? delivery->seen->fingerprint : 0;
    LoadRequest request = {
        &self->place->relation, self->place->options, self->mode,    feed,
        delivery->cancel,       delivery->notes,      &rejects.sink, guarded ? &seen : NULL,
        self->is_partial};
    LoadResult result;
    if (!load_table(&request, &result, error))
        return false;
    if (guarded)
        delivery->seen->fingerprint = seen;
    if (guarded && result.created)
        delivery->seen->has_fingerprint = false;
    log_result(self, &result, delivery->notes);
    return true;
}

static void free_intake(Intake *intake)
{
    RowsIntake *self = (RowsIntake *)intake;
    place_free(self->place);
    g_free(self->subject);
    g_free(self);
}

static LoadMode choose_mode(const Place *place, bool appending)
{
    return appending && mode_replaces(place->options->mode) ? MODE_APPEND : place->options->mode;
}

bool rows_check_access(const Place *place, bool appending, Cancel *cancel, GError **error)
{
    const DatabaseDriver *driver = place->relation.source->driver;
    LoadRequest request = {.target = &place->relation,
                           .options = place->options,
                           .mode = choose_mode(place, appending),
                           .cancel = cancel};
    if (place->exists && mode_has_strategy(request.mode) &&
        !driver_check_has(driver, driver->stager, "mode=sync, history or changes", error))
        return false;
    return load_check_access(&request, error);
}

Intake *rows_intake_new(Tree *tree, const Path *path, Place *place, bool appending)
{
    RowsIntake *self = g_new(RowsIntake, 1);
    *self = (RowsIntake){.intake = {rehearse, takes_copy, commit, free_intake},
                         .tree = tree,
                         .subject = g_strdup(path->text),
                         .place = place,
                         .mode = choose_mode(place, appending),
                         .is_partial = appending};
    return &self->intake;
}
