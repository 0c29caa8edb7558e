/* A Table as the statements of a .ddl file. */
#include "spoolfs/ddl.h"

#include <string.h>

#include "format/ddl/words.h"

/* Writes a clause, if it has a value. Catalogs may put line breaks around an expression. */
static void append_clause(GString *sql, const char *format, const char *fragment)
{
    if (!fragment || !*fragment)
        return;
    g_autofree char *stripped = g_strstrip(g_strdup(fragment));
    sql_append(sql, format, stripped);
}

/* Bare, a default may hold no word that would start another clause, and no operator that is a word. */
static bool default_needs_parentheses(const char *text, SqlSyntax syntax)
{
    int depth = 0;
    Token first = sql_token(text, syntax);
    for (Token token = first; token.kind != TOKEN_END; token = sql_token(token_end(token), syntax)) {
        depth += token_among(token, "( [") - token_among(token, ") ]");
        if (depth || (token.start == first.start && token_is(token, "NULL")))
            continue;
        if (token_starts_clause(token, syntax) ||
            token_among(token, "AND OR IS IN LIKE ILIKE BETWEEN AT CASE ISNULL NOTNULL"))
            return true;
    }
    return false;
}

static void append_value_source(GString *sql, const Column *column, SqlSyntax syntax)
{
    if (column->numbering == NUMBERING_BY_DEFAULT || column->numbering == NUMBERING_ALWAYS) {
        sql_append(sql, " GENERATED %s AS IDENTITY",
                   column->numbering == NUMBERING_ALWAYS ? "ALWAYS" : "BY DEFAULT");
        append_clause(sql, " (%s)", column->numbering_options);
    } else if (column->generated_sql) {
        append_clause(sql, " GENERATED ALWAYS AS (%s) STORED", column->generated_sql);
    } else if (column->default_sql && column->numbering == NUMBERING_NONE) {
        bool enclose = default_needs_parentheses(column->default_sql, syntax);
        append_clause(sql, enclose ? " DEFAULT (%s)" : " DEFAULT %s", column->default_sql);
    }
}

static void append_name_and_type(GString *sql, const Column *column)
{
    g_autofree char *type = column_spell_type(column);
    int bits = column->type.bits;
    const char *serial = bits == 16 ? "smallserial" : bits == 32 ? "serial" : "bigserial";
    sql_append(sql, "%N %s", column->name, column->numbering == NUMBERING_SERIAL ? serial : type);
}

static void append_column_clauses(GString *sql, const Column *column, SqlSyntax syntax)
{
    if (column->collation)
        sql_append(sql, " COLLATE %N", column->collation);
    append_value_source(sql, column, syntax);
    g_string_append(sql, column->not_null ? " NOT NULL" : "");
}

void ddl_append_column(GString *sql, const Column *column)
{
    append_name_and_type(sql, column);
    append_column_clauses(sql, column, SQL_RICH_STRINGS);
}

static void append_unique(GString *sql, const Constraint *constraint)
{
    const char *extras = constraint->extras ? constraint->extras : "";
    bool nulls_alike = g_str_has_prefix(extras, NULLS_NOT_DISTINCT);
    sql_append(sql, "UNIQUE %s(%L)", nulls_alike ? NULLS_NOT_DISTINCT " " : "", constraint->columns);
    append_clause(sql, " %s", extras + (nulls_alike ? strlen(NULLS_NOT_DISTINCT) : 0));
}

static void append_constraint_body(GString *sql, const Constraint *constraint)
{
    switch (constraint->kind) {
    case CONSTRAINT_UNIQUE:
        append_unique(sql, constraint);
        return;
    case CONSTRAINT_PRIMARY:
        sql_append(sql, "PRIMARY KEY (%L)", constraint->columns);
        break;
    case CONSTRAINT_CHECK:
        append_clause(sql, "CHECK (%s)", constraint->expression);
        break;
    case CONSTRAINT_EXCLUDE:
        append_clause(sql, "EXCLUDE %s", constraint->expression);
        break;
    case CONSTRAINT_FOREIGN:
        sql_append(sql, "FOREIGN KEY (%L) REFERENCES %T", constraint->columns, &constraint->referenced);
        if (constraint->referenced_columns)
            sql_append(sql, " (%L)", constraint->referenced_columns);
        break;
    }
    append_clause(sql, " %s", constraint->extras);
}

void ddl_append_constraint(GString *sql, const Constraint *constraint)
{
    if (constraint->name)
        sql_append(sql, "CONSTRAINT %N ", constraint->name);
    append_constraint_body(sql, constraint);
    append_clause(sql, " ON DELETE %s", constraint->on_delete);
    append_clause(sql, " ON UPDATE %s", constraint->on_update);
    g_string_append(sql, constraint->deferrable || constraint->deferred ? " DEFERRABLE" : "");
    g_string_append(sql, constraint->deferred ? " INITIALLY DEFERRED" : "");
    g_string_append(sql, constraint->not_valid ? " NOT VALID" : "");
}

char *ddl_name_constraint(const Constraint *constraint)
{
    static const char *const KINDS[] = {"primary key", "unique constraint", "check", "foreign key",
                                        "exclusion constraint"};
    const char *kind = KINDS[constraint->kind];
    if (constraint->name)
        return sql_format("%s %N", kind, constraint->name);
    if (constraint->columns)
        return sql_format("%s on (%L)", kind, constraint->columns);
    g_autofree char *excerpt = error_excerpt(constraint->expression, strlen(constraint->expression));
    return sql_format("%s %s", kind, excerpt);
}

