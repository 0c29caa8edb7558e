/* What is written to start, cancel and NAME.job. */
#include "core/spec.h"
#include "jobs/jobs_folder.h"

enum { PIECE_BYTES = 64 * 1024 };

typedef bool (*Command)(Jobs *jobs, char **words, GError **error);

typedef struct {
    Intake intake;
    Jobs *jobs;
    Command command;
    GString *unread;
} Control;

static bool start_job(Jobs *jobs, char **words, GError **error)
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

static bool cancel_jobs(Jobs *jobs, char **words, GError **error)
{
    for (; *words; words++)
        if (!jobs_cancel(jobs, *words, &jobs->stopping, error))
            return false;
    return true;
}

/* Obeys each whole line. A line goes on while a quote is open. */
static bool obey(Intake *intake, const char *bytes, size_t length, GError **error)
{
    Control *self = (Control *)intake;
    GString *unread = g_string_append_len(self->unread, bytes, (gssize)length);
    if (unread->len > SPEC_MAX_BYTES || memchr(bytes, '\0', length))
        return fail(error, ERROR_DATA, "write a line of text: NAME [KEY=VALUE]...");

    for (const char *end = unread->str; (end = strchr(end, '\n'));) {
        g_autofree char *line = g_strchomp(g_strndup(unread->str, (size_t)(end++ - unread->str)));
        g_auto(GStrv) words = NULL;
        g_autoptr(GError) unparsed = NULL;
        if (!g_shell_parse_argv(line, NULL, &words, &unparsed) &&
            !g_error_matches(unparsed, G_SHELL_ERROR, G_SHELL_ERROR_EMPTY_STRING))
            continue;
        end = g_string_erase(unread, 0, end - unread->str)->str;
        if (words && !self->command(self->jobs, words, error))
            return false;
    }
    return !unread->len || unread->str[unread->len - 1] != '\n' ||
           fail(error, ERROR_DATA, "a quote is not closed; write a value of several lines in a .job file");
}

static void free_control(Intake *intake)
{
    g_string_free(((Control *)intake)->unread, true);
    g_free(intake);
}

static Intake *control_new(Jobs *jobs, Command command)
{
    Control *self = g_new(Control, 1);
    *self = (Control){{.free = free_control, .obey = obey}, jobs, command, g_string_new(NULL)};
    return &self->intake;
}

Intake *start_intake_new(Jobs *jobs)
{
    return control_new(jobs, start_job);
}

Intake *cancel_intake_new(Jobs *jobs)
{
    return control_new(jobs, cancel_jobs);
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
