/* Listings and descriptions. */
#include "driver.h"

Located my_locate_table(const Mysql *my, const TableName *name)
{
    g_auto(GStrv) parts = g_strsplit(name->name, MY_PARTITION_MARK, 2);
    Located located = {{g_strdup(name->schema), g_strdup(parts[0])}};
    for (guint i = 0; i < my->new_tables->len; i++) {
        const NewTable *table = &g_array_index(my->new_tables, NewTable, i);
        if (!table_name_equal(&table->name, name))
            continue;
        table_name_clear(&located.table);
        located = (Located){table_name_copy(&table->hidden), .is_new = true};
    }
    located.rows = sql_format(parts[0] && parts[1] ? "%T PARTITION (%N)" : "%T", &located.table,
                              parts[0] ? parts[1] : NULL);
    return located;
}

void located_clear(Located *located)
{
    table_name_clear(&located->table);
    g_free(located->rows);
}

char **my_list_schemas(Connection *db, GError **error)
{
    g_autoptr(Answer) names =
        my_ask(my_of(db), error,
               "SELECT schema_name FROM information_schema.schemata WHERE schema_name NOT IN "
               "('information_schema', 'performance_schema', 'mysql', 'sys') ORDER BY 1");
    return names ? answer_column(names, 0) : NULL;
}

static TableEntry *add_partition(GPtrArray *entries, TableEntry *parent, const char *table, const char *name)
{
    g_autofree char *whole = g_strconcat(table, MY_PARTITION_MARK, name, NULL);
    TableEntry *entry = table_entries_add(entries, parent->name.schema, whole, TABLE_PLAIN);
    entry->label = entry->name.name + strlen(whole) - strlen(name);
    entry->parent = parent;
    parent->kind = TABLE_PARTITIONED;
    return entry;
}

static bool add_partitions(Mysql *my, GPtrArray *entries, TableEntry *table, GError **error)
{
    g_autoptr(Answer) parts = my_ask(
        my, error,
        "SELECT partition_name, subpartition_name, data_length FROM information_schema.partitions WHERE "
        "table_schema = %Q AND table_name = %Q"
        " AND partition_name IS NOT NULL ORDER BY partition_ordinal_position, subpartition_ordinal_position",
        table->name.schema, table->name.name);
    TableEntry *partition = NULL;
    for (size_t i = 0; parts && i < parts->count; i++) {
        uint64_t bytes = (uint64_t)answer_integer(parts, i, 2);
        if (!partition || strcmp(partition->label, answer_text(parts, i, 0)) != 0)
            partition = add_partition(entries, table, table->name.name, answer_text(parts, i, 0));
        partition->estimated_bytes += bytes;
        if (answer_text(parts, i, 1))
            add_partition(entries, partition, table->name.name, answer_text(parts, i, 1))->estimated_bytes =
                bytes;
    }
    return parts != NULL;
}

GPtrArray *my_list_tables(Connection *db, const char *schema, GError **error)
{
    g_autoptr(Answer) tables =
        my_ask(my_of(db), error,
               "SELECT table_name, table_type = 'VIEW', data_length, INSTR(create_options, 'partitioned') "
               "FROM information_schema.tables"
               " WHERE table_schema = %Q AND table_type NOT IN ('SEQUENCE', 'TEMPORARY') ORDER BY 1",
               schema);
    g_autoptr(GPtrArray) entries = table_entries_new();
    for (size_t i = 0; tables && i < tables->count; i++) {
        TableEntry *entry = table_entries_add(entries, schema, answer_text(tables, i, 0),
                                              answer_integer(tables, i, 1) ? TABLE_VIEW : TABLE_PLAIN);
        entry->estimated_bytes = (uint64_t)answer_integer(tables, i, 2);
        if (answer_integer(tables, i, 3) && !add_partitions(my_of(db), entries, entry, error))
            return NULL;
    }
    return tables ? g_steal_pointer(&entries) : NULL;
}

/* Frees the statement, which gives no rows. */
static Shape *read_shape(Mysql *my, char *select, GError **error)
{
    g_autofree char *sql = select;
    if (!my_send(my, sql, error))
        return NULL;
    g_autoptr(MYSQL_RES) result = mysql_store_result(my->handle);
    if (!result) {
        my_fail(my, error);
        return NULL;
    }
    Shape *shape = shape_new();
    for (unsigned i = 0; i < mysql_num_fields(result); i++)
        my_add_column(shape, mysql_fetch_field_direct(result, i));
    return shape;
}

Shape *my_describe_query(Connection *db, const char *query, GError **error)
{
    g_autofree char *single = sql_single_statement(query, SQL_BRACKET_NAMES, error);
    g_autofree char *ready = single ? my_prepare_fragment(my_of(db), single, error) : NULL;
    return ready ? read_shape(my_of(db), sql_format("SELECT * FROM (%s\n) query LIMIT 0", ready), error)
                 : NULL;
}

