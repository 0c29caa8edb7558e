/* Fits a definition to the table that is to be made from it. */
#include "format/ddl/definition.h"

#include <string.h>

#include "core/names.h"
#include "format/ddl/words.h"

/* PostgreSQL's limit, which is the lowest. */
enum { NAME_MAX_BYTES = 63 };

typedef struct {
    TableName from;
    const TableName *to;
    NameStyle style;
    SqlSyntax syntax;
    bool ignores_case;
    GHashTable *columns; /* the new names of those that change, by the comparable form of the old */
} Renaming;

static void replace(char **field, char *value)
{
    g_free(*field);
    *field = value;
}

static bool is_old_name(const Renaming *renaming, const char *name)
{
    return (renaming->ignores_case ? g_ascii_strcasecmp : strcmp)(name, renaming->from.name) == 0;
}

static void restyle(const Renaming *renaming, char **name)
{
    if (*name)
        replace(name, name_restyle(*name, renaming->style));
}

static void restyle_all(const Renaming *renaming, char **names)
{
    for (; names && *names; names++)
        restyle(renaming, names);
}

static const char *new_column_name(const Renaming *renaming, Token previous, Token token, Token next)
{
    if ((token.kind != TOKEN_WORD && token.kind != TOKEN_NAME) || token_is(next, "(") ||
        token_among(previous, ":: COLLATE AS USING") ||
        token_among(token, "AND OR NOT NULL IS IN BETWEEN CASE WHEN THEN ELSE AS COLLATE"))
        return NULL;
    /* These are keywords after an operand, and may be columns elsewhere. */
    if (token_among(token, "END ASC DESC LIKE GLOB MATCH") && previous.kind != TOKEN_END &&
        (previous.kind != TOKEN_SYMBOL || token_is(previous, ")")) &&
        !token_among(previous, "AND OR NOT BETWEEN CASE WHEN THEN ELSE"))
        return NULL;
    g_autofree char *name = token_text(token);
    g_autofree char *folded = g_ascii_strdown(name, -1);
    return g_hash_table_lookup(renaming->columns,
                               renaming->ignores_case || token.kind == TOKEN_WORD ? folded : name);
}

static void rename_in_sql(const Renaming *renaming, char **sql)
{
    if (!*sql)
        return;
    GString *out = g_string_new(NULL);
    Token previous = {TOKEN_END, *sql, 0};
    for (Token token = sql_token(*sql, renaming->syntax); token.kind != TOKEN_END;) {
        Token next = sql_token(token_end(token), renaming->syntax);
        g_string_append_len(out, token_end(previous), token.start - token_end(previous));
        g_autofree char *qualifier = token_is(next, ".") ? token_text(token) : NULL;
        const char *name = !qualifier ? new_column_name(renaming, previous, token, next)
                           : is_old_name(renaming, qualifier) && renaming->ignores_case ? renaming->to->name
                                                                                        : NULL;
        /* The space keeps two quoted names from running together. */
        if (name)
            sql_append(out, out->len && out->str[out->len - 1] == '"' ? " %N%s" : "%N%s", name,
                       *token_end(token) == '"' ? " " : "");
        else
            g_string_append_len(out, token.start, (gssize)token.length);
        previous = token;
        token = next;
    }
    replace(sql, g_string_free(out, false));
}

/* Where the table's name stands as a word of its own in another name, or NULL. */
static const char *find_table_name(const char *name, const char *table)
{
    for (const char *at = name; *table && (at = strstr(at, table)); at++)
        if ((at == name || !g_ascii_isalnum(at[-1])) && !g_ascii_islower(at[strlen(table)]))
            return at;
    return NULL;
}

/* A name that we made too long is cut, and kept apart from its like by a hash. */
static void shorten(char **name)
{
    if (strlen(*name) <= NAME_MAX_BYTES)
        return;
    int length = NAME_MAX_BYTES - (int)strlen("_12345678");
    while (length && ((*name)[length] & 0xc0) == 0x80)
        length--;
    replace(name, g_strdup_printf("%.*s_%08x", length, *name, g_str_hash(*name)));
}

/* Indexes, keys and partitions share a namespace with those of every other table in the schema. */
static void rename_dependent(const Renaming *renaming, char **name, NameStyle style)
{
    if (!*name)
        return;
    const char *old = renaming->from.name;
    const char *new = renaming->to->name;
    bool moved = strcmp(old, new) != 0;
    if (moved) {
        const char *at = find_table_name(*name, old);
        replace(name, at ? g_strdup_printf("%.*s%s%s", (int)(at - *name), *name, new, at + strlen(old))
                         : g_strconcat(new, "_", *name, NULL));
    }
    replace(name, name_restyle(*name, style));
    if (moved)
        shorten(name);
}

