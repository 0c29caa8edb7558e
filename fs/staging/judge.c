/* Applies rules to a stage. Each is one statement, which finds all the rows that break it. */
#include "core/names.h"
#include "staging/stage.h"

enum { SUPERSEDED = -1, FAULTS_AT_ONCE = 10000, KEYS_SHOWN = 5 };

static bool remove_faults(Stage *stage, int64_t added, GError **error)
{
    stage->moved += added;
    return !added || (db_run(stage->db, error, "ANALYZE " STAGE_FAULTS) &&
                      db_run(stage->db, error,
                             "DELETE FROM " STAGE_ROWS " WHERE " ROW_ID " IN (SELECT " ROW_ID
                             " FROM " STAGE_FAULTS ")"));
}

/* `number` is SQL, and so may differ among the rows. */
static bool move_rows(Stage *stage, const char *alias, const char *number, const char *condition,
                      GError **error)
{
    g_autoptr(Answer) copied = db_ask(
        stage->db, error, "INSERT INTO " STAGE_FAULTS " SELECT *, %s FROM " STAGE_ROWS " AS %N WHERE %s",
        number, alias, condition);
    return copied && remove_faults(stage, copied->changed, error);
}

static bool move_breakers(Stage *stage, const Rule *rule, const char *alias, char *condition, GError **error)
{
    g_autofree char *owned = condition;
    guint place = 0;
    g_ptr_array_find(stage->rules, rule, &place);
    g_autofree char *number = g_strdup_printf("%u", place);
    return move_rows(stage, alias, number, owned, error);
}

/* A wide table has many of these rules, so they share one scan. */
static bool move_nulls(Stage *stage, guint first, GError **error)
{
    g_autoptr(GString) cases = g_string_new(NULL);
    for (guint i = first; i < stage->rules->len; i++) {
        const Rule *rule = stage->rules->pdata[i];
        if (rule->kind == RULE_NOT_NULL && stage_has_all(stage, rule->columns))
            sql_append(cases, " WHEN %s THEN %I", rule->broken, (int64_t)i);
    }
    g_autofree char *number = sql_format("CASE%s END", cases->str);
    g_autofree char *condition = sql_format("%s IS NOT NULL", number);
    return !cases->len || move_rows(stage, "s", number, condition, error);
}

/* Of the staged rows that share a value, the first stays. Numbering them costs more than finding that none
 * do. */
static bool move_repeats(Stage *stage, const Rule *rule, GError **error)
{
    g_autofree char *terms = g_strjoinv(", ", rule->terms);
    int64_t any;
    return db_integer(stage->db, &any, error,
                      "SELECT 1 FROM " STAGE_ROWS " WHERE %s GROUP BY %s HAVING count(*) > 1 LIMIT 1",
                      rule->applies, terms) &&
           (!any || move_breakers(stage, rule, "s",
                                  sql_format(ROW_ID " IN (SELECT " ROW_ID " FROM (SELECT " ROW_ID
                                                    ", row_number() OVER (PARTITION BY %s ORDER BY " ROW_ID
                                                    ") AS n FROM " STAGE_ROWS " WHERE %s) AS d WHERE n > 1)",
                                             terms, rule->applies),
                                  error));
}

static bool move_clashes(Stage *stage, const Rule *rule, GError **error)
{
    g_autoptr(GString) terms = g_string_new(NULL);
    g_autoptr(GString) equal = g_string_new("1 = 1");
    for (int64_t i = 0; rule->terms[i]; i++) {
        sql_append(terms, ", %s AS term_%I", rule->terms[i], i);
        sql_append(equal, " AND kept.term_%I = added.term_%I", i, i);
    }
    g_autofree char *stays = stage_spell_stays(stage);
    return move_breakers(
        stage, rule, "s",
        sql_format(ROW_ID " IN (SELECT " ROW_ID " FROM (SELECT " ROW_ID "%s FROM " STAGE_ROWS
                          " WHERE %s) AS added WHERE EXISTS (SELECT 1 FROM (SELECT 1 AS one%s"
                          " FROM %s AS t WHERE %s AND %s) AS kept WHERE %s))",
                   terms->str, rule->applies, terms->str, stage->target, rule->applies, stays, equal->str),
        error);
}

