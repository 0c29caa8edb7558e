/* The rows that a table already has, and that break its own rules. */
#include "staging/rules.h"

static void append_shown(GString *sql, const char *expression, const Stager *stager)
{
    g_autofree char *text = stager->as_text(expression);
    sql_append(sql, " || coalesce(%s, 'NULL')", text);
}

static void append_key(GString *sql, const Table *table, const char *alias, const Stager *stager)
{
    g_string_append(sql, "''");
    for (char **column = table->shape->key; column && *column; column++) {
        g_autofree char *value = sql_format("%s.%N", alias, *column);
        g_string_append(sql, column == table->shape->key ? "" : " || ', '");
        append_shown(sql, value, stager);
    }
    if (!table->shape->key)
        append_shown(sql, stager->row_address, stager);
}

static void append_reason(GString *sql, const Rule *rule, const char *alias, const Stager *stager)
{
    g_string_append(sql, *rule->columns ? "''" : "'the row'");
    for (char **column = rule->columns; *column; column++) {
        g_autofree char *value = sql_format("%s.%N", alias, *column);
        sql_append(sql, " || %Q || %Q || ' = '", column == rule->columns ? "" : ", ", *column);
        append_shown(sql, value, stager);
    }
    sql_append(sql, " || ' ' || %Q", rule->problem);
}

/* Without a parent table, every row that refers to one is an orphan. */
static char *spell_orphan(Connection *db, const Rule *rule, GError **error)
{
    g_autoptr(Table) parent = NULL;
    if (!db_find_table(db, &rule->parent, &parent, error))
        return NULL;
    g_autofree char *refers = rule_spell_refers(rule, "c");
    g_autofree char *match = parent ? rule_spell_match(rule, parent->shape, "c", db->driver->stager) : NULL;
    g_autofree char *parents = parent ? db->driver->stager->own_rows(parent) : NULL;
    return match ? sql_format("%s AND NOT EXISTS (SELECT 1 FROM %s AS p WHERE %s)", refers, parents, match)
                 : g_steal_pointer(&refers);
}

char *violations_query(Connection *db, const TableName *name, GError **error)
{
    const Stager *stager = db->driver->stager;
    g_autoptr(Table) table = driver_check_has(db->driver, stager, ".violations", error)
                                 ? stager->define_in_full(db, name, error)
                                 : NULL;
    if (!table)
        return NULL;
    g_autoptr(GPtrArray) rules = rules_new();
    rules_add_of_table(rules, table, db->driver);
    g_autofree char *rows = stager->own_rows(table);
    g_autofree char *own_name = sql_format("%N", name->name);
    g_autoptr(GString) sql = g_string_new("SELECT '' AS \"rule\", '' AS \"key\", '' AS reason WHERE 1 = 0");
    for (guint i = 0; i < rules->len; i++) {
        const Rule *rule = rules->pdata[i];
        if (rule->kind != RULE_OF_ROW && rule->kind != RULE_REFERENCE)
            continue;
        const char *alias = rule->broken ? own_name : "c";
        g_autofree char *broken = rule->broken ? g_strdup(rule->broken) : spell_orphan(db, rule, error);
        if (!broken)
            return NULL;
        sql_append(sql, " UNION ALL SELECT %Q, ", rule->name);
        append_key(sql, table, alias, stager);
        g_string_append(sql, ", ");
        append_reason(sql, rule, alias, stager);
        sql_append(sql, " FROM %s AS %s WHERE %s", rows, alias, broken);
    }
    return g_strdup(sql->str);
}
