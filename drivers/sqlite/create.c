/* Making and dropping tables. SQLite cannot add a constraint later, so all of them go into the CREATE TABLE.
 * What it cannot take of another database's definition is left out, with a note. */
#include "spoolfs/ddl.h"
#include "spoolfs/number.h"

#include "driver.h"

void sqlite_note_omission(Connection *db, const Table *table, const char *what, const char *name)
{
    g_autofree char *subject = name ? sql_format("%s %N", what, name) : g_strdup(what);
    notes_add(db->notes, "table \"%s\": left out %s, which has no equivalent in SQLite", table->name.name,
              subject);
}

static bool is_number_kept_as_text(const Table *table, const Column *column)
{
    g_autofree char *declared = column->type.kind == TYPE_DECIMAL ? sqlite_declare_type(table, column) : NULL;
    return g_strcmp0(declared, "TEXT") == 0;
}

/* A number that is kept as text would compare as text, so no expression may name it. */
static Shape *list_usable_columns(const Table *table)
{
    Shape *usable = shape_new();
    for (size_t i = 0; i < table->shape->count; i++)
        if (!is_number_kept_as_text(table, &table->shape->columns[i]))
            shape_add_copy(usable, &table->shape->columns[i]);
    return usable;
}

char *sqlite_translate(const Table *table, const char *expression)
{
    if (table_speaks(table, SQLITE_DIALECT))
        return *expression ? g_strdup(expression) : NULL;
    g_autoptr(Shape) usable = list_usable_columns(table);
    return sql_make_portable(expression, usable);
}

static char *translate_generated(const Table *table, const Column *column)
{
    if (table_speaks(table, SQLITE_DIALECT))
        return sqlite_translate(table, column->generated_sql);
    g_autoptr(Shape) usable = list_usable_columns(table);
    return sql_make_portable_generated(column, usable);
}

static bool is_native(const Table *table)
{
    return g_strcmp0(table->dialect, SQLITE_DIALECT) == 0;
}

static bool has_trait(const Table *table, const char *trait)
{
    return table_speaks(table, SQLITE_DIALECT) && table_has_trait(table, trait);
}

bool sqlite_run_definition(Connection *db, const Table *table, char *sql, GError **error)
{
    /* Only SQLite's own definitions may mean a string by double quotes. In others it is a mistaken name. */
    sqlite_switch(db, SQLITE_DBCONFIG_DQS_DDL, is_native(table));
    bool done = sqlite_run_text(db, sql, error);
    sqlite_switch(db, SQLITE_DBCONFIG_DQS_DDL, true);
    return done;
}

static Constraint find_primary_key(const Table *table)
{
    for (size_t i = 0; i < table->constraints->len; i++) {
        const Constraint *constraint = table->constraints->pdata[i];
        if (constraint->kind == CONSTRAINT_PRIMARY)
            return *constraint;
    }
    return (Constraint){.kind = CONSTRAINT_PRIMARY, .columns = table->shape->key};
}

static void append_collation(Connection *db, GString *sql, const Table *table, const Column *column)
{
    static const char *const KNOWN[] = {"binary", "nocase", "rtrim", NULL};
    g_autofree char *name = g_ascii_strdown(column->collation, -1);
    if (g_strv_contains(KNOWN, name))
        sql_append(sql, " COLLATE %s", column->collation);
    else if (strcmp(name, "c") != 0 && strcmp(name, "posix") != 0)
        sqlite_note_omission(db, table, "the collation of column", column->name);
}

static void append_default(Connection *db, GString *sql, const Table *table, const Column *column)
{
    /* SQLite would accept now(), and fail only when a row needed it, so the portable form is tried first. */
    g_autofree char *value = is_native(table) ? NULL : sql_make_portable_default(column);
    if (!value && table_speaks(table, SQLITE_DIALECT))
        value = g_strdup(column->default_sql);
    if (!value)
        sqlite_note_omission(db, table, "the default of column", column->name);
    else if (is_number_kept_as_text(table, column) && decimal_parse(value, strlen(value), &(Decimal){0}))
        sql_append(sql, " DEFAULT %Q", value);
    else if (*token_end(sql_token(value, SQL_BRACKET_NAMES)))
        sql_append(sql, " DEFAULT (%s)", value);
    else
        sql_append(sql, " DEFAULT %s", value);
}

