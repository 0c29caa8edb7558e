/* What a server is told before it starts. A host gets the keys and defaults but no source, since it has its
 * own. */
#include <fnmatch.h>
#include <glib/gstdio.h>

#include "remote/protocol.h"
#include "transfer/pipes.h"

static void append_source(GString *lines, const Source *source)
{
    g_string_append(lines, "source");
    message_add(lines, "tt", source->name, source->location);
    for (guint i = 0; i < source->options->given->len; i++)
        message_add(lines, "t", source->options->given->pdata[i]);
    g_string_append_c(lines, '\n');
}

static void append_saved_queries(GString *lines, const Surroundings *around, const char *from)
{
    g_autofree char *source = g_strndup(from, strcspn(from, "/"));
    g_autofree char *folder = g_build_filename(around->state_folder, "queries", source, NULL);
    g_autoptr(GDir) files = *source && strstr(from, "/.queries") ? g_dir_open(folder, 0, NULL) : NULL;
    g_autoptr(Path) named = files ? path_parse(from, NULL) : NULL;
    g_autofree char *wanted = named ? saved_queries_glob(named) : NULL;
    for (const char *name; wanted && (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *text = NULL;
        if (fnmatch(wanted, name, 0) == 0 && g_file_get_contents(path, &text, NULL, NULL))
            message_append(lines, "query", "ttt", source, name, text);
    }
}

static void append_saved_texts(GString *lines, const Surroundings *around, const Options *keys)
{
    g_autoptr(GPtrArray) origins = g_ptr_array_new_with_free_func(g_free);
    pipes_list_origins(around, keys, origins, NULL);
    for (guint i = 0; i < origins->len; i++) {
        g_autofree char *name = pipe_named_by(around, origins->pdata[i]);
        g_autofree char *path = name ? pipe_stored_path(around, name) : NULL;
        g_autofree char *text = NULL;
        if (path && g_file_get_contents(path, &text, NULL, NULL))
            message_append(lines, "pipe", "ttt", "", strrchr(path, '/') + 1, text);
        append_saved_queries(lines, around, origins->pdata[i]);
    }
}

char *brief_write(const BriefPlan *plan)
{
    const Surroundings *around = plan->around;
    GString *lines = g_string_new(NULL);
    message_append(lines, GREETING, "i", (int64_t)PROTOCOL_VERSION);
    message_append(lines, "run", "ti", around->job, around->run);
    if (plan->is_batch)
        message_append(lines, "batch", "t", around->working_folder);
    for (guint i = 0; i < around->sources->len; i++) {
        const Source *source = around->sources->pdata[i];
        if (plan->is_batch && transfer_uses_source(around, plan->keys, source))
            append_source(lines, source);
        if (source->flags & CONNECT_READ_ONLY)
            message_append(lines, "read_only", "t", source->name);
        for (guint n = 0; !plan->is_batch && n < source->options->given->len; n++)
            message_append(lines, "default", "tt", source->name, source->options->given->pdata[n]);
    }
    for (char **pair = around->defaults; pair && *pair; pair++)
        message_append(lines, "default", "tt", NULL, *pair);
    if (around->is_read_only)
        message_append(lines, "read_only", "");
    for (guint i = 0; i < plan->keys->given->len; i++) {
        const char *pair = plan->keys->given->pdata[i];
        if (!g_str_has_prefix(pair, "host=") && !(plan->share && g_str_has_prefix(pair, "executor=")))
            message_append(lines, "key", "t", pair);
    }
    append_saved_texts(lines, around, plan->keys);
    message_append(lines, "go", "ti", plan->share, (int64_t)plan->deal_width);
    return g_string_free(lines, false);
}

static bool take_source(const Message *message, GPtrArray *sources, GError **error)
{
    Source *source = source_new(message_text(message, 1), message_text(message, 2), error);
    for (size_t i = 3; source && i < message->count; i++)
        options_set_pair(source->options, message_text(message, i), SCOPE_DEFAULTS, NULL);
    if (source)
        g_ptr_array_add(sources, source);
    return source != NULL;
}

static char *note_made(Brief *brief, char *path)
{
    g_ptr_array_add(brief->made, path);
    return path;
}

static bool take_saved_text(Brief *brief, const Message *message, const Surroundings *around, GError **error)
{
    if (!brief->made) {
        brief->made = g_ptr_array_new_with_free_func(g_free);
        brief->query_folder =
            g_mkdtemp(note_made(brief, g_build_filename(around->state_folder, "brief-XXXXXX", NULL)));
    }
    if (!brief->query_folder)
        return fail_errno(error, "cannot write in %s", around->state_folder);
    g_autofree char *source = g_path_get_basename(message_text(message, 1));
    g_autofree char *name = g_path_get_basename(message_text(message, 2));
    bool is_pipe = message_is(message, "pipe");
    const char *all =
        note_made(brief, g_build_filename(brief->query_folder, is_pipe ? STORED_PIPES : "queries", NULL));
    const char *folder = is_pipe ? all : note_made(brief, g_build_filename(all, source, NULL));
    g_mkdir_with_parents(folder, 0700);
    return g_file_set_contents(note_made(brief, g_build_filename(folder, name, NULL)),
                               message_text(message, 3), -1, error);
}

bool brief_take(Brief *brief, const Message *message, const Surroundings *around, GPtrArray *sources,
                GError **error)
{
    const char *first = message_text(message, 1);
    if (message_is(message, GREETING) && message_integer(message, 1) != PROTOCOL_VERSION)
        return fail(error, EPROTO,
                    "the job comes from a spoolfs that does not match this one, " SPOOLFS_VERSION
                    "; install one version on both");
    if (message_is(message, "run")) {
        brief->job = g_strdup(first);
        brief->run = message_integer(message, 2);
    }
    if (message_is(message, "batch")) {
        brief->is_batch = true;
        brief->working_folder = g_strdup(first);
        g_ptr_array_set_size(sources, 0);
    }
    for (guint i = 0; message_is(message, "read_only") && i < sources->len; i++)
        if (!first || strcmp(((Source *)sources->pdata[i])->name, first) == 0)
            ((Source *)sources->pdata[i])->flags |= CONNECT_READ_ONLY;
    for (guint i = 0; message_is(message, "default") && message_text(message, 2) && i < sources->len; i++) {
        Source *source = sources->pdata[i];
        if ((!first || strcmp(source->name, first) == 0) &&
            !options_set_pair(source->options, message_text(message, 2), SCOPE_DEFAULTS, error))
            return false;
    }
    if (message_is(message, "go")) {
        brief->share = g_strdup(first);
        brief->deal_width = (size_t)message_integer(message, 2);
        brief->is_complete = true;
    }
    return (!message_is(message, "key") || !first ||
            options_set_pair(brief->keys, first, SCOPE_JOB, error)) &&
           (!message_is(message, "source") || !message_text(message, 2) ||
            take_source(message, sources, error)) &&
           (!(message_is(message, "query") || message_is(message, "pipe")) || !message_text(message, 3) ||
            take_saved_text(brief, message, around, error));
}

void brief_clear(Brief *brief)
{
    for (guint i = brief->made ? brief->made->len : 0; i-- > 0;)
        g_remove(brief->made->pdata[i]);
    g_clear_pointer(&brief->made, g_ptr_array_unref);
    options_free(brief->keys);
    g_free(brief->share);
    g_free(brief->job);
    g_free(brief->working_folder);
}
