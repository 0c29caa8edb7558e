/* A journal's log has a column for each of the table's. There is one writer at a time, so a position is the
 * number of the last entry. Pruning leaves an empty entry, from which the numbers go on.
 *
 * OR REPLACE deletes rows without firing a trigger. So before each write, the rows that stand in its way are
 * logged as suspects, and afterwards those that have gone become deletes. */
#include "driver.h"

#define SEQ OWN_NAME_PREFIX "seq"
#define OP OWN_NAME_PREFIX "op"

static char **list_columns(const Table *table)
{
    char **names = NULL;
    for (size_t i = 0; i < table->shape->count; i++)
        sqlite_add_name(&names, table->shape->columns[i].name);
    return names;
}

/* The type decides how a value is spelled in a file, and must convert none that the table kept. */
static bool create_log(Connection *db, const Table *table, const TableName *log, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < table->shape->count; i++) {
        const Column *column = &table->shape->columns[i];
        g_autofree char *type = column->type.kind == TYPE_ANY ? NULL : sqlite_declare_type(table, column);
        sql_append(list, ", %N %s", column->name, type ? type : "");
    }
    return sqlite_run(db, error, "CREATE TABLE main.%N (" SEQ " INTEGER PRIMARY KEY, " OP " TEXT%s)",
                      log->name, list->str);
}

typedef struct {
    const Table *table;
    const char *name; /* the table's */
    const char *log;
    char **columns;
    const char *not_old; /* SQL: leaves out the row that is being updated */
} Logging;

static void append_entry(GString *sql, const Logging *at, const char *op, const char *row, const char *rest)
{
    g_autofree char *values = sql_qualify(row, at->columns);
    sql_append(sql, "INSERT INTO %N (" OP ", %L) SELECT %s, %s %s;\n", at->log, at->columns, op, values,
               rest);
}

/* A term may be an expression, so it is given the new row as a table. */
static void append_suspects(GString *sql, const Logging *at, char *const *terms, const char *predicate)
{
    g_autoptr(GString) row = g_string_new(NULL);
    for (char **column = at->columns; *column; column++)
        sql_append(row, "%sNEW.%N AS %N", row->len ? ", " : "", *column, *column);
    g_autoptr(GString) rest = g_string_new(NULL);
    sql_append(rest, "FROM %N WHERE (%s\n) AND %s", at->name, predicate ? predicate : "1", at->not_old);
    for (; *terms; terms++)
        sql_append(rest, " AND (%s\n) = (SELECT %s\n FROM (SELECT %s))", *terms, *terms, row->str);
    g_autofree char *table = sql_format("%N", at->name);
    append_entry(sql, at, "'suspect'", table, rest->str);
}

static char *spell_suspects(const Logging *at)
{
    GString *sql = g_string_new(NULL);
    g_autofree char *table = sql_format("%N", at->name);
    g_autofree char *at_rowid = sql_format("FROM %s WHERE _rowid_ = NEW._rowid_ AND %s", table, at->not_old);
    if (!table_has_trait(at->table, "WITHOUT ROWID"))
        append_entry(sql, at, "'suspect'", table, at_rowid);
    for (guint i = 0; i < at->table->constraints->len; i++) {
        const Constraint *key = at->table->constraints->pdata[i];
        if (key->kind != CONSTRAINT_PRIMARY && key->kind != CONSTRAINT_UNIQUE)
            continue;
        g_autofree char *list = sql_format("%L", key->columns);
        g_auto(GStrv) terms = sql_index_terms(list, SQL_BRACKET_NAMES);
        append_suspects(sql, at, terms, NULL);
    }
    for (guint i = 0; i < at->table->indexes->len; i++) {
        const Index *index = at->table->indexes->pdata[i];
        g_auto(GStrv) terms = sql_index_terms(index->keys, SQL_BRACKET_NAMES);
        if (index->unique)
            append_suspects(sql, at, terms, index->predicate);
    }
    return g_string_free(sql, false);
}

/* A row that two keys stood in the way of is deleted once. */
static void append_verdict(GString *sql, const Logging *at, const char *is_new_key)
{
    char **key = at->table->shape->key;
    g_autofree char *log = sql_format("%N", at->log);
    g_autofree char *logged = sql_qualify(log, key);
    g_autofree char *stored = sql_qualify("t", key);
    g_autofree char *written = sql_qualify("NEW", key);
    sql_append(
        sql,
        "UPDATE %s SET " OP " = 'delete' WHERE " SEQ " IN (SELECT max(" SEQ ") FROM %s WHERE " SEQ
        " > coalesce((SELECT " SEQ " FROM %s WHERE " OP " IS NOT 'suspect' ORDER BY 1 DESC LIMIT 1), 0)"
        " GROUP BY %L) AND (NOT EXISTS (SELECT 1 FROM %N t WHERE (%s) = (%s)) OR (%s AND (%s) = (%s)));\n",
        log, log, log, key, at->name, stored, logged, is_new_key, written, logged);
}

static bool create_trigger(Connection *db, const Logging *at, const char *event, const char *body,
                           GError **error)
{
    g_autofree char *suffix = g_strdelimit(g_ascii_strdown(event, -1), " ", '_');
    g_autofree char *name = g_strjoin("_", at->log, suffix, NULL);
    return sqlite_run(db, error, "CREATE TRIGGER %N %s ON %N BEGIN\n%sEND", name, event, at->name, body);
}

