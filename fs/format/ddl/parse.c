/* The statements of a .ddl file, and the comments at its head that carry what SQL cannot say. */
#include "spoolfs/ddl.h"

#include <string.h>

#include "format/ddl/definition.h"
#include "format/ddl/parser.h"

static void parse_elements(Parser *parser)
{
    bool more = !parser_sees(parser, ")");
    while (more) {
        if (!parser->native && parser_sees(parser, "LIKE")) {
            parser_fail(parser, parser->token.start,
                        "LIKE depends on another table; list the columns instead");
        } else if (parser_sees_table_constraint(parser)) {
            g_autofree char *name = parser_accept(parser, "CONSTRAINT") ? parser_name(parser) : NULL;
            if (!parse_constraint(parser, name, NULL) && !(parser->native && name))
                parser_fail_expecting(parser, "PRIMARY KEY, UNIQUE, CHECK, FOREIGN KEY or EXCLUDE");
        } else {
            parse_column(parser);
        }
        more = parser_accept(parser, ",") || (!parser->folds && parser_sees_table_constraint(parser));
    }
    parser_expect_among(parser, ")", "a comma or the \")\" that ends the columns");
}

static char *parse_partitioning(Parser *parser)
{
    if (!parser_accept(parser, "PARTITION BY"))
        return NULL;
    const char *start = parser->token.start;
    parser_expect_among(parser, "RANGE LIST HASH", "RANGE, LIST or HASH");
    parser_skip_group(parser);
    return parser_fragment(parser, start);
}

static void refuse_derived_table(Parser *parser)
{
    if (parser_sees(parser, "AS"))
        parser_fail(parser, parser->token.start,
                    "CREATE TABLE AS runs a query; put the query in a .sql file, and copy its result");
    else if (token_among(parser->token, "INHERITS OF"))
        parser_fail(parser, parser->token.start,
                    "the table depends on another; list all its columns instead");
}

static void parse_table_options(Parser *parser)
{
    for (;;) {
        const char *start = parser->token.start;
        if (parser_accept(parser, "STRICT")) {
            table_add_trait(parser->table, "STRICT");
        } else if (parser_accept(parser, "WITHOUT ROWID")) {
            table_add_trait(parser->table, "WITHOUT ROWID");
        } else if (token_among(parser->token, "WITH TABLESPACE")) {
            parser_advance(parser);
            parser_skip_term(parser);
            g_autofree char *clause = parser_fragment(parser, start);
            if (clause)
                parser_omit(parser, "%s", clause);
        } else if (!parser_accept(parser, ",")) {
            return;
        }
    }
}

/* Reads the name of the table, or of one of its partitions. */
static char *parse_own_relation(Parser *parser, const char *dependent)
{
    const char *start = parser->token.start;
    const char *schema = parser->table->name.schema;
    TableName name = parser_qualified_name(parser);
    g_autofree char *comparable = parser_comparable(parser, name.name);
    if (!g_hash_table_contains(parser->relations, comparable) ||
        (schema && name.schema && strcmp(schema, name.schema) != 0)) {
        g_autofree char *shown = error_excerpt(name.name, strlen(name.name));
        parser_fail(parser, start,
                    "this is %s of %s, which is not defined above it; give each table a file of its own",
                    dependent, shown);
    }
    g_free(name.schema);
    return name.name;
}

static void parse_partition(Parser *parser, const char *name)
{
    Partition *partition = table_add_partition(parser->table);
    partition->name = g_strdup(name);
    partition->parent = parse_own_relation(parser, "a partition");
    const char *start = parser->token.start;
    if (parser_accept(parser, "FOR VALUES FROM")) {
        parser_skip_group(parser);
        parser_expect(parser, "TO");
        parser_skip_group(parser);
    } else if (parser_accept(parser, "FOR VALUES IN") || parser_accept(parser, "FOR VALUES WITH")) {
        parser_skip_group(parser);
    } else {
        parser_expect_among(parser, "DEFAULT", "FOR VALUES or DEFAULT");
    }
    partition->bound = parser_fragment(parser, start);
    partition->partition_by = parse_partitioning(parser);
}

static void parse_table(Parser *parser)
{
    Table *table = parser->table;
    const char *start = parser->token.start;
    parser_accept(parser, "IF NOT EXISTS");
    TableName name = parser_qualified_name(parser);
    if (parser_accept(parser, "PARTITION OF")) {
        parse_partition(parser, name.name);
    } else if (table->name.name) {
        parser_fail(parser, start, "this is a second table; give each table a file of its own");
    } else {
        table->name = table_name_copy(&name);
        refuse_derived_table(parser);
        parser_expect(parser, "(");
        parse_elements(parser);
        table->partition_by = parse_partitioning(parser);
        table->kind = table->partition_by ? TABLE_PARTITIONED : TABLE_PLAIN;
        parse_table_options(parser);
        refuse_derived_table(parser);
    }
    if (!g_hash_table_add(parser->relations, parser_comparable(parser, name.name)))
        parser_fail(parser, start, "this partition's name is already taken; rename it");
    table_name_clear(&name);
}

