/* A new table is made, loaded and indexed under a hidden name, and one RENAME TABLE shows all of a
 * transaction's. Its maker holds a lock of that name, so the next can tell what a crash has left behind. */
#include <mysqld_error.h>

#include "driver.h"
#include "spoolfs/ddl.h"

#define HIDDEN OWN_NAME_PREFIX "new_"

/* A statement that defines something ends the transaction, and rows that follow need another. */
static bool define(Mysql *my, char *sql, GError **error)
{
    bool done = my_run_text(my, sql, error);
    unsigned refusal = my->refusal;
    done &= my_run(my, done ? error : NULL, "START TRANSACTION");
    my->refusal = refusal;
    return done;
}

bool my_create_schema(Connection *db, const char *name, GError **error)
{
    Mysql *my = my_of(db);
    if (!my_check_may_define(my, error) ||
        !define(my, sql_format("CREATE DATABASE %N CHARACTER SET utf8mb4", name), error))
        return false;
    g_ptr_array_add(my->new_schemas, g_strdup(name));
    return true;
}

bool my_discard_new(Mysql *my, const Mysql *owner)
{
    bool done = !owner->new_tables->len || my_run(my, NULL, "SET foreign_key_checks = 0");
    for (guint i = 0; done && i < owner->new_tables->len; i++)
        done = my_run(my, NULL, "DROP TABLE IF EXISTS %T",
                      &g_array_index(owner->new_tables, NewTable, i).hidden);
    for (guint i = 0; done && i < owner->new_schemas->len; i++) {
        const char *name = owner->new_schemas->pdata[i];
        g_autoptr(Answer) tables = my_ask(my, NULL, "SHOW TABLES FROM %N", name);
        done = tables && (tables->count || my_run(my, NULL, "DROP DATABASE %N", name));
    }
    return done;
}

static bool sweep(Mysql *my, const char *schema, GError **error)
{
    g_autoptr(Answer) left = my_ask(my, error,
                                    "SELECT table_name FROM information_schema.tables WHERE table_schema = "
                                    "%Q AND INSTR(table_name, '" HIDDEN "') = 1 AND IS_FREE_LOCK(table_name)",
                                    schema);
    if (!left || !my_run(my, error, "SET foreign_key_checks = 0"))
        return false;
    for (size_t i = 0; i < left->count; i++)
        my_run(my, NULL, "DROP TABLE IF EXISTS %N.%N", schema, answer_text(left, i, 0));
    return my_run(my, error, "SET foreign_key_checks = 1");
}

bool my_drop_table(Connection *db, const TableName *name, GError **error)
{
    if (strstr(name->name, MY_PARTITION_MARK))
        return fail(error, EPERM, "a partition cannot be dropped here; use ALTER TABLE");
    my_of(db)->drops_users_table |= !g_str_has_prefix(name->name, OWN_NAME_PREFIX);
    g_ptr_array_add(my_of(db)->drops, sql_format("DROP TABLE %T", name));
    return true;
}

/* Frees `portable`. Here || means OR, division keeps its fraction, and length() counts bytes. */
static char *translate(Mysql *my, const Table *table, const char *own, char *portable)
{
    if (g_strcmp0(table->dialect, MY_DIALECT) == 0) {
        g_free(portable);
        return my_prepare_fragment(my, own, NULL);
    }
    if (portable && g_regex_match_simple("\\|\\||/|\\blength\\b", portable, G_REGEX_CASELESS, 0))
        g_clear_pointer(&portable, g_free);
    return portable;
}

/* Adds a part of the definition if the server takes it. A fault in the rows is a failure. Frees the clause.
 */
