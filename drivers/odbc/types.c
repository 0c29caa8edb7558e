/* ODBC's types, to and from neutral ones. */
#include "driver.h"

enum { LONGEST_VARCHAR = 4000, KEY_CHARACTERS = 255, MOST_DIGITS = 38 };

static Type read_type(SQLSMALLINT code, SQLULEN size, int digits, bool is_unsigned)
{
    switch (code) {
    case SQL_BIT:
        return type_of(TYPE_BOOLEAN);
    case SQL_TINYINT:
    case SQL_SMALLINT:
        return (Type){TYPE_INTEGER, code == SQL_SMALLINT && is_unsigned ? 32 : 16, .scale = NO_SCALE};
    case SQL_INTEGER:
        return (Type){TYPE_INTEGER, is_unsigned ? 64 : 32, .scale = NO_SCALE};
    case SQL_BIGINT:
        return is_unsigned ? (Type){TYPE_DECIMAL, .size = 20} : type_of(TYPE_INTEGER);
    case SQL_DECIMAL:
    case SQL_NUMERIC:
        return size && size <= 1000 && digits >= 0 ? (Type){TYPE_DECIMAL, .size = (int)size, digits}
                                                   : type_of(TYPE_DECIMAL);
    case SQL_REAL:
    case SQL_FLOAT:
    case SQL_DOUBLE:
        return (Type){TYPE_REAL, code == SQL_REAL ? 32 : 64, .scale = NO_SCALE};
    case SQL_BINARY:
    case SQL_VARBINARY:
    case SQL_LONGVARBINARY:
        return type_of(TYPE_BLOB);
    case SQL_TYPE_DATE:
        return type_of(TYPE_DATE);
    case SQL_TYPE_TIME:
    case SQL_TYPE_TIMESTAMP:
        return (Type){code == SQL_TYPE_TIME ? TYPE_TIME : TYPE_TIMESTAMP, .scale = CLAMP(digits, 0, 6)};
    case SQL_GUID:
        return type_of(TYPE_UUID);
    case SQL_CHAR:
    case SQL_WCHAR:
    case SQL_VARCHAR:
    case SQL_WVARCHAR:
        return (Type){TYPE_TEXT, .size = size <= LONGEST_VARCHAR ? (int)size : 0, NO_SCALE,
                      (code == SQL_CHAR || code == SQL_WCHAR) && size && size <= LONGEST_VARCHAR};
    default:
        return type_of(TYPE_TEXT);
    }
}

/* The type's own name tells what ODBC has no code for, and which sizes the driver has made up. */
static void refine(const Odbc *odbc, const char *name, Type *type)
{
    Type named = type_parse(name);
    bool is_made_up = odbc->product->makes_up_sizes, is_loose = odbc->product->has_loose_types;
    if (named.kind == TYPE_JSON || named.kind == TYPE_TIMESTAMPTZ || (is_loose && named.kind == TYPE_BOOLEAN))
        *type = named;
    else if (odbc->product->has_utc_timestamps && strcmp(name, "TIMESTAMP") == 0)
        type->kind = TYPE_TIMESTAMPTZ;
    else if (is_loose)
        *type = type_of(named.kind == TYPE_DECIMAL ? TYPE_REAL : type->kind);
    else if (is_made_up &&
             (type->kind == TYPE_TEXT
                  ? named.kind != TYPE_TEXT || strcmp(name, "text") == 0 || type->size == KEY_CHARACTERS
                  : type->kind == TYPE_TIME ||
                        (type->kind == TYPE_DECIMAL && type->size == 28 && type->scale == 6)))
        *type = type_of(type->kind);
    else if (is_made_up && named.kind == TYPE_OTHER)
        *type = type_of(TYPE_TEXT);
}

