#include "recipe/suggest.h"

#include <math.h>

#include "copy/pump.h"
#include "copy/reading.h"
#include "core/names.h"
#include "recipe/recipe.h"
#include "recipe/survey.h"

/* Their digits are no numbers, and their dashes no separators. */
#define NAMES_OF_CODES "phone|fax|zip|postal|postcode"

enum { SAMPLE_ROWS = 1000, LEAST_VALUES = 3, LONGEST_VALUE = 1000 };

typedef struct {
    RowSink sink;
    GPtrArray *samples; /* for each column */
    uint64_t rows;
    Shape *taken; /* the names in use */
    GString *steps;
    double failing; /* the share of rows that some step would refuse */
} Proposal;

static bool collect(RowSink *sink, Batch *batch, G_GNUC_UNUSED GError **error)
{
    Proposal *self = (Proposal *)sink;
    self->rows += batch->rows;
    for (size_t r = 0; r < batch->rows; r++)
        for (size_t i = 0; i < batch->width; i++) {
            const Value *value = &batch_row(batch, r)[i];
            g_autofree char *text =
                value->kind == VALUE_NULL || value->length > LONGEST_VALUE ? NULL : value_to_string(value);
            if (value->length > LONGEST_VALUE || (text && text[strspn(text, " \t\r\n")]))
                g_ptr_array_add(self->samples->pdata[i], g_strdup(text ? text : "…"));
        }
    return true;
}

static void add_step(Proposal *self, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void add_step(Proposal *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append(self->steps, "step = ");
    g_string_append_vprintf(self->steps, format, arguments);
    g_string_append_c(self->steps, '\n');
    va_end(arguments);
}

/* Rounded down, so that 100% means all. */
static void add_rate(Proposal *self, double share, const char *name, const char *what)
{
    g_string_append_printf(self->steps, "# %.10g%% of %s: %s\n", floor(share * 1000 + 1e-9) / 10, name, what);
}

/* Quoted, and not yet in use. */
static char *new_name(Proposal *self, const char *column, const char *suffix)
{
    g_autofree char *name = g_strjoin("_", column, suffix, NULL);
    for (unsigned n = 2; name_match(name, self->taken); n++) {
        g_free(name);
        name = g_strdup_printf("%s_%s_%u", column, suffix, n);
    }
    shape_add(self->taken, name, type_of(TYPE_TEXT));
    return step_quote(name);
}

static void propose_type(Proposal *self, const char *column, const char *quoted, const Finding *finding)
{
    add_rate(self, finding->share, quoted, finding->meaning);
    self->failing += finding->may_vary ? 1 - finding->share : 0;
    if (!finding->pattern) {
        if (finding->type)
            add_step(self, "cast %s %s", quoted, finding->type);
        return;
    }
    g_autofree char *word = name_restyle(finding->unit, NAMES_SNAKE);
    g_autofree char *number =
        new_name(self, column, g_unichar_isalnum(g_utf8_get_char(word)) ? word : "amount");
    g_autofree char *pattern = step_quote(finding->pattern);
    add_step(self, "extract %s from %s %s", number, quoted, pattern);
    add_step(self, "cast %s %s", number, finding->type);
}

static void propose_split(Proposal *self, const char *column, const char *quoted, const Division *division)
{
    guint count = division->parts->len;
    g_autofree Finding *findings = g_new0(Finding, count);
    g_auto(GStrv) names = g_new0(char *, count + 1);
    for (guint p = 0; p < count; p++) {
        g_autofree char *position = g_strdup_printf("%u", p + 1);
        findings[p] = survey_values(division->parts->pdata[p]);
        names[p] =
            new_name(self, column, findings[p].meaning && !findings[p].pattern ? findings[p].name : position);
    }
    const char *separator = *division->separator == '\t' ? "\\t" : division->separator;
    g_autofree char *list = g_strjoinv(",", names);
    g_autofree char *what = g_strdup_printf("%u parts between \"%s\"", count, separator);
    add_rate(self, division->share, quoted, what);
    add_step(self, "split %s on \"%s\" into %s", quoted, separator, list);
    if (division->is_padded)
        add_step(self, "trim %s", list);
    self->failing += 1 - division->share;
    for (guint p = 0; p < count; p++) {
        if (findings[p].meaning)
            propose_type(self, column, names[p], &findings[p]);
        finding_clear(&findings[p]);
    }
}

static void propose(Proposal *self, const Column *column, const GPtrArray *sample)
{
    if (column->type.array || sample->len < LEAST_VALUES || strpbrk(column->name, "\r\n") ||
        (column->type.kind != TYPE_TEXT && column->type.kind != TYPE_ANY) ||
        g_regex_match_simple(NAMES_OF_CODES, column->name, G_REGEX_CASELESS, 0))
        return;
    g_autofree char *quoted = step_quote(column->name);
    g_auto(Finding) whole = survey_values(sample);
    g_auto(Division) division = whole.meaning ? (Division){0} : survey_parts(sample);
    if (whole.meaning || division.separator)
        g_string_append_c(self->steps, '\n');
    if (whole.meaning)
        propose_type(self, column->name, quoted, &whole);
    else if (division.separator)
        propose_split(self, column->name, quoted, &division);
}

static char *print_pipe(const Proposal *self, const char *from, uint64_t estimated_rows)
{
    GString *text = g_string_new(NULL);
    g_string_append_printf(
        text, "# From the first %" G_GUINT64_FORMAT " rows. Each rate is of the values that are not blank.\n",
        self->rows);
    g_string_append_printf(text, "from = %s\n", from);
    if (self->failing > 0)
        g_string_append_printf(text,
                               "# Twice the rows that these rates would set aside.\nmax_errors = %.0f\n",
                               ceil(2 * self->failing * (double)MAX(estimated_rows, self->rows)));
    g_string_append(text,
                    self->steps->len ? self->steps->str : "# No column has parts or a type to suggest.\n");
    return g_string_free(text, false);
}

char *suggest_pipe(const Relation *relation, const char *from, const Options *options, Cancel *cancel,
                   GError **error)
{
    g_autoptr(Reading) reading = reading_begin(relation, options, false, cancel, NULL, error);
    if (!reading)
        return NULL;
    Connection *db = reading->dbs[0];
    reading->selection.limit = (int64_t)MIN((uint64_t)reading->selection.limit, SAMPLE_ROWS);
    g_autoptr(RowSource) rows = db->driver->read(db, &reading->selection, NULL, error);
    g_autoptr(GPtrArray) samples = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(Shape) taken = shape_copy(reading->table->shape);
    g_autoptr(GString) steps = g_string_new(NULL);
    for (size_t i = 0; i < reading->shape->count; i++)
        g_ptr_array_add(samples, sample_new());
    Proposal proposal = {{.write = collect}, samples, 0, taken, steps};
    if (!rows || !pump_run(&(Pump){rows, {NULL}, &proposal.sink, 0, cancel}, error))
        return NULL;
    for (size_t i = 0; i < reading->shape->count; i++)
        propose(&proposal, &reading->shape->columns[i], samples->pdata[i]);
    return print_pipe(&proposal, from, reading->table->estimated_rows);
}
