/* Loads documents, into a collection or into the one that is to replace it. */
#include "driver.h"
#include "spoolfs/ddl.h"

typedef struct {
    RowSink sink;
    Mongo *mongo;
    const LoadPlan *plan;
    bool is_deferred; /* its documents are marks of progress */
    uint64_t sent;
    bool guards_object_ids;
} Loader;

static bool has_object_id_as_text(const bson_t *document)
{
    const char *key = document_text(document, MONGO_KEY);
    return key && bson_oid_is_valid(key, strlen(key));
}

static bool encode_rows(const RowSink *sink, Batch *batch, GError **error)
{
    const LoadPlan *plan = ((const Loader *)sink)->plan;
    g_autoptr(bson_t) document = bson_new();
    for (size_t r = 0; r < batch->rows; r++) {
        bson_reinit(document);
        for (size_t i = 0; i < batch->width; i++) {
            const Value *value = &batch_row(batch, r)[i];
            const char *problem =
                mongo_encode(document, &plan->shape->columns[i], value, plan->options->strict);
            g_autofree char *shown = problem ? error_excerpt(value->bytes, value->length) : NULL;
            if (problem)
                return fail(error, ERROR_DATA, "line or row %" G_GUINT64_FORMAT ", column \"%s\": %s %s",
                            batch->lines[r], plan->shape->columns[i].name, shown, problem);
        }
        if (((const Loader *)sink)->guards_object_ids && has_object_id_as_text(document))
            return fail(error, ERROR_DATA,
                        "line or row %" G_GUINT64_FORMAT ": " MONGO_KEY
                        " is text, and the collection's are ObjectIds; "
                        "move documents as .jsonl, which keeps their types, or set strict=no",
                        batch->lines[r]);
        buffer_append(&batch->encoded, bson_get_data(document), document->len);
    }
    return true;
}

static bool add_upsert(const Loader *self, mongoc_bulk_operation_t *bulk, const bson_t *document,
                       bson_error_t *cause)
{
    g_autoptr(bson_t) match = bson_new(), change = BCON_NEW("$set", BCON_DOCUMENT(document)),
                      options = BCON_NEW("upsert", BCON_BOOL(true));
    bson_iter_t field;
    for (char *const *name = self->plan->key; *name; name++) {
        if (!bson_iter_init_find(&field, document, *name)) {
            bson_set_error(cause, 0, 0, "a document has no \"%s\" to match by; add it, or set key=", *name);
            return false;
        }
        BCON_APPEND(match, *name, "{", "$eq", BCON_ITER(&field), "}");
    }
    return mongoc_bulk_operation_update_one_with_opts(bulk, match, change, options, cause);
}

static bool add_document(const Loader *self, mongoc_bulk_operation_t *bulk, const bson_t *document,
                         bson_error_t *cause)
{
    const TableName *name = &self->plan->table->name;
    g_autoptr(bson_t) options = BCON_NEW("validate", BCON_BOOL(false));
    if (!self->is_deferred)
        return self->plan->mode == MODE_UPSERT
                   ? add_upsert(self, bulk, document, cause)
                   : mongoc_bulk_operation_insert_with_opts(bulk, document, options, cause);
    g_ptr_array_add(self->mongo->pending,
                    BCON_NEW("database", BCON_UTF8(name->schema), "command", "{", "insert",
                             BCON_UTF8(name->name), "documents", "[", BCON_DOCUMENT(document), "]", "}"));
    return true;
}