bool odbc_add_column(const Statement *statement, size_t position, Shape *shape, GError **error)
{
    char name[1024] = "", type_name[256] = "";
    SQLSMALLINT code, digits, nullable;
    SQLULEN size;
    SQLLEN is_unsigned = 0;
    SQLUSMALLINT number = (SQLUSMALLINT)(position + 1);
    if (!statement_check(statement,
                         SQLDescribeCol(statement->handle, number, (SQLCHAR *)name, sizeof name, NULL, &code,
                                        &size, &digits, &nullable),
                         error))
        return false;
    SQLColAttribute(statement->handle, number, SQL_DESC_TYPE_NAME, type_name, sizeof type_name, NULL, NULL);
    SQLColAttribute(statement->handle, number, SQL_DESC_UNSIGNED, NULL, 0, NULL, &is_unsigned);
    Type type = read_type(code, size, digits, is_unsigned);
    refine(statement->odbc, type_name, &type);
    shape_add(shape, name, type);
    return true;
}

static SQLSMALLINT code_of(const Type *type, bool is_sized)
{
    static const SQLSMALLINT CODES[] = {[TYPE_BOOLEAN] = SQL_BIT,
                                        [TYPE_DECIMAL] = SQL_DECIMAL,
                                        [TYPE_REAL] = SQL_DOUBLE,
                                        [TYPE_BLOB] = SQL_LONGVARBINARY,
                                        [TYPE_DATE] = SQL_TYPE_DATE,
                                        [TYPE_TIME] = SQL_TYPE_TIME,
                                        [TYPE_TIMESTAMP] = SQL_TYPE_TIMESTAMP,
                                        [TYPE_OTHER] = 0};
    if (type->kind == TYPE_INTEGER)
        return (SQLSMALLINT)(type->bits == 16 ? SQL_SMALLINT : type->bits == 32 ? SQL_INTEGER : SQL_BIGINT);
    return (SQLSMALLINT)(CODES[type->kind] ? CODES[type->kind] : is_sized ? SQL_VARCHAR : SQL_LONGVARCHAR);
}

/* The first that the driver lists, other than those that number rows. */
static char *ask_type_name(Odbc *odbc, SQLSMALLINT code, GError **error)
{
    enum { NAME = 0, IS_NUMBERING = 11 };
    g_auto(Statement) statement = statement_of(odbc);
    g_autoptr(Answer) types = statement_collect(&statement, SQLGetTypeInfo(statement.handle, code), error);
    for (size_t i = 0; types && i < types->count; i++)
        if (types->count == 1 ||
            !(answer_integer(types, i, IS_NUMBERING) && strcasestr(answer_text(types, i, NAME), "identity")))
            return g_strdup(answer_text(types, i, NAME));
    return types ? g_strdup("") : NULL;
}

char *odbc_declare_type(Odbc *odbc, const Type *given, bool is_key, GError **error)
{
    const char *const *own = odbc->product->types;
    bool is_text = given->array || given->kind == TYPE_ANY || given->kind == TYPE_OTHER ||
                   (!own[given->kind] && code_of(given, false) == SQL_LONGVARCHAR);
    Type type = is_text && (given->array || given->kind != TYPE_TEXT) ? type_of(TYPE_TEXT) : *given;
    type.size = type.kind == TYPE_TEXT && is_key && !type.size ? KEY_CHARACTERS : type.size;
    bool is_sized = type.size && type.size <= (type.kind == TYPE_TEXT ? LONGEST_VARCHAR : MOST_DIGITS) &&
                    !odbc->product->has_loose_types;
    if (own[type.kind] && !is_sized)
        return g_strdup(own[type.kind]);
    g_autofree char *name = ask_type_name(odbc, code_of(&type, is_sized), error);
    if (name && !*name && type.kind == TYPE_DECIMAL) {
        g_free(name);
        name = ask_type_name(odbc, SQL_NUMERIC, error);
    }
    g_autofree char *wanted = type_spell(given);
    if (!name || !*name)
        return name ? fail_null(error, ERROR_DATA,
                                "this database lists no type like %s; make the table there first", wanted)
                    : NULL;
    if (type.kind == TYPE_DECIMAL)
        return g_strdup_printf("%s(%d,%d)", name, is_sized ? type.size : MOST_DIGITS,
                               is_sized ? type.scale : MOST_DIGITS / 3);
    return is_sized ? g_strdup_printf("%s(%d)", name, type.size) : g_steal_pointer(&name);
}