static bool try_altering(Mysql *my, const Table *table, char *clause, const char *what, GError **error)
{
    g_autofree char *owned = clause;
    g_auto(Located) located = my_locate_table(my, &table->name);
    g_autoptr(GError) cause = NULL;
    if (owned && define(my, sql_format("ALTER TABLE %T %s", &located.table, owned), &cause))
        return true;
    bool is_of_rows =
        my->refusal == ER_DUP_ENTRY || my->refusal == ER_NO_REFERENCED_ROW_2 ||
        (cause && g_regex_match_simple("^CONSTRAINT .* failed|is violated", cause->message, 0, 0));
    if (cause && (error_code(cause) != ERROR_DATA || is_of_rows)) {
        g_propagate_prefixed_error(error, g_steal_pointer(&cause), "%s: ", what);
        return false;
    }
    notes_add(my->base.notes, "table \"%s\"" NOTE_LEFT_OUT "%s: %s", table->name.name, what,
              cause ? cause->message : "it has no form here");
    return true;
}

static void append_column(Mysql *my, GString *sql, const Table *table, const Column *column)
{
    g_autofree char *type = my_declare_type(my, table, column);
    char **key = table->shape->key;
    g_autofree char *generated =
        column->generated_sql && *column->generated_sql
            ? translate(my, table, column->generated_sql, sql_make_portable_generated(column, table->shape))
            : NULL;
    bool is_numbered = column->numbering != NUMBERING_NONE && key && strcmp(*key, column->name) == 0;
    sql_append(sql, "%N %s", column->name, type);
    if (column->collation && g_strcmp0(table->dialect, MY_DIALECT) == 0)
        sql_append(sql, " COLLATE %N", column->collation);
    else if (column->collation)
        notes_add(my->base.notes, "table \"%s\"" NOTE_LEFT_OUT "the collation of column \"%s\"",
                  table->name.name, column->name);
    if (generated)
        sql_append(sql, " AS (%s\n) STORED", generated);
    else
        sql_append(sql, "%s NULL%s",
                   column->not_null || (key && g_strv_contains((const char *const *)key, column->name))
                       ? " NOT"
                       : "",
                   is_numbered ? " AUTO_INCREMENT" : "");
    if ((column->generated_sql && *column->generated_sql && !generated) ||
        (column->numbering != NUMBERING_NONE && !is_numbered))
        notes_add(my->base.notes, "table \"%s\"" NOTE_LEFT_OUT "what generates column \"%s\"",
                  table->name.name, column->name);
}

static bool add_default(Mysql *my, const Table *table, const Column *column, GError **error)
{
    g_autofree char *value = translate(my, table, column->default_sql, sql_make_portable_default(column));
    g_autofree char *what = g_strdup_printf("the default of column \"%s\"", column->name);
    return try_altering(my, table,
                        value ? sql_format("ALTER %N SET DEFAULT (%s\n)", column->name, value) : NULL, what,
                        error);
}

