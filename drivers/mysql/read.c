/* The SQL that reads a selection. A table's rows come in the order of its primary key. */
#include "driver.h"

/* A FLOAT would be printed with only six digits, and a BIT as bytes. */
static void append_column(GString *sql, const char *name, const Column *column)
{
    bool is_single = column->type.kind == TYPE_REAL && column->type.bits == 32;
    bool is_bits = column->native_type && g_str_has_prefix(column->native_type, "bit(");
    sql_append(sql, is_single ? "(%N + 0e0)" : is_bits ? "(%N + 0)" : "%N", name);
}

static bool append_origin(Mysql *my, GString *sql, const Selection *selection, GError **error)
{
    if (selection->table) {
        g_auto(Located) located = my_locate_table(my, &selection->table->name);
        /* Without a key to sort by, an index that has the columns would set the order. */
        sql_append(sql, " FROM %s%s", located.rows,
                   selection_is_stretch(selection) && !selection->whole->key ? " USE INDEX ()" : "");
        return true;
    }
    g_autofree char *single = sql_single_statement(selection->query, SQL_BRACKET_NAMES, error);
    g_autofree char *ready = single ? my_prepare_fragment(my, single, error) : NULL;
    /* A derived table loses its order unless it has a limit. */
    bool needs_limit = ready && !sql_has_limit(ready, SQL_BRACKET_NAMES);
    if (ready)
        sql_append(sql, " FROM (%s\n%s) query", ready, needs_limit ? "LIMIT 18446744073709551615" : "");
    return ready != NULL;
}

static void append_comparison(GString *sql, const Selection *selection, const char *name,
                              const char *comparison, Value value)
{
    const Type *type = &shape_find(selection->whole, name)->type;
    bool is_single = type->kind == TYPE_REAL && type->bits == 32;
    /* The session is in UTC, and not every server reads a zone. */
    if (type->kind == TYPE_TIMESTAMPTZ && value.kind == VALUE_TEXT && value.length > 3 &&
        value.bytes[value.length - 3] == '+')
        value.length -= 3;
    sql_append(sql, " AND %N %s %s", name, comparison, is_single ? "CAST(" : "");
    my_append_value(sql, &value);
    g_string_append(sql, is_single ? " AS FLOAT)" : "");
}

static bool append_conditions(Mysql *my, GString *sql, const Selection *selection, const Shard *shard,
                              GError **error)
{
    g_autofree char *where =
        selection->where ? my_prepare_fragment(my, selection->where, error) : g_strdup("TRUE");
    if (!where)
        return false;
    sql_append(sql, " WHERE (%s\n)", where);
    if (selection->floor.column)
        sql_append(sql, " AND %N IS NOT NULL", selection->floor.column);
    if (selection->floor.column && selection->floor.value.kind != VALUE_NULL)
        append_comparison(sql, selection, selection->floor.column, ">=", selection->floor.value);
    for (size_t i = 0; i < selection_count_matches(selection); i++) {
        const Match *match = selection->matches->pdata[i];
        append_comparison(sql, selection, match->column, "=", match->value);
    }
    if (shard && shard->has_low)
        sql_append(sql, " AND %N >= %I", shard->column ? shard->column : *selection->whole->key, shard->low);
    if (shard && shard->has_high)
        sql_append(sql, " AND %N < %I", shard->column ? shard->column : *selection->whole->key, shard->high);
    return true;
}

RowSource *my_read(Connection *db, const Selection *selection, const Shard *shard, GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (size_t i = 0; i < selection->shape->count; i++) {
        const char *name = selection->shape->columns[i].name;
        append_column(g_string_append(sql, i ? ", " : ""), name, shape_find(selection->whole, name));
    }
    if (!append_origin(my_of(db), sql, selection, error) ||
        !append_conditions(my_of(db), sql, selection, shard, error))
        return NULL;
    for (size_t i = 0; i < selection->order_count; i++)
        sql_append(sql, "%s %N%s", i ? "," : " ORDER BY", selection->order[i].column,
                   selection->order[i].descending ? " DESC" : "");
    if (!selection->order_count && !selection->where && !selection->floor.column && selection->whole->key)
        sql_append(sql, " ORDER BY %L", selection->whole->key);
    if (selection->limit != NO_COUNT || selection->offset)
        sql_append(sql, " LIMIT %I OFFSET %I", selection->limit == NO_COUNT ? INT64_MAX : selection->limit,
                   selection->offset);
    return my_fetch_rows(my_of(db), selection->shape, g_strdup(sql->str));
}

/* A table without transactions has no snapshot, so only one statement reads it whole. */
GArray *my_plan_shards(Connection *db, const Selection *selection, size_t wanted, GError **error)
{
    const Shape *shape = selection->whole;
    const Column *key = shape->key && wanted > 1 ? shape_find(shape, *shape->key) : NULL;
    g_auto(Located) located = my_locate_table(my_of(db), &selection->table->name);
    g_autoptr(Answer) edges = NULL;
    g_autofree char *engine = NULL;
    if (key && key->type.kind == TYPE_INTEGER &&
        (!my_find_unsafe_engine(my_of(db), &located.table, &engine, error) ||
         (!engine && !(edges = my_ask(my_of(db), error, "SELECT MIN(%N) + 0, MAX(%N) + 0 FROM %s", key->name,
                                      key->name, located.rows)))))
        return NULL;
    uint64_t least = edges ? (uint64_t)answer_integer(edges, 0, 0) : 0,
             span = edges ? (uint64_t)answer_integer(edges, 0, 1) - least : 0;
    uint64_t width = span / MAX(wanted, 2) + 1, count = span / width + 1;
    GArray *shards = shards_new();
    for (uint64_t i = 0; i < count; i++) {
        Shard shard = {
            {0}, i > 0, i + 1 < count, (int64_t)(least + i * width), (int64_t)(least + (i + 1) * width)};
        g_array_append_val(shards, shard);
    }
    return shards;
}

bool my_count_rows(Connection *db, const Table *table, int64_t limit, int64_t *count, GError **error)
{
    g_auto(Located) located = my_locate_table(my_of(db), &table->name);
    g_autoptr(Answer) counted =
        limit < 0 || limit == INT64_MAX
            ? my_ask(my_of(db), error, "SELECT COUNT(*) FROM %s", located.rows)
            : my_ask(my_of(db), error, "SELECT COUNT(*) FROM (SELECT 1 FROM %s LIMIT %I) counted",
                     located.rows, limit);
    *count = counted ? answer_integer(counted, 0, 0) : 0;
    return counted != NULL;
}