static bool write_rows(RowSink *sink, Batch *batch, GError **error)
{
    Loader *self = (Loader *)sink;
    g_autoptr(mongoc_collection_t) collection = mongo_open(self->mongo, &self->plan->table->name);
    g_autoptr(bson_t) options = mongo_options_for(self->mongo, &self->plan->table->name);
    mongoc_bulk_operation_t *bulk = mongoc_collection_create_bulk_operation_with_opts(collection, options);
    bson_reader_t *documents = bson_reader_new_from_data(
        (const uint8_t *)(batch->rows ? batch->encoded.data : ""), batch->encoded.length);
    bson_error_t cause;
    bson_t reply;
    bool done = true;
    for (const bson_t *document; done && (document = bson_reader_read(documents, NULL));)
        done = add_document(self, bulk, document, &cause);
    if (done && batch->rows && !self->is_deferred) {
        done = mongoc_bulk_operation_execute(bulk, &reply, &cause);
        if (document_text(&reply, "writeErrors.0.errmsg"))
            sink->blame.row = self->sent + (uint64_t)document_integer(&reply, "writeErrors.0.index") + 1;
        bson_destroy(&reply);
    }
    bson_reader_destroy(documents);
    mongoc_bulk_operation_destroy(bulk);
    self->sent += batch->rows;
    return done || mongo_fail(self->mongo, &cause, error);
}

static bool finish_load(G_GNUC_UNUSED RowSink *sink, G_GNUC_UNUSED GError **error)
{
    return true;
}

static void free_loader(RowSink *sink)
{
    g_free(sink);
}

/* NULL for documents, which have no types but their own. */
static char *spell_definition(const Shape *shape, char *const *key)
{
    g_autoptr(Table) table = table_new(NULL, "rows");
    for (size_t i = 0; i < shape->count; i++) {
        const Column *column = &shape->columns[i];
        if (strcmp(column->name, MONGO_KEY) == 0 || (column->type.kind == TYPE_ANY && !column->native_type))
            return NULL;
        shape_add(table->shape, column->name,
                  column->type.kind == TYPE_OTHER ? type_of(TYPE_TEXT) : column->type)
            ->not_null = column->not_null;
    }
    bool has_key = key != NULL;
    for (size_t i = 0; has_key && key[i]; i++)
        has_key = shape_find(shape, key[i]) != NULL;
    if (has_key)
        table_add_constraint(table, CONSTRAINT_PRIMARY)->columns = g_strdupv((char **)key);
    g_autofree char *ddl = ddl_print(table);
    return g_strconcat(DEFINITION_MARK, ddl, NULL);
}

/* A collection that has a validator of its own keeps that. */
static bool make_hidden(Mongo *mongo, const Replacement *replacement, const bson_t *old, const Shape *shape,
                        char *const *key, GError **error)
{
    bson_t *command = BCON_NEW("create", BCON_UTF8(replacement->hidden.name)), options;
    const char *kept = old ? document_text(old, DEFINITION_PATH) : NULL;
    bool is_ours = kept && g_str_has_prefix(kept, DEFINITION_MARK);
    g_autofree char *definition = !old || is_ours ? spell_definition(shape, key) : NULL;
    if (old && document_part(old, "options", &options))
        bson_copy_to_excluding_noinit(&options, command, is_ours ? "validator" : "", NULL);
    if (definition)
        BCON_APPEND(command, "validator", "{", "$jsonSchema", "{", "description", BCON_UTF8(definition), "}",
                    "}");
    return mongo_run(mongo, replacement->hidden.schema, command, error);
}

static bool add_index(Mongo *mongo, const TableName *name, const bson_t *index, GError **error)
{
    const Replacement *replacement = mongo_find_replacement(mongo, name);
    return mongo_run(mongo, name->schema,
                     BCON_NEW("createIndexes", BCON_UTF8(replacement ? replacement->hidden.name : name->name),
                              "indexes", "[", BCON_DOCUMENT(index), "]"),
                     error);
}

