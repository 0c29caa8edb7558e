/* Type names, to and from neutral types. */
#include <stdlib.h>

#include "spoolfs/sql.h"

typedef struct {
    const char *names; /* between bars */
    TypeKind kind;
    int bits;
    bool variant; /* padded text, or parsed JSON */
} KnownType;

static const KnownType KNOWN[] = {
    {"||any|", TYPE_ANY, 0, false},
    {"|boolean|bool|", TYPE_BOOLEAN, 0, false},
    {"|smallint|int2|tinyint|", TYPE_INTEGER, 16, false},
    {"|integer|int|int4|mediumint|", TYPE_INTEGER, 32, false},
    {"|bigint|int8|", TYPE_INTEGER, 64, false},
    {"|numeric|decimal|dec|", TYPE_DECIMAL, 0, false},
    {"|real|float4|", TYPE_REAL, 32, false},
    {"|double precision|double|float|float8|", TYPE_REAL, 64, false},
    {"|text|varchar|character varying|nvarchar|clob|", TYPE_TEXT, 0, false},
    {"|character|char|nchar|", TYPE_TEXT, 0, true},
    {"|bytea|blob|", TYPE_BLOB, 0, false},
    {"|date|", TYPE_DATE, 0, false},
    {"|time|time without time zone|", TYPE_TIME, 0, false},
    {"|timestamp|timestamp without time zone|datetime|", TYPE_TIMESTAMP, 0, false},
    {"|timestamptz|timestamp with time zone|", TYPE_TIMESTAMPTZ, 0, false},
    {"|uuid|", TYPE_UUID, 0, false},
    {"|json|", TYPE_JSON, 0, false},
    {"|jsonb|", TYPE_JSON, 0, true},
};

Type type_of(TypeKind kind)
{
    return (Type){
        .kind = kind, .bits = kind == TYPE_INTEGER || kind == TYPE_REAL ? 64 : 0, .scale = NO_SCALE};
}

static Type apply_modifiers(const KnownType *known, const int *numbers, size_t count)
{
    Type type = type_of(known->kind);
    type.bits = known->bits;
    type.parsed = known->kind == TYPE_JSON && known->variant;
    if (known->kind == TYPE_TEXT) {
        type.padded = known->variant;
        type.size = count ? numbers[0] : known->variant;
    } else if (known->kind == TYPE_DECIMAL && count) {
        type.size = numbers[0];
        type.scale = count > 1 ? numbers[1] : 0;
    } else if (type_is_temporal(known->kind) && known->kind != TYPE_DATE && count) {
        type.scale = numbers[0];
    }
    return type;
}

Type type_parse(const char *name)
{
    g_autoptr(GString) words = g_string_new("|");
    int numbers[2] = {0};
    size_t count = 0;
    bool array = false;
    int sign = 1;
    for (Token token = sql_token(name, 0); token.kind != TOKEN_END; token = sql_token(token_end(token), 0)) {
        if (token.kind == TOKEN_NUMBER && count < 2 && !array) {
            long number = strtol(token.start, NULL, 10);
            numbers[count++] = sign * (int)MIN(number, INT_MAX);
        } else if (token_is(token, "[")) {
            array = true;
        } else if (token.kind == TOKEN_WORD || token.kind == TOKEN_NAME || token_is(token, ".")) {
            g_string_append_printf(words, "%s%.*s", words->len > 1 ? " " : "", (int)token.length,
                                   token.start);
        }
        sign = token_is(token, "-") ? -1 : 1;
    }
    g_string_append_c(g_string_ascii_down(words), '|');

    Type type = type_of(TYPE_OTHER);
    for (size_t i = 0; i < G_N_ELEMENTS(KNOWN) && type.kind == TYPE_OTHER; i++)
        if (strstr(KNOWN[i].names, words->str))
            type = apply_modifiers(&KNOWN[i], numbers, count);
    type.array = array;
    return type;
}

static const char *base_name(const Type *type)
{
    switch (type->kind) {
    case TYPE_ANY:
        return "any";
    case TYPE_BOOLEAN:
        return "boolean";
    case TYPE_INTEGER:
        return type->bits == 16 ? "smallint" : type->bits == 32 ? "integer" : "bigint";
    case TYPE_DECIMAL:
        return "numeric";
    case TYPE_REAL:
        return type->bits == 32 ? "real" : "double precision";
    case TYPE_BLOB:
        return "bytea";
    case TYPE_DATE:
        return "date";
    case TYPE_TIME:
        return "time";
    case TYPE_TIMESTAMP:
        return "timestamp";
    case TYPE_TIMESTAMPTZ:
        return "timestamptz";
    case TYPE_UUID:
        return "uuid";
    case TYPE_JSON:
        return type->parsed ? "jsonb" : "json";
    default:
        return !type->size ? "text" : type->padded ? "char" : "varchar";
    }
}

char *type_spell(const Type *type)
{
    GString *name = g_string_new(base_name(type));
    if (type->kind == TYPE_DECIMAL && type->size)
        g_string_append_printf(name, "(%d,%d)", type->size, type->scale);
    else if (type->size)
        g_string_append_printf(name, "(%d)", type->size);
    else if (type_is_temporal(type->kind) && type->scale != NO_SCALE)
        g_string_append_printf(name, "(%d)", type->scale);
    g_string_append(name, type->array ? "[]" : "");
    return g_string_free(name, false);
}

bool type_equal(const Type *a, const Type *b)
{
    return a->kind == b->kind && a->bits == b->bits && a->size == b->size && a->scale == b->scale &&
           a->padded == b->padded && a->parsed == b->parsed && a->array == b->array;
}
