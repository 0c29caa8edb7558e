#include "spoolfs/answer.h"

Answer *answer_new(void)
{
    Answer *answer = g_new0(Answer, 1);
    answer->cells = g_ptr_array_new_with_free_func(g_free);
    return answer;
}

void answer_free(Answer *answer)
{
    if (!answer)
        return;
    g_ptr_array_unref(answer->cells);
    g_free(answer);
}

char **answer_column(const Answer *answer, size_t column)
{
    char **texts = g_new0(char *, answer->count + 1);
    for (size_t row = 0; row < answer->count; row++)
        texts[row] = g_strdup(answer_text(answer, row, column));
    return texts;
}
