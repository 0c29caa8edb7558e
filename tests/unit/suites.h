/* Each file of tests registers its own. */
#pragma once

#include <glib.h>

void add_calendar_tests(void);
void add_ddl_tests(void);
void add_definition_tests(void);
void add_names_tests(void);
void add_numbers_tests(void);
void add_options_tests(void);
void add_portable_tests(void);
void add_scan_tests(void);
void add_shortcuts_tests(void);
void add_sql_text_tests(void);

#define ADD_TEST(suite, function) g_test_add_func("/" suite "/" #function, function)

/* Property tests see the same cases on every run, so a failure is never a matter of luck. */
static inline GRand *seeded_random(void)
{
    return g_rand_new_with_seed(20240229);
}

static inline guint64 random_bits(GRand *random)
{
    guint64 high = g_rand_int(random);
    return high << 32 | g_rand_int(random);
}

static inline size_t random_below(GRand *random, size_t limit)
{
    return (size_t)(random_bits(random) % limit);
}

/* Compares, and frees, a string that the expression allocates. */
#define assert_makes(expression, expected)                                                                   \
    do {                                                                                                     \
        g_autofree char *made = (expression);                                                                \
        g_assert_cmpstr(made, ==, expected);                                                                 \
    } while (0)

#define assert_contains(text, part)                                                                          \
    do {                                                                                                     \
        if (!strstr(text, part))                                                                             \
            g_error("expected \"%s\" in: %s", part, text);                                                   \
    } while (0)
