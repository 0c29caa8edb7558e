#include "format/ddl/definition.h"
#include "spoolfs/ddl.h"
#include "suites.h"

static char *renamed(const char *text, const char *name, NameStyle style)
{
    g_autoptr(Table) table = ddl_parse(text, NULL);
    definition_rename(table, &(TableName){NULL, (char *)name}, style);
    return ddl_print(table);
}

static void a_new_name_carries_references_indexes_and_partitions_along(void)
{
    assert_makes(
        renamed("CREATE TABLE s.t (a int CONSTRAINT t_pkey PRIMARY KEY REFERENCES t) PARTITION BY LIST (a);"
                "CREATE TABLE rest PARTITION OF t DEFAULT; CREATE INDEX idx_t_total ON t (a)",
                "u", NAMES_KEEP),
        "CREATE TABLE \"u\" (\n    \"a\" integer,\n    CONSTRAINT \"u_pkey\" PRIMARY KEY (\"a\"),\n"
        "    FOREIGN KEY (\"a\") REFERENCES \"u\"\n) PARTITION BY LIST (a);\n"
        "CREATE TABLE \"u_rest\" PARTITION OF \"u\" DEFAULT;\nCREATE INDEX \"idx_u_total\" ON \"u\" (a);\n");
}

static void long_derived_names_fit_and_stay_apart(void)
{
    g_autoptr(Table) table =
        ddl_parse("CREATE TABLE t (a); CREATE INDEX t_1 ON t (a); CREATE INDEX t_2 ON t (a)", NULL);
    g_autofree char *name = g_strnfill(63, 'n');
    definition_rename(table, &(TableName){NULL, name}, NAMES_KEEP);
    const Index *first = table->indexes->pdata[0];
    const Index *second = table->indexes->pdata[1];
    g_assert_cmpuint(strlen(first->name), <=, 63);
    g_assert_cmpstr(first->name, !=, second->name);
}

static void a_style_reaches_names_inside_sql_but_not_strings_or_keywords(void)
{
    g_autofree char *text =
        renamed("-- dialect: sqlite\nCREATE TABLE t (UnitPrice REFERENCES PriceList (ListId), [Desc],"
                " CHECK (unitprice <> 'UnitPrice')); CREATE INDEX ByPrice ON t ([Desc] DESC)",
                "t", NAMES_SNAKE);
    assert_contains(text, "(\"unit_price\") REFERENCES \"price_list\" (\"list_id\")");
    assert_contains(text, "CHECK (\"unit_price\" <> 'UnitPrice')");
    assert_contains(text, "\"by_price\" ON \"t\" (\"desc\" DESC)");
}

static void a_plain_copy_keeps_columns_and_key_and_numbers_its_own_rows(void)
{
    g_autoptr(Table) table =
        ddl_parse("-- omitted: a trigger\nCREATE SEQUENCE s; CREATE TYPE e AS ENUM ('x');"
                  "CREATE TABLE t (id int DEFAULT nextval('s') CONSTRAINT k PRIMARY KEY, e e DEFAULT 'x' NOT "
                  "NULL UNIQUE,"
                  " g int GENERATED ALWAYS AS (id) STORED) PARTITION BY LIST (id); CREATE INDEX ON t (g)",
                  NULL);
    definition_keep_columns(table);
    assert_makes(ddl_print(table),
                 "CREATE TYPE \"e\" AS ENUM ('x');\nCREATE TABLE \"t\" (\n    \"id\" serial,\n"
                 "    \"e\" e DEFAULT 'x' NOT NULL,\n    \"g\" integer,\n    PRIMARY KEY (\"id\")\n);\n");
}

static void json_states_columns_and_keys(void)
{
    g_autoptr(Table) table =
        ddl_parse("CREATE TABLE s.t (\"a\"\"b\" int NOT NULL PRIMARY KEY REFERENCES u)", NULL);
    g_autofree char *json = definition_to_json(table);
    assert_contains(json, "{\n  \"schema\": \"s\",\n  \"name\": \"t\",\n  \"kind\": \"table\",");
    assert_contains(json,
                    "{\"name\": \"a\\\"b\", \"type\": \"integer\", \"nullable\": false, \"default\": null}");
    assert_contains(json, "\"primary_key\": [\"a\\\"b\"],");
    assert_contains(json, "\"referenced_table\": \"u\"}\n  ],\n  \"indexes\": [],");
}

void add_definition_tests(void)
{
    ADD_TEST("definition", a_new_name_carries_references_indexes_and_partitions_along);
    ADD_TEST("definition", long_derived_names_fit_and_stay_apart);
    ADD_TEST("definition", a_style_reaches_names_inside_sql_but_not_strings_or_keywords);
    ADD_TEST("definition", a_plain_copy_keeps_columns_and_key_and_numbers_its_own_rows);
    ADD_TEST("definition", json_states_columns_and_keys);
}
