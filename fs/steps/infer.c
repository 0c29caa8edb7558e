#include "steps/infer.h"

#include <math.h>

#include "spoolfs/number.h"
#include "steps/spelling.h"

/* What a value can be stored as. A column can be whatever all of its values can. */
enum {
    CAN_BOOLEAN = 1 << 0,
    CAN_INTEGER = 1 << 1,
    CAN_DECIMAL = 1 << 2,
    CAN_REAL = 1 << 3,
    CAN_DATE = 1 << 4,
    CAN_TIMESTAMP = 1 << 5,
    CAN_TIMESTAMPTZ = 1 << 6,
    CAN_BLOB = 1 << 7,
    CAN_TEXT = 1 << 8,   /* it came as text */
    CAN_SCALAR = 1 << 9, /* an untyped column would give it back */
    CAN_JSONB = 1 << 10,
    CAN_JSON = 1 << 11,
    /* These only choose a note: with the right option, it would be a number or a date. */
    NEAR_NUMBER = 1 << 12,
    NEAR_DATE = 1 << 13,
    /* It is no proof of a column of reals: 1e5 may be a code. */
    UNSURE_REAL = 1 << 14,
    /* It needs no option to be read as what it is. A column of such values gets no note about one. */
    PLAINLY_SPELLED = 1 << 15,
    CAN_ANYTHING = (1 << 17) - 1, /* has a bit that no value has, and so tells a column without values */
    CAN_NUMBER = CAN_INTEGER | CAN_DECIMAL | CAN_REAL,
    CAN_TIME = CAN_DATE | CAN_TIMESTAMP | CAN_TIMESTAMPTZ,
    MAX_DECIMAL_DIGITS = 16000,
};

typedef struct {
    RowStep step;
    Shape *shape;
    const DatabaseDriver *driver;
    const Options *options;
    NumberSpelling numbers;
    Notes *notes;
    atomic_uint *candidates; /* for each column */
} Infer;

static unsigned judge_integer(int64_t integer)
{
    return CAN_INTEGER | CAN_DECIMAL | NEAR_NUMBER | PLAINLY_SPELLED | UNSURE_REAL |
           (integer >= -(INT64_C(1) << 53) && integer <= INT64_C(1) << 53 ? CAN_REAL : 0U);
}

/* `sure` says that it is meant as a number. Otherwise, what a program would not print is taken for a code. */
static unsigned judge_number(const Value *value, bool sure, unsigned wanted)
{
    int64_t integer;
    Decimal decimal;
    double real;
    if (integer_parse(value->bytes, value->length, &integer))
        return judge_integer(integer);
    if (!decimal_parse(value->bytes, value->length, &decimal) || value->length > MAX_DECIMAL_DIGITS)
        return 0;
    const char *exponent = decimal.fraction + decimal.fraction_length;
    bool is_code = decimal.has_plus || decimal_has_leading_zero(&decimal) || !decimal.whole_length ||
                   (decimal.has_point && !decimal.fraction_length) || value_is(value, "-0");
    if (is_code && !sure)
        return 0;
    if (!sure && decimal.has_exponent && !decimal.has_point && g_ascii_isdigit(exponent[1]))
        return decimal_to_real(&decimal, 64, &real) ? CAN_REAL | UNSURE_REAL : 0U;
    /* A whole number that is too long for an integer is an identifier, which a float would print otherwise.
     */
    bool fractional = decimal.has_point || decimal.has_exponent;
    bool is_real = (wanted & CAN_REAL) && fractional && decimal_to_real(&decimal, 64, &real);
    bool is_decimal = !decimal.has_exponent || (!is_real && ABS(decimal.exponent) < 300);
    return NEAR_NUMBER | PLAINLY_SPELLED | (is_real ? CAN_REAL : 0U) | (is_decimal ? CAN_DECIMAL : 0U);
}

