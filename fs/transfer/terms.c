/* What the keys for checks, strategies and increments mean together. */
#include "core/names.h"
#include "staging/template.h"
#include "transfer/increment.h"

#define BUILT_IN_FOLDER ".jobs/strategies/"

static bool reads_journals(const Options *options)
{
    return options->from && g_regex_match_simple("/\\" JOURNALS_FOLDER "(/|\\z)", options->from, 0, 0);
}

static bool check_error_keys(const Options *options, GError **error)
{
    if (options->recycle && !options->errors_to)
        return fail(error, ERROR_DATA, "recycle=yes reads an error table; name it in errors_to=");
    if (options->errors_to && !options->max_errors && !options->audit)
        return fail(
            error, ERROR_DATA,
            "errors_to= keeps the rows that are set aside, and none is without max_errors=; add that");
    if (options->recycle && (options->audit || options->commit == COMMIT_SHARD))
        return fail(error, ERROR_DATA, "recycle=yes cannot go with %s; leave one out",
                    options->audit ? "audit=yes" : "commit=shard");
    if (options->audit && (options->compare || options->dry_run))
        return fail(error, ERROR_DATA, "audit=yes cannot go with compare or dry_run; leave one out");
    return !options->audit || options->to || !options->errors_to ||
           fail(error, ERROR_DATA, "errors_to= names a table in the target; add to=");
}

static bool check_increment_keys(const Options *options, GError **error)
{
    bool follows = options->mode == MODE_CHANGES;
    const char *key = follows ? "mode=changes" : "cursor=";
    if (!follows && !options->cursor)
        return true;
    if (follows && (options->cursor || options->key))
        return fail(error, ERROR_DATA, "mode=changes goes by the journal and its primary key; leave out %s=",
                    options->cursor ? "cursor" : "key");
    if (options->cursor && options_given(options, "mode") && mode_mirrors(options->mode) &&
        options->mode != MODE_HISTORY)
        return fail(error, ERROR_DATA,
                    "under cursor= only some rows are read, and mode=%s would delete the others; use "
                    "mode=upsert, append or history",
                    mode_name(options->mode));
    if ((options->limit != NO_COUNT && !options->dry_run) || options->offset)
        return fail(error, ERROR_DATA, "%s would pass over the rows that %s= leaves out; use where=", key,
                    options->offset ? "offset" : "limit");
    return !(options->host && options->host[1]) && options->executor == EXECUTOR_LOCAL
               ? true
               : fail(error, ERROR_DATA, "%s runs in one process; name one host, and no executor", key);
}

bool terms_check(const Options *options, bool complete, GError **error)
{
    bool is_staged = mode_has_strategy(options->mode) || options->strategy || options->cursor;
    if (options->compare)
        return !options->audit || check_error_keys(options, error);
    bool reads_pipe = options->from && g_regex_match_simple("^\\.pipes/|\\.pipe\\z", options->from, 0, 0);
    if (complete && options->from && !reads_pipe &&
        (options->mode == MODE_CHANGES) != reads_journals(options))
        return fail(error, ERROR_DATA,
                    "mode=changes and from=SOURCE/" JOURNALS_FOLDER "/SCHEMA.TABLE go together; give both");
    if (is_staged && options->commit == COMMIT_SHARD)
        return fail(error, ERROR_DATA,
                    "a strategy or a cursor needs all of a table's rows at once; use commit=table");
    if (options->strategy && options_given(options, "mode") && mode_replaces(options->mode))
        return fail(error, ERROR_DATA, "strategy= says what becomes of the table's rows; leave out mode=%s",
                    mode_name(options->mode));
    bool mirrors_exactly =
        options->mode == MODE_SYNC && !options->strategy && !options->cursor && !options->max_errors;
    if (is_staged && options->validate == VALIDATE_CHECKSUM && !mirrors_exactly)
        return fail(error, ERROR_DATA,
                    "validate=checksum cannot tell this load's rows from the others; use validate=count");
    return (!complete || check_error_keys(options, error)) && check_increment_keys(options, error);
}

static char *read_strategy(Transfer *transfer, const char *name, GError **error)
{
    const char *inside = strstr(name, BUILT_IN_FOLDER);
    const char *built_in = built_in_strategy(inside ? inside + strlen(BUILT_IN_FOLDER) : name);
    if (built_in)
        return g_strdup(built_in);
    g_auto(Location) file = {0};
    if (!location_parse(transfer->around, "strategy", name, &file, NULL) || !file.files || file.files[1])
        return fail_null(error, ERROR_DATA, "name one file, starting with /%s, or one in " BUILT_IN_FOLDER,
                         transfer->around->working_folder ? " or ./" : "");
    g_autoptr(Store) store = location_admit(transfer->around, *file.files, error)
                                 ? location_open_store(transfer, *file.files, error)
                                 : NULL;
    return store ? store_read_text(store, *file.files, error) : NULL;
}

