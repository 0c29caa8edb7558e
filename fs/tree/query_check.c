#include "tree/query_check.h"

#include "spoolfs/checker.h"

static bool begin(Source *source, Cancel *cancel, Lease *lease, GError **error)
{
    return source_borrow(source, BORROW_BULK, cancel, NULL, lease, error) &&
           source->driver->begin_read(&lease->db, &(size_t){1}, NULL, 0, source->options, error);
}

bool query_check(Source *source, const char *query, Cancel *cancel, GError **error)
{
    g_auto(Lease) lease = {0};
    g_autoptr(Shape) shape =
        begin(source, cancel, &lease, error) ? source->driver->describe_query(lease.db, query, error) : NULL;
    return shape != NULL;
}

/* The tokens of a text that more text cannot change. */
typedef struct {
    Token last, before_last;
    bool has_semicolon;
    bool has_from;  /* its last SELECT has, outside parentheses */
    bool ends_line; /* and nothing is left over */
} Start;

static Start read_start(const char *text, SqlSyntax syntax)
{
    Start start = {.last = {TOKEN_END, text, 0}, .before_last = {TOKEN_END, text, 0}};
    /* A write may end anywhere, even between the 1e and the +5 of a number. */
    const char *settled = text + strlen(text);
    while (settled > text && !g_ascii_isspace(settled[-1]) && settled[-1] != ';')
        settled--;
    int depth = 0;
    Token token = sql_token(text, syntax);
    for (; token.kind != TOKEN_END && token.kind != TOKEN_UNCLOSED && token_end(token) <= settled;
         token = sql_token(token_end(token), syntax)) {
        depth += token_is(token, "(") - token_is(token, ")");
        start.has_semicolon |= token_is(token, ";");
        if (!depth && (token_is(token, "SELECT") || token_is(token, "FROM")))
            start.has_from = token_is(token, "FROM") && (start.has_from || !token_is(start.last, "DISTINCT"));
        start.before_last = start.last;
        start.last = token;
    }
    start.ends_line = token.kind == TOKEN_END && g_str_has_suffix(text, "\n");
    return start;
}

/* Parsers tell what these words are by those that follow, so they stumble on one near the end. */
static bool needs_lookahead(Token token)
{
    static const char *const WORDS[] = {"NOT",    "NULLS", "WITH", "WITHOUT", "FORMAT", "WINDOW",
                                        "FILTER", "OVER",  "FOR",  "VALUES",  "LEFT",   "RIGHT"};
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++)
        if (token_is(token, WORDS[i]))
            return true;
    return false;
}

static bool is_final(Flaw flaw, const Start *start, const char *text)
{
    switch (flaw) {
    case FLAW_NO_QUERY:
        return true;
    case FLAW_SYNTAX:
        return !needs_lookahead(start->last) && !needs_lookahead(start->before_last);
    case FLAW_NAME:
        return start->ends_line;
    case FLAW_COLUMN:
        return start->ends_line && start->has_from && !strchr(text, '\n')[1];
    default:
        return false;
    }
}

static bool check_finished(Source *source, const char *query, Cancel *cancel, GError **error)
{
    g_auto(Lease) lease = {0};
    g_autoptr(GError) fault = NULL;
    g_autoptr(Shape) shape =
        begin(source, cancel, &lease, NULL) ? source->driver->describe_query(lease.db, query, &fault) : NULL;
    int code = error_code(fault);
    return shape || !fault || (code != ERROR_DATA && code != ENOENT && code != EACCES) ||
           fail(error, ERROR_DATA, "%s", fault->message);
}

bool query_check_start(Source *source, const char *text, Cancel *cancel, GError **error)
{
    const Checker *checker = source->driver->checker;
    Start start = read_start(text, checker ? checker->syntax : SQL_BRACKET_NAMES | SQL_RICH_STRINGS);
    g_autofree char *settled = g_strndup(text, (size_t)(token_end(start.last) - text));
    if (start.has_semicolon)
        return check_finished(source, settled, cancel, error);
    g_auto(Lease) lease = {0};
    g_autoptr(GError) fault = NULL;
    if (!checker || !*settled || !begin(source, cancel, &lease, NULL))
        return true;
    Flaw flaw = checker->find_flaw(lease.db, settled, &fault);
    return !is_final(flaw, &start, text) ||
           fail(error, ERROR_DATA, "%s%s", fault->message,
                flaw == FLAW_COLUMN ? "; if more lines were to follow, write the query in one piece, as cat "
                                      "and cp do"
                                    : "");
}
