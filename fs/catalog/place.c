#include "catalog/place.h"

#include "catalog/listing.h"
#include "core/names.h"

Source *sources_find(const GPtrArray *sources, const Path *path)
{
    g_autofree char *name = path->count ? name_decode(path->parts[0], strlen(path->parts[0])) : NULL;
    for (guint i = 0; name && i < sources->len; i++)
        if (strcmp(((Source *)sources->pdata[i])->name, name) == 0)
            return sources->pdata[i];
    return NULL;
}

Options *source_options_at(const Source *source, const Path *path)
{
    Options *options = options_copy(source->options);
    options_overlay(options, path->options);
    return options;
}

bool place_name_is_file(const char *name, PlaceKind *kind, FileType *type, size_t *stem_length)
{
    if (*name == '.')
        return false;
    *kind = PLACE_ROWS;
    if (file_type_of(name, type, stem_length))
        return true;
    const char *dot = strrchr(name, '.');
    if (!dot)
        return false;
    *stem_length = (size_t)(dot - name);
    *kind = strcmp(dot, ".ddl") == 0          ? PLACE_DDL
            : strcmp(dot, ".violations") == 0 ? PLACE_VIOLATIONS
            : strcmp(dot, ".suggest") == 0    ? PLACE_SUGGESTION
                                              : PLACE_DESCRIPTION;
    return *kind != PLACE_DESCRIPTION || strcmp(dot, ".schema") == 0;
}

Place *place_of_query(Source *source, const Path *path, char *query, FileType type)
{
    Place *place = g_new(Place, 1);
    *place = (Place){PLACE_ROWS,     {source, .query = query},
                     .exists = true, .table_kind = TABLE_VIEW,
                     .type = type,   .options = source_options_at(source, path)};
    return place;
}

void place_free(Place *place)
{
    if (!place)
        return;
    relation_clear(&place->relation);
    options_free(place->options);
    g_free(place->schema);
    g_free(place);
}

static bool nothing_there(GError **error)
{
    return fail(error, ENOENT, "there is no such file or folder");
}

static bool find_schema(Place *place, G_GNUC_UNUSED const Path *path, bool fresh, Cancel *cancel,
                        GError **error)
{
    g_autoptr(Listing) listing = listing_get(place->relation.source, NULL, fresh, cancel, error);
    if (!listing)
        return false;
    place->kind = PLACE_SCHEMA;
    place->exists = g_strv_contains((const char *const *)listing->schemas, place->schema);
    return place->exists || nothing_there(error);
}

static const TableEntry *find_entry(const Listing *listing, const TableEntry *parent, const char *name)
{
    if (!parent)
        return g_hash_table_lookup(listing->index, name);
    for (guint i = 0; i < listing->tables->len; i++) {
        const TableEntry *entry = listing->tables->pdata[i];
        if (entry->parent == parent && strcmp(entry->label, name) == 0)
            return entry;
    }
    return NULL;
}

static void take_entry(Place *place, const TableEntry *entry)
{
    place->exists = true;
    place->relation.table = table_name_copy(&entry->name);
    place->table_kind = entry->kind;
    place->estimated_bytes = entry->estimated_bytes;
}

static bool find_table(Place *place, const Path *path, bool fresh, Cancel *cancel, GError **error)
{
    g_autoptr(Listing) listing = listing_get(place->relation.source, place->schema, fresh, cancel, error);
    if (!listing)
        return false;
    const TableEntry *entry = NULL;
    for (size_t i = 2; i < path->count; i++) {
        const char *part = path->parts[i];
        const TableEntry *parent = entry;
        size_t stem;
        bool is_file = i + 1 == path->count && place_name_is_file(part, &place->kind, &place->type, &stem);
        g_autofree char *name = name_decode(part, is_file ? stem : strlen(part));
        if (!name)
            return nothing_there(error);
        g_autofree char *styled = name_restyle(name, place->options->names);
        entry = find_entry(listing, parent, name);
        entry = entry ? entry : find_entry(listing, parent, styled);
        if (!entry && is_file && !parent && fresh) {
            place->exists = false;
            place->relation.table = (TableName){g_strdup(place->schema), g_steal_pointer(&styled)};
            return true;
        }
        if (!entry || (!is_file && entry->kind != TABLE_PARTITIONED))
            return nothing_there(error);
        place->kind = is_file ? place->kind : PLACE_PARTITIONS;
    }
    take_entry(place, entry);
    return true;
}

/* What the cache lacks may have been made a moment ago, so a miss is looked up again. */
static bool find_twice(bool (*find)(Place *, const Path *, bool, Cancel *, GError **), Place *place,
                       const Path *path, Cancel *cancel, GError **error)
{
    g_autoptr(GError) missed = NULL;
    if (find(place, path, false, cancel, &missed))
        return true;
    if (error_code(missed) == ENOENT)
        return find(place, path, true, cancel, error);
    g_propagate_error(error, g_steal_pointer(&missed));
    return false;
}

Place *place_resolve(const GPtrArray *sources, const Path *path, Cancel *cancel, GError **error)
{
    Source *source = sources_find(sources, path);
    /* No encoded name starts with a dot, so the database need not be asked about one. */
    if (!source || *path_last(path) == '.') {
        nothing_there(error);
        return NULL;
    }
    g_autoptr(Place) place = g_new(Place, 1);
    *place = (Place){PLACE_SOURCE, {source}, .exists = true, .options = source_options_at(source, path)};
    if (path->count == 1)
        return g_steal_pointer(&place);
    place->schema = name_decode(path->parts[1], strlen(path->parts[1]));
    bool found = place->schema ? find_twice(find_schema, place, path, cancel, error) : nothing_there(error);
    if (found && path->count > 2)
        found = find_twice(find_table, place, path, cancel, error);
    return found ? g_steal_pointer(&place) : NULL;
}
