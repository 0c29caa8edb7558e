/* Generates the views of a new version, and keeps their code. */
#include "core/names.h"
#include "services/internal.h"

enum { PLUGIN, INTERFACE, VIEW };

typedef struct {
    TableName name;
    bool is_hub;
    char *code;
} View;

typedef struct {
    const Service *service;
    Interfaces interfaces;
    Answer *plugins;
    GArray *views;
} Build;

static void view_clear(void *view)
{
    table_name_clear(&((View *)view)->name);
    g_free(((View *)view)->code);
}

static void build_clear(Build *build)
{
    interfaces_clear(&build->interfaces);
    answer_free(build->plugins);
    g_array_unref(build->views);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Build, build_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TableName, table_name_clear)

static char *unquote(const char *part)
{
    return *part == '"' ? token_text(sql_token(part, 0)) : g_strdup(part);
}

#define PART "(\"(?:[^\"]|\"\")+\"|[^.\"]*[^.\"\\s])"

static bool parse_view_name(const Service *service, const char *text, TableName *name, GError **error)
{
    size_t most = service->db->driver->max_name_bytes;
    g_auto(GStrv) parts = g_regex_split_simple("^\\s*(?:" PART "\\.)?" PART "\\s*$", text, 0, 0);
    if (g_strv_length(parts) < 3)
        return fail(error, ERROR_DATA,
                    "\"%s\" names no view; write VIEW or SCHEMA.VIEW, with double quotes around a part that "
                    "has a dot",
                    text);
    *name = (TableName){*parts[1] ? unquote(parts[1]) : g_strdup(service->schema), unquote(parts[2])};
    return !most || strlen(name->name) <= most ||
           fail(error, ERROR_DATA, "the name \"%s\" has more than %zu bytes; shorten it", name->name, most);
}

/* As SQL would find it, or as it is written. */
static Table *find_plugin(const Service *service, const char *text, GError **error)
{
    g_auto(TableName) name = {0};
    Table *table = NULL;
    if (!parse_view_name(service, text, &name, error) || !db_find_table(service->db, &name, &table, error))
        return NULL;
    g_auto(TableName) folded = {g_ascii_strdown(name.schema, -1), g_ascii_strdown(name.name, -1)};
    if (!table && !db_find_table(service->db, &folded, &table, error))
        return NULL;
    return table ? table
                 : fail_null(
                       error, ENOENT,
                       "there is no view %s.%s; create it, after `deploy rules` if it is to read a rule view",
                       name.schema, name.name);
}

enum { HAS_FLOAT = 1 << 0, HAS_EXACT = 1 << 1 };

/* A union would turn them all into floats. */
static bool check_mixture(const Column *column, unsigned *kinds, GError **error)
{
    const Type *type = &column->type;
    if (column->storage == STORAGE_TYPED)
        *kinds |= type->kind == TYPE_REAL ? HAS_FLOAT : type_is_numeric(type->kind) ? HAS_EXACT : 0U;
    return *kinds != (HAS_FLOAT | HAS_EXACT) || fail(error, ERROR_DATA,
                                                     "column \"%s\" is a float in one plug-in and exact in "
                                                     "another, which would be rounded; cast one of them",
                                                     column->name);
}

static bool append_plugin(const Service *service, const Interface *interface, const char *view,
                          unsigned *kinds, GString *sql, GError **error)
{
    g_autoptr(Table) table = find_plugin(service, view, error);
    if (!table)
        return false;
    g_string_append(sql, sql->len ? "\nUNION ALL\nSELECT " : "SELECT ");
    for (size_t i = 0; interface->columns[i]; i++) {
        const char *name = interface->columns[i];
        const Column *column = name_match(name, table->shape);
        g_autofree char *its = column ? NULL : shape_list_names(table->shape);
        if (!column)
            return fail(error, ERROR_DATA, "its view %s has no column \"%s\", only %s; add it there", view,
                        name, its);
        if (!check_mixture(column, &kinds[i], error))
            return false;
        /* Alone, the name of a column that has gone would be a string to SQLite. */
        sql_append(sql, "%s%N.%N AS %N", i ? ", " : "", service->prefix, column->name, name);
    }
    sql_append(sql, " FROM %T AS %N", &table->name, service->prefix);
    return true;
}

static char *select_hub(const Build *build, const Interface *interface, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_autofree unsigned *kinds = g_new0(unsigned, g_strv_length(interface->columns));
    for (size_t i = 0; i < build->plugins->count; i++)
        if (strcmp(answer_text(build->plugins, i, INTERFACE), interface->name) == 0 &&
            !append_plugin(build->service, interface, answer_text(build->plugins, i, VIEW), kinds, sql,
                           error)) {
            g_prefix_error(error, "plug-in \"%s\": ", answer_text(build->plugins, i, PLUGIN));
            return NULL;
        }
    if (sql->len)
        return g_strdup(sql->str);
    for (char **name = interface->columns; *name; name++)
        sql_append(sql, "%s NULL AS %N", sql->len ? "," : "SELECT", *name);
    /* A SQLite client notices a new version only when it reads some table. */
    return sql_format("%s FROM %T AS %N WHERE 1 = 0", sql->str, &build->service->views,
                      build->service->prefix);
}

