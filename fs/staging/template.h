/* A strategy is SQL with words such as {{target}} in it. They are not looked for in strings or comments. */
#pragma once

#include "spoolfs/stager.h"

typedef struct {
    const char *name; /* of its file */
    const char *text;
} BuiltInStrategy;

/* Ends with one that has no name. */
extern const BuiltInStrategy BUILT_IN_STRATEGIES[];

/* The text of "sync" or "sync.sql"; or NULL. */
const char *built_in_strategy(const char *name);

typedef struct {
    const Stager *stager;
    const LoadPlan *plan;
    const char *gone; /* SQL */
    const char *now;  /* a time */
} Vocabulary;

typedef enum { EFFECT_NONE, EFFECT_INSERT, EFFECT_UPDATE, EFFECT_DELETE } Effect;

typedef struct {
    char *sql;
    Effect effect;  /* on the target */
    bool uses_gone; /* so the rows that it changes count as deleted */
} Statement;

/* An array of Statement. One that has a list with nothing in it is left out. */
GPtrArray *template_expand(const char *text, const Vocabulary *vocabulary, GError **error);

/* Judges the words alone, and says whether any of them needs a key. */
bool template_check(const char *text, const Stager *stager, bool *needs_key, GError **error);
