/* What tables and files have in common as inputs. */
#include <fnmatch.h>

#include "format/text_input.h"
#include "transfer/plan.h"

enum { SAMPLE_BYTES = 256 * 1024, USUAL_COMPRESSION = 4, MAX_TEXT_BYTES = 16 << 20 };

Input *input_add(Transfer *transfer, const char *label, const Source *source, const Path *path)
{
    Input *input = g_new(Input, 1);
    *input = (Input){g_strdup(label), .options = source ? options_copy(source->options) : options_new()};
    options_overlay(input->options, transfer->keys);
    if (path)
        options_overlay(input->options, path->options);
    g_ptr_array_add(transfer->inputs, input);
    return input;
}

void input_free(Input *input)
{
    g_free(input->label);
    table_name_clear(&input->name);
    options_free(input->options);
    relation_clear(&input->relation);
    g_free(input->path);
    g_free(input->ddl_path);
    g_free(input);
}

bool is_glob(const char *text)
{
    return strpbrk(text, "*?[") != NULL;
}

static bool matches_any(Transfer *transfer, char **globs, const char *name, const char *other_name)
{
    bool any = false;
    for (; globs && *globs; globs++)
        if (strcmp(*globs, name) == 0 || fnmatch(*globs, name, 0) == 0 ||
            fnmatch(*globs, other_name, 0) == 0) {
            g_hash_table_add(transfer->globs_used, *globs);
            any = true;
        }
    return any;
}

bool name_is_wanted(Transfer *transfer, const char *name, const char *other_name)
{
    const Options *keys = transfer->keys;
    bool included = !keys->include || matches_any(transfer, keys->include, name, other_name);
    if (!matches_any(transfer, keys->exclude, name, other_name) && included)
        return true;
    g_hash_table_add(transfer->passed_over, g_strdup(other_name));
    return false;
}

/* Stops at the end, or once it has `limit` bytes. */
static bool read_start(ByteSource *bytes, size_t limit, Buffer *start, GError **error)
{
    ssize_t got = 1;
    while (got > 0 && start->length < limit) {
        got = bytes->read(bytes, buffer_reserve(start, SAMPLE_BYTES), SAMPLE_BYTES, error);
        start->length += (size_t)MAX(got, 0);
    }
    return got >= 0;
}

char *store_read_text(Store *store, const char *path, GError **error)
{
    g_autoptr(ByteSource) bytes = store_read(store, path, NULL, error);
    g_auto(Buffer) text = {0};
    if (!bytes || !read_start(bytes, MAX_TEXT_BYTES, &text, error))
        return NULL;
    if (text.length >= MAX_TEXT_BYTES || !g_utf8_validate_len(text.data, text.length, NULL))
        return fail_null(error, ERROR_DATA, "%s must be UTF-8 text of less than 16 MB", path);
    size_t bom = text.length >= 3 && memcmp(text.data, UTF8_BOM, 3) == 0 ? 3 : 0;
    return g_strndup(text.data + bom, text.length - bom);
}

/* A file that cannot be read gets no estimate; the load will say what is wrong with it. */
static void estimate_file(Store *store, Input *input)
{
    ByteSource *file = input->verbatim ? NULL : store_read(store, input->path, &input->info, NULL);
    g_autoptr(ByteSource) text = file ? file_open_text(file, input->type, input->options) : NULL;
    g_auto(Buffer) start = {0};
    if (!text || !read_start(text, SAMPLE_BYTES, &start, NULL))
        return;
    uint64_t lines = 0;
    for (size_t i = 0; i < start.length; i++)
        lines += start.data[i] == '\n';
    uint64_t guess = (input->info.size == UNKNOWN_SIZE ? 0 : input->info.size) *
                     (input->type.compressed ? USUAL_COMPRESSION : 1);
    input->estimated_bytes = start.length < SAMPLE_BYTES ? start.length : MAX(guess, start.length);
    input->estimated_rows = lines * input->estimated_bytes / MAX(start.length, 1);
    input->estimated_rows -= input->estimated_rows && input->type.format->delimiter;
}

bool input_estimate(Worker *worker, Input *input, GError **error)
{
    Connection *db = worker->reader.db;
    if (input->path) {
        estimate_file(worker->transfer->origin_store, input);
    } else if (input->is_range) {
        input->estimated_rows = input->range.count;
    } else if (!input->relation.query) {
        g_autoptr(Table) table = db->driver->describe(db, &input->relation.table, error);
        if (!table)
            return false;
        input->estimated_bytes = table->estimated_bytes;
        input->estimated_rows = table->estimated_rows;
    }
    input->estimated_rows = MIN(input->estimated_rows, (uint64_t)input->options->limit);
    worker->transfer->observer->expected += input->estimated_rows;
    return true;
}

void input_name_by_file(Input *input, const char *stem)
{
    g_auto(GStrv) words = g_strsplit(stem, ".", 2);
    input->keeps_schema = g_strv_length(words) == 2 && *words[0] && *words[1];
    const char *name = input->keeps_schema ? words[1] : stem;
    char *decoded = g_uri_unescape_string(name, NULL);
    input->name.name = decoded ? decoded : g_strdup(name);
    if (input->keeps_schema && !(input->name.schema = g_uri_unescape_string(words[0], NULL)))
        input->name.schema = g_strdup(words[0]);
}
