/* An OpenAPI 3.0 description of a site. */
#include "format/json.h"
#include "web/site.h"

#define PARAMETER(name) "{\"$ref\": \"#/components/parameters/" name "\"}"
#define RESPONSE(code, name) "\"" code "\": {\"$ref\": \"#/components/responses/" name "\"}"
#define FAILURES RESPONSE("400", "badQuery") ", " RESPONSE("500", "failed")

static const char SHARED[] =
    "    \"parameters\": {\n"
    "      \"limit\": {\"name\": \"limit\", \"in\": \"query\", \"description\": \"At most this many rows.\","
    " \"schema\": {\"type\": \"integer\", \"minimum\": 0}},\n"
    "      \"offset\": {\"name\": \"offset\", \"in\": \"query\", \"description\": \"Rows to pass over.\","
    " \"schema\": {\"type\": \"integer\", \"minimum\": 0}},\n"
    "      \"columns\": {\"name\": \"columns\", \"in\": \"query\", \"description\": \"The columns to give, "
    "in order.\","
    " \"explode\": false, \"schema\": {\"type\": \"array\", \"items\": {\"type\": \"string\"}}},\n"
    "      \"find\": {\"name\": \"find\", \"in\": \"query\", \"description\": \"COLUMN:VALUE. Only rows that "
    "have each.\","
    " \"schema\": {\"type\": \"array\", \"items\": {\"type\": \"string\"}}}\n"
    "    },\n"
    "    \"responses\": {\n"
    "      \"badQuery\": {\"description\": \"The query has another key, or a bad value.\"},\n"
    "      \"failed\": {\"description\": \"The table was not read, or the load was refused.\"}\n"
    "    },\n";

/* In JSON Lines. A float may also be a string, such as NaN. NULL stands for any value. */
static const char *spell_type(const Type *type)
{
    if (type->array)
        return "\"type\": \"array\", \"items\": {}";
    switch (type->kind) {
    case TYPE_BOOLEAN:
        return "\"type\": \"boolean\"";
    case TYPE_INTEGER:
        return "\"type\": \"integer\"";
    case TYPE_DECIMAL:
    case TYPE_REAL:
        return "\"type\": \"number\"";
    case TYPE_ANY:
    case TYPE_JSON:
    case TYPE_OTHER:
        return NULL;
    default:
        return "\"type\": \"string\"";
    }
}

/* A component's name has few characters to choose from. */
static char *name_component(const SiteTable *table)
{
    GString *name = g_string_new(NULL);
    for (const char *at = table->stem; *at; at++)
        g_string_append_printf(name, g_ascii_isalnum(*at) || *at == '_' ? "%c" : "-%02X", (guchar)*at);
    return g_string_free(name, false);
}

static void append_row_schema(GString *json, const SiteTable *table)
{
    g_autofree char *name = name_component(table);
    g_string_append_printf(json, "\n      \"%s\": {\"type\": \"object\", \"properties\": {", name);
    for (size_t i = 0; i < table->shape->count; i++) {
        const Column *column = &table->shape->columns[i];
        const char *type = spell_type(&column->type);
        g_autofree char *key = json_quote(column->name),
                        *declared = json_quote(column->type_name ? column->type_name : "");
        g_string_append_printf(json, "%s\n        %s: {%s%s\"nullable\": %s, \"description\": %s}",
                               i ? "," : "", key, type ? type : "", type ? ", " : "",
                               column->not_null ? "false" : "true", declared);
    }
    g_string_append(json, "\n      }}");
}

static void append_path(GString *json, const Site *site, const SiteTable *table, bool is_csv)
{
    const char *extension = is_csv ? "csv" : "jsonl";
    g_autofree char *stem = g_uri_escape_string(table->stem, NULL, false), *name = name_component(table);
    g_autofree char *content =
        is_csv
            ? g_strdup("{\"text/csv\": {\"schema\": {\"type\": \"string\"}}}")
            : g_strdup_printf(
                  "{\"application/x-ndjson\": {\"schema\": {\"$ref\": \"#/components/schemas/%s\"}}}", name);
    g_string_append_printf(
        json,
        "\n    \"/%s.%s\": {\n      \"get\": {\"operationId\": \"read_%s_%s\", \"summary\": \"One snapshot "
        "of the rows\",\n"
        "        \"parameters\": [" PARAMETER("limit") ", " PARAMETER("offset") ", " PARAMETER(
            "columns") ", " PARAMETER("find") "],\n"
                                              "        \"responses\": {\"200\": {\"description\": \"A row on "
                                              "each line.\", \"content\": %s}, " FAILURES "}}",
        stem, extension, name, extension, content);
    if (site->is_writable && !table->is_view)
        g_string_append_printf(
            json,
            ",\n      \"put\": {\"operationId\": \"load_%s_%s\", \"summary\": \"Load the table, all or "
            "nothing\",\n"
            "        \"requestBody\": {\"required\": true, \"content\": %s},\n"
            "        \"responses\": {\"204\": {\"description\": \"The load is committed.\"}, " FAILURES "}}",
            name, extension, content);
    g_string_append(json, "\n    }");
}

char *site_spell_openapi(const Site *site)
{
    GString *json = g_string_new(NULL);
    g_autofree char *title = json_quote(site->title);
    g_string_printf(json,
                    "{\n  \"openapi\": \"3.0.3\",\n  \"info\": {\"title\": %s, \"version\": \"1\"},\n  "
                    "\"servers\": [{\"url\": \"/\"}],\n%s  \"paths\": {",
                    title, site->password_file ? "  \"security\": [{\"password\": []}],\n" : "");
    for (guint i = 0; i < 2 * site->tables->len; i++)
        append_path(g_string_append(json, i ? "," : ""), site, &g_array_index(site->tables, SiteTable, i / 2),
                    i % 2 == 0);
    g_string_append_printf(
        json, "\n  },\n  \"components\": {\n%s%s    \"schemas\": {", SHARED,
        site->password_file
            ? "    \"securitySchemes\": {\"password\": {\"type\": \"http\", \"scheme\": \"basic\"}},\n"
            : "");
    for (guint i = 0; i < site->tables->len; i++)
        append_row_schema(g_string_append(json, i ? "," : ""), &g_array_index(site->tables, SiteTable, i));
    return g_string_free(g_string_append(json, "\n    }\n  }\n}\n"), false);
}
