#include "spoolfs/ddl.h"
#include "suites.h"

static const char POSTGRESQL_FILE[] =
    "-- dialect: postgresql\n"
    "-- omitted: trigger \"audit\"\n"
    "CREATE TYPE \"mood\" AS ENUM ('sad', 'it''s fine');\n"
    "CREATE DOMAIN \"other\".\"price\" AS numeric(10,2) DEFAULT 0 NOT NULL CONSTRAINT p CHECK (VALUE >= 0);\n"
    "CREATE SEQUENCE \"tickets\" AS integer START WITH 5 INCREMENT BY -1 NO CYCLE;\n"
    "CREATE TABLE \"t\" (\n"
    "    \"id\" bigint GENERATED ALWAYS AS IDENTITY (START WITH 10) NOT NULL,\n"
    "    \"n\" serial NOT NULL,\n"
    "    \"moods\" mood[] DEFAULT ARRAY['sad'::mood, NULL],\n"
    "    \"cost\" other.price,\n"
    "    \"name\" varchar(20) COLLATE \"C\" DEFAULT E'\\';'::character varying NOT NULL,\n"
    "    \"twice\" integer GENERATED ALWAYS AS (n * 2) STORED,\n"
    "    \"span\" interval day to second(3),\n"
    "    CONSTRAINT \"t_pkey\" PRIMARY KEY (\"id\", \"n\") INCLUDE (name),\n"
    "    UNIQUE NULLS NOT DISTINCT (\"name\") DEFERRABLE,\n"
    "    CHECK ((n > 0)) NO INHERIT NOT VALID,\n"
    "    FOREIGN KEY (\"n\") REFERENCES \"other\".\"u\" (\"id\") MATCH FULL ON DELETE SET NULL ON UPDATE "
    "CASCADE "
    "DEFERRABLE INITIALLY DEFERRED,\n"
    "    EXCLUDE USING gist (n WITH =) WHERE (n > 1)\n"
    ") PARTITION BY RANGE (id);\n"
    "CREATE TABLE \"t_low\" PARTITION OF \"t\" FOR VALUES FROM (MINVALUE) TO (10) PARTITION BY HASH (n);\n"
    "CREATE TABLE \"t_low_0\" PARTITION OF \"t_low\" FOR VALUES WITH (modulus 1, remainder 0);\n"
    "CREATE TABLE \"t_rest\" PARTITION OF \"t\" DEFAULT;\n"
    "CREATE UNIQUE INDEX \"t_name\" ON \"t\" USING \"hash\" (lower(name) DESC, id) WITH (fillfactor='70') "
    "WHERE n IS NOT NULL;\n";

static const char SQLITE_FILE[] = "-- dialect: sqlite\n"
                                  "-- trait: AUTOINCREMENT\n"
                                  "-- trait: STRICT\n"
                                  "CREATE TABLE \"Track\" (\n"
                                  "    \"Id\" bigint /* native: INTEGER */ NOT NULL,\n"
                                  "    \"Name\" varchar(200) /* native: NVARCHAR(200) */ DEFAULT 'a;b',\n"
                                  "    \"Extra\" any,\n"
                                  "    PRIMARY KEY (\"Id\"),\n"
                                  "    CHECK ([Name] <> `Extra`)\n"
                                  ");\n"
                                  "CREATE INDEX ON \"Track\" ([Name] COLLATE NOCASE);\n";

static Table *parse(const char *text)
{
    g_autoptr(GError) error = NULL;
    Table *table = ddl_parse(text, &error);
    g_assert_no_error(error);
    return table;
}

static char *reprint(const char *text)
{
    g_autoptr(Table) table = parse(text);
    return ddl_print(table);
}

static void assert_refused(const char *text, const char *complaint)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Table) table = ddl_parse(text, &error);
    if (table)
        g_error("accepted: %s", text);
    g_assert_error(error, SPOOLFS_ERROR, ERROR_DATA);
    assert_contains(error->message, complaint);
}

static void a_printed_file_reads_back_the_same(void)
{
    assert_makes(reprint(POSTGRESQL_FILE), POSTGRESQL_FILE);
    assert_makes(reprint(SQLITE_FILE), SQLITE_FILE);
}

static void columns_of_enums_and_domains_get_the_base_type(void)
{
    g_autoptr(Table) table = parse(POSTGRESQL_FILE);
    const Column *moods = shape_find(table->shape, "moods");
    g_assert_true(moods->type.kind == TYPE_TEXT && moods->type.array);
    const Column *cost = shape_find(table->shape, "cost");
    g_assert_true(cost->type.kind == TYPE_DECIMAL && cost->type.scale == 2);
    g_assert_cmpstr(cost->type_name, ==, "other.price");
    g_assert_null(shape_find(table->shape, "name")->type_name);
    g_assert_cmpstrv(table->shape->key, ((const char *[]){"id", "n", NULL}));
}