static void set_mode(Transfer *transfer, LoadMode mode)
{
    options_set(transfer->options, "mode", mode_name(mode), SCOPE_JOB, NULL);
}

static bool settle_strategy(Transfer *transfer, GError **error)
{
    LoadMode mode = transfer->options->mode;
    bool needs_key;
    if (!(transfer->strategy = read_strategy(transfer, transfer->options->strategy, error)) ||
        !template_check(transfer->strategy, transfer->target->driver->stager, &needs_key, error)) {
        g_prefix_error(error, "strategy: ");
        return false;
    }
    transfer->is_partial |= mode == MODE_APPEND || mode == MODE_UPSERT;
    if (!mode_has_strategy(mode))
        set_mode(transfer, needs_key || mode == MODE_UPSERT ? MODE_SYNC : MODE_APPEND);
    return true;
}

static bool check_units(const Transfer *transfer, GError **error)
{
    const Options *options = transfer->options;
    for (guint i = 0; i < transfer->units->len; i++) {
        const Unit *unit = unit_at(transfer, i);
        if (options->cursor && !unit_input(unit)->relation.source)
            return fail(
                error, ERROR_DATA,
                "cursor= selects from tables and queries, not from files; use mode=upsert or mode=sync");
        if ((options->cursor || options->mode == MODE_CHANGES) && unit->inputs->len > 1)
            return fail(error, ERROR_DATA,
                        "%s has several inputs, and one position; give each a job of its own", unit->label);
    }
    return true;
}

static bool check_driver(const DatabaseDriver *driver, const Options *options, GError **error)
{
    g_auto(GStrv) checks = options_list_checks(options);
    g_autofree char *mode = g_strconcat("mode=", mode_name(options->mode), NULL);
    const char *feature = mode_has_strategy(options->mode) ? mode
                          : options->cursor                ? "cursor= for a target"
                          : options->strategy              ? "strategy="
                          : options->errors_to             ? "errors_to="
                          : options->audit                 ? "audit="
                                                           : *checks;
    return !feature || driver_check_has(driver, driver->stager, feature, error);
}

bool terms_settle(Transfer *transfer, GError **error)
{
    const Options *options = transfer->options;
    if (!terms_check(options, true, error) || !check_driver(transfer->target->driver, options, error) ||
        !check_units(transfer, error) || !error_table_name(transfer, error))
        return false;
    /* A trial reads only some rows. */
    transfer->is_partial = options->cursor || (options->dry_run && options->limit != NO_COUNT);
    if (options->strategy)
        return settle_strategy(transfer, error);
    transfer->key_is_optional = options->cursor && mode_replaces(options->mode);
    if (transfer->key_is_optional)
        set_mode(transfer, MODE_UPSERT);
    return true;
}

LoadMode terms_lock(const Transfer *transfer)
{
    const Options *options = transfer->options;
    /* To sum the rows that an append adds, or to compare them with the table's, others must add none
     * meanwhile. */
    bool looks = options->validate == VALIDATE_CHECKSUM || options->cursor || options->strategy;
    return options->mode == MODE_APPEND && looks ? MODE_UPSERT : options->mode;
}

static bool has_key(const Table *table, const Shape *given)
{
    for (char **name = table->shape->key; name && *name; name++)
        if (!name_match(*name, given))
            return false;
    return table->shape->key != NULL;
}

static void set_key(Table *table, char **names)
{
    g_strfreev(table->shape->key);
    table->shape->key = g_strdupv(names);
    for (char **name = table->shape->key; *name; name++) {
        const Column *column = name_match(*name, table->shape);
        if (column) {
            g_free(*name);
            *name = g_strdup(column->name);
        }
    }
}

LoadMode terms_mode_under_cursor(const Transfer *transfer, const Table *table, const Shape *given)
{
    const Options *options = transfer->options;
    if (options->mode != MODE_UPSERT)
        return options->mode;
    return !transfer->key_is_optional || options->key || has_key(table, given) ? MODE_SYNC : MODE_APPEND;
}

void terms_fill(const Transfer *transfer, const Unit *unit, Table *table, TableWrite *write)
{
    const Options *options = transfer->options;
    const Increment *increment = unit->increment;
    write->terms.strategy = transfer->strategy;
    write->terms.is_partial = transfer->is_partial;
    write->mode = options->cursor && unit->exists
                      ? terms_mode_under_cursor(transfer, table, write->feed->shape)
                      : options->mode;
    if (options->mode == MODE_CHANGES) {
        set_key(table, increment->backlog.key);
        write->touched = increment->touched;
        write->mode = increment->backlog.keys ? MODE_CHANGES : MODE_SYNC;
    }
    if (!unit->exists)
        write_aim_at_new_table(write, table, unit->definition, transfer->target->driver);
}