/* Text is compared by its bytes, so that keys that differ elsewhere differ here. */
static char *spell_create(Mysql *my, const Table *table, const TableName *name)
{
    GString *sql = g_string_new(NULL);
    sql_append(sql, "CREATE TABLE %T (", name);
    for (size_t i = 0; i < table->shape->count; i++)
        append_column(my, g_string_append(sql, i ? ", " : ""), table, &table->shape->columns[i]);
    if (table->shape->key)
        sql_append(sql, ", PRIMARY KEY (%L)", table->shape->key);
    sql_append(sql, ") ENGINE=InnoDB CHARACTER SET utf8mb4 COLLATE %s",
               my->is_mariadb ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin");
    return g_string_free(sql, false);
}

bool my_create_table(Connection *db, const Table *table, GError **error)
{
    Mysql *my = my_of(db);
    if (!my_check_may_define(my, error))
        return false;
    if (strstr(table->name.name, MY_PARTITION_MARK))
        return fail(error, ERROR_DATA,
                    "a name with " MY_PARTITION_MARK " in it stands for a partition; choose another");
    if (g_str_has_prefix(table->name.name, OWN_NAME_PREFIX))
        return define(my, spell_create(my, table, &table->name), error);
    if (!my->new_tables->len && !sweep(my, table->name.schema, error))
        return false;
    NewTable made = {
        table_name_copy(&table->name),
        {g_strdup(table->name.schema), g_strdup_printf(HIDDEN "%08x%08x", g_random_int(), g_random_int())}};
    g_array_append_val(my->new_tables, made);
    if (!my_run(my, error, "DO GET_LOCK(%Q, 0)", made.hidden.name) ||
        !define(my, spell_create(my, table, &made.hidden), error))
        return false;
    for (size_t i = 0; i < table->shape->count; i++)
        if (table->shape->columns[i].default_sql && !add_default(my, table, &table->shape->columns[i], error))
            return false;
    if (table->partition_by)
        notes_add(db->notes, "table \"%s\"" NOTE_LEFT_OUT "its partitioning", table->name.name);
    return true;
}

static char *spell_constraint(Mysql *my, const Table *table, const Constraint *constraint)
{
    g_autofree char *head =
        sql_format(constraint->name && strlen(constraint->name) <= MY_MAX_NAME ? "ADD CONSTRAINT %N" : "ADD",
                   constraint->name);
    if (constraint->kind == CONSTRAINT_UNIQUE)
        return sql_format("%s UNIQUE (%L)", head, constraint->columns);
    g_autofree char *check = constraint->kind == CONSTRAINT_CHECK
                                 ? translate(my, table, constraint->expression,
                                             sql_make_portable(constraint->expression, table->shape))
                                 : NULL;
    return check ? sql_format("%s CHECK (%s\n)", head, check) : NULL;
}

bool my_create_indexes(Connection *db, const Table *table, G_GNUC_UNUSED Blame *blame, GError **error)
{
    Mysql *my = my_of(db);
    bool done = true;
    for (guint i = 0; done && i < table->constraints->len; i++) {
        const Constraint *constraint = table->constraints->pdata[i];
        g_autofree char *what = ddl_name_constraint(constraint);
        if (constraint->kind != CONSTRAINT_PRIMARY && constraint->kind != CONSTRAINT_FOREIGN)
            done = try_altering(my, table, spell_constraint(my, table, constraint), what, error);
    }
    for (guint i = 0; done && i < table->indexes->len; i++) {
        const Index *index = table->indexes->pdata[i];
        g_autofree char *keys = index->predicate ? NULL : sql_make_portable_keys(index->keys, table->shape);
        g_autofree char *what = g_strdup_printf("index \"%s\"", index->name ? index->name : index->keys);
        g_autofree char *name = sql_format(index->name ? "%N" : "", index->name);
        done = try_altering(
            my, table,
            keys ? sql_format("ADD %s INDEX %s (%s)", index->unique ? "UNIQUE" : "", name, keys) : NULL, what,
            error);
    }
    return done;
}

/* The server names the key, since a name must be new to the whole database. */
static bool add_foreign_key(Mysql *my, const Table *table, const Constraint *key, GError **error)
{
    TableName referenced = {key->referenced.schema ? key->referenced.schema : table->name.schema,
                            key->referenced.name};
    g_auto(Located) parent = my_locate_table(my, &referenced);
    g_auto(GStrv) columns = key->referenced_columns ? g_strdupv(key->referenced_columns)
                                                    : my_list_key_columns(my, &parent.table, "PRIMARY");
    g_autofree char *what = ddl_name_constraint(key);
    return try_altering(my, table,
                        columns
                            ? sql_format("ADD FOREIGN KEY (%L) REFERENCES %T (%L) ON DELETE %s ON UPDATE %s",
                                         key->columns, &parent.table, columns,
                                         key->on_delete ? key->on_delete : "RESTRICT",
                                         key->on_update ? key->on_update : "RESTRICT")
                            : NULL,
                        what, error);
}

bool my_create_foreign_keys(Connection *db, const Table *table, GError **error)
{
    for (guint i = 0; i < table->constraints->len; i++) {
        const Constraint *key = table->constraints->pdata[i];
        if (key->kind == CONSTRAINT_FOREIGN && !add_foreign_key(my_of(db), table, key, error))
            return false;
    }
    return true;
}
