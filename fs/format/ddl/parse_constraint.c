/* Constraints, whether they follow a column or stand by themselves. */
#include "format/ddl/parser.h"

#include <string.h>

bool parse_conflict_clause(Parser *parser)
{
    if (!parser_accept(parser, "ON CONFLICT"))
        return false;
    Token action = parser->token;
    parser_expect_among(parser, "ROLLBACK ABORT FAIL IGNORE REPLACE", "a way to resolve the conflict");
    if (!parser->error && !token_is(action, "ABORT"))
        parser_omit(parser, "a constraint's ON CONFLICT %.*s", (int)action.length, action.start);
    return true;
}

bool parse_deferral(Parser *parser, Constraint *constraint)
{
    bool refused = parser_accept(parser, "NOT DEFERRABLE");
    bool allowed = !refused && parser_accept(parser, "DEFERRABLE");
    bool deferred = parser_accept(parser, "INITIALLY DEFERRED");
    if (!deferred && !parser_accept(parser, "INITIALLY IMMEDIATE") && !refused && !allowed)
        return false;
    constraint->deferred = deferred && !refused;
    constraint->deferrable = allowed || constraint->deferred;
    return true;
}

char *parse_index_extras(Parser *parser)
{
    const char *start = parser->token.start;
    for (;;) {
        if (parser_accept_among(parser, "INCLUDE WITH"))
            parser_skip_group(parser);
        else if (parser_accept(parser, "TABLESPACE") || parser_accept(parser, "USING INDEX TABLESPACE"))
            parser_skip_name(parser);
        else if (!parser_accept(parser, NULLS_NOT_DISTINCT) && !parser_accept(parser, "NULLS DISTINCT"))
            return parser_fragment(parser, start);
    }
}

/* SQLite takes a key's column for an expression, so it may be in parentheses, collated and ordered. */
static char *parse_key_column(Parser *parser)
{
    size_t depth = 0;
    while (parser->native && parser_accept(parser, "("))
        depth++;
    char *name = parser_name(parser);
    for (;;) {
        if (parser_accept(parser, "COLLATE")) {
            g_autofree char *collation = parser_name(parser);
            parser_omit(parser, "COLLATE %s on \"%s\" in a key", collation, name);
        } else if (parser_accept(parser, "AUTOINCREMENT")) {
            table_add_trait(parser->table, "AUTOINCREMENT");
        } else if (depth && parser_accept(parser, ")")) {
            depth--;
        } else if (!parser_accept_among(parser, "ASC DESC")) {
            return name;
        }
    }
}

static char **parse_key_columns(Parser *parser, const Column *column)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    if (column) {
        g_strv_builder_add(names, column->name);
        return g_strv_builder_end(names);
    }
    parser_expect(parser, "(");
    do {
        g_autofree char *name = parse_key_column(parser);
        g_strv_builder_add(names, name);
    } while (parser_accept(parser, ","));
    parser_expect(parser, ")");
    return g_strv_builder_end(names);
}

static void parse_key(Parser *parser, Constraint *constraint, const Column *column)
{
    bool nulls_alike = constraint->kind == CONSTRAINT_UNIQUE && !parser_accept(parser, "NULLS DISTINCT") &&
                       parser_accept(parser, NULLS_NOT_DISTINCT);
    constraint->columns = parse_key_columns(parser, column);
    parser_accept_among(parser, "ASC DESC");
    if (parser_sees(parser, "NULLS"))
        parser_fail(parser, parser->token.start, "this clause belongs directly after UNIQUE");
    g_autofree char *extras = parse_index_extras(parser);
    constraint->extras =
        nulls_alike ? g_strjoin(" ", NULLS_NOT_DISTINCT, extras, NULL) : g_steal_pointer(&extras);
}

static void parse_action(Parser *parser, char **action)
{
    static const char *const ACTIONS[] = {"CASCADE", "RESTRICT", "SET NULL", "SET DEFAULT"};
    g_clear_pointer(action, g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(ACTIONS) && !*action; i++)
        if (parser_accept(parser, ACTIONS[i]))
            *action = g_strdup(ACTIONS[i]);
    if (!*action && !parser_accept(parser, "NO ACTION"))
        parser_fail_expecting(parser, "CASCADE, RESTRICT, SET NULL, SET DEFAULT or NO ACTION");
}

