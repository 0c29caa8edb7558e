#include "staging/bookmarks.h"

enum { COLUMNS = 3, DIGEST_DIGITS = 20 };

static TableName shelf_of(const Bookmarks *at)
{
    return (TableName){at->table->schema, (char *)at->shelf};
}

static bool find_shelf(const Bookmarks *at, bool to_make, bool *exists, GError **error)
{
    TableName name = shelf_of(at);
    g_autoptr(Table) shelf = NULL;
    if (!(to_make ? db_find_or_reserve : db_find_table)(at->db, &name, &shelf, error))
        return false;
    *exists = shelf != NULL;
    return !shelf || shelf->shape->count == COLUMNS ||
           fail(error, ERROR_DATA, "table %s was left by a later spoolfs; use that, or drop the table",
                at->shelf);
}

bool bookmarks_prepare(const Bookmarks *at, GError **error)
{
    TableName name = shelf_of(at);
    bool exists;
    if (find_shelf(at, true, &exists, error) &&
        (exists || db_run(at->db, error,
                          "CREATE TABLE %T (relation text NOT NULL, owner text NOT NULL, mark text NOT NULL,"
                          " PRIMARY KEY (relation, owner))",
                          &name)))
        return true;
    g_prefix_error(error, "cannot make the table %s: ", at->shelf);
    return false;
}

Answer *bookmarks_list(const Bookmarks *at, GError **error)
{
    TableName name = shelf_of(at);
    bool exists;
    if (!find_shelf(at, false, &exists, error))
        return NULL;
    return exists ? db_ask_with(at->db, PARAMETERS(at->table->name), error,
                                "SELECT relation, owner, mark FROM %T%s ORDER BY 1, 2", &name,
                                at->table->name ? " WHERE relation = $1" : "")
                  : answer_new();
}

bool bookmark_read(const Bookmarks *at, const char *owner, char **text, GError **error)
{
    g_autoptr(Answer) all = bookmarks_list(at, error);
    *text = NULL;
    for (size_t i = 0; all && !*text && i < all->count; i++)
        if (strcmp(answer_text(all, i, BOOKMARK_OWNER), owner) == 0)
            *text = g_strdup(answer_text(all, i, BOOKMARK_TEXT));
    return all != NULL;
}

bool bookmark_write(const Bookmarks *at, const char *owner, const char *text, GError **error)
{
    TableName name = shelf_of(at);
    return bookmarks_prepare(at, error) &&
           ask_succeeded(db_ask_with(
               at->db, PARAMETERS(at->table->name, owner, text), error,
               "INSERT INTO %T VALUES ($1, $2, $3) ON CONFLICT (relation, owner) DO UPDATE SET mark = $3",
               &name));
}

bool bookmark_replace(const Bookmarks *at, const char *owner, const char *expected, const char *text,
                      GError **error)
{
    TableName name = shelf_of(at);
    return ask_succeeded(
        db_ask_with(at->db, PARAMETERS(at->table->name, owner, expected, text), error,
                    "UPDATE %T SET mark = $4 WHERE relation = $1 AND owner = $2 AND mark = $3", &name));
}

bool bookmark_remove(const Bookmarks *at, const char *owner, GError **error)
{
    TableName name = shelf_of(at);
    int64_t any;
    /* The lock keeps another from adding a bookmark to a table that is about to be dropped. */
    return at->db->driver->lock_table(at->db, &name, MODE_UPSERT, error) &&
           ask_succeeded(db_ask_with(at->db, PARAMETERS(at->table->name, owner), error,
                                     "DELETE FROM %T WHERE relation = $1%s", &name,
                                     owner ? " AND owner = $2" : "")) &&
           db_integer(at->db, &any, error, "SELECT 1 FROM %T LIMIT 1", &name) &&
           (any || db_run(at->db, error, "DROP TABLE %T", &name));
}

bool bookmarks_clear(const Bookmarks *at, GError **error)
{
    TableName name = shelf_of(at);
    return bookmarks_prepare(at, error) &&
           ask_succeeded(db_ask_with(at->db, PARAMETERS(at->table->name), error,
                                     "DELETE FROM %T WHERE relation = $1", &name));
}

char *bookmark_digest(const char *const *texts)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (; *texts; texts++)
        g_checksum_update(sum, (const guchar *)*texts, (gssize)strlen(*texts) + 1);
    return g_strndup(g_checksum_get_string(sum), DIGEST_DIGITS);
}
