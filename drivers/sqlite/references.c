/* Foreign keys, and the rows that break them.
 *
 * When all of a table's rows are new, one query after the load checks them, with SQLite's own enforcement
 * off so that nothing cascades. When rows join others, SQLite watches just the new ones. */
#include "driver.h"

/* How many missing parents are looked at to find one that a load is to blame for. */
enum { MOST_SUSPECTS = 10000 };

static void reference_free(void *pointer)
{
    Reference *reference = pointer;
    g_free(reference->child);
    g_strfreev(reference->columns);
    g_free(reference->parent);
    g_strfreev(reference->parent_columns);
    g_free(reference->on_update);
    g_free(reference->on_delete);
    g_free(reference);
}

static char *read_action(const char *action)
{
    return strcmp(action, "NO ACTION") == 0 ? NULL : g_strdup(action);
}

/* A row for each column of a key. A key that names no parent columns means the primary key. */
static Answer *query_references(Connection *db, const char *condition, GError **error)
{
    return sqlite_query(
        db, error,
        "SELECT c.name, f.seq, f.\"from\", f.\"table\", f.on_update, f.on_delete, "
        "(SELECT name FROM pragma_table_list(f.\"table\") WHERE schema = 'main'), "
        "coalesce((SELECT name FROM pragma_table_xinfo(f.\"table\", 'main') "
        "WHERE iif(f.\"to\" IS NULL, pk = f.seq + 1, name = f.\"to\" COLLATE NOCASE)), f.\"to\") "
        "FROM main.sqlite_schema c CROSS JOIN pragma_foreign_key_list(c.name, 'main') f "
        "WHERE c.type = 'table' AND %s ORDER BY c.name, f.id DESC, f.seq",
        condition);
}

static GPtrArray *find_references(Connection *db, const char *condition, GError **error)
{
    g_autoptr(Answer) rows = query_references(db, condition, error);
    if (!rows)
        return NULL;
    GPtrArray *references = g_ptr_array_new_with_free_func(reference_free);
    for (size_t i = 0; i < rows->count;) {
        const char *parent = answer_text(rows, i, 6);
        Reference *reference = g_new(Reference, 1);
        *reference = (Reference){.child = g_strdup(answer_text(rows, i, 0)),
                                 .parent = g_strdup(parent ? parent : answer_text(rows, i, 3)),
                                 .parent_exists = parent != NULL,
                                 .on_update = read_action(answer_text(rows, i, 4)),
                                 .on_delete = read_action(answer_text(rows, i, 5))};
        bool complete = true;
        do {
            sqlite_add_name(&reference->columns, answer_text(rows, i, 2));
            complete = complete && answer_text(rows, i, 7);
            if (complete)
                sqlite_add_name(&reference->parent_columns, answer_text(rows, i, 7));
        } while (++i < rows->count && answer_integer(rows, i, 1));
        if (!complete)
            g_clear_pointer(&reference->parent_columns, g_strfreev);
        g_ptr_array_add(references, reference);
    }
    return references;
}

GPtrArray *sqlite_references_from(Connection *db, const char *child, GError **error)
{
    g_autofree char *condition = sql_format("c.name = %Q COLLATE NOCASE", child);
    return find_references(db, condition, error);
}

GPtrArray *sqlite_references_to(Connection *db, const char *parent, GError **error)
{
    /* Not LIKE, which a job's own SQL can make case sensitive. */
    g_autofree char *condition =
        sql_format("c.name <> %Q AND c.sql GLOB '*[Rr][Ee][Ff][Ee][Rr][Ee][Nn][Cc][Ee][Ss]*' "
                   "AND f.\"table\" = %Q COLLATE NOCASE",
                   parent, parent);
    return find_references(db, condition, error);
}

char *sqlite_select_children(const Reference *reference, bool orphans)
{
    GString *sql = g_string_new(NULL);
    sql_append(sql, "SELECT %L FROM main.%N c WHERE ", reference->columns, reference->child);
    for (char **column = reference->columns; *column; column++)
        sql_append(sql, "c.%N NOT NULL AND ", *column);
    sql_append(sql, "%sEXISTS (SELECT 1 ", orphans ? "NOT " : "");
    if (reference->parent_exists && reference->parent_columns) {
        sql_append(sql, "FROM main.%N p WHERE 1", reference->parent);
        /* As in SQLite's own check, the parent's affinity and collation decide: the plus drops the child's.
         */
        for (size_t i = 0; reference->columns[i]; i++)
            sql_append(sql, " AND p.%N = +c.%N", reference->parent_columns[i], reference->columns[i]);
    } else {
        g_string_append(sql, "WHERE 0");
    }
    return g_string_free(g_string_append_c(sql, ')'), false);
}

