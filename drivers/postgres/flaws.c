/* Which of the server's objections to the start of a query would stand, however it went on. */
#include "postgres.h"

/* The token that the refusal points at. Its place is counted in characters, from 1. */
static Token find_blamed(const Postgres *pg, const char *sql)
{
    int64_t place = g_ascii_strtoll(pg_refusal_field(pg, PG_DIAG_STATEMENT_POSITION), NULL, 10);
    bool is_inside = place > 0 && place <= g_utf8_strlen(sql, -1);
    return sql_token(is_inside ? g_utf8_offset_to_pointer(sql, place - 1) : "", SQL_RICH_STRINGS);
}

static Token after(Token token)
{
    return sql_token(token_end(token), SQL_RICH_STRINGS);
}

static bool names_function_or_schema(Postgres *pg, Token name)
{
    g_autofree char *text = token_text(name);
    bool found;
    /* The refusal has ended the transaction. */
    return !pg_reset(&pg->base) ||
           !pg_ask_flag(pg, &found, NULL,
                        "SELECT EXISTS (SELECT FROM pg_proc WHERE proname IN (%Q, lower(%Q)))"
                        " OR EXISTS (SELECT FROM pg_namespace WHERE nspname IN (%Q, lower(%Q)))",
                        text, text, text, text) ||
           found;
}

/* The name of the routine, unlike the message, is the same in every language. */
static Flaw classify(Postgres *pg, const char *sql)
{
    const char *routine = pg_refusal_field(pg, PG_DIAG_SOURCE_FUNCTION);
    Token blamed = find_blamed(pg, sql), name = blamed;
    if (blamed.kind == TOKEN_END)
        return FLAW_NONE;
    while (token_is(after(name), "."))
        name = after(after(name));
    if (g_str_equal(routine, "scanner_yyerror"))
        return FLAW_SYNTAX;
    if (g_str_equal(routine, "errorMissingColumn"))
        return name.start == blamed.start ? FLAW_COLUMN : FLAW_NONE;
    bool lacks_table = g_str_equal(routine, "parserOpenTable");
    if (!lacks_table && !(g_str_equal(routine, "ParseFuncOrColumn") &&
                          g_str_equal(pg_refusal_field(pg, PG_DIAG_SQLSTATE), "42883")))
        return FLAW_NONE;
    /* A last name may yet get its arguments, and a last call its WITHIN GROUP. */
    bool may_go_on = lacks_table ? after(name).kind == TOKEN_END : g_str_has_suffix(sql, ")");
    return may_go_on && names_function_or_schema(pg, name) ? FLAW_NONE : FLAW_NAME;
}

Flaw pg_find_flaw(Connection *db, const char *start, GError **error)
{
    Postgres *pg = pg_of(db);
    if (!pg_check_is_query(start, error))
        return FLAW_NO_QUERY;
    g_autofree char *numbered = pg_number_parameters(pg, start, NULL, NULL);
    if (!numbered)
        return FLAW_NONE;
    if (!pg_prepare(pg, start, error))
        return pg->refusal ? classify(pg, numbered) : FLAW_NONE;
    return pg_prepare_nested(pg, start, error) || !pg->refusal || error_code(*error) != ERROR_DATA
               ? FLAW_NONE
               : FLAW_NO_QUERY;
}
