/* A transaction here either replaces one collection, by a rename, or changes collections in a transaction of
 * the server's. Marks of progress are written only after either. */
#include "driver.h"

#define HIDDEN OWN_NAME_PREFIX "new_"

static bool is_ours(const TableName *name)
{
    return g_str_has_prefix(name->name, OWN_NAME_PREFIX);
}

const Replacement *mongo_find_replacement(const Mongo *mongo, const TableName *name)
{
    for (guint i = mongo->replacements->len; i-- > 0;)
        if (table_name_equal(&g_array_index(mongo->replacements, Replacement, i).name, name))
            return &g_array_index(mongo->replacements, Replacement, i);
    return NULL;
}

mongoc_collection_t *mongo_open(const Mongo *mongo, const TableName *name)
{
    const Replacement *replacement = mongo_find_replacement(mongo, name);
    return mongoc_client_get_collection(mongo->client, name->schema,
                                        replacement ? replacement->hidden.name : name->name);
}

bson_t *mongo_options_for(const Mongo *mongo, const TableName *name)
{
    bson_t *options = bson_new();
    const bson_value_t *time = &mongo->snapshot;
    if (mongo->session && !is_ours(name))
        mongoc_client_session_append(mongo->session, options, NULL);
    else if (time->value_type == BSON_TYPE_TIMESTAMP)
        BCON_APPEND(options, "readConcern", "{", "level", "snapshot", "atClusterTime",
                    BCON_TIMESTAMP((int32_t)time->value.v_timestamp.timestamp,
                                   (int32_t)time->value.v_timestamp.increment),
                    "}");
    return options;
}

static bool replaces_any(const Mongo *mongo)
{
    for (guint i = 0; i < mongo->replacements->len; i++)
        if (!is_ours(&g_array_index(mongo->replacements, Replacement, i).name))
            return true;
    return false;
}

static bool refuse_several(GError **error)
{
    return fail(
        error, ERROR_DATA,
        "MongoDB can make or replace only one collection at a time, all or nothing; use commit=table");
}

const Replacement *mongo_add_replacement(Mongo *mongo, const TableName *name, bool is_new, GError **error)
{
    if (!is_ours(name) && (mongo->session || replaces_any(mongo)) && !refuse_several(error))
        return NULL;
    Replacement made = {
        table_name_copy(name),
        {g_strdup(name->schema), g_strdup_printf(HIDDEN "%08x%08x", g_random_int(), g_random_int())},
        is_new};
    g_array_append_val(mongo->replacements, made);
    return &g_array_index(mongo->replacements, Replacement, mongo->replacements->len - 1);
}

bool mongo_begin_in_place(Mongo *mongo, LoadMode mode, GError **error)
{
    bson_error_t cause;
    if (replaces_any(mongo))
        return refuse_several(error);
    if (!mongo->has_transactions)
        return mongo->commits_shards || fail(error, ERROR_DATA,
                                             "mode=%s needs a transaction, and this server has none; use a "
                                             "replica set, or a job with commit=shard, "
                                             "which keeps what it has loaded if it fails",
                                             mode_name(mode));
    return mongo->session ||
           ((mongo->session = mongoc_client_start_session(mongo->client, NULL, &cause)) &&
            mongoc_client_session_start_transaction(mongo->session, NULL, &cause)) ||
           mongo_fail(mongo, &cause, error);
}

static void forget_transaction(Mongo *mongo)
{
    g_clear_pointer(&mongo->session, mongoc_client_session_destroy);
    g_array_set_size(mongo->replacements, 0);
    g_array_set_size(mongo->drops, 0);
    g_ptr_array_set_size(mongo->pending, 0);
    mongo->is_writing = false;
    mongo->snapshot = (bson_value_t){0};
}

bool mongo_reset(Connection *db)
{
    Mongo *mongo = mongo_of(db);
    for (guint i = 0; i < mongo->replacements->len; i++) {
        const TableName *hidden = &g_array_index(mongo->replacements, Replacement, i).hidden;
        mongo_run(mongo, hidden->schema, BCON_NEW("drop", BCON_UTF8(hidden->name)), NULL);
    }
    forget_transaction(mongo);
    return !mongo->is_broken && mongo_run(mongo, "admin", BCON_NEW("ping", BCON_INT32(1)), NULL);
}