void ddl_append_index(GString *sql, const Index *index, const TableName *table)
{
    g_string_append(sql, index->unique ? "CREATE UNIQUE INDEX" : "CREATE INDEX");
    if (index->name)
        sql_append(sql, " %N", index->name);
    sql_append(sql, " ON %T", table);
    if (index->method)
        sql_append(sql, " USING %N", index->method);
    append_clause(sql, " (%s)", index->keys);
    append_clause(sql, " %s", index->extras);
    append_clause(sql, " WHERE %s", index->predicate);
}

void ddl_append_prerequisite(GString *sql, const Prerequisite *prerequisite)
{
    if (prerequisite->kind == OBJECT_ENUM) {
        sql_append(sql, "CREATE TYPE %T AS ENUM (", &prerequisite->name);
        for (size_t i = 0; prerequisite->labels && prerequisite->labels[i]; i++)
            sql_append(sql, i ? ", %Q" : "%Q", prerequisite->labels[i]);
        g_string_append_c(sql, ')');
    } else if (prerequisite->kind == OBJECT_DOMAIN) {
        sql_append(sql, "CREATE DOMAIN %T AS %s", &prerequisite->name, prerequisite->base);
    } else {
        sql_append(sql, "CREATE SEQUENCE %T", &prerequisite->name);
    }
    append_clause(sql, " %s", prerequisite->clauses);
}

void ddl_append_partition(GString *sql, const Partition *partition, const char *schema)
{
    TableName name = {(char *)schema, partition->name};
    TableName parent = {(char *)schema, partition->parent};
    sql_append(sql, "CREATE TABLE %T PARTITION OF %T", &name, &parent);
    append_clause(sql, " %s", partition->bound);
    append_clause(sql, " PARTITION BY %s", partition->partition_by);
}

static void append_comment(GString *sql, const char *label, const char *text)
{
    g_autofree char *line = g_strdelimit(g_utf8_make_valid(text, -1), "\r\n", ' ');
    sql_append(sql, "%s %s\n", label, g_strstrip(line));
}

static void append_head(GString *sql, const Table *table)
{
    if (table->dialect)
        append_comment(sql, DIALECT_COMMENT, table->dialect);
    for (size_t i = 0; table->traits && table->traits[i]; i++)
        append_comment(sql, TRAIT_COMMENT, table->traits[i]);
    for (guint i = 0; i < table->omissions->len; i++)
        append_comment(sql, OMISSION_COMMENT, table->omissions->pdata[i]);
}

static TableName relative_name(const Table *table, TableName name)
{
    return (TableName){g_strcmp0(name.schema, table->name.schema) == 0 ? NULL : name.schema, name.name};
}

static void append_native_type(GString *sql, const Column *column)
{
    if (!column->native_type)
        return;
    g_autofree char *native = native_type_make_safe(column->native_type);
    if (*native || column->type.kind != TYPE_ANY)
        sql_append(sql, " %s %s */", NATIVE_COMMENT, native);
}

static void append_table(GString *sql, const Table *table)
{
    sql_append(sql, "CREATE TABLE %N (", table->name.name);
    const char *separator = "\n    ";
    bool has_key = false;
    for (size_t i = 0; i < table->shape->count; i++, separator = ",\n    ") {
        const Column *column = &table->shape->columns[i];
        g_string_append(sql, separator);
        append_name_and_type(sql, column);
        append_native_type(sql, column);
        append_column_clauses(sql, column, dialect_syntax(table->dialect));
    }
    for (guint i = 0; i < table->constraints->len; i++, separator = ",\n    ") {
        Constraint constraint = *(Constraint *)table->constraints->pdata[i];
        constraint.referenced = relative_name(table, constraint.referenced);
        has_key |= constraint.kind == CONSTRAINT_PRIMARY;
        g_string_append(sql, separator);
        ddl_append_constraint(sql, &constraint);
    }
    if (table->shape->key && !has_key)
        sql_append(sql, "%sPRIMARY KEY (%L)", separator, table->shape->key);
    g_string_append(sql, "\n)");
    append_clause(sql, " PARTITION BY %s", table->partition_by);
    g_string_append(sql, ";\n");
}

char *ddl_print(const Table *table)
{
    GString *sql = g_string_new(NULL);
    append_head(sql, table);
    for (guint i = 0; i < table->prerequisites->len; i++) {
        Prerequisite object = *(Prerequisite *)table->prerequisites->pdata[i];
        object.name = relative_name(table, object.name);
        ddl_append_prerequisite(sql, &object);
        g_string_append(sql, ";\n");
    }
    append_table(sql, table);
    for (guint i = 0; i < table->partitions->len; i++) {
        ddl_append_partition(sql, table->partitions->pdata[i], NULL);
        g_string_append(sql, ";\n");
    }
    for (guint i = 0; i < table->indexes->len; i++) {
        ddl_append_index(sql, table->indexes->pdata[i], &(TableName){NULL, table->name.name});
        g_string_append(sql, ";\n");
    }
    return g_string_free(sql, false);
}
