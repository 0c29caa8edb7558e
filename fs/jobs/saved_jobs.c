/* Saved jobs. */
#include "jobs/history.h"

bool definition_save(History *history, const char *name, const char *text, int64_t every, GError **error)
{
    StateFile *file = &history->file;
    HOLD(&file->lock);
    return state_begin(file, true, error) &&
           state_end(file,
                     state_run(file, error, "REPLACE INTO definitions VALUES (?, ?, ?, ?)", "ttii", name,
                               text, every, milliseconds_now()),
                     error);
}

char *definition_find(History *history, const char *name)
{
    HOLD(&history->file.lock);
    g_autoptr(sqlite3_stmt) found =
        state_prepare(&history->file, "SELECT text FROM definitions WHERE name = ?", "t", name);
    return state_step(found) ? state_text(found, 0) : NULL;
}

bool definition_forget(History *history, const char *name, GError **error)
{
    HOLD(&history->file.lock);
    return state_run(&history->file, error, "DELETE FROM definitions WHERE name = ?", "t", name);
}

char **definitions_list(History *history)
{
    HOLD(&history->file.lock);
    return state_texts(state_prepare(&history->file, "SELECT name FROM definitions ORDER BY name", ""));
}

#define DUE_SQL "max(saved, coalesce((SELECT max(queued) FROM runs WHERE job = name), 0)) + every"

char **definitions_due(History *history)
{
    HOLD(&history->file.lock);
    return state_texts(state_prepare(&history->file,
                                     "SELECT name FROM definitions WHERE every > 0 AND " DUE_SQL " <= ?", "i",
                                     milliseconds_now()));
}

int64_t definitions_next_due(History *history)
{
    HOLD(&history->file.lock);
    g_autoptr(sqlite3_stmt) next =
        state_prepare(&history->file, "SELECT min(" DUE_SQL ") FROM definitions WHERE every > 0", "");
    return state_step(next) ? sqlite3_column_int64(next, 0) : 0;
}
