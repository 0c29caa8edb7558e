/* Reads documents in the order of _id. A shard is a stretch of that index, whose bounds may be of any types.
 */
#include "driver.h"
#include "spoolfs/number.h"

typedef struct {
    RowSource source;
    Mongo *mongo;
    const Selection *selection;
    mongoc_cursor_t *cursor; /* NULL once it has ended */
    GHashTable *columns;     /* by name */
    uint64_t rows;
} Reader;

static bson_t *parse_json(const char *json, GError **error)
{
    bson_error_t cause;
    bson_t *document = bson_new_from_json((const uint8_t *)json, -1, &cause);
    return document ? document
                    : fail_null(error, ERROR_DATA,
                                "where= is a filter in JSON here, as in {\"total\": {\"$gt\": 100}}: %s",
                                cause.message);
}

bool mongo_check_is_no_path(const char *name, const char *use, GError **error)
{
    return !(strchr(name, '.') || *name == '$') ||
           fail(error, ERROR_DATA, "MongoDB has no %s for a field with a name like \"%s\"; rename it", use,
                name);
}

static bson_t *make_filter(const Selection *selection, GError **error)
{
    g_autoptr(bson_t) filter = parse_json(selection->where ? selection->where : "{}", error);
    if (selection->floor.column)
        return fail_null(error, ERROR_DATA, "the " MONGO_DIALECT " driver has no cursor=; use where=");
    for (size_t i = 0; filter && i < selection->order_count; i++)
        if (!mongo_check_is_no_path(selection->order[i].column, "order=", error))
            return NULL;
    for (size_t i = 0; filter && i < selection_count_matches(selection); i++) {
        const Match *match = selection->matches->pdata[i];
        if (!mongo_check_is_no_path(match->column, "find=", error))
            return NULL;
        Column first = *shape_find(selection->whole, match->column);
        g_autoptr(bson_t) values = bson_new(), rest = filter;
        bson_oid_t id;
        first.name = (char *)"0";
        mongo_encode(values, &first, &match->value, false);
        if (bson_oid_is_valid(match->text, strlen(match->text))) {
            bson_oid_init_from_string(&id, match->text);
            BSON_APPEND_OID(values, "1", &id);
        }
        filter = BCON_NEW("$and", "[", BCON_DOCUMENT(rest), "{", match->column, "{", "$in",
                          BCON_ARRAY(values), "}", "}", "]");
    }
    return g_steal_pointer(&filter);
}

static void append_bound(bson_t *options, const char *key, const char *json)
{
    g_autoptr(bson_t) bound = json ? parse_json(json, NULL) : NULL;
    if (bound)
        BSON_APPEND_DOCUMENT(options, key, bound);
}

static bson_t *make_options(const Mongo *mongo, const Selection *selection, const Shard *shard)
{
    bson_t *options = mongo_options_for(mongo, &selection->table->name);
    g_autoptr(bson_t) order = bson_new();
    for (size_t i = 0; i < selection->order_count; i++)
        BSON_APPEND_INT32(order, selection->order[i].column, selection->order[i].descending ? -1 : 1);
    if (selection->table->kind == TABLE_PLAIN && !bson_has_field(order, MONGO_KEY))
        BSON_APPEND_INT32(order, MONGO_KEY, 1);
    BCON_APPEND(options, "sort", BCON_DOCUMENT(order), "skip", BCON_INT64(selection->offset));
    if (selection->limit > 0)
        BSON_APPEND_INT64(options, "limit", selection->limit);
    if (shard && (shard->part.schema || shard->part.name)) {
        BSON_APPEND_DOCUMENT(options, "hint", order);
        append_bound(options, "min", shard->part.schema);
        append_bound(options, "max", shard->part.name);
    }
    return options;
}

static Fetch fetch_documents(RowSource *source, Batch *batch, GError **error)
{
    Reader *self = (Reader *)source;
    GError *cause = NULL;
    batch->first_line = self->rows + 1;
    for (size_t count = 0;
         self->cursor && batch->raw.length < BATCH_BYTES && count < batch_row_limit(batch->width);
         count++, self->rows++) {
        const bson_t *document;
        if (!mongo_next(self->mongo, self->cursor, &document, &cause)) {
            g_clear_pointer(&self->cursor, mongoc_cursor_destroy);
            break;
        }
        buffer_append(&batch->raw, bson_get_data(document), document->len);
    }
    if (cause)
        g_propagate_error(error, cause);
    return cause ? FETCH_FAILED : batch->raw.length ? FETCH_MORE : FETCH_END;
}

