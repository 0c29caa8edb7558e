/* A shortcut may pass over any value, but what it settles must be just what the column's rule gives. */
#include "spoolfs/number.h"
#include "steps/shortcut.h"
#include "suites.h"

enum { ROUNDS = 4000 };

static const char *const TYPES[] = {
    "boolean",   "smallint",     "integer",     "bigint",     "numeric", "numeric(5,2)", "numeric(4,3)",
    "real",      "float8",       "text",        "varchar(5)", "char(3)", "date",         "time",
    "timestamp", "timestamp(0)", "timestamptz", "uuid",       "bytea",   "json",         "integer[]"};

static const char *const SAMPLES[] = {"t",
                                      "0",
                                      "-0.0",
                                      "32767",
                                      "-32768",
                                      "2147483647",
                                      "9223372036854775807",
                                      "-9223372036854775808",
                                      "999.99",
                                      "0.125",
                                      "100.00",
                                      "0.1234567890123456",
                                      "9007199254740993",
                                      "0.30000000000000004",
                                      "1234567.123456789012",
                                      "\\x00ff",
                                      "2024-02-29",
                                      "0001-01-01",
                                      "1900-02-28 23:59:59",
                                      "2021-12-31T00:00:00.123456+00",
                                      "2021-01-31 00:00:00Z",
                                      "9999-12-31 10:20:30.5+00:00",
                                      "123e4567-e89b-12d3-a456-426614174000"};

/* A sample with up to two characters changed, added or dropped. What follows it could pass for more of it. */
static Value random_text(GRand *random, Batch *batch)
{
    static const char CHARACTERS[] = "01234567890123456789-+.,:e TZAg\0\xb0";
    g_autoptr(GString) text = g_string_new(SAMPLES[random_below(random, G_N_ELEMENTS(SAMPLES))]);
    for (size_t edits = random_below(random, 3); edits && text->len; edits--) {
        gssize at = (gssize)random_below(random, text->len);
        size_t edit = random_below(random, 4);
        if (edit)
            g_string_erase(text, at, 1);
        if (edit != 1 || !text->len)
            g_string_insert_len(text, at, &CHARACTERS[random_below(random, sizeof CHARACTERS - 1)], 1);
    }
    size_t length = text->len;
    g_string_append(text, g_rand_boolean(random) ? "1111" : ".5+00");
    Value value = batch_store(batch, g_rand_boolean(random) ? VALUE_FIELD : VALUE_TEXT, text->str, text->len);
    value.length = (uint32_t)length;
    value.flags = value.kind == VALUE_TEXT && g_rand_boolean(random) ? VALUE_MARKED : 0;
    if (!random_below(random, 4) && decimal_parse(value.bytes, length, &(Decimal){0}))
        value = value_slice(VALUE_NUMBER, value.bytes, length);
    return value;
}

static Value random_value(GRand *random, Batch *batch)
{
    int64_t integer = (int64_t)random_bits(random) >> random_below(random, 64);
    switch (random_below(random, 20)) {
    case 0:
        return value_scalar(VALUE_INTEGER, integer);
    case 1:
        return value_scalar(VALUE_BOOLEAN, integer & 1);
    case 2:
        return value_real(integer % 7 ? (double)integer / 100 : NAN);
    default:
        return random_text(random, batch);
    }
}

static size_t compare_on_column(GRand *random, const Column *column, const Options *options)
{
    static const DatabaseDriver DRIVER = {0};
    g_autoptr(Batch) batch = batch_new(1);
    NumberSpelling numbers = {0};
    number_spelling_init(&numbers, options, false);
    Fitting fitting = {
        &DRIVER, options, &numbers, batch, &(Shape){(Column *)column, 1}, &(atomic_bool){false}};
    Shortcut shortcut = shortcut_for(column, options, &numbers);
    Fit *rule = (column->storage == STORAGE_TYPED ? fit_for_type : fit_for_loose_type)(&column->type);
    size_t taken = 0;
    for (int round = 0; round < ROUNDS && shortcut.kind != SHORTCUT_NONE; round++) {
        const Value given = random_value(random, batch);
        Value quick = given, ruled = given;
        if (!shortcut_take(&shortcut, &quick)) {
            g_assert_true(quick.integer == given.integer && quick.length == given.length &&
                          quick.kind == given.kind);
            continue;
        }
        taken++;
        const char *problem = rule(&fitting, column, &ruled);
        g_autofree char *expected = value_to_string(&ruled);
        g_autofree char *got = value_to_string(&quick);
        if (problem || quick.kind != ruled.kind || strcmp(got, expected) != 0 || *fitting.has_strays)
            g_error("%s, stored as %d: %s became %s, but the rule says %s", column->name, column->storage,
                    value_to_string(&given), got, problem ? problem : expected);
    }
    g_assert_true(taken || shortcut.kind == SHORTCUT_NONE);
    return taken;
}

static void shortcuts_give_what_the_rules_give(void)
{
    static const char *const SETTINGS[] = {"strict=yes", "decimal=,", "thousands=.", "date_format=%Y-%d-%m"};
    g_autoptr(GRand) random = seeded_random();
    for (size_t s = 0; s < G_N_ELEMENTS(SETTINGS); s++) {
        g_autoptr(Options) options = options_new();
        g_assert_true(options_set_pair(options, SETTINGS[s], SCOPE_JOB, NULL));
        size_t taken = 0;
        for (size_t t = 0; t < G_N_ELEMENTS(TYPES); t++)
            for (Storage storage = STORAGE_TYPED; storage <= STORAGE_PREFERS_REAL; storage++)
                taken += compare_on_column(random, &(Column){(char *)TYPES[t], type_parse(TYPES[t]), storage},
                                           options);
        g_assert_cmpuint(taken, >, ROUNDS);
    }
}

void add_shortcuts_tests(void)
{
    ADD_TEST("shortcuts", shortcuts_give_what_the_rules_give);
}
