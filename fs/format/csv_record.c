/* Splits records into fields. A quote opens a field only at its start; elsewhere it is an ordinary character.
 */
#include "format/csv.h"

CsvCursor csv_cursor_start(const CsvDialect *dialect, char *text, size_t length, uint64_t line,
                           Lookahead *ahead)
{
    *ahead = (Lookahead){{dialect->delimiter, '"', '\n', '\r'}};
    Scanner scanner = scanner_start(text, text + length, ahead);
    return (CsvCursor){dialect, scanner, text, text + length, line};
}

static inline bool is_padding(const CsvDialect *dialect, char byte)
{
    return dialect->trim && (byte == ' ' || byte == '\t') && byte != dialect->delimiter;
}

/* The next delimiter or line break, or the end. */
static inline const char *find_field_end(CsvCursor *cursor)
{
    const char *stop;
    do
        stop = scanner_next(&cursor->scanner);
    while (stop < cursor->end && *stop == '"');
    return stop;
}

static size_t undouble_quotes(char *text, size_t length)
{
    char *to = text;
    for (const char *at = text; at < text + length; at++) {
        *to++ = *at;
        at += *at == '"';
    }
    return (size_t)(to - text);
}

static const char *read_quoted(CsvCursor *cursor, char *quote, Value *field)
{
    const CsvDialect *dialect = cursor->dialect;
    uint16_t flags = VALUE_MARKED;
    bool doubled = false;
    const char *stop;
    scanner_next(&cursor->scanner);
    while ((stop = scanner_next(&cursor->scanner)) < cursor->end) {
        char next = (char)(stop + 1 < cursor->end ? stop[1] : 0);
        if (*stop == '"' && next != '"')
            break;
        if (*stop == '"') {
            doubled = true;
            scanner_next(&cursor->scanner);
        } else if (*stop == dialect->delimiter) {
            flags |= VALUE_DELIMITED;
        } else {
            cursor->line += *stop == '\n' || next != '\n';
        }
    }
    size_t length = (size_t)(stop - quote - 1);
    *field = value_slice(VALUE_TEXT, quote + 1, doubled ? undouble_quotes(quote + 1, length) : length);
    if (dialect->quotes_everything && !(flags & VALUE_DELIMITED))
        field->kind = VALUE_FIELD;
    else
        field->flags = flags;
    if (stop == cursor->end) {
        cursor->problem = "a quote is opened and never closed; inside a quoted field, write a quote as two";
        return stop;
    }
    const char *end = find_field_end(cursor);
    for (stop++; stop < end && is_padding(dialect, *stop);)
        stop++;
    if (stop != end)
        cursor->problem = "text follows the closing quote; inside a quoted field, write a quote as two, and "
                          "for spaces around quotes, set trim=yes";
    return end;
}

static const char *read_field(CsvCursor *cursor, char *at, size_t position, Value *field)
{
    const CsvDialect *dialect = cursor->dialect;
    while (at < cursor->end && is_padding(dialect, *at))
        at++;
    if (at < cursor->end && *at == '"') {
        cursor->problem_field = cursor->problem ? cursor->problem_field : position;
        return read_quoted(cursor, at, field);
    }
    const char *stop = find_field_end(cursor);
    size_t length = (size_t)(stop - at);
    while (length && is_padding(dialect, at[length - 1]))
        length--;
    bool is_null = length == dialect->null_length && (!length || memcmp(at, dialect->null, length) == 0);
    *field = value_slice(is_null ? VALUE_NULL : VALUE_FIELD, at, length);
    return stop;
}

/* Reads on for as long as fields hold no quote and end in a delimiter. Its scanner stays in registers. */
static inline char *read_bare_fields(CsvCursor *cursor, char *at, Value *fields, size_t *count, size_t room)
{
    const char delimiter = cursor->dialect->delimiter;
    Scanner scanner = cursor->scanner;
    size_t position = *count;
    for (; position < room && scanner_has_next(&scanner); position++) {
        const char *stop = scanner_peek(&scanner);
        if (*stop != delimiter)
            break;
        scanner_pass(&scanner);
        fields[position] = value_slice(stop == at ? VALUE_NULL : VALUE_FIELD, at, (size_t)(stop - at));
        at += stop - at + 1;
    }
    cursor->scanner = scanner;
    *count = position;
    return at;
}

size_t csv_read_record(CsvCursor *cursor, Value *fields, size_t room)
{
    bool takes_fields_as_they_are = !cursor->dialect->trim && !cursor->dialect->null_length;
    const char *stop;
    size_t count = 0;
    cursor->problem = NULL;
    for (char *at = cursor->at;; at += stop - at + 1) {
        if (takes_fields_as_they_are)
            at = read_bare_fields(cursor, at, fields, &count, room);
        Value surplus;
        stop = read_field(cursor, at, count, count < room ? &fields[count] : &surplus);
        count++;
        if (stop == cursor->end || *stop != cursor->dialect->delimiter)
            break;
    }
    if (stop + 1 < cursor->end && stop[0] == '\r' && stop[1] == '\n')
        stop = scanner_next(&cursor->scanner);
    cursor->at += stop - cursor->at + (stop < cursor->end);
    cursor->line++;
    return count;
}
