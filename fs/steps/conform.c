#include "spoolfs/number.h"
#include "steps/shortcut.h"

typedef struct {
    RowStep step;
    ConformPlan plan;
    Fit **rules; /* for each column; NULL for one that is generated */
    Shortcut *shortcuts;
    NumberSpelling numbers;
    atomic_bool *has_strays;
    _Atomic uint64_t empty_rows;
} Conform;

const DatabaseDriver FILE_VALUES = {.name = "file",
                                    .max_columns = SHAPE_MAX_COLUMNS,
                                    .text_holds_nul = true,
                                    .real_holds_nan = true,
                                    .has_exact_decimals = true};

static GError *explain(const Conform *self, uint64_t line, const Column *column, const Value *value,
                       const char *problem)
{
    Value start = *value;
    start.length = MIN(start.length, 100);
    char text[2 * 100 + SCALAR_TEXT_MAX];
    g_autofree char *shown = value->kind == VALUE_NULL
                                 ? g_strdup("NULL")
                                 : error_excerpt(text, (size_t)(value_put_text(text, &start) - text));
    return g_error_new(SPOOLFS_ERROR, ERROR_DATA, "%s %" G_GUINT64_FORMAT ", column \"%s\": %s %s",
                       self->plan.unit, line, column->name, shown, problem);
}

/* Under strict=no, what no rule can place goes to the database as the text that it was. */
static bool leave_to_database(Fitting *fitting, const Column *column, Value *value)
{
    fit_make_text(fitting->batch, value);
    value->kind = column->storage == STORAGE_TYPED ? VALUE_FIELD : VALUE_TEXT;
    if (type_is_temporal(column->type.kind)) {
        Moment moment;
        if (column->storage == STORAGE_TYPED &&
            time_read_loosely(value->bytes, value->length, &moment) == TIME_AMBIGUOUS)
            return false;
    }
    return fitting->driver->text_holds_nul || !memchr(value->bytes, 0, value->length);
}

/* A large float prints as a nearby round number, which would pass for its value. So would an integer. */
static const char *check_whole_number(const Conform *self, size_t column, const Value *given,
                                      const Value *fitted)
{
    const Type *type = self->plan.origin ? &self->plan.origin->columns[column].type : NULL;
    TypeKind origin = given->kind == VALUE_REAL             ? TYPE_REAL
                      : given->kind == VALUE_INTEGER        ? TYPE_INTEGER
                      : given->kind == VALUE_NUMBER && type ? type->kind
                                                            : TYPE_ANY;
    int64_t integer = given->integer;
    if (origin == TYPE_REAL && fitted->kind == VALUE_INTEGER) {
        bool is_single = given->kind == VALUE_NUMBER && type->bits == 32;
        double real = is_single ? (double)(float)fitted->integer : (double)fitted->integer;
        if (real >= 0x1p63 || (int64_t)real != fitted->integer)
            return "is a float whose last digits differ from how it prints; cast it in a query, or set "
                   "strict=no";
    } else if (origin == TYPE_INTEGER && fitted->kind == VALUE_REAL &&
               (given->kind == VALUE_INTEGER || integer_parse(given->bytes, given->length, &integer)) &&
               (fitted->real >= 0x1p63 || (int64_t)fitted->real != integer)) {
        return "would be rounded by a float; use a column that keeps every digit, or set strict=no";
    }
    return NULL;
}

