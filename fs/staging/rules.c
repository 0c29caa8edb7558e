#include "staging/rules.h"

static void rule_free(void *pointer)
{
    Rule *rule = pointer;
    g_free(rule->name);
    g_free(rule->problem);
    g_strfreev(rule->columns);
    g_free(rule->broken);
    g_strfreev(rule->terms);
    g_free(rule->applies);
    table_name_clear(&rule->parent);
    g_strfreev(rule->parent_columns);
    g_free(rule);
}

GPtrArray *rules_new(void)
{
    return g_ptr_array_new_with_free_func(rule_free);
}

Rule *rules_add(GPtrArray *rules, RuleKind kind, const char *name, char *problem)
{
    Rule *rule = g_new(Rule, 1);
    *rule = (Rule){kind, g_strdup(name), problem};
    g_ptr_array_add(rules, rule);
    return rule;
}

static char **list_mentioned(const char *sql, const Shape *shape, SqlSyntax syntax)
{
    g_autofree bool *mentioned = g_new0(bool, shape->count + 1);
    for (Token token = sql_token(sql, syntax); token.kind != TOKEN_END;
         token = sql_token(token_end(token), syntax)) {
        g_autofree char *word =
            token.kind == TOKEN_WORD || token.kind == TOKEN_NAME ? token_text(token) : NULL;
        for (size_t i = 0; word && i < shape->count; i++)
            mentioned[i] |= g_ascii_strcasecmp(word, shape->columns[i].name) == 0;
    }
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; i < shape->count; i++)
        if (mentioned[i])
            g_strv_builder_add(names, shape->columns[i].name);
    return g_strv_builder_end(names);
}

/* As in a table's own check, only a condition that is false is broken, and one that is NULL is not. */
static void add_check(GPtrArray *rules, const char *name, const char *condition, const Shape *shape,
                      SqlSyntax syntax)
{
    Rule *rule = rules_add(rules, RULE_OF_ROW, name, sql_format("breaks check %N: %s", name, condition));
    rule->columns = list_mentioned(condition, shape, syntax);
    rule->broken = sql_format("NOT (%s\n)", condition);
}

GPtrArray *rules_of_checks(const Options *options, const Shape *shape, SqlSyntax syntax, GError **error)
{
    g_autoptr(GPtrArray) rules = rules_new();
    g_auto(GStrv) keys = options_list_checks(options);
    for (char **key = keys; *key; key++) {
        if (!sql_check_fragment(options_given(options, *key), syntax, error)) {
            g_prefix_error(error, "%s: ", *key);
            return NULL;
        }
        add_check(rules, *key + strlen(CHECK_PREFIX), options_given(options, *key), shape, syntax);
    }
    return g_steal_pointer(&rules);
}

/* What has no name gets the one that PostgreSQL would give it. */
static char *make_name(const char *given, const Table *table, char **columns, const char *suffix)
{
    if (given)
        return g_strdup(given);
    g_autofree char *middle = columns && *columns ? g_strjoinv("_", columns) : NULL;
    return g_strjoin("_", table->name.name, middle ? middle : suffix, middle ? suffix : NULL, NULL);
}

static void add_not_null(GPtrArray *rules, const Table *table, const char *column, const char *problem)
{
    char *columns[] = {(char *)column, NULL};
    g_autofree char *name = make_name(NULL, table, columns, "not_null");
    Rule *rule = rules_add(rules, RULE_NOT_NULL, name, g_strdup(problem));
    rule->columns = g_strdupv(columns);
    rule->broken = sql_format("%N IS NULL", column);
}

static void add_unique(GPtrArray *rules, const char *name, const Index *index, const Shape *shape,
                       SqlSyntax syntax)
{
    Rule *rule = rules_add(rules, RULE_UNIQUE, name, sql_format("is a duplicate under unique key %N", name));
    rule->columns = list_mentioned(index->keys, shape, syntax);
    rule->terms = sql_index_terms(index->keys, syntax);
    GString *applies = g_string_new(NULL);
    sql_append(applies, "(%s\n)", index->predicate ? index->predicate : "1 = 1");
    for (char **term = rule->terms; *term && !(index->extras && strstr(index->extras, "NULLS NOT DISTINCT"));
         term++)
        sql_append(applies, " AND NOT (%s) IS NULL", *term);
    rule->applies = g_string_free(applies, false);
}

static void add_reference(GPtrArray *rules, const Table *table, const Constraint *key)
{
    g_autofree char *name = make_name(key->name, table, key->columns, "fkey");
    Rule *rule =
        rules_add(rules, RULE_REFERENCE, name,
                  sql_format("breaks foreign key %N: no row of %N has it", name, key->referenced.name));
    rule->columns = g_strdupv(key->columns);
    rule->parent = (TableName){g_strdup(key->referenced.schema ? key->referenced.schema : table->name.schema),
                               g_strdup(key->referenced.name)};
    rule->parent_columns = g_strdupv(key->referenced_columns);
    if (!key->extras || !strstr(key->extras, "MATCH FULL"))
        return;
    Rule *whole = rules_add(rules, RULE_OF_ROW, name,
                            sql_format("breaks foreign key %N: only some of its values are NULL", name));
    whole->columns = g_strdupv(key->columns);
    GString *broken = g_string_new("1 = 0");
    for (char **column = key->columns + 1; *column; column++)
        sql_append(broken, " OR (%N IS NULL) <> (%N IS NULL)", *column, *key->columns);
    whole->broken = g_string_free(broken, false);
}

