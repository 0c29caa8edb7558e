/* A load by a strategy. Most have no row that the target refuses, so its constraints are applied to the stage
 * only once it has refused one. */
#include "copy/attempt.h"

static bool apply_table_rules(Attempt *attempt, GError **error)
{
    return stage_apply_table_rules(attempt->stage, error) && attempt_judge_faults(attempt, error);
}

/* In this order, because a key that has been deferred is no longer among the table's rules. */
typedef enum { REMEDY_SCREEN, REMEDY_DEFER, REMEDY_REINSERT } Remedy;

/* Says in `helps` whether another try could end differently. */
static bool try_remedy(Attempt *attempt, Remedy remedy, bool *helps, GError **error)
{
    Stage *stage = attempt->stage;
    if (remedy == REMEDY_DEFER)
        return attempt_defer_own_references(attempt, helps, error);
    /* A trigger or the user's SQL may mend a row that looks bad, and then the database's own word is better.
     */
    bool may_mislead = (stage->guards || stage->terms.strategy) && !stage->plan.options->max_errors;
    guint before = stage->faults->len;
    if (!may_mislead && !apply_table_rules(attempt, error))
        return false;
    *helps = stage->faults->len > before;
    return true;
}

static bool apply_until_accepted(Attempt *attempt, Changes *changes, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    bool undone;
    bool done = stage_apply(attempt->stage, changes, &undone, &refusal);
    for (Remedy remedy = REMEDY_SCREEN; !done && undone && remedy < REMEDY_REINSERT; remedy++) {
        bool helps = false;
        if (!try_remedy(attempt, remedy, &helps, error))
            return false;
        if (helps) {
            g_clear_error(&refusal);
            done = stage_apply(attempt->stage, changes, &undone, &refusal);
        }
    }
    if (done || (undone && stage_apply_by_reinserting(attempt->stage, changes, NULL)))
        return true;
    if (undone && attempt->stage->plan.key && !attempt->stage->terms.strategy &&
        strcasestr(refusal->message, "unique"))
        error_append(&refusal, attempt->write->mode == MODE_HISTORY
                                   ? "; a history's unique keys must include " VALID_FROM ", as a timestamp"
                                   : "; if rows are trading its values, drop that key from the target, or on "
                                     "PostgreSQL make it DEFERRABLE");
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

bool attempt_apply_strategy(Attempt *attempt, GError **error)
{
    const TableWrite *write = attempt->write;
    Changes changes;
    if (!attempt_screen(attempt, error) || !attempt_judge_faults(attempt, error) ||
        !stage_check_keys(attempt->stage, error))
        return false;
    bool could_not_refuse =
        attempt->stage->guards & GUARD_FORGIVES || (write->terms.promised && write->options->max_errors);
    if ((could_not_refuse && !apply_table_rules(attempt, error)) ||
        !apply_until_accepted(attempt, &changes, error) || !attempt_report(attempt, error))
        return false;
    attempt->result->changes = changes;
    return true;
}
