#include "mount/writers.h"

enum { MAX_GENERATIONS = 32, FORGET_EVERY = 16 };

static guint find(const GArray *ids, pid_t id)
{
    guint i = 0;
    while (i < ids->len && g_array_index(ids, pid_t, i) != id)
        i++;
    return i;
}

static void add(GArray *ids, pid_t id)
{
    if (find(ids, id) == ids->len)
        g_array_append_val(ids, id);
}

Writers writers_new(pid_t opener)
{
    Writers writers = {g_array_new(false, false, sizeof(pid_t)), g_array_new(false, false, sizeof(pid_t))};
    add(writers.ids, opener);
    return writers;
}

void writers_clear(Writers *writers)
{
    g_array_unref(writers->ids);
    g_array_unref(writers->unheard);
}

/* A process that is gone has closed the file, and has been judged. */
static void forget_gone(Writers *writers)
{
    for (guint i = writers->ids->len; i-- > 1;) {
        pid_t id = g_array_index(writers->ids, pid_t, i);
        if (!id_exists(id)) {
            g_array_remove_index(writers->ids, i);
            writers_hear_close(writers, id);
        }
    }
}

void writers_add(Writers *writers, const Process *writer)
{
    if (writers->ids->len % FORGET_EVERY == 0)
        forget_gone(writers);
    pid_t line[MAX_GENERATIONS] = {writer->id};
    size_t count = 1;
    pid_t above = writers_include(writers, writer->id) ? 0 : writer->parent;
    for (; above && !writers_include(writers, above) && count < MAX_GENERATIONS;
         above = process_of(above).parent)
        line[count++] = above;
    /* Ancestors count only if the file came down through them. */
    for (size_t i = 0; i < (above && writers_include(writers, above) ? count : 1); i++) {
        add(writers->ids, line[i]);
        add(writers->unheard, line[i]);
    }
}

void writers_hear_close(Writers *writers, pid_t closer)
{
    guint place = find(writers->unheard, closer);
    if (place < writers->unheard->len)
        g_array_remove_index_fast(writers->unheard, place);
}

bool writers_include(const Writers *writers, pid_t process)
{
    return find(writers->ids, process) < writers->ids->len;
}

bool writers_await(const Writers *writers, pid_t process)
{
    return find(writers->unheard, process) < writers->unheard->len;
}
