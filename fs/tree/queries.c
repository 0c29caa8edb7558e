/* SOURCE/.queries: each NAME.sql is kept as a file in the state folder, and has its result beside it. */
#include <glib/gstdio.h>

#include "tree/query_check.h"
#include "tree/saved_text.h"
#include "tree/tables.h"

#define FOLDER ".queries"
#define EXTENSION ".sql"

enum { RESULT_ESTIMATE = 4096 };

typedef struct {
    Provider provider;
    Tree *tree;
} Queries;

bool path_is_in_queries(const Path *path)
{
    return path->count >= 2 && strcmp(path->parts[1], FOLDER) == 0;
}

static bool claims(Provider *provider, const Path *path)
{
    return path_is_in_queries(path) && sources_find(((Queries *)provider)->tree->sources, path);
}

static char *stored_folder(const Tree *tree, const Path *path)
{
    return g_build_filename(tree->state_folder, "queries", path->parts[0], NULL);
}

static bool names_query(const char *name)
{
    return *name != '.' && g_str_has_suffix(name, EXTENSION);
}

/* The stored file behind NAME.sql or one of its results; or NULL. */
static char *stored_file(const Tree *tree, const Path *path, FileType *type)
{
    const char *name = path_last(path);
    size_t stem = strlen(name) - (names_query(name) ? strlen(EXTENSION) : 0);
    if (path->count != 3 || *name == '.' || (!names_query(name) && !file_type_of(name, type, &stem)))
        return NULL;
    g_autofree char *folder = stored_folder(tree, path);
    return g_strdup_printf("%s/%.*s" EXTENSION, folder, (int)stem, name);
}

static char *read_query(const Tree *tree, const Path *path, FileType *type, GError **error)
{
    g_autofree char *file = stored_file(tree, path, type);
    char *text;
    return file && g_file_get_contents(file, &text, NULL, NULL)
               ? text
               : fail_null(error, ENOENT, "there is no such query");
}

Place *query_resolve(Tree *tree, const Path *path, GError **error)
{
    FileType type = {0};
    Source *source = sources_find(tree->sources, path);
    char *query = read_query(tree, path, &type, error);
    return query ? place_of_query(source, path, query, type) : NULL;
}

static bool stat_query(Provider *provider, const Path *path, const Caller *caller, Entry *entry,
                       GError **error)
{
    *entry = (Entry){ENTRY_FOLDER, .writable = true, .private = true};
    if (path->count == 2)
        return true;
    FileType type;
    g_autofree char *query = caller_check_owner(caller, FOLDER, error)
                                 ? read_query(((Queries *)provider)->tree, path, &type, error)
                                 : NULL;
    if (!query)
        return false;
    entry->writable = names_query(path_last(path));
    entry->kind = entry->writable ? ENTRY_STORED : ENTRY_GENERATED;
    entry->size = entry->writable ? strlen(query) : RESULT_ESTIMATE;
    return true;
}

static bool list_queries(Provider *provider, const Path *path, const Caller *caller, GArray *listed,
                         GError **error)
{
    const Tree *tree = ((Queries *)provider)->tree;
    const Source *source = sources_find(tree->sources, path);
    if (source && path->count == 1 && caller->is_owner)
        listed_add(listed, g_strdup(FOLDER), true);
    if (!claims(provider, path))
        return true;
    if (!caller_check_owner(caller, FOLDER, error))
        return false;
    g_autoptr(Options) options = source_options_at(source, path);
    g_autofree char *folder = stored_folder(tree, path);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        if (!names_query(name))
            continue;
        listed_add(listed, g_strdup(name), false);
        listed_add(listed,
                   g_strdup_printf("%.*s.%s", (int)(strlen(name) - strlen(EXTENSION)), name, options->format),
                   false);
    }
    return true;
}

static Content *open_query(Provider *provider, const Path *path, const Caller *caller, Sighting *sighting,
                           GError **error)
{
    Tree *tree = ((Queries *)provider)->tree;
    g_autoptr(Place) place =
        caller_check_owner(caller, FOLDER, error) ? query_resolve(tree, path, error) : NULL;
    if (!place)
        return NULL;
    if (names_query(path_last(path)))
        return text_content_new(g_steal_pointer(&place->relation.query));
    return export_content_new(tree, path, g_steal_pointer(&place), sighting);
}

static bool classify(G_GNUC_UNUSED Provider *provider, const Path *path, bool *is_scratch, GError **error)
{
    *is_scratch = !names_query(path_last(path));
    return !*is_scratch || file_name_check_scratch(path_last(path), NULL) ||
           fail(error, EACCES, "a query's result is read-only; write the query as NAME.sql");
}

static bool check_query(const SavedText *saved, const char *query, Cancel *cancel, GError **error)
{
    return query_check(saved->context, query, cancel, error);
}

static bool check_start(const SavedText *saved, const char *text, Cancel *cancel, GError **error)
{
    return query_check_start(saved->context, text, cancel, error);
}

static Intake *create_query(Provider *provider, const Path *path, const Caller *caller, bool appending,
                            GError **error)
{
    Tree *tree = ((Queries *)provider)->tree;
    bool is_scratch;
    FileType type;
    if (!caller_check_owner(caller, FOLDER, error) || !classify(provider, path, &is_scratch, error))
        return NULL;
    return saved_text_intake_new((SavedText){stored_file(tree, path, &type), check_query,
                                             sources_find(tree->sources, path), check_start},
                                 appending);
}

static bool remove_query(Provider *provider, const Path *path, const Caller *caller, GError **error)
{
    FileType type;
    if (!caller_check_owner(caller, FOLDER, error))
        return false;
    if (!names_query(path_last(path)))
        return fail(error, EPERM, "only a query's .sql file can be removed; its results go with it");
    g_autofree char *file = stored_file(((Queries *)provider)->tree, path, &type);
    return g_unlink(file) == 0 || fail_errno(error, "cannot remove %s", file);
}

Provider *queries_provider_new(Tree *tree)
{
    Queries *self = g_new(Queries, 1);
    *self = (Queries){
        {claims, stat_query, list_queries, open_query, classify, create_query, NULL, remove_query}, tree};
    return &self->provider;
}
