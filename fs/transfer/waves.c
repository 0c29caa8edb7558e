/* Divides a load into transactions, as `commit` says, and those into waves that may run side by side. */
#include "transfer/plan.h"

static void step_free(void *pointer)
{
    Step *step = pointer;
    g_ptr_array_unref(step->units);
    g_free(step->added);
    table_free(step->table);
    blame_clear(&step->written.blame);
    g_free(step);
}

static Step *add_step(GPtrArray *steps, StepWork work, Unit **units, size_t count, size_t wave)
{
    Step *step = g_new(Step, 1);
    *step = (Step){work, g_ptr_array_new(), .wave = wave, .added = g_new0(Tally, count + 1)};
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(step->units, units[i]);
    g_ptr_array_add(steps, step);
    return step;
}

/* Two transactions cannot both make a type that their tables share. */
static bool makes_prerequisites(Unit **units, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (unit_is_new(units[i]) && units[i]->definition && units[i]->definition->prerequisites->len)
            return true;
    return false;
}

/* New tables load apart from those that exist, whose triggers may lock what a new foreign key must wait for.
 */
enum { SETTING_UP, LOADING_OLD, LOADING_NEW, FINISHING, PHASES };

static void add_group(const Transfer *transfer, GPtrArray *steps, Unit **units, size_t count)
{
    size_t wave = units[0]->level * PHASES;
    size_t loading = wave + (unit_is_new(units[0]) ? LOADING_NEW : LOADING_OLD);
    if (count > 1 || (units[0]->pieces->len == 1 && !progress_find(units[0], MARK_BEGUN, 0)) ||
        transfer->options->commit != COMMIT_SHARD) {
        add_step(steps, load_whole, units, count, loading)->runs_alone =
            count > 1 || makes_prerequisites(units, count);
        return;
    }
    add_step(steps, shards_set_up, units, 1, wave + SETTING_UP)->runs_alone = true;
    for (guint i = 0; i < units[0]->pieces->len; i++) {
        if (progress_find(units[0], MARK_SHARD, i))
            continue;
        Step *step = add_step(steps, shards_load_one, units, 1, loading);
        step->piece = units[0]->pieces->pdata[i];
        /* These lock the table against other loaders. */
        step->runs_alone = transfer->options->mode == MODE_UPSERT || !transfer->options->triggers;
    }
    add_step(steps, shards_finish, units, 1, wave + FINISHING);
}

static int compare_waves(const void *a, const void *b)
{
    size_t first = (*(Step *const *)a)->wave;
    size_t second = (*(Step *const *)b)->wave;
    return (first > second) - (first < second);
}

GPtrArray *steps_plan(Transfer *transfer, const GPtrArray *ordered)
{
    const Options *options = transfer->options;
    GPtrArray *steps = g_ptr_array_new_with_free_func(step_free);
    Unit **units = (Unit **)ordered->pdata;
    if (options->commit == COMMIT_JOB || options->dry_run || !ordered->len)
        add_step(steps, load_whole, units, ordered->len, 0);
    else
        for (guint first = 0, end = 0; first < ordered->len; first = end) {
            while (end < ordered->len && units[end]->group == units[first]->group)
                end++;
            add_group(transfer, steps, units + first, end - first);
        }
    g_ptr_array_sort(steps, compare_waves);
    transfer->keeps_progress = steps->len > 1 || transfer->dealer;
    /* The first and the last run alone. Unless a hook must share their transactions, they load nothing. A
     * hook cannot share one in another process. */
    if (transfer->dealer || (steps->len > 1 && !options->before && !((Step *)steps->pdata[0])->runs_alone)) {
        add_step(steps, load_whole, NULL, 0, 0);
        g_ptr_array_insert(steps, 0, g_ptr_array_steal_index(steps, steps->len - 1));
    }
    if (transfer->dealer || (steps->len > 1 && !options->after))
        add_step(steps, load_whole, NULL, 0, 0);
    Step *first = steps->pdata[0];
    Step *last = steps->pdata[steps->len - 1];
    first->is_first = first->runs_alone = last->is_last = last->runs_alone = true;
    return steps;
}

GPtrArray *steps_plan_share(Transfer *transfer, const GPtrArray *ordered)
{
    GPtrArray *steps = g_ptr_array_new_with_free_func(step_free);
    Piece *piece = transfer->share->piece;
    add_step(steps, piece ? shards_load_one : load_whole, (Unit **)ordered->pdata, ordered->len, 0)->piece =
        piece;
    transfer->keeps_progress = true;
    return steps;
}
