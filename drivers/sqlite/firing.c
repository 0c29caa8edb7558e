/* Which triggers fire during a load, and a note of those that did. */
#include "driver.h"

static int record_trigger(G_GNUC_UNUSED unsigned event, void *fired, G_GNUC_UNUSED void *statement,
                          void *text)
{
    static const char PREFIX[] = "-- TRIGGER ";
    const char *name = g_str_has_prefix(text, PREFIX) ? (char *)text + strlen(PREFIX) : NULL;
    if (name && !g_str_has_prefix(name, OWN_NAME_PREFIX) && !g_hash_table_contains(fired, name))
        g_hash_table_add(fired, g_strdup(name));
    return 0;
}

/* A journal must miss nothing, and SQLite's switch spares temporary triggers. */
static bool copy_journal_triggers(Firing *firing, GError **error)
{
    for (size_t i = 0; i < firing->journals->count; i++)
        if (!sqlite_run(firing->db, error, "CREATE TEMP %s",
                        answer_text(firing->journals, i, 1) + strlen("CREATE ")))
            return false;
    return true;
}

bool sqlite_firing_begin(Firing *firing, Connection *db, const char *table, bool enabled, GError **error)
{
    g_autoptr(Answer) triggers = sqlite_list_triggers(db, table, error);
    *firing = (Firing){db, table, enabled, .has_triggers = enabled && triggers && triggers->count,
                       .fired = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (triggers)
        firing->journals =
            sqlite_query(db, error,
                         "SELECT name, sql, tbl_name = %Q COLLATE NOCASE FROM main.sqlite_schema"
                         " WHERE type = 'trigger' AND " SQLITE_IS_OURS,
                         table);
    if (!firing->journals)
        return false;
    for (size_t i = 0; i < firing->journals->count; i++)
        firing->is_journalled |= answer_integer(firing->journals, i, 2) != 0;
    sqlite_switch(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, enabled);
    if (firing->has_triggers)
        sqlite3_trace_v2(sqlite_of(db)->handle, SQLITE_TRACE_STMT, record_trigger, firing->fired);
    return enabled || copy_journal_triggers(firing, error);
}

bool sqlite_firing_finish(Firing *firing, GError **error)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(firing->fired), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next)
        notes_add(firing->db->notes, "loading \"%s\" fired the trigger \"%s\"; triggers=no would not",
                  firing->table, (const char *)name->data);
    for (size_t i = 0; !firing->enabled && i < firing->journals->count; i++)
        if (!sqlite_run(firing->db, error, "DROP TRIGGER temp.%N", answer_text(firing->journals, i, 0)))
            return false;
    return true;
}

void sqlite_firing_clear(Firing *firing)
{
    if (!firing->db)
        return;
    sqlite3_trace_v2(sqlite_of(firing->db)->handle, 0, NULL, NULL);
    sqlite_switch(firing->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, true);
    g_hash_table_unref(firing->fired);
    answer_free(firing->journals);
    *firing = (Firing){0};
}
