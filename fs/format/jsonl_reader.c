/* A file has no header, so its columns are found first, by the same walk over objects that later fills rows.
 */
#include "core/names.h"
#include "format/json.h"
#include "format/jsonl.h"
#include "format/text_input.h"
#include "spoolfs/number.h"
#include "spoolfs/scan.h"

typedef struct {
    FileReader reader;
    TextInput input;
    Shape *shape;      /* named as the file names them, with the target's types */
    GHashTable *index; /* from name to position + 1 */
    GArray *keys;      /* of Buffer: `"name":` for each column */
    const Shape *target;
    bool eager;       /* the file is growing, and a whole object need not wait for its line feed */
    bool discovering; /* an unknown key is a new column; there is then one batch at a time, and no rows */
} JsonlReader;

/* One line's object, as far as it has been read. */
typedef struct {
    Batch *batch;
    const char *at;
    const char *end;
    const char *problem;
    Value key;
} Walk;

static void add_column(JsonlReader *self, const char *name, const Column *like)
{
    Column *column = shape_add(self->shape, name, like ? like->type : type_of(TYPE_ANY));
    column->storage = like ? like->storage : STORAGE_AS_GIVEN;
    g_hash_table_insert(self->index, column->name, GSIZE_TO_POINTER(self->shape->count));
    Buffer key = {0};
    json_append_text(&key, name);
    buffer_append_byte(&key, ':');
    g_array_append_val(self->keys, key);
}

/* Nothing but space may follow it on its line. */
static bool holds_whole_object(const JsonlReader *self)
{
    const Buffer *text = &self->input.text;
    return self->eager && text->length && text->data[text->length - 1] == '}' &&
           !json_check(text->data, text->length);
}

static Fetch fetch_lines(RowSource *source, Batch *batch, GError **error)
{
    JsonlReader *self = (JsonlReader *)source;
    TextInput *input = &self->input;
    /* A short line may stand for a wide row. */
    size_t limit = 4 * batch_row_limit(batch->width);
    for (size_t scanned = 0;; scanned = input->text.length) {
        if (scanned || !input->text.length || !memchr(input->text.data, '\n', input->text.length))
            if (!input->ended && !holds_whole_object(self) && !text_input_read(input, error))
                return FETCH_FAILED;
        const char *text = input->text.data;
        const char *end = text + input->text.length;
        const char *cut = text;
        size_t lines = 0;
        for (const char *at = text + scanned; lines < limit && (at = memchr(at, '\n', (size_t)(end - at)));
             lines++)
            cut = ++at;
        if (!lines && (input->ended || holds_whole_object(self)))
            cut = end;
        if (cut > text)
            text_input_cut(input, (size_t)(cut - text), lines, batch);
        if (cut > text || input->ended)
            return cut > text ? FETCH_MORE : FETCH_END;
    }
}

static inline bool take(Walk *walk, char expected)
{
    walk->at = json_skip_space(walk->at, walk->end);
    if (walk->at == walk->end || *walk->at != expected)
        return false;
    walk->at = json_skip_space(walk->at + 1, walk->end);
    return true;
}

static inline bool stumble(Walk *walk, const char *problem)
{
    walk->problem = problem;
    return false;
}

static inline bool read_string(Walk *walk, Value *value)
{
    const char *text = walk->at + 1;
    if (walk->at == walk->end || *walk->at != '"')
        return stumble(walk, "a key in double quotes is missing");
    const char *stop = scan_json_string(text, walk->end);
    bool escaped = false;
    walk->at = stop < walk->end && *stop == '"'
                   ? stop + 1
                   : json_skip_string(walk->at, walk->end, &escaped, &walk->problem);
    if (!walk->at)
        return false;
    *value = value_slice(VALUE_TEXT, text, (size_t)(walk->at - 1 - text));
    value->flags = VALUE_MARKED;
    if (!escaped)
        return true;
    char *plain = batch_allocate(walk->batch, value->length);
    const char *end = json_unescape(plain, text, value->length);
    if (!end)
        return stumble(walk, "a string has half of a surrogate pair, which is no character");
    value->bytes = plain;
    value->length = (uint32_t)(end - plain);
    return true;
}

