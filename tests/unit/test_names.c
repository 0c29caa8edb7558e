#include "core/names.h"
#include "suites.h"

static Shape *shape_of(const char *names)
{
    Shape *shape = shape_new();
    g_auto(GStrv) parts = g_strsplit(names, "|", -1);
    for (size_t i = 0; parts[i]; i++)
        shape_add(shape, parts[i], type_of(TYPE_ANY));
    return shape;
}

static char *made_usable(const char *names, bool ignore_case, Notes *notes)
{
    g_autoptr(Shape) shape = shape_of(names);
    names_make_usable(shape, ignore_case, notes);
    return shape_list_names(shape);
}

static char *matched(const char *given_names, const char *target_names)
{
    g_autoptr(Shape) given = shape_of(given_names);
    g_autoptr(Shape) target = shape_of(target_names);
    g_autofree const Column **matches = names_match(given, target);
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < given->count; i++)
        g_string_append_printf(names, "%s%s", i ? "|" : "", matches[i] ? matches[i]->name : "?");
    return g_string_free(names, false);
}

static void snake_case_splits_at_capitals_and_punctuation(void)
{
    assert_makes(name_restyle("TrackId", NAMES_SNAKE), "track_id");
    assert_makes(name_restyle("HTTPServer", NAMES_SNAKE), "http_server");
    assert_makes(name_restyle(" Unit Price (€) ", NAMES_SNAKE), "unit_price");
    assert_makes(name_restyle("ÉtatCivil", NAMES_SNAKE), "état_civil");
    assert_makes(name_restyle("%", NAMES_SNAKE), "%");
    assert_makes(name_restyle("Unit Price", NAMES_LOWER), "unit price");
    assert_makes(name_restyle("A\xff", NAMES_LOWER), "A\xff");
}

static void empty_and_repeated_names_get_their_position(void)
{
    g_autoptr(Notes) notes = notes_new();
    assert_makes(made_usable(" a ||a", false, notes), "a, column_2, a_3");
    g_assert_cmpuint(notes->len, ==, 2);
    assert_makes(made_usable("a|a|a_2", false, NULL), "a, a_2_, a_2");
    assert_makes(made_usable("a|A", false, NULL), "a, A");
    assert_makes(made_usable("a|A", true, NULL), "a, A_2");
}

static void an_exact_match_wins_over_a_loose_one(void)
{
    assert_makes(matched("ID|id", "id|Id"), "Id|id");
    assert_makes(matched("Unit Price| qty ", "qty|unit_price"), "unit_price|qty");
    assert_makes(matched("a|a|", "a|a_2|column_3"), "a|a_2|column_3");
}

static void an_ambiguous_or_repeated_name_matches_nothing(void)
{
    assert_makes(matched("ID", "id|Id"), "?");
    assert_makes(matched("a|a", "a|b"), "a|?");
    g_autoptr(Shape) target = shape_of("column_1");
    g_assert_null(name_match("", target));
}

void add_names_tests(void)
{
    ADD_TEST("names", snake_case_splits_at_capitals_and_punctuation);
    ADD_TEST("names", empty_and_repeated_names_get_their_position);
    ADD_TEST("names", an_exact_match_wins_over_a_loose_one);
    ADD_TEST("names", an_ambiguous_or_repeated_name_matches_nothing);
}
