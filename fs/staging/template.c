#include "staging/template.h"

#include "staging/stage.h"

/* As in INSERT OR IGNORE INTO {{target}}. */
enum { MOST_WORDS_BEFORE_TARGET = 4 };

typedef struct {
    const Vocabulary *vocabulary;
    const char *text;
    GPtrArray *statements;
    bool needs_key;
    GString *sql; /* of the statement so far; and what is known of it */
    Statement found;
    bool has_tokens, has_empty_list;
    int depth;
    Effect verb;
    int since_verb;
    Token previous, before_previous;
} Expansion;

static void statement_free(void *statement)
{
    g_free(((Statement *)statement)->sql);
    g_free(statement);
}

static bool fail_at(const Expansion *self, const char *at, const char *problem, GError **error)
{
    size_t line = 1;
    for (const char *letter = self->text; letter < at; letter++)
        line += *letter == '\n';
    const char *end = strstr(at, "}}");
    return fail(error, ERROR_DATA, "line %zu: %.*s %s", line, (int)MIN(end ? end + 2 - at : 2, 60), at,
                problem);
}

/* NULL if no list has that name. An integer key that matches cannot differ, so it need not be set. */
static char **list_named(Expansion *self, const char *name)
{
    const LoadPlan *plan = self->vocabulary->plan;
    bool all = strcmp(name, "columns") == 0, changeable = strcmp(name, "changeable") == 0;
    if (!all && !changeable && strcmp(name, "keys") != 0 && strcmp(name, "values") != 0)
        return NULL;
    self->needs_key |= !all;
    if (strcmp(name, "keys") == 0)
        return g_strdupv((char **)plan->key);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const Column *column = plan->shape->columns; column < plan->shape->columns + plan->shape->count;
         column++) {
        bool is_key = !all && g_strv_contains((const char *const *)plan->key, column->name);
        bool is_fixed =
            column->numbering == NUMBERING_ALWAYS || (is_key && column->type.kind == TYPE_INTEGER);
        if (!column->generated_sql && (changeable ? !is_fixed : !is_key))
            g_strv_builder_add(names, column->name);
    }
    return g_strv_builder_end(names);
}

static char *spell_target(Expansion *self)
{
    const Vocabulary *vocabulary = self->vocabulary;
    if (self->verb && self->since_verb <= MOST_WORDS_BEFORE_TARGET)
        self->found.effect = self->verb;
    bool reads = token_is(self->previous, "FROM") || token_is(self->previous, "JOIN") ||
                 token_is(self->previous, "UPDATE") || token_is(self->previous, "USING");
    return reads ? vocabulary->stager->own_rows(vocabulary->plan->table)
                 : sql_format("%T", &vocabulary->plan->table->name);
}

/* NULL for a word that means nothing. */
static char *spell_word(Expansion *self, const char *word, const char *column)
{
    const Vocabulary *vocabulary = self->vocabulary;
    g_auto(GStrv) list = list_named(self, strcmp(word, "differs") == 0 ? "columns" : word);
    if (strcmp(word, "differs") == 0)
        return vocabulary->stager->differs("t", "s", list);
    if (list) {
        self->has_empty_list |= !*list;
        return sql_format("%L", list);
    }
    if (strcmp(word, "target") == 0)
        return spell_target(self);
    if (strcmp(word, "staging") == 0)
        return g_strdup(STAGE_ROWS);
    if (strcmp(word, "name") == 0 && column)
        return sql_format("%N", column);
    if (strcmp(word, "now") == 0)
        return sql_format("%Q", vocabulary->now);
    if (strcmp(word, "overriding") == 0)
        return g_strdup(vocabulary->stager->overriding);
    bool is_gone = strcmp(word, "gone") == 0;
    if (!is_gone && strcmp(word, "same_key") != 0)
        return NULL;
    self->needs_key = true;
    self->found.uses_gone |= is_gone;
    g_autofree char *same_key = spell_same_key(vocabulary->plan->key, "t", "s");
    return sql_format("(%s)", is_gone ? vocabulary->gone : same_key);
}

static void end_statement(Expansion *self)
{
    if (self->has_tokens && !self->has_empty_list) {
        self->found.sql = g_strstrip(g_strdup(self->sql->str));
        g_ptr_array_add(self->statements, g_memdup2(&self->found, sizeof self->found));
    }
    *self = (Expansion){self->vocabulary, self->text, self->statements, self->needs_key,
                        g_string_truncate(self->sql, 0)};
}

static void take_token(Expansion *self, Token token)
{
    self->depth += token_is(token, "(") - token_is(token, ")");
    self->since_verb += self->verb != EFFECT_NONE;
    if (!self->verb && !self->depth)
        self->verb = token_is(token, "INSERT") || token_is(token, "REPLACE") ? EFFECT_INSERT
                     : token_is(token, "UPDATE") || token_is(token, "MERGE") ? EFFECT_UPDATE
                     : token_is(token, "DELETE")                             ? EFFECT_DELETE
                                                                             : EFFECT_NONE;
    self->before_previous = self->previous;
    self->previous = token;
    g_string_append_len(self->sql, token.start, (gssize)token.length);
}