static char *parse_predicate(Parser *parser)
{
    const char *start = parser->token.start;
    do {
        if (parser_sees(parser, ","))
            parser_fail_expecting(parser, "one condition after WHERE");
        parser_skip_term(parser);
    } while (parser->token.kind != TOKEN_END && !token_among(parser->token, "; CREATE"));
    return parser_fragment(parser, start);
}

static void parse_index(Parser *parser, bool unique)
{
    Index *index = table_add_index(parser->table);
    index->unique = unique;
    if (!parser->native)
        parser_accept(parser, "CONCURRENTLY");
    parser_accept(parser, "IF NOT EXISTS");
    if (!parser_sees(parser, "ON")) {
        TableName name = parser_qualified_name(parser);
        index->name = name.name;
        g_free(name.schema);
    }
    parser_expect(parser, "ON");
    if (parser->folds)
        parser_accept(parser, "ONLY");
    const char *start = parser->token.start;
    g_autofree char *relation = parse_own_relation(parser, "an index");
    if (!parser->error && parser->folds && strcmp(relation, parser->table->name.name) != 0)
        parser_fail(parser, start, "this is an index of one partition; put it on the whole table");
    if (!parser_accept(parser, "USING btree") && parser_accept(parser, "USING"))
        index->method = parser_name(parser);
    index->keys = parser_group(parser);
    index->extras = parse_index_extras(parser);
    if (parser_accept(parser, "WHERE"))
        index->predicate = parse_predicate(parser);
}

static char **parse_labels(Parser *parser)
{
    g_autoptr(GStrvBuilder) labels = g_strv_builder_new();
    parser_expect(parser, "AS ENUM (");
    for (bool more = !parser_sees(parser, ")"); more; more = parser_accept(parser, ",")) {
        if (parser->token.kind != TOKEN_STRING || *parser->token.start != '\'')
            parser_fail_expecting(parser, "a label in single quotes");
        g_autofree char *label = token_text(parser->token);
        g_strv_builder_add(labels, label);
        parser_advance(parser);
    }
    parser_expect(parser, ")");
    return g_strv_builder_end(labels);
}

static void parse_prerequisite(Parser *parser, ObjectKind kind)
{
    Prerequisite *object = table_add_prerequisite(parser->table, kind);
    parser_accept(parser, "IF NOT EXISTS");
    object->name = parser_qualified_name(parser);
    if (kind == OBJECT_ENUM) {
        object->labels = parse_labels(parser);
    } else if (kind == OBJECT_SEQUENCE) {
        object->clauses = parse_sequence_options(parser);
    } else {
        parser_accept(parser, "AS");
        object->base = parse_type(parser);
        if (!object->base)
            parser_fail_expecting(parser, "the domain's type");
        object->clauses = parse_domain_clauses(parser);
    }
}

static void refuse_statement(Parser *parser)
{
    const char *start = parser->token.start;
    g_autofree char *shown = error_excerpt(start, strcspn(start, "(;\r\n"));
    parser_fail(parser, start,
                "%s is not part of a table's definition; keep only CREATE TABLE, INDEX, TYPE, DOMAIN and "
                "SEQUENCE",
                shown);
}

static void parse_statement(Parser *parser)
{
    if (parser_accept(parser, "CREATE TABLE")) {
        parse_table(parser);
    } else if (parser_accept(parser, "CREATE UNLOGGED TABLE")) {
        parser_omit(parser, "UNLOGGED");
        parse_table(parser);
    } else if (parser_accept(parser, "CREATE INDEX")) {
        parse_index(parser, false);
    } else if (parser_accept(parser, "CREATE UNIQUE INDEX")) {
        parse_index(parser, true);
    } else if (parser_accept(parser, "CREATE TYPE")) {
        parse_prerequisite(parser, OBJECT_ENUM);
    } else if (parser_accept(parser, "CREATE DOMAIN")) {
        parse_prerequisite(parser, OBJECT_DOMAIN);
    } else if (parser_accept(parser, "CREATE SEQUENCE")) {
        parse_prerequisite(parser, OBJECT_SEQUENCE);
    } else {
        refuse_statement(parser);
    }
    if (parser->token.kind != TOKEN_END && !(parser->native && parser_sees(parser, "CREATE")))
        parser_expect(parser, ";");
}

