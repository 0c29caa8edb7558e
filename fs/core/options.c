#include <math.h>
#include <string.h>

#include "core/option_keys.h"

typedef struct {
    const char *suffix;
    double factor;
} Unit;

static bool names_key(const char *name, const OptionKey *key)
{
    if (key->type != OPTION_PARAMETER)
        return strcmp(key->name, name) == 0;
    size_t prefix = strcspn(key->name, ".") + 1;
    bool is_check = g_str_has_prefix(key->name, CHECK_PREFIX);
    return strncmp(name, key->name, prefix) == 0 &&
           g_regex_match_simple(is_check ? "^[\\w-]+\\z" : "^[A-Za-z_]\\w*\\z", name + prefix, 0, 0);
}

static const OptionKey *find_key(const char *name)
{
    for (const OptionKey *key = OPTION_KEYS; key->name; key++)
        if (names_key(name, key))
            return key;
    return NULL;
}

const char *mode_name(LoadMode mode)
{
    static const char *const NAMES[] = {"replace", "truncate", "append", "upsert",
                                        "sync",    "history",  "changes"};
    return NAMES[mode];
}

static int find_choice(const char *choices, const char *value)
{
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], value) == 0)
            return i;
    return -1;
}

static bool parse_amount(const char *text, const Unit *units, int64_t *amount)
{
    char *end;
    double number = g_ascii_strtod(text, &end);
    for (; g_ascii_isdigit(*text) && units->suffix; units++)
        if (g_ascii_strcasecmp(end, units->suffix) == 0 && number * units->factor < 0x1p62) {
            *amount = (int64_t)ceil(number * units->factor);
            return true;
        }
    return false;
}

bool size_parse(const char *text, int64_t *bytes, GError **error)
{
    static const Unit UNITS[] = {
        {"", 1},         {"B", 1},       {"K", 0x1p10},   {"KB", 0x1p10},  {"KiB", 0x1p10},
        {"M", 0x1p20},   {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30},   {"GB", 0x1p30},
        {"GiB", 0x1p30}, {"T", 0x1p40},  {"TB", 0x1p40},  {"TiB", 0x1p40}, {0}};
    return (parse_amount(text, UNITS, bytes) && *bytes > 0) ||
           fail(error, ERROR_DATA, "\"%s\" is not a size; write one like 500K, 64M or 10G", text);
}

static bool parse_duration(const char *text, int64_t *milliseconds)
{
    static const Unit UNITS[] = {{"", 1e3},    {"ms", 1},   {"s", 1e3},   {"m", 6e4},
                                 {"min", 6e4}, {"h", 36e5}, {"d", 864e5}, {0}};
    return parse_amount(text, UNITS, milliseconds);
}

static bool parse_count(const char *text, int64_t least, int64_t *count)
{
    return g_ascii_string_to_signed(text, 10, least, INT64_MAX, count, NULL);
}

static bool parse_bound(const char *text, Bound *bound)
{
    char *end;
    Bound parsed = {g_ascii_strtod(text, &end), false};
    parsed.percent = strcmp(end, "%") == 0;
    if (!g_ascii_isdigit(*text) || (*end && !parsed.percent))
        return false;
    *bound = parsed;
    return true;
}

static bool parse_character(const OptionKey *key, const char *text, char *character)
{
    if (strchr(key->values, '|') && find_choice(key->values, text) < 0)
        return false;
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        text = "\t";
    if (strlen(text) != 1 || strchr("\"\r\n", *text) || (guchar)*text > 127)
        return false;
    *character = *text;
    return true;
}

static bool set_text(char **field, const char *text)
{
    g_free(*field);
    *field = g_strdup(text);
    return true;
}

static bool parse_encoding(const char *text, char **field)
{
    if (g_ascii_strcasecmp(text, "UTF-8") == 0 || g_ascii_strcasecmp(text, "UTF8") == 0)
        return set_text(field, NULL);
    /* A suffix such as //IGNORE would drop characters in silence. */
    if (!*text || strchr(text, '/'))
        return false;
    GIConv converter = g_iconv_open("UTF-8", text);
    if ((gintptr)converter == -1)
        return false;
    g_iconv_close(converter);
    return set_text(field, text);
}

static bool parse_list(const char *text, char ***field)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    if (!*items || g_strv_contains((const char *const *)items, ""))
        return false;
    g_strfreev(*field);
    *field = g_steal_pointer(&items);
    return true;
}

