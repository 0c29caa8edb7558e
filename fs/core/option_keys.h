/* The table of option keys, which parsing, messages and --help all read. After a change, the build target
 * update-docs rewrites docs/options.md. */
#pragma once

#include "spoolfs/options.h"

#define PARAMETER_PREFIX "param."

typedef enum {
    OPTION_FLAG,      /* bool */
    OPTION_CHOICE,    /* an enum, by position in `values` */
    OPTION_COUNT,     /* int64_t, from 0 */
    OPTION_POSITIVE,  /* int64_t, from 1; NO_COUNT for auto */
    OPTION_DURATION,  /* int64_t, in milliseconds */
    OPTION_SIZE,      /* int64_t, in bytes */
    OPTION_PARAMETER, /* kept only as it was given, under any name after the dot */
    OPTION_REPEATED,  /* likewise, and each time counts */
    OPTION_BOUND,     /* Bound */
    OPTION_CHARACTER, /* char */
    OPTION_TEXT,      /* char *, which may be empty */
    OPTION_WORD,      /* char *, one of `values` */
    OPTION_ENCODING,  /* char *, NULL for UTF-8 */
    OPTION_PATTERN,   /* char *, for strftime */
    OPTION_LIST,      /* char **, from a list with commas */
} OptionType;

typedef enum {
    OPTION_PARTIAL = 1 << 3,  /* gives something other than the whole table */
    OPTION_SPELLING = 1 << 4, /* changes how rows are spelled in a file */
    OPTION_LISTING = 1 << 5,  /* changes what a folder lists */
    OPTION_TUNING = 1 << 6,   /* changes how an export is done, but not its bytes */
} OptionEffect;

typedef struct {
    const char *name;
    OptionType type;
    unsigned flags;       /* OptionScopes and OptionEffects */
    size_t offset;        /* in Options */
    const char *values;   /* the choices between bars, or a word for what the key takes */
    const char *fallback; /* the default, where it can be written */
    const char *meaning;
} OptionKey;

/* Ends with a key that has no name. */
extern const OptionKey OPTION_KEYS[];