static bool refers_to_own_table(const Stage *stage, const Rule *rule)
{
    return rule->kind == RULE_REFERENCE && table_name_equal(&rule->parent, &stage->plan.table->name);
}

static bool move_own_orphans(Stage *stage, const Rule *rule, GError **error)
{
    const Shape *shape = stage->plan.table->shape;
    g_autofree char *refers = rule_spell_refers(rule, "s");
    g_autofree char *match = rule_spell_match(rule, shape, "s", stage->db->driver->stager);
    g_autofree char *stays = stage_spell_stays(stage);
    return !match ||
           move_breakers(stage, rule, "s",
                         sql_format("%s AND NOT EXISTS (SELECT 1 FROM " STAGE_ROWS
                                    " AS p WHERE %s) AND NOT EXISTS"
                                    " (SELECT 1 FROM (SELECT * FROM %s AS t WHERE %s) AS p WHERE %s)",
                                    refers, match, stage->target, stays, match),
                         error);
}

static bool move_orphans(Stage *stage, const Rule *rule, GError **error)
{
    const Stager *stager = stage->db->driver->stager;
    for (guint i = 0; stage->terms.unloaded && i < stage->terms.unloaded->len; i++)
        if (table_name_equal(stage->terms.unloaded->pdata[i], &rule->parent))
            return true;
    g_autoptr(Table) parent = stage->db->driver->describe(stage->db, &rule->parent, error);
    if (!parent)
        return false;
    g_autofree char *refers = rule_spell_refers(rule, "s");
    g_autofree char *match = rule_spell_match(rule, parent->shape, "s", stager);
    g_autofree char *parents = stager->own_rows(parent);
    return !match || move_breakers(stage, rule, "s",
                                   sql_format("%s AND NOT EXISTS (SELECT 1 FROM %s AS p WHERE %s)", refers,
                                              parents, match),
                                   error);
}

static bool move_failing(Stage *stage, const Rule *rule, GError **error)
{
    return move_breakers(stage, rule, stage->plan.table->name.name, g_strdup(rule->broken), error);
}

typedef bool Mover(Stage *stage, const Rule *rule, GError **error);

