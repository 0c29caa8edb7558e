/* The scanners, with each set of vector instructions, against loops that take a byte at a time. */
#include "core/vectors.h"
#include "spoolfs/value.h"
#include "suites.h"

enum { ROUNDS = 4000, LONGEST = 2200 };

/* The slack is as random as the text, so a scanner that heeds it is caught. */
static char *random_bytes(GRand *random, size_t length)
{
    char *text = g_malloc0(length + BUFFER_SLACK);
    size_t rarity = 1 + random_below(random, 60);
    static const char SPECIAL[] = ",\n\r\"\\\x1f \x7f\x80\xff";
    for (size_t i = 0; i < length + BUFFER_SLACK; i++)
        text[i] = (char)(random_below(random, rarity) ? 'a' : SPECIAL[random_below(random, sizeof SPECIAL)]);
    return text;
}

static const char *next_wanted(const char *at, const char *end)
{
    while (at < end && *at != ',' && *at != '\n' && *at != '"' && *at != '\xff')
        at++;
    return at;
}

static void a_scanner_visits_each_wanted_byte_and_no_other(void)
{
    g_autoptr(GRand) random = seeded_random();
    for (size_t round = 0; round < ROUNDS; round++) {
        g_autofree char *text = random_bytes(random, round % LONGEST);
        const char *end = text + round % LONGEST;
        Scanner scanner = scanner_start(text, end, &(Lookahead){{',', '\n', '"', '\xff'}});
        for (const char *at = text; at <= end; at++) {
            const char *found = scan_for(at, end, ',', '\n', '"', '\xff');
            at = next_wanted(at, end);
            g_assert_true(found == at);
            g_assert_true(scanner_next(&scanner) == at);
        }
        g_assert_true(scanner_next(&scanner) == end);
    }
}

static void a_json_scan_stops_at_the_first_byte_to_escape(void)
{
    g_autoptr(GRand) random = seeded_random();
    for (size_t round = 0; round < ROUNDS; round++) {
        g_autofree char *text = random_bytes(random, round % LONGEST);
        const char *end = text + round % LONGEST;
        const char *at = text;
        while (at < end && *at != '"' && *at != '\\' && (guchar)*at >= ' ')
            at++;
        g_assert_true(scan_json_string(text, end) == at);
        g_assert_cmpuint(lanes_mask(lanes_load(text)), ==, lanes_mask_scalar(lanes_load(text)));
    }
}

static void assert_validity_agrees_with_glib(const char *text, size_t length)
{
    const char *end;
    g_utf8_validate_len(text, length, &end);
    g_assert_cmpuint(utf8_valid_length(text, length), ==, (size_t)(end - text));
}

static void utf8_validity_agrees_with_glib_for_every_first_two_bytes(void)
{
    for (int first = 1; first < 256; first++) {
        for (int second = 1; second < 256; second++) {
            const char text[] = {(char)first, (char)second, '\x80', '\xbf'};
            for (size_t length = 1; length <= sizeof text; length++)
                assert_validity_agrees_with_glib(text, length);
        }
    }
}

static void utf8_damage_is_found_at_any_place(void)
{
    g_autoptr(GRand) random = seeded_random();
    for (size_t round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) text = g_string_new("a");
        while (text->len < round % LONGEST)
            g_string_append_unichar(
                text, random_below(random, 8)
                          ? 'a'
                          : (gunichar)g_rand_int_range(random, 1, round % 2 ? 0x1000 : 0x110000));
        size_t place = random_below(random, text->len);
        text->str[place] = (char)g_rand_int_range(random, 1, 256);
        assert_validity_agrees_with_glib(text->str, text->len);
    }
}

static void utf8_edge_cases_are_judged_alike_at_every_place_in_a_vector(void)
{
    static const guchar EDGES[] = {0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1, 0xc2,
                                   0xdf, 0xe0, 0xe1, 0xed, 0xf0, 0xf3, 0xf4, 0xf5};
    const size_t count = sizeof EDGES;
    for (size_t pick = 0; pick < count * count * count * count; pick++) {
        char text[128];
        memset(text, 'a', sizeof text);
        size_t place = pick % (sizeof text - 3);
        for (size_t i = 0, rest = pick; i < 4; i++, rest /= count)
            text[place + i] = (char)EDGES[rest % count];
        assert_validity_agrees_with_glib(text, sizeof text);
    }
}

static void utf8_may_hold_nul(void)
{
    g_assert_cmpuint(utf8_valid_length("a\0\xc3\xa9", 4), ==, 4);
}

static void every_set_of_instructions_agrees(void)
{
    size_t count;
    const Vectors *available = vectors_available(&count);
    for (size_t i = 0; i < count; i++) {
        vectors_in_use = &available[i];
        g_test_message("%s", vectors_in_use->name);
        a_scanner_visits_each_wanted_byte_and_no_other();
        utf8_damage_is_found_at_any_place();
        utf8_edge_cases_are_judged_alike_at_every_place_in_a_vector();
    }
}

void add_scan_tests(void)
{
    ADD_TEST("scan", every_set_of_instructions_agrees);
    ADD_TEST("scan", a_json_scan_stops_at_the_first_byte_to_escape);
    ADD_TEST("scan", utf8_validity_agrees_with_glib_for_every_first_two_bytes);

    ADD_TEST("scan", utf8_may_hold_nul);
}
