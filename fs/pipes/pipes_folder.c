#include "pipes/pipes_folder.h"

#include <glib/gstdio.h>

#include "transfer/pipes.h"
#include "tree/saved_text.h"
#include "tree/tables.h"

enum { RESULT_ESTIMATE = 4096 };

typedef struct {
    Provider provider;
    Tree *tree;
    const Surroundings *around;
} Pipes;

static bool claims(G_GNUC_UNUSED Provider *provider, const Path *path)
{
    return path->count && strcmp(path->parts[0], PIPES_FOLDER) == 0;
}

static bool names_text(const char *file)
{
    return *file != '.' && g_str_has_suffix(file, PIPE_EXTENSION);
}

/* The stored file behind NAME.pipe or one of its results. */
static char *stored_file(const Pipes *self, const Path *path, const Caller *caller, GError **error)
{
    g_autofree char *name = path->count == 2 ? pipe_name_of_file(path_last(path)) : NULL;
    if (!caller_check_owner(caller, PIPES_FOLDER, error))
        return NULL;
    return name ? pipe_stored_path(self->around, name) : fail_null(error, ENOENT, "there is no such pipe");
}

static char *read_text(const Pipes *self, const Path *path, const Caller *caller, GError **error)
{
    g_autofree char *file = stored_file(self, path, caller, error);
    char *text;
    if (!file)
        return NULL;
    return g_file_get_contents(file, &text, NULL, NULL) ? text
                                                        : fail_null(error, ENOENT, "there is no such pipe");
}

static bool stat_pipe(Provider *provider, const Path *path, const Caller *caller, Entry *entry,
                      GError **error)
{
    *entry = (Entry){ENTRY_FOLDER, .writable = true, .private = true};
    if (path->count == 1)
        return true;
    g_autofree char *text = read_text((Pipes *)provider, path, caller, error);
    if (!text)
        return false;
    entry->writable = names_text(path_last(path));
    entry->kind = entry->writable ? ENTRY_STORED : ENTRY_GENERATED;
    entry->size = entry->writable ? strlen(text) : RESULT_ESTIMATE;
    return true;
}

static Options *options_at(const Pipes *self, const Path *path)
{
    Options *options = options_new();
    for (char **pair = self->around->defaults; pair && *pair; pair++)
        options_set_pair(options, *pair, SCOPE_DEFAULTS, NULL);
    options_overlay(options, path->options);
    return options;
}

static bool list_pipes(Provider *provider, const Path *path, const Caller *caller, GArray *listed,
                       GError **error)
{
    const Pipes *self = (Pipes *)provider;
    if (!path->count && caller->is_owner)
        listed_add(listed, g_strdup(PIPES_FOLDER), true);
    if (!claims(provider, path))
        return true;
    if (!caller_check_owner(caller, PIPES_FOLDER, error))
        return false;
    g_autoptr(Options) options = options_at(self, path);
    g_autofree char *folder = g_build_filename(self->around->state_folder, STORED_PIPES, NULL);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *file; files && (file = g_dir_read_name(files));) {
        g_autofree char *name = names_text(file) ? pipe_name_of_file(file) : NULL;
        if (!name)
            continue;
        listed_add(listed, g_strdup(file), false);
        listed_add(listed, g_strconcat(name, ".", options->format, NULL), false);
    }
    return true;
}

/* A path's keys on spelling are for the result. The pipe's own are for the files that it reads. */
static Options *keys_for_reading(const char *file, const Options *given)
{
    g_autofree char *name = pipe_name_of_file(file);
    g_autofree char *from = g_strconcat(PIPES_FOLDER "/", name, PIPE_EXTENSION, NULL);
    Options *keys = options_new();
    options_set(keys, "from", from, SCOPE_JOB, NULL);
    for (guint i = 0; given && i < given->given->len; i++) {
        g_autofree char *key = options_key_at(given, i);
        if (!option_is_spelling(key) && strcmp(key, "format") != 0)
            options_set_pair(keys, given->given->pdata[i], SCOPE_JOB, NULL);
    }
    return keys;
}

typedef struct {
    Supplier supplier;
    const Surroundings *around;
    Options *options, *keys;
    char *subject;
    ActivityRejects rejects;
} PipeSupplier;

static Supply *begin_supply(Supplier *supplier, Cancel *cancel, Notes *notes, GError **error)
{
    PipeSupplier *self = (PipeSupplier *)supplier;
    return pipe_supply_new(self->around, self->keys, supplier->type, &self->rejects.sink, cancel, notes,
                           error);
}