/* Replaces an object such as {"$blob":"00ff"} by the value that it stands for. */
static void untag(Batch *batch, Value *value)
{
    Walk walk = {batch, value->bytes, value->bytes + value->length};
    Value inner;
    if (value->length < 3 || memcmp(value->bytes, "{\"$", 3) != 0 || !take(&walk, '{') ||
        !read_string(&walk, &walk.key) || !take(&walk, ':') || !read_string(&walk, &inner) ||
        !take(&walk, '}'))
        return;
    double real;
    if (value_is(&walk.key, TAG_BLOB)) {
        char *bytes = batch_allocate(batch, inner.length / 2);
        if (hex_decode(bytes, inner.bytes, inner.length))
            *value = value_slice(VALUE_BLOB, bytes, inner.length / 2);
    } else if (value_is(&walk.key, TAG_REAL) && nonfinite_parse(inner.bytes, inner.length, &real)) {
        *value = value_real(real);
    } else if (value_is(&walk.key, TAG_TEXT)) {
        *value = inner;
        value->flags |= VALUE_TAGGED;
    }
}

/* These strings are how the column's own type is written. */
static inline void suit_string(TypeKind kind, Value *value)
{
    double real;
    if ((kind == TYPE_BLOB && text_spells_blob(value->bytes, value->length)) ||
        (kind == TYPE_REAL && nonfinite_parse(value->bytes, value->length, &real)))
        *value = value_slice(VALUE_FIELD, value->bytes, value->length);
}

void jsonl_suit_value(Batch *batch, const Column *column, Value *value)
{
    g_auto(Buffer) json = {0};
    if (column->type.kind != TYPE_JSON || column->type.array) {
        if (value->kind == VALUE_TEXT && !(value->flags & VALUE_TAGGED))
            suit_string(column->type.kind, value);
        return;
    }
    if (value->kind == VALUE_TEXT)
        json_append_string(&json, value->bytes, value->length);
    else if (value->kind == VALUE_NUMBER)
        value->kind = VALUE_JSON;
    else if (value->kind == VALUE_BOOLEAN || (value->kind == VALUE_NULL && value->flags))
        buffer_append_text(&json, value->kind == VALUE_NULL ? "null" : value->integer ? "true" : "false");
    if (json.length)
        *value = batch_store(batch, VALUE_JSON, json.data, json.length);
}

static inline bool read_value(Walk *walk, const Column *column, Value *value)
{
    const char *start = walk->at;
    TypeKind kind = column->type.kind;
    bool document = kind == TYPE_JSON && !column->type.array;
    char first = (char)(start < walk->end ? *start : 0);
    if (first == '"' && !document) {
        if (!read_string(walk, value))
            return false;
        suit_string(kind, value);
        return true;
    }
    bool number = first == '-' || g_ascii_isdigit(first);
    walk->at = (number ? json_skip_number : json_skip_value)(start, walk->end, &walk->problem);
    if (!walk->at)
        return false;
    *value = value_slice(number && !document ? VALUE_NUMBER : VALUE_JSON, start, (size_t)(walk->at - start));
    if (first == '{' && !(document && column->storage == STORAGE_TYPED))
        untag(walk->batch, value);
    else if (first == 'n' && !document)
        *value = (Value){.kind = VALUE_NULL, .flags = VALUE_MARKED};
    else if ((first == 't' || first == 'f') && !document)
        *value = value_scalar(VALUE_BOOLEAN, first == 't');
    return true;
}

/* Keys usually come in order, so the one that is expected is tried first. This passes over its colon too. */
static inline bool take_expected_key(const JsonlReader *self, Walk *walk, size_t expected)
{
    if (expected >= self->keys->len)
        return false;
    const Buffer *key = &g_array_index(self->keys, Buffer, expected);
    if ((size_t)(walk->end - walk->at) <= key->length)
        return false;
    for (size_t at = 0; at < key->length; at += sizeof(Lanes)) {
        unsigned same = lanes_mask((Lanes)(lanes_load(walk->at + at) == lanes_load(key->data + at)));
        if ((size_t)__builtin_ctz(~same) < MIN(key->length - at, sizeof(Lanes)))
            return false;
    }
    walk->key = value_slice(VALUE_TEXT, walk->at + 1, key->length - 3);
    walk->at = json_skip_space(walk->at + key->length, walk->end);
    return true;
}

