/* Installs the views of a version. A view is the service's own if a version names it and its SQL has the
 * service's alias; no other is ever replaced or dropped. */
#include "services/internal.h"

enum { SCHEMA, NAME, CODE };

static TableName name_at(const Answer *views, size_t row)
{
    return (TableName){(char *)answer_text(views, row, SCHEMA), (char *)answer_text(views, row, NAME)};
}

static bool look_at(const Service *service, const TableName *name, bool *is_own, bool *is_free,
                    GError **error)
{
    g_autofree char *sql = service->viewer->show(service->db, name, error);
    g_autoptr(Table) table = NULL;
    if (!sql || (!*sql && !db_find_table(service->db, name, &table, error)))
        return false;
    *is_own = strstr(sql, service->prefix) != NULL;
    *is_free = !*sql && !table;
    return true;
}

static bool install(const Service *service, const TableName *name, const char *code, GError **error)
{
    bool is_own, is_free;
    if (look_at(service, name, &is_own, &is_free, error) &&
        (is_own || is_free ||
         fail(error, EEXIST,
              "it exists, and this service did not make it; drop it, or choose another name")) &&
        service->viewer->install(service->db, name, code, error))
        return true;
    g_prefix_error(error, "view \"%s\": ", name->name);
    return false;
}

static bool list_broken(const Service *service, GHashTable **broken, GError **error)
{
    return !service->viewer->list_broken || (*broken = service->viewer->list_broken(service->db, error));
}

static bool check_none_broke(const Service *service, GHashTable *before, GError **error)
{
    g_autoptr(GHashTable) after = NULL;
    if (!list_broken(service, &after, error))
        return false;
    g_autoptr(GList) names = after ? g_hash_table_get_keys(after) : NULL;
    for (GList *name = names; name; name = name->next)
        if (!g_hash_table_contains(before, name->data))
            return fail(error, ERROR_DATA, "the view \"%s\" would break (%s); change or drop it first",
                        (char *)name->data, (char *)g_hash_table_lookup(after, name->data));
    return true;
}

/* A view that the kept version spells in other letters is the same one to some databases. */
static bool drop_others(const Service *service, int64_t kept, Notes *notes, GError **error)
{
    int64_t has_hubs = true;
    if (kept && !db_integer(service->db, &has_hubs, error, "SELECT has_hubs FROM %T WHERE version = %I",
                            &service->versions, kept))
        return false;
    if (!has_hubs)
        return fail(
            error, ERROR_DATA,
            "it has only the rule views, so to prune would drop every hub; deploy the whole service first");
    const char *same = service->db->driver->names_ignore_case ? "lower" : "";
    g_autoptr(Answer) views =
        db_ask(service->db, error,
               "SELECT view_schema, view_name FROM %T WHERE (view_schema, %s(view_name)) NOT IN"
               " (SELECT view_schema, %s(view_name) FROM %T WHERE version = %I) GROUP BY 1, 2 ORDER BY "
               "max(is_hub) DESC, max(version) DESC, 2",
               &service->views, same, same, &service->views, kept);
    for (size_t i = 0; views && i < views->count; i++) {
        TableName name = name_at(views, i);
        bool is_own, is_free;
        if (!look_at(service, &name, &is_own, &is_free, error) ||
            (is_own && !db_run(service->db, error, "DROP VIEW %T", &name)))
            return false;
        if (is_own)
            notes_add(notes, "dropped the view \"%s\"", name.name);
    }
    return views != NULL;
}

bool service_prune(const Service *service, int64_t kept, Notes *notes, GError **error)
{
    g_autoptr(GHashTable) broken = NULL;
    return list_broken(service, &broken, error) && drop_others(service, kept, notes, error) &&
           check_none_broke(service, broken, error);
}

bool service_publish(const Service *service, int64_t version, bool prunes, Notes *notes, GError **error)
{
    Connection *db = service->db;
    g_autoptr(GHashTable) broken = NULL;
    g_autoptr(Answer) views =
        db->driver->lock_table(db, &service->versions, MODE_UPSERT, error) &&
                list_broken(service, &broken, error)
            ? db_ask(db, error,
                     "SELECT view_schema, view_name, code FROM %T WHERE version = %I ORDER BY turn",
                     &service->views, version)
            : NULL;
    for (size_t i = 0; views && i < views->count; i++) {
        TableName name = name_at(views, i);
        if (!install(service, &name, answer_text(views, i, CODE), error))
            return false;
    }
    g_autofree char *now = service_now();
    notes_add(notes, "published version %" G_GINT64_FORMAT, version);
    return views && (!prunes || drop_others(service, version, notes, error)) &&
           check_none_broke(service, broken, error) &&
           db_run(db, error, "UPDATE %T SET state = 'superseded' WHERE state = 'published'",
                  &service->versions) &&
           ask_succeeded(db_ask_with(
               db, PARAMETERS(now), error,
               "UPDATE %T SET published = $1, state = 'published', error = NULL WHERE version = %I",
               &service->versions, version));
}
