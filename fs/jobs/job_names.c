#include "jobs/job_names.h"

#include <string.h>

bool job_name_check(const char *name, GError **error)
{
    static const char *const TAKEN[] = {"start", "cancel", "log", "last-error", STRATEGIES_FOLDER, NULL};
    if (g_strv_contains(TAKEN, name))
        return fail(error, ERROR_DATA, "\"%s\" is a file of .jobs; give the job another name", name);
    size_t length = strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-");
    if (length && length <= 200 && !name[length])
        return true;
    /* What follows an = may hold a password. */
    return fail(error, ERROR_DATA,
                "\"%.*s\" cannot name a job; start with a name of letters, digits, _ and -",
                (int)MIN(strcspn(name, "=:") + 1, 60), name);
}
