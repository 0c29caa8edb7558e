#include "spoolfs/sql.h"
#include "suites.h"

static char *tokens_of(const char *text, SqlSyntax syntax)
{
    GString *tokens = g_string_new(NULL);
    for (Token token = sql_token(text, syntax); token.kind != TOKEN_END;
         token = sql_token(token_end(token), syntax))
        g_string_append_printf(tokens, "<%.*s>", (int)token.length, token.start);
    return g_string_free(tokens, false);
}

static char *respelled_type(const char *name)
{
    Type type = type_parse(name);
    return type.kind == TYPE_OTHER ? NULL : type_spell(&type);
}

static void each_syntax_ends_tokens_where_its_database_does(void)
{
    assert_makes(tokens_of("a::b<=1.5e-3--x\n'it''s'", 0), "<a><::><b><<=><1.5e-3><'it''s'>");
    assert_makes(tokens_of("[a b]`c`", SQL_BRACKET_NAMES), "<[a b]><`c`>");
    assert_makes(tokens_of("[a b]", SQL_RICH_STRINGS), "<[><a><b><]>");
    assert_makes(tokens_of("E'\\'' x $t$ $$; $t$ $1", SQL_RICH_STRINGS), "<E'\\''><x><$t$ $$; $t$><$><1>");
    assert_makes(tokens_of("/* /* */ a */ b", SQL_RICH_STRINGS), "<b>");
    assert_makes(tokens_of("/* /* */ a", SQL_BRACKET_NAMES), "<a>");
    assert_makes(tokens_of("-- a\rb", SQL_RICH_STRINGS), "<b>");
    assert_makes(tokens_of("-- a\rb", SQL_BRACKET_NAMES), "");
}

static void any_name_or_string_survives_quoting(void)
{
    static const char ALPHABET[] = "a'\"\\;-/*[]`$ \n";
    g_autoptr(GRand) random = seeded_random();
    for (int round = 0; round < 4000; round++) {
        char text[12] = {0};
        for (size_t i = random_below(random, sizeof text); i-- > 0;)
            text[i] = ALPHABET[random_below(random, sizeof ALPHABET - 1)];
        g_autofree char *sql = sql_format(round % 2 ? "%N" : "%Q", text);
        Token token = sql_token(sql, round % 4 < 2 ? SQL_BRACKET_NAMES : SQL_RICH_STRINGS);
        g_assert_cmpuint(token.length, ==, strlen(sql));
        assert_makes(token_text(token), text);
    }
}

static void a_fragment_must_be_closed_and_alone(void)
{
    static const char *const OPEN[] = {"",   "-- a",   "a; b", "a) OR (b",   "(a",
                                       "'a", "a /* b", "$$a",  "E'a'\n'\\''"};
    for (size_t i = 0; i < G_N_ELEMENTS(OPEN); i++)
        g_assert_false(sql_check_fragment(OPEN[i], SQL_RICH_STRINGS, NULL));
    g_assert_true(sql_check_fragment("(a = ';)') /* ; */", SQL_RICH_STRINGS, NULL));
    assert_makes(sql_single_statement("SELECT 1 ; -- done\n;", 0, NULL), "SELECT 1");
    assert_makes(sql_single_statement("SELECT 1; SELECT 2;", 0, NULL), NULL);
}

static void each_directive_formats_its_argument(void)
{
    TableName table = {(char *)"s", (char *)"t\""};
    assert_makes(sql_format("%s %T (%L) %I", "x", &table, (const char *[]){"a", "b", NULL}, INT64_MIN),
                 "x \"s\".\"t\"\"\" (\"a\", \"b\") -9223372036854775808");
}

static void type_aliases_have_one_spelling(void)
{
    assert_makes(respelled_type("INT"), "integer");
    assert_makes(respelled_type("character varying (20)[]"), "varchar(20)[]");
    assert_makes(respelled_type("CHARACTER"), "char(1)");
    assert_makes(respelled_type("decimal(5)"), "numeric(5,0)");
    assert_makes(respelled_type("numeric(5, -2)"), "numeric(5,-2)");
    assert_makes(respelled_type("timestamp(0) with time zone"), "timestamptz(0)");
    assert_makes(respelled_type(""), "any");
    assert_makes(respelled_type("time with time zone"), NULL);
    assert_makes(respelled_type("\"char\""), NULL);
    assert_makes(respelled_type("app.text"), NULL);
}

void add_sql_text_tests(void)
{
    ADD_TEST("sql", each_syntax_ends_tokens_where_its_database_does);
    ADD_TEST("sql", any_name_or_string_survives_quoting);
    ADD_TEST("sql", a_fragment_must_be_closed_and_alone);
    ADD_TEST("sql", each_directive_formats_its_argument);
    ADD_TEST("sql", type_aliases_have_one_spelling);
}
