/* Judges a pipe that is still being written. A key applies wherever it stands, so a later line can mend much:
 * how a file is read, which tables are, and any row that a step cannot handle. */
#include "transfer/origin.h"

static bool check_verbs(const PipeFile *pipe, GError **error)
{
    g_autoptr(Recipe) recipe = recipe_new();
    for (guint i = 0; i < pipe->keys->given->len; i++) {
        const char *pair = pipe->keys->given->pdata[i];
        g_autofree char *place = pipe_file_place(pipe, i);
        if (g_str_has_prefix(pair, "step=") && !recipe_add(recipe, pair + strlen("step="), place, error))
            return false;
    }
    return true;
}

/* Such a step needs the two sides to fit, and columns= may yet see to that. */
static bool blames_step_with_side(const PipeFile *pipe, const GError *fault)
{
    for (guint i = 0; i < pipe->keys->given->len; i++) {
        const char *pair = pipe->keys->given->pdata[i];
        g_autofree char *side = g_str_has_prefix(pair, "step=") ? step_side(pair + strlen("step=")) : NULL;
        g_autofree char *place = pipe_file_place(pipe, i);
        g_autofree char *blame = g_strconcat(place, " (", NULL);
        if (side && strstr(fault->message, blame))
            return true;
    }
    return false;
}

static bool remedy_is_a_key(const GError *fault)
{
    return g_regex_match_simple("\\b(param\\.\\w+|strict|max_errors|source|include|exclude|\\w+_format)=",
                                fault->message, G_REGEX_RAW, 0);
}

static bool is_one_origin(const Location *from, const char *text)
{
    FileType type;
    if (is_glob(text))
        return false;
    if (from->files)
        return !from->files[1] && **from->files == '/' && file_type_of(*from->files, &type, &(size_t){0});
    return !from->source || from->path->count > 2;
}

static bool check_plan(const Surroundings *around, const PipeFile *pipe, const Options *keys, Cancel *cancel,
                       GError **error)
{
    g_auto(Location) from = {0};
    g_autoptr(GError) fault = NULL;
    /* That fails at once, in the words of a finished pipe. */
    if (!location_parse(around, "from", pipe->keys->from, &from, NULL))
        return pipe_try(around, keys, cancel, error);
    if (is_one_origin(&from, pipe->keys->from))
        g_free(pipe_describe(around, keys, cancel, &fault));
    if (!fault || (error_code(fault) != ENOENT &&
                   (from.files || remedy_is_a_key(fault) || blames_step_with_side(pipe, fault))))
        return true;
    g_propagate_error(error, g_steal_pointer(&fault));
    return false;
}

bool pipe_check_start(const Surroundings *around, const Options *keys, Cancel *cancel, GError **error)
{
    g_autoptr(GError) fault = NULL;
    g_autofree char *file = g_strconcat(around->draft_name, PIPE_EXTENSION, NULL);
    g_autoptr(PipeFile) pipe = pipe_file_parse(around->draft_name, file, around->draft_text, &fault);
    if (pipe && check_verbs(pipe, &fault) && pipe->keys->from)
        check_plan(around, pipe, keys, cancel, &fault);
    return !fault || (error_code(fault) != ERROR_DATA && error_code(fault) != ENOENT) ||
           fail(error, ERROR_DATA, "%s", fault->message);
}
