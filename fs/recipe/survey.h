/* What a sample of texts looks like. A sample is an array of strings, none of them blank. */
#pragma once

#include "spoolfs/error.h"

/* The share of a sample that must agree. */
#define ENOUGH 0.9

typedef struct {
    const char *meaning; /* "a year"; NULL if it is none that is known */
    const char *name;    /* for a column of it */
    const char *type;    /* to cast it to; or NULL */
    double share;
    char *pattern; /* extracts a number from between a label and a unit; or NULL */
    char *unit;    /* with that: the label or the unit */
    bool may_vary; /* the rest of the sample would fail the cast */
} Finding;

Finding survey_values(const GPtrArray *sample);
void finding_clear(Finding *finding);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Finding, finding_clear)

typedef struct {
    const char *separator; /* NULL if none divides the sample evenly */
    double share;
    GPtrArray *parts; /* a sample for each, trimmed */
    bool is_padded;
} Division;

Division survey_parts(const GPtrArray *sample);
void division_clear(Division *division);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Division, division_clear)

GPtrArray *sample_new(void);
