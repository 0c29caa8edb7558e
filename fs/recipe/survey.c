#include "recipe/survey.h"

#include "spoolfs/number.h"
#include "steps/spelling.h"

enum { MOST_PARTS = 12, MOST_WORDS_OF_A_FIELD = 4, LONGEST_UNIT = 12 };

#define NUMBER "-?\\d+(?:\\.\\d+)?"

GPtrArray *sample_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

void finding_clear(Finding *finding)
{
    g_free(finding->pattern);
    g_free(finding->unit);
}

void division_clear(Division *division)
{
    g_clear_pointer(&division->parts, g_ptr_array_unref);
}

/* Only what a cast would take without a pattern. */
static bool read_moment(const char *text, Moment *moment)
{
    g_autofree char *roomy = memcpy(g_malloc0(strlen(text) + BUFFER_SLACK), text, strlen(text));
    return moment_parse(roomy, strlen(text), moment) ||
           time_read_loosely(roomy, strlen(text), moment) == TIME_CERTAIN;
}

static bool is_date(const char *text)
{
    Moment moment;
    return read_moment(text, &moment) && moment.has_date && !moment.has_time && !moment.infinite;
}

static bool is_time(const char *text)
{
    Moment moment;
    return read_moment(text, &moment) && !moment.has_date && moment.has_time && !moment.has_zone;
}

static bool is_timestamp(const char *text)
{
    Moment moment;
    return read_moment(text, &moment) && moment.has_date && moment.has_time && !moment.has_zone;
}

static bool is_zoned_timestamp(const char *text)
{
    Moment moment;
    return read_moment(text, &moment) && moment.has_date && moment.has_zone;
}

typedef struct {
    const char *meaning, *name, *type;
    const char *pattern;
    bool (*test)(const char *text);
} Kind;

/* Digits with a leading zero are a code, and no number. */
static const Kind KINDS[] = {
    {"a year", "year", "integer", "^(1[5-9]|2[01])\\d\\d$"},
    {"an integer", "number", "integer", "^-?(0|[1-9]\\d{0,17})$"},
    {"a decimal", "amount", "numeric", "^-?(0|[1-9]\\d{0,17})(\\.\\d+)?$"},
    {"a date", "date", "date", NULL, is_date},
    {"a time", "time", "time", NULL, is_time},
    {"a date and time", "time", "timestamp", NULL, is_timestamp},
    {"a date and time", "time", "timestamptz", NULL, is_zoned_timestamp},
    {"a date, whose order a cast needs a pattern for", "date", NULL,
     "^\\d\\d?([./-])\\d\\d?\\1\\d\\d(\\d\\d)?$"},
    {"a number with commas, which needs replace before a cast", "amount", NULL,
     "^\\p{Sc}?-?(\\d+,\\d\\d?|\\d{1,3}(,\\d{3})+(\\.\\d+)?)( ?\\pL+)?$"},
    {"an e-mail address", "email", NULL, "^[^\\s@,;|<>]+@[\\w.-]+\\.\\pL{2,}$"},
    {"a URL", "url", NULL, "^(https?|ftp)://[^\\s,;|]+$"},
};

static double share_of_kind(const GPtrArray *sample, const Kind *kind)
{
    g_autoptr(GRegex) regex = kind->pattern ? g_regex_new(kind->pattern, 0, 0, NULL) : NULL;
    guint count = 0;
    for (guint i = 0; i < sample->len; i++)
        count += kind->pattern ? g_regex_match(regex, sample->pdata[i], 0, NULL) != 0
                               : kind->test(sample->pdata[i]);
    return (double)count / sample->len;
}

/* Gives how often the commonest of them occurs. */
static guint find_commonest(const GPtrArray *texts, const char **commonest)
{
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    guint most = 0;
    for (guint i = 0; i < texts->len; i++) {
        guint *count = g_hash_table_lookup(counts, texts->pdata[i]);
        if (!count)
            g_hash_table_insert(counts, texts->pdata[i], count = g_new0(guint, 1));
        *commonest = ++*count > most ? texts->pdata[i] : *commonest;
        most = MAX(most, *count);
    }
    return most;
}

