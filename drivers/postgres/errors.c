/* The server's errors, as errnos with one line that gives the cause and the remedy. */
#include "postgres.h"

enum { DETAIL_CHARACTERS = 300 };

typedef struct {
    const char *state; /* the start of an SQLSTATE; the first match counts */
    int code;
    const char *remedy; /* in place of the server's hint */
} Meaning;

static const Meaning MEANINGS[] = {
    {"55P03", EBUSY, "another transaction holds the table; try again when it ends, or raise lock_timeout"},
    {"40", EBUSY, "nothing was changed; try again"},
    {"55006", EBUSY},
    {"42501", EACCES},
    {"28", EACCES},
    {"25006", EROFS},
    {"42P01", ENOENT},
    {"3F000", ENOENT},
    {"42P06", EEXIST},
    {"42P07", EEXIST},
    {"42710", EEXIST},
    {"42701", ERROR_DATA, "give the column another name"},
    {"2BP01", ENOTEMPTY, "drop what depends on it first"},
    {"23503", ERROR_DATA, "load the rows that it refers to first, or copy the tables together in one job"},
    {"53100", ENOSPC, "free some space on the server"},
    {"53200", ENOMEM},
    {"08P01", ERROR_DATA},
    {"08", EIO},
    {"53", EIO},
    {"57", EIO},
    {"58", EIO},
    {"XX", EIO},
    {"", ERROR_DATA},
};

void pg_set_lost(Postgres *pg, GError **error)
{
    const char *said = PQerrorMessage(pg->conn);
    pg_abandon(pg);
    error_set(error, EIO, "lost the connection to the server (%.*s); check that it is running, and try again",
              (int)strcspn(said, "\n"), said);
}

const char *pg_refusal_field(const Postgres *pg, int field)
{
    const char *text = PQresultErrorField(pg->refusal, field);
    return text ? text : "";
}

static void append_detail(GString *message, const char *detail)
{
    g_autofree char *valid = g_utf8_make_valid(detail, -1);
    g_autofree char *start = g_utf8_substring(valid, 0, MIN(g_utf8_strlen(valid, -1), DETAIL_CHARACTERS));
    if (*start)
        g_string_append_printf(message, ": %s", g_strdelimit(start, "\n", ' '));
    if (strlen(start) < strlen(valid))
        g_string_append(message, "...");
    else if (g_str_has_suffix(start, "."))
        g_string_truncate(message, message->len - 1);
}

void pg_advise_on_missing_object(const Postgres *pg, GError **error)
{
    const char *state = pg_refusal_field(pg, PG_DIAG_SQLSTATE);
    if (g_str_equal(state, "42883") || g_str_equal(state, "42704"))
        error_append(
            error,
            "; functions and extensions are not copied, so create what the table needs in the target first");
}

static const char *find_remedy(const Postgres *pg, const Meaning *meaning)
{
    /* The name of the routine, unlike the message, is the same in every language. */
    if (g_str_equal(pg_refusal_field(pg, PG_DIAG_SOURCE_FUNCTION), "check_enable_rls"))
        return "use a role that bypasses it, or set strict=no to work with only the rows that it shows";
    return meaning->remedy ? meaning->remedy : pg_refusal_field(pg, PG_DIAG_MESSAGE_HINT);
}

void pg_set_refused(Postgres *pg, PGresult *result, GError **error)
{
    PQclear(pg->refusal);
    pg->refusal = result;
    const char *state = pg_refusal_field(pg, PG_DIAG_SQLSTATE);
    if (!*state) {
        pg_set_lost(pg, error);
        return;
    }
    if (!g_str_equal(pg_refusal_field(pg, PG_DIAG_SEVERITY_NONLOCALIZED), "ERROR"))
        pg->broken = true;
    const Meaning *meaning = MEANINGS;
    while (!g_str_has_prefix(state, meaning->state))
        meaning++;

    g_autoptr(GString) message = g_string_new(NULL);
    const char *column = pg_refusal_field(pg, PG_DIAG_COLUMN_NAME);
    if (*column)
        g_string_append_printf(message, "column \"%s\": ", column);
    g_string_append(message, pg_refusal_field(pg, PG_DIAG_MESSAGE_PRIMARY));
    append_detail(message, pg_refusal_field(pg, PG_DIAG_MESSAGE_DETAIL));
    const char *remedy = find_remedy(pg, meaning);
    error_set(error, meaning->code, "%s%s%s", message->str, *remedy ? "; " : "", remedy);
}

/* Reads `a, "b")=(`, and returns what follows. NULL for a key of expressions. */
static const char *parse_key_columns(const char *at, GStrvBuilder *columns)
{
    for (;; at++) {
        Token name = sql_token(at, 0);
        if (name.kind != TOKEN_WORD && name.kind != TOKEN_NAME)
            return NULL;
        g_autofree char *text = token_text(name);
        g_strv_builder_add(columns, text);
        at = token_end(name);
        if (*at != ',')
            return g_str_has_prefix(at, ")=(") ? at + 3 : NULL;
    }
}

void pg_blame_key(const Postgres *pg, Blame *blame)
{
    static const char *const ENDINGS[] = {") is duplicated", ") already exists", ") is not present in table",
                                          ") conflicts with"};
    const char *detail = pg_refusal_field(pg, PG_DIAG_MESSAGE_DETAIL);
    if (!blame || blame->row || blame->columns || !g_str_has_prefix(detail, "Key ("))
        return;
    g_autoptr(GStrvBuilder) columns = g_strv_builder_new();
    const char *values = parse_key_columns(detail + strlen("Key ("), columns);
    for (size_t i = 0; values && i < G_N_ELEMENTS(ENDINGS); i++) {
        const char *end = g_strrstr(values, ENDINGS[i]);
        if (end) {
            *blame =
                (Blame){0, g_strv_builder_end(columns), g_strndup(values, (size_t)(end - values)), i == 0};
            return;
        }
    }
}
