/* A service as one JSON document. Its arrays go into their tables as JSON Lines would. */
#include "copy/write.h"
#include "format/json.h"
#include "services/internal.h"

enum { FORMAT = 1 };

static bool append_rows(GString *json, const Service *service, char *query, char *const *names,
                        const char *numeric, const char *indent, GError **error)
{
    g_autoptr(Answer) rows = ask_text(service->db, query, NULL, error);
    g_string_append_c(json, '[');
    for (size_t r = 0; rows && r < rows->count; r++) {
        g_string_append_printf(json, "%s\n%s  {", r ? "," : "", indent);
        for (size_t i = 0; names[i]; i++) {
            const char *text = answer_text(rows, r, i);
            bool is_number = g_strcmp0(names[i], numeric) == 0 && text &&
                             g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, NULL, NULL);
            g_autofree char *key = json_quote(names[i]);
            g_autofree char *value = !text ? g_strdup("null") : is_number ? g_strdup(text) : json_quote(text);
            g_string_append_printf(json, "%s%s: %s", i ? ", " : "", key, value);
        }
        g_string_append_c(json, '}');
    }
    if (rows && rows->count)
        g_string_append_printf(json, "\n%s", indent);
    g_string_append_c(json, ']');
    return rows != NULL;
}

static bool append_table(GString *json, const Service *service, const char *key, const TableName *name,
                         const char *order, GError **error)
{
    g_autoptr(Table) table = service->db->driver->describe(service->db, name, error);
    g_auto(GStrv) names = table ? shape_written_names(table->shape) : NULL;
    g_string_append_printf(json, ",\n  \"%s\": ", key);
    return names &&
           append_rows(json, service, sql_format("SELECT %L FROM %T ORDER BY %s", names, name, order), names,
                       "position", "  ", error);
}

char *service_read_manifest(ServiceRef ref, GError **error)
{
    g_auto(Service) service = {0};
    g_auto(Interfaces) interfaces = {0};
    g_autoptr(GString) json = g_string_new(NULL);
    g_string_printf(json, "{\n  \"format\": %d,\n  \"service\": \"%s\"", FORMAT, ref.name);
    if (!service_open(&service, ref, SERVICE_READ, error) ||
        !interfaces_read(&service, NULL, &interfaces, error) ||
        !append_table(json, &service, "interfaces", &service.interfaces, "interface", error) ||
        !append_table(json, &service, "plugins", &service.plugins,
                      "interface, \"position\" NULLS LAST, plugin", error))
        return NULL;
    g_string_append(json, ",\n  \"rules\": {");
    for (const Interface *each = interfaces.all; each->name; each++) {
        bool is_whole_table;
        g_autofree char *key = json_quote(each->name);
        char *query = rules_select(&service, each, &is_whole_table, error);
        g_string_append_printf(json, "%s\n    %s: ", each == interfaces.all ? "" : ",", key);
        if (!query || !append_rows(json, &service, query, each->rule_columns, NULL, "    ", error))
            return NULL;
    }
    return g_strconcat(json->str, interfaces.count ? "\n  " : "", "}\n}\n", NULL);
}

static GArray *take_apart(const char *json, char opener, const char *what, GError **error)
{
    const char *problem = "is missing";
    GArray *items = json ? json_items(json, opener, &problem) : NULL;
    return items ? items
                 : fail_null(error, ERROR_DATA, "%s %s; start from the manifest.json of a service", what,
                             problem);
}

static bool spool_lines(Spool *spool, const GArray *rows, GError **error)
{
    for (guint i = 0; i < rows->len; i++) {
        g_autofree char *line =
            g_strconcat(g_strdelimit(g_array_index(rows, JsonItem, i).json, "\r\n", ' '), "\n", NULL);
        if (!spool_append(spool, line, strlen(line), error))
            return false;
    }
    return true;
}