/* A rule that needs a column or a right that the load lacks is left to the database. */
static bool try_rule(Stage *stage, Mover *move, const Rule *rule, GError **error)
{
    if (!stage_has_all(stage, rule->columns))
        return true;
    GError *failure = NULL;
    g_autoptr(GError) cause = NULL;
    bool undone = false;
    if (!stage->db->driver->savepoint(stage->db, SAVEPOINT_SET, error))
        return false;
    move(stage, rule, &failure);
    if (db_conclude(stage->db, failure, &undone, &cause) || undone)
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static int compare_faults(const void *a, const void *b)
{
    uint64_t first = ((const Fault *)a)->id, second = ((const Fault *)b)->id;
    return (first > second) - (first < second);
}

static bool read_faults(Stage *stage, GError **error)
{
    guint kept = 0;
    Fault *known = (Fault *)(void *)stage->faults->data;
    for (guint i = 0; i < stage->faults->len; i++)
        if (known[i].rule && known[i].rule->kind == RULE_REFUSAL)
            known[kept++] = known[i];
    g_array_set_size(stage->faults, kept);
    for (int64_t last = -1; stage->faults->len - kept < stage->moved;) {
        g_autoptr(Answer) some = db_ask(stage->db, error,
                                        "SELECT " ROW_ID ", " RULE_NUMBER " FROM " STAGE_FAULTS
                                        " WHERE " ROW_ID " > %I ORDER BY " ROW_ID " LIMIT %I",
                                        last, (int64_t)FAULTS_AT_ONCE);
        if (!some || !some->count)
            return some && fail(error, EIO, "two staged rows have one number; report this as a fault");
        for (size_t i = 0; i < some->count; i++) {
            int64_t number = answer_integer(some, i, 1);
            last = answer_integer(some, i, 0);
            Fault fault = {(uint64_t)last, number == SUPERSEDED ? NULL : stage->rules->pdata[number]};
            g_array_append_val(stage->faults, fault);
        }
    }
    g_array_sort(stage->faults, compare_faults);
    /* A row that the stage refused may also be superseded. The sort is stable, so that comes second. */
    for (guint i = stage->faults->len; i-- > 1;)
        if (g_array_index(stage->faults, Fault, i).id == g_array_index(stage->faults, Fault, i - 1).id)
            g_array_remove_index(stage->faults, i - 1);
    return true;
}

void stage_add_refusal(Stage *stage, const Reject *reject)
{
    Fault fault = {reject->id, rules_add(stage->rules, RULE_REFUSAL, reject->rule, g_strdup(reject->reason))};
    g_array_append_val(stage->faults, fault);
}

/* What the input says of a key now counts for more than what an earlier run set aside. */
static bool drop_superseded(Stage *stage, GError **error)
{
    char *const *key = stage_key(stage);
    if (!stage->terms.recycled || !key)
        return true;
    const char *all = stage->has_arrived ? STAGE_ARRIVED : STAGE_ROWS;
    g_autofree char *same_key = spell_same_key(key, "k", "s");
    g_autofree char *is_touched =
        sql_format("EXISTS (SELECT 1 FROM " STAGE_TOUCHED " AS k WHERE %s)", same_key);
    if (!stage->plan.key && !stage_index(stage, STAGE_ROWS, key, error))
        return false;
    g_autoptr(Answer) found =
        db_ask(stage->db, error,
               "INSERT INTO " STAGE_FAULTS " (" ROW_ID ", " RULE_NUMBER ") SELECT " ROW_ID
               ", %I FROM %s AS s WHERE s." ROW_ID
               " <= %I AND (%s OR EXISTS (SELECT 1 FROM %s AS k WHERE %s AND k." ROW_ID " > s." ROW_ID "))",
               (int64_t)SUPERSEDED, all, (int64_t)stage->terms.recycled,
               stage->has_touched ? is_touched : "1 = 0", all, same_key);
    return found && remove_faults(stage, found->changed, error);
}

static bool apply_own_checks(Stage *stage, GError **error)
{
    GPtrArray *checks =
        rules_of_checks(stage->plan.options, stage->plan.shape, stage->db->driver->stager->syntax, error);
    guint first = stage->rules->len;
    if (!checks)
        return false;
    g_ptr_array_extend_and_steal(stage->rules, checks);
    for (guint i = first; i < stage->rules->len; i++) {
        const Rule *rule = stage->rules->pdata[i];
        if (!move_failing(stage, rule, error)) {
            g_prefix_error(error, CHECK_PREFIX "%s: ", rule->name);
            return false;
        }
    }
    return true;
}

static bool apply_key(Stage *stage, GError **error)
{
    guint first = stage->rules->len;
    rules_add_of_key(stage->rules, stage->plan.table, stage->plan.key, stage->plan.mode == MODE_UPSERT);
    int64_t before = stage->moved;
    if (!move_nulls(stage, first, error))
        return false;
    stage->knows_all_keys &= stage->moved == before || !stage->has_spelled_keys;
    return move_repeats(stage, stage->rules->pdata[stage->rules->len - 1], error);
}

bool stage_apply_checks(Stage *stage, GError **error)
{
    return drop_superseded(stage, error) && apply_own_checks(stage, error) &&
           (!stage->plan.key || apply_key(stage, error)) && read_faults(stage, error);
}

/* What a strategy of the user's, or a history, leaves of the table's rows is not known here. */
static bool knows_what_stays(const Stage *stage)
{
    return !stage->terms.strategy && stage->plan.mode != MODE_HISTORY;
}

/* A row that is set aside may be another's parent, or keep its older version in another's way. */
static bool apply_rules_among_rows(Stage *stage, guint first, GError **error)
{
    for (int64_t before = -1; before != stage->moved;) {
        before = stage->moved;
        for (guint i = first; i < stage->rules->len; i++) {
            const Rule *rule = stage->rules->pdata[i];
            bool meets_old_rows = knows_what_stays(stage) && !mode_replaces(stage->plan.mode);
            if (rule->kind == RULE_UNIQUE &&
                !((!meets_old_rows || try_rule(stage, move_clashes, rule, error)) &&
                  try_rule(stage, move_repeats, rule, error)))
                return false;
            if (refers_to_own_table(stage, rule) && knows_what_stays(stage) &&
                !try_rule(stage, move_own_orphans, rule, error))
                return false;
        }
    }
    return true;
}

static bool apply_rule_of_row(Stage *stage, const Rule *rule, GError **error)
{
    if (rule->kind == RULE_OF_ROW)
        return try_rule(stage, move_failing, rule, error);
    if (!refers_to_own_table(stage, rule))
        return rule->kind != RULE_REFERENCE || try_rule(stage, move_orphans, rule, error);
    char **referred = rule->parent_columns ? rule->parent_columns : stage->plan.table->shape->key;
    return !referred || !stage_has_all(stage, referred) || stage_index(stage, STAGE_ROWS, referred, error);
}

bool stage_apply_table_rules(Stage *stage, GError **error)
{
    const DatabaseDriver *driver = stage->db->driver;
    if (stage->has_table_rules)
        return true;
    stage->has_table_rules = true;
    g_autoptr(Table) table = driver->stager->define_in_full(stage->db, &stage->plan.table->name, error);
    if (!table)
        return false;
    guint first = stage->rules->len;
    rules_add_of_table(stage->rules, table, driver);
    if (stage->terms.promised)
        rules_add_of_table(stage->rules, stage->terms.promised, driver);
    if (!move_nulls(stage, first, error))
        return false;
    for (guint i = first; i < stage->rules->len; i++)
        if (!apply_rule_of_row(stage, stage->rules->pdata[i], error))
            return false;
    return apply_rules_among_rows(stage, first, error) && read_faults(stage, error);
}

static void append_more_keys(GString *reason, const Answer *rows)
{
    g_autoptr(GHashTable) shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t row = 0; row < rows->count && g_hash_table_size(shown) < KEYS_SHOWN; row++) {
        GString *key = g_string_new(NULL);
        for (size_t i = 0; i < rows->width; i++) {
            const char *text = answer_text(rows, row, i) ? answer_text(rows, row, i) : "";
            g_autofree char *excerpt = error_excerpt(text, strlen(text));
            g_string_append_printf(key, "%s%s", i ? ", " : "", excerpt);
        }
        if (row && !g_hash_table_contains(shown, key->str))
            g_string_append_printf(reason, "%s(%s)", g_hash_table_size(shown) == 1 ? "; so are " : ", ",
                                   key->str);
        g_hash_table_add(shown, g_string_free(key, false));
    }
}

char *stage_explain_first(const Stage *stage, GError **error)
{
    const Rule *rule = g_array_index(stage->faults, Fault, 0).rule;
    guint number = 0;
    g_ptr_array_find(stage->rules, rule, &number);
    g_autoptr(GString) list = g_string_new(*rule->columns ? "" : "1");
    for (char **column = rule->columns; *column; column++) {
        g_autofree char *name = sql_format("%N", *column);
        g_autofree char *text = stage->db->driver->stager->as_text(name);
        sql_append(list, "%ssubstr(%s, 1, 200)", list->len ? ", " : "", text);
    }
    g_autoptr(Answer) rows =
        db_ask(stage->db, error,
               "SELECT %s FROM " STAGE_FAULTS " WHERE " RULE_NUMBER " = %I ORDER BY " ROW_ID " LIMIT 100",
               list->str, (int64_t)number);
    if (!rows)
        return NULL;
    g_autofree char *first = rule_explain(rule, (char **)rows->cells->pdata);
    GString *reason = g_string_new(first);
    if (rule->kind == RULE_UNIQUE)
        append_more_keys(reason, rows);
    return g_string_free(reason, false);
}
