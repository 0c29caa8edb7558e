/* Puts into the log what a job would do. */
#include "spoolfs/ddl.h"
#include "transfer/plan.h"

static char *describe_effect(const Transfer *transfer, const Unit *unit)
{
    if (unit_is_new(unit))
        return g_strdup_printf("would create the %s", unit->path ? "file" : "table");
    if (unit->path)
        return g_strdup("would replace the file");
    LoadMode mode = transfer->options->mode;
    return g_strdup_printf("would %s the table's rows (about %" G_GUINT64_FORMAT ")",
                           mode_replaces(mode)   ? "replace"
                           : mode == MODE_APPEND ? "add to"
                                                 : "upsert into",
                           unit->existing->estimated_rows);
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
    g_auto(GStrv) lines = g_strsplit(ddl, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            transfer_log(transfer, "", "    %s", *line);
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