static bool decode_document(const Reader *self, const bson_t *document, Batch *batch, GError **error)
{
    const Selection *selection = self->selection;
    Value *row = memset(batch_next_row(batch), 0, batch->width * sizeof(Value));
    bson_iter_t field;
    if (!bson_validate(document, BSON_VALIDATE_UTF8 | BSON_VALIDATE_UTF8_ALLOW_NULL, NULL) ||
        !bson_iter_init(&field, document))
        return fail(error, ERROR_DATA, "a document has text that is not UTF-8; correct it");
    while (bson_iter_next(&field)) {
        const char *name = bson_iter_key(&field);
        const Column *column = g_hash_table_lookup(self->columns, name);
        if (column)
            row[column - selection->shape->columns] =
                mongo_decode(batch, &field, &column->type, selection->shape->is_of_documents);
        else if (!self->mongo->is_writing && strcmp(name, MONGO_KEY) != 0 &&
                 !shape_find(selection->whole, name))
            return fail(error, ESTALE,
                        "a document got the new field \"%s\" while the collection was read; read it again",
                        name);
    }
    return true;
}

static bool decode_documents(const RowSource *source, Batch *batch, GError **error)
{
    bson_reader_t *documents = bson_reader_new_from_data((const uint8_t *)batch->raw.data, batch->raw.length);
    bool done = true;
    for (const bson_t *document; done && (document = bson_reader_read(documents, NULL));)
        if ((done = decode_document((const Reader *)source, document, batch, error)))
            batch_keep_row(batch, batch->first_line + batch->rows);
    bson_reader_destroy(documents);
    return done;
}

static void free_reader(RowSource *source)
{
    Reader *self = (Reader *)source;
    mongoc_cursor_destroy(self->cursor);
    g_hash_table_unref(self->columns);
    g_free(self);
}

RowSource *mongo_read(Connection *db, const Selection *selection, const Shard *shard, GError **error)
{
    Mongo *mongo = mongo_of(db);
    g_autoptr(bson_t) filter = make_filter(selection, error), options = make_options(mongo, selection, shard);
    if (!filter)
        return NULL;
    g_autoptr(mongoc_collection_t) collection = mongo_open(mongo, &selection->table->name);
    Reader *self = g_new(Reader, 1);
    *self = (Reader){{selection->shape, "row", fetch_documents, decode_documents, free_reader},
                     mongo,
                     selection,
                     selection->limit ? mongoc_collection_find_with_opts(collection, filter, options, NULL)
                                      : NULL,
                     g_hash_table_new(g_str_hash, g_str_equal)};
    for (Column *column = selection->shape->columns;
         column < selection->shape->columns + selection->shape->count; column++)
        g_hash_table_insert(self->columns, column->name, column);
    return &self->source;
}

/* The key that comes so many after a bound; or NULL. */
static char *find_bound(Mongo *mongo, const Selection *selection, const char *after, int64_t rows,
                        GError **error)
{
    Selection one = *selection;
    one.offset = rows;
    one.limit = 1;
    g_autoptr(mongoc_collection_t) collection = mongo_open(mongo, &selection->table->name);
    g_autoptr(bson_t) all = bson_new(), options = make_options(mongo, &one, &(Shard){{(char *)after}});
    BCON_APPEND(options, "projection", "{", MONGO_KEY, BCON_INT32(1), "}");
    g_autoptr(mongoc_cursor_t) cursor = mongoc_collection_find_with_opts(collection, all, options, NULL);
    const bson_t *key;
    char *json = mongo_next(mongo, cursor, &key, error) ? bson_as_canonical_extended_json(key, NULL) : NULL,
         *copy = g_strdup(json);
    bson_free(json);
    return copy;
}

GArray *mongo_plan_shards(Connection *db, const Selection *selection, size_t wanted, GError **error)
{
    g_autoptr(GArray) shards = shards_new();
    g_autoptr(bson_t) about = mongo_find_collection(mongo_of(db), &selection->table->name, error);
    GError *cause = NULL;
    bson_t collation;
    if (!about)
        return NULL;
    /* Under a collation, the index does not hold the keys themselves. */
    wanted = document_part(about, "options.collation", &collation) ? 1 : wanted;
    int64_t rows = (int64_t)(selection->table->estimated_rows / wanted + 1);
    for (const char *low = NULL; !shards->len || low;) {
        Shard shard = {{g_strdup(low), shards->len + 1 < wanted
                                           ? find_bound(mongo_of(db), selection, low, rows, &cause)
                                           : NULL}};
        g_array_append_val(shards, shard);
        low = shard.part.name;
    }
    if (cause)
        g_propagate_error(error, cause);
    return cause ? NULL : g_steal_pointer(&shards);
}

bool mongo_count_rows(Connection *db, const Table *table, int64_t limit, int64_t *count, GError **error)
{
    Mongo *mongo = mongo_of(db);
    g_autoptr(mongoc_collection_t) collection = mongo_open(mongo, &table->name);
    g_autoptr(bson_t) all = bson_new(), options = mongo_options_for(mongo, &table->name);
    bson_error_t cause;
    if (limit > 0 && limit < INT64_MAX)
        BSON_APPEND_INT64(options, "limit", limit);
    return (*count = mongoc_collection_count_documents(collection, all, options, NULL, NULL, &cause)) >= 0 ||
           mongo_fail(mongo, &cause, error);
}