static void free_supplier(Supplier *supplier)
{
    PipeSupplier *self = (PipeSupplier *)supplier;
    options_free(self->options);
    options_free(self->keys);
    g_free(self->subject);
    g_free(self);
}

static Content *open_pipe(Provider *provider, const Path *path, const Caller *caller, Sighting *sighting,
                          GError **error)
{
    const Pipes *self = (Pipes *)provider;
    const char *file = path_last(path);
    g_autofree char *text = read_text(self, path, caller, error);
    if (!text || names_text(file))
        return text ? text_content_new(g_steal_pointer(&text)) : NULL;
    g_autoptr(Options) keys = keys_for_reading(file, path->options);
    FileType type;
    size_t stem;
    if (!file_type_of(file, &type, &stem)) {
        char *plan = pipe_describe(self->around, keys, caller->cancel, error);
        return plan ? text_content_new(plan) : NULL;
    }
    Options *options = options_at(self, path);
    PipeSupplier *supplier = g_new(PipeSupplier, 1);
    *supplier = (PipeSupplier){{begin_supply, free_supplier, options, type},
                               self->around,
                               options,
                               g_steal_pointer(&keys),
                               g_strdup(path->text)};
    supplier->rejects = activity_rejects(self->tree->activity, supplier->subject);
    return supplied_content_new(self->tree, path, &supplier->supplier, false, sighting);
}

static bool classify(G_GNUC_UNUSED Provider *provider, const Path *path, bool *is_scratch, GError **error)
{
    g_autofree char *name = pipe_name_of_file(path_last(path));
    *is_scratch = !name;
    return !name || names_text(path_last(path)) ||
           fail(error, EACCES, "a pipe's result is read-only; write the pipe as NAME" PIPE_EXTENSION);
}

typedef bool (*Trial)(const Surroundings *around, const Options *keys, Cancel *cancel, GError **error);

static bool try_text(Trial trial, const SavedText *saved, const char *text, Cancel *cancel, GError **error)
{
    g_autofree char *file = g_path_get_basename(saved->file);
    g_autofree char *name = pipe_name_of_file(file);
    g_autoptr(Options) keys = keys_for_reading(file, NULL);
    Surroundings around = *((Pipes *)saved->context)->around;
    around.draft_name = name;
    around.draft_text = text;
    if (trial(&around, keys, cancel, error))
        return true;
    /* The file that is being written is not the one that is missing. */
    if (error && error_code(*error) == ENOENT)
        error_adopt(error, ERROR_DATA);
    return false;
}

static bool check_pipe(const SavedText *saved, const char *text, Cancel *cancel, GError **error)
{
    return try_text(pipe_try, saved, text, cancel, error);
}

static bool check_start(const SavedText *saved, const char *text, Cancel *cancel, GError **error)
{
    g_autofree char *lines = text_whole_lines(text);
    return try_text(pipe_check_start, saved, lines, cancel, error);
}

static Intake *create_pipe(Provider *provider, const Path *path, const Caller *caller, bool appending,
                           GError **error)
{
    bool is_scratch;
    char *file = classify(provider, path, &is_scratch, error)
                     ? stored_file((Pipes *)provider, path, caller, error)
                     : NULL;
    return file ? saved_text_intake_new((SavedText){file, check_pipe, provider, check_start}, appending)
                : NULL;
}

static bool remove_pipe(Provider *provider, const Path *path, const Caller *caller, GError **error)
{
    g_autofree char *file = stored_file((Pipes *)provider, path, caller, error);
    if (file && !names_text(path_last(path)))
        return fail(error, EPERM,
                    "only a pipe's " PIPE_EXTENSION " file can be removed; its results go with it");
    return file && (g_unlink(file) == 0 || fail_errno(error, "cannot remove %s", file));
}

static Table *define_pipe(Provider *provider, const Path *path, Cancel *cancel)
{
    g_autoptr(Options) keys = keys_for_reading(path_last(path), path->options);
    return pipe_define(((Pipes *)provider)->around, keys, cancel);
}

Provider *pipes_provider_new(Tree *tree, const Surroundings *around)
{
    Pipes *self = g_new(Pipes, 1);
    *self = (Pipes){
        {claims, stat_pipe, list_pipes, open_pipe, classify, create_pipe, NULL, remove_pipe, define_pipe},
        tree,
        around};
    return &self->provider;
}
