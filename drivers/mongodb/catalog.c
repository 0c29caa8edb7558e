/* Listings, and the columns that a collection's documents amount to. */
#include "driver.h"
#include "spoolfs/ddl.h"

char **mongo_list_schemas(Connection *db, GError **error)
{
    Mongo *mongo = mongo_of(db);
    bson_error_t cause;
    const char *own = mongoc_uri_get_database(mongoc_client_get_uri(mongo->client));
    char **all = mongoc_client_get_database_names_with_opts(mongo->client, NULL, &cause);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    if (!all && !mongo_fail(mongo, &cause, error))
        return NULL;
    if (own)
        g_strv_builder_add(names, own);
    for (char **name = all; name && *name; name++)
        if (!g_regex_match_simple("^(admin|config|local)$", *name, 0, 0) && g_strcmp0(*name, own) != 0)
            g_strv_builder_add(names, *name);
    bson_strfreev(all);
    return g_strv_builder_end(names);
}

/* Frees the options. */
static mongoc_cursor_t *list_collections(const Mongo *mongo, const char *schema, bson_t *options)
{
    mongoc_database_t *database = mongoc_client_get_database(mongo->client, schema);
    mongoc_cursor_t *cursor = mongoc_database_find_collections_with_opts(database, options);
    mongoc_database_destroy(database);
    bson_destroy(options);
    return cursor;
}

static TableKind kind_of(const bson_t *about)
{
    return g_strcmp0(document_text(about, "type"), "collection") == 0 ? TABLE_PLAIN : TABLE_VIEW;
}

GPtrArray *mongo_list_tables(Connection *db, const char *schema, GError **error)
{
    g_autoptr(mongoc_cursor_t) cursor =
        list_collections(mongo_of(db), schema, BCON_NEW("nameOnly", BCON_BOOL(true)));
    g_autoptr(GPtrArray) entries = table_entries_new();
    GError *cause = NULL;
    for (const bson_t *about; mongo_next(mongo_of(db), cursor, &about, &cause);)
        if (!g_str_has_prefix(document_text(about, "name"), "system."))
            table_entries_add(entries, schema, document_text(about, "name"), kind_of(about));
    if (cause)
        g_propagate_error(error, cause);
    return cause ? NULL : g_steal_pointer(&entries);
}

bson_t *mongo_find_collection(Mongo *mongo, const TableName *name, GError **error)
{
    const Replacement *replacement = mongo_find_replacement(mongo, name);
    g_autoptr(mongoc_cursor_t) cursor = list_collections(
        mongo, name->schema,
        BCON_NEW("filter", "{", "name", BCON_UTF8(replacement ? replacement->hidden.name : name->name), "}"));
    const bson_t *about;
    GError *cause = NULL;
    if (mongo_next(mongo, cursor, &about, &cause))
        return bson_copy(about);
    if (!cause)
        error_set(&cause, ENOENT, "database \"%s\" has no collection \"%s\"", name->schema, name->name);
    g_propagate_error(error, cause);
    return NULL;
}

/* The types are as $type names them, each after a space. */
static Type choose_type(const char *types)
{
    static const struct {
        const char *types, *name;
    } CHOICES[] = {{"int", "integer"},          {"int|long", "bigint"},
                   {"int|double", "float8"},    {"int|long|double|decimal", "numeric"},
                   {"bool", "boolean"},         {"date", "timestamptz"},
                   {"string|objectId", "text"}, {"binData", "bytea"}};
    for (size_t i = 0; *types && i < G_N_ELEMENTS(CHOICES); i++) {
        g_autofree char *pattern = g_strdup_printf("^( (%s))+$", CHOICES[i].types);
        if (g_regex_match_simple(pattern, types, 0, 0))
            return type_parse(CHOICES[i].name);
    }
    return type_of(*types ? TYPE_JSON : TYPE_TEXT);
}

static const char SURVEY[] =
    "{\"pipeline\": [{\"$project\": {\"_id\": 0, \"f\": {\"$objectToArray\": \"$$ROOT\"}}},"
    " {\"$unwind\": {\"path\": \"$f\", \"includeArrayIndex\": \"place\"}},"
    " {\"$group\": {\"_id\": \"$f.k\", \"place\": {\"$max\": \"$place\"}, \"types\": {\"$addToSet\": "
    "{\"$type\": \"$f.v\"}}}},"
    " {\"$sort\": {\"place\": 1, \"_id\": 1}}]}";