static char *comment_value(const char *line, const char *label)
{
    if (g_ascii_strncasecmp(line, label, strlen(label)) != 0)
        return NULL;
    line += strlen(label);
    return g_strstrip(g_strndup(line, strcspn(line, "\r\n")));
}

static void parse_head_comment(Parser *parser, const char *line)
{
    /* Drivers put traits into their statements, so only these may come from a file. */
    static const char *const TRAITS[] = {"STRICT", "WITHOUT ROWID", "AUTOINCREMENT", NULL};
    g_autofree char *dialect = comment_value(line, DIALECT_COMMENT);
    g_autofree char *trait = comment_value(line, TRAIT_COMMENT);
    g_autofree char *omission = comment_value(line, OMISSION_COMMENT);
    if (dialect && (parser->table->dialect ||
                    !g_regex_match_simple("^(sqlite|postgresql|mysql|odbc|mongodb)$", dialect, 0, 0)))
        parser_fail(parser, line,
                    "name one dialect, either sqlite or postgresql, or else mysql, odbc or mongodb");
    else if (dialect)
        parser->table->dialect = g_steal_pointer(&dialect);
    else if (trait && !g_strv_contains(TRAITS, trait))
        parser_fail(parser, line, "a trait is STRICT, WITHOUT ROWID or AUTOINCREMENT");
    else if (trait)
        table_add_trait(parser->table, trait);
    else if (omission)
        parser_omit(parser, "%s", omission);
}

static void parse_head(Parser *parser)
{
    const char *at = parser->text;
    if (!g_utf8_validate(parser->text, -1, &at))
        parser_fail(parser, at, "the text is not UTF-8; save the file as UTF-8");
    for (at = parser->text; !parser->error; at += strcspn(at, "\r\n")) {
        at += strspn(at, " \t\r\n");
        if (at[0] != '-' || at[1] != '-')
            break;
        parse_head_comment(parser, at);
    }
}

/* Whether the first table's name or its first column's is in brackets or backticks, as only SQLite allows. */
static bool quotes_like_sqlite(const char *text)
{
    Token previous = {TOKEN_END, text, 0};
    for (bool in_columns = false;;) {
        Token token = sql_token(token_end(previous), SQL_RICH_STRINGS);
        if (token.kind == TOKEN_END)
            return false;
        if (token_is(token, "`") || (token_is(token, "[") && token_among(previous, "TABLE EXISTS .")))
            return true;
        if (in_columns)
            return token_is(token, "[");
        in_columns = token_is(token, "(");
        previous = token;
    }
}

static Table *parse(Parser *parser, GError **error)
{
    g_autoptr(Table) table = parser->table;
    g_autoptr(GHashTable) columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) relations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) places = g_ptr_array_new();
    parser->columns = columns;
    parser->relations = relations;
    parser->constraint_places = places;
    parser_advance(parser);
    while (parser->token.kind != TOKEN_END)
        if (!parser_accept(parser, ";"))
            parse_statement(parser);
    if (!table->name.name)
        parser_fail(parser, parser->read_end, "there is no CREATE TABLE; a .ddl file defines one table");
    /* No later statement adds a column. */
    if (parser->met_end && !parser->error)
        *parser->met_end = false;
    parser_resolve(parser);
    if (!parser->error)
        return g_steal_pointer(&table);
    g_propagate_error(error, parser->error);
    return NULL;
}

static Parser parser_start(const char *text)
{
    return (Parser){
        .text = text, .token = {TOKEN_END, text, 0}, .read_end = text, .table = table_new(NULL, NULL)};
}

static Table *parse_file(const char *text, bool *met_end, GError **error)
{
    Parser parser = parser_start(g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text);
    parser.met_end = met_end;
    parse_head(&parser);
    if (!parser.table->dialect && quotes_like_sqlite(parser.text))
        parser.table->dialect = g_strdup("sqlite");
    parser.syntax = dialect_syntax(parser.table->dialect);
    parser.folds = parser.syntax != SQL_BRACKET_NAMES;
    return parse(&parser, error);
}

Table *ddl_parse(const char *text, GError **error)
{
    return parse_file(text, NULL, error);
}

bool ddl_check_start(const char *text, GError **error)
{
    bool met_end = false;
    g_autoptr(GError) fault = NULL;
    g_autoptr(Table) table = parse_file(text, &met_end, &fault);
    if (table || met_end)
        return true;
    g_propagate_error(error, g_steal_pointer(&fault));
    return false;
}

Table *ddl_parse_native(const char *text, SqlSyntax syntax, GError **error)
{
    Parser parser = parser_start(text);
    parser.syntax = syntax;
    parser.native = true;
    return parse(&parser, error);
}
