/* Making the indexes of a new table. */
#include "spoolfs/ddl.h"

#include "driver.h"

/* Tables and indexes share one set of names, so a copy beside its original cannot keep those of its indexes.
 */
static char *choose_name(Connection *db, const Table *table, const Index *index, GError **error)
{
    g_autofree char *stem = index->name ? g_strdup(index->name) : g_strconcat(table->name.name, "_idx", NULL);
    for (int number = 1;; number++) {
        g_autofree char *name = number > 1 ? g_strdup_printf("%s_%d", stem, number) : g_strdup(stem);
        int64_t taken;
        if (!sqlite_integer(db, &taken, error,
                            "SELECT 1 FROM main.sqlite_schema WHERE name = %Q COLLATE NOCASE", name))
            return NULL;
        if (!taken)
            return g_steal_pointer(&name);
    }
}

static bool create_index(Connection *db, const Table *table, const Index *index, Blame *blame, GError **error)
{
    g_autofree char *keys = table_speaks(table, SQLITE_DIALECT)
                                ? g_strdup(index->keys)
                                : sql_make_portable_keys(index->keys, table->shape);
    g_autofree char *predicate = index->predicate ? sqlite_translate(table, index->predicate) : NULL;
    bool is_tree = !index->method || g_ascii_strcasecmp(index->method, "btree") == 0;
    if (!keys || !is_tree || (index->predicate && !predicate)) {
        sqlite_note_omission(db, table, index->unique ? "unique index" : "index", index->name);
        return true;
    }
    if (index->extras) {
        g_autofree char *extras = g_strconcat(index->extras, " of index", NULL);
        sqlite_note_omission(db, table, extras, index->name);
    }

    g_autofree char *name = choose_name(db, table, index, error);
    if (!name)
        return false;
    g_autoptr(GString) sql = g_string_new(NULL);
    ddl_append_index(sql,
                     &(Index){.name = name, .unique = index->unique, .keys = keys, .predicate = predicate},
                     &(TableName){.name = table->name.name});
    g_autoptr(GError) cause = NULL;
    if (sqlite_run_definition(db, table, g_strdup(sql->str), &cause))
        return true;
    if (sqlite3_extended_errcode(sqlite_of(db)->handle) == SQLITE_CONSTRAINT_UNIQUE)
        return sqlite_fail_index(db, table, sql->str, blame, error);
    g_propagate_prefixed_error(error, g_steal_pointer(&cause), "index \"%s\": ", name);
    return false;
}

bool sqlite_create_indexes(Connection *db, const Table *table, Blame *blame, GError **error)
{
    for (size_t i = 0; i < table->indexes->len; i++)
        if (!create_index(db, table, table->indexes->pdata[i], blame, error))
            return false;
    return true;
}
