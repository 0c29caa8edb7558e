/* File formats turn bytes into batches and back. Adding one takes a Format and a line in format.c. */
#pragma once

#include "spoolfs/bytes.h"
#include "spoolfs/options.h"
#include "spoolfs/rows.h"

typedef struct {
    const Options *options;
    const Shape *target; /* the table's columns; NULL when the file is to make its table */
    const Shape *named;  /* what find_columns found, for a format that has it */
    bool named_in_part;  /* it looked at the first rows only */
    bool appending;      /* a header is optional */
    Notes *notes;
} ReadPlan;

/* A file's rows. Its shape has the names as the file spells them. */
typedef struct {
    RowSource source;
    bool decimal_in_doubt; /* it looks like a file from where the decimal mark is a comma */
} FileReader;

/* Under named_in_part: a column of a reader's shape that no row has had so far. Unless a later one does, the
 * whole file leaves it out, and its NULLs are never loaded. */
static inline bool column_is_presumed(const Column *column)
{
    return column->default_sql != NULL;
}

typedef struct RowWriter RowWriter;
struct RowWriter {
    /* Optional: what comes before the first row. */
    void (*begin)(const RowWriter *self, Buffer *out);
    /* May run on several batches at once. */
    void (*encode)(const RowWriter *self, const Batch *batch, Buffer *out);
    void (*free)(RowWriter *self);
};

typedef struct Format Format;
struct Format {
    const char *name; /* also its extension */
    char delimiter;   /* the usual one, or 0 where values have types of their own */
    /* For a format without a header: the names that the rows use, in order of appearance. It reads only until
     * it has seen all of the target's columns, or `rows` rows. */
    Shape *(*find_columns)(ByteSource *bytes, const ReadPlan *plan, uint64_t rows, GError **error);
    /* The bytes and the plan outlive the reader. A file with no rows and no header fails with ENODATA. */
    FileReader *(*open_reader)(const Format *self, ByteSource *bytes, const ReadPlan *plan, GError **error);
    /* The shape outlives the writer. */
    RowWriter *(*open_writer)(const Format *self, const Shape *shape, const Options *options);
};

typedef struct {
    const Format *format;
    bool compressed;
} FileType;

/* Recognises a name such as "orders.csv.zst", and gives the length of "orders". */
bool file_type_of(const char *name, FileType *type, size_t *stem_length);

/* Fails for a name that promises data in a format that cannot be loaded, such as "orders.parquet". */
bool file_name_check_loadable(const char *name, GError **error);

/* Also fails for a name such as "orders.txt", whose data a scratch file would lose. */
bool file_name_check_scratch(const char *name, GError **error);

/* Puts decompression and decoding on a file's bytes, as its type and options ask. Takes `bytes`. */
ByteSource *file_open_text(ByteSource *bytes, FileType type, const Options *options);

/* The reverse. Takes `bytes`. */
ByteSink *file_create_text(ByteSink *bytes, FileType type, const Options *options);
