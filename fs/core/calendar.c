#include "spoolfs/calendar.h"

#include "spoolfs/digits.h"
#include "spoolfs/number.h"

/* Years are counted from March here, which puts the leap day last. 2000-03-01 starts a 400-year cycle. */
enum { DAYS_PER_CYCLE = 146097, MARCH_2000 = 60 };

static inline int64_t floor_divide(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

static inline int64_t days_before_year(int64_t years_since_cycle)
{
    uint64_t years = (uint64_t)years_since_cycle;
    return (int64_t)(years * 365 + years / 4 - years / 100 + years / 400);
}

static const int DAYS_BEFORE_MONTH[] = {0, 31, 61, 92, 122, 153, 184, 214, 245, 275, 306, 337, 366};

bool calendar_days(int64_t year, int month, int day, int64_t *days)
{
    if (month < 1 || month > 12 || day < 1)
        return false;
    unsigned from_march = (unsigned)(month + 9) % 12;
    if (day > DAYS_BEFORE_MONTH[from_march + 1] - DAYS_BEFORE_MONTH[from_march])
        return false;
    if (G_UNLIKELY(month * 32 + day == 2 * 32 + 29) && (year % 4 || (year % 100 == 0 && year % 400)))
        return false;
    /* Whole cycles are added to keep the year positive, which makes the divisions cheap. */
    const int64_t cycles = 1 << 24;
    *days = MARCH_2000 + days_before_year(year - 2000 - (month <= 2) + cycles * 400) -
            cycles * DAYS_PER_CYCLE + DAYS_BEFORE_MONTH[from_march] + day - 1;
    return true;
}

void calendar_date(int64_t days, int64_t *year, int *month, int *day)
{
    int64_t cycle = floor_divide(days - MARCH_2000, DAYS_PER_CYCLE);
    int64_t left = days - MARCH_2000 - cycle * DAYS_PER_CYCLE;
    int64_t years = left / 365;
    if (days_before_year(years) > left)
        years--;
    int day_of_year = (int)(left - days_before_year(years));
    int from_march = day_of_year / 31;
    if (DAYS_BEFORE_MONTH[from_march + 1] <= day_of_year)
        from_march++;
    *day = day_of_year - DAYS_BEFORE_MONTH[from_march] + 1;
    *month = from_march < 10 ? from_march + 3 : from_march - 9;
    *year = 2000 + cycle * 400 + years + (*month <= 2);
}

typedef struct {
    const char *at;
    const char *end;
} Cursor;

static inline bool take(Cursor *text, char expected)
{
    if (text->at == text->end || *text->at != expected)
        return false;
    text->at++;
    return true;
}

static inline bool at_digit(const Cursor *text)
{
    return text->at < text->end && (unsigned)(*text->at - '0') < 10;
}

static inline bool take_number(Cursor *text, int fewest, int most, int *number)
{
    int count = 0;
    for (*number = 0; count < most && at_digit(text); count++)
        *number = *number * 10 + (*text->at++ - '0');
    return count >= fewest;
}

static bool take_word(Cursor *text, const char *word)
{
    size_t length = strlen(word);
    if ((size_t)(text->end - text->at) < length || g_ascii_strncasecmp(text->at, word, length) != 0)
        return false;
    text->at += length;
    return true;
}

static inline bool take_fraction(Cursor *text, Moment *moment)
{
    if (!at_digit(text))
        return false;
    for (int64_t unit = MICROS_PER_SECOND / 10; at_digit(text); unit /= 10) {
        int digit = *text->at++ - '0';
        moment->micros += digit * unit;
        moment->too_fine |= !unit && digit;
    }
    return true;
}

static inline bool take_clock(Cursor *text, Moment *moment)
{
    int hour;
    int minute;
    int second = 0;
    if (!take_number(text, 1, 2, &hour) || !take(text, ':') || !take_number(text, 2, 2, &minute))
        return false;
    moment->micros = 0;
    if (take(text, ':') &&
        (!take_number(text, 2, 2, &second) || (take(text, '.') && !take_fraction(text, moment))))
        return false;
    if (text->at < text->end && *text->at != '+') {
        bool morning = take_word(text, " AM") || take_word(text, "AM");
        if (morning || take_word(text, " PM") || take_word(text, "PM")) {
            if (hour < 1 || hour > 12)
                return false;
            hour = hour % 12 + (morning ? 0 : 12);
        }
    }
    moment->has_time = true;
    moment->micros += (hour * 3600 + minute * 60 + second) * MICROS_PER_SECOND;
    return minute < 60 && second < 60 && moment->micros <= MICROS_PER_DAY;
}

static bool take_zone(Cursor *text, Moment *moment)
{
    moment->has_zone = true;
    take(text, ' ');
    bool west = take(text, '-');
    if (!west && !take(text, '+'))
        return take_word(text, "Z") || take_word(text, "UTC") || take_word(text, "GMT");
    for (int unit = 3600; unit && (unit == 3600 || take(text, ':') || at_digit(text)); unit /= 60) {
        int part;
        if (!take_number(text, 2, 2, &part) || part >= (unit == 3600 ? 24 : 60))
            return false;
        moment->offset += (west ? -part : part) * unit;
    }
    return true;
}

bool moment_parse_time(const char *text, size_t length, Moment *moment)
{
    Cursor cursor = {text, text + length};
    return take_clock(&cursor, moment) && (cursor.at == cursor.end || take_zone(&cursor, moment)) &&
           cursor.at == cursor.end;
}

static bool parse_infinity(Cursor *text, Moment *moment)
{
    moment->has_date = true;
    moment->infinite = take(text, '-') ? -1 : 1;
    return take_word(text, "infinity") && text->at == text->end;
}

/* Whether eight bytes have digits where the pattern has 0, and its other characters elsewhere. Then byte i of
 * `pairs` is the number of two digits that starts at i. */
static inline bool match_word(const char *text, const char *pattern, uint64_t *pairs)
{
    uint64_t limits = 0;
    for (int i = 0; i < 8; i++)
        limits |= (uint64_t)(pattern[i] == '0' ? 0x7f - 9 : 0x7f) << 8 * i;
    uint64_t word = word_load(text) ^ word_load(pattern);
    *pairs = word_pair_digits(word);
    return !(((word + limits) | word) & EACH_BYTE(0x80));
}

static inline int pair_at(uint64_t pairs, int position)
{
    return (int)(pairs >> 8 * position & 0xff);
}

bool moment_parse_usual(const char *text, size_t length, Moment *moment)
{
    enum { DATE_LENGTH = 10, WITH_CLOCK = 19 };
    uint64_t start, date, clock;
    if ((length != DATE_LENGTH && length < WITH_CLOCK) || !match_word(text, "0000-00-", &start) ||
        !match_word(text + 2, "00-00-00", &date))
        return false;
    *moment = (Moment){.has_date = true, .has_time = length != DATE_LENGTH};
    int year = pair_at(start, 0) * 100 + pair_at(start, 2);
    if (!year || !calendar_days(year, pair_at(date, 3), pair_at(date, 6), &moment->days))
        return false;
    if (length == DATE_LENGTH)
        return true;
    if ((text[DATE_LENGTH] != ' ' && text[DATE_LENGTH] != 'T') ||
        !match_word(text + DATE_LENGTH + 1, "00:00:00", &clock) || pair_at(clock, 0) > 23 ||
        pair_at(clock, 3) > 59 || pair_at(clock, 6) > 59)
        return false;
    moment->micros =
        (pair_at(clock, 0) * 3600 + pair_at(clock, 3) * 60 + pair_at(clock, 6)) * MICROS_PER_SECOND;
    const char *at = text + WITH_CLOCK, *end = text + length;
    if (at < end && *at == '.') {
        size_t count = MIN((size_t)__builtin_ctzll(~(uint64_t)digits_mask(at + 1)), (size_t)(end - at - 1));
        if (count < 1 || count > 6)
            return false;
        moment->micros += (int64_t)(few_digits_value(at + 1, count) * POWERS_OF_TEN[6 - count]);
        at += 1 + count;
    }
    moment->has_zone = at < end;
    return at == end || (end - at == 3 && memcmp(at, "+00", 3) == 0) ||
           (end - at == 6 && memcmp(at, "+00:00", 6) == 0) || (end - at == 1 && *at == 'Z');
}

bool moment_parse(const char *text, size_t length, Moment *moment)
{
    *moment = (Moment){0};
    Cursor cursor = {text, text + length};
    if (!at_digit(&cursor))
        return parse_infinity(&cursor, moment);
    if (length > 2 && (text[1] == ':' || text[2] == ':'))
        return moment_parse_time(text, length, moment);

    bool before_christ = length > 3 && memcmp(cursor.end - 3, " BC", 3) == 0;
    cursor.end -= before_christ ? 3 : 0;
    int year;
    int month;
    int day;
    moment->has_date = take_number(&cursor, 4, 7, &year) && year > 0 && take(&cursor, '-') &&
                       take_number(&cursor, 2, 2, &month) && take(&cursor, '-') &&
                       take_number(&cursor, 2, 2, &day) &&
                       calendar_days(before_christ ? 1 - year : year, month, day, &moment->days);
    if (!moment->has_date || cursor.at == cursor.end)
        return moment->has_date;
    return (take(&cursor, ' ') || take(&cursor, 'T')) &&
           moment_parse_time(cursor.at, (size_t)(cursor.end - cursor.at), moment);
}

bool moment_to_timestamp(const Moment *moment, int64_t *timestamp)
{
    if (moment->infinite) {
        *timestamp = moment->infinite > 0 ? MOMENT_INFINITY : MOMENT_MINUS_INFINITY;
        return true;
    }
    return !__builtin_mul_overflow(moment->days, MICROS_PER_DAY, timestamp) &&
           !__builtin_add_overflow(*timestamp, moment->micros - moment->offset * MICROS_PER_SECOND,
                                   timestamp) &&
           *timestamp != MOMENT_INFINITY;
}

Moment moment_of_value(const Value *value)
{
    Moment moment = {.has_date = value->kind != VALUE_TIME,
                     .has_time = value->kind != VALUE_DATE,
                     .has_zone = value->kind == VALUE_TIMESTAMPTZ};
    if (value->integer == MOMENT_INFINITY || value->integer == MOMENT_MINUS_INFINITY) {
        moment.infinite = value->integer > 0 ? 1 : -1;
    } else if (value->kind == VALUE_DATE) {
        moment.days = value->integer;
    } else {
        moment.days = moment.has_date ? floor_divide(value->integer, MICROS_PER_DAY) : 0;
        moment.micros = value->integer - moment.days * MICROS_PER_DAY;
    }
    return moment;
}

static inline char *put_pair(char *to, int64_t number)
{
    to[0] = (char)('0' + number / 10);
    to[1] = (char)('0' + number % 10);
    return to + 2;
}

static inline char *put_part(char *to, char separator, int64_t number)
{
    *to = separator;
    return put_pair(to + 1, number);
}

static char *put_clock(char *to, int64_t micros)
{
    int64_t seconds = micros / MICROS_PER_SECOND;
    int64_t fraction = micros % MICROS_PER_SECOND;
    to = put_part(put_part(put_pair(to, seconds / 3600), ':', seconds / 60 % 60), ':', seconds % 60);
    if (!fraction)
        return to;
    to = put_pair(put_pair(put_part(to, '.', fraction / 10000), fraction / 100 % 100), fraction % 100);
    while (to[-1] == '0')
        to--;
    return to;
}

static char *put_offset(char *to, int offset)
{
    int seconds = ABS(offset);
    to = put_part(to, offset < 0 ? '-' : '+', seconds / 3600);
    if (seconds % 3600)
        to = put_part(to, ':', seconds / 60 % 60);
    return seconds % 60 ? put_part(to, ':', seconds % 60) : to;
}

char *moment_put(char *to, const Moment *moment)
{
    if (moment->infinite)
        return moment->infinite > 0 ? PUT_LITERAL(to, "infinity") : PUT_LITERAL(to, "-infinity");
    int64_t year = 1;
    if (moment->has_date) {
        int month;
        int day;
        calendar_date(moment->days, &year, &month, &day);
        int64_t shown = year > 0 ? year : 1 - year;
        to = shown > 9999 ? integer_put(to, shown) : put_pair(put_pair(to, shown / 100), shown % 100);
        to = put_part(put_part(to, '-', month), '-', day);
        if (moment->has_time)
            *to++ = ' ';
    }
    if (moment->has_time)
        to = put_clock(to, moment->micros);
    if (moment->has_zone)
        to = put_offset(to, moment->offset);
    return year > 0 ? to : PUT_LITERAL(to, " BC");
}
