/* Sources, schemas, tables and partitions. */
#include "tree/tables.h"

#include "catalog/listing.h"
#include "copy/create.h"
#include "copy/load.h"
#include "core/names.h"
#include "recipe/suggest.h"
#include "staging/rules.h"
#include "tree/rows_intake.h"

enum { DEFINITION_ESTIMATE = 1024 };

typedef struct {
    Provider provider;
    Tree *tree;
} Tables;

static Place *resolve(Provider *provider, const Path *path, const Caller *caller, GError **error)
{
    return place_resolve(((Tables *)provider)->tree->sources, path, caller->cancel, error);
}

static Place *resolve_existing(Provider *provider, const Path *path, const Caller *caller, GError **error)
{
    g_autoptr(Place) place = resolve(provider, path, caller, error);
    if (place && (!place->exists || ((place->kind == PLACE_DDL || place->kind == PLACE_VIOLATIONS) &&
                                     place->table_kind == TABLE_VIEW)))
        return fail_null(error, ENOENT, "there is no such table");
    return g_steal_pointer(&place);
}

static bool claims(Provider *provider, const Path *path)
{
    return sources_find(((Tables *)provider)->tree->sources, path) != NULL;
}

static bool check_writable(const Place *place, GError **error)
{
    if (!source_check_writable(place->relation.source, error) || !options_check_whole(place->options, error))
        return false;
    if (place->table_kind == TABLE_VIEW)
        return fail(error, EACCES, "a view is read-only; write to the tables behind it");
    if (place->kind == PLACE_DESCRIPTION)
        return fail(error, EACCES, "a .schema file is read-only; to create a table, write its .ddl");
    if (place->kind == PLACE_SUGGESTION)
        return fail(error, EACCES, "a .suggest file is read-only; copy it to .pipes/NAME.pipe");
    return place->kind != PLACE_VIOLATIONS ||
           fail(error, EACCES, "a .violations file is read-only; correct the table's rows");
}

static bool stat_place(Provider *provider, const Path *path, const Caller *caller, Entry *entry,
                       GError **error)
{
    g_autoptr(Place) place = resolve_existing(provider, path, caller, error);
    if (!place)
        return false;
    const Relation *relation = &place->relation;
    entry->writable = check_writable(place, NULL);
    if (place->kind < PLACE_ROWS)
        return true;
    entry->kind = ENTRY_GENERATED;
    entry->size = place->kind == PLACE_ROWS ? place->estimated_bytes : DEFINITION_ESTIMATE;
    g_autofree char *schema = name_encode(relation->table.schema);
    g_autofree char *name = name_encode(relation->table.name);
    entry->identity = g_strjoin("/", path->parts[0], schema, name,
                                place->kind == PLACE_ROWS         ? NULL
                                : place->kind == PLACE_VIOLATIONS ? "violations"
                                : place->kind == PLACE_SUGGESTION ? "suggest"
                                                                  : "ddl",
                                NULL);
    return true;
}

static void list_table(const Place *folder, const TableEntry *entry, GArray *listed)
{
    bool for_backup = folder->options->list == LIST_TABLES;
    if (for_backup && entry->kind == TABLE_VIEW)
        return;
    g_autofree char *name = name_encode(entry->label);
    if (for_backup)
        listed_add(listed, g_strconcat(name, ".ddl", NULL), false);
    listed_add(listed, g_strconcat(name, ".", folder->options->format, NULL), false);
    if (!for_backup && entry->kind == TABLE_PARTITIONED)
        listed_add(listed, g_steal_pointer(&name), true);
}