bool mongo_begin_read(Connection **dbs, size_t *count, G_GNUC_UNUSED const TableName *tables,
                      size_t table_count, const Options *options, GError **error)
{
    Mongo *leader = mongo_of(dbs[0]);
    bson_iter_t time;
    if (!leader->has_transactions || !options->strict || !table_count)
        return true;
    g_autoptr(bson_t) reply = mongo_ask(leader, "admin", BCON_NEW("ping", BCON_INT32(1)), error);
    for (size_t i = 0; reply && i < *count && bson_iter_init_find(&time, reply, "operationTime"); i++)
        mongo_of(dbs[i])->snapshot = *bson_iter_value(&time);
    return reply != NULL;
}

bool mongo_begin_write(Connection *db, const Options *options, GError **error)
{
    Mongo *mongo = mongo_of(db);
    mongo->is_writing = true;
    mongo->commits_shards = options->commit == COMMIT_SHARD;
    /* Progress is marked after the commit, so what was loaded last may be loaded again. */
    if (options->resume && (mongo->commits_shards || options->mode == MODE_APPEND))
        return fail(
            error, ERROR_DATA,
            "the " MONGO_DIALECT
            " driver has no resume=yes for shards or appends; replace the collection, with commit=table");
    return !mongo->is_read_only ||
           fail(error, EROFS, "this source is read-only; mount it writable to change it");
}

bool mongo_drop_table(Connection *db, const TableName *name, G_GNUC_UNUSED GError **error)
{
    TableName copy = table_name_copy(name);
    g_array_append_val(mongo_of(db)->drops, copy);
    return true;
}

static bool rename_all(Mongo *mongo, bool ours, GError **error)
{
    for (guint i = 0; i < mongo->replacements->len; i++) {
        const Replacement *each = &g_array_index(mongo->replacements, Replacement, i);
        g_autofree char *from = g_strjoin(".", each->hidden.schema, each->hidden.name, NULL),
                        *to = g_strjoin(".", each->name.schema, each->name.name, NULL);
        if (is_ours(&each->name) == ours &&
            !mongo_run(mongo, "admin",
                       BCON_NEW("renameCollection", BCON_UTF8(from), "to", BCON_UTF8(to), "dropTarget",
                                BCON_BOOL(!each->is_new)),
                       error))
            return false;
    }
    return true;
}

static bool commit_rows(Mongo *mongo, GError **error)
{
    bson_error_t cause;
    bson_t reply = BSON_INITIALIZER;
    bool done =
        (!mongo->session || mongoc_client_session_commit_transaction(mongo->session, &reply, &cause) ||
         mongo_fail(mongo, &cause, error)) &&
        rename_all(mongo, false, error);
    bool is_in_doubt = mongo->is_broken || mongoc_error_has_label(&reply, "UnknownTransactionCommitResult");
    bson_destroy(&reply);
    if (!done && is_in_doubt) {
        error_adopt(error, ERROR_OUTCOME_UNKNOWN);
        error_append(error, "; that was during the commit, so its outcome is unknown");
    }
    return done;
}

bool mongo_commit(Connection *db, GError **error)
{
    Mongo *mongo = mongo_of(db);
    if (!cancel_check(db->cancel, error) || !commit_rows(mongo, error))
        return false;
    bool done = rename_all(mongo, true, error);
    for (guint i = 0; done && i < mongo->pending->len; i++) {
        bson_t command;
        document_part(mongo->pending->pdata[i], "command", &command);
        done =
            mongo_run(mongo, document_text(mongo->pending->pdata[i], "database"), bson_copy(&command), error);
    }
    if (!done) {
        error_adopt(error, ERROR_OUTCOME_UNKNOWN);
        error_append(error,
                     "; the rows are loaded, but the job's progress was not recorded, so do not resume it");
    }
    for (guint i = 0; done && i < mongo->drops->len; i++) {
        const TableName *name = &g_array_index(mongo->drops, TableName, i);
        done = mongo_run(mongo, name->schema, BCON_NEW("drop", BCON_UTF8(name->name)),
                         is_ours(name) ? NULL : error) ||
               is_ours(name);
    }
    forget_transaction(mongo);
    return done;
}
