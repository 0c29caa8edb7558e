#include "core/names.h"

#include <string.h>

static char *snake_case(const char *name)
{
    GString *snake = g_string_new(NULL);
    gunichar previous = 0;
    bool gap = false;
    for (const char *at = name; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (!g_unichar_isalnum(letter) && !g_unichar_ismark(letter)) {
            gap = true;
            continue;
        }
        /* A word starts at the capital of "trackId", and at the last capital of "HTTPServer". */
        gap |= g_unichar_isupper(letter) &&
               (!g_unichar_isupper(previous) || g_unichar_islower(g_utf8_get_char(g_utf8_next_char(at))));
        if (gap && snake->len)
            g_string_append_c(snake, '_');
        g_string_append_unichar(snake, g_unichar_tolower(letter));
        previous = letter;
        gap = false;
    }
    if (!snake->len)
        g_string_assign(snake, name);
    return g_string_free(snake, false);
}

char *name_restyle(const char *name, NameStyle style)
{
    if (style == NAMES_KEEP || !g_utf8_validate(name, -1, NULL))
        return g_strdup(name);
    return style == NAMES_LOWER ? g_utf8_strdown(name, -1) : snake_case(name);
}

static char *trimmed(const char *name)
{
    return g_strstrip(g_strdup(name));
}

static char *numbered(const char *name, size_t position)
{
    g_autofree char *stem = trimmed(name);
    return g_strdup_printf("%s_%zu", *stem ? stem : "column", position + 1);
}

static char *comparable(const char *name, bool ignore_case)
{
    return ignore_case ? g_ascii_strdown(name, -1) : g_strdup(name);
}

void names_make_usable(Shape *shape, bool ignore_case, Notes *notes)
{
    g_autoptr(GHashTable) given = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < shape->count; i++)
        g_hash_table_add(given, comparable(g_strstrip(shape->columns[i].name), true));
    for (size_t i = 0; i < shape->count; i++) {
        char **name = &shape->columns[i].name;
        if (**name && g_hash_table_add(taken, comparable(*name, ignore_case)))
            continue;
        char *usable = numbered(*name, i);
        while (!g_hash_table_add(given, comparable(usable, true))) {
            g_autofree char *clash = usable;
            usable = g_strconcat(clash, "_", NULL);
        }
        if (**name)
            notes_add(notes, "column %zu repeats the name \"%s\", and is named \"%s\"", i + 1, *name, usable);
        else
            notes_add(notes, "column %zu has no name, and is named \"%s\"", i + 1, usable);
        g_free(*name);
        *name = usable;
    }
}

/* From the strictest to the loosest. */
typedef enum { MATCH_EXACT, MATCH_TRIMMED, MATCH_CASE, MATCH_SNAKE, MATCH_NUMBERED, MATCH_RULES } MatchRule;

static char *match_form(const char *name, MatchRule rule)
{
    if (rule == MATCH_EXACT)
        return g_strdup(name);
    g_autofree char *bare = trimmed(name);
    return name_restyle(bare, rule == MATCH_TRIMMED ? NAMES_KEEP
                              : rule == MATCH_CASE  ? NAMES_LOWER
                                                    : NAMES_SNAKE);
}

/* The columns that are still free, by their form under the rule. A form that two share finds neither. */
static GHashTable *index_columns(const Shape *target, const bool *taken, MatchRule rule)
{
    GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < target->count; i++) {
        if (taken[i])
            continue;
        char *form = match_form(target->columns[i].name, rule);
        g_hash_table_insert(index, form, g_hash_table_contains(index, form) ? NULL : &target->columns[i]);
    }
    return index;
}

const Column **names_match(const Shape *given, const Shape *target)
{
    const Column **matches = g_new0(const Column *, given->count + 1);
    g_autofree bool *taken = g_new0(bool, target->count + 1);
    size_t left = given->count;
    for (MatchRule rule = MATCH_EXACT; rule < MATCH_RULES && left; rule++) {
        g_autoptr(GHashTable) index = index_columns(target, taken, rule);
        for (size_t i = 0; i < given->count; i++) {
            if (matches[i])
                continue;
            const char *name = given->columns[i].name;
            g_autofree char *renamed = rule == MATCH_NUMBERED ? numbered(name, i) : NULL;
            g_autofree char *form = match_form(renamed ? renamed : name, rule);
            matches[i] = g_hash_table_lookup(index, form);
            if (matches[i]) {
                g_hash_table_remove(index, form);
                taken[matches[i] - target->columns] = true;
                left--;
            }
        }
    }
    return matches;
}

const Column *name_match(const char *name, const Shape *target)
{
    const Column *exact = shape_find(target, name);
    if (exact || !*name)
        return exact;
    g_autoptr(Shape) given = shape_new();
    shape_add(given, name, type_of(TYPE_ANY));
    g_autofree const Column **matches = names_match(given, target);
    return matches[0];
}

size_t names_count_matches(const Shape *given, const Shape *target)
{
    g_autofree const Column **matches = names_match(given, target);
    size_t count = 0;
    for (size_t i = 0; i < given->count; i++)
        count += matches[i] != NULL;
    return count;
}

size_t name_distance(const char *one, const char *other)
{
    g_autofree char *a = g_ascii_strdown(one, -1), *b = g_ascii_strdown(other, -1);
    size_t height = strlen(a) + 1, width = strlen(b) + 1;
    /* Each row of the table needs only the two above it. */
    g_autofree size_t *rows = g_new0(size_t, 3 * width);
    for (size_t i = 0; i < height; i++) {
        size_t *row = rows + i % 3 * width;
        const size_t *above = rows + (i + 2) % 3 * width, *two_above = rows + (i + 1) % 3 * width;
        for (size_t k = 0; k < width; k++) {
            row[k] =
                !i || !k ? i + k : MIN(MIN(above[k], row[k - 1]) + 1, above[k - 1] + (a[i - 1] != b[k - 1]));
            if (i > 1 && k > 1 && a[i - 1] == b[k - 2] && a[i - 2] == b[k - 1])
                row[k] = MIN(row[k], two_above[k - 2] + 1);
        }
    }
    return rows[(height - 1) % 3 * width + width - 1];
}
