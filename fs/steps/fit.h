/* The rules behind the conform step. Each returns NULL once the value fits, and otherwise the problem, as the
 * rest of a sentence that starts with the value. */
#pragma once

#include "spoolfs/number.h"
#include "steps/conform.h"
#include "steps/spelling.h"

typedef struct {
    const DatabaseDriver *driver;
    const Options *options;
    NumberSpelling *numbers;
    Batch *batch;
    const Shape *shape;
    atomic_bool *has_strays; /* for each column: it got a value that is not of its type */
    uint64_t line;
    char problem[256]; /* room for one that has to be put together */
} Fitting;

typedef const char *Fit(Fitting *fitting, const Column *column, Value *value);

/* The rule for a column that holds only its own type. */
Fit *fit_for_type(const Type *type);

/* The rule for a column that holds any value, and has at most a preference. */
Fit *fit_for_loose_type(const Type *type);

const char *fit_refuse(Fitting *fitting, const char *format, ...) G_GNUC_PRINTF(2, 3);

const char *fit_refuse_for_type(Fitting *fitting, const char *problem, const Column *column,
                                const char *remedy);

Fit fit_integer, fit_decimal, fit_real, fit_time;

static inline bool fit_is_text(const Value *value)
{
    return value->kind == VALUE_FIELD || value->kind == VALUE_TEXT;
}

/* Turns any value into text. */
void fit_make_text(Batch *batch, Value *value);

/* Rewrites text as a plain number. */
const char *fit_read_number(Fitting *fitting, Value *value);

/* Takes any value that is a finite number apart. */
const char *fit_read_decimal(Fitting *fitting, Value *value, Decimal *decimal);

/* Gives a real that is equal to the number, which is in text or an integer. */
const char *fit_real_of(Fitting *fitting, int bits, Value *value);

bool fit_read_boolean(const Value *value, bool *truth);
const char *fit_read_moment(Fitting *fitting, TypeKind kind, const Value *value, Moment *moment);
const char *fit_decode_blob(Batch *batch, Value *value);

#define LEADING_ZEROS "would lose its leading zeros; make the column text, or set strict=no"