static bool list_place(Provider *provider, const Path *path, const Caller *caller, GArray *listed,
                       GError **error)
{
    const GPtrArray *sources = ((Tables *)provider)->tree->sources;
    for (guint i = 0; !path->count && i < sources->len; i++)
        listed_add(listed, name_encode(((Source *)sources->pdata[i])->name), true);
    if (!claims(provider, path))
        return true;
    g_autoptr(Place) place = resolve(provider, path, caller, error);
    g_autoptr(Listing) listing =
        place ? listing_get(place->relation.source, place->schema, true, caller->cancel, error) : NULL;
    if (!listing)
        return false;
    for (char **schema = listing->schemas; schema && *schema; schema++)
        listed_add(listed, name_encode(*schema), true);
    for (guint i = 0; listing->tables && i < listing->tables->len; i++) {
        const TableEntry *entry = listing->tables->pdata[i];
        if (entry->parent ? table_name_equal(&entry->parent->name, &place->relation.table)
                          : place->kind == PLACE_SCHEMA)
            list_table(place, entry, listed);
    }
    return true;
}

static Content *open_violations(Tree *tree, const Path *path, const Place *place, Cancel *cancel,
                                Sighting *sighting, GError **error)
{
    Source *source = place->relation.source;
    g_auto(Lease) lease = {0};
    size_t count = 1, stem;
    FileType csv;
    file_type_of("t.csv", &csv, &stem);
    char *query = source_borrow(source, BORROW_BULK, cancel, NULL, &lease, error) &&
                          source->driver->begin_read(&lease.db, &count, &place->relation.table, 1,
                                                     place->options, error)
                      ? violations_query(lease.db, &place->relation.table, error)
                      : NULL;
    return query ? export_content_new(tree, path, place_of_query(source, path, query, csv), sighting) : NULL;
}

static Content *open_place(Provider *provider, const Path *path, const Caller *caller, Sighting *sighting,
                           GError **error)
{
    g_autoptr(Place) place = resolve_existing(provider, path, caller, error);
    if (!place)
        return NULL;
    if (place->kind == PLACE_ROWS)
        return export_content_new(((Tables *)provider)->tree, path, g_steal_pointer(&place), sighting);
    if (place->kind == PLACE_VIOLATIONS)
        return open_violations(((Tables *)provider)->tree, path, place, caller->cancel, sighting, error);
    g_autofree char *table = g_strndup(path->text, (size_t)(strrchr(path->text, '.') - path->text));
    char *text = place->kind == PLACE_SUGGESTION
                     ? suggest_pipe(&place->relation, table, place->options, caller->cancel, error)
                     : definition_text(place, caller->cancel, error);
    return text ? text_content_new(text) : NULL;
}

static bool classify(Provider *provider, const Path *path, bool *is_scratch, GError **error)
{
    PlaceKind kind;
    FileType type;
    size_t stem;
    const char *name = path_last(path);
    if (!source_check_writable(sources_find(((Tables *)provider)->tree->sources, path), error))
        return false;
    if (path->count < 3)
        return fail(error, EACCES, "a table goes in a schema's folder, such as %s/main or %s/public",
                    path->parts[0], path->parts[0]);
    *is_scratch = !place_name_is_file(name, &kind, &type, &stem);
    if (*is_scratch)
        return file_name_check_scratch(name, error);
    g_autofree char *table = name_decode(name, stem);
    return table || fail(error, ERROR_DATA,
                         "in a file's name, write a table's %% as %%25, and encode nothing else "
                         "but /, control characters and a leading . or @");
}

static const TableEntry *find_nearest(const Listing *listing, const char *name, size_t *least)
{
    const TableEntry *nearest = NULL;
    for (guint i = 0; i < listing->tables->len; i++) {
        const TableEntry *entry = listing->tables->pdata[i];
        size_t distance =
            entry->parent || entry->kind == TABLE_VIEW ? SIZE_MAX : name_distance(name, entry->label);
        nearest = distance < *least ? entry : nearest;
        *least = MIN(distance, *least);
    }
    return nearest;
}

