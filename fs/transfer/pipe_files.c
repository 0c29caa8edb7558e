/* Finds and reads the texts of pipes. */
#include "core/spec.h"
#include "transfer/origin.h"

char *pipe_name_of_file(const char *file)
{
    FileType type;
    size_t stem;
    if (g_str_has_suffix(file, PIPE_EXTENSION) || g_str_has_suffix(file, PLAN_EXTENSION))
        stem = (size_t)(strrchr(file, '.') - file);
    else if (!file_type_of(file, &type, &stem))
        return NULL;
    return stem && *file != '.' ? g_strndup(file, stem) : NULL;
}

char *pipe_stored_path(const Surroundings *around, const char *name)
{
    return g_strconcat(around->state_folder, "/" STORED_PIPES "/", name, PIPE_EXTENSION, NULL);
}

void pipe_file_free(PipeFile *pipe)
{
    if (!pipe)
        return;
    g_free(pipe->name);
    g_free(pipe->file);
    options_free(pipe->keys);
    g_clear_pointer(&pipe->lines, g_array_unref);
    g_free(pipe);
}

char *pipe_file_place(const PipeFile *pipe, guint key)
{
    return g_strdup_printf("%s, line %zu", pipe->file, g_array_index(pipe->lines, size_t, key));
}

static bool is_about_reading(const char *key)
{
    static const char *const KEYS[] = {
        "from",   "step",  "source", "include", "exclude", "columns",    "where",    "find",         "order",
        "offset", "limit", "format", "shards",  "strict",  "max_errors", "pushdown", "lock_timeout", NULL};
    return g_strv_contains(KEYS, key) || g_str_has_prefix(key, "param.") ||
           (option_is_spelling(key) && strcmp(key, "spreadsheet") != 0);
}

static bool check_keys(const PipeFile *pipe, GError **error)
{
    for (guint i = 0; i < pipe->keys->given->len; i++) {
        g_autofree char *key = options_key_at(pipe->keys, i);
        g_autofree char *place = pipe_file_place(pipe, i);
        if (!is_about_reading(key))
            return fail(error, ERROR_DATA,
                        "%s: a pipe only reads, so %s= belongs in the job or the path that uses it", place,
                        key);
    }
    return !pipe->keys->from || location_check_no_password(pipe->keys->from, error);
}

static bool is_local_pipe(const Location *from)
{
    return from->files && !from->files[1] && **from->files == '/' &&
           g_str_has_suffix(*from->files, PIPE_EXTENSION);
}

static char *read_text(const Surroundings *around, const Location *from, GError **error)
{
    char *text = NULL;
    if (from->pipe && g_strcmp0(from->pipe, around->draft_name) == 0)
        return g_strdup(around->draft_text);
    g_autofree char *path = from->pipe ? pipe_stored_path(around, from->pipe) : g_strdup(*from->files);
    if (!from->pipe && !location_admit(around, path, error))
        return NULL;
    if (g_file_get_contents(path, &text, NULL, NULL))
        return text;
    return from->pipe ? fail_null(error, ENOENT,
                                  "there is no pipe \"%s\"; write it as " PIPES_FOLDER "/%s" PIPE_EXTENSION
                                  " in a mount, whose --state a run must share",
                                  from->pipe, from->pipe)
                      : fail_null(error, ENOENT, "the pipe %s cannot be read", path);
}

PipeFile *pipe_file_parse(const char *name, const char *file, const char *text, GError **error)
{
    g_autoptr(PipeFile) pipe = g_new(PipeFile, 1);
    *pipe =
        (PipeFile){g_strdup(name), g_strdup(file), options_new(), g_array_new(false, false, sizeof(size_t))};
    if (!pipe->name) {
        pipe->name = location_name(pipe->file);
        *strrchr(pipe->name, '.') = '\0';
    }
    if (spec_parse(text, pipe->keys, pipe->lines, error))
        return check_keys(pipe, error) ? g_steal_pointer(&pipe) : NULL;
    g_prefix_error(error, "%s, ", pipe->file);
    return NULL;
}

