/* A word of a step is bare, or in either kind of quotes, which are doubled inside. A backslash is itself, as
 * a regular expression needs. */
#include "recipe/step.h"

#define SPACE " \t\r\n"

char *word_parse(const char **at, const char *stops)
{
    const char *next = *at + strspn(*at, SPACE);
    g_autoptr(GString) word = g_string_new(NULL);
    char quote = (char)(*next == '"' || *next == '\'' ? *next++ : 0);
    for (bool is_open = quote; is_open; next++) {
        if (!*next)
            return NULL;
        is_open = *next != quote || next[1] == quote;
        next += is_open && *next == quote;
        g_string_append_len(word, next, is_open);
    }
    for (; *next && !strchr(SPACE, *next) && !strchr(stops, *next); next++)
        g_string_append_c(word, *next);
    *at = next;
    return quote || word->len ? g_strdup(word->str) : NULL;
}

char *step_quote(const char *word)
{
    if (g_regex_match_simple("^[\\w:./-]+\\z", word, 0, 0))
        return g_strdup(word);
    g_autoptr(GString) inside = g_string_new(word);
    g_string_replace(inside, "\"", "\"\"", 0);
    return g_strconcat("\"", inside->str, "\"", NULL);
}

bool words_fail(const Planner *planner, GError **error)
{
    const StepKind *kind = planner->instruction->kind;
    return fail(error, ERROR_DATA,
                "write it as: %s %s, with quotes around a word that has a space or a comma", kind->verb,
                kind->form);
}

bool words_ended(Planner *planner)
{
    planner->at += strspn(planner->at, SPACE);
    return !*planner->at;
}

bool words_take_if(Planner *planner, const char *keyword)
{
    size_t length = strlen(keyword);
    if (words_ended(planner) || g_ascii_strncasecmp(planner->at, keyword, length) != 0 ||
        (g_ascii_isalpha(*keyword) && !strchr(SPACE "\"'", planner->at[length])))
        return false;
    planner->at += length;
    return true;
}

bool words_expect(Planner *planner, const char *keyword, GError **error)
{
    return words_take_if(planner, keyword) || words_fail(planner, error);
}

char *words_take(Planner *planner, GError **error)
{
    char *word = word_parse(&planner->at, ",=");
    if (!word)
        words_fail(planner, error);
    return word;
}

char **words_take_list(Planner *planner, GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    do {
        g_autofree char *word = words_take(planner, error);
        if (!word)
            return NULL;
        g_strv_builder_add(words, word);
    } while (words_take_if(planner, ","));
    return g_strv_builder_end(words);
}

char *words_take_rest(Planner *planner, GError **error)
{
    if (words_ended(planner)) {
        words_fail(planner, error);
        return NULL;
    }
    char *rest = g_strdup(planner->at);
    planner->at += strlen(rest);
    return rest;
}

void words_skip_side(Planner *planner)
{
    g_free(word_parse(&planner->at, ""));
}

const Column *words_take_column(Planner *planner, GError **error)
{
    g_autofree char *name = words_take(planner, error);
    return name ? planner_find(planner, name, error) : NULL;
}