static void parse_reference(Parser *parser, Constraint *constraint, const Column *column)
{
    constraint->columns = parse_key_columns(parser, column);
    if (!column)
        parser_expect(parser, "REFERENCES");
    constraint->referenced = parser_qualified_name(parser);
    if (parser_sees(parser, "("))
        constraint->referenced_columns = parse_key_columns(parser, NULL);
    for (;;) {
        g_autofree char *ignored = NULL;
        if (parser_accept(parser, "ON DELETE"))
            parse_action(parser, &constraint->on_delete);
        else if (parser_accept(parser, "ON UPDATE"))
            parse_action(parser, &constraint->on_update);
        else if (parser->native && parser_accept(parser, "ON INSERT"))
            parse_action(parser, &ignored);
        else if (!parser->native && !constraint->extras && parser_accept(parser, "MATCH FULL"))
            constraint->extras = g_strdup("MATCH FULL");
        else if (parser->native && parser_accept(parser, "MATCH"))
            parser_skip_name(parser);
        else if (!parser_accept(parser, "MATCH SIMPLE"))
            return;
    }
}

static void parse_check(Parser *parser, Constraint *constraint)
{
    constraint->expression = parser_group(parser);
    if (parser_accept(parser, "NO INHERIT"))
        constraint->extras = g_strdup("NO INHERIT");
}

static void parse_exclusion(Parser *parser, Constraint *constraint)
{
    const char *start = parser->token.start;
    if (parser_accept(parser, "USING"))
        parser_skip_name(parser);
    parser_skip_group(parser);
    g_free(parse_index_extras(parser));
    if (parser_accept(parser, "WHERE"))
        parser_skip_group(parser);
    constraint->expression = parser_fragment(parser, start);
}

bool parser_sees_table_constraint(const Parser *parser)
{
    /* EXCLUDE is not reserved, so it may be a column's name. */
    return token_among(parser->token, "CONSTRAINT PRIMARY UNIQUE CHECK FOREIGN") ||
           (!parser->native && (parser_sees(parser, "EXCLUDE (") || parser_sees(parser, "EXCLUDE USING")));
}

static Constraint *start_constraint(Parser *parser, bool in_column)
{
    const char *const openings[] = {
        [CONSTRAINT_PRIMARY] = "PRIMARY KEY",
        [CONSTRAINT_UNIQUE] = "UNIQUE",
        [CONSTRAINT_CHECK] = "CHECK",
        [CONSTRAINT_FOREIGN] = in_column ? "REFERENCES" : "FOREIGN KEY",
        [CONSTRAINT_EXCLUDE] = in_column ? NULL : "EXCLUDE",
    };
    const char *start = parser->token.start;
    for (ConstraintKind kind = 0; kind < G_N_ELEMENTS(openings); kind++) {
        if (openings[kind] && parser_accept(parser, openings[kind])) {
            g_ptr_array_add(parser->constraint_places, (char *)start);
            return table_add_constraint(parser->table, kind);
        }
    }
    return NULL;
}

bool parse_constraint(Parser *parser, const char *name, Column *column)
{
    Constraint *constraint = start_constraint(parser, column != NULL);
    if (!constraint)
        return false;
    constraint->name = g_strdup(name);
    if (constraint->kind == CONSTRAINT_CHECK)
        parse_check(parser, constraint);
    else if (constraint->kind == CONSTRAINT_FOREIGN)
        parse_reference(parser, constraint, column);
    else if (constraint->kind == CONSTRAINT_EXCLUDE)
        parse_exclusion(parser, constraint);
    else
        parse_key(parser, constraint, column);
    parse_conflict_clause(parser);
    if (!parser->native || constraint->kind == CONSTRAINT_FOREIGN)
        parse_deferral(parser, constraint);
    constraint->not_valid = parser_accept(parser, "NOT VALID");
    return true;
}
