/* A job that reads a pipe is a job that reads the pipe's source, with the pipe's steps before its own. */
#include "transfer/origin.h"

/* In the order in which a SELECT applies them. */
static const struct {
    const char *key, *verb;
} SELECTIONS[] = {{"where", "filter"},  {"find", "find"},   {"order", "sort"},
                  {"offset", "offset"}, {"limit", "limit"}, {"columns", "keep"}};

/* Under dry_run, a limit says how much of the source to try. */
static bool selects(const Options *keys, const char *key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SELECTIONS); i++)
        if (strcmp(SELECTIONS[i].key, key) == 0)
            return !keys->dry_run || strcmp(key, "limit") != 0;
    return false;
}

static bool add_step(Transfer *transfer, const char *text, const char *place, GError **error)
{
    return recipe_add(transfer->recipe, text, place, error) &&
           options_set(transfer->unfolded, "step", text, SCOPE_JOB, error);
}

static char *spell_selection(const char *key, const char *verb, const char *value)
{
    if (strcmp(key, "where") == 0)
        return g_strjoin(" ", verb, value, NULL);
    g_auto(GStrv) words = g_strsplit(value, ",", strcmp(key, "find") == 0 ? 1 : -1);
    GString *text = g_string_new(verb);
    for (char **word = words; *word; word++) {
        g_autofree char *quoted = step_quote(*word);
        g_string_append_printf(text, "%c%s", word == words ? ' ' : ',', quoted);
    }
    return g_string_free(text, false);
}

static bool add_selection_steps(Transfer *transfer, const Options *keys, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SELECTIONS); i++) {
        const char *key = SELECTIONS[i].key;
        g_auto(GStrv) values = options_list_values(keys, key);
        g_autofree char *place = g_strconcat(key, "=", NULL);
        for (char **value = values; *value && selects(keys, key); value++) {
            g_autofree char *text = spell_selection(key, SELECTIONS[i].verb, *value);
            if (!add_step(transfer, text, place, error))
                return false;
        }
    }
    return true;
}

static char *place_of(const PipeFile *layer, guint key, guint step)
{
    return layer->file ? pipe_file_place(layer, key) : g_strdup_printf("step %u", step);
}

/* Only a database can select by itself. From anything else, steps do. */
static bool add_layer(Transfer *transfer, const PipeFile *layer, bool is_first, bool by_steps, GError **error)
{
    const Options *keys = layer->keys;
    if (by_steps && !add_selection_steps(transfer, keys, error))
        return false;
    for (guint i = 0, steps = 0; i < keys->given->len; i++) {
        g_autofree char *key = options_key_at(keys, i);
        const char *value = (const char *)keys->given->pdata[i] + strlen(key) + 1;
        bool is_step = strcmp(key, "step") == 0, is_from = strcmp(key, "from") == 0;
        g_autofree char *place =
            is_step || (is_from && is_first && layer->file) ? place_of(layer, i, steps += is_step) : NULL;
        if (is_step && !add_step(transfer, value, place, error))
            return false;
        if (is_from && is_first && !transfer->from_place)
            transfer->from_place = g_strdup(place);
        if (!is_step && (!is_from || is_first) && !(by_steps && selects(keys, key)))
            options_set(transfer->unfolded, key, value, SCOPE_JOB, NULL);
    }
    return true;
}

/* A pipe knows how its files are spelled, and its reader must not say otherwise. */
static bool check_spelling(const GPtrArray *layers, GError **error)
{
    for (guint i = 0; i + 1 < layers->len; i++) {
        const Options *keys = ((PipeFile *)layers->pdata[i])->keys;
        for (guint k = 0; k < keys->given->len; k++) {
            g_autofree char *key = options_key_at(keys, k);
            if (option_is_spelling(key) && strcmp(key, "spreadsheet") != 0)
                return fail(error, ERROR_DATA,
                            "%s= would change how %s reads its files; put it there, or leave it out", key,
                            ((PipeFile *)layers->pdata[layers->len - 1])->file);
        }
    }
    return true;
}

/* From the job's own keys inwards. The option directories on the way to a pipe are keys of its reader. */
static bool gather_layers(const Surroundings *around, GPtrArray *layers, bool *is_range, GError **error)
{
    for (;;) {
        PipeFile *outer = layers->pdata[layers->len - 1];
        g_auto(Location) from = {0};
        g_autoptr(GError) cause = NULL;
        PipeFile *pipe = location_parse(around, "from", outer->keys->from, &from, NULL)
                             ? pipe_file_read(around, &from, &cause)
                             : NULL;
        *is_range = from.is_range;
        if (cause)
            g_propagate_error(error, g_error_copy(cause));
        if (!pipe)
            return !cause && (!from.files || check_spelling(layers, error));
        if (from.path)
            options_overlay(outer->keys, from.path->options);
        g_ptr_array_add(layers, pipe);
    }
}

bool transfer_unfold(Transfer *transfer, const Options *keys, GError **error)
{
    g_autoptr(GPtrArray) origins = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) layers = g_ptr_array_new_with_free_func((GDestroyNotify)pipe_file_free);
    bool is_range;
    g_ptr_array_add(layers, g_memdup2(&(PipeFile){.keys = options_copy(keys)}, sizeof(PipeFile)));
    transfer->keys = transfer->unfolded = options_new();
    transfer->recipe = recipe_new();
    if (!pipes_list_origins(transfer->around, keys, origins, error) ||
        !gather_layers(transfer->around, layers, &is_range, error))
        return false;
    for (guint i = layers->len; i-- > 0;) {
        bool is_first = i + 1 == layers->len;
        if (!add_layer(transfer, layers->pdata[i], is_first, !is_first || is_range, error))
            return false;
    }
    if (layers->len > 1)
        transfer->pipe_name = g_strdup(((PipeFile *)layers->pdata[1])->name);
    if (layers->len == 1 && !is_range && !transfer->recipe->instructions->len)
        g_clear_pointer(&transfer->recipe, recipe_free);
    return true;
}

static bool refuse_step(const Instruction *instruction, const char *problem, GError **error)
{
    if (!instruction)
        return true;
    error_set(error, ERROR_DATA, "%s", problem);
    instruction_blame(instruction, error);
    return false;
}

bool steps_check(const Options *keys, GError **error)
{
    g_autoptr(Recipe) recipe = recipe_new();
    g_auto(GStrv) texts = options_list_values(keys, "step");
    for (guint i = 0; texts[i]; i++) {
        g_autofree char *place = g_strdup_printf("step %u", i + 1);
        g_autofree char *side = step_side(texts[i]);
        if ((side && !location_check_no_password(side, error)) || !recipe_add(recipe, texts[i], place, error))
            return false;
    }
    if (*texts && keys->audit && keys->from && !keys->to)
        return fail(error, ERROR_DATA,
                    "without to=, an audit runs in the source, which has no steps; add to=");
    const Instruction *whole = recipe_find(recipe, STEP_NEEDS_ALL);
    return (keys->commit != COMMIT_SHARD ||
            refuse_step(whole, "it needs all rows at once; use commit=table", error)) &&
           (keys->split != SPLIT_SHARD ||
            refuse_step(whole, "it needs all rows at once; use split_rows or split_bytes", error)) &&
           (keys->mode != MODE_CHANGES ||
            refuse_step(whole, "it needs all rows, and mode=changes reads only some; use mode=sync",
                        error)) &&
           (!keys->cursor ||
            refuse_step(
                recipe_find(recipe, STEP_BY_POSITION | STEP_COMPARES_ROWS),
                "it goes by position or by the other rows, and cursor= reads only some rows; leave one out",
                error));
}