static bool fail_orphan(const Reference *reference, const char *values, Blame *blame, GError **error)
{
    if (blame) {
        blame->columns = g_strdupv(reference->columns);
        blame->values = g_strdup(values);
    }
    g_autofree char *subject =
        sql_format("column%s %L", reference->columns[1] ? "s" : "", reference->columns);
    g_autofree char *excerpt = error_excerpt(values, strlen(values));
    if (!reference->parent_exists)
        return fail(error, ERROR_DATA,
                    "%s: a foreign key refers to the table \"%s\", which does not exist; "
                    "create and load that table first",
                    subject, reference->parent);
    return fail(error, ERROR_DATA,
                "%s: %s breaks a foreign key, as no row of \"%s\" has it; "
                "load that row first, or correct the value",
                subject, excerpt, reference->parent);
}

static bool is_settled(Connection *db, const Reference *reference)
{
    return !sqlite_is_deferred(db, reference->child) ||
           (reference->parent_exists && !sqlite_is_deferred(db, reference->parent));
}

bool sqlite_check_references(Connection *db, const char *table, bool final, Blame *blame, GError **error)
{
    g_autoptr(GPtrArray) references = sqlite_references_from(db, table, error);
    for (size_t i = 0; references && i < references->len; i++) {
        const Reference *reference = references->pdata[i];
        /* Each key is checked once: as its table's load ends if it can be, and otherwise at the commit. */
        if (is_settled(db, reference) == final)
            continue;
        g_autofree char *select = sqlite_select_children(reference, true);
        g_autoptr(Answer) orphan = sqlite_query(db, error, "%s LIMIT 1", select);
        if (!orphan)
            return false;
        if (orphan->count) {
            g_autofree char *values = sqlite_join_values(orphan, 0);
            return fail_orphan(reference, values, blame, error);
        }
    }
    return references != NULL;
}

bool sqlite_watch_references(Connection *db, GError **error)
{
    sqlite_switch(db, SQLITE_DBCONFIG_ENABLE_FKEY, true);
    return sqlite_run(db, error, "PRAGMA defer_foreign_keys = ON") &&
           sqlite_run(db, error, "SAVEPOINT watched");
}

/* Rows of a count and the values, for each parent that is missing. */
static Answer *count_orphans(Connection *db, const Reference *reference, GError **error)
{
    g_autofree char *select = sqlite_select_children(reference, true);
    g_autoptr(GString) values = g_string_new(NULL);
    for (size_t i = 0; reference->columns[i]; i++)
        sql_append(values, "%s%N", i ? " || ', ' || " : "", reference->columns[i]);
    return sqlite_query(db, error, "SELECT count(*), %s FROM (%s) GROUP BY %L ORDER BY %L LIMIT %I",
                        values->str, select, reference->columns, reference->columns, (int64_t)MOST_SUSPECTS);
}

/* The values of a missing parent that has more orphans than it had; or NULL. */
static const char *find_new_orphan(const Answer *before, const Answer *after)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < before->count; i++)
        g_hash_table_insert(counts, (char *)answer_text(before, i, 1),
                            GSIZE_TO_POINTER(answer_integer(before, i, 0)));
    for (size_t i = 0; i < after->count; i++) {
        const char *values = answer_text(after, i, 1);
        if ((size_t)answer_integer(after, i, 0) > GPOINTER_TO_SIZE(g_hash_table_lookup(counts, values)))
            return values;
    }
    return NULL;
}

/* SQLite says only that some key is broken. Undoing the load tells its orphans from older ones. */
static bool blame_orphan(Connection *db, const GPtrArray *references, Blame *blame, GError **error)
{
    g_autoptr(GPtrArray) after = g_ptr_array_new_with_free_func((GDestroyNotify)answer_free);
    for (size_t i = 0; i < references->len; i++) {
        g_ptr_array_add(after, count_orphans(db, references->pdata[i], error));
        if (!after->pdata[i])
            return false;
    }
    if (!sqlite_run(db, error, "ROLLBACK TO watched"))
        return false;
    for (size_t i = 0; i < references->len; i++) {
        g_autoptr(Answer) before = count_orphans(db, references->pdata[i], error);
        if (!before)
            return false;
        const char *values = find_new_orphan(before, after->pdata[i]);
        if (values)
            return fail_orphan(references->pdata[i], values, blame, error);
    }
    return fail(error, ERROR_DATA,
                "the load would break a foreign key; check for a changed value that other rows refer to, and "
                "for what the table's triggers write");
}

bool sqlite_judge_references(Connection *db, const char *table, Blame *blame, GError **error)
{
    int broken = 0, unused = 0;
    sqlite3_db_status(sqlite_of(db)->handle, SQLITE_DBSTATUS_DEFERRED_FKS, &broken, &unused, false);
    if (!broken)
        return sqlite_run(db, error, "RELEASE watched");
    g_autoptr(GPtrArray) references = sqlite_references_from(db, table, error);
    return references && blame_orphan(db, references, blame, error);
}
