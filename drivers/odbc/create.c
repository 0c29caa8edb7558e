/* A new table gets its columns and its primary key. The rest of a definition has no form that every database
 * takes. */
#include "driver.h"
#include "spoolfs/ddl.h"

static bool append_column(Odbc *odbc, GString *sql, const Table *table, const Column *column, GError **error)
{
    bool is_key = table->shape->key && g_strv_contains((const char *const *)table->shape->key, column->name);
    g_autofree char *type = odbc_declare_type(odbc, &column->type, is_key, error);
    if (!type)
        return false;
    bool not_null = column->not_null || is_key;
    if (not_null && g_str_has_suffix(type, " NULL"))
        type[strlen(type) - strlen(" NULL")] = '\0';
    sql_append(sql, "%N %s%s", column->name, type, not_null ? " NOT NULL" : "");
    if (column_has_default(column))
        notes_add(odbc->base.notes, "table \"%s\"" NOTE_LEFT_OUT "what fills column \"%s\"", table->name.name,
                  column->name);
    return true;
}

bool odbc_create_table(Connection *db, const Table *table, GError **error)
{
    Odbc *odbc = odbc_of(db);
    bool commits = odbc->transactions != SQL_TC_ALL;
    g_autofree char *name = odbc_name_table(odbc, &table->name);
    g_autoptr(GString) sql = g_string_new(NULL);
    if (commits && odbc->has_changed_tables)
        return fail(error, ERROR_DATA,
                    "this database commits when it makes a table, so one transaction cannot also change "
                    "others; use commit=table");
    for (size_t i = 0; i < table->shape->count; i++)
        if (!append_column(odbc, g_string_append(sql, i ? ", " : ""), table, &table->shape->columns[i],
                           error))
            return false;
    if (table->shape->key)
        sql_append(sql, ", PRIMARY KEY (%L)", table->shape->key);
    if (!odbc_run(odbc, error, "CREATE TABLE %s (%s)", name, sql->str))
        return false;
    if (commits)
        g_ptr_array_add(odbc->undoing, sql_format("DROP TABLE %s", name));
    return true;
}

bool odbc_create_indexes(Connection *db, const Table *table, G_GNUC_UNUSED Blame *blame,
                         G_GNUC_UNUSED GError **error)
{
    for (guint i = 0; i < table->constraints->len; i++) {
        const Constraint *constraint = table->constraints->pdata[i];
        g_autofree char *what = ddl_name_constraint(constraint);
        if (constraint->kind != CONSTRAINT_PRIMARY)
            notes_add(db->notes, "table \"%s\"" NOTE_LEFT_OUT "%s", table->name.name, what);
    }
    for (guint i = 0; i < table->indexes->len; i++)
        notes_add(db->notes, "table \"%s\"" NOTE_LEFT_OUT "the index on %s", table->name.name,
                  ((Index *)table->indexes->pdata[i])->keys);
    return true;
}

/* They have been noted as left out. */
bool odbc_create_foreign_keys(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED const Table *table,
                              G_GNUC_UNUSED GError **error)
{
    return true;
}

bool odbc_drop_table(Connection *db, const TableName *name, GError **error)
{
    g_autofree char *quoted = odbc_name_table(odbc_of(db), name);
    if (odbc_of(db)->transactions == SQL_TC_ALL)
        return odbc_run(odbc_of(db), error, "DROP TABLE %s", quoted);
    odbc_of(db)->drops_users_table |= !g_str_has_prefix(name->name, OWN_NAME_PREFIX);
    g_ptr_array_add(odbc_of(db)->drops, sql_format("DROP TABLE %s", quoted));
    return true;
}
