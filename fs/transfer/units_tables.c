/* Chooses the table that each input goes to. */
#include "catalog/listing.h"
#include "catalog/place.h"
#include "core/names.h"
#include "transfer/plan.h"

static char *presence_key(const Transfer *transfer, const char *schema, const char *name)
{
    g_autofree char *folded = transfer->target->driver->names_ignore_case ? g_ascii_strdown(name, -1) : NULL;
    return g_strjoin("\n", schema, folded ? folded : name, NULL);
}

const char *target_table_name(const Transfer *transfer, const char *schema, const char *name)
{
    g_autofree char *key = presence_key(transfer, schema, name);
    return g_hash_table_lookup(transfer->present, key);
}

typedef struct {
    Transfer *transfer;
    const Path *path;
    char **schemas;     /* of the target */
    GHashTable *listed; /* those whose tables are in transfer->present */
    GHashTable *by_label;
} Aim;

static bool has_schema(const Aim *aim, const char *schema)
{
    return schema && g_strv_contains((const char *const *)aim->schemas, schema);
}

static bool learn_schema(Aim *aim, const char *schema, GError **error)
{
    Transfer *transfer = aim->transfer;
    if (!g_hash_table_add(aim->listed, g_strdup(schema)))
        return true;
    if (!has_schema(aim, schema)) {
        g_autofree char *names = g_strjoinv(", ", aim->schemas);
        if (!transfer->target->driver->create_schema || !transfer->options->create ||
            transfer->options->compare)
            return fail(error, ENOENT, "%s has no schema \"%s\"; its schemas are %s", transfer->target->name,
                        schema, names);
        g_ptr_array_add(transfer->new_schemas, g_strdup(schema));
        return true;
    }
    g_autoptr(Listing) listing = listing_get(transfer->target, schema, true, &transfer->cancel, error);
    for (guint i = 0; listing && i < listing->tables->len; i++) {
        const TableName *name = &((TableEntry *)listing->tables->pdata[i])->name;
        g_hash_table_insert(transfer->present, presence_key(transfer, name->schema, name->name),
                            g_strdup(name->name));
    }
    return listing != NULL;
}

static Unit *aim_at(Aim *aim, Input *input, const char *schema, const char *name, bool merging,
                    GError **error)
{
    Transfer *transfer = aim->transfer;
    if (!learn_schema(aim, schema, error))
        return NULL;
    g_autofree char *styled = name_restyle(name, transfer->options->names);
    const char *present = target_table_name(transfer, schema, name);
    present = present ? present : target_table_name(transfer, schema, styled);
    g_auto(Relation) target = {transfer->target, {g_strdup(schema), g_strdup(present ? present : styled)}};
    g_autofree char *label = relation_label(&target);
    Unit *unit = unit_gather(transfer, aim->by_label, label, input, merging, error);
    if (unit && !unit->target.source) {
        unit->target = relation_copy(&target);
        unit->exists = present != NULL;
    }
    return unit;
}

static const char *choose_schema(const Aim *aim, const Input *input, GError **error)
{
    const Source *target = aim->transfer->target;
    if (input->keeps_schema && target->driver->create_schema)
        return input->name.schema;
    if (g_strv_length(aim->schemas) == 1)
        return aim->schemas[0];
    return fail_null(error, ERROR_DATA, "%s does not say which schema it goes to; write to=%s/SCHEMA",
                     input->label, target->name);
}

static bool aim_by_name(Aim *aim, Input *input, const char *named_schema, GError **error)
{
    const char *schema = named_schema ? named_schema : choose_schema(aim, input, error);
    /* In a file's name, what comes before a dot is a schema only if the target has one of that name. */
    bool dotted = named_schema && !input->relation.table.name && input->name.schema &&
                  !has_schema(aim, input->name.schema) && strcmp(input->name.schema, named_schema) != 0 &&
                  !input->ddl_path;
    g_autofree char *name =
        dotted ? g_strjoin(".", input->name.schema, input->name.name, NULL) : g_strdup(input->name.name);
    return schema && aim_at(aim, input, schema, name, false, error);
}

/* Every input goes to the one table or partition. */
static bool aim_at_table(Aim *aim, GError **error)
{
    Transfer *transfer = aim->transfer;
    FileType type;
    size_t stem;
    bool is_file = file_type_of(path_last(aim->path), &type, &stem);
    g_autofree char *text = g_strconcat(aim->path->text, is_file ? "" : ".csv", NULL);
    g_autoptr(Path) file = path_parse(text, error);
    const Path *path = file;
    g_autofree char *schema = name_decode(path->parts[1], strlen(path->parts[1]));
    file_type_of(path_last(path), &type, &stem);
    g_autofree char *name = name_decode(path_last(path), stem);
    g_autoptr(Place) partition =
        path->count > 3 ? place_resolve(transfer->around->sources, path, &transfer->cancel, NULL) : NULL;
    if (!schema || !name || strchr(name, '*') || (path->count > 3 && !partition))
        return fail(error, ENOENT, "to: %s names no table or partition, and cannot be the name of a new one",
                    aim->path->text);
    for (guint i = 0; i < transfer->inputs->len; i++)
        if (!aim_at(aim, transfer->inputs->pdata[i], partition ? partition->relation.table.schema : schema,
                    partition ? partition->relation.table.name : name, true, error))
            return false;
    return true;
}

bool units_aim_at_tables(Transfer *transfer, const Location *to, GError **error)
{
    const Path *path = to->path;
    g_autoptr(Listing) listing = listing_get(to->source, NULL, true, &transfer->cancel, error);
    if (!listing)
        return false;
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_label = g_hash_table_new(g_str_hash, g_str_equal);
    Aim aim = {transfer, path, listing->schemas, listed, by_label};
    if (path->count > 2)
        return aim_at_table(&aim, error);
    g_autofree char *schema = path->count == 2 ? name_decode(path->parts[1], strlen(path->parts[1])) : NULL;
    if (path->count == 2 && !schema)
        return fail(error, ERROR_DATA, "to: \"%s\" cannot be the name of a schema", path->parts[1]);
    g_autofree char *before_dot = schema ? g_strndup(schema, strcspn(schema, ".")) : NULL;
    if (!has_schema(&aim, schema) && has_schema(&aim, before_dot))
        return fail(error, ERROR_DATA, "to: there is no schema \"%s\"; for a table, write %s/%s/%s", schema,
                    to->source->name, before_dot, strchr(schema, '.') + 1);
    for (guint i = 0; i < transfer->inputs->len; i++)
        if (!aim_by_name(&aim, transfer->inputs->pdata[i], schema, error))
            return false;
    return true;
}
