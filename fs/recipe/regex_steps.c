/* replace and extract, with Perl's regular expressions. */
#include "recipe/step.h"

typedef struct {
    GRegex *regex;
    char *replacement;
} Search;

static void search_free(void *pointer)
{
    Search *search = pointer;
    g_regex_unref(search->regex);
    g_free(search->replacement);
    g_free(search);
}

static Operation *add_search(Planner *planner, const Column *column, GError **error)
{
    g_autofree char *pattern = word_parse(&planner->at, "");
    if (!pattern) {
        words_fail(planner, error);
        return NULL;
    }
    GRegex *regex = g_regex_new(pattern, G_REGEX_DOLLAR_ENDONLY, 0, error);
    if (!regex) {
        error_adopt(error, ERROR_DATA);
        return NULL;
    }
    Operation *operation = planner_add(planner, OPERATION_MAY_REFUSE);
    operation->data = g_memdup2(&(Search){regex}, sizeof(Search));
    operation->free_data = search_free;
    planner_read(planner, operation, column);
    return operation;
}

static const char *refuse_search(Pass *pass, const GError *cause)
{
    return fit_refuse(&pass->fitting, "cannot be searched (%.150s); simplify the expression", cause->message);
}

static const char *apply_replace(const Operation *self, Pass *pass, Value *row)
{
    const Search *search = self->data;
    Value *text = operation_output(self, row, 0);
    const char *problem = text_of(pass, operation_input(self, row, 0), text);
    if (problem || text->kind == VALUE_NULL)
        return problem;
    /* GLib gives the result as a string that a NUL would end. */
    if (memchr(text->bytes, 0, text->length))
        return "holds a NUL character; remove it with set";
    g_autoptr(GError) cause = NULL;
    g_autofree char *result =
        g_regex_replace(search->regex, text->bytes, text->length, 0, search->replacement, 0, &cause);
    if (!result)
        return refuse_search(pass, cause);
    if (!value_is(text, result))
        *text = batch_store(pass->fitting.batch, text->kind, result, strlen(result));
    return NULL;
}

/* GLib would put nothing in the place of a group that is not there. */
static bool check_groups(const Search *search, GError **error)
{
    int groups = g_regex_get_capture_count(search->regex);
    for (const char *at = search->replacement; (at = strchr(at, '\\')) && at[1]; at += 2) {
        int64_t group =
            g_str_has_prefix(at, "\\g<") ? g_ascii_strtoll(at + 3, NULL, 10) : g_ascii_digit_value(at[1]);
        if (group > groups)
            return fail(error, ERROR_DATA, "there is no group %d, since the expression has %d in parentheses",
                        (int)group, groups);
    }
    return true;
}

bool plan_replace(Planner *planner, GError **error)
{
    const Column *column = words_take_column(planner, error);
    Operation *operation = column ? add_search(planner, column, error) : NULL;
    if (!operation)
        return false;
    Search *search = operation->data;
    operation->apply = apply_replace;
    words_take_if(planner, "with");
    if (!(search->replacement = word_parse(&planner->at, "")))
        return words_fail(planner, error);
    if (!g_regex_check_replacement(search->replacement, NULL, error)) {
        error_adopt(error, ERROR_DATA);
        return false;
    }
    if (!check_groups(search, error))
        return false;
    /* What is left of a file's field is still a field. */
    bool has_fields =
        column->type.kind == TYPE_ANY && column->storage == STORAGE_PREFERS_NUMBER && !column->native_type;
    planner_write(planner, operation, column->name,
                  has_fields ? column : &(Column){.type = type_of(TYPE_TEXT)});
    return true;
}

static const char *apply_extract(const Operation *self, Pass *pass, Value *row)
{
    const GRegex *regex = ((Search *)self->data)->regex;
    Value text;
    const char *problem = text_of(pass, operation_input(self, row, 0), &text);
    if (problem || text.kind == VALUE_NULL)
        return problem;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GMatchInfo) found = NULL;
    if (!g_regex_match_full(regex, text.bytes, text.length, 0, 0, &found, &cause))
        return cause ? refuse_search(pass, cause) : NULL;
    int first = g_regex_get_capture_count(regex) > 0;
    for (int i = 0, start, end; i < (int)self->writes->len; i++)
        if (g_match_info_fetch_pos(found, first + i, &start, &end) && start >= 0 && end >= start)
            *operation_output(self, row, (size_t)i) =
                value_slice(VALUE_TEXT, text.bytes + start, (size_t)(end - start));
    return NULL;
}

bool plan_extract(Planner *planner, GError **error)
{
    g_auto(GStrv) names = words_take_list(planner, error);
    const Column *column =
        names && words_expect(planner, "from", error) ? words_take_column(planner, error) : NULL;
    Operation *operation = column ? add_search(planner, column, error) : NULL;
    if (!operation)
        return false;
    operation->apply = apply_extract;
    int groups = g_regex_get_capture_count(((Search *)operation->data)->regex);
    if ((int)g_strv_length(names) > MAX(groups, 1))
        return fail(error, ERROR_DATA,
                    "each new column needs a group in parentheses, and the expression has %d", groups);
    return planner_write_texts(planner, operation, names, error);
}