/* Reads any key and its colon, and gives its column's position. */
static bool read_key(const JsonlReader *self, Walk *walk, size_t *position)
{
    walk->key = value_null();
    if (!read_string(walk, &walk->key))
        return false;
    if (memchr(walk->key.bytes, 0, walk->key.length))
        return stumble(walk, "a column's name cannot hold NUL");
    char *name = batch_allocate(walk->batch, walk->key.length + 1);
    *put_bytes(name, walk->key.bytes, walk->key.length) = '\0';
    size_t found = GPOINTER_TO_SIZE(g_hash_table_lookup(self->index, name));
    if (!found && self->discovering) {
        if (self->shape->count == SHAPE_MAX_COLUMNS)
            return stumble(walk, "the file has over 32000 different keys, which is the limit");
        add_column((JsonlReader *)self, name, NULL);
        found = self->shape->count;
    }
    const Column *loose = found ? NULL : name_match(name, self->shape);
    *position = loose ? (size_t)(loose - self->shape->columns) : found - 1;
    return (found || loose || stumble(walk, NULL)) &&
           (take(walk, ':') || stumble(walk, "a colon is missing after the key"));
}

static bool read_object(const JsonlReader *self, Walk *walk, Value *row)
{
    if (!take(walk, '{'))
        return stumble(walk, *walk->at == '['
                                 ? "this is a JSON array, and each line must be an object; convert the file "
                                   "with: " JSONL_FROM_ARRAY
                                 : "each line must be one JSON object; if the file is CSV, write it under a "
                                   "name that ends in .csv");
    if (walk->at == walk->end)
        return stumble(walk, "the object goes on past its line; convert the file with: jq -c . in.json");
    for (size_t i = 0, more = *walk->at != '}'; more; i++) {
        Value ignored = value_null();
        if (!take_expected_key(self, walk, i) && !read_key(self, walk, &i))
            return false;
        Value *value = self->discovering ? &ignored : &row[i];
        if (value->kind != VALUE_NULL || value->flags)
            return stumble(walk, "the object has this key twice");
        if (!read_value(walk, &self->shape->columns[i], value))
            return false;
        more = take(walk, ',');
    }
    walk->key = value_null();
    if (!take(walk, '}'))
        return stumble(walk, "a comma or a closing brace is missing");
    return walk->at == walk->end || stumble(walk, "text follows the object; put each object on its own line");
}

static GError *explain_walk(const JsonlReader *self, const Walk *walk, uint64_t line)
{
    g_autofree char *key =
        walk->key.kind == VALUE_NULL ? NULL : error_excerpt(walk->key.bytes, walk->key.length);
    g_autofree char *columns = shape_list_names(self->target ? self->target : self->shape);
    return g_error_new(SPOOLFS_ERROR, ERROR_DATA, "line %" G_GUINT64_FORMAT "%s%s: %s%s", line,
                       key ? ", column " : "", key ? key : "",
                       walk->problem ? walk->problem : "the table has no such column; it has ",
                       walk->problem ? "" : columns);
}

static bool decode_lines(const RowSource *source, Batch *batch, GError **error)
{
    const JsonlReader *self = (const JsonlReader *)source;
    const char *end = batch->raw.data + batch->raw.length;
    const char *invalid = batch->raw.data + utf8_valid_length(batch->raw.data, batch->raw.length);
    uint64_t line = batch->first_line;
    for (const char *at = batch->raw.data, *stop; at < end; at = stop + 1, line++) {
        stop = memchr(at, '\n', (size_t)(end - at));
        stop = stop ? stop : end;
        Walk walk = {batch, json_skip_space(at, stop), stop};
        if (walk.at == stop)
            continue;
        Value *row = batch_next_row(batch);
        memset(row, 0, batch->width * sizeof *row);
        GError *cause;
        if (invalid < stop) {
            cause = text_not_utf8(line, *invalid);
            invalid = stop + utf8_valid_length(stop, (size_t)(end - stop));
        } else if (read_object(self, &walk, row)) {
            batch_keep_row(batch, line);
            continue;
        } else {
            /* JSON has no bare NUL, and UTF-16 has many. */
            cause =
                memchr(at, 0, (size_t)(stop - at)) ? text_not_utf8(line, 0) : explain_walk(self, &walk, line);
        }
        Value whole = value_slice(VALUE_TEXT, at, (size_t)(stop - at));
        if (!batch_reject(batch, line, &whole, 1, RULE_FORMAT, cause, error))
            return false;
    }
    return true;
}

