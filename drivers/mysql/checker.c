/* The constraints that a load cannot escape, the rows that would break them, and the flaws of a query. */
#include <mysqld_error.h>

#include "driver.h"

#define HAS_TRIGGER_PRIVILEGE "privilege_type = 'TRIGGER' AND REPLACE(grantee, '''', '') = CURRENT_USER()"

/* From this version at the latest, MariaDB shows a table's triggers to all who may write to it. */
enum { SHOWS_TRIGGERS = 101119 };

/* Other servers hide them from a user who could not make one. */
static bool sees_triggers(Mysql *my, const TableName *table)
{
    if (my->is_mariadb && mysql_get_server_version(my->handle) >= SHOWS_TRIGGERS)
        return true;
    g_autoptr(Answer) grants =
        my_ask(my, NULL,
               "SELECT 1 FROM information_schema.user_privileges WHERE " HAS_TRIGGER_PRIVILEGE
               " UNION SELECT 1 FROM information_schema.schema_privileges WHERE " HAS_TRIGGER_PRIVILEGE
               " AND BINARY REPLACE(table_schema, '\\', '') = %Q"
               " UNION SELECT 1 FROM information_schema.table_privileges WHERE " HAS_TRIGGER_PRIVILEGE
               " AND BINARY table_schema = %Q AND BINARY table_name = %Q",
               table->schema, table->schema, table->name);
    return grants && grants->count;
}

/* A trigger cannot change its own table, and one that runs after a row comes too late for it. But it may add
 * the parent of the next. */
static Answer *list_trigger_timings(Mysql *my, const TableName *table, LoadMode mode)
{
    return my_ask(my, NULL,
                  "SELECT DISTINCT action_timing = 'BEFORE' FROM information_schema.triggers WHERE "
                  "event_object_schema = %Q AND event_object_table = %Q AND event_manipulation IN (%s) "
                  "ORDER BY 1 DESC",
                  table->schema, table->name, mode == MODE_UPSERT ? "'INSERT', 'UPDATE'" : "'INSERT'");
}

/* The server compares the others with a constant by rules that its keys do not follow. */
static bool compares_plainly(const Shape *shape, char *const *columns)
{
    for (; *columns; columns++) {
        const Column *column = shape_find(shape, *columns);
        TypeKind kind = column ? column->type.kind : TYPE_OTHER;
        g_auto(GStrv) labels = column ? my_list_labels(column) : NULL;
        if (labels || (kind != TYPE_INTEGER && kind != TYPE_DECIMAL && kind != TYPE_TEXT &&
                       kind != TYPE_BLOB && kind != TYPE_DATE && kind != TYPE_UUID))
            return false;
    }
    return true;
}

static char *spell_lookup(const TableName *table, char *const *columns)
{
    return sql_format("SELECT 1 FROM %T WHERE (%L) = ", table, columns);
}

static void add_unique_keys(Mysql *my, const TableName *name, const Shape *shape, Demands *demands)
{
    g_autoptr(Answer) indexes =
        my_ask(my, NULL,
               "SELECT index_name FROM information_schema.statistics WHERE table_schema = %Q AND table_name "
               "= %Q AND NOT non_unique GROUP BY index_name HAVING COUNT(column_name) = MAX(seq_in_index) "
               "ORDER BY index_name <> 'PRIMARY', 1",
               name->schema, name->name);
    for (size_t i = 0; indexes && i < indexes->count; i++) {
        char **columns = my_list_key_columns(my, name, answer_text(indexes, i, 0));
        if (columns)
            demands_add_key(
                demands,
                (Key){.name = g_strdup(answer_text(indexes, i, 0)),
                      .columns = columns,
                      .lookup = compares_plainly(shape, columns) ? spell_lookup(name, columns) : NULL});
    }
}

static char **list_cells(const Answer *keys, size_t first, size_t column)
{
    g_autoptr(GStrvBuilder) cells = g_strv_builder_new();
    for (size_t row = first; row < my_end_of_reference(keys, first); row++)
        g_strv_builder_add(cells, answer_text(keys, row, column));
    return g_strv_builder_end(cells);
}

