/* Quotes go around whatever a reader would otherwise take for something else: a delimiter, NULL, a number, a
 * blob, or the header. */
#include "format/csv.h"
#include "spoolfs/calendar.h"
#include "spoolfs/number.h"

typedef struct {
    RowWriter writer;
    const Shape *shape;
    CsvNames *names;
    char delimiter;
    char *null;
    size_t null_length;
    size_t first_name_length; /* 0 if no value needs to be told from it */
    bool header;
    bool bom;
    bool trim;
    bool respelled; /* numbers have other marks than usual */
} CsvWriter;

bool csv_name_needs_quotes(const char *name, char delimiter)
{
    return !*name || strpbrk(name, CSV_DELIMITERS "\"\r\n") || strchr(name, delimiter) || *name == ' ' ||
           g_str_has_suffix(name, " ") || g_str_has_prefix(name, UTF8_BOM) || g_str_has_prefix(name, "sep=");
}

static char *put_quoted(char *to, const char *text, size_t length)
{
    *to++ = '"';
    for (const char *end = text + length, *quote;; text = quote + 1) {
        quote = memchr(text, '"', (size_t)(end - text));
        to = put_bytes(to, text, (size_t)((quote ? quote : end) - text));
        *to++ = '"';
        if (!quote)
            return to;
        *to++ = '"';
    }
}

/* Text from a column that may also hold numbers, or that is meant for something other than text. */
static inline bool needs_marking(const CsvWriter *self, const Value *value, TypeKind kind)
{
    Decimal decimal;
    Moment moment;
    double real;
    if (type_is_temporal(kind) && moment_parse_usual(value->bytes, value->length, &moment))
        return moment.has_time && value->bytes[10] == 'T';
    if (type_is_temporal(kind))
        return !moment_parse(value->bytes, value->length, &moment) ||
               memchr(value->bytes, 'T', value->length) || value_is(value, "Infinity") ||
               value_is(value, "-Infinity");
    if (type_is_numeric(kind) || kind == TYPE_BOOLEAN)
        return true;
    char first = value->bytes[0];
    if (first <= '9' && first >= '+' &&
        (self->respelled || decimal_parse(value->bytes, value->length, &decimal)))
        return true;
    return kind != TYPE_TEXT && nonfinite_parse(value->bytes, value->length, &real);
}

static inline bool needs_quotes(const CsvWriter *self, const Value *value, const Column *column)
{
    const char *text = value->bytes;
    const char *end = text + value->length;
    if (text == end || scan_for(text, end, self->delimiter, '"', '\n', '\r') < end)
        return true;
    /* A header of one name shows no delimiter, so a reader looks for one in the rows. */
    if (self->shape->count == 1 && value->kind != VALUE_FIELD &&
        scan_for(text, end, ',', ';', '\t', '|') < end)
        return true;
    /* To PostgreSQL's own client, \. alone ends the data. */
    if (*text == '\\' && (value_is(value, "\\.") || text_spells_blob(text, value->length)))
        return true;
    if (G_UNLIKELY(value->length - 4 <= 1) && g_ascii_strncasecmp(text, "sep=", 4) == 0)
        return true;
    if (self->trim && (g_ascii_isspace(*text) || g_ascii_isspace(end[-1])))
        return true;
    if (*text == UTF8_BOM[0] && value->length >= 3 && memcmp(text, UTF8_BOM, 3) == 0)
        return true;
    return (value->flags & VALUE_MARKED) && needs_marking(self, value, column->type.kind);
}

/* Quotes a field that has just been written bare, and holds no quote. */
static char *quote_in_place(char *start, char *end)
{
    memmove(start + 1, start, (size_t)(end - start));
    *start = end[1] = '"';
    return end + 2;
}

static inline char *put_field(const CsvWriter *self, char *to, const Value *value, size_t index)
{
    const Column *column = &self->shape->columns[index];
    char *end;
    if (value->kind == VALUE_NULL)
        return put_bytes(to, self->null, self->null_length);
    if (value->kind == VALUE_INTEGER)
        end = integer_put(to, value->integer);
    else if (!value_has_bytes(value) || value->kind == VALUE_BLOB)
        end = value_put_text(to, value);
    else if (value->kind != VALUE_NUMBER && needs_quotes(self, value, column))
        return put_quoted(to, value->bytes, value->length);
    else
        end = put_with_slack(to, value->bytes, value->length);

    size_t length = (size_t)(end - to);
    bool mistakable = (length == self->null_length && memcmp(to, self->null, length) == 0) ||
                      (!index && length == self->first_name_length && memcmp(to, column->name, length) == 0);
    return G_UNLIKELY(mistakable) ? quote_in_place(to, end) : end;
}

/* A number starts with a sign, a point or a digit, and has a dash only there or after an e. */
static inline bool could_be_number(const Value *text)
{
    const char *rest = text->bytes + 1, *end = text->bytes + text->length;
    const char *dash = scan_for(rest, end, '-', '-', '-', '-');
    return (*text->bytes <= '9') & ((dash == end) | ((dash[-1] | 0x20) == 'e'));
}

