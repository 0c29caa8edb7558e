/* A table's keys, indexes and checks. */
#include "driver.h"

char **my_list_key_columns(Mysql *my, const TableName *table, const char *key)
{
    g_autoptr(Answer) names = my_ask(my, NULL,
                                     "SELECT column_name FROM information_schema.statistics WHERE "
                                     "table_schema = %Q AND table_name = %Q AND index_name = %Q"
                                     " AND column_name IS NOT NULL ORDER BY seq_in_index",
                                     table->schema, table->name, key);
    return names && names->count ? answer_column(names, 0) : NULL;
}

/* Frees the text. The catalog quotes names in backticks, and a definition in double quotes. */
static char *requote(char *sql)
{
    g_autofree char *owned = sql;
    GString *out = g_string_new(NULL);
    const char *copied = owned;
    for (Token token = sql_token(owned, SQL_BRACKET_NAMES); token.kind != TOKEN_END;
         token = sql_token(token_end(token), SQL_BRACKET_NAMES)) {
        g_autofree char *name = token.kind == TOKEN_NAME ? token_text(token) : NULL;
        if (!name)
            continue;
        sql_append_name(g_string_append_len(out, copied, token.start - copied), name);
        copied = token_end(token);
    }
    return g_string_free(g_string_append(out, copied), false);
}

static bool add_indexes(Mysql *my, const TableName *name, Table *table, GError **error)
{
    g_autoptr(Answer) indexes = my_ask(my, error,
                                       "SELECT index_name, MIN(non_unique), MAX(sub_part IS NOT NULL OR "
                                       "column_name IS NULL OR index_type IN ('FULLTEXT', 'SPATIAL'))"
                                       " FROM information_schema.statistics WHERE table_schema = %Q AND "
                                       "table_name = %Q AND index_name <> 'PRIMARY' GROUP BY 1 ORDER BY 1",
                                       name->schema, name->name);
    for (size_t i = 0; indexes && i < indexes->count; i++) {
        const char *own = answer_text(indexes, i, 0);
        g_auto(GStrv) columns = answer_integer(indexes, i, 2) ? NULL : my_list_key_columns(my, name, own);
        if (columns)
            *table_add_index(table) =
                (Index){g_strdup(own), !answer_integer(indexes, i, 1), .keys = sql_format("%L", columns)};
        else
            notes_add(table->omissions, "index \"%s\", which is on more than whole columns", own);
    }
    return indexes != NULL;
}

static char **column_between(const Answer *keys, size_t column, size_t first, size_t end)
{
    char **names = g_new0(char *, end - first + 1);
    for (size_t i = first; i < end; i++)
        names[i - first] = g_strdup(answer_text(keys, i, column));
    return names;
}

static char *read_action(const char *action)
{
    return strcmp(action, "RESTRICT") == 0 || strcmp(action, "NO ACTION") == 0 ? NULL : g_strdup(action);
}

static bool add_foreign_keys(Mysql *my, const TableName *name, Table *table, GError **error)
{
    g_autoptr(Answer) keys = my_list_references(my, name, error);
    for (size_t first = 0, end; keys && first < keys->count; first = end) {
        end = my_end_of_reference(keys, first);
        if (!table_name_equal(name, &(TableName){(char *)answer_text(keys, first, KEY_SCHEMA),
                                                 (char *)answer_text(keys, first, KEY_TABLE)}))
            continue;
        const char *schema = answer_text(keys, first, KEY_PARENT_SCHEMA);
        *table_add_constraint(table, CONSTRAINT_FOREIGN) =
            (Constraint){CONSTRAINT_FOREIGN,
                         g_strdup(answer_text(keys, first, KEY_NAME)),
                         column_between(keys, KEY_COLUMN, first, end),
                         NULL,
                         {strcmp(schema, name->schema) == 0 ? NULL : g_strdup(schema),
                          g_strdup(answer_text(keys, first, KEY_PARENT))},
                         column_between(keys, KEY_PARENT_COLUMN, first, end),
                         read_action(answer_text(keys, first, KEY_ON_DELETE)),
                         read_action(answer_text(keys, first, KEY_ON_UPDATE))};
    }
    return keys != NULL;
}

/* MariaDB keeps a JSON column as text with such a check. */
static bool add_checks(Mysql *my, const TableName *name, Table *table, GError **error)
{
    g_autoptr(Answer) checks =
        my_ask(my, error,
               "SELECT constraint_name, check_clause FROM information_schema.check_constraints %s WHERE "
               "constraint_schema = %Q AND table_name = %Q"
               " AND INSTR(check_clause, 'json_valid(') <> 1 ORDER BY 1",
               my->is_mariadb
                   ? ""
                   : "JOIN information_schema.table_constraints USING (constraint_schema, constraint_name)",
               name->schema, name->name);
    for (size_t i = 0; checks && i < checks->count; i++) {
        Constraint *check = table_add_constraint(table, CONSTRAINT_CHECK);
        check->name = g_strdup(answer_text(checks, i, 0));
        check->expression = requote(g_strdup(answer_text(checks, i, 1)));
    }
    return checks != NULL;
}

static bool add_omissions(Mysql *my, const TableName *name, Table *table, GError **error)
{
    g_autoptr(Answer) left = my_ask(
        my, error,
        "SELECT CONCAT('trigger \"', trigger_name, '\"') FROM information_schema.triggers WHERE "
        "event_object_schema = %Q AND event_object_table = %Q"
        " UNION SELECT 'its partitioning' FROM information_schema.tables WHERE table_schema = %Q AND "
        "table_name = %Q AND INSTR(create_options, 'partitioned')"
        " UNION SELECT CONCAT('ON UPDATE of column \"', column_name, '\"') FROM information_schema.columns "
        "WHERE table_schema = %Q AND table_name = %Q AND INSTR(extra, 'on update')",
        name->schema, name->name, name->schema, name->name, name->schema, name->name);
    for (size_t i = 0; left && i < left->count; i++)
        notes_add(table->omissions, "%s", answer_text(left, i, 0));
    return left != NULL;
}

Table *my_define(Connection *db, const TableName *name, GError **error)
{
    Mysql *my = my_of(db);
    g_auto(Located) located = my_locate_table(my, name);
    g_autoptr(Table) table = my_describe(db, name, error);
    if (!table)
        return NULL;
    table->dialect = g_strdup(MY_DIALECT);
    for (Column *column = table->shape->columns; column < table->shape->columns + table->shape->count;
         column++)
        column->generated_sql = column->generated_sql ? requote(column->generated_sql) : NULL;
    if (table->shape->key)
        table_add_constraint(table, CONSTRAINT_PRIMARY)->columns = g_strdupv(table->shape->key);
    return add_indexes(my, &located.table, table, error) &&
                   add_foreign_keys(my, &located.table, table, error) &&
                   add_checks(my, &located.table, table, error) &&
                   add_omissions(my, &located.table, table, error)
               ? g_steal_pointer(&table)
               : NULL;
}