static void a_file_in_postgresql_style_loses_its_own_schema_and_case(void)
{
    assert_makes(
        reprint("\xef\xbb\xbf-- orders\r\ncreate type shop.State as enum ('new');\r\n"
                "create table if not exists Shop.Orders (\r\n Id BIGSERIAL primary key, -- the key\r\n"
                " state shop.state default 'new' not null,\r\n at timestamp(3) with time zone null,\r\n"
                " parent int8 references shop.orders on delete no action check (parent/* ; */>0))"),
        "CREATE TYPE \"state\" AS ENUM ('new');\nCREATE TABLE \"orders\" (\n    \"id\" bigserial,\n"
        "    \"state\" \"state\" DEFAULT 'new' NOT NULL,\n    \"at\" timestamptz(3),\n"
        "    \"parent\" bigint,\n    PRIMARY KEY (\"id\"),\n"
        "    FOREIGN KEY (\"parent\") REFERENCES \"orders\",\n    CHECK (parent >0)\n);\n");
}

static void a_file_in_sqlite_style_needs_no_dialect_line(void)
{
    g_autoptr(Table) plain =
        parse("CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, x) STRICT, WITHOUT ROWID");
    g_assert_null(plain->dialect);
    g_assert_cmpstrv(plain->traits, ((const char *[]){"AUTOINCREMENT", "STRICT", "WITHOUT ROWID", NULL}));
    g_assert_cmpint(plain->shape->columns[1].type.kind, ==, TYPE_ANY);

    g_autoptr(Table) bracketed = parse("CREATE TABLE [Album] ([AlbumId] INTEGER, PRIMARY KEY (albumid))");
    g_assert_cmpstr(bracketed->dialect, ==, "sqlite");
    g_assert_cmpstr(bracketed->shape->key[0], ==, "AlbumId");
}

static void what_is_not_one_definition_is_refused_with_its_line(void)
{
    assert_refused("", "no CREATE TABLE");
    assert_refused("CREATE TABLE t (a int);\nDROP TABLE u;", "line 2: \"DROP TABLE u\"");
    assert_refused("CREATE TABLE t (a int);\n\nCREATE TABLE u (a int)", "line 3: this is a second table");
    assert_refused("CREATE TABLE t AS SELECT 1", "runs a query");
    assert_refused("CREATE TABLE t (a) AS VALUES (1)", "runs a query");
    assert_refused("CREATE TABLE t (LIKE u)", "another table");
    assert_refused("CREATE TABLE t (a int) INHERITS (u)", "depends on another");
    assert_refused("CREATE TABLE t (a int);\nCREATE INDEX i ON u (a)", "line 2: this is an index of \"u\"");
    assert_refused("CREATE TABLE t PARTITION OF u DEFAULT", "a partition of \"u\"");
    assert_refused("CREATE TABLE t (a int,\nA int)", "line 2: there are two columns");
    assert_refused("CREATE TABLE t (a int,\nUNIQUE (b))", "line 2: the key names \"b\"");
    assert_refused("CREATE TABLE t (a int PRIMARY KEY, b int PRIMARY KEY)", "second primary key");
    assert_refused("CREATE TABLE t (\na text DEFAULT 'x)", "line 2: a quote");
    assert_refused("CREATE TABLE t (\n\"\xe9\" text)", "line 2: the text is not UTF-8");
    assert_refused("-- dialect: oracle\nCREATE TABLE t (a int)", "sqlite or postgresql");
}

static void a_fragment_cannot_reach_beyond_its_clause(void)
{
    assert_refused("CREATE TABLE t (a int CHECK (a; DROP TABLE u))", "expected \")\"");
    assert_refused("CREATE TABLE t (a int CHECK (a IN (SELECT 1)))", "cannot hold a query");
    assert_refused("CREATE TABLE t (a int DEFAULT 1 AS SELECT 1)", "expected");
    assert_refused("CREATE TABLE t (a int); CREATE INDEX i ON t (a) WHERE a) OR (a",
                   "expected an expression");
    assert_refused("CREATE TABLE t (a text DEFAULT E'\\'); DROP TABLE u; --')", "databases disagree");
    assert_refused("CREATE TABLE t (a text DEFAULT $$); DROP TABLE u; --$$)", "databases disagree");
    assert_refused("CREATE TABLE t (a text DEFAULT x['], b int); --'])", "databases disagree");
    assert_refused("CREATE SEQUENCE s OWNED BY u.id; CREATE TABLE t (a int)", "expected \";\"");
    assert_refused("-- trait: AS SELECT 1\nCREATE TABLE t (a int)", "a trait is");

    g_autoptr(Table) table = parse("CREATE TABLE t (a int /* native: INT, b TEXT */)");
    g_assert_cmpstr(table->shape->columns[0].native_type, ==, "_INT__b_TEXT");
}