/* The usual field of a file in the usual dialect, other than its first column. NULL if it needs a closer
 * look. */
static inline char *put_usual_field(const CsvWriter *self, char *to, const Value *value, TypeKind kind)
{
    if (value->kind == VALUE_NUMBER)
        return put_with_slack(to, value->bytes, value->length);
    if (value->kind == VALUE_INTEGER)
        return integer_put(to, value->integer);
    if (value->kind == VALUE_REAL)
        return real_put(to, value->real);
    /* Text that is short, or starts with a backslash or a BOM, has rules of its own. */
    if (value->kind != VALUE_TEXT || value->length <= strlen("sep=;") || *value->bytes == '\\' ||
        *value->bytes == UTF8_BOM[0])
        return value->kind == VALUE_NULL ? to : NULL;
    const char *end = value->bytes + value->length;
    Moment moment;
    bool marked = value->flags & VALUE_MARKED;
    bool bare = marked && kind != TYPE_TEXT
                    ? type_is_temporal(kind) && moment_parse_usual(value->bytes, value->length, &moment) &&
                          (!moment.has_time || value->bytes[10] == ' ')
                    : scan_for(value->bytes, end, self->delimiter, '"', '\n', '\r') == end &&
                          !(marked && could_be_number(value));
    return bare ? put_with_slack(to, value->bytes, value->length) : NULL;
}

static void encode_rows(const RowWriter *writer, const Batch *batch, Buffer *out)
{
    /* Writing bytes could change anything but a local copy, as far as the compiler knows. */
    const CsvWriter copy = *(const CsvWriter *)writer, *self = &copy;
    const size_t width = batch->width;
    /* A delimiter such as "-" can turn up in a number. */
    bool odd_delimiter = !strchr(CSV_DELIMITERS, self->delimiter);
    bool is_usual = !odd_delimiter && !self->null_length && !self->trim && !self->respelled;
    for (size_t r = 0; r < batch->rows; r++) {
        const Value *row = batch_row(batch, r);
        size_t bound = width * (SCALAR_TEXT_MAX + self->null_length + 4) + 1;
        for (size_t i = 0; i < width; i++)
            bound += 2 * (size_t)row[i].length;
        char *to = buffer_reserve(out, bound);
        bool like_header = csv_names_fill(self->names, row);
        for (size_t i = 0; i < width; i++) {
            char *start = to;
            if (is_usual && i &&
                (to = put_usual_field(self, start, &row[i], self->shape->columns[i].type.kind))) {
                *to++ = self->delimiter;
                continue;
            }
            to = put_field(self, start, &row[i], i);
            bool mistakable = (!i && like_header) ||
                              (odd_delimiter && memchr(start, self->delimiter, (size_t)(to - start)));
            if (G_UNLIKELY(mistakable) && to > start && *start != '"')
                to = quote_in_place(start, to);
            *to++ = self->delimiter;
        }
        to -= width != 0;
        *to++ = '\n';
        buffer_end_at(out, to);
    }
}

static void write_header(const RowWriter *writer, Buffer *out)
{
    const CsvWriter *self = (const CsvWriter *)writer;
    if (self->bom)
        buffer_append_text(out, UTF8_BOM);
    if (!self->header)
        return;
    for (size_t i = 0; i < self->shape->count; i++) {
        const char *name = self->shape->columns[i].name;
        if (i)
            buffer_append_byte(out, self->delimiter);
        if (self->bom && *name && strchr("=+-@", *name)) {
            g_autofree char *inert = g_strconcat("'", name, NULL);
            buffer_end_at(out, put_quoted(buffer_reserve(out, 2 * strlen(inert) + 2), inert, strlen(inert)));
        } else if (csv_name_needs_quotes(name, self->delimiter)) {
            buffer_end_at(out, put_quoted(buffer_reserve(out, 2 * strlen(name) + 2), name, strlen(name)));
        } else {
            buffer_append_text(out, name);
        }
    }
    buffer_append_byte(out, '\n');
}

static void free_writer(RowWriter *writer)
{
    g_free(((CsvWriter *)writer)->null);
    csv_names_free(((CsvWriter *)writer)->names);
    g_free(writer);
}

RowWriter *csv_open_writer(const Format *format, const Shape *shape, const Options *options)
{
    CsvWriter *self = g_new(CsvWriter, 1);
    *self = (CsvWriter){.writer = {write_header, encode_rows, free_writer},
                        .shape = shape,
                        .names = csv_names_new(shape),
                        .delimiter = (char)(options->delimiter ? options->delimiter : format->delimiter),
                        .null = g_strdup(options->null),
                        .null_length = strlen(options->null),
                        .header = options->header != HEADER_NO,
                        .bom = options->spreadsheet && !options->encoding,
                        .trim = options->trim,
                        .respelled = options->decimal == ',' || options->thousands};
    Decimal decimal;
    const char *first = shape->count ? shape->columns[0].name : "";
    self->first_name_length = decimal_parse(first, strlen(first), &decimal) ? 0 : strlen(first);
    return &self->writer;
}