static Type type_of_field(const bson_t *field)
{
    g_autoptr(GString) types = g_string_new(NULL);
    bson_iter_t list, each;
    if (bson_iter_init_find(&list, field, "types") && bson_iter_recurse(&list, &each))
        while (bson_iter_next(&each))
            if (strcmp(bson_iter_utf8(&each, NULL), "null") != 0)
                g_string_append_printf(types, " %s", bson_iter_utf8(&each, NULL));
    return choose_type(types->str);
}

/* The server looks at every document, since a sample would lose the fields that few of them have. */
static bool add_fields(Mongo *mongo, const TableName *name, Shape *shape, GError **error)
{
    g_autoptr(mongoc_collection_t) collection = mongo_open(mongo, name);
    g_autoptr(bson_t) pipeline = bson_new_from_json((const uint8_t *)SURVEY, -1, NULL),
                      options = mongo_options_for(mongo, name);
    BCON_APPEND(options, "collation", "{", "locale", "simple", "}");
    g_autoptr(mongoc_cursor_t) cursor =
        mongoc_collection_aggregate(collection, MONGOC_QUERY_NONE, pipeline, options, NULL);
    bool has_own_key = shape->count && !shape_find(shape, MONGO_KEY);
    GError *cause = NULL;
    for (const bson_t *field; !cause && mongo_next(mongo, cursor, &field, &cause);) {
        const char *key = document_text(field, "_id");
        if (shape->count == SHAPE_MAX_COLUMNS)
            error_set(&cause, ERROR_DATA,
                      "the documents have over %d different fields; read them through a view",
                      SHAPE_MAX_COLUMNS);
        else if (!shape_find(shape, key) && !(has_own_key && strcmp(key, MONGO_KEY) == 0))
            shape_add(shape, key, type_of_field(field));
    }
    if (cause)
        g_propagate_error(error, cause);
    return !cause;
}

static void add_estimates(Mongo *mongo, Table *table)
{
    g_autoptr(bson_t) figures =
        mongo_ask(mongo, table->name.schema, BCON_NEW("collStats", BCON_UTF8(table->name.name)), NULL);
    table->estimated_bytes = figures ? (uint64_t)document_integer(figures, "size") : 0;
    table->estimated_rows = figures ? (uint64_t)document_integer(figures, "count") : 0;
}

/* A load brings its own fields, so nothing is surveyed for one. */
Table *mongo_describe(Connection *db, const TableName *name, GError **error)
{
    Mongo *mongo = mongo_of(db);
    g_autoptr(bson_t) about = mongo_find_collection(mongo, name, error);
    if (!about)
        return NULL;
    const char *kept = document_text(about, DEFINITION_PATH);
    g_autoptr(Table) origin = kept && g_str_has_prefix(kept, DEFINITION_MARK)
                                  ? ddl_parse(kept + strlen(DEFINITION_MARK), NULL)
                                  : NULL;
    g_autoptr(Table) table = table_new(name->schema, name->name);
    for (size_t i = 0; origin && i < origin->shape->count; i++)
        shape_add(table->shape, origin->shape->columns[i].name, origin->shape->columns[i].type)->not_null =
            origin->shape->columns[i].not_null;
    table->kind = kind_of(about);
    if (!mongo->is_writing && !add_fields(mongo, name, table->shape, error))
        return NULL;
    if (!table->shape->count)
        shape_add(table->shape, MONGO_KEY, type_of(TYPE_TEXT));
    table->shape->key = origin && origin->shape->key ? g_strdupv(origin->shape->key)
                        : shape_find(table->shape, MONGO_KEY) && table->kind == TABLE_PLAIN
                            ? g_strsplit(MONGO_KEY, ",", -1)
                            : NULL;
    if (!mongo->is_writing)
        add_estimates(mongo, table);
    return g_steal_pointer(&table);
}

Table *mongo_define(Connection *db, const TableName *name, GError **error)
{
    Table *table = mongo_describe(db, name, error);
    if (!table)
        return NULL;
    table->dialect = g_strdup(MONGO_DIALECT);
    const Column *key = table->shape->key ? shape_find(table->shape, *table->shape->key) : NULL;
    /* No table can have a document for its key. */
    if (key && key->type.kind == TYPE_JSON)
        g_clear_pointer(&table->shape->key, g_strfreev);
    if (table->shape->key)
        table_add_constraint(table, CONSTRAINT_PRIMARY)->columns = g_strdupv(table->shape->key);
    notes_add(table->omissions, "any indexes and validator of the collection");
    return table;
}
