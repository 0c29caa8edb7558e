/* InnoDB judges a foreign key row by row, and a delete would cascade. So where rows are replaced, or may
 * refer to later ones, the keys are switched off, and judged afterwards by a query. */
#include "driver.h"

Answer *my_list_references(Mysql *my, const TableName *table, GError **error)
{
    return my_ask(
        my, error,
        "SELECT k.constraint_name, k.table_schema, k.table_name, column_name, referenced_table_schema, "
        "k.referenced_table_name,"
        " referenced_column_name, delete_rule, update_rule FROM information_schema.key_column_usage k"
        " JOIN information_schema.referential_constraints r ON BINARY r.constraint_schema = "
        "k.constraint_schema"
        " AND r.constraint_name = k.constraint_name AND BINARY r.table_name = k.table_name"
        " WHERE k.referenced_table_name IS NOT NULL AND ((BINARY k.table_schema = %Q AND BINARY k.table_name "
        "= %Q)"
        " OR (BINARY referenced_table_schema = %Q AND BINARY k.referenced_table_name = %Q)) ORDER BY 2, 3, "
        "1, ordinal_position",
        table->schema, table->name, table->schema, table->name);
}

size_t my_end_of_reference(const Answer *keys, size_t first)
{
    size_t end = first + 1;
    for (; end < keys->count; end++)
        for (size_t column = KEY_NAME; column <= KEY_TABLE; column++)
            if (strcmp(answer_text(keys, first, column), answer_text(keys, end, column)) != 0)
                return end;
    return end;
}

/* A locking read sees what others have committed since the snapshot. */
static bool check_key(Mysql *my, const Answer *keys, size_t first, size_t end, const TableName *loaded,
                      GError **error)
{
    TableName child = {(char *)answer_text(keys, first, KEY_SCHEMA),
                       (char *)answer_text(keys, first, KEY_TABLE)};
    TableName parent = {(char *)answer_text(keys, first, KEY_PARENT_SCHEMA),
                        (char *)answer_text(keys, first, KEY_PARENT)};
    g_autoptr(GString) shown = g_string_new(NULL), match = g_string_new(NULL), given = g_string_new(NULL);
    for (size_t i = first; i < end; i++) {
        const char *column = answer_text(keys, i, KEY_COLUMN);
        sql_append(shown, ", c.%N", column);
        sql_append(match, " AND p.%N = c.%N", answer_text(keys, i, KEY_PARENT_COLUMN), column);
        sql_append(given, " AND c.%N IS NOT NULL", column);
    }
    g_autoptr(Answer) orphan = my_ask(my, error,
                                      "SELECT CONCAT_WS(', '%s) FROM %T c LEFT JOIN %T p ON TRUE%s WHERE "
                                      "p.%N IS NULL%s LIMIT 1 LOCK IN SHARE MODE",
                                      shown->str, &child, &parent, match->str,
                                      answer_text(keys, first, KEY_PARENT_COLUMN), given->str);
    if (!orphan || !orphan->count)
        return orphan != NULL;
    g_autofree char *value = error_excerpt(answer_text(orphan, 0, 0), strlen(answer_text(orphan, 0, 0)));
    return fail(error, ERROR_DATA,
                "foreign key \"%s\": a row of \"%s\" refers to %s, which \"%s\" would not have; %s",
                answer_text(keys, first, KEY_NAME), child.name, value, parent.name,
                table_name_equal(&child, loaded) ? "correct that row, or load the other table first"
                                                 : "keep that row, or replace the tables together in a job");
}

bool my_check_references(Mysql *my, const TableName *table, GError **error)
{
    g_autoptr(Answer) keys = my_list_references(my, table, error);
    for (size_t first = 0; keys && first < keys->count; first = my_end_of_reference(keys, first))
        if (!check_key(my, keys, first, my_end_of_reference(keys, first), table, error))
            return false;
    return keys != NULL;
}

bool my_is_deferred(const Mysql *my, const TableName *table)
{
    for (guint i = 0; i < my->deferred->len; i++)
        if (table_name_equal(&g_array_index(my->deferred, TableName, i), table))
            return true;
    return false;
}

bool my_defer_references(Connection *db, const TableName *tables, size_t count, G_GNUC_UNUSED GError **error)
{
    for (size_t i = 0; i < count; i++) {
        g_auto(Located) located = my_locate_table(my_of(db), &tables[i]);
        TableName copy = table_name_copy(&located.table);
        g_array_append_val(my_of(db)->deferred, copy);
    }
    return true;
}

bool my_restore_references(Connection *db, GError **error)
{
    Mysql *my = my_of(db);
    for (guint i = 0; i < my->deferred->len; i++)
        if (!my_check_references(my, &g_array_index(my->deferred, TableName, i), error))
            return false;
    g_array_set_size(my->deferred, 0);
    return true;
}
