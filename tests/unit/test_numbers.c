/* The C library is the reference: its conversions are slow and correctly rounded. */
#include <math.h>
#include <stdlib.h>

#include "spoolfs/number.h"
#include "spoolfs/value.h"
#include "suites.h"

enum { ROUNDS = 20000 };

static char *real_text(double real)
{
    char text[SCALAR_TEXT_MAX];
    return g_strndup(text, (size_t)(real_put(text, real) - text));
}

static Decimal decimal_of(const char *text)
{
    Decimal decimal;
    g_assert_true(decimal_parse(text, strlen(text), &decimal));
    return decimal;
}

static int significant_digits(const char *text)
{
    Decimal decimal = decimal_of(text);
    DigitSpan span = decimal_span(&decimal);
    return (int)(span.end - span.first);
}

/* Long doubles tell apart all numbers of up to 17 digits. */
static bool same_number(const char *a, const char *b)
{
    return strtold(a, NULL) == strtold(b, NULL);
}

static bool is_exact(const char *text, int bits)
{
    Decimal decimal = decimal_of(text);
    double real;
    bool exact = decimal_to_real(&decimal, bits, &real);
    double expected = bits == 32 ? (double)strtof(text, NULL) : strtod(text, NULL);
    if (real != expected || !signbit(real) != !signbit(expected))
        g_error("%s was read as %a, not %a", text, real, expected);
    return exact;
}

static void assert_shortest(double real)
{
    if (!isfinite(real) || real == 0)
        return;
    g_autofree char *text = real_text(real);
    g_assert_cmpfloat(strtod(text, NULL), ==, real);
    g_assert_nonnull(strpbrk(text, ".e"));
    int count = significant_digits(text);
    g_autofree char *nearest = g_strdup_printf("%.*e", count - 1, real);
    if (strtod(nearest, NULL) == real && !same_number(nearest, text))
        g_error("%s is nearer than %s", nearest, text);
    g_autofree char *shorter = g_strdup_printf("%.*e", MAX(count - 2, 0), real);
    if (count > 1 && strtod(shorter, NULL) == real)
        g_error("%s is shorter than %s", shorter, text);
    g_assert_true(is_exact(text, 64));
}

static char *random_decimal(GRand *random, int most_digits, int widest_exponent)
{
    GString *text = g_string_new(NULL);
    for (int count = g_rand_int_range(random, 1, most_digits + 1); count; count--)
        g_string_append_c(text, (char)g_rand_int_range(random, '0', '9' + 1));
    g_string_insert_c(text, (gssize)random_below(random, text->len + 1), '.');
    if (g_rand_boolean(random))
        g_string_append_printf(text, "e%d", g_rand_int_range(random, -widest_exponent, widest_exponent));
    return g_string_free(g_string_prepend(text, g_rand_boolean(random) ? "-" : ""), false);
}

static void reals_print_shortest_for_random_bit_patterns(void)
{
    g_autoptr(GRand) random = seeded_random();
    for (int round = 0; round < ROUNDS; round++) {
        union {
            guint64 bits;
            double real;
        } pattern = {random_bits(random)};
        int exponent;
        /* Most go to the range that has a fast path, and to its edges. */
        assert_shortest(round % 4 ? ldexp(frexp(pattern.real, &exponent), g_rand_int_range(random, -16, 56))
                                  : pattern.real);
    }
}

static void reals_print_shortest_for_random_decimals(void)
{
    g_autoptr(GRand) random = seeded_random();
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *text = random_decimal(random, 17, 12);
        assert_shortest(strtod(text, NULL));
    }
}

static void reals_print_shortest_around_powers_of_two_and_ten(void)
{
    for (int exponent = -1074; exponent <= 1023; exponent++) {
        const double powers[] = {ldexp(1, exponent), pow(10, exponent)};
        for (size_t i = 0; i < G_N_ELEMENTS(powers); i++) {
            assert_shortest(powers[i]);
            assert_shortest(nextafter(powers[i], 0));
            assert_shortest(nextafter(powers[i], INFINITY));
        }
    }
}

static void reals_keep_their_sign_point_and_special_names(void)
{
    assert_makes(real_text(-0.0), "-0.0");
    assert_makes(real_text(100), "100.0");
    assert_makes(real_text(0.0001), "0.0001");
    assert_makes(real_text(0.00001), "1e-05");
    assert_makes(real_text(1e23), "1e+23");
    assert_makes(real_text(5e-324), "5e-324");
    assert_makes(real_text(NAN), "NaN");
    assert_makes(real_text(-INFINITY), "-Infinity");
    double real;
    g_assert_true(nonfinite_parse("-inf", 4, &real) && real == -INFINITY);
    g_assert_true(nonfinite_parse("NAN", 3, &real) && isnan(real));
    g_assert_false(nonfinite_parse("infin", 5, &real));
}