static void rename_constraint(const Renaming *renaming, Constraint *constraint)
{
    rename_dependent(renaming, &constraint->name, NAMES_KEEP);
    restyle_all(renaming, constraint->columns);
    restyle_all(renaming, constraint->referenced_columns);
    rename_in_sql(renaming, &constraint->expression);
    rename_in_sql(renaming, &constraint->extras);
    TableName *referenced = &constraint->referenced;
    if (referenced->name && is_old_name(renaming, referenced->name) &&
        (!referenced->schema || g_strcmp0(referenced->schema, renaming->from.schema) == 0)) {
        table_name_clear(referenced);
        referenced->name = g_strdup(renaming->to->name);
    } else {
        restyle(renaming, &referenced->name);
    }
}

static void rename_index(const Renaming *renaming, Index *index)
{
    rename_dependent(renaming, &index->name, renaming->style);
    rename_in_sql(renaming, &index->keys);
    rename_in_sql(renaming, &index->extras);
    rename_in_sql(renaming, &index->predicate);
}

static void rename_partition(const Renaming *renaming, Partition *partition)
{
    rename_dependent(renaming, &partition->name, renaming->style);
    if (is_old_name(renaming, partition->parent))
        replace(&partition->parent, g_strdup(renaming->to->name));
    else
        rename_dependent(renaming, &partition->parent, renaming->style);
    rename_in_sql(renaming, &partition->partition_by);
}

static void rename_columns(const Renaming *renaming, Shape *shape)
{
    for (size_t i = 0; i < shape->count; i++) {
        char **name = &shape->columns[i].name;
        g_autofree char *old = *name;
        *name = name_restyle(old, renaming->style);
        if (strcmp(old, *name) != 0)
            g_hash_table_insert(renaming->columns,
                                renaming->ignores_case ? g_ascii_strdown(old, -1) : g_strdup(old), *name);
    }
    for (size_t i = 0; i < shape->count; i++)
        rename_in_sql(renaming, &shape->columns[i].generated_sql);
    restyle_all(renaming, shape->key);
}

void definition_rename(Table *table, const TableName *name, NameStyle style)
{
    g_autoptr(GHashTable) columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    SqlSyntax syntax = dialect_syntax(table->dialect);
    Renaming renaming = {table->name, &table->name, style, syntax, syntax == SQL_BRACKET_NAMES, columns};
    table->name = table_name_copy(name);
    if (!renaming.from.name)
        renaming.from.name = g_strdup(table->name.name);

    rename_columns(&renaming, table->shape);
    rename_in_sql(&renaming, &table->partition_by);
    for (guint i = 0; i < table->constraints->len; i++)
        rename_constraint(&renaming, table->constraints->pdata[i]);
    for (guint i = 0; i < table->indexes->len; i++)
        rename_index(&renaming, table->indexes->pdata[i]);
    for (guint i = 0; i < table->partitions->len; i++)
        rename_partition(&renaming, table->partitions->pdata[i]);
    table_name_clear(&renaming.from);
}

static bool draws_on_sequence(const char *sql, SqlSyntax syntax)
{
    for (Token token = sql_token(sql, syntax); token.kind != TOKEN_END;
         token = sql_token(token_end(token), syntax))
        if (token_is(token, "nextval"))
            return true;
    return false;
}

/* A copy must not use up the original's numbers, so it gets a sequence of its own or none. */
static void make_column_plain(Column *column, SqlSyntax syntax)
{
    g_clear_pointer(&column->generated_sql, g_free);
    if (!column->default_sql || !draws_on_sequence(column->default_sql, syntax))
        return;
    g_clear_pointer(&column->default_sql, g_free);
    if (column->type.kind == TYPE_INTEGER && !column->type.array && column->numbering == NUMBERING_NONE)
        column->numbering = NUMBERING_SERIAL;
}

void definition_keep_columns(Table *table)
{
    for (size_t i = 0; i < table->shape->count; i++)
        make_column_plain(&table->shape->columns[i], dialect_syntax(table->dialect));
    for (guint i = table->constraints->len; i-- > 0;) {
        Constraint *constraint = table->constraints->pdata[i];
        g_clear_pointer(&constraint->name, g_free);
        if (constraint->kind != CONSTRAINT_PRIMARY)
            g_ptr_array_remove_index(table->constraints, i);
    }
    for (guint i = table->prerequisites->len; i-- > 0;)
        if (((Prerequisite *)table->prerequisites->pdata[i])->kind == OBJECT_SEQUENCE)
            g_ptr_array_remove_index(table->prerequisites, i);
    g_ptr_array_set_size(table->indexes, 0);
    g_ptr_array_set_size(table->partitions, 0);
    g_ptr_array_set_size(table->omissions, 0);
    g_clear_pointer(&table->partition_by, g_free);
    table->kind = TABLE_PLAIN;
}
