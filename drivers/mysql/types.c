/* The server's types, to and from neutral ones. */
#include "driver.h"

enum {
    BINARY_CHARSET = 63,
    BYTES_OF_A_CHARACTER = 4,
    KEY_CHARACTERS = 768,
    LONGEST_VARCHAR = 1000,
    LONGEST_CHAR = 255
};

static bool has_attribute(const MYSQL_FIELD *field, enum mariadb_field_attr_t which, const char *value)
{
    MARIADB_CONST_STRING text;
    return mariadb_field_attr(&text, field, which) == 0 && text.length == strlen(value) &&
           memcmp(text.str, value, text.length) == 0;
}

static Type integer_type(int bits)
{
    return bits > 64 ? (Type){TYPE_DECIMAL, .size = 20}
                     : (Type){TYPE_INTEGER,
                              bits <= 16   ? 16
                              : bits <= 32 ? 32
                                           : 64,
                              .scale = NO_SCALE};
}

static Type string_type(const MYSQL_FIELD *field)
{
    if (has_attribute(field, MARIADB_FIELD_ATTR_FORMAT_NAME, "json"))
        return type_of(TYPE_JSON);
    if (has_attribute(field, MARIADB_FIELD_ATTR_DATA_TYPE_NAME, "uuid"))
        return type_of(TYPE_UUID);
    Type type = type_of(field->charsetnr == BINARY_CHARSET ? TYPE_BLOB : TYPE_TEXT);
    if (type.kind == TYPE_TEXT && !(field->flags & (BLOB_FLAG | ENUM_FLAG | SET_FLAG))) {
        type.size = (int)MIN(field->length / BYTES_OF_A_CHARACTER, INT_MAX);
        type.padded = field->type == MYSQL_TYPE_STRING && type.size && !(field->flags & UNSIGNED_FLAG);
    }
    return type;
}

static Type read_type(const MYSQL_FIELD *field)
{
    int is_unsigned = (field->flags & UNSIGNED_FLAG) != 0, scale = (int)MIN(field->decimals, 6);
    switch (field->type) {
    case MYSQL_TYPE_TINY:
        return field->length == 1 && !is_unsigned ? type_of(TYPE_BOOLEAN) : integer_type(8);
    case MYSQL_TYPE_YEAR:
        return integer_type(16);
    case MYSQL_TYPE_SHORT:
        return integer_type(16 + is_unsigned);
    case MYSQL_TYPE_INT24:
        return integer_type(32);
    case MYSQL_TYPE_LONG:
        return integer_type(32 + is_unsigned);
    case MYSQL_TYPE_LONGLONG:
        return integer_type(64 + is_unsigned);
    case MYSQL_TYPE_BIT:
        return integer_type((int)field->length + 1);
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL:
        return (Type){TYPE_DECIMAL,
                      .size = MAX((int)field->length - (field->decimals > 0) - !is_unsigned,
                                  MAX((int)field->decimals, 1)),
                      (int)field->decimals};
    case MYSQL_TYPE_FLOAT:
    case MYSQL_TYPE_DOUBLE:
        return (Type){TYPE_REAL, field->type == MYSQL_TYPE_FLOAT ? 32 : 64, .scale = NO_SCALE};
    case MYSQL_TYPE_DATE:
    case MYSQL_TYPE_NEWDATE:
        return type_of(TYPE_DATE);
    case MYSQL_TYPE_TIME:
        return (Type){TYPE_TIME, .scale = scale};
    case MYSQL_TYPE_DATETIME:
        return (Type){TYPE_TIMESTAMP, .scale = scale};
    case MYSQL_TYPE_TIMESTAMP:
        return (Type){TYPE_TIMESTAMPTZ, .scale = scale};
    case MYSQL_TYPE_JSON:
        return (Type){TYPE_JSON, .scale = NO_SCALE, .parsed = true};
    case MYSQL_TYPE_NULL:
        return type_of(TYPE_TEXT);
    default:
        return string_type(field);
    }
}

void my_add_column(Shape *shape, const MYSQL_FIELD *field)
{
    Column *column = shape_add(shape, field->name, read_type(field));
    /* A boolean is a tinyint(1), which may hold any small number. */
    column->storage = column->type.kind == TYPE_BOOLEAN ? STORAGE_PREFERS_NUMBER : STORAGE_TYPED;
    column->native_type = field->type == MYSQL_TYPE_BIT ? g_strdup_printf("bit(%lu)", field->length) : NULL;
}