PipeFile *pipe_file_read(const Surroundings *around, const Location *from, GError **error)
{
    g_autofree char *text = from->pipe || is_local_pipe(from) ? read_text(around, from, error) : NULL;
    if (!text)
        return NULL;
    g_autofree char *file =
        from->pipe ? g_strconcat(from->pipe, PIPE_EXTENSION, NULL) : g_strdup(*from->files);
    g_autoptr(PipeFile) pipe = pipe_file_parse(from->pipe, file, text, error);
    if (pipe && !pipe->keys->from)
        return fail_null(error, ERROR_DATA, "%s: a pipe needs a source, as in from = shop/main/orders", file);
    return g_steal_pointer(&pipe);
}

char *pipe_named_by(const Surroundings *around, const char *origin)
{
    g_auto(Location) location = {0};
    return location_parse(around, "from", origin, &location, NULL) ? g_strdup(location.pipe) : NULL;
}

static bool refuse_cycle(const GPtrArray *trail, const char *file, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < trail->len; i++)
        g_string_append_printf(names, "%s reads ", (const char *)trail->pdata[i]);
    return fail(error, ERROR_DATA, "a pipe cannot read itself, and %s%s", names->str, file);
}

/* NOLINTBEGIN(misc-no-recursion): it goes as deep as pipes read pipes, and stops at a cycle */
static bool visit(const Surroundings *around, const PipeFile *pipe, GPtrArray *trail, GPtrArray *origins,
                  GError **error);

static bool visit_origin(const Surroundings *around, const char *text, GPtrArray *trail, GPtrArray *origins,
                         GError **error)
{
    g_auto(Location) location = {0};
    g_autoptr(GError) cause = NULL;
    bool is_known = g_ptr_array_find_with_equal_func(origins, text, g_str_equal, NULL);
    if (!is_known)
        g_ptr_array_add(origins, g_strdup(text));
    /* A source may be known only on the host that the job is for. */
    g_autoptr(PipeFile) pipe = location_parse(around, "from", text, &location, NULL)
                                   ? pipe_file_read(around, &location, &cause)
                                   : NULL;
    if (cause)
        g_propagate_error(error, g_error_copy(cause));
    if (!pipe)
        return !cause;
    if (g_ptr_array_find_with_equal_func(trail, pipe->file, g_str_equal, NULL))
        return refuse_cycle(trail, pipe->file, error);
    g_ptr_array_add(trail, pipe->file);
    bool done = is_known || visit(around, pipe, trail, origins, error);
    g_ptr_array_remove_index(trail, trail->len - 1);
    return done;
}

static bool visit(const Surroundings *around, const PipeFile *pipe, GPtrArray *trail, GPtrArray *origins,
                  GError **error)
{
    for (guint i = 0; i < pipe->keys->given->len; i++) {
        const char *pair = pipe->keys->given->pdata[i], *value = strchr(pair, '=') + 1;
        g_autofree char *origin = g_str_has_prefix(pair, "step=")              ? step_side(value)
                                  : value == options_given(pipe->keys, "from") ? g_strdup(value)
                                                                               : NULL;
        if (!origin || (location_check_no_password(origin, error) &&
                        visit_origin(around, origin, trail, origins, error)))
            continue;
        g_autofree char *place = pipe->file ? pipe_file_place(pipe, i) : NULL;
        if (place)
            g_prefix_error(error, "%s: ", place);
        return false;
    }
    return true;
}
/* NOLINTEND(misc-no-recursion) */

bool pipes_list_origins(const Surroundings *around, const Options *keys, GPtrArray *origins, GError **error)
{
    g_autoptr(GPtrArray) trail = g_ptr_array_new();
    return visit(around, &(PipeFile){.keys = (Options *)keys}, trail, origins, error);
}
