/* Where the files of a service have their rows. */
#include "services/internal.h"

static bool find_rules(Service *service, const char *name, bool writing, Relation *rows, GError **error)
{
    g_auto(Interfaces) found = {0};
    bool is_whole_table;
    if (!interfaces_read(service, name, &found, error) ||
        (writing && !rules_prepare(service, found.all, error)) ||
        !(rows->query = rules_select(service, found.all, &is_whole_table, error)) ||
        (writing && !service_commit(service, error)))
        return false;
    /* Only a table can tell an editor that someone else has changed it. */
    if (is_whole_table)
        g_clear_pointer(&rows->query, g_free);
    if (is_whole_table || writing)
        rows->table = table_name_copy(&found.all->rules);
    return true;
}

bool service_find_sheet(ServiceRef ref, Sheet sheet, const char *interface, bool writing, Relation *rows,
                        GError **error)
{
    g_auto(Service) service = {0};
    *rows = (Relation){ref.source};
    if (!service_open(&service, ref, writing && sheet == SHEET_RULES ? SERVICE_WRITE : SERVICE_READ, error))
        return false;
    if (sheet == SHEET_RULES)
        return find_rules(&service, interface, writing, rows, error);
    if (sheet == SHEET_BATCHES)
        return (rows->query = batches_select(&service, error)) != NULL;
    if (sheet == SHEET_VERSIONS)
        rows->query = sql_format("SELECT version, built, published, state, error FROM %T ORDER BY 1",
                                 &service.versions);
    else
        rows->table = table_name_copy(sheet == SHEET_PLUGINS ? &service.plugins : &service.interfaces);
    return true;
}

char **service_list(ServiceRef ref, Sheet sheet, GError **error)
{
    g_auto(Service) service = {0};
    if (!service_open(&service, ref, SERVICE_READ, error))
        return NULL;
    g_autoptr(Answer) names =
        sheet == SHEET_VERSIONS ? db_ask(service.db, error, "SELECT version FROM %T", &service.versions)
                                : db_ask(service.db, error, "SELECT interface FROM %T", &service.interfaces);
    return names ? answer_column(names, 0) : NULL;
}

char *service_read_code(ServiceRef ref, const char *version, GError **error)
{
    g_auto(Service) service = {0};
    g_autoptr(Answer) views =
        service_open(&service, ref, SERVICE_READ, error)
            ? db_ask_with(service.db, PARAMETERS(version), error,
                          "SELECT code FROM %T WHERE version = $1 ORDER BY turn", &service.views)
            : NULL;
    if (!views)
        return NULL;
    GString *code = g_string_new(NULL);
    g_string_printf(code, "-- Version %s of the service %s.\n", version, ref.name);
    for (size_t i = 0; i < views->count; i++)
        g_string_append_printf(code, "\n%s", answer_text(views, i, 0));
    return g_string_free(code, false);
}
