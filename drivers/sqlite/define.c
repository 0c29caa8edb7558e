/* A table's whole definition. Keys come from the pragmas, which say what SQLite understood. Expressions and
 * the names of constraints are kept only in the text of the statements, which is parsed for them. */
#include "spoolfs/ddl.h"

#include "driver.h"

static bool same_names(char *const *a, char *const *b)
{
    if (!a || !b)
        return false;
    for (; *a && *b; a++, b++)
        if (g_ascii_strcasecmp(*a, *b) != 0)
            return false;
    return !*a && !*b;
}

/* Adds what the text says about a key. Each name is taken, so that twin keys do not share one. */
static void complete_key(Constraint *key, const Table *parsed)
{
    for (size_t i = 0; i < parsed->constraints->len && !key->name; i++) {
        Constraint *written = parsed->constraints->pdata[i];
        if (written->kind != key->kind || !same_names(written->columns, key->columns))
            continue;
        if (key->kind == CONSTRAINT_FOREIGN) {
            if (g_ascii_strcasecmp(written->referenced.name, key->referenced.name) != 0)
                continue;
            key->deferrable = written->deferrable;
            key->deferred = written->deferred;
        }
        key->name = g_steal_pointer(&written->name);
    }
}

static void define_columns(Connection *db, Table *table, const Table *parsed)
{
    for (size_t i = 0; i < table->shape->count; i++) {
        Column *column = &table->shape->columns[i];
        const char *collation = sqlite_collation(db, table->name.name, column->name);
        if (g_ascii_strcasecmp(collation, "BINARY") != 0)
            column->collation = g_strdup(collation);
        const Column *written =
            column->generated_sql ? sqlite_find_column(parsed->shape, column->name) : NULL;
        if (written && written->generated_sql) {
            g_free(column->generated_sql);
            column->generated_sql = g_strdup(written->generated_sql);
        }
    }
}

/* A constraint has no place for a collation of its own, so one that has any becomes an index,
 * or for a primary key, gains one. */
static bool define_unique(Connection *db, Table *table, const char *index, bool primary, const Table *parsed,
                          GError **error)
{
    g_autoptr(Answer) columns = sqlite_query(
        db, error, "SELECT name, coll FROM pragma_index_xinfo(%Q, 'main') WHERE key ORDER BY seqno", index);
    if (!columns)
        return false;
    g_auto(GStrv) names = NULL;
    g_autoptr(GString) keys = g_string_new(NULL);
    bool collated = false;
    for (size_t i = 0; i < columns->count; i++) {
        const char *name = answer_text(columns, i, 0), *collation = answer_text(columns, i, 1);
        sqlite_add_name(&names, name);
        sql_append(keys, "%s%N", i ? ", " : "", name);
        if (g_ascii_strcasecmp(collation, sqlite_collation(db, table->name.name, name)) != 0) {
            sql_append(keys, " COLLATE %N", collation);
            collated = true;
        }
    }
    if (collated) {
        Index *unique = table_add_index(table);
        unique->name = g_strdup_printf("%s_%s_key", table->name.name, answer_text(columns, 0, 0));
        unique->unique = true;
        unique->keys = g_strdup(keys->str);
    } else if (!primary) {
        Constraint *unique = table_add_constraint(table, CONSTRAINT_UNIQUE);
        unique->columns = g_steal_pointer(&names);
        complete_key(unique, parsed);
    }
    return true;
}

static bool define_keys(Connection *db, Table *table, const Table *parsed, GError **error)
{
    if (table->shape->key) {
        Constraint *key = table_add_constraint(table, CONSTRAINT_PRIMARY);
        key->columns = g_strdupv(table->shape->key);
        complete_key(key, parsed);
    }
    g_autoptr(Answer) uniques = sqlite_query(
        db, error,
        "SELECT name, origin FROM pragma_index_list(%Q, 'main') WHERE origin <> 'c' ORDER BY seq DESC",
        table->name.name);
    for (size_t i = 0; uniques && i < uniques->count; i++)
        if (!define_unique(db, table, answer_text(uniques, i, 0), *answer_text(uniques, i, 1) == 'p', parsed,
                           error))
            return false;
    return uniques != NULL;
}