/* A slip in the name would otherwise make a table of the first row. */
static Intake *refuse_append(const Place *place, const Path *path, Cancel *cancel, GError **error)
{
    const char *name = place->relation.table.name, *file = path_last(path);
    g_autoptr(Listing) listing = listing_get(place->relation.source, place->schema, false, cancel, NULL);
    size_t distance = SIZE_MAX, stem;
    const TableEntry *nearest = listing ? find_nearest(listing, name, &distance) : NULL;
    if (!nearest || !place_name_is_file(file, &(PlaceKind){0}, &(FileType){0}, &stem))
        return fail_null(error, ENOENT, "there is no such table, and " APPEND_NEVER_CREATES);
    g_autofree char *encoded = name_encode(nearest->label);
    return fail_null(error, ENOENT,
                     distance <= (strlen(name) + 1) / 2
                         ? "there is no such table (did you mean %s%s?), and " APPEND_NEVER_CREATES
                         : "there is no such table (the nearest is %s%s), and " APPEND_NEVER_CREATES,
                     encoded, file + stem);
}

static Intake *create_at(Provider *provider, const Path *path, const Caller *caller, bool appending,
                         GError **error)
{
    Tree *tree = ((Tables *)provider)->tree;
    g_autoptr(Place) place = resolve(provider, path, caller, error);
    if (!place && path->count > 3)
        error_append(error, "; a load cannot make a partition, so write to the table itself");
    if (!place || !check_writable(place, error))
        return NULL;
    if (!place->exists && appending)
        return refuse_append(place, path, caller->cancel, error);
    if (!place->exists && !place->options->create)
        return fail_null(
            error, ENOENT,
            "there is no such table, and create=no forbids making it; check the name, or set create=yes");
    if (place->kind != PLACE_ROWS && !caller_check_owner(caller, "writing a .ddl", error))
        return NULL;
    /* Writing a table's own .ddl back changes nothing. */
    if ((place->kind == PLACE_ROWS || !place->exists) &&
        !rows_check_access(place, appending, caller->cancel, error))
        return NULL;
    return place->kind == PLACE_ROWS ? rows_intake_new(tree, path, g_steal_pointer(&place), appending)
                                     : ddl_intake_new(tree, path, g_steal_pointer(&place));
}

static bool make_schema(Provider *provider, const Path *path, const Caller *caller, GError **error)
{
    Tree *tree = ((Tables *)provider)->tree;
    g_autofree char *name = name_decode(path_last(path), strlen(path_last(path)));
    if (path->count != 2 || !name)
        return fail(
            error, EPERM,
            "only a schema can be made with mkdir, in a source's folder; to copy a schema without its "
            "folders of partitions, read it through @list=tables/");
    if (!schema_create(sources_find(tree->sources, path), name, caller->cancel, error))
        return false;
    activity_log(tree->activity, path->text, "created the schema");
    return true;
}

static bool remove_place(Provider *provider, const Path *path, const Caller *caller, GError **error)
{
    Tree *tree = ((Tables *)provider)->tree;
    g_autoptr(Place) place = resolve_existing(provider, path, caller, error);
    if (!place)
        return false;
    if (place->kind != PLACE_DDL || !tree->allow_drop)
        return fail(
            error, EPERM,
            "tables and schemas are never removed or renamed as files; to replace a table use cp, and to "
            "drop one, mount with --allow-drop and remove its .ddl");
    /* A listing with .ddl files is what rm -r and rsync --delete would walk. */
    if (place->options->list == LIST_TABLES)
        return fail(error, EPERM, "no table is dropped under list=tables; remove its .ddl under @list=all/");
    if (!caller_check_owner(caller, "dropping a table", error) ||
        !definition_drop(&place->relation, place->options, caller->cancel, error))
        return false;
    activity_log(tree->activity, path->text, "dropped the table");
    return true;
}

Provider *tables_provider_new(Tree *tree)
{
    Tables *self = g_new(Tables, 1);
    *self = (Tables){
        {claims, stat_place, list_place, open_place, classify, create_at, make_schema, remove_place}, tree};
    return &self->provider;
}