enum { NAME, TYPE, IS_NULLABLE, DEFAULT, EXTRA, GENERATION, COLLATION };

/* MySQL gives a constant as its value, and MariaDB as SQL. */
static char *read_default(const Mysql *my, const char *text, const char *extra)
{
    if (!text || (my->is_mariadb && strcmp(text, "NULL") == 0))
        return NULL;
    if (g_ascii_strncasecmp(text, "current_timestamp", strlen("current_timestamp")) == 0)
        return g_strdup("CURRENT_TIMESTAMP");
    if (my->is_mariadb && *text == '\'')
        return g_strcompress(text);
    return my->is_mariadb || strstr(extra, "DEFAULT_GENERATED") ? g_strdup(text) : sql_format("%Q", text);
}

static void take_column(const Mysql *my, const Answer *columns, size_t row, Column *column)
{
    const char *extra = answer_text(columns, row, EXTRA), *generation = answer_text(columns, row, GENERATION);
    g_free(column->native_type);
    column->native_type = g_strdup(answer_text(columns, row, TYPE));
    column->not_null = strcmp(answer_text(columns, row, IS_NULLABLE), "NO") == 0;
    column->null_is_numbered = strstr(extra, "auto_increment") != NULL;
    column->numbering = column->null_is_numbered ? NUMBERING_BY_DEFAULT : NUMBERING_NONE;
    column->generated_sql = generation && *generation ? g_strdup(generation) : NULL;
    column->default_sql = read_default(my, answer_text(columns, row, DEFAULT), extra);
    column->collation = g_strdup(answer_text(columns, row, COLLATION));
    /* Text is compared by its bytes in the other databases, too. */
    if (column->collation && g_str_has_suffix(column->collation, "_bin"))
        g_clear_pointer(&column->collation, g_free);
}

/* SELECT * would leave out columns that are invisible. */
static Shape *describe_columns(Mysql *my, const Located *located, GError **error)
{
    g_autoptr(Answer) columns = my_ask(my, error,
                                       "SELECT column_name, column_type, is_nullable, column_default, extra, "
                                       "generation_expression, collation_name"
                                       " FROM information_schema.columns WHERE table_schema = %Q AND "
                                       "table_name = %Q ORDER BY ordinal_position",
                                       located->table.schema, located->table.name);
    g_auto(GStrv) names = columns ? answer_column(columns, NAME) : NULL;
    Shape *shape = !names ? NULL
                          : read_shape(my,
                                       *names ? sql_format("SELECT %L FROM %s LIMIT 0", names, located->rows)
                                              : sql_format("SELECT * FROM %s LIMIT 0", located->rows),
                                       error);
    for (size_t i = 0; shape && i < columns->count; i++)
        take_column(my, columns, i, &shape->columns[i]);
    return shape;
}

Table *my_describe(Connection *db, const TableName *name, GError **error)
{
    Mysql *my = my_of(db);
    g_auto(Located) located = my_locate_table(my, name);
    g_autoptr(Answer) facts = my_ask(my, error,
                                     "SELECT table_type = 'VIEW', data_length, table_rows FROM "
                                     "information_schema.tables WHERE table_schema = %Q AND table_name = %Q",
                                     located.table.schema, located.table.name);
    if (facts && !facts->count)
        return fail_null(error, ENOENT, "database \"%s\" has no table \"%s\"", name->schema, name->name);
    Shape *shape = facts ? describe_columns(my, &located, error) : NULL;
    if (!shape)
        return NULL;
    g_autoptr(Table) table = table_new(name->schema, name->name);
    shape_free(table->shape);
    table->shape = shape;
    table->kind = answer_integer(facts, 0, 0) ? TABLE_VIEW : TABLE_PLAIN;
    table->estimated_bytes = (uint64_t)answer_integer(facts, 0, 1);
    table->estimated_rows = (uint64_t)answer_integer(facts, 0, 2);
    shape->key = my_list_key_columns(my, &located.table, "PRIMARY");
    return my->is_broken && !my_fail(my, error) ? NULL : g_steal_pointer(&table);
}

bool my_find_unsafe_engine(Mysql *my, const TableName *name, char **engine, GError **error)
{
    g_autoptr(Answer) found = my_ask(
        my, error,
        "SELECT engine FROM information_schema.tables WHERE table_schema = %Q AND table_name = %Q"
        " AND engine NOT IN (SELECT engine FROM information_schema.engines WHERE transactions = 'YES')",
        name->schema, name->name);
    *engine = found && found->count ? g_strdup(answer_text(found, 0, 0)) : NULL;
    return found != NULL;
}