static void take_checks_and_indexes(Table *table, Table *parsed)
{
    for (size_t i = 0; i < parsed->constraints->len; i++) {
        Constraint *written = parsed->constraints->pdata[i];
        if (written->kind != CONSTRAINT_CHECK)
            continue;
        Constraint *check = table_add_constraint(table, CONSTRAINT_CHECK);
        check->name = g_steal_pointer(&written->name);
        check->expression = g_steal_pointer(&written->expression);
    }
    while (parsed->indexes->len)
        g_ptr_array_add(table->indexes, g_ptr_array_steal_index(parsed->indexes, 0));
}

static bool define_foreign_keys(Connection *db, Table *table, const Table *parsed, GError **error)
{
    g_autoptr(GPtrArray) references = sqlite_references_from(db, table->name.name, error);
    for (size_t i = 0; references && i < references->len; i++) {
        Reference *reference = references->pdata[i];
        Constraint *key = table_add_constraint(table, CONSTRAINT_FOREIGN);
        key->columns = g_steal_pointer(&reference->columns);
        key->referenced.name = g_steal_pointer(&reference->parent);
        key->referenced_columns = g_steal_pointer(&reference->parent_columns);
        key->on_delete = g_steal_pointer(&reference->on_delete);
        key->on_update = g_steal_pointer(&reference->on_update);
        complete_key(key, parsed);
    }
    return references != NULL;
}

/* Text that cannot be parsed costs its expressions, and not the whole definition. */
static Table *parse_statements(Connection *db, Table *table, const char *create, GError **error)
{
    g_autoptr(Answer) indexes = sqlite_list_indexes(db, table->name.name, error);
    if (!indexes)
        return NULL;
    /* A statement may end in a comment, so each semicolon has a line to itself. */
    g_autoptr(GString) text = g_string_new(create);
    for (size_t i = 0; i < indexes->count; i++)
        sql_append(text, "\n;\n%s", answer_text(indexes, i, 1));
    g_string_append(text, "\n;\n");

    g_autoptr(GError) cause = NULL;
    Table *parsed = ddl_parse_native(text->str, SQL_BRACKET_NAMES, &cause);
    if (parsed)
        return parsed;
    notes_add(table->omissions, "checks, indexes and generated expressions, whose SQL was not understood: %s",
              cause->message);
    return table_new(NULL, table->name.name);
}

static bool define_stored(Connection *db, Table *table, const Layout *layout, GError **error)
{
    g_autofree char *create = sqlite_table_sql(db, table->name.name, error);
    g_autoptr(Table) parsed = create ? parse_statements(db, table, create, error) : NULL;
    if (!parsed || !define_keys(db, table, parsed, error))
        return false;
    define_columns(db, table, parsed);
    take_checks_and_indexes(table, parsed);
    if (layout->strict)
        table_add_trait(table, "STRICT");
    if (layout->without_rowid)
        table_add_trait(table, "WITHOUT ROWID");
    if (sqlite_mentions(create, "AUTOINCREMENT", NULL))
        table_add_trait(table, "AUTOINCREMENT");
    if (sqlite_mentions(create, "ON", "CONFLICT"))
        notes_add(table->omissions, "the ON CONFLICT clauses of its constraints");
    return define_foreign_keys(db, table, parsed, error);
}

Table *sqlite_define(Connection *db, const TableName *name, GError **error)
{
    Layout layout;
    g_autoptr(Table) table = sqlite_describe(db, name, error);
    if (!table || !sqlite_find_layout(db, name, &layout, error))
        return NULL;
    table->dialect = g_strdup(SQLITE_DIALECT);
    if (layout.virtual)
        notes_add(table->omissions, "the module that makes it a virtual table");
    else if (!layout.view && !define_stored(db, table, &layout, error))
        return NULL;

    g_autoptr(Answer) triggers = sqlite_list_triggers(db, name->name, error);
    for (size_t i = 0; triggers && i < triggers->count; i++)
        notes_add(table->omissions, "trigger \"%s\"", answer_text(triggers, i, 0));
    return triggers ? g_steal_pointer(&table) : NULL;
}
