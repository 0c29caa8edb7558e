#include "core/option_keys.h"

enum {
    ANYWHERE = SCOPE_DEFAULTS | SCOPE_PATH | SCOPE_JOB,
    SPELLING = ANYWHERE | OPTION_SPELLING,
    /* Never a default: saving back a part of a table must not replace the whole. */
    PARTIAL = SCOPE_PATH | SCOPE_JOB | OPTION_PARTIAL,
};

#define KEY(field, type, flags) #field, type, flags, offsetof(Options, field)

const OptionKey OPTION_KEYS[] = {
    {KEY(mode, OPTION_CHOICE, ANYWHERE), "replace|truncate|append|upsert", "replace",
     "what a load does with the rows already there"},
    {KEY(key, OPTION_LIST, ANYWHERE), "COLUMN,...", NULL, "what an upsert matches on; the primary key"},
    {KEY(columns, OPTION_LIST, PARTIAL), "COLUMN,...", NULL, "the columns to read"},
    {KEY(where, OPTION_TEXT, PARTIAL), "SQL", NULL, "the rows to read, in the source's SQL"},
    {KEY(order, OPTION_LIST, PARTIAL), "COLUMN[:desc],...", NULL, "the order to read in"},
    {KEY(limit, OPTION_COUNT, PARTIAL), "N", NULL, "read at most N rows"},
    {KEY(format, OPTION_WORD, ANYWHERE), "csv|tsv|jsonl|csv.zst|tsv.zst|jsonl.zst", "csv",
     "the format that a folder lists"},
    {KEY(list, OPTION_CHOICE, ANYWHERE), "all|tables", "all",
     "tables leaves out views and partitions, and adds each .ddl"},
    {KEY(create, OPTION_FLAG, ANYWHERE), "yes|no", "yes", "whether a load may create its table"},
    {KEY(names, OPTION_CHOICE, ANYWHERE), "keep|lower|snake", "keep",
     "the style of names that a load creates"},
    {KEY(shards, OPTION_POSITIVE, ANYWHERE), "N", "auto", "parts of a table that are exported side by side"},
    {KEY(delimiter, OPTION_CHARACTER, SPELLING), "CHARACTER", NULL,
     "between fields, or the word tab; as the header shows"},
    {KEY(header, OPTION_CHOICE, SPELLING), "auto|yes|no", "auto", "whether the first line names the columns"},
    {KEY(skip, OPTION_COUNT, SPELLING), "N", "0", "lines to pass over at the top of a file"},
    {KEY(null, OPTION_TEXT, SPELLING), "TEXT", "", "the unquoted field that means NULL"},
    {KEY(trim, OPTION_FLAG, SPELLING), "yes|no", "no", "drop spaces around unquoted fields"},
    {KEY(encoding, OPTION_ENCODING, SPELLING), "NAME", "UTF-8", "any name that iconv -l lists"},
    {KEY(decimal, OPTION_CHARACTER, SPELLING), ".|,", NULL,
     "the decimal mark; a point, or a comma where that is certain"},
    {KEY(thousands, OPTION_TEXT, SPELLING), "TEXT", NULL, "the mark between groups of digits"},
    {KEY(date_format, OPTION_PATTERN, SPELLING), "PATTERN", NULL, "a strftime pattern; ISO 8601"},
    {KEY(timestamp_format, OPTION_PATTERN, SPELLING), "PATTERN", NULL, "likewise, with %f for microseconds"},
    {KEY(timestamptz_format, OPTION_PATTERN, SPELLING), "PATTERN", NULL, "likewise, with %z for the zone"},
    {KEY(max_errors, OPTION_COUNT, ANYWHERE), "N", "0", "set up to N bad rows aside, and load the rest"},
    {KEY(expect_rows, OPTION_COUNT, ANYWHERE), "N", NULL, "fail unless exactly N rows arrive"},
    {KEY(max_delete, OPTION_BOUND, ANYWHERE), "N or N%", NULL, "fail if the table would shrink by more"},
    {KEY(strict, OPTION_FLAG, ANYWHERE), "yes|no", "yes", "no lets the database round or coerce values"},
    {KEY(lock_timeout, OPTION_DURATION, ANYWHERE), "DURATION", "30s",
     "how long to wait for a lock: 500ms, 30s, 5m; 0 for ever"},
    {KEY(triggers, OPTION_FLAG, ANYWHERE), "yes|no", "yes", "whether a load fires the table's triggers"},
    {KEY(spreadsheet, OPTION_FLAG, PARTIAL | OPTION_SPELLING), "yes|no", "no",
     "write a BOM, and keep text from running as a formula"},
    {0},
};