static unsigned judge_time(const Infer *self, const Value *value, unsigned wanted)
{
    Moment moment;
    int64_t timestamp;
    for (TypeKind kind = TYPE_DATE; kind <= TYPE_TIMESTAMPTZ; kind++) {
        const char *pattern = time_pattern(self->options, kind);
        if (pattern && time_read_pattern(pattern, value->bytes, value->length, &moment) && !moment.too_fine)
            return kind == TYPE_DATE ? CAN_DATE : kind == TYPE_TIMESTAMP ? CAN_TIMESTAMP : CAN_TIMESTAMPTZ;
    }
    if (moment_parse(value->bytes, value->length, &moment)) {
        if (!moment.has_date || moment.infinite || moment.too_fine || moment.micros == MICROS_PER_DAY ||
            value->bytes[4] != '-' || moment.days < -730119 || !moment_to_timestamp(&moment, &timestamp))
            return 0;
        return NEAR_DATE | PLAINLY_SPELLED |
               (moment.has_zone   ? CAN_TIMESTAMPTZ
                : moment.has_time ? CAN_TIMESTAMP
                                  : CAN_DATE);
    }
    return (wanted & NEAR_DATE) && time_read_loosely(value->bytes, value->length, &moment) ? NEAR_DATE : 0;
}

static unsigned judge_text(Infer *self, Batch *batch, uint64_t line, const Value *value, unsigned wanted)
{
    unsigned can = CAN_TEXT | CAN_SCALAR | CAN_JSON;
    if ((wanted & CAN_JSONB) && !memchr(value->bytes, 0, value->length))
        can |= CAN_JSONB;
    bool bare = value->kind == VALUE_FIELD;
    if ((wanted & (CAN_NUMBER | NEAR_NUMBER)) && (bare || (value->flags & VALUE_DELIMITED))) {
        Value number = *value;
        const char *close = NULL;
        unsigned as_number = self->numbers.plain ? judge_number(value, false, wanted) : 0;
        if (!as_number && !value_is_padded(value) &&
            number_read(&self->numbers, batch, line, &number, &close))
            as_number = judge_number(&number, false, wanted);
        can |= as_number | (close ? NEAR_NUMBER : 0U);
    }
    if ((wanted & CAN_BOOLEAN) && bare &&
        ((value->length == 4 && g_ascii_strncasecmp(value->bytes, "true", 4) == 0) ||
         (value->length == 5 && g_ascii_strncasecmp(value->bytes, "false", 5) == 0)))
        can |= CAN_BOOLEAN;
    if ((wanted & CAN_BLOB) && bare && text_spells_blob(value->bytes, value->length))
        can |= CAN_BLOB;
    return wanted & (CAN_TIME | NEAR_DATE) ? can | judge_time(self, value, wanted) : can;
}

/* `wanted` is what the column can still be; there is no need to find out about the rest. */
static inline unsigned judge(Infer *self, Batch *batch, uint64_t line, const Value *value, unsigned wanted)
{
    switch (value->kind) {
    case VALUE_NULL:
        return CAN_ANYTHING;
    case VALUE_BOOLEAN:
        return CAN_BOOLEAN | CAN_JSON | CAN_JSONB;
    case VALUE_INTEGER:
        return judge_integer(value->integer) | CAN_SCALAR;
    case VALUE_REAL:
        return CAN_REAL | CAN_SCALAR;
    case VALUE_BLOB:
        return CAN_BLOB | CAN_SCALAR;
    case VALUE_NUMBER: {
        unsigned can = judge_number(value, true, CAN_REAL);
        return can | CAN_JSON | CAN_JSONB | (can & (CAN_INTEGER | CAN_REAL) ? CAN_SCALAR : 0U);
    }
    case VALUE_JSON:
        return CAN_JSON | (memmem(value->bytes, value->length, "\\u0000", 6) ? 0U : CAN_JSONB);
    default:
        /* An empty field of a file that quotes everything fits any type, as NULL. */
        return value->kind == VALUE_FIELD && !value->length ? CAN_ANYTHING
                                                            : judge_text(self, batch, line, value, wanted);
    }
}

