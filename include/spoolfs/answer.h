/* The small result of one statement, held as text. */
#pragma once

#include <stdint.h>

#include "spoolfs/error.h"

typedef struct {
    GPtrArray *cells; /* row after row, with NULL for NULL */
    size_t width;
    size_t count;
    int64_t changed; /* the rows that an INSERT, UPDATE or DELETE itself wrote */
} Answer;

Answer *answer_new(void);
void answer_free(Answer *answer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Answer, answer_free)

static inline const char *answer_text(const Answer *answer, size_t row, size_t column)
{
    return answer->cells->pdata[row * answer->width + column];
}

static inline int64_t answer_integer(const Answer *answer, size_t row, size_t column)
{
    const char *text = answer_text(answer, row, column);
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

/* A column that has no NULLs. */
char **answer_column(const Answer *answer, size_t column);

/* Values to bind as $1, $2 and so on. */
#define PARAMETERS(...) ((const char *const[]){__VA_ARGS__, NULL})
