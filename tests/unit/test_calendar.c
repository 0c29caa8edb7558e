#include <time.h>

#include "spoolfs/calendar.h"
#include "suites.h"

enum { UNIX_DAYS_TO_2000 = 10957 };

static char *moment_text(Moment moment)
{
    char text[SCALAR_TEXT_MAX];
    return g_strndup(text, (size_t)(moment_put(text, &moment) - text));
}

static char *respelled(const char *text)
{
    Moment moment;
    return moment_parse(text, strlen(text), &moment) ? moment_text(moment) : NULL;
}

static int64_t timestamp_of(const char *text)
{
    Moment moment;
    int64_t timestamp = 0;
    g_assert_true(moment_parse(text, strlen(text), &moment) && moment_to_timestamp(&moment, &timestamp));
    return timestamp;
}

static void assert_day_agrees_with_libc(int year, int month, int day)
{
    struct tm parts = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    int64_t expected = timegm(&parts) / 86400 - UNIX_DAYS_TO_2000;
    bool exists = parts.tm_mday == day;
    int64_t days;
    g_assert_cmpint(calendar_days(year, month, day, &days), ==, exists);
    if (!exists)
        return;
    g_assert_cmpint(days, ==, expected);
    int64_t its_year;
    int its_month;
    int its_day;
    calendar_date(days, &its_year, &its_month, &its_day);
    g_assert_true(its_year == year && its_month == month && its_day == day);
}

static void every_day_of_a_leap_cycle_agrees_with_libc(void)
{
    for (int year = 1800; year <= 2200; year++)
        for (int month = 1; month <= 12; month++)
            for (int day = 1; day <= 31; day++)
                assert_day_agrees_with_libc(year, month, day);
}

static void days_before_christ_and_far_ahead_agree_with_libc(void)
{
    g_autoptr(GRand) random = seeded_random();
    for (int round = 0; round < 20000; round++) {
        int year = g_rand_int_range(random, -4713, round % 2 ? 100 : 5874897);
        int month = g_rand_int_range(random, 1, 13);
        assert_day_agrees_with_libc(year, month, g_rand_int_range(random, 1, 32));
    }
}

static void timestamps_round_trip_through_their_text(void)
{
    g_autoptr(GRand) random = seeded_random();
    for (int round = 0; round < 20000; round++) {
        Value value =
            value_scalar(VALUE_TIMESTAMPTZ, (int64_t)random_bits(random) / (INT64_C(2) << round % 40));
        g_autofree char *text = moment_text(moment_of_value(&value));
        g_assert_cmpint(timestamp_of(text), ==, value.integer);
    }
}

static void zones_move_a_timestamp_to_utc(void)
{
    g_assert_cmpint(timestamp_of("2000-01-01T05:30:00+05:30"), ==, 0);
    g_assert_cmpint(timestamp_of("1999-12-31 16:00 -0800"), ==, 0);
    g_assert_cmpint(timestamp_of("2000-01-01 00:19:32+00:19:32"), ==, 0);
    g_assert_cmpint(timestamp_of("2000-01-01 00:00:00.000001Z"), ==, 1);
    g_assert_cmpint(timestamp_of("0001-01-01") - timestamp_of("0001-12-31 BC"), ==, MICROS_PER_DAY);
    g_assert_cmpint(timestamp_of("-infinity"), ==, MOMENT_MINUS_INFINITY);
}

static void other_spellings_print_as_the_usual_one(void)
{
    assert_makes(respelled("2024-02-29T1:05 PM"), "2024-02-29 13:05:00");
    assert_makes(respelled("12:00:00.500am"), "00:00:00.5");
    assert_makes(respelled("24:00"), "24:00:00");
    assert_makes(respelled("0044-03-15 12:00:00-00:30 BC"), "0044-03-15 12:00:00-00:30 BC");
}

static void impossible_moments_are_refused(void)
{
    static const char *const IMPOSSIBLE[] = {
        "",      "2023-02-29", "0000-01-01", "2024-13-01", "2024-1-1",  "2024-01-01 ", "24:00:01",
        "12:60", "13:00 PM",   "12:00:00.",  "12:00+24",   "12:00+01:", "03/04/2024",  "infinite",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(IMPOSSIBLE); i++)
        assert_makes(respelled(IMPOSSIBLE[i]), NULL);
    Moment moment;
    int64_t timestamp;
    g_assert_true(moment_parse("300000-01-01", 12, &moment));
    g_assert_false(moment_to_timestamp(&moment, &timestamp));
}

static void digits_beyond_the_microsecond_are_noticed(void)
{
    Moment moment;
    g_assert_true(moment_parse("00:00:00.0000001", 16, &moment) && moment.too_fine);
    g_assert_true(moment_parse("00:00:00.1234560", 16, &moment) && !moment.too_fine);
}

void add_calendar_tests(void)
{
    ADD_TEST("calendar", every_day_of_a_leap_cycle_agrees_with_libc);
    ADD_TEST("calendar", days_before_christ_and_far_ahead_agree_with_libc);
    ADD_TEST("calendar", timestamps_round_trip_through_their_text);
    ADD_TEST("calendar", zones_move_a_timestamp_to_utc);
    ADD_TEST("calendar", other_spellings_print_as_the_usual_one);
    ADD_TEST("calendar", impossible_moments_are_refused);
    ADD_TEST("calendar", digits_beyond_the_microsecond_are_noticed);
}
