/* The SQL that reads a selection. There is no standard LIMIT, so rows are counted as they come. */
#include "driver.h"

static void append_ours(const Statement *statement, GString *sql, char *ours)
{
    g_autofree char *owned = ours, *requoted = odbc_requote(statement->odbc, owned);
    g_string_append(sql, requoted);
}

static void append_comparison(Statement *statement, GString *sql, const char *column, const char *comparison,
                              const Value *value)
{
    append_ours(statement, sql, sql_format(" AND %N %s ?", column, comparison));
    g_ptr_array_add(statement->values, value->kind == VALUE_BOOLEAN ? g_strdup(value->integer ? "1" : "0")
                                                                    : value_to_string(value));
}

static bool append_origin(Statement *statement, GString *sql, const Selection *selection, GError **error)
{
    g_string_append(sql, " FROM ");
    if (selection->table) {
        append_ours(statement, sql, odbc_name_table(statement->odbc, &selection->table->name));
        return true;
    }
    g_autofree char *single = sql_single_statement(selection->query, SQL_BRACKET_NAMES, error);
    if (!single || !statement_append_fragment(statement, g_string_append_c(sql, '('), single, error))
        return false;
    const char *limit = statement->odbc->product->endless_limit;
    sql_append(sql, "\n%s) q", limit && !sql_has_limit(single, SQL_BRACKET_NAMES) ? limit : "");
    return true;
}

static bool append_conditions(Statement *statement, GString *sql, const Selection *selection,
                              const Shard *shard, GError **error)
{
    if (!statement_append_fragment(statement, g_string_append(sql, " WHERE ("),
                                   selection->where ? selection->where : "1 = 1", error))
        return false;
    g_string_append(sql, "\n)");
    if (selection->floor.column)
        append_ours(statement, sql, sql_format(" AND %N IS NOT NULL", selection->floor.column));
    if (selection->floor.column && selection->floor.value.kind != VALUE_NULL)
        append_comparison(statement, sql, selection->floor.column, ">=", &selection->floor.value);
    for (size_t i = 0; i < selection_count_matches(selection); i++) {
        const Match *match = selection->matches->pdata[i];
        if (match->value.kind == VALUE_BLOB)
            return fail(error, ERROR_DATA,
                        "the " ODBC_DIALECT " driver has no find= on binary values; use where=");
        append_comparison(statement, sql, match->column, "=", &match->value);
    }
    if (shard && shard->has_low)
        append_ours(statement, sql, sql_format(" AND %N >= %I", shard->column, shard->low));
    if (shard && shard->has_high)
        append_ours(statement, sql, sql_format(" AND %N < %I", shard->column, shard->high));
    return true;
}

static const char *choose_form(const Product *product, TypeKind kind)
{
    if (kind == TYPE_REAL || (product->has_loose_types && type_is_numeric(kind)))
        return product->select_real;
    if (type_is_temporal(kind))
        return product->select_time;
    return kind == TYPE_TEXT ? product->select_bytes : NULL;
}

RowSource *odbc_read(Connection *db, const Selection *selection, const Shard *shard, GError **error)
{
    const Product *product = odbc_of(db)->product;
    g_auto(Statement) statement = statement_of(odbc_of(db));
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (size_t i = 0; i < selection->shape->count; i++) {
        const Column *column = &selection->shape->columns[i];
        const char *form = choose_form(product, column->type.kind);
        append_ours(&statement, g_string_append(sql, i ? ", " : ""),
                    sql_format(form ? form : "%N", column->name, column->name, column->name));
    }
    if (!append_origin(&statement, sql, selection, error) ||
        !append_conditions(&statement, sql, selection, shard, error))
        return NULL;
    /* With the table's name, a column is not taken for what was selected under its name. */
    for (size_t i = 0; i < selection->order_count; i++)
        append_ours(&statement, sql,
                    sql_format("%s %N.%N%s", i ? "," : " ORDER BY",
                               selection->table ? selection->table->name.name : "q",
                               selection->order[i].column, selection->order[i].descending ? " DESC" : ""));
    if (!selection->order_count && selection->table && selection->whole->key && !selection->where)
        append_ours(&statement, sql, sql_format(" ORDER BY %L", selection->whole->key));
    return odbc_fetch_rows(&statement, g_strdup(sql->str), selection);
}

GArray *odbc_plan_shards(G_GNUC_UNUSED Connection *db, G_GNUC_UNUSED const Selection *selection,
                         G_GNUC_UNUSED size_t wanted, G_GNUC_UNUSED GError **error)
{
    return g_array_append_vals(shards_new(), &(Shard){0}, 1);
}

bool odbc_count_rows(Connection *db, const Table *table, int64_t limit, int64_t *count, GError **error)
{
    g_autofree char *name = odbc_name_table(odbc_of(db), &table->name);
    g_autoptr(Answer) counted =
        odbc_ask_text(odbc_of(db), sql_format("SELECT COUNT(*) FROM %s", name), error);
    *count = counted ? (int64_t)MIN((uint64_t)answer_integer(counted, 0, 0), (uint64_t)limit) : 0;
    return counted != NULL;
}
