/* The rows of interfaces.csv, and the table of rules that each has. */
#include "services/internal.h"
#include "staging/bookmarks.h"

enum { NAME, HUB, COLUMNS, RULE_VIEW, TAGS };

static char **split_names(const Service *service, const char *first, const char *list, const char *what,
                          GError **error)
{
    size_t most = service->db->driver->max_name_bytes;
    bool is_blank = !list || !list[strspn(list, " \t")];
    g_autofree char *all = g_strconcat(first, *first && !is_blank ? "," : "", is_blank ? "" : list, NULL);
    g_auto(GStrv) names = g_strsplit(all, ",", -1);
    for (char **name = names; *name; name++) {
        if (!*g_strstrip(*name) || (most && strlen(*name) > most))
            return fail_null(error, ERROR_DATA,
                             "one of its %s is empty, or too long a name; write them as a,b,c", what);
        if (g_ascii_strcasecmp(*name, "_rowid_") == 0)
            return fail_null(error, ERROR_DATA, "_rowid_ is SQLite's name for a row itself; choose another");
        for (char **before = names; before < name; before++)
            if (g_ascii_strcasecmp(*before, *name) == 0)
                return fail_null(error, ERROR_DATA, "its %s would have \"%s\" twice; rename one", what,
                                 *name);
    }
    return *names ? g_steal_pointer(&names)
                  : fail_null(error, ERROR_DATA, "it has no %s; write them as a,b,c", what);
}

static bool take_interface(const Service *service, const Answer *rows, size_t row, Interface *interface,
                           GError **error)
{
    const char *rule_view = answer_text(rows, row, RULE_VIEW);
    g_autofree char *digest = bookmark_digest(PARAMETERS(answer_text(rows, row, NAME)));
    *interface = (Interface){answer_text(rows, row, NAME), answer_text(rows, row, HUB),
                             rule_view && *rule_view ? rule_view : NULL,
                             .rules = {service->schema, g_strjoin("_", service->prefix, digest, NULL)}};
    if ((interface->columns = split_names(service, "", answer_text(rows, row, COLUMNS), "columns", error)) &&
        (interface->rule_columns =
             split_names(service, RULES_OWNER_COLUMN, answer_text(rows, row, TAGS), "tags", error)))
        return true;
    g_prefix_error(error, "interface \"%s\": ", interface->name);
    return false;
}

bool interfaces_read(const Service *service, const char *only, Interfaces *interfaces, GError **error)
{
    Answer *rows = interfaces->rows =
        db_ask(service->db, error, "SELECT " INTERFACE_COLUMNS " FROM %T ORDER BY 1", &service->interfaces);
    if (!rows)
        return false;
    interfaces->all = g_new0(Interface, rows->count + 1);
    for (size_t i = 0; i < rows->count; i++)
        if ((!only || strcmp(only, answer_text(rows, i, NAME)) == 0) &&
            !take_interface(service, rows, i, &interfaces->all[interfaces->count++], error))
            return false;
    return !only || interfaces->count ||
           fail(error, ENOENT, "there is no interface \"%s\"; add it to interfaces.csv first", only);
}

void interfaces_clear(Interfaces *interfaces)
{
    for (size_t i = 0; i < interfaces->count; i++) {
        g_strfreev(interfaces->all[i].columns);
        g_strfreev(interfaces->all[i].rule_columns);
        g_free(interfaces->all[i].rules.name);
    }
    g_free(interfaces->all);
    answer_free(interfaces->rows);
}

bool rules_prepare(const Service *service, const Interface *interface, GError **error)
{
    Connection *db = service->db;
    g_autoptr(Table) table =
        db_run(db, error, "CREATE TABLE IF NOT EXISTS %T (" RULES_OWNER_COLUMN " text NOT NULL)",
               &interface->rules)
            ? db->driver->describe(db, &interface->rules, error)
            : NULL;
    for (char **tag = interface->rule_columns; table && *tag; tag++)
        if (!shape_find_namesake(table->shape, *tag) &&
            !db_run(db, error, "ALTER TABLE %T ADD COLUMN %N " OPTIONAL_TEXT, &interface->rules, *tag))
            return false;
    return table != NULL;
}

char *rules_select(const Service *service, const Interface *interface, bool *is_whole_table, GError **error)
{
    g_autoptr(Table) table = NULL;
    if (!db_find_table(service->db, &interface->rules, &table, error))
        return NULL;
    GString *sql = g_string_new("SELECT ");
    *is_whole_table = table && table->shape->count == g_strv_length(interface->rule_columns);
    for (size_t i = 0; interface->rule_columns[i]; i++) {
        const char *tag = interface->rule_columns[i];
        const Column *column = table ? shape_find_namesake(table->shape, tag) : NULL;
        g_autofree char *value = column ? sql_format("%N", column->name) : g_strdup("CAST(NULL AS text)");
        bool is_renamed = !column || strcmp(column->name, tag) != 0;
        sql_append(sql, is_renamed ? "%s%s AS %N" : "%s%s", i ? ", " : "", value, tag);
        *is_whole_table = *is_whole_table && !is_renamed && column == &table->shape->columns[i];
    }
    sql_append(sql, table ? " FROM %T" : " WHERE 1 = 0", &interface->rules);
    return g_string_free(sql, false);
}
