/* The keys, checks and indexes of a new table, which are added once its rows are in. */
#include "postgres.h"
#include "spoolfs/ddl.h"

/* Clears a name that cannot be used, so that the server chooses one. An index's must be new to its schema. */
static bool vet_name(Postgres *pg, const Table *table, bool of_index, char **name, GError **error)
{
    bool unusable = !*name || strlen(*name) > PG_MAX_NAME_BYTES;
    if (!unusable) {
        g_autofree char *own = sql_format("%T", &table->name);
        g_autofree char *index = sql_format("%N.%N", table->name.schema, *name);
        if (!pg_ask_flag(pg, &unusable, error,
                         "SELECT (%s AND to_regclass(%Q) IS NOT NULL) OR EXISTS (SELECT FROM pg_constraint"
                         " WHERE conrelid = %Q::regclass AND conname = %Q)",
                         of_index ? "true" : "false", index, own, *name))
            return false;
    }
    if (unusable)
        *name = NULL;
    return true;
}

static bool add_constraint(Postgres *pg, const Table *table, Constraint constraint, GError **error)
{
    bool native = table_speaks(table, PG_DIALECT);
    g_autofree char *what = ddl_name_constraint(&constraint);
    g_autofree char *portable = NULL;
    if (!native && constraint.expression) {
        portable = constraint.kind == CONSTRAINT_CHECK
                       ? sql_make_portable(constraint.expression, table->shape)
                       : NULL;
        if (!portable)
            return pg_try(pg, table, NULL, what, error);
        constraint.expression = portable;
    }
    if (!native)
        constraint.extras = NULL;
    bool has_index = constraint.kind != CONSTRAINT_CHECK && constraint.kind != CONSTRAINT_FOREIGN;
    if (!vet_name(pg, table, has_index, &constraint.name, error))
        return false;

    g_autoptr(GString) sql = g_string_new(NULL);
    sql_append(sql, "ALTER TABLE %T ADD ", &table->name);
    ddl_append_constraint(sql, &constraint);
    return native ? pg_run(pg, error, "%s", sql->str) : pg_try(pg, table, sql->str, what, error);
}

static bool add_index(Postgres *pg, const Table *table, Index index, GError **error)
{
    bool native = table_speaks(table, PG_DIALECT);
    g_autofree char *what = g_strdup_printf("index \"%s\"", index.name ? index.name : index.keys);
    g_autofree char *keys = native ? NULL : sql_make_portable_keys(index.keys, table->shape);
    g_autofree char *predicate =
        native || !index.predicate ? NULL : sql_make_portable(index.predicate, table->shape);
    if (!native) {
        if (!keys || (index.predicate && !predicate))
            return pg_try(pg, table, NULL, what, error);
        index = (Index){.name = index.name, .unique = index.unique, .keys = keys, .predicate = predicate};
    }
    if (!vet_name(pg, table, true, &index.name, error))
        return false;
    g_autoptr(GString) sql = g_string_new(NULL);
    ddl_append_index(sql, &index, &table->name);
    return native ? pg_run(pg, error, "%s", sql->str) : pg_try(pg, table, sql->str, what, error);
}

static bool add_indexes(Postgres *pg, const Table *table, GError **error)
{
    bool has_primary = false;
    for (guint i = 0; i < table->constraints->len; i++) {
        const Constraint *constraint = table->constraints->pdata[i];
        has_primary = has_primary || constraint->kind == CONSTRAINT_PRIMARY;
        if (constraint->kind != CONSTRAINT_FOREIGN && !add_constraint(pg, table, *constraint, error))
            return false;
    }
    Constraint primary = {.kind = CONSTRAINT_PRIMARY, .columns = table->shape->key};
    if (!has_primary && primary.columns && !add_constraint(pg, table, primary, error))
        return false;
    for (guint i = 0; i < table->indexes->len; i++)
        if (!add_index(pg, table, *(Index *)table->indexes->pdata[i], error))
            return false;
    return true;
}

bool pg_create_indexes(Connection *db, const Table *table, Blame *blame, GError **error)
{
    Postgres *pg = pg_of(db);
    g_autofree char *path = pg_enter_schema(pg, table->name.schema, false, error);
    if (path && add_indexes(pg, table, error))
        return pg_leave_schema(pg, path, error);
    pg_blame_key(pg, blame);
    pg_advise_on_missing_object(pg, error);
    return false;
}

static bool add_foreign_key(Postgres *pg, const Table *table, Constraint key, GError **error)
{
    if (!key.referenced.schema)
        key.referenced.schema = table->name.schema;
    bool exists;
    if (!pg_take_flag(pg_query_about(pg, "SELECT to_regclass($1) IS NOT NULL", &key.referenced, error),
                      &exists))
        return false;
    if (exists)
        return add_constraint(pg, table, key, error);
    g_autofree char *what = ddl_name_constraint(&key);
    notes_add(pg->base.notes, "table \"%s\": left out %s, because schema \"%s\" has no table \"%s\"",
              table->name.name, what, key.referenced.schema, key.referenced.name);
    return true;
}

bool pg_create_foreign_keys(Connection *db, const Table *table, GError **error)
{
    for (guint i = 0; i < table->constraints->len; i++) {
        const Constraint *constraint = table->constraints->pdata[i];
        if (constraint->kind == CONSTRAINT_FOREIGN && !add_foreign_key(pg_of(db), table, *constraint, error))
            return false;
    }
    return true;
}