static void decimals_become_the_nearest_real_and_are_exact_only_if_they_print_back(void)
{
    g_autoptr(GRand) random = seeded_random();
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *text = random_decimal(random, round % 2 ? 10 : 24, round % 8 ? 25 : 340);
        int count = significant_digits(text);
        if (!count || count > 17) {
            is_exact(text, 32);
            is_exact(text, 64);
            continue;
        }
        g_autofree char *single = g_strdup_printf("%.*e", count - 1, (double)strtof(text, NULL));
        g_autofree char *wide = g_strdup_printf("%.*e", count - 1, strtod(text, NULL));
        if (is_exact(text, 32) != same_number(single, text) || is_exact(text, 64) != same_number(wide, text))
            g_error("wrong verdict on %s", text);
    }
}

static void a_decimal_that_a_real_would_change_is_not_exact(void)
{
    g_assert_true(is_exact("0.1", 64));
    g_assert_true(is_exact("0.10000000000000001", 64));
    g_assert_true(is_exact("9007199254740992", 64));
    g_assert_true(is_exact("-0e999", 64));
    g_assert_false(is_exact("0.10000000000000002000001", 64));
    g_assert_false(is_exact("9007199254740993", 64));
    g_assert_false(is_exact("1e-400", 64));
    g_assert_false(is_exact("1e400", 64));
    g_assert_true(is_exact("16777216", 32));
    g_assert_false(is_exact("16777217", 32));
    g_assert_false(is_exact("1e39", 32));
    /* The shortest form of 2^90, which lies above the correctly rounded one. */
    g_assert_true(is_exact("1.2379401e27", 32));
}

static void assert_integer_round_trips(int64_t integer)
{
    char text[SCALAR_TEXT_MAX];
    *integer_put(text, integer) = '\0';
    assert_makes(g_strdup_printf("%" G_GINT64_FORMAT, integer), text);
    int64_t parsed;
    g_assert_true(integer_parse(text, strlen(text), &parsed) && parsed == integer);
    Decimal decimal = decimal_of(text);
    g_assert_true(decimal_to_integer(&decimal, &parsed) && parsed == integer);
}

static void integers_of_every_length_round_trip(void)
{
    g_autoptr(GRand) random = seeded_random();
    for (int round = 0; round < ROUNDS; round++)
        assert_integer_round_trips((int64_t)random_bits(random) / (INT64_C(1) << round % 63));
    for (int64_t power = 1; power <= INT64_MAX / 10;) {
        power *= 10;
        assert_integer_round_trips(power);
        assert_integer_round_trips(1 - power);
    }
    assert_integer_round_trips(INT64_MIN);
    assert_integer_round_trips(INT64_MAX);
}

static void only_the_plain_spelling_of_an_integer_is_one(void)
{
    static const char *const OTHERS[] = {"",
                                         "-",
                                         "-0",
                                         "007",
                                         "+1",
                                         "1.0",
                                         "1e3",
                                         " 1",
                                         "9223372036854775808",
                                         "-9223372036854775809",
                                         "18446744073709551617"};
    int64_t integer;
    for (size_t i = 0; i < G_N_ELEMENTS(OTHERS); i++)
        g_assert_false(integer_parse(OTHERS[i], strlen(OTHERS[i]), &integer));
}

static void a_decimal_is_an_integer_only_if_whole_and_in_range(void)
{
    int64_t integer;
    Decimal decimal = decimal_of("12.500e2");
    g_assert_true(decimal_to_integer(&decimal, &integer) && integer == 1250);
    static const char *const OTHERS[] = {"1.5", "1e-1", "1e19", "9223372036854775808",
                                         "1e99999999999999999999"};
    for (size_t i = 0; i < G_N_ELEMENTS(OTHERS); i++) {
        decimal = decimal_of(OTHERS[i]);
        g_assert_false(decimal_to_integer(&decimal, &integer));
    }
    static const char *const MALFORMED[] = {"", ".", "e5", "1e", "1e+", "1.2.3", "--1", "1,5"};
    for (size_t i = 0; i < G_N_ELEMENTS(MALFORMED); i++)
        g_assert_false(decimal_parse(MALFORMED[i], strlen(MALFORMED[i]), &decimal));
}

void add_numbers_tests(void)
{
    ADD_TEST("numbers", reals_print_shortest_for_random_bit_patterns);
    ADD_TEST("numbers", reals_print_shortest_for_random_decimals);
    ADD_TEST("numbers", reals_print_shortest_around_powers_of_two_and_ten);
    ADD_TEST("numbers", reals_keep_their_sign_point_and_special_names);
    ADD_TEST("numbers", decimals_become_the_nearest_real_and_are_exact_only_if_they_print_back);
    ADD_TEST("numbers", a_decimal_that_a_real_would_change_is_not_exact);
    ADD_TEST("numbers", integers_of_every_length_round_trip);
    ADD_TEST("numbers", only_the_plain_spelling_of_an_integer_is_one);
    ADD_TEST("numbers", a_decimal_is_an_integer_only_if_whole_and_in_range);
}
