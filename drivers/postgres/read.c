/* The SQL that reads a selection. */
#include "postgres.h"

static void append_columns(GString *sql, const Shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        sql_append(sql, i ? ", %N" : "%N", shape->columns[i].name);
}

static bool append_origin(Postgres *pg, GString *sql, const Selection *selection, const Shard *shard,
                          GError **error)
{
    if (shard && shard->part.name) {
        sql_append(sql, "ONLY %T", &shard->part);
    } else if (selection->table) {
        g_autofree char *rows = pg_own_rows(selection->table);
        g_string_append(sql, rows);
    } else {
        g_autofree char *query = pg_check_query(pg, selection->query, error);
        if (!query)
            return false;
        sql_append(sql, "(%s\n) query%s", query, selection->whole->count ? "(" : "");
        append_columns(sql, selection->whole);
        g_string_append(sql, selection->whole->count ? ")" : "");
    }
    return true;
}

static void append_bound(GString *sql, const Shard *shard, const char *comparison, int64_t bound)
{
    if (shard->column)
        sql_append(sql, " AND %N %s %I", shard->column, comparison, bound);
    else
        sql_append(sql, " AND ctid %s '(%I,0)'", comparison, bound);
}

/* COPY takes no parameters, so the value is bound to a setting. */
static bool append_floor(Postgres *pg, GString *sql, const Selection *selection, GError **error)
{
    const Floor *floor = &selection->floor;
    if (!floor->column)
        return true;
    sql_append(sql, " AND %N IS NOT NULL", floor->column);
    if (floor->value.kind == VALUE_NULL)
        return true;
    const Column *column = shape_find(selection->whole, floor->column);
    g_autofree char *type = column->type_name ? g_strdup(column->type_name) : type_spell(&column->type);
    g_autofree char *value = value_to_string(&floor->value);
    sql_append(sql, " AND %N >= current_setting('spoolfs.floor')::%s", floor->column, type);
    return pg_succeeded(
        pg_query(pg, "SELECT set_config('spoolfs.floor', $1, true)", PARAMETERS(value), error));
}

/* A cast to the declared type would cut the value to its length, or judge it by a domain's rules. CASE gives
 * the base type. An enum has no value that is not one of its labels. */
static PGresult *find_base_type(Postgres *pg, const Column *column, const char *value, GError **error)
{
    g_autofree char *declared = column->type_name ? g_strdup(column->type_name) : type_spell(&column->type);
    g_autofree char *sql =
        sql_format("SELECT format_type(oid, -1), typtype <> 'e' OR $1 IN (SELECT enumlabel::text FROM "
                   "pg_enum WHERE enumtypid = t.oid)"
                   " FROM pg_type t WHERE oid = pg_typeof(CASE WHEN false THEN NULL::%s END)",
                   declared);
    return pg_query(pg, sql, PARAMETERS(value), error);
}

static bool append_matches(Postgres *pg, GString *sql, const Selection *selection, GError **error)
{
    for (size_t i = 0; i < selection_count_matches(selection); i++) {
        const Match *match = selection->matches->pdata[i];
        const Column *column = shape_find(selection->whole, match->column);
        g_autofree char *setting = g_strdup_printf("spoolfs.find_%zu", i);
        g_autofree char *value = value_to_string(&match->value);
        g_autoptr(PGresult) base = find_base_type(pg, column, value, error);
        if (!base ||
            !pg_succeeded(pg_query(pg, "SELECT set_config($1, $2, true)", PARAMETERS(setting, value), error)))
            return false;
        sql_append(sql, pg_flag(base, 0, 1) ? " AND %N = current_setting(%Q)%s::%s" : " AND false",
                   match->column, setting,
                   column->type.kind == TYPE_INTEGER && !column->type.array ? "::numeric" : "",
                   PQgetvalue(base, 0, 0));
    }
    return true;
}

/* An index would give the rows in its own order. A role that has only some columns cannot see their places.
 */
static bool append_table_order(Postgres *pg, GString *sql, const Selection *selection, GError **error)
{
    bool may_see = false;
    if (selection_count_matches(selection) && !selection->order_count && selection->table &&
        selection->table->kind != TABLE_VIEW &&
        !pg_take_flag(pg_query_about(pg, "SELECT has_table_privilege($1::text, 'SELECT')",
                                     &selection->table->name, error),
                      &may_see))
        return false;
    g_string_append(sql, may_see ? " ORDER BY tableoid, ctid" : "");
    return true;
}