static void a_default_that_looks_like_clauses_is_printed_in_parentheses(void)
{
    g_autoptr(Table) table = table_new("s", "t");
    Column *column = shape_add(table->shape, "a", type_of(TYPE_INTEGER));
    column->default_sql = g_strdup("\nCASE\n WHEN true THEN NULL::integer END");
    column->native_type = g_strdup("odd */ type");
    notes_add(table->omissions, "two\nlines");
    g_autofree char *text = ddl_print(table);
    assert_contains(text, "DEFAULT (CASE");
    assert_makes(reprint(text), text);
}

static void all_that_sqlite_stores_is_read(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Table) table = ddl_parse_native(
        "CREATE TABLE 'My T' ('Id' UNSIGNED BIG INT NOT NULL ON CONFLICT FAIL, like DEFAULT -1 CONSTRAINT n,"
        " exclude DECIMAL(10, +2) AS (1) VIRTUAL, p REFERENCES q MATCH x ON INSERT CASCADE NOT NULL"
        " DEFERRABLE INITIALLY DEFERRED, b DEFAULT x'00' COLLATE 'nocase',"
        " PRIMARY KEY (id COLLATE nocase DESC) ON CONFLICT REPLACE UNIQUE ((p), 'b') CHECK (p) CONSTRAINT z)"
        " WITHOUT ROWID;\nCREATE INDEX i ON \"my t\" (b DESC) WHERE b > 0 -- why\nCREATE INDEX j ON [My T] "
        "(p) /* open",
        SQL_BRACKET_NAMES, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(table->shape->count, ==, 5);
    g_assert_cmpstr(table->shape->key[0], ==, "Id");
    g_assert_cmpstr(table->shape->columns[0].native_type, ==, "UNSIGNED BIG INT");
    g_assert_cmpstr(table->shape->columns[1].default_sql, ==, "-1");
    g_assert_cmpstr(table->shape->columns[2].generated_sql, ==, "1");
    g_assert_cmpuint(table->constraints->len, ==, 4);
    g_assert_true(((Constraint *)table->constraints->pdata[0])->deferred);
    g_assert_cmpuint(table->indexes->len, ==, 2);
    g_assert_cmpstr(((Index *)table->indexes->pdata[0])->predicate, ==, "b > 0");
}

static void depth_is_free_and_width_is_limited(void)
{
    g_autofree char *opening = g_strnfill(100000, '(');
    g_autofree char *closing = g_strnfill(100000, ')');
    g_autofree char *deep = g_strdup_printf("CREATE TABLE t (a int CHECK (%sa%s))", opening, closing);
    table_free(parse(deep));

    g_autoptr(GString) wide = g_string_new("CREATE TABLE t (c");
    for (int i = 0; i < SHAPE_MAX_COLUMNS; i++)
        g_string_append_printf(wide, ", c%d", i);
    assert_refused(g_string_append_c(wide, ')')->str, "at most 32000 columns");
}

static void a_damaged_file_is_refused_or_prints_stably(void)
{
    g_autoptr(GRand) random = seeded_random();
    for (int round = 0; round < 3000; round++) {
        const char *source = round % 2 ? POSTGRESQL_FILE : SQLITE_FILE;
        size_t length = strlen(source);
        g_autoptr(GString) text = g_string_new(source);
        size_t at = random_below(random, length - 12);
        g_string_erase(text, (gssize)at, (gssize)random_below(random, 12));
        g_string_insert_len(text, (gssize)at, source + random_below(random, length - 12),
                            (gssize)random_below(random, 12));
        g_autoptr(Table) table = ddl_parse(text->str, NULL);
        g_autofree char *printed = table ? ddl_print(table) : NULL;
        if (printed)
            assert_makes(reprint(printed), printed);
    }
}

void add_ddl_tests(void)
{
    ADD_TEST("ddl", a_printed_file_reads_back_the_same);
    ADD_TEST("ddl", columns_of_enums_and_domains_get_the_base_type);
    ADD_TEST("ddl", a_file_in_postgresql_style_loses_its_own_schema_and_case);
    ADD_TEST("ddl", a_file_in_sqlite_style_needs_no_dialect_line);
    ADD_TEST("ddl", what_is_not_one_definition_is_refused_with_its_line);
    ADD_TEST("ddl", a_fragment_cannot_reach_beyond_its_clause);
    ADD_TEST("ddl", a_default_that_looks_like_clauses_is_printed_in_parentheses);
    ADD_TEST("ddl", all_that_sqlite_stores_is_read);
    ADD_TEST("ddl", depth_is_free_and_width_is_limited);
    ADD_TEST("ddl", a_damaged_file_is_refused_or_prints_stably);
}