/* The catalog writes them with backslash escapes. */
char **my_list_labels(const Column *column)
{
    const char *type = column->native_type;
    if (!type || !(g_str_has_prefix(type, "enum(") || g_str_has_prefix(type, "set(")))
        return NULL;
    g_autoptr(GStrvBuilder) labels = g_strv_builder_new();
    for (Token token = sql_token(type, 0); token.kind != TOKEN_END; token = sql_token(token_end(token), 0)) {
        g_autofree char *escaped = token.kind == TOKEN_STRING ? token_text(token) : NULL,
                        *label = escaped ? g_strcompress(escaped) : NULL;
        if (label)
            g_strv_builder_add(labels, label);
    }
    return g_strv_builder_end(labels);
}

/* How many columns the widest key has that this one is a part of; or 0. An index has no room for text of any
 * length. */
static guint find_widest_key(const Table *table, const Column *column)
{
    guint widest = table->shape->key && g_strv_contains((const char *const *)table->shape->key, column->name)
                       ? g_strv_length(table->shape->key)
                       : 0;
    for (guint i = 0; i < table->constraints->len; i++) {
        char **names = ((Constraint *)table->constraints->pdata[i])->columns;
        if (names && g_strv_contains((const char *const *)names, column->name))
            widest = MAX(widest, g_strv_length(names));
    }
    return widest;
}

static char *declare_native(const Column *column)
{
    g_auto(GStrv) labels = my_list_labels(column);
    if (!labels)
        return g_regex_match_simple("^[a-z0-9]+(\\(\\d+(,\\d+)?\\))?( unsigned)?( zerofill)?\\z",
                                    column->native_type, 0, 0)
                   ? g_strdup(column->native_type)
                   : NULL;
    GString *sql = g_string_new(*column->native_type == 'e' ? "enum(" : "set(");
    for (char **label = labels; *label; label++)
        sql_append(sql, "%s%Q", label == labels ? "" : ",", *label);
    return g_string_free(g_string_append_c(sql, ')'), false);
}

char *my_declare_type(const Mysql *my, const Table *table, const Column *column)
{
    const Type *type = &column->type;
    bool is_native = g_strcmp0(table->dialect, MY_DIALECT) == 0 && column->native_type;
    char *native = is_native && type->kind != TYPE_JSON ? declare_native(column) : NULL;
    if (native)
        return native;
    guint key = find_widest_key(table, column);
    int scale = type->scale == NO_SCALE ? 6 : type->scale,
        key_size = key ? (int)MIN(KEY_CHARACTERS / key, LONGEST_CHAR) : 0;
    switch (type->array ? TYPE_OTHER : type->kind) {
    case TYPE_BOOLEAN:
        return g_strdup("boolean");
    case TYPE_INTEGER:
        return type_spell(type);
    case TYPE_DECIMAL:
        return type->size && type->size <= 65 && type->scale >= 0 &&
                       type->scale <= MIN(type->size, my->is_mariadb ? 38 : 30)
                   ? type_spell(type)
                   : g_strdup("decimal(65,30)");
    case TYPE_REAL:
        return g_strdup(type->bits == 32 ? "float" : "double");
    case TYPE_BLOB:
        return key ? g_strdup_printf("varbinary(%d)", key_size) : g_strdup("longblob");
    case TYPE_DATE:
        return g_strdup("date");
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return g_strdup_printf("%s(%d)",
                               type->kind == TYPE_TIME        ? "time"
                               : type->kind == TYPE_TIMESTAMP ? "datetime"
                                                              : "timestamp",
                               scale);
    case TYPE_UUID:
        return g_strdup("char(36)");
    case TYPE_JSON:
        return g_strdup("json");
    default:
        if (type->kind == TYPE_TEXT && !type->array && type->size && type->size <= LONGEST_VARCHAR)
            return g_strdup_printf("%s(%d)", type->padded && type->size <= LONGEST_CHAR ? "char" : "varchar",
                                   type->size);
        return key ? g_strdup_printf("varchar(%d)", key_size) : g_strdup("longtext");
    }
}
