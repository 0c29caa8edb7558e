/* Whatever parses must print as something that parses, and be safe to rename and translate. */
#include "format/ddl/definition.h"
#include "fuzz.h"
#include "spoolfs/ddl.h"

static void translate(const Table *table)
{
    for (size_t i = 0; i < table->shape->count; i++)
        if (table->shape->columns[i].default_sql)
            g_free(sql_make_portable_default(&table->shape->columns[i]));
    for (guint i = 0; i < table->constraints->len; i++) {
        const Constraint *constraint = table->constraints->pdata[i];
        if (constraint->expression)
            g_free(sql_make_portable(constraint->expression, table->shape));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    table_free(ddl_parse_native(text, SQL_BRACKET_NAMES, NULL));
    g_autoptr(Table) table = ddl_parse(text, NULL);
    if (!table)
        return 0;
    g_autofree char *printed = ddl_print(table);
    g_autoptr(GError) error = NULL;
    g_autoptr(Table) again = ddl_parse(printed, &error);
    if (!again)
        g_error("%s, in:\n%s", error->message, printed);
    translate(table);
    char schema[] = "s";
    char name[] = "New Name";
    definition_rename(table, &(TableName){schema, name}, NAMES_SNAKE);
    return 0;
}
