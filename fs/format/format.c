#include "format/format.h"

#include "format/csv.h"
#include "format/filters.h"
#include "format/jsonl.h"

static const Format FORMATS[] = {
    {"csv", ',', NULL, csv_open_reader, csv_open_writer},
    {"tsv", '\t', NULL, csv_open_reader, csv_open_writer},
    {"jsonl", 0, jsonl_find_columns, jsonl_open_reader, jsonl_open_writer},
};

/* Drops the extension from the length, if the name has it after a stem. */
static bool strip_extension(const char *name, size_t *length, const char *extension)
{
    size_t size = strlen(extension);
    if (*length < size + 2 || name[*length - size - 1] != '.' ||
        strncmp(name + *length - size, extension, size) != 0)
        return false;
    *length -= size + 1;
    return true;
}

bool file_type_of(const char *name, FileType *type, size_t *stem_length)
{
    *stem_length = strlen(name);
    type->compressed = strip_extension(name, stem_length, "zst");
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        type->format = &FORMATS[i];
        if (strip_extension(name, stem_length, FORMATS[i].name))
            return true;
    }
    return false;
}

static bool refuse_extensions(const char *name, const char *const *extensions, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    size_t length = strlen(lower);
    for (; *extensions && *name != '.'; extensions++)
        if (strip_extension(lower, &length, *extensions))
            return fail(error, ERROR_DATA,
                        "a %s file cannot be loaded; the formats that load are .csv, .tsv and .jsonl, each "
                        "also as .zst%s",
                        name + length,
                        strcmp(*extensions, "json") == 0 ? "; convert an array with: " JSONL_FROM_ARRAY : "");
    return true;
}

bool file_name_check_loadable(const char *name, GError **error)
{
    /* Our own extensions are here for their capitals: ORDERS.CSV must not vanish as a scratch file. */
    static const char *const FORMATTED[] = {
        "csv",  "tsv",    "jsonl", "zst", "parquet", "orc",    "avro",    "arrow", "xlsx",    "xls", "ods",
        "json", "ndjson", "xml",   "gz",  "bz2",     "xz",     "zip",     "lz4",   "tgz",     "tar", "7z",
        "sql",  "dump",   "db",    "dbf", "psv",     "sqlite", "sqlite3", "zstd",  "feather", NULL};
    return refuse_extensions(name, FORMATTED, error);
}

bool file_name_check_scratch(const char *name, GError **error)
{
    static const char *const PLAIN[] = {"txt", "dat", "tab", NULL};
    return file_name_check_loadable(name, error) && refuse_extensions(name, PLAIN, error);
}

ByteSource *file_open_text(ByteSource *bytes, FileType type, const Options *options)
{
    if (type.compressed)
        bytes = zstd_source_new(bytes);
    return options->encoding ? decoding_source_new(bytes, options->encoding) : bytes;
}

ByteSink *file_create_text(ByteSink *bytes, FileType type, const Options *options)
{
    if (type.compressed)
        bytes = zstd_sink_new(bytes);
    return options->encoding ? encoding_sink_new(bytes, options->encoding) : bytes;
}
