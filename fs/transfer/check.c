/* Refuses keys that contradict each other, or that would have no effect. */
#include "transfer/increment.h"
#include "transfer/origin.h"

static bool refuse_any(const Options *options, const char *keys, const char *reason, GError **error)
{
    g_auto(GStrv) words = g_strsplit(keys, " ", -1);
    for (char **key = words; *key; key++) {
        const char *value = options_given(options, *key);
        if (value && strcmp(value, "no") != 0 && strcmp(value, "replace") != 0)
            return fail(error, ERROR_DATA, "%s= %s; leave it out", *key, reason);
    }
    return true;
}

static bool check_kept_folder(const Surroundings *around, const char *text, GError **error)
{
    g_auto(Location) folder = {0};
    return !text || (location_parse(around, "keep_spool", text, &folder, error) &&
                     ((folder.files && **folder.files == '/') ||
                      fail(error, ERROR_DATA, "keep_spool must be a local folder")));
}

static bool check_store(const Options *options, const char *location, GError **error)
{
    g_autoptr(Store) store = store_new(location, &(StoreSetting){0}, error);
    if (!store || options->compare)
        return store != NULL;
    const StoreDriver *driver = store->driver;
    if (!driver->publish)
        return fail(error, ERROR_DATA, "to: %s:// can only be read; write to sftp://, s3:// or a local path",
                    driver->scheme);
    if (driver->uploads_in_parts && options->validate == VALIDATE_CHECKSUM)
        return fail(error, ERROR_DATA,
                    "validate=checksum cannot read an upload to %s:// before it is complete; run the job, "
                    "and then again with compare=yes",
                    driver->scheme);
    return !driver->uploads_in_parts || options->split != SPLIT_SHARD ||
           refuse_any(options, "split_rows split_bytes",
                      "cannot go with split=shard where files cannot be renamed", error);
}

bool keys_concern_rows(const Options *options)
{
    static const char *const ABOUT_THE_JOB[] = {"from",   "to",      "include", "exclude",  "workers",
                                                "commit", "dry_run", "source",  "every",    "needs",
                                                "notify", "email",   "host",    "executor", NULL};
    for (guint i = 0; i < options->given->len; i++) {
        g_autofree char *key = g_strndup(options->given->pdata[i], strcspn(options->given->pdata[i], "="));
        if (!g_strv_contains(ABOUT_THE_JOB, key))
            return true;
    }
    return false;
}

static bool check_target(const Options *options, const Location *to, GError **error)
{
    if (to->pipe || to->is_range)
        return fail(error, ERROR_DATA, "to: a pipe or a range can only be read; name a table or a file");
    if (to->files && to->files[1])
        return fail(error, ERROR_DATA, "to: name one file or folder");
    g_auto(GStrv) checks = options_list_checks(options);
    if (to->files && *checks)
        return fail(error, ERROR_DATA,
                    "%s= is for jobs that load tables; to filter an export, use where=", *checks);
    if (to->files)
        return check_store(options, *to->files, error) &&
               refuse_any(options,
                          "mode key max_delete resume keep_spool before after errors_to recycle audit cursor "
                          "strategy",
                          "is for jobs that load tables", error);
    if (options_partial_key(to->path->options))
        return fail(error, ERROR_DATA, "to: %s= selects what is read; make it a key of the job",
                    options_partial_key(to->path->options));
    return refuse_any(options, "split split_rows split_bytes spreadsheet", "is for jobs that write files",
                      error) &&
           (options->compare || (options->dry_run && options->limit == NO_COUNT) ||
            source_check_writable(to->source, error));
}

bool transfer_check_elsewhere(const Options *options, bool complete, GError **error)
{
    if (complete && !(options->from && (options->to || options->audit)))
        return fail(error, ERROR_DATA, "a job needs from= and to=, as in from=shop/main to=pg/public");
    if (complete && options->resume && options->commit == COMMIT_JOB)
        return fail(error, ERROR_DATA,
                    "under commit=job nothing is left to resume; add commit=table or commit=shard");
    return terms_check(options, complete, error) && steps_check(options, error) &&
           (!options->from || location_check_no_password(options->from, error)) &&
           (!options->to || location_check_no_password(options->to, error));
}

static bool names_source(const Surroundings *around, const Options *options, const char *text,
                         const Source *source)
{
    g_auto(Location) location = {0};
    if (!location_parse(around, "from", text, &location, NULL))
        return false;
    bool runs_queries =
        location.files && text != options->to &&
        (options->source ? strcmp(options->source, source->name) == 0 : around->sources->len == 1);
    return location.source == source || runs_queries;
}

bool transfer_uses_source(const Surroundings *around, const Options *options, const Source *source)
{
    g_autoptr(GPtrArray) origins = g_ptr_array_new_with_free_func(g_free);
    if (!options->from || !options->to)
        return false;
    pipes_list_origins(around, options, origins, NULL);
    for (guint i = 0; i < origins->len; i++)
        if (names_source(around, options, origins->pdata[i], source))
            return true;
    return names_source(around, options, options->to, source);
}

bool transfer_check(const Surroundings *around, const Options *options, bool complete, GError **error)
{
    g_auto(Location) from = {0};
    g_auto(Location) to = {0};
    return transfer_check_elsewhere(options, complete, error) &&
           (!options->from || location_parse(around, "from", options->from, &from, error)) &&
           (!options->to ||
            (location_parse(around, "to", options->to, &to, error) && check_target(options, &to, error))) &&
           (!options->source || source_named(around, options->source, error)) &&
           check_kept_folder(around, options->keep_spool, error);
}

/* A name that matches nothing is more likely mistyped than absent. */
static bool check_globs_used(const Transfer *transfer, const char *key, char **globs, GError **error)
{
    for (; globs && *globs; globs++) {
        if (g_hash_table_contains(transfer->globs_used, *globs))
            continue;
        if (!is_glob(*globs))
            return fail(error, ENOENT,
                        "%s= names \"%s\", and %s has no such thing; correct it, or make it a glob if it may "
                        "be absent",
                        key, *globs, transfer->keys->from);
        transfer_log(transfer, key, "%s matches nothing", *globs);
    }
    return true;
}

bool transfer_check_inputs(const Transfer *transfer, GError **error)
{
    const Options *options = transfer->options;
    if (!transfer->inputs->len)
        return fail(error, ENOENT, "from: %s names no table, query or file%s", options->from,
                    options->include || options->exclude
                        ? " that include= and exclude= let through"
                        : "; check the name, and for several tables, name their schema and use include=");
    if (!check_globs_used(transfer, "include", transfer->keys->include, error) ||
        !check_globs_used(transfer, "exclude", transfer->keys->exclude, error))
        return false;
    if (options->validate == VALIDATE_CHECKSUM && options->mode == MODE_UPSERT && !options->compare)
        return fail(error, ERROR_DATA,
                    "validate=checksum cannot tell upserted rows from the others; use validate=count");
    for (guint i = 0; i < transfer->inputs->len; i++) {
        const Input *input = transfer->inputs->pdata[i];
        if (!input->path)
            continue;
        if (!transfer->target && (options->compare || options->validate == VALIDATE_CHECKSUM))
            return fail(error, ERROR_DATA,
                        "checksums need a table on one side, to give the values their types");
        return refuse_any(options, "columns where find order offset",
                          "selects from tables and queries, not from files, as a step can", error);
    }
    return true;
}
