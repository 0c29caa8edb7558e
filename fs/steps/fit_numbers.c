/* The rules for columns of integers, decimals and reals. */
#include <math.h>

#include "spoolfs/number.h"
#include "steps/fit.h"

/* PostgreSQL's bounds, which are the widest of any database here. */
enum { MAX_WHOLE_DIGITS = 131072, MAX_FRACTION_DIGITS = 16383 };

const char *fit_read_number(Fitting *fitting, Value *value)
{
    const char *problem = NULL;
    if (fit_is_text(value) && number_read(fitting->numbers, fitting->batch, fitting->line, value, &problem))
        return NULL;
    return problem ? problem : "is not a number; correct it, or if it stands for NULL, set null=";
}

const char *fit_read_decimal(Fitting *fitting, Value *value, Decimal *decimal)
{
    if (value->kind == VALUE_INTEGER || value->kind == VALUE_REAL) {
        fit_make_text(fitting->batch, value);
        value->kind = VALUE_NUMBER;
    }
    bool plain = value->kind == VALUE_NUMBER || value->kind == VALUE_JSON ||
                 (fit_is_text(value) && fitting->numbers->plain);
    if (!plain || !decimal_parse(value->bytes, value->length, decimal)) {
        const char *problem = fit_read_number(fitting, value);
        if (problem)
            return problem;
        decimal_parse(value->bytes, value->length, decimal);
    }
    return decimal_has_leading_zero(decimal) && fitting->options->strict ? LEADING_ZEROS : NULL;
}

static inline bool read_nonfinite(const Value *value, double *real)
{
    if (value->kind == VALUE_REAL) {
        *real = value->real;
        return !isfinite(*real);
    }
    return value_has_bytes(value) && value->kind != VALUE_BLOB && value->length &&
           value->bytes[value->length - 1] > '9' && nonfinite_parse(value->bytes, value->length, real);
}

const char *fit_integer(Fitting *fitting, const Column *column, Value *value)
{
    int64_t integer = value->integer;
    bool simple = value->kind == VALUE_INTEGER || (value_has_bytes(value) && value->kind != VALUE_BLOB &&
                                                   integer_parse(value->bytes, value->length, &integer));
    bool in_range = true;
    if (G_UNLIKELY(!simple)) {
        Decimal decimal;
        const char *problem = fit_read_decimal(fitting, value, &decimal);
        if (problem)
            return problem;
        DigitSpan span = decimal_span(&decimal);
        in_range = decimal_to_integer(&decimal, &integer);
        if (!in_range && span.end > span.point) {
            double real;
            decimal_to_real(&decimal, 64, &real);
            if (fitting->options->strict)
                return "is not a whole number; make the column numeric, or set strict=no to round";
            in_range = fabs(real) < 0x1p53;
            integer = in_range ? llround(real) : 0;
        }
    }
    int bits = column->type.bits;
    if (!in_range ||
        (bits < 64 && (integer < -(INT64_C(1) << (bits - 1)) || integer >= INT64_C(1) << (bits - 1))))
        return fit_refuse_for_type(fitting, "is out of range for", column, "widen the column");
    *value = value_scalar(VALUE_INTEGER, integer);
    return NULL;
}

const char *fit_decimal(Fitting *fitting, const Column *column, Value *value)
{
    double real;
    if (read_nonfinite(value, &real)) {
        *value = value_real(real);
        fit_make_text(fitting->batch, value);
        value->kind = VALUE_NUMBER;
        return NULL;
    }
    Decimal decimal;
    const char *problem = fit_read_decimal(fitting, value, &decimal);
    if (problem)
        return problem;
    const Type *type = &column->type;
    DigitSpan span = decimal_span(&decimal);
    bool zero = span.first == span.end;
    if ((!zero && span.point - span.first > (type->size ? type->size - type->scale : MAX_WHOLE_DIGITS)) ||
        (int64_t)decimal.fraction_length - decimal.exponent > MAX_FRACTION_DIGITS)
        return fit_refuse_for_type(fitting, "has too many digits for", column, "widen the column");
    if (!zero && type->size && span.end - span.point > type->scale && fitting->options->strict)
        return fit_refuse_for_type(fitting, "would be rounded by", column,
                                   "widen the column, or set strict=no");
    value->kind = VALUE_NUMBER;
    return NULL;
}

const char *fit_real_of(Fitting *fitting, int bits, Value *value)
{
    double real = 0;
    if (read_nonfinite(value, &real) ||
        (value->kind == VALUE_REAL && (bits == 64 || (double)(float)real == real))) {
        if (isnan(real) && !fitting->driver->real_holds_nan && fitting->options->strict)
            return "would become NULL, as this database has no NaN; make the column text, or set strict=no";
        *value = value_real(real);
        return NULL;
    }
    Decimal decimal;
    const char *problem = fit_read_decimal(fitting, value, &decimal);
    if (problem)
        return problem;
    if (!decimal_to_real(&decimal, bits, &real) && (fitting->options->strict || isinf(real)))
        return fit_refuse(
            fitting,
            "would be rounded by a %d-bit float; use a column that keeps every digit, or set strict=no",
            bits);
    *value = value_real(real);
    return NULL;
}

const char *fit_real(Fitting *fitting, const Column *column, Value *value)
{
    return fit_real_of(fitting, column->type.bits, value);
}
