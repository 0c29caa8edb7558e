#include "jobs/jobs_folder.h"

#include "core/spec.h"
#include "jobs/job_names.h"

#define FOLDER ".jobs"
#define EXTENSION ".job"
#define RUNS "runs"

typedef enum {
    START,
    CANCEL,
    LIST,
    LOG,
    LAST_ERROR,
    REJECTS,
    DEFINITION,
    TOP,
    JOB,
    RUN_LIST,
    RUN,
    RUN_FILE,
    NOTHING
} Kind;

static const char *const FIXED_NAMES[] = {"start",      "cancel",        "list.csv", "log",
                                          "last-error", "rejects.jsonl", NULL};

typedef struct {
    Provider provider;
    Tree *tree;
    Jobs *jobs;
} JobsFolder;

static bool claims(G_GNUC_UNUSED Provider *provider, const Path *path)
{
    return path->count && strcmp(path->parts[0], FOLDER) == 0;
}

static char *defined_name(const Path *path)
{
    return g_strndup(path->parts[1], strlen(path->parts[1]) - strlen(EXTENSION));
}

/* For what is in a job's folder, it also finds the run. */
static Kind identify(const JobsFolder *self, const Path *path, int64_t *run)
{
    if (path->count == 1)
        return TOP;
    for (Kind kind = START; path->count == 2 && FIXED_NAMES[kind]; kind++)
        if (strcmp(path->parts[1], FIXED_NAMES[kind]) == 0)
            return kind;
    if (path->count == 2 && *path->parts[1] != '.' && g_str_has_suffix(path->parts[1], EXTENSION))
        return DEFINITION;
    bool earlier = path->count > 2 && strcmp(path->parts[2], RUNS) == 0;
    gint64 number = 0;
    if (earlier && path->count > 3 &&
        !g_ascii_string_to_signed(path->parts[3], 10, 1, INT64_MAX, &number, NULL))
        return NOTHING;
    if (!(*run = run_find(self->jobs->history, path->parts[1], number)))
        return NOTHING;
    if (path->count == (earlier ? 5 : 3))
        return g_strv_contains(RUN_FILES, path_last(path)) ? RUN_FILE : NOTHING;
    return path->count == 2 ? JOB : !earlier || path->count > 4 ? NOTHING : number ? RUN : RUN_LIST;
}

static Content *open_file(Provider *provider, const Path *path, const Caller *caller,
                          G_GNUC_UNUSED Sighting *sighting, GError **error)
{
    const JobsFolder *self = (JobsFolder *)provider;
    Activity *activity = self->tree->activity;
    int64_t run = 0;
    if (!caller_check_owner(caller, FOLDER, error))
        return NULL;
    Kind kind = identify(self, path, &run);
    g_autofree char *name = kind == DEFINITION ? defined_name(path) : NULL;
    char *text = NULL;
    /* Another process that shares the history may have died since the last look. */
    if (kind == RUN_FILE || kind == LIST)
        settle_abandoned_runs(self->jobs);
    if (kind == RUN_FILE)
        return run_file_open(self->jobs, run, path_last(path), error);
    if (kind == LOG || kind == REJECTS)
        return spool_content_new(activity->records[kind == LOG ? RECORD_LOG : RECORD_REJECTS]);
    if (kind == START || kind == CANCEL)
        text = g_strdup("");
    else if (kind == LIST)
        text = report_list(self->jobs->history);
    else if (kind == LAST_ERROR)
        text = activity_last_error(activity);
    else if (kind == DEFINITION)
        text = definition_find(self->jobs->history, name);
    return text ? text_content_new(text) : fail_null(error, ENOENT, "there is no such file");
}

