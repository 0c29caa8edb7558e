/* Whether a key tells the target's rows apart as it does the input's. */
#include "staging/stage.h"

char *spell_shown_key(const Stage *stage)
{
    GString *shown = g_string_new("''");
    for (char *const *column = stage->plan.key; *column; column++) {
        g_autofree char *value = sql_format("t.%N", *column);
        g_autofree char *text = stage->db->driver->stager->as_text(value);
        sql_append(shown, " || %Q || coalesce(%s, 'NULL')", column == stage->plan.key ? "" : ", ", text);
    }
    return g_string_free(shown, false);
}

/* Where the key is not the table's own, nothing keeps two of its rows from having one. */
static bool check_key_is_unique(const Stage *stage, GError **error)
{
    char *const *key = stage->plan.key, *const *own = stage->plan.table->shape->key;
    if (!key || stage->terms.strategy ||
        (own && g_strv_equal((const char *const *)key, (const char *const *)own)))
        return true;
    g_autofree char *shown = spell_shown_key(stage);
    g_autoptr(Answer) twice =
        db_ask(stage->db, error,
               "SELECT min(%s) FROM %s AS t WHERE (%L) IN (SELECT %L FROM " STAGE_ROWS
               ")%s GROUP BY %L HAVING count(*) > 1 LIMIT 1",
               shown, stage->target, key, key,
               stage->plan.mode == MODE_HISTORY ? " AND " VALID_TO " IS NULL" : "", key);
    g_autofree char *names = g_strjoinv(", ", (char **)key);
    return twice &&
           (!twice->count ||
            fail(error, ERROR_DATA,
                 "the table has several rows with (%s)=(%s); delete all but one, or set another key=", names,
                 answer_text(twice, 0, 0)));
}

/* A journal names every spelling of a key that it touched, so any other belongs to a row of its own. */
static bool check_keys_stay_apart(const Stage *stage, GError **error)
{
    if (!stage->has_touched)
        return true;
    char *const *key = stage->plan.key;
    g_autofree char *shown = spell_shown_key(stage);
    g_autofree char *same_key = spell_same_key(key, "t", "k");
    g_autofree char *differs = stage->db->driver->stager->differs("t", "k", key);
    g_autoptr(Answer) merged =
        db_ask(stage->db, error,
               "SELECT %s FROM %s AS t WHERE (%L) IN (SELECT %L FROM " STAGE_TOUCHED
               ") AND NOT EXISTS (SELECT 1 FROM " STAGE_TOUCHED " AS k WHERE %s AND NOT (%s)) LIMIT 1",
               shown, stage->target, key, key, same_key, differs);
    return merged && (!merged->count || fail(error, ERROR_DATA,
                                             "the table takes another key of the source for (%s); give its "
                                             "key the source's type and collation",
                                             answer_text(merged, 0, 0)));
}

bool stage_check_keys(const Stage *stage, GError **error)
{
    return check_key_is_unique(stage, error) && check_keys_stay_apart(stage, error);
}
