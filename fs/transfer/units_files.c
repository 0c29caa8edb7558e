/* Chooses the file that each input goes to. */
#include "transfer/plan.h"

uint64_t part_number(const char *stem)
{
    const char *dash = strrchr(stem, '-');
    guint64 number = 0;
    if (dash && dash > stem && strlen(dash) == strlen("-00001"))
        g_ascii_string_to_unsigned(dash + 1, 10, 1, MAX_PARTS, &number, NULL);
    return number;
}

/* A dot would set a schema apart, and a number after a dash would make it a part. */
static char *encode(const char *name)
{
    g_autofree char *encoded = name_encode(name);
    GString *text = g_string_new(encoded);
    g_string_replace(text, ".", "%2E", 0);
    if (part_number(text->str))
        g_string_replace(text, "-", "%2D", 0);
    return g_string_free(text, false);
}

char *file_path_for(const char *folder, const char *schema, const char *name, const char *format)
{
    g_autofree char *prefix = encode(schema ? schema : "");
    g_autofree char *stem = encode(name);
    g_autofree char *file = g_strconcat(prefix, schema ? "." : "", stem, ".", format, NULL);
    return g_build_filename(folder, file, NULL);
}

static bool has_several_schemas(const Transfer *transfer)
{
    const Input *first = transfer->inputs->pdata[0];
    for (guint i = 1; i < transfer->inputs->len; i++)
        if (g_strcmp0(((Input *)transfer->inputs->pdata[i])->name.schema, first->name.schema) != 0)
            return true;
    return false;
}

static bool aim_at(Transfer *transfer, GHashTable *by_label, Input *input, const char *path, bool merging,
                   GError **error)
{
    Store *store = transfer->target_store;
    StoredInfo info;
    size_t stem;
    if (merging && transfer->inputs->len > 1 && g_strcmp0(input->path, path) == 0)
        return fail(
            error, ERROR_DATA,
            "%s is both the result and one of the files to merge; write it elsewhere, or use exclude=", path);
    if (!location_admit(transfer->around, path, error) || !store_stat(store, path, &info, error))
        return false;
    Unit *unit = unit_gather(transfer, by_label, path, input, merging, error);
    if (unit && !unit->path) {
        unit->path = g_strdup(path);
        unit->exists = info.kind != STORED_NOTHING;
        file_type_of(path, &unit->type, &stem);
    }
    return unit != NULL;
}

bool target_look_at_files(Transfer *transfer, const Location *to, GError **error)
{
    const char *path = *to->files;
    g_autofree char *name = g_path_get_basename(path);
    StoredInfo info;
    if (!(transfer->target_store = location_open_store(transfer, path, error)) ||
        !location_admit(transfer->around, path, error) ||
        !store_stat(transfer->target_store, path, &info, error))
        return false;
    bool is_folder = info.kind == STORED_FOLDER ||
                     (info.kind == STORED_NOTHING && (to->names_folder || !strchr(name, '.')));
    transfer->target_file = is_folder ? NULL : path;
    return true;
}

static bool check_format(const Transfer *transfer, GError **error)
{
    FileType type;
    size_t stem;
    return !transfer->target_file || ((Input *)transfer->inputs->pdata[0])->verbatim ||
           file_type_of(transfer->target_file, &type, &stem) ||
           fail(error, ERROR_DATA,
                "to: %s does not end in .csv, .tsv or .jsonl, with or without .zst; for a folder, end it "
                "with /, and for a database, make it a source",
                transfer->target_file);
}

bool units_aim_at_files(Transfer *transfer, const Location *to, GError **error)
{
    bool folder = !transfer->target_file;
    if (!check_format(transfer, error))
        return false;
    g_autoptr(GHashTable) by_label = g_hash_table_new(g_str_hash, g_str_equal);
    bool qualified = has_several_schemas(transfer);
    transfer->has_definitions = folder && transfer->is_set;
    for (guint i = 0; i < transfer->inputs->len; i++) {
        Input *input = transfer->inputs->pdata[i];
        const char *schema = qualified || !input->relation.table.name ? input->name.schema : NULL;
        g_autofree char *path = !folder           ? g_strdup(*to->files)
                                : input->verbatim ? g_build_filename(*to->files, input->name.name, NULL)
                                                  : file_path_for(*to->files, schema, input->name.name,
                                                                  transfer->options->format);
        if (!aim_at(transfer, by_label, input, path, !folder, error))
            return false;
    }
    return true;
}
