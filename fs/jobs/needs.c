/* Orders the jobs that a job needs, and those that they need in turn. */
#include "jobs/jobs.h"

typedef struct {
    char *name;
    char **needs;
    size_t next;
} Visit;

static void visit_clear(void *pointer)
{
    g_free(((Visit *)pointer)->name);
    g_strfreev(((Visit *)pointer)->needs);
}

static void enter(GArray *trail, const char *name, const Options *keys)
{
    Visit visit = {g_strdup(name), keys ? g_strdupv(keys->needs) : NULL};
    g_array_append_val(trail, visit);
}

static bool check_no_cycle(const GArray *trail, const char *name, GError **error)
{
    g_autoptr(GString) cycle = g_string_new(NULL);
    for (guint i = 0; i < trail->len; i++) {
        const char *earlier = g_array_index(trail, Visit, i).name;
        if (cycle->len || strcmp(earlier, name) == 0)
            g_string_append_printf(cycle, "%s needs ", earlier);
    }
    return !cycle->len || fail(error, ERROR_DATA,
                               "%s%s, which is a cycle; take one of them out of needs=", cycle->str, name);
}

char **needs_in_order(Jobs *jobs, const char *name, const Options *keys, bool complete, GError **error)
{
    g_autoptr(GArray) trail = g_array_new(false, false, sizeof(Visit));
    g_autoptr(GPtrArray) ordered = g_ptr_array_new_with_free_func(g_free);
    g_array_set_clear_func(trail, visit_clear);
    for (enter(trail, name, keys); trail->len;) {
        Visit *visit = &g_array_index(trail, Visit, trail->len - 1);
        const char *needed = visit->needs ? visit->needs[visit->next++] : NULL;
        if (!needed) {
            g_ptr_array_add(ordered, trail->len > 1 ? g_strdup(visit->name) : NULL);
            g_array_set_size(trail, trail->len - 1);
        } else if (!g_ptr_array_find_with_equal_func(ordered, needed, g_str_equal, NULL)) {
            if (!check_no_cycle(trail, needed, error))
                return NULL;
            /* Jobs may be saved in any order. */
            g_autoptr(Options) its = jobs_read_definition(jobs, needed, complete ? error : NULL);
            if (!its && complete)
                return NULL;
            enter(trail, needed, its);
        }
    }
    return (char **)g_ptr_array_free(g_steal_pointer(&ordered), false);
}