static bool create_triggers(Connection *db, const Table *table, const TableName *log, GError **error)
{
    g_auto(GStrv) columns = list_columns(table);
    g_autofree char *quoted = sql_format("%N", table->name.name);
    g_autofree char *stored = sql_qualify(quoted, table->shape->key);
    g_autofree char *old_key = sql_qualify("OLD", table->shape->key);
    g_autofree char *not_old = sql_format("(%s) IS NOT (%s)", stored, old_key);
    g_autofree char *moves = SQLITE_STAGER.differs("OLD", "NEW", table->shape->key);
    g_autofree char *if_moves = sql_format("WHERE %s", moves);
    g_autofree char *op = sql_format("CASE WHEN %s THEN 'insert' ELSE 'update' END", moves);
    Logging inserting = {table, table->name.name, log->name, columns, "1"};
    Logging updating = {table, table->name.name, log->name, columns, not_old};
    g_autofree char *before_insert = spell_suspects(&inserting);
    g_autofree char *before_update = spell_suspects(&updating);
    g_autoptr(GString) inserted = g_string_new(NULL);
    g_autoptr(GString) updated = g_string_new(NULL);
    g_autoptr(GString) deleted = g_string_new(NULL);
    append_verdict(inserted, &inserting, "1");
    append_entry(inserted, &inserting, "'insert'", "NEW", "");
    append_verdict(updated, &updating, moves);
    append_entry(updated, &updating, "'delete'", "OLD", if_moves);
    append_entry(updated, &updating, op, "NEW", "");
    append_entry(deleted, &updating, "'delete'", "OLD", "");
    return create_trigger(db, &inserting, "BEFORE INSERT", before_insert, error) &&
           create_trigger(db, &inserting, "AFTER INSERT", inserted->str, error) &&
           create_trigger(db, &updating, "BEFORE UPDATE", before_update, error) &&
           create_trigger(db, &updating, "AFTER UPDATE", updated->str, error) &&
           create_trigger(db, &updating, "AFTER DELETE", deleted->str, error);
}

/* SQLite compiles a trigger only with a statement that would fire it, and a fault must not wait for a user's.
 */
static bool try_triggers(Connection *db, const Table *table, GError **error)
{
    const char *name = table->name.name, *key = *table->shape->key;
    return sqlite_run(db, error, "INSERT INTO main.%N (%N) SELECT NULL WHERE 0", name, key) &&
           sqlite_run(db, error, "UPDATE main.%N SET %N = NULL WHERE 0", name, key) &&
           sqlite_run(db, error, "DELETE FROM main.%N WHERE 0", name);
}

static bool install(Connection *db, const Table *described, const TableName *log, GError **error)
{
    g_autoptr(Table) table = sqlite_define(db, &described->name, error);
    return table && create_log(db, table, log, error) && create_triggers(db, table, log, error) &&
           try_triggers(db, table, error);
}

static bool remove_all(Connection *db, const TableName *log, GError **error)
{
    g_autoptr(Answer) triggers = sqlite_query(
        db, error, "SELECT name FROM main.sqlite_schema WHERE type = 'trigger' AND instr(name, %Q) = 1",
        log->name);
    for (size_t i = 0; triggers && i < triggers->count; i++)
        if (!sqlite_run(db, error, "DROP TRIGGER main.%N", answer_text(triggers, i, 0)))
            return false;
    return triggers && sqlite_run(db, error, "DROP TABLE IF EXISTS main.%N", log->name);
}

static char *take_text(Answer *answer)
{
    g_autoptr(Answer) owned = answer;
    return owned ? g_strdup(answer_text(owned, 0, 0)) : NULL;
}

/* The newest trigger fires first, and one of the user's that raises IGNORE or FAIL would stop ours. */
static char *describe_fit(Connection *db, const Table *table, const TableName *log, GError **error)
{
    return take_text(sqlite_query(
        db, error,
        "SELECT coalesce(group_concat(sql), '') FROM (SELECT sql FROM main.sqlite_schema WHERE tbl_name = %Q"
        " COLLATE NOCASE AND (type = 'table' OR instr(name, %Q) = 1 OR sql GLOB 'CREATE UNIQUE *' OR "
        "instr(upper(sql), 'RAISE')) ORDER BY name)",
        table->name.name, log->name));
}

/* Whoever dropped the triggers and made them again has changed the schema. */
static char *describe_storage(Connection *db, G_GNUC_UNUSED const Table *table, GError **error)
{
    return take_text(sqlite_query(db, error, "PRAGMA main.schema_version"));
}

static char *find_position(Connection *db, const TableName *log, GError **error)
{
    return take_text(sqlite_query(db, error, "SELECT coalesce(max(" SEQ "), 0) FROM main.%N", log->name));
}

static bool prune(Connection *db, const TableName *log, char *const *positions, GError **error)
{
    int64_t least = INT64_MAX;
    for (; *positions; positions++)
        least = MIN(least, g_ascii_strtoll(*positions, NULL, 10));
    return sqlite_run(db, error, "DELETE FROM main.%N WHERE " SEQ " <= %I", log->name, least) &&
           sqlite_run(db, error, "INSERT INTO main.%N (" SEQ ") VALUES (%I)", log->name, least);
}

static char *select_changes(const Table *table, const TableName *log)
{
    g_auto(GStrv) columns = list_columns(table);
    return sql_format("SELECT " OP " AS _op, " SEQ " AS _seq, %L FROM main.%N WHERE " OP
                      " <> 'suspect' ORDER BY " SEQ,
                      columns, log->name);
}

static char *select_keys(const Table *table, const TableName *log, const char *position)
{
    return sql_format("SELECT DISTINCT %L FROM main.%N WHERE " SEQ " > %I", table->shape->key, log->name,
                      (int64_t)g_ascii_strtoll(position, NULL, 10));
}

const Journaler SQLITE_JOURNALER = {install,       remove_all, describe_fit,   describe_storage,
                                    find_position, prune,      select_changes, select_keys};
