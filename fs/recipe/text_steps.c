/* trim and split, and what all steps on text share. */
#include "recipe/step.h"

const char *text_of(Pass *pass, const Value *value, Value *text)
{
    *text = *value;
    if (text->kind == VALUE_BLOB)
        return "is binary, and the step needs text; leave the row out, or use set with CAST";
    if (text->kind != VALUE_NULL && text->kind != VALUE_FIELD)
        fit_make_text(pass->fitting.batch, text);
    return NULL;
}

void field_read_time(const Options *options, Batch *batch, Value *value)
{
    Moment moment;
    for (TypeKind kind = TYPE_DATE;
         (value->kind == VALUE_FIELD || value->kind == VALUE_TEXT) && kind <= TYPE_TIMESTAMPTZ; kind++)
        if (time_pattern(options, kind) &&
            time_read_pattern(time_pattern(options, kind), value->bytes, value->length, &moment)) {
            char *text = batch_allocate(batch, SCALAR_TEXT_MAX);
            *value = value_slice(VALUE_TEXT, text, (size_t)(moment_put(text, &moment) - text));
            return;
        }
}

static bool can_hold_text(const Column *column)
{
    return !column->type.array && (column->type.kind == TYPE_TEXT || column->type.kind == TYPE_ANY);
}

typedef struct {
    TextEdit *edit;
} Editing;

/* Whatever is not text has nothing that these edits would change. */
static const char *apply_edit(const Operation *self, Pass *pass, Value *row)
{
    Value *value = operation_output(self, row, 0);
    *value = *operation_input(self, row, 0);
    return value->kind == VALUE_TEXT || value->kind == VALUE_FIELD
               ? ((Editing *)self->data)->edit(self, pass, value)
               : NULL;
}

static void add_edit(Planner *planner, const Column *column, TextEdit *edit)
{
    Operation *operation = planner_add(planner, 0);
    operation->apply = apply_edit;
    operation->data = g_memdup2(&(Editing){edit}, sizeof(Editing));
    operation->free_data = g_free;
    /* The text may have grown, or lost its padding. */
    Column edited = {.type = type_of(column->type.kind == TYPE_ANY ? TYPE_ANY : TYPE_TEXT),
                     .storage = column->storage};
    planner_read(planner, operation, column);
    planner_write(planner, operation, column->name, &edited);
}

bool plan_text_edit(Planner *planner, TextEdit *edit, GError **error)
{
    if (words_ended(planner)) {
        for (size_t i = 0; i < planner->shape->count; i++)
            if (can_hold_text(&planner->shape->columns[i]))
                add_edit(planner, &planner->shape->columns[i], edit);
        return true;
    }
    g_auto(GStrv) names = words_take_list(planner, error);
    for (char **name = names; names && *name; name++) {
        const Column *column = planner_find(planner, *name, error);
        if (!column)
            return false;
        if (!can_hold_text(column))
            return fail(error, ERROR_DATA, "column \"%s\" is not text; cast it to text first", column->name);
        add_edit(planner, column, edit);
    }
    return names != NULL;
}

static const char *trim_text(G_GNUC_UNUSED const Operation *operation, G_GNUC_UNUSED Pass *pass, Value *text)
{
    const char *start = text->bytes, *end = start + text->length;
    while (start < end && g_unichar_isspace(g_utf8_get_char(start)))
        start = g_utf8_next_char(start);
    while (start < end && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    text->bytes = start;
    text->length = (uint32_t)(end - start);
    return NULL;
}

bool plan_trim(Planner *planner, GError **error)
{
    return plan_text_edit(planner, trim_text, error);
}

static const char *apply_split(const Operation *self, Pass *pass, Value *row)
{
    const char *separator = self->data;
    size_t length = strlen(separator), count = 0;
    Value text;
    const char *problem = text_of(pass, operation_input(self, row, 0), &text);
    if (problem || text.kind == VALUE_NULL || !text.length)
        return problem;
    for (const char *at = text.bytes, *end = at + text.length, *found = at; found; count++) {
        found = memmem(at, (size_t)(end - at), separator, length);
        if (count < self->writes->len)
            *operation_output(self, row, count) =
                value_slice(VALUE_TEXT, at, (size_t)((found ? found : end) - at));
        at = found ? found + length : end;
    }
    return count == self->writes->len
               ? NULL
               : fit_refuse(&pass->fitting, "has %zu parts, not %u; use extract for parts that vary%s", count,
                            self->writes->len,
                            pass->fitting.options->max_errors ? "" : ", or set max_errors");
}

bool planner_write_texts(Planner *planner, Operation *operation, char **names, GError **error)
{
    for (; *names; names++) {
        if (!planner_check_free(planner, *names, shape_find(planner->shape, operation->read->columns->name),
                                error))
            return false;
        if (g_strv_contains((const char *const *)names + 1, *names))
            return fail(error, ERROR_DATA, "it names \"%s\" twice", *names);
        planner_write(planner, operation, *names, &(Column){.type = type_of(TYPE_TEXT)});
    }
    return true;
}

bool plan_split(Planner *planner, GError **error)
{
    const Column *column = words_take_column(planner, error);
    g_autofree char *separator =
        column && words_expect(planner, "on", error) ? words_take(planner, error) : NULL;
    g_auto(GStrv) names =
        separator && words_expect(planner, "into", error) ? words_take_list(planner, error) : NULL;
    if (!names)
        return false;
    if (!*separator)
        return fail(error, ERROR_DATA, "the separator is empty; use extract to take characters apart");
    Operation *operation = planner_add(planner, OPERATION_MAY_REFUSE);
    operation->apply = apply_split;
    operation->data = g_strdup(strcmp(separator, "\\t") == 0 ? "\t" : separator);
    operation->free_data = g_free;
    planner_read(planner, operation, column);
    return planner_write_texts(planner, operation, names, error);
}
