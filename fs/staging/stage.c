#include "staging/stage.h"

Stage *stage_new(Connection *db, const LoadPlan *plan, const StageTerms *terms, GError **error)
{
    const Stager *stager = db->driver->stager;
    if (!driver_check_has(db->driver, stager,
                          mode_has_strategy(plan->mode) ? "mode=sync, history or changes"
                                                        : "checks, audits or error tables",
                          error))
        return NULL;
    Stage *stage = g_new(Stage, 1);
    *stage = (Stage){db,
                     *plan,
                     *terms,
                     shape_written_names(plan->shape),
                     stager->own_rows(plan->table),
                     .knows_all_keys = true,
                     .rules = rules_new(),
                     .faults = g_array_new(false, false, sizeof(Fault))};
    stage->plan.stage = STAGE_ROWS;
    if (stager->find_guards(db, plan, &stage->guards, error) && stager->create(db, &stage->plan, error) &&
        db_run(db, error,
               "CREATE TEMP TABLE " STAGE_FAULTS " AS SELECT *, 0 AS " RULE_NUMBER " FROM " STAGE_ROWS))
        return stage;
    g_prefix_error(error, "cannot make a temporary table to stage the rows in: ");
    stage_free(stage);
    return NULL;
}

void stage_free(Stage *stage)
{
    if (!stage)
        return;
    g_strfreev(stage->columns);
    g_free(stage->target);
    g_ptr_array_unref(stage->rules);
    g_array_unref(stage->faults);
    g_free(stage);
}

/* Without statistics, a planner may scan the target for the sake of a few rows. */
bool stage_index(Stage *stage, const char *table, char *const *columns, GError **error)
{
    bool hashes = stage->db->driver->stager->hashes_joins;
    return ((hashes && strcmp(table, STAGE_ROWS) == 0) ||
            db_run(stage->db, error, "CREATE INDEX %s_%I ON %s (%L)", table, ++stage->indexes, table,
                   columns)) &&
           db_run(stage->db, error, hashes ? "ANALYZE %s (%L)" : "ANALYZE %s", table, columns);
}

bool stage_settle(Stage *stage, GError **error)
{
    char *const *key = stage->plan.key;
    return db_run(stage->db, error,
                  "CREATE INDEX " STAGE_FAULTS "_by_row ON " STAGE_FAULTS " (" ROW_ID ")") &&
           (!key ||
            (stage_index(stage, STAGE_ROWS, key, error) && stage_index(stage, STAGE_FAULTS, key, error) &&
             (!stage->has_touched || stage_index(stage, STAGE_TOUCHED, key, error)))) &&
           (!stage->has_arrived || stage_index(stage, STAGE_ARRIVED, stage_key(stage), error));
}

bool stage_drop(Stage *stage, GError **error)
{
    return db_run(stage->db, error, "DROP TABLE " STAGE_ROWS) &&
           db_run(stage->db, error, "DROP TABLE " STAGE_FAULTS) &&
           (!stage->has_arrived || db_run(stage->db, error, "DROP TABLE " STAGE_ARRIVED)) &&
           (!stage->has_touched || db_run(stage->db, error, "DROP TABLE " STAGE_TOUCHED));
}

bool stage_has_all(const Stage *stage, char *const *columns)
{
    for (; *columns; columns++)
        if (!g_strv_contains((const char *const *)stage->columns, *columns))
            return false;
    return true;
}

char *const *stage_key(const Stage *stage)
{
    char *const *key = stage->plan.key ? stage->plan.key : stage->plan.table->shape->key;
    return key && stage_has_all(stage, key) ? key : NULL;
}

char *spell_same_key(char *const *key, const char *alias, const char *other_alias)
{
    GString *sql = g_string_new(NULL);
    for (size_t i = 0; key[i]; i++)
        sql_append(sql, "%s%s.%N = %s.%N", i ? " AND " : "", alias, key[i], other_alias, key[i]);
    return g_string_free(sql, false);
}

static bool may_lose_rows(const Stage *stage)
{
    return mode_has_strategy(stage->plan.mode) && !stage->terms.is_partial && stage->knows_all_keys;
}

static char *spell_is_staged(const Stage *stage)
{
    g_autofree char *same_key = spell_same_key(stage->plan.key, "t", "k");
    return sql_format("EXISTS (SELECT 1 FROM " STAGE_ROWS " AS k WHERE %s)", same_key);
}

/* A row that was set aside has still arrived, so its older version is not to be deleted. */
static char *spell_is_held(const Stage *stage)
{
    if (!stage->has_arrived && !stage->moved)
        return NULL;
    g_autofree char *same_key = spell_same_key(stage->plan.key, "t", "k");
    return sql_format("EXISTS (SELECT 1 FROM %s AS k WHERE %s AND k." ROW_ID " > %I)",
                      stage->has_arrived ? STAGE_ARRIVED : STAGE_FAULTS, same_key,
                      (int64_t)stage->terms.recycled);
}

char *stage_spell_gone(const Stage *stage)
{
    if (!may_lose_rows(stage))
        return g_strdup("1 = 0");
    g_autofree char *is_staged = spell_is_staged(stage);
    g_autofree char *is_held = spell_is_held(stage);
    g_autofree char *key = sql_qualify("t", stage->plan.key);
    GString *sql = g_string_new(NULL);
    /* With IN, both databases look the few keys up, and scan nothing. */
    if (stage->plan.mode == MODE_CHANGES)
        sql_append(sql, "(%s) IN (SELECT %L FROM " STAGE_TOUCHED ") AND ", key, stage->plan.key);
    sql_append(sql, "NOT %s", is_staged);
    if (is_held)
        sql_append(sql, " AND NOT %s", is_held);
    return g_string_free(sql, false);
}

char *stage_spell_stays(const Stage *stage)
{
    if (mode_replaces(stage->plan.mode) || !stage->plan.key)
        return g_strdup(mode_replaces(stage->plan.mode) ? "1 = 0" : "1 = 1");
    g_autofree char *is_staged = spell_is_staged(stage);
    if (!may_lose_rows(stage))
        return sql_format("NOT %s", is_staged);
    g_autofree char *is_held = spell_is_held(stage);
    g_autofree char *same_key = spell_same_key(stage->plan.key, "t", "k");
    g_autofree char *is_untouched =
        stage->has_touched
            ? sql_format("NOT EXISTS (SELECT 1 FROM " STAGE_TOUCHED " AS k WHERE %s)", same_key)
            : NULL;
    return sql_format("NOT %s AND (%s OR %s)", is_staged, is_held ? is_held : "1 = 0",
                      is_untouched ? is_untouched : "1 = 0");
}
