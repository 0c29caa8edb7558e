/* The serial half follows only quotes and line breaks, to cut the text where a record truly ends. The
 * parallel half splits each cut into fields. */
#include "core/names.h"
#include "format/csv.h"
#include "spoolfs/number.h"

typedef struct {
    FileReader reader;
    TextInput input;
    CsvLayout layout;
    size_t header_length;
    CsvNames *names;         /* unless the file has no header */
    bool drops_empty_tail;   /* the table cannot hold a row of NULLs */
    uint64_t doubtful_until; /* the line before which a row may show that the header was a title; or 0 */
    Notes *notes;
} CsvReader;

/* How far the search for the end of a record has come. */
typedef struct {
    size_t scanned;
    uint64_t lines;
    size_t record; /* where the current one starts */
    bool in_quotes;
    size_t after_quote; /* the place after the last closing quote, where another is its double; or 0 */
    size_t cut;         /* the end of the last record to hand out */
    uint64_t cut_lines;
    size_t empty_rows; /* after the cut */
} Search;

static bool starts_field(const CsvDialect *dialect, const char *record, const char *at)
{
    while (dialect->trim && at > record && at[-1] != dialect->delimiter && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    return at == record || at[-1] == dialect->delimiter;
}

static void end_record(const CsvReader *self, Search *search, size_t end)
{
    const char *text = self->input.text.data;
    size_t at = search->record;
    while (at < end && text[at] == self->layout.dialect.delimiter)
        at++;
    if (self->drops_empty_tail && (at == end || text[at] == '\n' || text[at] == '\r')) {
        search->empty_rows += at > search->record || self->layout.shape->count == 1;
    } else {
        search->cut = end;
        search->cut_lines = search->lines;
        search->empty_rows = 0;
    }
    search->record = end;
}

static void search_on(const CsvReader *self, Search *search)
{
    const char *text = self->input.text.data;
    const char *end = text + self->input.text.length;
    /* A last CR may be half of a CRLF. */
    end -= !self->input.ended && end > text && end[-1] == '\r';
    Scanner scanner = scanner_start(text + search->scanned, end, &(Lookahead){{'"', '\n', '\r', '"'}});
    for (const char *at; (at = scanner_next(&scanner)) < end;) {
        size_t place = (size_t)(at - text);
        if (*at == '"' && search->in_quotes) {
            search->in_quotes = false;
            search->after_quote = place + 1;
        } else if (*at == '"') {
            search->in_quotes = place == search->after_quote ||
                                starts_field(&self->layout.dialect, text + search->record, at);
        } else if (*at == '\n' || at + 1 == end || at[1] != '\n') {
            search->lines++;
            if (!search->in_quotes)
                end_record(self, search, place + 1);
        }
    }
    search->scanned = (size_t)(end - text);
    if (self->input.ended && search->record < search->scanned)
        end_record(self, search, search->scanned);
}

static Fetch fetch_records(RowSource *source, Batch *batch, GError **error)
{
    CsvReader *self = (CsvReader *)source;
    Search search = {0};
    for (search_on(self, &search); !search.cut; search_on(self, &search)) {
        if (self->input.ended && search.empty_rows)
            notes_add(self->notes, "skipped %zu empty rows at the end, which the table cannot hold",
                      search.empty_rows);
        if (self->input.ended)
            return FETCH_END;
        if (!text_input_read(&self->input, error))
            return FETCH_FAILED;
    }
    text_input_cut(&self->input, search.cut, search.cut_lines, batch);
    return FETCH_MORE;
}

static inline bool is_header_again(const CsvReader *self, const char *at, const char *end)
{
    if (!self->header_length || (*at != *self->layout.header && *at != UTF8_BOM[0]))
        return false;
    if (end - at > 3 && memcmp(at, UTF8_BOM, 3) == 0)
        at += 3;
    const char *stop = at + self->header_length;
    return stop <= end && (stop == end || *stop == '\n' || *stop == '\r') &&
           memcmp(at, self->layout.header, self->header_length) == 0;
}

static bool is_blank(const Value *field)
{
    for (size_t i = 0; i < field->length; i++)
        if (field->bytes[i] != ' ' && field->bytes[i] != '\t')
            return false;
    return field->kind != VALUE_TEXT;
}

/* Under a title that was taken for one name, the true header has another delimiter. Under one that was padded
 * with empty names, it has a word in every field. */
static bool looks_like_header(const Value *row, size_t count)
{
    const char *end = row->bytes + row->length;
    if (count == 1)
        return row->kind == VALUE_FIELD && scan_for(row->bytes, end, ',', ';', '\t', '|') < end;
    for (size_t i = 0; i < count; i++)
        if (row[i].kind == VALUE_NULL || !row[i].length)
            return false;
    Decimal decimal;
    return !decimal_parse(row->bytes, row->length, &decimal);
}

/* Whether the record that has just been read ends in this many empty fields. */
static bool ends_empty(const CsvCursor *cursor, size_t count)
{
    const char *end = cursor->at;
    end -= end[-1] == '\n';
    end -= end[-1] == '\r';
    for (; count; count--, end--) {
        /* Those of a file that quotes every field. The delimiter before them keeps this inside the record. */
        end -= end[-1] == '"' && end[-2] == '"' ? 2 : 0;
        if (end[-1] != cursor->dialect->delimiter)
            break;
    }
    return !count;
}

static GError *explain_record(const CsvReader *self, const CsvCursor *cursor, uint64_t line, size_t count,
                              bool repeats_header)
{
    const Shape *shape = self->layout.shape;
    size_t expected = shape->count + self->layout.spare_fields;
    GError *error = NULL;
    if (repeats_header)
        error_set(&error, ERROR_DATA,
                  ": the header is repeated; remove it, or if it is data, put its first field in quotes");
    else if (cursor->problem)
        error_set(&error, ERROR_DATA, ", column \"%s\": %s",
                  shape->columns[MIN(cursor->problem_field, shape->count - 1)].name, cursor->problem);
    else if (count < expected)
        error_set(&error, ERROR_DATA,
                  ", column \"%s\": the row ends after %zu of its %zu fields; add the rest",
                  count < shape->count ? shape->columns[count].name : "", count, expected);
    else if (count > expected)
        error_set(&error, ERROR_DATA,
                  ": the row has %zu fields, not %zu; quote any field that holds the delimiter%s", count,
                  expected, self->layout.hint);
    else if (self->layout.spare_fields)
        error_set(&error, ERROR_DATA,
                  ": the row has a value in a column that the header does not name; name it, or empty it");
    else
        error_set(&error, ERROR_DATA,
                  ": this row seems to have more columns than the header names; if a title stands above the "
                  "header, "
                  "set skip=, and if the header is right, set header=yes");
    g_prefix_error(&error, "line %" G_GUINT64_FORMAT, line);
    return error;
}

static bool decode_records(const RowSource *source, Batch *batch, GError **error)
{
    const CsvReader *self = (const CsvReader *)source;
    CsvCursor cursor = csv_cursor_start(&self->layout.dialect, batch->raw.data, batch->raw.length,
                                        batch->first_line, &(Lookahead){0});
    const char *invalid = cursor.at + utf8_valid_length(cursor.at, batch->raw.length);
    size_t spare = self->layout.spare_fields;
    while (cursor.at < cursor.end) {
        uint64_t line = cursor.line;
        bool repeats_header = is_header_again(self, cursor.at, cursor.end);
        char invalid_byte = (char)(invalid < cursor.end ? *invalid : 0);
        Value *row = batch_next_row(batch);
        size_t count = csv_read_record(&cursor, row, batch->width);
        bool fits = count == batch->width + spare && (!spare || ends_empty(&cursor, spare));
        bool misread = line < self->doubtful_until && fits && looks_like_header(row, count);
        repeats_header |= fits && self->names && row->kind == VALUE_FIELD && csv_names_fill(self->names, row);
        GError *cause;
        if (G_UNLIKELY(invalid < cursor.at)) {
            cause = text_not_utf8(line, invalid_byte);
            invalid = cursor.at + utf8_valid_length(cursor.at, (size_t)(cursor.end - cursor.at));
        } else if (G_LIKELY(fits && !cursor.problem && !repeats_header && !misread)) {
            batch_keep_row(batch, line);
            continue;
        } else if (count == 1 && !cursor.problem && is_blank(row)) {
            continue;
        } else {
            cause = explain_record(self, &cursor, line, count, repeats_header);
        }
        /* An open quote swallows the rows after it, so it is never just one bad row. */
        batch->tolerant &= !misread && (!cursor.problem || cursor.line == line + 1);
        if (!batch_reject(batch, line, row, MIN(count, batch->width), RULE_FORMAT, cause, error))
            return false;
    }
    return true;
}

static void free_reader(RowSource *source)
{
    CsvReader *self = (CsvReader *)source;
    buffer_clear(&self->input.text);
    shape_free(self->layout.shape);
    g_free(self->layout.header);
    csv_names_free(self->names);
    g_free(self);
}

static bool refuses_empty_row(const Shape *given, const Shape *target)
{
    g_autofree const Column **matches = names_match(given, target);
    for (size_t i = 0; i < given->count; i++)
        if (matches[i] && (matches[i]->not_null || matches[i]->null_is_numbered))
            return true;
    return false;
}

static bool could_be_title(const Shape *header, const Options *options)
{
    return header->count == 1 ? !options->delimiter : !*header->columns[header->count - 1].name;
}

FileReader *csv_open_reader(const Format *format, ByteSource *bytes, const ReadPlan *plan, GError **error)
{
    const Options *options = plan->options;
    CsvReader *self = g_new0(CsvReader, 1);
    if (!text_input_open(&self->input, bytes, options->skip, error) ||
        !csv_read_layout(&self->input, format->delimiter, plan, &self->layout, error)) {
        free_reader(&self->reader.source);
        return NULL;
    }
    self->reader.source = (RowSource){self->layout.shape, "line", fetch_records, decode_records, free_reader};
    self->reader.decimal_in_doubt = self->layout.decimal_in_doubt;
    self->header_length = self->layout.header ? strlen(self->layout.header) : 0;
    self->drops_empty_tail = plan->target && refuses_empty_row(self->layout.shape, plan->target);
    if (!plan->target && options->header == HEADER_AUTO && could_be_title(self->layout.shape, options))
        self->doubtful_until = self->input.line + CSV_TITLE_LINES;
    self->notes = plan->notes;
    self->names = options->header == HEADER_NO ? NULL : csv_names_new(self->layout.shape);
    return &self->reader;
}