static bool stat_file(Provider *provider, const Path *path, const Caller *caller, Entry *entry,
                      GError **error)
{
    int64_t run;
    if (path->count > 1 && !caller_check_owner(caller, FOLDER, error))
        return false;
    Kind kind = identify((JobsFolder *)provider, path, &run);
    *entry = (Entry){ENTRY_FOLDER,
                     .writable = kind == START || kind == CANCEL || kind == DEFINITION || kind == TOP,
                     .private = true};
    if (kind >= TOP && kind <= RUN)
        return true;
    entry->kind = kind == RUN_FILE && run_file_waits(path_last(path)) ? ENTRY_AWAITED : ENTRY_STORED;
    Content *content = open_file(provider, path, caller, NULL, error);
    if (!content)
        return false;
    bool measured = content->size(content, &entry->size, caller->cancel, error);
    content->free(content);
    return measured;
}

static void add_all(GArray *listed, const char *const *names, const char *suffix, bool are_folders)
{
    for (; *names; names++)
        listed_add(listed, g_strconcat(*names, suffix, NULL), are_folders);
}

static bool list_files(Provider *provider, const Path *path, const Caller *caller, GArray *listed,
                       GError **error)
{
    const JobsFolder *self = (JobsFolder *)provider;
    History *history = self->jobs->history;
    int64_t run;
    if (!path->count && caller->is_owner)
        listed_add(listed, g_strdup(FOLDER), true);
    if (!claims(provider, path))
        return true;
    if (!caller_check_owner(caller, FOLDER, error))
        return false;
    Kind kind = identify(self, path, &run);
    if (kind == TOP) {
        g_auto(GStrv) saved = definitions_list(history);
        g_auto(GStrv) started = runs_list_jobs(history);
        add_all(listed, FIXED_NAMES, "", false);
        add_all(listed, (const char *const *)saved, EXTENSION, false);
        add_all(listed, (const char *const *)started, "", true);
    } else if (kind == RUN_LIST) {
        g_auto(GStrv) numbers = runs_list_numbers(history, path->parts[1]);
        add_all(listed, (const char *const *)numbers, "", true);
    } else if (kind == JOB || kind == RUN) {
        add_all(listed, RUN_FILES, "", false);
    }
    if (kind == JOB)
        listed_add(listed, g_strdup(RUNS), true);
    return kind != NOTHING || fail(error, ENOENT, "there is no such folder");
}

static bool refuse_writing(GError **error)
{
    return fail(error, EACCES, "in .jobs, only start, cancel and NAME.job can be written");
}

/* Editors and sed -i write beside a definition, under names with a dot or a tilde, or with none at all. */
static bool classify(Provider *provider, const Path *path, bool *is_scratch, GError **error)
{
    int64_t run;
    *is_scratch = identify((JobsFolder *)provider, path, &run) == NOTHING;
    return path->count == 2 || refuse_writing(error);
}

static Intake *create_file(Provider *provider, const Path *path, const Caller *caller, bool appending,
                           GError **error)
{
    const JobsFolder *self = (JobsFolder *)provider;
    int64_t run;
    if (!caller_check_owner(caller, FOLDER, error))
        return NULL;
    Kind kind = identify(self, path, &run);
    if (kind == START || kind == CANCEL)
        return kind == START ? start_intake_new(self->jobs) : cancel_intake_new(self->jobs);
    g_autofree char *name = kind == DEFINITION ? defined_name(path) : NULL;
    bool fine = name ? job_name_check(name, error) : refuse_writing(error);
    return fine ? definition_intake_new(self->jobs, name, appending) : NULL;
}

static bool remove_file(Provider *provider, const Path *path, const Caller *caller, GError **error)
{
    const JobsFolder *self = (JobsFolder *)provider;
    int64_t run;
    if (!caller_check_owner(caller, FOLDER, error))
        return false;
    if (identify(self, path, &run) != DEFINITION)
        return fail(error, EPERM, "in .jobs, only a NAME.job can be removed; old runs go by themselves");
    g_autofree char *name = defined_name(path);
    return definition_forget(self->jobs->history, name, error);
}

Provider *jobs_provider_new(Tree *tree, Jobs *jobs)
{
    JobsFolder *self = g_new(JobsFolder, 1);
    *self = (JobsFolder){
        {claims, stat_file, list_files, open_file, classify, create_file, NULL, remove_file}, tree, jobs};
    return &self->provider;
}