static bool add_view(Build *build, const char *text, ViewPlan plan, GError **error)
{
    g_auto(TableName) name = {0};
    if (!parse_view_name(build->service, text, &name, error))
        return false;
    if (g_str_has_prefix(name.name, OWN_NAME_PREFIX))
        return fail(error, ERROR_DATA,
                    "names that start with " OWN_NAME_PREFIX " are hidden; choose another");
    for (guint i = 0; i < build->views->len; i++) {
        const TableName *other = &g_array_index(build->views, View, i).name;
        if (strcmp(other->schema, name.schema) == 0 && g_ascii_strcasecmp(other->name, name.name) == 0)
            return fail(error, ERROR_DATA, "two views would be named %s; rename one in interfaces.csv", text);
    }
    plan.name = &name;
    View view = {table_name_copy(&name), !plan.table, build->service->viewer->spell(&plan)};
    g_array_append_val(build->views, view);
    return true;
}

static bool add_hub(Build *build, const Interface *interface, GError **error)
{
    g_autofree char *query = select_hub(build, interface, error);
    return query && add_view(build, interface->hub, (ViewPlan){.query = query}, error);
}

static bool add_rule_view(Build *build, const Interface *interface, GError **error)
{
    bool is_whole_table;
    if (!interface->rule_view)
        return !interface->rule_columns[1] ||
               fail(error, ERROR_DATA,
                    "it has tags, and no rule_view to show them; name one in interfaces.csv");
    g_autofree char *rules = rules_prepare(build->service, interface, error)
                                 ? rules_select(build->service, interface, &is_whole_table, error)
                                 : NULL;
    g_autofree char *query = rules ? sql_format("%s AS %N", rules, build->service->prefix) : NULL;
    return query && add_view(build, interface->rule_view,
                             (ViewPlan){NULL, query, &interface->rules, interface->rule_columns}, error);
}

static bool add_for_each(Build *build, bool (*add)(Build *, const Interface *, GError **), GError **error)
{
    for (size_t i = 0; i < build->interfaces.count; i++)
        if (!add(build, &build->interfaces.all[i], error)) {
            g_prefix_error(error, "interface \"%s\": ", build->interfaces.all[i].name);
            return false;
        }
    return true;
}

static bool read_plugins(Build *build, GError **error)
{
    const Service *service = build->service;
    g_autoptr(Answer) strays =
        db_ask(service->db, error,
               "SELECT plugin, interface FROM %T WHERE interface NOT IN (SELECT interface FROM %T)",
               &service->plugins, &service->interfaces);
    if (strays && strays->count)
        return fail(error, ERROR_DATA,
                    "plug-in \"%s\": there is no interface \"%s\"; add it to interfaces.csv",
                    answer_text(strays, 0, PLUGIN), answer_text(strays, 0, INTERFACE));
    return strays && (build->plugins =
                          db_ask(service->db, error,
                                 "SELECT " PLUGIN_COLUMNS " FROM %T ORDER BY \"position\" NULLS LAST, plugin",
                                 &service->plugins));
}

static bool keep_version(const Build *build, bool has_hubs, int64_t *version, GError **error)
{
    const Service *service = build->service;
    g_autofree char *now = service_now();
    bool done = db_integer(service->db, version, error, "SELECT coalesce(max(version), 0) + 1 FROM %T",
                           &service->versions) &&
                ask_succeeded(db_ask_with(service->db, PARAMETERS(now), error,
                                          "INSERT INTO %T VALUES (%I, $1, NULL, 'built', NULL, %I)",
                                          &service->versions, *version, (int64_t)has_hubs));
    for (guint i = 0; done && i < build->views->len; i++) {
        const View *view = &g_array_index(build->views, View, i);
        done =
            ask_succeeded(db_ask_with(service->db, PARAMETERS(view->name.schema, view->name.name, view->code),
                                      error, "INSERT INTO %T VALUES (%I, %I, %I, $1, $2, $3)",
                                      &service->views, *version, (int64_t)i, (int64_t)view->is_hub));
    }
    return done;
}

bool service_build(const Service *service, bool rules_only, int64_t *version, GError **error)
{
    g_auto(Build) build = {service, .views = g_array_new(false, false, sizeof(View))};
    g_array_set_clear_func(build.views, view_clear);
    return service->db->driver->lock_table(service->db, &service->versions, MODE_UPSERT, error) &&
           interfaces_read(service, NULL, &build.interfaces, error) && read_plugins(&build, error) &&
           add_for_each(&build, add_rule_view, error) &&
           (rules_only || add_for_each(&build, add_hub, error)) &&
           keep_version(&build, !rules_only, version, error);
}