static void add_foreign_keys(Mysql *my, const TableName *name, const Shape *shape, Demands *demands)
{
    g_autoptr(Answer) keys = my_list_references(my, name, NULL);
    for (size_t first = 0; keys && first < keys->count; first = my_end_of_reference(keys, first)) {
        TableName parent = {(char *)answer_text(keys, first, KEY_PARENT_SCHEMA),
                            (char *)answer_text(keys, first, KEY_PARENT)};
        g_auto(GStrv) columns = list_cells(keys, first, KEY_COLUMN);
        g_auto(GStrv) referred = list_cells(keys, first, KEY_PARENT_COLUMN);
        if (!table_name_equal(&parent, name) && compares_plainly(shape, columns))
            demands_add_key(demands, (Key){.name = g_strdup(answer_text(keys, first, KEY_NAME)),
                                           .columns = g_steal_pointer(&columns),
                                           .parent = g_strdup(parent.name),
                                           .lookup = spell_lookup(&parent, referred)});
    }
}

static void add_column(const Column *column, Demands *demands)
{
    guint required = demands->required->len;
    demands_add_column(demands, column);
    /* An ENUM that is left out gets its first label. */
    if (column->native_type && g_str_has_prefix(column->native_type, "enum"))
        g_ptr_array_set_size(demands->required, (int)required);
}

static Demands *find_demands(Connection *db, const Table *table, LoadMode mode, const Options *options)
{
    Mysql *my = my_of(db);
    g_auto(Located) located = my_locate_table(my, &table->name);
    g_autoptr(Answer) timings = list_trigger_timings(my, &located.table, mode);
    if (!timings || (timings->count ? answer_integer(timings, 0, 0) : !sees_triggers(my, &located.table)))
        return NULL;
    Demands *demands = demands_new();
    /* Under strict=no the server puts a value in place of a NULL. */
    for (size_t i = 0; options->strict && i < table->shape->count; i++)
        add_column(&table->shape->columns[i], demands);
    add_unique_keys(my, &located.table, table->shape, demands);
    if (mode == MODE_APPEND && !timings->count)
        add_foreign_keys(my, &located.table, table->shape, demands);
    return demands;
}

static bool find_breach(Connection *db, const Key *key, const Value *values, size_t count, size_t *first)
{
    g_autoptr(GString) sql = g_string_new("SELECT CASE");
    for (size_t row = 0; row < count; row++) {
        bool is_padded = false;
        sql_append(sql, " WHEN %s EXISTS (%s(", key->parent ? "NOT" : "", key->lookup);
        for (size_t i = 0; key->columns[i]; i++, values++) {
            my_append_value(g_string_append(sql, i ? ", " : ""), values);
            is_padded |=
                values->kind == VALUE_TEXT && values->length && values->bytes[values->length - 1] == ' ';
        }
        /* A CHAR would lose its last spaces. */
        sql_append(sql, "))%s THEN %I", is_padded && key->parent ? " AND FALSE" : "", (int64_t)row);
    }
    g_autoptr(Answer) found = my_ask(my_of(db), NULL, "%s ELSE %I END", sql->str, (int64_t)count);
    *first = found ? (size_t)answer_integer(found, 0, 0) : count;
    return found != NULL;
}

/* The server quotes what follows a syntax error, and the name of a column that it lacks. */
static Flaw classify(unsigned code, const char *message)
{
    switch (code) {
    case ER_PARSE_ERROR:
        return g_regex_match_simple("near '(?!' at line \\d+$)", message, G_REGEX_RAW, 0) ? FLAW_SYNTAX
                                                                                          : FLAW_NONE;
    case ER_NO_SUCH_TABLE:
    case ER_SP_DOES_NOT_EXIST:
        return FLAW_NAME;
    case ER_BAD_FIELD_ERROR:
        return strchr(message, '.') ? FLAW_NONE : FLAW_COLUMN;
    default:
        return FLAW_NONE;
    }
}

static Flaw find_flaw(Connection *db, const char *start, GError **error)
{
    Mysql *my = my_of(db);
    if (!sql_starts_query(start, SQL_BRACKET_NAMES)) {
        error_set(error, ERROR_DATA, "a query may only read; start it with SELECT or WITH");
        return FLAW_NO_QUERY;
    }
    g_autoptr(GError) refusal = NULL;
    char *ready = my_prepare_fragment(my, start, NULL);
    my->refusal = 0;
    if (!ready || my_try_preparing(my, ready, &refusal))
        return FLAW_NONE;
    Flaw flaw = classify(my->refusal, refusal->message);
    g_propagate_error(error, g_steal_pointer(&refusal));
    return flaw;
}

const Checker MY_CHECKER = {
    .syntax = SQL_BRACKET_NAMES,
    .check_access = my_check_access,
    .find_demands = find_demands,
    .find_breach = find_breach,
    .find_flaw = find_flaw,
};