static char *build_select(Postgres *pg, const Selection *selection, const Shard *shard, GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT ");
    append_columns(sql, selection->shape);
    g_string_append(sql, " FROM ");
    if (!append_origin(pg, sql, selection, shard, error) ||
        (selection->where && !sql_check_fragment(selection->where, SQL_RICH_STRINGS, error)))
        return NULL;
    sql_append(sql, " WHERE (%s\n)", selection->where ? selection->where : "true");
    if (!append_floor(pg, sql, selection, error) || !append_matches(pg, sql, selection, error))
        return NULL;
    if (shard && shard->has_low)
        append_bound(sql, shard, ">=", shard->low);
    if (shard && shard->has_high)
        append_bound(sql, shard, "<", shard->high);
    for (size_t i = 0; i < selection->order_count; i++)
        sql_append(sql, "%s %N%s", i ? "," : " ORDER BY", selection->order[i].column,
                   selection->order[i].descending ? " DESC" : "");
    if (!append_table_order(pg, sql, selection, error))
        return NULL;
    if (selection->limit != NO_COUNT)
        sql_append(sql, " LIMIT %I", selection->limit);
    if (selection->offset)
        sql_append(sql, " OFFSET %I", selection->offset);
    return !selection->where || pg_prepare(pg, sql->str, error) ? g_strdup(sql->str) : NULL;
}

/* COPY of a table costs the server less than COPY of a query, but takes no generated column. */
static bool copies_directly(const Selection *selection, const Shard *shard)
{
    if (!selection_is_plain_scan(selection) || !selection->shape->count ||
        (shard && (shard->has_low || shard->has_high)))
        return false;
    for (size_t i = 0; i < selection->shape->count; i++) {
        const char *name = selection->shape->columns[i].name;
        const Column *column = shape_find(selection->table->shape, name);
        if (!column || column->generated_sql ||
            shape_find(selection->shape, name) != &selection->shape->columns[i])
            return false;
    }
    return selection->table->kind == TABLE_PLAIN || (shard && shard->part.name);
}

static char *build_copy(const Selection *selection, const Shard *shard, const char *select)
{
    if (!copies_directly(selection, shard))
        return sql_format("COPY (%s) TO STDOUT", select);
    g_autoptr(GString) columns = g_string_new(NULL);
    append_columns(columns, selection->shape);
    return sql_format("COPY %T (%s) TO STDOUT",
                      shard && shard->part.name ? &shard->part : &selection->table->name, columns->str);
}

/* An index or parallel workers would give a plain scan's rows in an order that depends on the plan. */
static bool pin_scans(Postgres *pg, bool pinned, GError **error)
{
    if (pg->scans_pinned == pinned)
        return true;
    pg->scans_pinned = pinned;
    const char *value = pinned ? "0" : "DEFAULT";
    g_autofree char *sql = sql_format("SET LOCAL enable_indexonlyscan = %s; SET LOCAL jit = %s;"
                                      "SET LOCAL max_parallel_workers_per_gather = %s",
                                      value, value, value);
    return pg_script(pg, sql, error);
}

static bool note_heirs(Postgres *pg, const Table *table, const Shard *shard, GError **error)
{
    if (!pg->base.notes || !table || table->kind != TABLE_PLAIN || (shard && shard->has_low))
        return true;
    bool inherited;
    if (!pg_take_flag(pg_query_about(pg,
                                     "SELECT true FROM pg_inherits WHERE inhparent = $1::regclass LIMIT 1",
                                     &table->name, error),
                      &inherited))
        return false;
    if (inherited)
        notes_add(pg->base.notes,
                  "the rows of tables that inherit from \"%s\" are in those tables' own files",
                  table->name.name);
    return true;
}

RowSource *pg_read(Connection *db, const Selection *selection, const Shard *shard, GError **error)
{
    Postgres *pg = pg_of(db);
    if (!pin_scans(pg, selection_is_stretch(selection), error) ||
        !note_heirs(pg, selection->table, shard, error))
        return NULL;
    g_autoptr(GPtrArray) values = g_ptr_array_new();
    g_autofree char *written = build_select(pg, selection, shard, error);
    g_autofree char *select = written ? pg_number_parameters(pg, written, values, error) : NULL;
    if (!select)
        return NULL;
    if (values->pdata[0])
        return pg_read_bound(pg, selection->shape, select, values, error);
    return pg_copy_out(pg, selection->shape, build_copy(selection, shard, select));
}

bool pg_count_rows(Connection *db, const Table *table, int64_t limit, int64_t *count, GError **error)
{
    g_autofree char *rows = pg_own_rows(table);
    g_autoptr(PGresult) result =
        pg_ask(pg_of(db), error, "SELECT count(*) FROM (SELECT FROM %s LIMIT %I) counted", rows,
               limit < 0 ? INT64_MAX : limit);
    if (result)
        *count = pg_integer(result, 0, 0);
    return result != NULL;
}
