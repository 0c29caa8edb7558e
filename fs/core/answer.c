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
