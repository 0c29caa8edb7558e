#include "spoolfs/number.h"
#include "steps/spelling.h"

void number_spelling_init(NumberSpelling *spelling, const Options *options, bool decimal_in_doubt)
{
    *spelling = (NumberSpelling){options->decimal,
                                 options->thousands && *options->thousands ? options->thousands : NULL};
    if (!spelling->decimal && g_strcmp0(spelling->thousands, ".") == 0)
        spelling->decimal = ',';
    if (!spelling->decimal && (!decimal_in_doubt || g_strcmp0(spelling->thousands, ",") == 0))
        spelling->decimal = '.';
    spelling->plain = spelling->decimal == '.' && !spelling->thousands;
}

/* Whether the mark of a number such as 356,064 could as well stand between thousands. */
static bool could_be_grouped(const Decimal *decimal)
{
    return decimal->fraction_length == 3 && decimal->whole_length >= 1 && decimal->whole_length <= 3 &&
           decimal->whole[0] != '0' && !decimal->has_exponent;
}

/* Copies without the marks between groups, and with a point. The length is 0 if a mark is out of place. */
static size_t put_plain(const NumberSpelling *spelling, char *room, const Value *text)
{
    char *to = room;
    size_t mark = spelling->thousands ? strlen(spelling->thousands) : 0;
    const char *end = text->bytes + text->length;
    size_t digits = 0;
    bool grouped = false;
    const char *at = text->bytes;
    if (at < end && (*at == '-' || *at == '+'))
        *to++ = *at++;
    while (at < end) {
        if (g_ascii_isdigit(*at)) {
            *to++ = *at++;
            digits++;
        } else if (mark && (size_t)(end - at) > mark && memcmp(at, spelling->thousands, mark) == 0) {
            /* India groups by twos, above the last three. */
            if (digits < 1U + grouped || digits > 3)
                return 0;
            at += mark;
            digits = 0;
            grouped = true;
        } else {
            break;
        }
    }
    if ((grouped && digits != 3) || (at < end && *at == '.' && spelling->decimal == ','))
        return 0;
    if (at < end && *at == ',' && spelling->decimal != '.') {
        *to++ = '.';
        at++;
    }
    return (size_t)(put_bytes(to, at, (size_t)(end - at)) - room);
}

/* Whether some country's marks would make a number of it. `room` is as long as the text. */
static bool resembles_number(const Value *text, char *room)
{
    static const char *const MARKS[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
    if (!g_ascii_isdigit(text->bytes[text->length - 1]))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(MARKS); i++) {
        NumberSpelling other = {.decimal = (char)(i == 0 ? '.' : i == 1 ? ',' : 0), .thousands = MARKS[i]};
        Decimal decimal;
        if (decimal_parse(room, put_plain(&other, room, text), &decimal))
            return true;
    }
    return false;
}

static void note_doubt(NumberSpelling *spelling, uint64_t line)
{
    uint64_t first = spelling->doubtful_line;
    while ((!first || line < first) && !atomic_compare_exchange_weak(&spelling->doubtful_line, &first, line))
        continue;
}

bool number_read(NumberSpelling *spelling, Batch *batch, uint64_t line, Value *text, const char **problem)
{
    Value trimmed = *text;
    value_trim(&trimmed);
    *problem = NULL;
    if (!trimmed.length || *trimmed.bytes > '9')
        return false;
    char *plain = batch_allocate(batch, trimmed.length);
    size_t length = put_plain(spelling, plain, &trimmed);
    Decimal decimal;
    if (!decimal_parse(plain, length, &decimal)) {
        if (resembles_number(&trimmed, plain))
            *problem = "is not a plain number; say how it is written, with thousands= or decimal=";
        return false;
    }
    if (!spelling->decimal && decimal.has_point) {
        bool comma = memchr(trimmed.bytes, ',', trimmed.length);
        atomic_bool *shown = comma ? &spelling->has_decimal_comma : &spelling->has_decimal_point;
        if (comma && could_be_grouped(&decimal)) {
            *problem = "could have a decimal comma or a thousands mark; set decimal=, or thousands=,";
            return false;
        }
        if (could_be_grouped(&decimal))
            note_doubt(spelling, line);
        else if (!*shown)
            *shown = true;
    }
    *text = value_slice(VALUE_FIELD, plain, length);
    return true;
}

bool number_spelling_check(const NumberSpelling *spelling, GError **error)
{
    if (!spelling->doubtful_line || (spelling->has_decimal_point && !spelling->has_decimal_comma))
        return true;
    return fail(error, ERROR_DATA,
                "line %" G_GUINT64_FORMAT
                ": in a file with semicolons, the point of a number like 1.234 could be "
                "a decimal or a thousands mark; set decimal=. or thousands=.",
                (uint64_t)spelling->doubtful_line);
}

Value number_write(const NumberSpelling *spelling, Batch *batch, const char *text, size_t length)
{
    Decimal decimal;
    if (!decimal_parse(text, length, &decimal))
        return batch_store(batch, VALUE_FIELD, text, length);
    size_t mark = spelling->thousands ? strlen(spelling->thousands) : 0;
    char *start = batch_allocate(batch, length + length / 3 * mark);
    char *to = put_bytes(start, text, (size_t)(decimal.whole - text));
    for (size_t i = 0; i < decimal.whole_length; i++) {
        if (mark && i && (decimal.whole_length - i) % 3 == 0)
            to = put_bytes(to, spelling->thousands, mark);
        *to++ = decimal.whole[i];
    }
    if (decimal.has_point)
        *to++ = spelling->decimal;
    to = put_bytes(to, decimal.fraction, (size_t)(text + length - decimal.fraction));
    return value_slice(VALUE_FIELD, start, (size_t)(to - start));
}
