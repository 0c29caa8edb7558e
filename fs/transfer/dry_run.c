/* Puts into the log what a job would do. */
#include "spoolfs/ddl.h"
#include "staging/template.h"
#include "transfer/increment.h"

static char *describe_effect(const Transfer *transfer, const Unit *unit)
{
    if (unit_is_new(unit))
        return g_strdup_printf("would create the %s", unit->path ? "file" : "table");
    if (unit->path)
        return g_strdup("would replace the file");
    LoadMode mode = transfer->options->mode;
    const char *verb = transfer->strategy     ? "run its strategy on"
                       : mode_replaces(mode)  ? "replace"
                       : mode == MODE_APPEND  ? "add to"
                       : mode == MODE_UPSERT  ? "upsert into"
                       : mode == MODE_HISTORY ? "add versions to"
                                              : "sync";
    return g_strdup_printf("would %s the table's rows (about %" G_GUINT64_FORMAT ")", verb,
                           unit->existing->estimated_rows);
}

static void print_lines(const Transfer *transfer, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            transfer_log(transfer, "", "    %s", *line);
}

static void print_unit(const Transfer *transfer, Unit *unit)
{
    uint64_t rows = 0;
    for (guint i = 0; i < unit->inputs->len; i++)
        rows += ((Input *)unit->inputs->pdata[i])->estimated_rows;
    g_autofree char *effect = describe_effect(transfer, unit);
    g_autofree char *amount = unit_input(unit)->relation.query
                                  ? g_strdup("the result")
                                  : g_strdup_printf("about %" G_GUINT64_FORMAT " rows", rows);
    unit_settle(transfer, unit, "planned",
                g_strdup_printf("%s, with %s of %s", effect, amount, unit->origin));
    if (!unit->definition || unit->path || !unit_is_new(unit))
        return;
    unit_list_omissions(transfer, unit);
    g_autofree char *ddl = ddl_print(unit->definition);
    print_lines(transfer, ddl);
}

static bool print_strategy(Worker *worker, Unit *unit, GError **error)
{
    const Transfer *transfer = worker->transfer;
    Table *table = unit->exists ? unit->existing : unit->definition;
    TableWrite write = {table, .options = transfer->options, unit_feed(worker, unit, error)};
    if (!write.feed || !table)
        return write.feed != NULL;
    terms_fill(transfer, unit, table, &write);
    g_auto(Mapping) mapping = {0};
    if (!uses_strategy(write.mode, &write.terms))
        return true;
    if (!mapping_check(&mapping, write.feed, table, write.mode, write.options, error))
        return false;
    g_autoptr(GPtrArray) statements =
        strategy_preview(transfer->target->driver, &(LoadPlan){table, mapping.shape, write.mode, mapping.key},
                         &write.terms, error);
    transfer_log(transfer, unit->label, "would stage the rows in " STAGE_ROWS ", and run:");
    for (guint i = 0; statements && i < statements->len; i++) {
        g_autofree char *sql = g_strconcat(((Statement *)statements->pdata[i])->sql, ";", NULL);
        print_lines(transfer, sql);
    }
    return statements != NULL;
}

bool print_strategies(Transfer *transfer, const GPtrArray *units, GError **error)
{
    const Options *options = transfer->options;
    bool has_any = mode_has_strategy(options->mode) || options->strategy || options->cursor;
    for (guint i = 0; has_any && i < units->len; i++) {
        Unit *unit = units->pdata[i];
        bool printed = print_strategy(transfer->workers, unit, error);
        unit_release(unit);
        if (!printed) {
            g_prefix_error(error, "%s to %s: ", unit->origin, unit->label);
            return false;
        }
    }
    return true;
}

void print_plan(const Transfer *transfer, const GPtrArray *units)
{
    for (guint i = 0; i < transfer->new_schemas->len; i++)
        transfer_log(transfer, transfer->target->name, "would create schema \"%s\"",
                     (const char *)transfer->new_schemas->pdata[i]);
    if (transfer->options->before)
        transfer_log(transfer, "before", "%s", transfer->options->before);
    for (guint i = 0; i < units->len; i++)
        print_unit(transfer, units->pdata[i]);
    if (transfer->options->after)
        transfer_log(transfer, "after", "%s", transfer->options->after);
}
