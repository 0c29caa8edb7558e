/* What is written to start, cancel and NAME.job. */
#include "core/spec.h"
#include "jobs/jobs_folder.h"
#include "tree/control_file.h"

enum { PIECE_BYTES = 64 * 1024 };

static bool start_job(void *jobs, char **words, G_GNUC_UNUSED Cancel *cancel, GError **error)
{
    g_autoptr(GError) missing = NULL;
    g_autoptr(Options) keys = jobs_read_definition(jobs, *words, &missing);
    if (!keys && (error_code(missing) != ENOENT || !words[1])) {
        g_propagate_error(error, g_steal_pointer(&missing));
        return false;
    }
    keys = keys ? keys : options_new();
    guint saved = keys->given->len;
    for (char **pair = words + 1; *pair; pair++) {
        if (g_str_has_prefix(*pair, "every="))
            return fail(error, ERROR_DATA, "every= is for saved jobs; write it in %s.job", *words);
        if (!spec_set(keys, saved, *pair, error))
            return false;
    }
    return jobs_start(jobs, *words, keys, true, error) != 0;
}

static bool cancel_jobs(void *jobs, char **words, Cancel *cancel, GError **error)
{
    for (; *words; words++)
        if (!jobs_cancel(jobs, *words, cancel, error))
            return false;
    return true;
}

Intake *start_intake_new(Jobs *jobs)
{
    return control_intake_new((ControlFile){start_job, jobs, NULL, "NAME [KEY=VALUE]..."});
}

Intake *cancel_intake_new(Jobs *jobs)
{
    return control_intake_new((ControlFile){cancel_jobs, jobs, NULL, "NAME..."});
}

typedef struct {
    Intake intake;
    Jobs *jobs;
    char *name;
    bool appending;
} DefinitionIntake;

static bool save_definition(Intake *intake, const Delivery *delivery, GError **error)
{
    const DefinitionIntake *self = (DefinitionIntake *)intake;
    g_autofree char *added = spool_read_text(delivery->spool, SPEC_MAX_BYTES, error);
    if (!added)
        return false;
    g_autofree char *before = self->appending ? definition_find(self->jobs->history, self->name) : NULL;
    g_autofree char *text = g_strconcat(before ? before : "", added, NULL);
    return jobs_save(self->jobs, self->name, text, error);
}

/* A shell ignores what close returns, so the lines are also judged as they are written. */
static bool rehearse_definition(Intake *intake, Rereadable *bytes, G_GNUC_UNUSED Cancel *cancel,
                                GError **error)
{
    const DefinitionIntake *self = (DefinitionIntake *)intake;
    g_auto(Buffer) text = {0};
    ssize_t got;
    while ((got = bytes->read_at(bytes, text.length, buffer_reserve(&text, PIECE_BYTES + 1), PIECE_BYTES,
                                 error)) > 0) {
        text.length += (size_t)got;
        text.data[text.length] = '\0';
        const char *end = strrchr(text.data, '\n');
        g_autofree char *lines = g_strndup(text.data, end ? (size_t)(end - text.data) : 0);
        g_autoptr(Options) keys = options_new();
        g_autoptr(GError) fault = NULL;
        if (text.length > SPEC_MAX_BYTES)
            return fail(error, ERROR_DATA, "a job's definition is limited to 1 MB");
        if (!(spec_parse(lines, keys, NULL, &fault) &&
              jobs_check(self->jobs, self->name, keys, false, &fault)) &&
            error_code(fault) != SPEC_UNFINISHED) {
            fault->code = ERROR_DATA;
            g_propagate_error(error, g_steal_pointer(&fault));
            return false;
        }
    }
    return got == 0;
}

static void free_definition(Intake *intake)
{
    g_free(((DefinitionIntake *)intake)->name);
    g_free(intake);
}

Intake *definition_intake_new(Jobs *jobs, const char *name, bool appending)
{
    DefinitionIntake *self = g_new(DefinitionIntake, 1);
    *self = (DefinitionIntake){
        {.rehearse = rehearse_definition, .commit = save_definition, .free = free_definition},
        jobs,
        g_strdup(name),
        appending};
    return &self->intake;
}