static inline GError *conform_row(const Conform *self, Fitting *fitting, Value *row, size_t width,
                                  size_t *nulls)
{
    const Column *columns = self->plan.shape->columns;
    const Shortcut *shortcuts = self->shortcuts;
    for (size_t i = 0; i < width; i++) {
        Value *value = &row[i];
        if (G_LIKELY(value->kind != VALUE_NULL && (value->length || value->kind != VALUE_FIELD) &&
                     shortcut_take(&shortcuts[i], value)))
            continue;
        const Column *column = &columns[i];
        /* A file that quotes every field has no other way to write NULL. */
        if (value->kind == VALUE_FIELD && !value->length &&
            (column->type.array || (column->type.kind != TYPE_TEXT && column->type.kind != TYPE_ANY)))
            *value = value_null();
        if (value->kind == VALUE_NULL) {
            ++*nulls;
            if (G_UNLIKELY(column->null_is_numbered && fitting->options->strict))
                return explain(
                    self, fitting->line, column, value,
                    "would be replaced by a new key; to have keys made, leave the column out of the "
                    "file, or set strict=no");
            continue;
        }
        Value given = *value;
        const char *problem = self->rules[i] ? self->rules[i](fitting, column, value) : NULL;
        if (!problem && self->rules[i] && fitting->options->strict)
            problem = check_whole_number(self, i, &given, value);
        if (G_LIKELY(!problem))
            continue;
        *value = given;
        /* Text that the column cannot hold is NULL if null= says so, even in quotes or from a table. */
        if (given.kind == VALUE_TEXT && options_given(fitting->options, "null") &&
            value_is(&given, fitting->options->null)) {
            *value = value_null();
            continue;
        }
        if (fitting->options->strict || !leave_to_database(fitting, column, value))
            return explain(self, fitting->line, column, &given, problem);
    }
    return NULL;
}

static bool conform_batch(RowStep *step, Batch *batch, GError **error)
{
    Conform *self = (Conform *)step;
    Fitting fitting = {self->plan.driver, self->plan.options, &self->numbers, batch,
                       self->plan.shape,  self->has_strays};
    size_t width = batch->width;
    /* A reject shows its values as they came. */
    g_autofree Value *given = batch->tolerant ? g_new(Value, width + 1) : NULL;
    size_t kept = 0;
    for (size_t r = 0; r < batch->rows; r++) {
        Value *row = batch_row(batch, r);
        size_t nulls = 0;
        fitting.line = batch->lines[r];
        if (given)
            memcpy(given, row, width * sizeof *row);
        GError *cause = conform_row(self, &fitting, row, width, &nulls);
        if (cause && !batch_reject(batch, fitting.line, given, width, RULE_TYPE, cause, error))
            return false;
        if (cause)
            continue;
        if (nulls == width)
            self->empty_rows++;
        if (kept != r)
            memcpy(batch_row(batch, kept), row, width * sizeof *row);
        batch->lines[kept++] = fitting.line;
    }
    batch->rows = kept;
    return true;
}

static bool finish_conform(RowStep *step, GError **error)
{
    Conform *self = (Conform *)step;
    if (self->empty_rows)
        notes_add(self->plan.notes, "%" G_GUINT64_FORMAT " empty rows were loaded as rows of NULLs",
                  (uint64_t)self->empty_rows);
    for (size_t i = 0; i < self->plan.shape->count; i++)
        if (self->has_strays[i])
            notes_add(self->plan.notes,
                      "column \"%s\" got values that are not of its type, and keeps them as they came",
                      self->plan.shape->columns[i].name);
    return number_spelling_check(&self->numbers, error);
}

static void free_conform(RowStep *step)
{
    g_free(((Conform *)step)->rules);
    g_free(((Conform *)step)->shortcuts);
    g_free(((Conform *)step)->has_strays);
    g_free(step);
}

RowStep *conform_step_new(const ConformPlan *plan)
{
    Conform *self = g_new0(Conform, 1);
    self->step = (RowStep){conform_batch, finish_conform, free_conform};
    self->plan = *plan;
    self->rules = g_new0(Fit *, plan->shape->count + 1);
    self->shortcuts = g_new0(Shortcut, plan->shape->count + 1);
    self->has_strays = g_new0(atomic_bool, plan->shape->count + 1);
    number_spelling_init(&self->numbers, plan->options, plan->decimal_in_doubt);
    for (size_t i = 0; i < plan->shape->count; i++) {
        const Column *column = &plan->shape->columns[i];
        self->shortcuts[i] = shortcut_for(column, plan->options, &self->numbers);
        if (!column->generated_sql)
            self->rules[i] = column->storage == STORAGE_TYPED ? fit_for_type(&column->type)
                                                              : fit_for_loose_type(&column->type);
    }
    return &self->step;
}
