#include "core/option_keys.h"
#include "suites.h"

static Options *options_of(const char *pairs)
{
    Options *options = options_new();
    g_auto(GStrv) parts = g_strsplit(pairs, " ", -1);
    for (size_t i = 0; parts[i]; i++)
        g_assert_true(options_set_pair(options, parts[i], SCOPE_PATH, NULL));
    return options;
}

static void assert_refused(const char *pair, OptionScope scope, const char *complaint)
{
    g_autoptr(Options) options = options_new();
    g_autoptr(GError) error = NULL;
    g_assert_false(options_set_pair(options, pair, scope, &error));
    g_assert_error(error, SPOOLFS_ERROR, ERROR_DATA);
    assert_contains(error->message, complaint);
    g_assert_cmpuint(options->given->len, ==, 0);
}

static void every_default_is_a_value_that_its_key_accepts(void)
{
    g_autoptr(Options) options = options_new();
    g_assert_true(options->strict && options->mode == MODE_REPLACE && options->limit == NO_COUNT);
    for (const OptionKey *key = OPTION_KEYS; key->name; key++)
        if (key->fallback)
            g_assert_true(options_set(options, key->name, key->fallback, SCOPE_JOB, NULL));
    g_assert_null(options_partial_key(options));
    g_assert_false(options_change_spelling(options));
}

static void values_are_read_by_the_type_of_their_key(void)
{
    g_autoptr(Options) options =
        options_of("mode=upsert key=a,b delimiter=tab lock_timeout=1.5s max_delete=10% where=a=1 strict=no");
    g_assert_cmpint(options->mode, ==, MODE_UPSERT);
    g_assert_cmpstrv(options->key, ((const char *[]){"a", "b", NULL}));
    g_assert_cmpint(options->delimiter, ==, '\t');
    g_assert_cmpint(options->lock_timeout, ==, 1500);
    g_assert_true(options->max_delete.percent && options->max_delete.amount == 10);
    g_assert_cmpstr(options->where, ==, "a=1");
    g_assert_false(options->strict);
    g_assert_cmpstr(options_partial_key(options), ==, "where");
    g_assert_true(options_change_spelling(options));
}

static void a_bad_key_or_value_is_refused_with_the_choices(void)
{
    assert_refused("mode=merge", SCOPE_PATH, "replace|truncate|append|upsert");
    assert_refused("colour=red", SCOPE_PATH, "the options are mode, key");
    assert_refused("mode", SCOPE_PATH, "KEY=VALUE");
    assert_refused("limit=-1", SCOPE_PATH, "bad value");
    assert_refused("shards=0", SCOPE_PATH, "bad value");
    assert_refused("key=a,,b", SCOPE_PATH, "bad value");
    assert_refused("delimiter=\"", SCOPE_PATH, "bad value");
    assert_refused("encoding=latin1//IGNORE", SCOPE_PATH, "bad value");
    assert_refused("limit=1", SCOPE_DEFAULTS, "cannot be a default");
}

static void an_overlay_changes_only_what_it_was_given(void)
{
    g_autoptr(Options) base = options_of("mode=append skip=2");
    g_autoptr(Options) top = options_of("skip=3 skip=0");
    g_autoptr(Options) merged = options_copy(base);
    options_overlay(merged, top);
    g_assert_true(merged->mode == MODE_APPEND && merged->skip == 0 && base->skip == 2);
    g_assert_cmpstr(options_given(merged, "skip"), ==, "0");
}

static void sizes_take_binary_units(void)
{
    int64_t bytes;
    g_assert_true(size_parse("64k", &bytes, NULL) && bytes == 65536);
    g_assert_true(size_parse("1.5GiB", &bytes, NULL) && bytes == INT64_C(3) << 29);
    static const char *const OTHERS[] = {"", "0", "-1", "1X", "inf", "1e30T"};
    for (size_t i = 0; i < G_N_ELEMENTS(OTHERS); i++)
        g_assert_false(size_parse(OTHERS[i], &bytes, NULL));
}

void add_options_tests(void)
{
    ADD_TEST("options", every_default_is_a_value_that_its_key_accepts);
    ADD_TEST("options", values_are_read_by_the_type_of_their_key);
    ADD_TEST("options", a_bad_key_or_value_is_refused_with_the_choices);
    ADD_TEST("options", an_overlay_changes_only_what_it_was_given);
    ADD_TEST("options", sizes_take_binary_units);
}