/* strptime would let the later of two directives win, and apply %p to nothing. */
static const char *find_contradiction(const char *pattern)
{
    static const char *const SETTERS[] = {"YyFDs", "mbBhFDs", "deFDs", "HkIlTRrs", "MTRrs", "STrs"};
    bool seen[G_N_ELEMENTS(SETTERS)] = {false}, has_half_day = false, has_twelve_hours = false;
    for (const char *at = pattern; (at = strchr(at, '%')); at++) {
        at += 1 + strspn(at + 1, "-_0^EO");
        if (!*at)
            break;
        for (size_t i = 0; i < G_N_ELEMENTS(SETTERS); i++) {
            if (seen[i] && strchr(SETTERS[i], *at))
                return "it gives one part twice; %m is the month, and %M the minute";
            seen[i] |= strchr(SETTERS[i], *at) != NULL;
        }
        has_half_day |= *at == 'p' || *at == 'P';
        has_twelve_hours |= *at == 'I' || *at == 'l';
    }
    return has_half_day == has_twelve_hours ? NULL : "write the hour as %H alone, or as %I with %p";
}

static bool parse_value(const OptionKey *key, const char *text, void *field)
{
    int choice = find_choice(key->values, text);
    switch (key->type) {
    case OPTION_FLAG:
        if (choice >= 0)
            *(bool *)field = choice == 0;
        return choice >= 0;
    case OPTION_CHOICE:
        if (choice >= 0)
            *(unsigned *)field = (unsigned)choice;
        return choice >= 0;
    case OPTION_COUNT:
        return parse_count(text, 0, field);
    case OPTION_POSITIVE:
        if (strcmp(text, "auto") != 0)
            return parse_count(text, 1, field);
        *(int64_t *)field = NO_COUNT;
        return true;
    case OPTION_DURATION:
        return parse_duration(text, field);
    case OPTION_SIZE:
        return size_parse(text, field, NULL);
    case OPTION_PARAMETER:
        return true;
    case OPTION_REPEATED:
        return *text;
    case OPTION_BOUND:
        return parse_bound(text, field);
    case OPTION_CHARACTER:
        return parse_character(key, text, field);
    case OPTION_TEXT:
        return set_text(field, text);
    case OPTION_WORD:
        return choice >= 0 && set_text(field, text);
    case OPTION_ENCODING:
        return parse_encoding(text, field);
    case OPTION_PATTERN:
        return strchr(text, '%') && set_text(field, text);
    case OPTION_LIST:
        return parse_list(text, field);
    }
    return false;
}

static void *field_of(Options *options, const OptionKey *key)
{
    return (char *)options + key->offset;
}

Options *options_new(void)
{
    Options *options = g_new0(Options, 1);
    options->given = g_ptr_array_new_with_free_func(g_free);
    options->max_delete.amount = -1;
    for (const OptionKey *key = OPTION_KEYS; key->name; key++)
        if (key->fallback)
            parse_value(key, key->fallback, field_of(options, key));
        else if (key->type == OPTION_COUNT || key->type == OPTION_POSITIVE || key->type == OPTION_SIZE)
            *(int64_t *)field_of(options, key) = NO_COUNT;
    return options;
}

void options_free(Options *options)
{
    if (!options)
        return;
    for (const OptionKey *key = OPTION_KEYS; key->name; key++)
        if (key->type == OPTION_LIST)
            g_strfreev(*(char ***)field_of(options, key));
        else if (key->type >= OPTION_TEXT)
            g_free(*(char **)field_of(options, key));
    g_ptr_array_unref(options->given);
    g_free(options->batch);
    g_free(options);
}

void options_overlay(Options *options, const Options *top)
{
    for (guint i = 0; i < top->given->len; i++)
        options_set_pair(options, top->given->pdata[i], SCOPE_JOB, NULL);
}

Options *options_copy(const Options *options)
{
    Options *copy = options_new();
    options_overlay(copy, options);
    return copy;
}

static bool refuse_key(const OptionKey *known, const char *name, OptionScope scope, GError **error)
{
    if (known && (known->flags & OPTION_PARTIAL))
        return fail(error, ERROR_DATA,
                    "\"%s\" cannot be a default, because saving back such a file would replace the whole "
                    "table; use an option directory, as in @%s=.../",
                    name, name);
    if (known)
        return fail(error, ERROR_DATA, "\"%s\" is for jobs %s", name,
                    known->flags & SCOPE_PATH ? "and paths" : "only");
    g_autoptr(GString) names = g_string_new(NULL);
    for (const OptionKey *key = OPTION_KEYS; key->name; key++)
        if (key->flags & scope)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", key->name);
    return fail(error, ERROR_DATA, "unknown option \"%s\"; the options are %s", name, names->str);
}