static void add_constraint(GPtrArray *rules, const Table *table, const Constraint *constraint,
                           const DatabaseDriver *driver)
{
    SqlSyntax syntax = driver->stager->syntax;
    bool is_primary = constraint->kind == CONSTRAINT_PRIMARY;
    if (constraint->kind == CONSTRAINT_FOREIGN) {
        add_reference(rules, table, constraint);
    } else if (is_primary || constraint->kind == CONSTRAINT_UNIQUE) {
        g_autofree char *name = make_name(constraint->name, table, is_primary ? NULL : constraint->columns,
                                          is_primary ? "pkey" : "key");
        g_autofree char *keys = sql_format("%L", constraint->columns);
        add_unique(rules, name, &(Index){.keys = keys, .extras = constraint->extras}, table->shape, syntax);
    } else if (constraint->kind == CONSTRAINT_CHECK && table_speaks(table, driver->name)) {
        g_auto(GStrv) columns = list_mentioned(constraint->expression, table->shape, syntax);
        g_autofree char *name =
            make_name(constraint->name, table, g_strv_length(columns) == 1 ? columns : NULL, "check");
        add_check(rules, name, constraint->expression, table->shape, syntax);
    }
}

static gboolean are_alike(const void *a, const void *b)
{
    const Rule *one = a, *other = b;
    return one->kind == other->kind && strcmp(one->name, other->name) == 0 &&
           strcmp(one->problem, other->problem) == 0;
}

void rules_add_of_table(GPtrArray *rules, const Table *table, const DatabaseDriver *driver)
{
    g_autoptr(GPtrArray) its = rules_new();
    for (const Column *column = table->shape->columns; column < table->shape->columns + table->shape->count;
         column++)
        if (column->not_null && !column->null_is_numbered)
            add_not_null(its, table, column->name, "breaks NOT NULL");
    for (guint i = 0; i < table->constraints->len; i++)
        add_constraint(its, table, table->constraints->pdata[i], driver);
    for (guint i = 0; i < table->indexes->len; i++) {
        const Index *index = table->indexes->pdata[i];
        g_autofree char *name = make_name(index->name, table, NULL, "idx");
        if (index->unique)
            add_unique(its, name, index, table->shape, driver->stager->syntax);
    }
    while (its->len)
        if (g_ptr_array_find_with_equal_func(rules, its->pdata[0], are_alike, NULL))
            g_ptr_array_remove_index(its, 0);
        else
            g_ptr_array_add(rules, g_ptr_array_steal_index(its, 0));
}

void rules_add_of_key(GPtrArray *rules, const Table *table, char *const *key, bool may_number)
{
    for (char *const *column = key; *column; column++)
        if (!may_number || !shape_find(table->shape, *column)->null_is_numbered)
            add_not_null(rules, table, *column, "is a key, and NULL matches no row");
    bool is_primary =
        table->shape->key && g_strv_equal((const char *const *)key, (const char *const *)table->shape->key);
    g_autofree char *name =
        make_name(NULL, table, is_primary ? NULL : (char **)key, is_primary ? "pkey" : "key");
    g_autofree char *keys = sql_format("%L", key);
    add_unique(rules, name, &(Index){.keys = keys}, table->shape, 0);
    Rule *rule = rules->pdata[rules->len - 1];
    g_free(rule->problem);
    rule->problem = g_strdup("is a duplicate key: an earlier row has it");
}

char *rule_spell_refers(const Rule *rule, const char *child)
{
    GString *sql = g_string_new("1 = 1");
    for (char **column = rule->columns; *column; column++)
        sql_append(sql, " AND %s.%N IS NOT NULL", child, *column);
    return g_string_free(sql, false);
}

char *rule_spell_match(const Rule *rule, const Shape *parent, const char *child, const Stager *stager)
{
    char **referred = rule->parent_columns ? rule->parent_columns : parent->key;
    if (!referred || g_strv_length(referred) != g_strv_length(rule->columns))
        return NULL;
    GString *sql = g_string_new("1 = 1");
    for (size_t i = 0; referred[i]; i++)
        sql_append(sql, " AND p.%N = %s%s.%N", referred[i], stager->referring_prefix, child,
                   rule->columns[i]);
    return g_string_free(sql, false);
}

char *rule_explain(const Rule *rule, char *const *values)
{
    GString *reason = g_string_new(NULL);
    for (size_t i = 0; rule->columns[i]; i++) {
        g_autofree char *shown = values[i] ? error_excerpt(values[i], strlen(values[i])) : NULL;
        g_string_append_printf(reason, "%s%s = %s", i ? ", " : "", rule->columns[i], shown ? shown : "NULL");
    }
    g_string_append_printf(reason, "%s %s", reason->len ? "" : "the row", rule->problem);
    return g_string_free(reason, false);
}

char *rule_explain_row(const Rule *rule, const Shape *shape, const Value *row)
{
    g_autoptr(GPtrArray) values = g_ptr_array_new_full(1, g_free);
    for (char **name = rule->columns; *name; name++) {
        const Column *column = shape_find(shape, *name);
        const Value *value = column ? &row[column - shape->columns] : NULL;
        g_ptr_array_add(values, value && value->kind != VALUE_NULL ? value_to_string(value) : NULL);
    }
    return rule_explain(rule, (char **)values->pdata);
}
