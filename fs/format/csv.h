/* CSV and TSV. csv_header.c settles a file's dialect and columns, csv_reader.c cuts and decodes its rows, and
 * csv_writer.c writes them. */
#pragma once

#include "format/format.h"
#include "format/text_input.h"
#include "spoolfs/scan.h"

FileReader *csv_open_reader(const Format *format, ByteSource *bytes, const ReadPlan *plan, GError **error);
RowWriter *csv_open_writer(const Format *format, const Shape *shape, const Options *options);

/* Those that a header may show. */
#define CSV_DELIMITERS ",;\t|"

/* How far down a header is looked for, to explain a failure. */
enum { CSV_TITLE_LINES = 20 };

/* Whether a header must quote this name to be read back. */
bool csv_name_needs_quotes(const char *name, char delimiter);

typedef struct CsvNames CsvNames;
CsvNames *csv_names_new(const Shape *shape);
void csv_names_free(CsvNames *names);

/* Whether each value of a row is a different one of the names. */
bool csv_names_fill(const CsvNames *names, const Value *row);

typedef struct {
    char delimiter;
    bool trim;
    bool quotes_everything; /* so quotes do not mark text */
    const char *null;
    size_t null_length;
} CsvDialect;

/* A pass over whole records, which undoes doubled quotes in place. */
typedef struct {
    const CsvDialect *dialect;
    Scanner scanner;
    char *at;
    char *end;
    uint64_t line;       /* at `at` */
    const char *problem; /* with the last record, or NULL */
    size_t problem_field;
} CsvCursor;

CsvCursor csv_cursor_start(const CsvDialect *dialect, char *text, size_t length, uint64_t line,
                           Lookahead *ahead);

/* Reads one record, keeps its first `room` fields, and returns how many it has. */
size_t csv_read_record(CsvCursor *cursor, Value *fields, size_t room);

typedef struct {
    CsvDialect dialect;
    Shape *shape;
    char *header;        /* the text of a line that would be the header again; or NULL */
    const char *hint;    /* what else may explain a row of the wrong length */
    size_t spare_fields; /* empty ones that follow the shape's in every row */
    bool decimal_in_doubt;
} CsvLayout;

/* Reads up to the first row of data. The caller frees the layout's shape and header, even on failure. */
bool csv_read_layout(TextInput *input, char usual_delimiter, const ReadPlan *plan, CsvLayout *layout,
                     GError **error);