static bool observe_batch(RowStep *step, Batch *batch, G_GNUC_UNUSED GError **error)
{
    Infer *self = (Infer *)step;
    for (size_t i = 0; i < batch->width; i++) {
        unsigned can = self->candidates[i];
        for (size_t r = 0; r < batch->rows && can; r++)
            can &= judge(self, batch, batch->lines[r], &batch_row(batch, r)[i], can);
        self->candidates[i] &= can;
    }
    return true;
}

static Type choose_type(const DatabaseDriver *driver, unsigned can)
{
    static const struct {
        unsigned needs;
        TypeKind kind;
    } CHOICES[] = {{CAN_BOOLEAN, TYPE_BOOLEAN},
                   {CAN_INTEGER, TYPE_INTEGER},
                   {CAN_DECIMAL, TYPE_DECIMAL},
                   {CAN_REAL, TYPE_REAL},
                   {CAN_DATE, TYPE_DATE},
                   {CAN_TIMESTAMP, TYPE_TIMESTAMP},
                   {CAN_TIMESTAMPTZ, TYPE_TIMESTAMPTZ},
                   {CAN_BLOB, TYPE_BLOB},
                   {CAN_TEXT, TYPE_TEXT},
                   {CAN_SCALAR, TYPE_ANY},
                   {CAN_JSON, TYPE_JSON}};
    if (can == CAN_ANYTHING)
        return type_of(TYPE_TEXT);
    if (can & UNSURE_REAL)
        can &= ~(unsigned)CAN_REAL;
    if (!driver->has_exact_decimals && (can & CAN_REAL))
        can &= ~(unsigned)CAN_DECIMAL;
    if (!driver->has_untyped_columns)
        can &= ~(unsigned)CAN_SCALAR;
    for (size_t i = 0; i < G_N_ELEMENTS(CHOICES); i++)
        if ((can & CHOICES[i].needs) == CHOICES[i].needs) {
            Type type = type_of(CHOICES[i].kind);
            type.parsed = type.kind == TYPE_JSON && (can & CAN_JSONB);
            return type;
        }
    return type_of(TYPE_TEXT);
}

static bool choose_types(RowStep *step, G_GNUC_UNUSED GError **error)
{
    Infer *self = (Infer *)step;
    for (size_t i = 0; i < self->shape->count; i++) {
        Column *column = &self->shape->columns[i];
        unsigned can = self->candidates[i];
        if (column->type.kind != TYPE_ANY)
            continue;
        column->type = choose_type(self->driver, can);
        if (column->type.kind != TYPE_TEXT || can == CAN_ANYTHING)
            continue;
        if (can & PLAINLY_SPELLED)
            notes_add(self->notes, "column \"%s\" is kept as text, since no other type holds all its values",
                      column->name);
        else if (can & NEAR_DATE)
            notes_add(self->notes,
                      "column \"%s\" is kept as text; to load dates, set date_format or timestamp_format",
                      column->name);
        else if (can & NEAR_NUMBER)
            notes_add(self->notes, "column \"%s\" is kept as text; to load numbers, set decimal or thousands",
                      column->name);
        else if (!(can & CAN_TEXT))
            notes_add(self->notes, "column \"%s\" mixes kinds of values, which are kept as text",
                      column->name);
    }
    return true;
}

static void free_infer(RowStep *step)
{
    g_free(((Infer *)step)->candidates);
    g_free(step);
}

RowStep *infer_step_new(Shape *shape, const DatabaseDriver *driver, const Options *options,
                        bool decimal_in_doubt, Notes *notes)
{
    Infer *self = g_new(Infer, 1);
    *self = (Infer){{observe_batch, choose_types, free_infer}, shape, driver, options, .notes = notes};
    number_spelling_init(&self->numbers, options, decimal_in_doubt);
    self->candidates = g_new0(atomic_uint, shape->count + 1);
    for (size_t i = 0; i < shape->count; i++)
        self->candidates[i] = shape->columns[i].type.kind == TYPE_ANY ? CAN_ANYTHING : 0;
    return &self->step;
}