/* NOLINTBEGIN(misc-no-recursion): a list cannot hold another, so this goes one level deep */
static bool expand(Expansion *self, const char *at, const char *end, const char *column, GError **error);

/* Gives the end of {{#LIST SEPARATOR}}…{{/LIST}}. */
static const char *expand_list(Expansion *self, const char *start, const char *word, const char *body,
                               GError **error)
{
    g_auto(GStrv) parts = g_strsplit(word, " ", 2);
    g_auto(GStrv) list = *parts ? list_named(self, *parts) : NULL;
    g_autofree char *closing = g_strdup_printf("{{/%s}}", *parts ? *parts : "");
    const char *end = strstr(body, closing);
    if (!list || !end) {
        fail_at(self, start,
                list ? "is never closed"
                     : "names no list; the lists are columns, keys, values and changeable",
                error);
        return NULL;
    }
    self->has_empty_list |= !*list;
    for (char **name = list; *name; name++) {
        if (name != list)
            sql_append(self->sql, parts[1] ? " %s " : ", ", parts[1]);
        if (!expand(self, body, end, *name, error))
            return NULL;
    }
    return end + strlen(closing);
}

/* Gives the end of what starts with {{. */
static const char *expand_word(Expansion *self, const char *start, const char *column, GError **error)
{
    const char *close = strstr(start, "}}");
    g_autofree char *word = g_strstrip(g_strndup(start + 2, close ? (size_t)(close - start - 2) : 0));
    if (*word == '#' && !column)
        return expand_list(self, start, word + 1, close + 2, error);
    bool writes = token_is(self->previous, "INTO") || token_is(self->previous, "UPDATE") ||
                  token_is(self->before_previous, "DELETE");
    if (self->depth && writes && strcmp(word, "target") == 0) {
        fail_at(self, start,
                "is written inside another statement, where its rows cannot be counted or guarded; make that "
                "a statement of its own",
                error);
        return NULL;
    }
    g_autofree char *sql = spell_word(self, word, column);
    self->since_verb = self->verb ? MOST_WORDS_BEFORE_TARGET + 1 : 0;
    if (!sql) {
        fail_at(
            self, start,
            "means nothing here; the words are target, staging, columns, keys, values, changeable, same_key, "
            "differs, gone, now, overriding, and inside a list, name",
            error);
        return NULL;
    }
    g_string_append(self->sql, sql);
    return close + 2;
}

static bool expand(Expansion *self, const char *at, const char *end, const char *column, GError **error)
{
    while (at) {
        Token token = sql_token(at, self->vocabulary->stager->syntax);
        if (token.kind == TOKEN_END || token.start >= end)
            return true;
        if (token.kind == TOKEN_UNCLOSED)
            return fail_at(self, token.start, "starts a quote or a comment that is never closed", error);
        if (token_is(token, ";") && !column) {
            end_statement(self);
            at = token_end(token);
            continue;
        }
        g_string_append_len(self->sql, at, self->has_tokens ? token.start - at : 0);
        self->has_tokens = true;
        if (g_str_has_prefix(token.start, "{{")) {
            at = expand_word(self, token.start, column, error);
        } else {
            take_token(self, token);
            at = token_end(token);
        }
    }
    return false;
}

/* NOLINTEND(misc-no-recursion) */

static GPtrArray *expand_all(const char *text, const Vocabulary *vocabulary, bool *needs_key, GError **error)
{
    g_autoptr(GPtrArray) statements = g_ptr_array_new_with_free_func(statement_free);
    g_autoptr(GString) sql = g_string_new(NULL);
    Expansion expansion = {vocabulary, text, statements, .sql = sql};
    if (!expand(&expansion, text, text + strlen(text), NULL, error))
        return NULL;
    end_statement(&expansion);
    *needs_key = expansion.needs_key;
    return g_steal_pointer(&statements);
}

GPtrArray *template_expand(const char *text, const Vocabulary *vocabulary, GError **error)
{
    bool needs_key;
    return expand_all(text, vocabulary, &needs_key, error);
}

bool template_check(const char *text, const Stager *stager, bool *needs_key, GError **error)
{
    g_autoptr(Table) table = table_new("schema", "table");
    shape_add(table->shape, "key", type_of(TYPE_TEXT));
    shape_add(table->shape, "value", type_of(TYPE_TEXT));
    LoadPlan plan = {table, table->shape, MODE_SYNC, (char *[]){table->shape->columns->name, NULL}};
    g_autoptr(GPtrArray) statements =
        expand_all(text, &(Vocabulary){stager, &plan, "", ""}, needs_key, error);
    return statements && (statements->len || fail(error, ERROR_DATA, "it has no statement"));
}
