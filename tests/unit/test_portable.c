#include "spoolfs/sql.h"
#include "suites.h"

static Shape *sample_shape(void)
{
    Shape *shape = shape_new();
    shape_add(shape, "Qty", type_parse("integer"));
    shape_add(shape, "price", type_parse("numeric(10,2)"));
    shape_add(shape, "name", type_parse("varchar(20)"));
    shape_add(shape, "paid", type_parse("boolean"));
    shape_add(shape, "day", type_parse("date"));
    shape_add(shape, "code", type_parse("char(4)"));
    shape_add(shape, "doc", type_parse("jsonb"));
    shape_add(shape, "mood", type_parse("text"))->type_name = g_strdup("mood");
    return shape;
}

static char *portable(const char *expression)
{
    g_autoptr(Shape) shape = sample_shape();
    return sql_make_portable(expression, shape);
}

static char *portable_keys(const char *keys)
{
    g_autoptr(Shape) shape = sample_shape();
    return sql_make_portable_keys(keys, shape);
}

static char *portable_default(const char *type, const char *sql)
{
    return sql_make_portable_default(&(Column){.type = type_parse(type), .default_sql = (char *)sql});
}

static void sqlite_spellings_become_standard(void)
{
    assert_makes(portable("[qty] == 1 or `NAME` != 'it''s'"), "\"Qty\" = 1 OR \"name\" <> 'it''s'");
    assert_makes(portable("ifnull(t.qty,0) not between - -1 and 2*3"),
                 "coalesce(\"Qty\", 0) NOT BETWEEN - -1 AND 2 * 3");
    assert_makes(portable("paid in (0,1) and qty = 1"), "\"paid\" IN (FALSE, TRUE) AND \"Qty\" = 1");
    assert_makes(portable("case when name is not null then name||'x' else '' end <> ''"),
                 "CASE WHEN \"name\" IS NOT NULL THEN \"name\" || 'x' ELSE '' END <> ''");
}

static void postgresql_casts_and_arrays_are_undone(void)
{
    assert_makes(portable("((price > (0)::numeric))"), "(\"price\" > 0)");
    assert_makes(portable("(\"Qty\" > '-1'::integer)"), "(\"Qty\" > -1)");
    assert_makes(portable("length(TRIM(BOTH FROM (name)::text)) > 0"), "length(trim(\"name\")) > 0");
    assert_makes(
        portable("(name)::text = ANY ((ARRAY['a'::character varying, 'b'::character varying])::text[])"),
        "\"name\" IN ('a', 'b')");
    assert_makes(portable("mood <> ALL (ARRAY['sad'::mood])"), "\"mood\" NOT IN ('sad')");
}

static void what_differs_between_databases_has_no_portable_form(void)
{
    static const char *const DIFFERENT[] = {
        "name LIKE 'a%'",
        "name GLOB 'a*'",
        "name ~ 'a'",
        "qty / 2 > 1",
        "day + 30 > day",
        "day - day > 0",
        "price + price = 0.3",
        "qty * 1.5 > 0",
        "doc - 'a' IS NULL",
        "doc || doc IS NULL",
        "code IN ('ab')",
        "name COLLATE nocase = 'a'",
        "typeof(qty) = 'integer'",
        "(price)::integer > 0",
        "(name)::numeric > 0",
        "name || 1 + 2",
        "qty = 1 < 2",
        "qty IS 1",
        "missing > 0",
        "name = E'\\n'",
        "name = x'00'",
        "qty > 0x10",
        "'1 day'::interval IS NULL",
        "qty IN ()",
        "(qty",
        "qty)",
        "qty; qty",
        "qty, qty",
        "",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(DIFFERENT); i++)
        assert_makes(portable(DIFFERENT[i]), NULL);
    g_autofree char *deep = g_strnfill(100000, '(');
    assert_makes(portable(deep), NULL);
}

static void defaults_fit_their_column_in_either_database(void)
{
    assert_makes(portable_default("timestamptz", "now()"), "CURRENT_TIMESTAMP");
    assert_makes(portable_default("timestamp", "(datetime('now'))"), "CURRENT_TIMESTAMP");
    assert_makes(portable_default("boolean", "(0)"), "FALSE");
    assert_makes(portable_default("boolean", "'1'"), "TRUE");
    assert_makes(portable_default("integer", "'-1'::integer"), "-1");
    assert_makes(portable_default("integer", "true"), "1");
    assert_makes(portable_default("integer", "1+2"), "(1 + 2)");
    assert_makes(portable_default("text", "lower('A')"), "(lower('A'))");
    assert_makes(portable_default("text", "\"word\""), "'word'");
    assert_makes(portable_default("text", "NULL::character varying"), "NULL");
    assert_makes(portable_default("jsonb", "'{}'::jsonb"), "'{}'");
    assert_makes(portable_default("timestamp", "datetime('now', 'localtime')"), NULL);
    assert_makes(portable_default("date", "'0000-00-00'"), NULL);
    assert_makes(portable_default("date", "(CURRENT_DATE + 30)"), NULL);
    assert_makes(portable_default("integer", "nextval('s'::regclass)"), NULL);
}

static char *portable_generated(const char *type, const char *sql)
{
    g_autoptr(Shape) shape = sample_shape();
    return sql_make_portable_generated(&(Column){.type = type_parse(type), .generated_sql = (char *)sql},
                                       shape);
}

static void a_generated_column_must_get_the_same_value(void)
{
    assert_makes(portable_generated("text", "qty || name || qty"), "\"Qty\" || \"name\" || \"Qty\"");
    assert_makes(portable_generated("integer", "case when name = 'a' then 1 else qty end"),
                 "CASE WHEN \"name\" = 'a' THEN 1 ELSE \"Qty\" END");
    assert_makes(portable_generated("boolean", "qty > 1"), "\"Qty\" > 1");
    assert_makes(portable_generated("text", "upper(name)"), NULL);
    assert_makes(portable_generated("integer", "price"), NULL);
    assert_makes(portable_generated("numeric(5,1)", "price"), NULL);
}

static void index_keys_keep_their_order_and_enclose_expressions(void)
{
    assert_makes(portable_keys("[qty] asc, lower((name)::text) DESC, qty+1"),
                 "\"Qty\", lower(\"name\") DESC, (\"Qty\" + 1)");
    assert_makes(portable_keys("name text_pattern_ops"), NULL);
    assert_makes(portable_keys("name DESC NULLS LAST"), NULL);
}

void add_portable_tests(void)
{
    ADD_TEST("portable", sqlite_spellings_become_standard);
    ADD_TEST("portable", postgresql_casts_and_arrays_are_undone);
    ADD_TEST("portable", what_differs_between_databases_has_no_portable_form);
    ADD_TEST("portable", defaults_fit_their_column_in_either_database);
    ADD_TEST("portable", a_generated_column_must_get_the_same_value);
    ADD_TEST("portable", index_keys_keep_their_order_and_enclose_expressions);
}