static bool load_rows(const Service *service, const TableName *name, const char *json, const char *what,
                      SpoolFolder *spools, GError **error)
{
    Connection *db = service->db;
    g_autoptr(GArray) rows = take_apart(json, '[', what, error);
    g_autoptr(Table) table = rows && db->driver->lock_table(db, name, MODE_REPLACE, error)
                                 ? db->driver->describe(db, name, error)
                                 : NULL;
    g_autoptr(Spool) spool = table ? spool_new(spools, error) : NULL;
    if (!spool || !spool_lines(spool, rows, error))
        return false;
    g_autoptr(Options) options = options_new();
    if (!rows->len)
        return table_write_nothing(db, table, MODE_REPLACE, options, error);
    SpoolBytes bytes = spool_bytes(spool);
    FileFeedPlan plan = {&bytes.bytes, .options = options, .cancel = db->cancel};
    file_type_of("rows.jsonl", &plan.type, &(size_t){0});
    g_autoptr(Feed) feed = file_feed_new(&plan);
    WriteResult result = {0};
    bool done =
        table_write(db, &(TableWrite){table, MODE_REPLACE, options, feed, db->cancel}, &result, error);
    blame_clear(&result.blame);
    if (!done)
        g_prefix_error(error, "%s: ", what);
    return done;
}

static bool load_rules(const Service *service, const char *json, SpoolFolder *spools, GError **error)
{
    g_auto(Interfaces) interfaces = {0};
    g_autoptr(GArray) rules = take_apart(json, '{', "\"rules\"", error);
    if (!rules || !interfaces_read(service, NULL, &interfaces, error))
        return false;
    g_auto(GStrv) names = answer_column(interfaces.rows, 0);
    for (guint i = 0; i < rules->len; i++)
        if (!g_strv_contains((const char *const *)names, g_array_index(rules, JsonItem, i).key))
            return fail(error, ERROR_DATA,
                        "there are rules for \"%s\", which is no interface; add it, or remove them",
                        g_array_index(rules, JsonItem, i).key);
    for (const Interface *each = interfaces.all; each->name; each++) {
        const char *rows = json_member(rules, each->name);
        g_autofree char *what = g_strdup_printf("\"rules\" of \"%s\"", each->name);
        if (!rules_prepare(service, each, error) ||
            !load_rows(service, &each->rules, rows ? rows : "[]", what, spools, error))
            return false;
    }
    return true;
}

/* Plug-ins cannot be made before the rule views that they read. */
static bool deploy(const Service *service, Notes *notes, GError **error)
{
    g_autoptr(GError) missing = NULL;
    int64_t version;
    int64_t live;
    if (!db_integer(service->db, &live, error,
                    "SELECT count(*) FROM %T WHERE has_hubs = 1 AND published IS NOT NULL",
                    &service->versions))
        return false;
    /* A hub that is in use must not go on with the rules of another version. */
    if (!service_build(service, false, &version, &missing) && (error_code(missing) != ENOENT || live)) {
        g_propagate_error(error, g_steal_pointer(&missing));
        return false;
    }
    if (missing)
        notes_add(notes,
                  "only the rule views are published, so write deploy to ctl once the plug-ins exist: %.*s",
                  (int)strcspn(missing->message, ";"), missing->message);
    return (!missing || service_build(service, true, &version, error)) &&
           service_publish(service, version, false, notes, error);
}

bool service_install_manifest(ServiceRef ref, const char *text, SpoolFolder *spools, Notes *notes,
                              GError **error)
{
    g_auto(Service) service = {0};
    g_autoptr(GArray) members = take_apart(text, '{', "the manifest", error);
    if (!members)
        return false;
    if (g_strcmp0(json_member(members, "format"), "1") != 0)
        return fail(error, ERROR_DATA,
                    "the manifest's \"format\" is not %d; if a later spoolfs wrote it, upgrade this one",
                    FORMAT);
    return service_open(&service, ref, SERVICE_WRITE, error) &&
           load_rows(&service, &service.interfaces, json_member(members, "interfaces"), "\"interfaces\"",
                     spools, error) &&
           load_rows(&service, &service.plugins, json_member(members, "plugins"), "\"plugins\"", spools,
                     error) &&
           load_rules(&service, json_member(members, "rules"), spools, error) &&
           deploy(&service, notes, error) && service_commit(&service, error);
}