/* As in "54 m2", "$12.50" or "built 1990". Letters that run into digits are a code. */
static Finding find_number_with_unit(const GPtrArray *sample)
{
    g_autoptr(GRegex) regex =
        g_regex_new("^([\\pL.]+:? |\\p{Sc} ?|)(" NUMBER ") ?([\\pL%°\\p{Sc}][\\pL\\pN/]*\\.?|)$", 0, 0, NULL);
    g_autoptr(GPtrArray) frames = sample_new();
    bool has_fractions = false;
    for (guint i = 0; i < sample->len; i++) {
        g_auto(GStrv) pieces = g_regex_split(regex, sample->pdata[i], 0);
        if (g_strv_length(pieces) < 4 || (!*pieces[1] && !*pieces[3]) ||
            strlen(pieces[1]) + strlen(pieces[3]) > LONGEST_UNIT)
            continue;
        g_ptr_array_add(frames, g_strjoin("\n", pieces[1], pieces[3], NULL));
        has_fractions |= strchr(pieces[2], '.') || strlen(pieces[2]) > 18;
    }
    const char *frame = "";
    double share = (double)find_commonest(frames, &frame) / sample->len;
    if (share < ENOUGH)
        return (Finding){0};
    g_auto(GStrv) sides = g_strsplit(frame, "\n", 2);
    g_autofree char *label = g_regex_escape_string(sides[0], -1);
    g_autofree char *unit = g_regex_escape_string(sides[1], -1);
    return (Finding){*sides[1] || !g_unichar_isalpha(g_utf8_get_char(sides[0])) ? "a number with a unit"
                                                                                : "a number with a label",
                     "text",
                     has_fractions ? "numeric" : "integer",
                     share,
                     g_strconcat("^", label, "(" NUMBER ")", *unit ? " ?" : "", unit, "$", NULL),
                     g_strdup(*sides[1] ? sides[1] : sides[0])};
}

Finding survey_values(const GPtrArray *sample)
{
    Finding best = {0};
    bool has_codes = sample->len && share_of_kind(sample, &(Kind){.pattern = "^0\\d+$"}) > 0;
    for (const Kind *kind = KINDS; sample->len && kind < KINDS + G_N_ELEMENTS(KINDS); kind++) {
        double share = share_of_kind(sample, kind);
        if (share >= ENOUGH && share > best.share && !(has_codes && kind->type && kind->pattern))
            best =
                (Finding){kind->meaning, kind->name, kind->type, share, .may_vary = kind->type && share < 1};
    }
    return best.meaning || !sample->len ? best : find_number_with_unit(sample);
}

static size_t count_occurrences(const char *text, const char *separator)
{
    size_t count = 0;
    for (; (text = strstr(text, separator)); text += strlen(separator))
        count++;
    return count;
}

static Division divide(const GPtrArray *sample, const char *separator)
{
    guint rows[MOST_PARTS + 1] = {0};
    size_t usual = 2;
    for (guint i = 0; i < sample->len; i++) {
        size_t count = count_occurrences(sample->pdata[i], separator) + 1;
        if (count <= MOST_PARTS && count > 1 && ++rows[count] > rows[usual])
            usual = count;
    }
    if (rows[usual] < ENOUGH * sample->len)
        return (Division){0};
    Division division = {separator, (double)rows[usual] / sample->len,
                         g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
    for (size_t p = 0; p < usual; p++)
        g_ptr_array_add(division.parts, sample_new());
    for (guint i = 0; i < sample->len; i++) {
        g_auto(GStrv) parts = g_strsplit(sample->pdata[i], separator, -1);
        for (size_t p = 0; g_strv_length(parts) == usual && p < usual; p++) {
            size_t length = strlen(parts[p]);
            division.is_padded |= strlen(g_strstrip(parts[p])) < length;
            if (*parts[p])
                g_ptr_array_add(division.parts->pdata[p], g_strdup(parts[p]));
        }
    }
    return division;
}

static bool reads_as_prose(const GPtrArray *part)
{
    size_t words = 0, sentences = 0;
    for (guint i = 0; i < part->len; i++) {
        const char *text = part->pdata[i];
        size_t count = count_occurrences(text, " ") + 1;
        words += count;
        sentences += strchr(".!?", text[strlen(text) - 1]) && (count > 1 || strlen(text) > 4);
    }
    return words > (size_t)MOST_WORDS_OF_A_FIELD * part->len || 2 * sentences > part->len;
}

/* How many parts are of a known kind; or -1 if it is no list of fields. */
static int judge(const Division *division)
{
    int known = 0;
    bool has_prose = false;
    for (guint p = 0; p < division->parts->len; p++) {
        g_auto(Finding) finding = survey_values(division->parts->pdata[p]);
        known += finding.meaning != NULL;
        has_prose |= !finding.meaning && reads_as_prose(division->parts->pdata[p]);
    }
    /* Names, codes and sentences have these in them too. */
    bool is_weak = strlen(division->separator) == 1 && strchr(" -_:", *division->separator);
    if (is_weak ? has_prose || division->share < 1 || 2 * known < (int)division->parts->len
                : has_prose && !known && !strpbrk(division->separator, "|\t"))
        return -1;
    return known;
}

Division survey_parts(const GPtrArray *sample)
{
    static const char *const SEPARATORS[] = {"|", "\t", ";", ",", " - ", "/", ":", "_", "-", " "};
    Division best = {0};
    int most = -1;
    for (size_t i = 0; i < G_N_ELEMENTS(SEPARATORS) && most < 1; i++) {
        g_auto(Division) division = divide(sample, SEPARATORS[i]);
        int known = division.separator ? judge(&division) : -1;
        if (known <= most)
            continue;
        most = known;
        division_clear(&best);
        best = division;
        best.parts = g_ptr_array_ref(division.parts);
    }
    return best;
}
