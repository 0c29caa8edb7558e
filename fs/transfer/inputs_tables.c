/* Finds the tables and saved queries that a path in the mount names. Any part of it may be a glob. */
#include <fnmatch.h>

#include "catalog/listing.h"
#include "journals/journal.h"
#include "transfer/plan.h"

#define QUERY_EXTENSION ".sql"

static bool is_named(const char *part, const char *name)
{
    g_autofree char *encoded = name_encode(name);
    return strcmp(part, encoded) == 0;
}

static bool matches(const char *part, const char *name)
{
    g_autofree char *encoded = name_encode(name);
    return fnmatch(part, encoded, 0) == 0;
}

/* A table may be named as its file is. */
static char *without_extension(const char *part)
{
    FileType type;
    size_t stem;
    return file_type_of(part, &type, &stem) ? g_strndup(part, stem) : g_strdup(part);
}

static void add_table(Transfer *transfer, const Location *from, const char *label, const TableEntry *entry)
{
    Input *input = input_add(transfer, label, from->source, from->path);
    input->relation = (Relation){from->source, table_name_copy(&entry->name)};
    input->name = (TableName){g_strdup(entry->name.schema), g_strdup(entry->label)};
    input->keeps_schema = from->source->driver->create_schema != NULL;
}

/* The entries directly below any of `parents` that a part names: one exactly, or else as a glob. */
static GPtrArray *find_below(const Listing *listing, const GPtrArray *parents, const char *part, bool *exact)
{
    GPtrArray *found = g_ptr_array_new();
    for (guint i = 0; i < listing->tables->len; i++) {
        TableEntry *entry = listing->tables->pdata[i];
        bool placed = parents ? g_ptr_array_find((GPtrArray *)parents, entry->parent, NULL) : !entry->parent;
        *exact = (placed || !parents) && is_named(part, placed ? entry->label : entry->name.name);
        if (*exact)
            g_ptr_array_set_size(found, 0);
        if (*exact || (placed && is_glob(part) && matches(part, entry->label)))
            g_ptr_array_add(found, entry);
        if (*exact)
            break;
    }
    return found;
}

static bool add_tables(Transfer *transfer, const Location *from, const char *schema, GError **error)
{
    const Path *path = from->path;
    g_autoptr(Listing) listing = listing_get(from->source, schema, true, &transfer->cancel, error);
    g_autoptr(GPtrArray) found = NULL;
    bool exact = false;
    if (!listing)
        return false;
    for (size_t i = 2; i < MAX(path->count, 3); i++) {
        g_autofree char *part = i >= path->count       ? g_strdup("*")
                                : i + 1 == path->count ? without_extension(path->parts[i])
                                                       : g_strdup(path->parts[i]);
        g_autoptr(GPtrArray) parents = found;
        found = find_below(listing, parents, part, &exact);
        transfer->is_set |= !exact;
    }
    for (guint i = 0; i < found->len; i++) {
        const TableEntry *entry = found->pdata[i];
        g_autofree char *qualified = g_strjoin(".", entry->name.schema, entry->name.name, NULL);
        if (!name_is_wanted(transfer, entry->name.name, qualified))
            continue;
        g_autofree char *label = relation_label(&(Relation){from->source, entry->name});
        if (entry->kind == TABLE_VIEW && !exact)
            transfer_leave_out(transfer, "view \"%s\"", entry->name.name);
        else
            add_table(transfer, from, label, entry);
    }
    if (path->count <= 2)
        g_ptr_array_add(transfer->schemas, g_strdup(schema));
    return true;
}

char *saved_queries_glob(const Path *path)
{
    g_autofree char *stem = without_extension(path->count == 2 ? "*" : path_last(path));
    return g_strconcat(stem, g_str_has_suffix(stem, QUERY_EXTENSION) ? "" : QUERY_EXTENSION, NULL);
}

static bool add_saved_queries(Transfer *transfer, const Location *from, GError **error)
{
    const Path *path = from->path;
    g_autofree char *folder =
        g_build_filename(transfer->around->state_folder, "queries", path->parts[0], NULL);
    g_autofree char *wanted = saved_queries_glob(path);
    transfer->is_set = is_glob(wanted);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *file; files && path->count <= 3 && (file = g_dir_read_name(files));) {
        if (!g_str_has_suffix(file, QUERY_EXTENSION))
            continue;
        g_autofree char *name = g_strndup(file, strlen(file) - strlen(QUERY_EXTENSION));
        if (fnmatch(wanted, file, 0) != 0 || !name_is_wanted(transfer, name, file))
            continue;
        g_autofree char *label = g_strjoin("/", path->parts[0], path->parts[1], file, NULL);
        g_autofree char *stored = g_build_filename(folder, file, NULL);
        Input *input = input_add(transfer, label, from->source, path);
        input->relation.source = from->source;
        input_name_by_file(input, name);
        if (!g_file_get_contents(stored, &input->relation.query, NULL, error))
            return false;
    }
    return true;
}

static bool add_journals(Transfer *transfer, const Location *from, GError **error)
{
    const Path *path = from->path;
    const char *wanted = path->count == 2 ? "*" : path->parts[2];
    if (path->count > 3)
        return fail(error, ERROR_DATA,
                    "from: name the journal's folder; to keep its list of changes, use cp");
    g_auto(GStrv) folders = journals_list(from->source, &transfer->cancel, error);
    if (!folders)
        return false;
    bool exact = g_strv_contains((const char *const *)folders, wanted);
    transfer->is_set = !exact;
    for (char **folder = folders; *folder; folder++) {
        g_auto(Relation) relation = {from->source};
        journal_folder_parse(*folder, &relation.table);
        if ((exact ? strcmp(wanted, *folder) : fnmatch(wanted, *folder, 0)) != 0 ||
            !name_is_wanted(transfer, relation.table.name, *folder))
            continue;
        g_autofree char *label = g_strjoin("/", path->parts[0], JOURNALS_FOLDER, *folder, NULL);
        add_table(transfer, from, label, &(TableEntry){relation.table, .label = relation.table.name});
    }
    return exact || is_glob(wanted) ||
           fail(error, ENOENT, "from: there is no journal %s; start it with mkdir in a mount", path->text);
}

bool inputs_find_tables(Transfer *transfer, const Location *from, GError **error)
{
    const Path *path = from->path;
    transfer->origin = from->source;
    if (path->count > 1 && strcmp(path->parts[1], ".queries") == 0)
        return add_saved_queries(transfer, from, error);
    if (path->count > 1 && strcmp(path->parts[1], JOURNALS_FOLDER) == 0)
        return add_journals(transfer, from, error);
    g_autoptr(Listing) listing = listing_get(from->source, NULL, true, &transfer->cancel, error);
    if (!listing)
        return false;
    const char *wanted = path->count > 1 ? path->parts[1] : "*";
    for (char **schema = listing->schemas; *schema; schema++)
        if (is_named(wanted, *schema))
            return add_tables(transfer, from, *schema, error);
    transfer->is_set = true;
    g_autofree char *names = g_strjoinv(", ", listing->schemas);
    if (!is_glob(wanted))
        return fail(error, ENOENT, "%s has no schema \"%s\"; its schemas are %s", from->source->name, wanted,
                    names);
    for (char **schema = listing->schemas; *schema; schema++)
        if (matches(wanted, *schema) && !add_tables(transfer, from, *schema, error))
            return false;
    return true;
}