/* The indexes come first, so that a repeated key names its row. */
static bool begin_replacing(Mongo *mongo, const LoadPlan *plan, GError **error)
{
    const TableName *name = &plan->table->name;
    const Replacement *replacement = mongo_find_replacement(mongo, name);
    if (replacement)
        return mongo_run(mongo, name->schema,
                         BCON_NEW("delete", BCON_UTF8(replacement->hidden.name), "deletes", "[", "{", "q",
                                  "{", "}", "limit", BCON_INT32(0), "}", "]"),
                         error);
    g_autoptr(bson_t) old = mongo_find_collection(mongo, name, error);
    g_autoptr(mongoc_collection_t) collection = mongo_open(mongo, name);
    if (old && document_integer(old, "options.capped"))
        return fail(error, ERROR_DATA,
                    "the collection is capped, and could drop rows of the load; use another");
    if (!old || !(replacement = mongo_add_replacement(mongo, name, false, error)) ||
        !make_hidden(mongo, replacement, old, plan->shape, plan->table->shape->key, error))
        return false;
    g_autoptr(mongoc_cursor_t) indexes = mongoc_collection_find_indexes_with_opts(collection, NULL);
    GError *cause = NULL;
    for (const bson_t *index; !cause && mongo_next(mongo, indexes, &index, &cause);)
        if (strcmp(document_text(index, "name"), MONGO_KEY "_") != 0)
            add_index(mongo, name, index, &cause);
    if (cause)
        g_propagate_error(error, cause);
    return !cause;
}

/* CSV and tables have an ObjectId as text, which would match no document. */
static bool look_for_object_ids(Loader *self, GError **error)
{
    const TableName *name = &self->plan->table->name;
    g_autoptr(bson_t) reply = mongo_ask(self->mongo, name->schema,
                                        BCON_NEW("count", BCON_UTF8(name->name), "query", "{", MONGO_KEY, "{",
                                                 "$type", "objectId", "}", "}", "limit", BCON_INT32(1)),
                                        error);
    self->guards_object_ids = reply && document_integer(reply, "n");
    return reply != NULL;
}

RowSink *mongo_write(Connection *db, const LoadPlan *plan, GError **error)
{
    Mongo *mongo = mongo_of(db);
    const TableName *name = &plan->table->name;
    bool is_in_place = !mode_replaces(plan->mode) && !mongo_find_replacement(mongo, name),
         is_ours = g_str_has_prefix(name->name, OWN_NAME_PREFIX);
    Loader self = {{encode_rows, write_rows, finish_load, free_loader}, mongo, plan, is_in_place && is_ours};
    for (size_t i = 0; plan->mode == MODE_UPSERT && i < plan->shape->count; i++)
        if (!mongo_check_is_no_path(plan->shape->columns[i].name, "mode=upsert", error))
            return NULL;
    if ((plan->options->strict && shape_find(plan->shape, MONGO_KEY) && !look_for_object_ids(&self, error)) ||
        (mode_replaces(plan->mode) && !begin_replacing(mongo, plan, error)) ||
        (is_in_place && !is_ours && !mongo_begin_in_place(mongo, plan->mode, error)))
        return NULL;
    return g_memdup2(&self, sizeof self);
}

bool mongo_create_table(Connection *db, const Table *table, GError **error)
{
    Mongo *mongo = mongo_of(db);
    char **key = table->shape->key;
    const Replacement *replacement = mongo_add_replacement(mongo, &table->name, true, error);
    if (!replacement || !make_hidden(mongo, replacement, NULL, table->shape, key, error))
        return false;
    if (!key || (!key[1] && strcmp(*key, MONGO_KEY) == 0))
        return true;
    g_autoptr(bson_t) fields = bson_new();
    for (; *key; key++)
        BSON_APPEND_INT32(fields, *key, 1);
    g_autoptr(bson_t) index =
        BCON_NEW("key", BCON_DOCUMENT(fields), "name", "primary_key", "unique", BCON_BOOL(true));
    return add_index(mongo, &table->name, index, error);
}

bool mongo_create_indexes(Connection *db, const Table *table, G_GNUC_UNUSED Blame *blame,
                          G_GNUC_UNUSED GError **error)
{
    if (table->indexes->len || table->constraints->len > (table->shape->key != NULL))
        notes_add(db->notes,
                  "table \"%s\"" NOTE_LEFT_OUT "its indexes and constraints, other than the primary key",
                  table->name.name);
    return true;
}
