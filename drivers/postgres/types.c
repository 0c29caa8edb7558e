/* The server's types as neutral ones. Built-in types are known by their fixed OIDs, since a user's type may
 * have any name. */
#include "postgres.h"

enum { BASE_OID, BASE_MODIFIER, ARRAY_LEVELS, DOMAIN_LEVELS, SPELLING, IS_ENUM, HAS_COMMAS };

typedef enum {
    OID_BOOL = 16,
    OID_BYTEA = 17,
    OID_NAME = 19,
    OID_INT8 = 20,
    OID_INT2 = 21,
    OID_INT4 = 23,
    OID_TEXT = 25,
    OID_JSON = 114,
    OID_FLOAT4 = 700,
    OID_FLOAT8 = 701,
    OID_MONEY = 790,
    OID_BPCHAR = 1042,
    OID_VARCHAR = 1043,
    OID_DATE = 1082,
    OID_TIME = 1083,
    OID_TIMESTAMP = 1114,
    OID_TIMESTAMPTZ = 1184,
    OID_INTERVAL = 1186,
    OID_TIMETZ = 1266,
    OID_NUMERIC = 1700,
    OID_UUID = 2950,
    OID_JSONB = 3802,
    OID_TSRANGE = 3908,
    OID_TSTZRANGE = 3910,
    OID_TSMULTIRANGE = 4533,
    OID_TSTZMULTIRANGE = 4534,
} TypeOid;

/* The modifiers of text and numeric count the header of a value. */
enum { MODIFIER_BIAS = 4, MICROSECOND_DIGITS = 6 };

static const struct {
    TypeOid oid;
    Type type;
} KNOWN[] = {
    {OID_BOOL, {TYPE_BOOLEAN, .scale = NO_SCALE}},
    {OID_INT2, {TYPE_INTEGER, .bits = 16, .scale = NO_SCALE}},
    {OID_INT4, {TYPE_INTEGER, .bits = 32, .scale = NO_SCALE}},
    {OID_INT8, {TYPE_INTEGER, .bits = 64, .scale = NO_SCALE}},
    {OID_NUMERIC, {TYPE_DECIMAL, .scale = NO_SCALE}},
    {OID_FLOAT4, {TYPE_REAL, .bits = 32, .scale = NO_SCALE}},
    {OID_FLOAT8, {TYPE_REAL, .bits = 64, .scale = NO_SCALE}},
    {OID_TEXT, {TYPE_TEXT, .scale = NO_SCALE}},
    {OID_VARCHAR, {TYPE_TEXT, .scale = NO_SCALE}},
    {OID_BPCHAR, {TYPE_TEXT, .scale = NO_SCALE}},
    {OID_NAME, {TYPE_TEXT, .size = PG_MAX_NAME_BYTES, .scale = NO_SCALE}},
    {OID_BYTEA, {TYPE_BLOB, .scale = NO_SCALE}},
    {OID_DATE, {TYPE_DATE, .scale = NO_SCALE}},
    {OID_TIME, {TYPE_TIME, .scale = NO_SCALE}},
    {OID_TIMESTAMP, {TYPE_TIMESTAMP, .scale = NO_SCALE}},
    {OID_TIMESTAMPTZ, {TYPE_TIMESTAMPTZ, .scale = NO_SCALE}},
    {OID_UUID, {TYPE_UUID, .scale = NO_SCALE}},
    {OID_JSON, {TYPE_JSON, .scale = NO_SCALE}},
    {OID_JSONB, {TYPE_JSON, .scale = NO_SCALE, .parsed = true}},
    /* These have a scale because the server would round further digits without a word. */
    {OID_MONEY, {TYPE_OTHER, .scale = 2, .money = true}},
    {OID_INTERVAL, {TYPE_OTHER, .scale = MICROSECOND_DIGITS}},
    {OID_TIMETZ, {TYPE_OTHER, .scale = MICROSECOND_DIGITS}},
    {OID_TSRANGE, {TYPE_OTHER, .scale = MICROSECOND_DIGITS}},
    {OID_TSTZRANGE, {TYPE_OTHER, .scale = MICROSECOND_DIGITS}},
    {OID_TSMULTIRANGE, {TYPE_OTHER, .scale = MICROSECOND_DIGITS}},
    {OID_TSTZMULTIRANGE, {TYPE_OTHER, .scale = MICROSECOND_DIGITS}},
};

static void apply_modifier(Type *type, int64_t oid, int modifier)
{
    if (type->kind == TYPE_TEXT) {
        type->size = modifier - MODIFIER_BIAS;
        type->padded = oid == OID_BPCHAR;
    } else if (type->kind == TYPE_DECIMAL) {
        /* The scale is a signed number of 11 bits. */
        type->size = (modifier - MODIFIER_BIAS) >> 16;
        type->scale = (((modifier - MODIFIER_BIAS) & 0x7ff) ^ 0x400) - 0x400;
    } else if (type_is_temporal(type->kind) || oid == OID_TIMETZ || oid == OID_INTERVAL) {
        type->scale = MIN(modifier & 0xffff, MICROSECOND_DIGITS);
    }
}

void pg_read_type(const PGresult *result, int row, Column *column)
{
    int64_t oid = pg_integer(result, row, BASE_OID);
    int modifier = (int)pg_integer(result, row, BASE_MODIFIER);
    int64_t arrays = pg_integer(result, row, ARRAY_LEVELS);
    bool is_enum = pg_flag(result, row, IS_ENUM);

    Type type = type_of(is_enum ? TYPE_TEXT : TYPE_OTHER);
    for (size_t i = 0; i < G_N_ELEMENTS(KNOWN); i++)
        if (KNOWN[i].oid == oid)
            type = KNOWN[i].type;
    if (modifier >= 0)
        apply_modifier(&type, oid, modifier);
    type.array = arrays > 0;
    /* Arrays of boxes, and of domains over arrays, do not follow the usual syntax. */
    if (arrays > 1 || (arrays && !pg_flag(result, row, HAS_COMMAS)))
        type = type_of(TYPE_OTHER);

    column->type = type;
    if (type.kind == TYPE_OTHER || is_enum || pg_integer(result, row, DOMAIN_LEVELS) || oid == OID_NAME ||
        (oid == OID_BPCHAR && modifier < 0))
        column->type_name = pg_text(result, row, SPELLING);
}