static void free_reader(RowSource *source)
{
    JsonlReader *self = (JsonlReader *)source;
    buffer_clear(&self->input.text);
    g_hash_table_unref(self->index);
    g_array_unref(self->keys);
    shape_free(self->shape);
    g_free(self);
}

static JsonlReader *reader_new(ByteSource *bytes, const ReadPlan *plan, GError **error)
{
    JsonlReader *self = g_new0(JsonlReader, 1);
    self->shape = shape_new();
    self->index = g_hash_table_new(g_str_hash, g_str_equal);
    self->keys = g_array_new(false, false, sizeof(Buffer));
    g_array_set_clear_func(self->keys, (GDestroyNotify)buffer_clear);
    self->target = plan->target;
    self->eager = plan->named_in_part && !plan->options->max_errors;
    self->reader.source = (RowSource){self->shape, "line", fetch_lines, decode_lines, free_reader};
    if (text_input_open(&self->input, bytes, plan->options->skip, error))
        return self;
    free_reader(&self->reader.source);
    return NULL;
}

static bool names_all_columns(const Shape *named, const Shape *target)
{
    if (!target || named->count < target->count)
        return false;
    return names_count_matches(named, target) == target->count;
}

Shape *jsonl_find_columns(ByteSource *bytes, const ReadPlan *plan, uint64_t rows, GError **error)
{
    JsonlReader *self = reader_new(bytes, plan, error);
    if (!self)
        return NULL;
    g_autoptr(RowSource) source = &self->reader.source;
    g_autoptr(Batch) batch = batch_new(0);
    self->discovering = true;
    uint64_t seen = 0;
    Fetch fetched = FETCH_MORE;
    while (seen < rows && !(seen && names_all_columns(self->shape, plan->target)) &&
           (fetched = fetch_lines(source, batch, error)) == FETCH_MORE) {
        /* With a table to fit, the reader itself reports bad lines, in their order among the bad values. */
        batch->tolerant = plan->target || plan->options->max_errors;
        if (!decode_lines(source, batch, error))
            return NULL;
        seen += batch->rows + batch->rejects->len;
        batch_reset(batch);
    }
    if (fetched == FETCH_END && !seen)
        return fail_null(error, ENODATA, "the file is empty");
    return fetched == FETCH_FAILED ? NULL : shape_copy(self->shape);
}

static bool is_filled_by_load(const Column *column, const Options *options)
{
    return options->mode == MODE_HISTORY && g_regex_match_simple("^valid_(from|to)\\z", column->name, 0, 0);
}

/* A key that no row has is NULL, like any missing key, unless its column has a default to give or a value to
 * keep. In a JSON column, though, a missing key is the way to write NULL. */
static bool absence_is_null(const Column *column, const Options *options)
{
    return options->mode != MODE_UPSERT &&
           (!column_has_default(column) || (column->type.kind == TYPE_JSON && !column->not_null));
}

static void add_absent_column(JsonlReader *self, const Column *column, const ReadPlan *plan)
{
    bool is_null = absence_is_null(column, plan->options);
    if (is_filled_by_load(column, plan->options) || !(is_null || plan->named_in_part))
        return;
    add_column(self, column->name, column);
    if (!is_null)
        self->shape->columns[self->shape->count - 1].default_sql = g_strdup("");
}

FileReader *jsonl_open_reader(G_GNUC_UNUSED const Format *format, ByteSource *bytes, const ReadPlan *plan,
                              GError **error)
{
    JsonlReader *self = reader_new(bytes, plan, error);
    if (!self)
        return NULL;
    const Shape *target = plan->target;
    g_autofree const Column **matches = target ? names_match(plan->named, target) : NULL;
    g_autofree bool *present = g_new0(bool, target ? target->count + 1 : 1);
    for (size_t i = 0; i < plan->named->count; i++) {
        /* A key that matches nothing is left for the line that has it to fail on. */
        if (!target || matches[i])
            add_column(self, plan->named->columns[i].name, target ? matches[i] : NULL);
        if (target && matches[i])
            present[matches[i] - target->columns] = true;
    }
    for (size_t i = 0; target && i < target->count; i++)
        if (!present[i])
            add_absent_column(self, &target->columns[i], plan);
    return &self->reader;
}