static const Prerequisite *find_enum(const Table *table, const char *type_name)
{
    Token last = sql_token(type_name, 0);
    for (Token token = last; token.kind != TOKEN_END; token = sql_token(token_end(token), 0))
        last = token;
    g_autofree char *name = token_text(last);
    for (size_t i = 0; i < table->prerequisites->len; i++) {
        const Prerequisite *type = table->prerequisites->pdata[i];
        if (type->kind == OBJECT_ENUM && type->labels && strcmp(type->name.name, name) == 0)
            return type;
    }
    return NULL;
}

static void append_enum_check(GString *sql, const Table *table, const Column *column)
{
    const Prerequisite *type =
        column->type_name && !column->type.array ? find_enum(table, column->type_name) : NULL;
    if (!type)
        return;
    sql_append(sql, " CHECK (%N IN (", column->name);
    for (size_t i = 0; type->labels[i]; i++)
        sql_append(sql, "%s%Q", i ? ", " : "", type->labels[i]);
    g_string_append(sql, "))");
}

static void append_column(Connection *db, GString *sql, const Table *table, const Column *column, char **key)
{
    g_autofree char *type = sqlite_declare_type(table, column);
    bool in_key = key && g_strv_contains((const char *const *)key, column->name);
    bool is_rowid = in_key && !key[1] && g_ascii_strcasecmp(type, "INTEGER") == 0;
    sql_append(sql, "%N%s%s", column->name, *type ? " " : "", type);
    /* SQLite alone lets a key be NULL. */
    if (column->not_null || (in_key && !is_rowid && !is_native(table)))
        g_string_append(sql, " NOT NULL");
    if (column->collation)
        append_collation(db, sql, table, column);

    if (column->generated_sql) {
        g_autofree char *expression = in_key ? NULL : translate_generated(table, column);
        if (expression)
            sql_append(sql, " GENERATED ALWAYS AS (%s) STORED", expression);
        else
            sqlite_note_omission(db, table, "the expression that generates column", column->name);
    } else if (column->numbering != NUMBERING_NONE) {
        if (!is_rowid)
            sqlite_note_omission(db, table, "the numbering of column", column->name);
    } else if (column->default_sql) {
        append_default(db, sql, table, column);
    }
    append_enum_check(sql, table, column);
}

static bool can_hold(const Constraint *constraint)
{
    const char *schema = constraint->referenced.schema;
    /* Rows may break a constraint that is not valid, and SQLite would refuse them. */
    return constraint->kind != CONSTRAINT_EXCLUDE && !constraint->not_valid &&
           (!schema || strcmp(schema, SQLITE_SCHEMA_NAME) == 0);
}

static void append_constraint(Connection *db, GString *sql, const Table *table, const Constraint *constraint)
{
    g_autofree char *name = ddl_name_constraint(constraint);
    bool is_check = constraint->kind == CONSTRAINT_CHECK;
    g_autofree char *condition = is_check ? sqlite_translate(table, constraint->expression) : NULL;
    if (!can_hold(constraint) || (is_check && !condition)) {
        sqlite_note_omission(db, table, name, NULL);
        return;
    }
    if (constraint->extras) {
        g_autofree char *extras = g_strdup_printf("%s of %s", constraint->extras, name);
        sqlite_note_omission(db, table, extras, NULL);
    }
    Constraint plain = *constraint;
    plain.expression = condition;
    plain.extras = plain.referenced.schema = NULL;
    if (constraint->kind != CONSTRAINT_FOREIGN)
        plain.deferrable = plain.deferred = false;
    g_string_append(sql, ",\n    ");
    ddl_append_constraint(sql, &plain);
}

