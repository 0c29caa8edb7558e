/* Saying which column and which rows a table refused. SQLite tells only in the words of its messages. */
#include "driver.h"

char *sqlite_join_values(const Answer *result, size_t row)
{
    GString *values = g_string_new(NULL);
    for (size_t i = 0; i < result->width; i++) {
        const char *text = answer_text(result, row, i);
        sql_append(values, "%s%s", i ? ", " : "", text ? text : "");
    }
    return g_string_free(values, false);
}

/* The columns that a message lists as "table.a, table.b"; or NULL. */
static char **named_columns(const Table *table, const char *message)
{
    char **names = NULL;
    g_autofree char *list = g_strconcat(message, ", ", NULL);
    for (size_t i = 0; i < table->shape->count; i++) {
        const char *name = table->shape->columns[i].name;
        g_autofree char *item = g_strdup_printf(" %s.%s, ", table->name.name, name);
        if (strstr(list, item))
            sqlite_add_name(&names, name);
    }
    return names;
}

static const char *remedy_for(int code)
{
    switch (code) {
    case SQLITE_CONSTRAINT_PRIMARYKEY:
    case SQLITE_CONSTRAINT_UNIQUE:
        return "; another row has the same value, so remove one, or use mode=upsert to update rows";
    case SQLITE_CONSTRAINT_NOTNULL:
        return "; give it a value";
    case SQLITE_CONSTRAINT_TRIGGER:
        return "; a trigger refused the row, so correct it, or set triggers=no";
    case SQLITE_MISMATCH:
        return "; an INTEGER PRIMARY KEY holds only integers";
    default:
        return "";
    }
}

bool sqlite_fail_row(Connection *db, const Table *table, GError **error)
{
    sqlite3 *handle = sqlite_of(db)->handle;
    int code = sqlite3_extended_errcode(handle);
    g_auto(GStrv) columns =
        code == SQLITE_MISMATCH ? g_strdupv(table->shape->key) : named_columns(table, sqlite3_errmsg(handle));
    sqlite_fail(db, error);
    if (columns && !columns[1])
        g_prefix_error(error, "column \"%s\": ", columns[0]);
    error_append(error, "%s", remedy_for(code));
    return false;
}

/* Only a partial index has a WHERE, and its condition runs to the end of the statement. */
static const char *index_condition(const char *sql)
{
    for (Token token = sql_token(sql, SQL_BRACKET_NAMES); token.kind != TOKEN_END;
         token = sql_token(token_end(token), SQL_BRACKET_NAMES))
        if (token_is(token, "WHERE"))
            return token_end(token);
    return "1";
}

bool sqlite_fail_index(Connection *db, const Table *table, const char *sql, Blame *blame, GError **error)
{
    sqlite3 *handle = sqlite_of(db)->handle;
    if (sqlite3_extended_errcode(handle) != SQLITE_CONSTRAINT_UNIQUE)
        return sqlite_fail(db, error);
    g_auto(GStrv) columns = named_columns(table, sqlite3_errmsg(handle));
    sqlite_fail_row(db, table, error);
    if (blame)
        blame->is_of_a_row = true;
    if (!columns || !blame)
        return false;

    g_autoptr(GString) select = g_string_new(NULL);
    sql_append(select, "SELECT %L FROM main.%N WHERE (%s\n)", columns, table->name.name,
               index_condition(sql));
    for (char **column = columns; *column; column++)
        sql_append(select, " AND %N NOT NULL", *column);
    g_autoptr(Answer) repeated =
        sqlite_query(db, NULL, "%s GROUP BY %L HAVING count(*) > 1 LIMIT 1", select->str, columns);
    if (repeated && repeated->count)
        *blame = (Blame){.columns = g_steal_pointer(&columns),
                         .values = sqlite_join_values(repeated, 0),
                         .repeated = true};
    return false;
}
