#include "catalog/listing.h"
#include "tree/tables.h"

enum { MARK_WAIT_MS = 1000 };

typedef struct {
    Content content;
    Tree *tree;
    char *subject;
    Supplier *supplier;
    Sighting *sighting;
    bool fingerprints;
    pthread_mutex_t lock; /* guards the start of the export */
    Export *export;
} ExportContent;

static void record_end(void *context, const ExportResult *result)
{
    ExportContent *self = context;
    activity_log_notes(self->tree->activity, self->subject, result->notes);
    if (result->error && error_code(result->error) != ERROR_CANCELLED)
        activity_fail(self->tree->activity, self->subject, result->error);
    if (result->error)
        return;
    self->sighting->size = result->size;
    self->sighting->fingerprint = result->fingerprint;
    self->sighting->has_fingerprint = self->fingerprints;
    self->sighting->complete = true;
}

static Output *start(Content *content)
{
    ExportContent *self = (ExportContent *)content;

    HOLD(&self->lock);
    if (!self->export)
        self->export = export_start(&(ExportRequest){self->supplier, &self->tree->spools,
                                                     &self->tree->stopping, self->fingerprints,
                                                     self->sighting->only_streams, record_end, self});
    return export_output(self->export);
}

static ssize_t read_export(Content *content, uint64_t offset, char *to, size_t length, Cancel *cancel,
                           GError **error)
{
    Output *output = start(content);
    /* The next row of a pipe may be long in coming. */
    if (((ExportContent *)content)->sighting->takes_short_reads) {
        if (output_read(output, offset, to, 1, cancel, error) < 0)
            return -1;
        length = MIN(length, MAX(output_length(output), offset + 1) - offset);
    }
    return output_read(output, offset, to, length, cancel, error);
}

static bool measure_export(Content *content, uint64_t *size, Cancel *cancel, GError **error)
{
    return output_size(start(content), size, cancel, error);
}

static void free_export(Content *content)
{
    ExportContent *self = (ExportContent *)content;
    export_free(self->export);
    self->supplier->free(self->supplier);
    sighting_unref(self->sighting);
    g_free(self->subject);
    g_free(self);
}

Content *supplied_content_new(Tree *tree, const Path *path, Supplier *supplier, bool may_be_saved,
                              Sighting *sighting)
{
    ExportContent *self = g_new(ExportContent, 1);
    *self = (ExportContent){{read_export, measure_export, free_export},
                            tree,
                            g_strdup(path->text),
                            supplier,
                            sighting_ref(sighting),
                            !sighting->only_streams && may_be_saved,
                            PTHREAD_MUTEX_INITIALIZER};
    return &self->content;
}

typedef struct {
    Supplier supplier;
    Place *place;
    bool is_marked;
    char *mark;         /* of the database, from just before the snapshot; or NULL */
    Freshness if_equal; /* what that mark, seen again, shows */
} PlaceSupplier;

static char *take_mark(const Place *place, Freshness freshness, Cancel *cancel)
{
    Source *source = place->relation.source;
    g_auto(Lease) lease = {0};
    Patience patience = patience_of(cancel, MARK_WAIT_MS);
    if (!source->driver->mark ||
        !source_borrow(source, BORROW_BRIEFLY | BORROW_IF_FREE, &patience.cancel, NULL, &lease, NULL))
        return NULL;
    return source->driver->mark(lease.db, freshness == FRESHNESS_SAME ? &place->relation.table : NULL);
}

static void mark_start(PlaceSupplier *self, Cancel *cancel)
{
    const Place *place = self->place;
    /* A user's SQL may ask for the time, or for a random number. */
    if (place->table_kind != TABLE_VIEW && !place->options->where)
        self->mark = take_mark(place, self->if_equal = FRESHNESS_SAME, cancel);
    if (!self->mark)
        self->mark = take_mark(place, self->if_equal = FRESHNESS_UNTOUCHED, cancel);
}

static Freshness judge_freshness(Content *content, Cancel *cancel)
{
    const PlaceSupplier *self = (PlaceSupplier *)((ExportContent *)content)->supplier;
    g_autofree char *now = self->mark ? take_mark(self->place, self->if_equal, cancel) : NULL;
    return now && strcmp(now, self->mark) == 0 ? self->if_equal : FRESHNESS_UNKNOWN;
}

static Supply *begin_supply(Supplier *supplier, Cancel *cancel, Notes *notes, GError **error)
{
    PlaceSupplier *self = (PlaceSupplier *)supplier;
    if (self->is_marked)
        mark_start(self, cancel);
    return table_supply_new(&self->place->relation, supplier->options, cancel, notes, error);
}

static void free_supplier(Supplier *supplier)
{
    place_free(((PlaceSupplier *)supplier)->place);
    g_free(((PlaceSupplier *)supplier)->mark);
    g_free(supplier);
}

Content *export_content_new(Tree *tree, const Path *path, Place *place, Sighting *sighting)
{
    place->options->as_documents = !place->type.format->delimiter;
    PlaceSupplier supplier = {
        {begin_supply, free_supplier, place->options, place->type}, place, !sighting->only_streams};
    Content *content = supplied_content_new(tree, path, g_memdup2(&supplier, sizeof supplier),
                                            !options_partial_key(place->options) && !place->relation.query &&
                                                !place->relation.source->driver->keeps_documents,
                                            sighting);
    content->freshness = judge_freshness;
    return content;
}