static void append_constraints(Connection *db, GString *sql, const Table *table, const Constraint *key)
{
    if (key->columns) {
        g_string_append(sql, ",\n    ");
        if (key->name)
            sql_append(sql, "CONSTRAINT %N ", key->name);
        sql_append(sql, "PRIMARY KEY (%L%s)", key->columns,
                   has_trait(table, "AUTOINCREMENT") ? " AUTOINCREMENT" : "");
    }
    for (size_t i = 0; i < table->constraints->len; i++) {
        const Constraint *constraint = table->constraints->pdata[i];
        if (constraint->kind != CONSTRAINT_PRIMARY)
            append_constraint(db, sql, table, constraint);
    }
}

static void note_surroundings(Connection *db, const Table *table)
{
    if (table->partition_by)
        sqlite_note_omission(db, table, "its partitioning", NULL);
    for (size_t i = 0; i < table->prerequisites->len; i++) {
        const Prerequisite *object = table->prerequisites->pdata[i];
        if (object->kind == OBJECT_DOMAIN && object->clauses && *object->clauses)
            sqlite_note_omission(db, table, "the rules of domain", object->name.name);
    }
}

static bool check_name_is_free(Connection *db, const char *name, GError **error)
{
    g_autoptr(Answer) holder = sqlite_query(
        db, error,
        "SELECT type, name FROM main.sqlite_schema WHERE name = %Q COLLATE NOCASE AND type <> 'trigger'",
        name);
    return holder && (!holder->count ||
                      fail(error, EEXIST,
                           "the name \"%s\" collides with that of %s \"%s\" in this database; choose another",
                           name, answer_text(holder, 0, 0), answer_text(holder, 0, 1)));
}

bool sqlite_create_table(Connection *db, const Table *table, GError **error)
{
    if (!table->shape->count)
        return fail(error, ERROR_DATA, "a SQLite table needs at least one column");
    if (!check_name_is_free(db, table->name.name, error))
        return false;
    Constraint key = find_primary_key(table);
    GString *sql = g_string_new(NULL);
    sql_append(sql, "CREATE TABLE main.%N (", table->name.name);
    for (size_t i = 0; i < table->shape->count; i++) {
        g_string_append(sql, i ? ",\n    " : "\n    ");
        append_column(db, sql, table, &table->shape->columns[i], key.columns);
    }
    append_constraints(db, sql, table, &key);
    bool strict = has_trait(table, "STRICT");
    g_string_append(sql, strict ? "\n) STRICT" : "\n)");
    if (has_trait(table, "WITHOUT ROWID"))
        g_string_append(sql, strict ? ", WITHOUT ROWID" : " WITHOUT ROWID");
    if (!sqlite_run_definition(db, table, g_string_free(sql, false), error))
        return false;
    note_surroundings(db, table);
    g_hash_table_add(sqlite_of(db)->created, g_ascii_strdown(table->name.name, -1));
    return true;
}

/* They were declared with the table, and are checked as its load ends or at the commit. */
bool sqlite_create_foreign_keys(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED const Table *table,
                                G_GNUC_UNUSED GError **error)
{
    return true;
}

bool sqlite_drop_table(Connection *db, const TableName *name, GError **error)
{
    Layout layout;
    if (!sqlite_find_layout(db, name, &layout, error))
        return false;
    g_autoptr(GPtrArray) references = sqlite_references_to(db, name->name, error);
    for (size_t i = 0; references && i < references->len; i++) {
        const Reference *reference = references->pdata[i];
        g_autofree char *select = sqlite_select_children(reference, false);
        int64_t referred;
        if (!sqlite_integer(db, &referred, error, "SELECT EXISTS (%s)", select))
            return false;
        if (referred)
            return fail(error, ERROR_DATA, "rows of \"%s\" refer to \"%s\"; drop or empty \"%s\" first",
                        reference->child, name->name, reference->child);
    }
    return references && sqlite_run(db, error, "DROP %s main.%N", layout.view ? "VIEW" : "TABLE", name->name);
}