bool options_set(Options *options, const char *name, const char *value, OptionScope scope, GError **error)
{
    const OptionKey *key = find_key(name);
    if (!key || !(key->flags & scope))
        return refuse_key(key, name, scope, error);
    if (scope != SCOPE_JOB && strcmp(name, "mode") == 0 && strcmp(value, mode_name(MODE_CHANGES)) == 0)
        return fail(error, ERROR_DATA,
                    "mode=changes is for a job that reads a journal; make it a key of that job");
    if (key->type == OPTION_PATTERN && find_contradiction(value))
        return fail(error, ERROR_DATA, "bad value \"%s\" for %s; %s", value, name, find_contradiction(value));
    if (!g_utf8_validate(value, -1, NULL) || !parse_value(key, value, field_of(options, key)))
        return fail(error, ERROR_DATA, "bad value \"%s\" for %s; write %s=%s (%s)", value, name, name,
                    key->values, key->meaning);
    g_ptr_array_add(options->given, g_strconcat(name, "=", value, NULL));
    return true;
}

bool options_set_pair(Options *options, const char *pair, OptionScope scope, GError **error)
{
    const char *equals = strchr(pair, '=');
    if (!equals)
        return fail(error, ERROR_DATA, "\"%s\" is not of the form KEY=VALUE", pair);
    g_autofree char *name = g_strndup(pair, (size_t)(equals - pair));
    return options_set(options, name, equals + 1, scope, error);
}

const char *options_given(const Options *options, const char *key)
{
    size_t length = strlen(key);
    for (guint i = options->given->len; i-- > 0;) {
        const char *pair = options->given->pdata[i];
        if (strncmp(pair, key, length) == 0 && pair[length] == '=')
            return pair + length + 1;
    }
    return NULL;
}

char *options_key_at(const Options *options, guint position)
{
    const char *pair = options->given->pdata[position];
    return g_strndup(pair, strcspn(pair, "="));
}

bool options_in_force(const Options *options, guint position)
{
    g_autofree char *key = options_key_at(options, position);
    return find_key(key)->type == OPTION_REPEATED ||
           options_given(options, key) == (const char *)options->given->pdata[position] + strlen(key) + 1;
}

char **options_list_values(const Options *options, const char *key)
{
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    size_t length = strlen(key);
    for (guint i = 0; i < options->given->len; i++) {
        const char *pair = options->given->pdata[i];
        if (strncmp(pair, key, length) == 0 && pair[length] == '=' && options_in_force(options, i))
            g_strv_builder_add(values, pair + length + 1);
    }
    return g_strv_builder_end(values);
}

size_t order_term_parse(const char *term, bool *descending)
{
    const char *colon = strrchr(term, ':');
    *descending = colon && g_ascii_strcasecmp(colon, ":desc") == 0;
    return *descending || (colon && g_ascii_strcasecmp(colon, ":asc") == 0) ? (size_t)(colon - term)
                                                                            : strlen(term);
}

bool options_select_rows(const Options *options)
{
    return options->where || options_given(options, "find") || options->offset || options->limit != NO_COUNT;
}

bool option_is_spelling(const char *key)
{
    return find_key(key)->flags & OPTION_SPELLING;
}

const char *options_parameter(const Options *options, const char *name, GError **error)
{
    g_autofree char *key = g_strconcat(PARAMETER_PREFIX, name, NULL);
    const char *value = options ? options_given(options, key) : NULL;
    return value ? value
                 : fail_null(error, ERROR_DATA,
                             "the SQL has the parameter :%s; run it in a job with %s=VALUE", name, key);
}

bool options_check_whole(const Options *options, GError **error)
{
    const char *partial = options_partial_key(options);
    return !partial || fail(error, EACCES,
                            "a file under %s= is read-only, because saving it would replace the whole table; "
                            "write to the table's own path",
                            partial);
}

char **options_list_checks(const Options *options)
{
    g_autoptr(GStrvBuilder) keys = g_strv_builder_new();
    for (guint i = 0; i < options->given->len; i++) {
        g_autofree char *key = options_key_at(options, i);
        if (g_str_has_prefix(key, CHECK_PREFIX) && options_in_force(options, i))
            g_strv_builder_add(keys, key);
    }
    return g_strv_builder_end(keys);
}

static const char *find_given_effect(const Options *options, OptionEffect effect)
{
    for (const OptionKey *key = OPTION_KEYS; key->name; key++) {
        const char *value = key->flags & effect ? options_given(options, key->name) : NULL;
        if (value && g_strcmp0(value, key->fallback) != 0)
            return key->name;
    }
    return NULL;
}

const char *options_partial_key(const Options *options)
{
    return find_given_effect(options, OPTION_PARTIAL);
}

bool options_change_spelling(const Options *options)
{
    return find_given_effect(options, OPTION_SPELLING) != NULL;
}

char *options_list_spelling(const Options *options)
{
    GString *pairs = g_string_new(NULL);
    for (const OptionKey *key = OPTION_KEYS; key->name; key++)
        if (key->flags & OPTION_SPELLING && options_given(options, key->name))
            g_string_append_printf(pairs, "%s%s=%s", pairs->len ? " " : "", key->name,
                                   options_given(options, key->name));
    return g_string_free(pairs, false);
}
