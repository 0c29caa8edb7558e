/* Declared types, to and from neutral ones. SQLite takes only an affinity from a type's name, by looking for
 * certain letters in it; the rest of the name is a hint of what its author meant. */
#include "driver.h"

/* A decimal is stored as a float, which keeps this many digits. */
enum { EXACT_DIGITS = 15 };

static Type text_type(const char *name)
{
    if (strstr(name, "JSON"))
        return type_of(TYPE_JSON);
    Type type = type_of(TYPE_TEXT);
    const char *size = strchr(name, '(');
    int64_t characters = size ? g_ascii_strtoll(size + 1, NULL, 10) : 0;
    type.size = characters > 0 && characters <= INT_MAX ? (int)characters : 0;
    return type;
}

static Type hinted_type(const char *name)
{
    Type type = type_parse(name);
    type.parsed = false;
    bool known = type.kind == TYPE_BOOLEAN || type.kind == TYPE_DECIMAL || type_is_temporal(type.kind) ||
                 type.kind == TYPE_UUID || type.kind == TYPE_JSON;
    return known && !type.array ? type : type_of(TYPE_ANY);
}

/* The tests come in the order in which SQLite makes them. */
static Type read_type(const char *declared, Storage *storage)
{
    g_autofree char *name = g_ascii_strup(declared ? declared : "", -1);
    *storage = STORAGE_PREFERS_NUMBER;
    if (strstr(name, "INT"))
        return type_of(TYPE_INTEGER);
    if (strstr(name, "CHAR") || strstr(name, "CLOB") || strstr(name, "TEXT")) {
        *storage = STORAGE_PREFERS_TEXT;
        return text_type(name);
    }
    if (!*name || strstr(name, "BLOB")) {
        *storage = STORAGE_AS_GIVEN;
        return type_of(*name ? TYPE_BLOB : TYPE_ANY);
    }
    if (strstr(name, "REAL") || strstr(name, "FLOA") || strstr(name, "DOUB")) {
        *storage = STORAGE_PREFERS_REAL;
        return type_of(TYPE_REAL);
    }
    return hinted_type(name);
}

Column *sqlite_add_column(Shape *shape, const char *name, const char *declared, bool strict)
{
    Storage storage;
    Column *column = shape_add(shape, name, read_type(declared, &storage));
    if (strict)
        storage = column->type.kind == TYPE_ANY ? STORAGE_AS_GIVEN : STORAGE_TYPED;
    column->storage = storage;
    column->native_type = declared && *declared ? g_strdup(declared) : NULL;
    return column;
}

static const char *strict_name(const Type *type)
{
    switch (type->array ? TYPE_TEXT : type->kind) {
    case TYPE_ANY:
        return "ANY";
    case TYPE_BOOLEAN:
    case TYPE_INTEGER:
        return "INTEGER";
    case TYPE_REAL:
        return "REAL";
    case TYPE_BLOB:
        return "BLOB";
    default:
        return "TEXT";
    }
}

static char *spell_type(const Type *type)
{
    static const char *const NAMES[TYPE_OTHER + 1] = {
        [TYPE_ANY] = "",           [TYPE_BOOLEAN] = "BOOLEAN",    [TYPE_INTEGER] = "INTEGER",
        [TYPE_REAL] = "REAL",      [TYPE_BLOB] = "BLOB",          [TYPE_DATE] = "DATE",
        [TYPE_TIME] = "TIME",      [TYPE_TIMESTAMP] = "DATETIME", [TYPE_TIMESTAMPTZ] = "TIMESTAMPTZ",
        [TYPE_JSON] = "JSON TEXT", /* JSON alone would turn the document 1.0 into the integer 1 */
    };
    if (type->array)
        return g_strdup("TEXT");
    if (type->kind == TYPE_TEXT && type->size)
        return g_strdup_printf("VARCHAR(%d)", type->size);
    if (type->kind == TYPE_DECIMAL && type->size && type->size <= EXACT_DIGITS)
        return g_strdup_printf("NUMERIC(%d,%d)", type->size, type->scale == NO_SCALE ? 0 : type->scale);
    return g_strdup(NAMES[type->kind] ? NAMES[type->kind] : "TEXT");
}

char *sqlite_declare_type(const Table *table, const Column *column)
{
    /* A definition may have been edited since it was read, and then the neutral type wins. */
    if (column->native_type && g_strcmp0(table->dialect, SQLITE_DIALECT) == 0) {
        Storage storage;
        Type native = read_type(column->native_type, &storage);
        if (type_equal(&native, &column->type))
            return g_strdup(column->native_type);
    }
    if (table_speaks(table, SQLITE_DIALECT) && table_has_trait(table, "STRICT"))
        return g_strdup(strict_name(&column->type));
    return spell_type(&column->type);
}

const char *sqlite_affinity_name(const Column *column)
{
    switch (column->storage) {
    case STORAGE_TYPED:
        return column->type.kind == TYPE_ANY ? "BLOB" : strict_name(&column->type);
    case STORAGE_PREFERS_TEXT:
        return "TEXT";
    case STORAGE_PREFERS_NUMBER:
        return "NUMERIC";
    case STORAGE_PREFERS_REAL:
        return "REAL";
    default:
        return "BLOB";
    }
}
