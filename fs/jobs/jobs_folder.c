#include "jobs/jobs_folder.h"

#define FOLDER ".jobs"
#define LAST_ERROR "last-error"

static const char *const RECORD_NAMES[RECORD_KINDS] = {
    [RECORD_LOG] = "log", [RECORD_REJECTS] = "rejects.jsonl"};

typedef struct {
    Provider provider;
    Tree *tree;
} JobsFolder;

static bool claims(G_GNUC_UNUSED Provider *provider, const Path *path)
{
    return path->count && strcmp(path->parts[0], FOLDER) == 0;
}

static Content *open_file(Provider *provider, const Path *path, const Caller *caller,
                          G_GNUC_UNUSED Sighting *sighting, GError **error)
{
    Activity *activity = ((JobsFolder *)provider)->tree->activity;
    const char *name = path->count == 2 ? path_last(path) : "";
    if (!caller_check_owner(caller, FOLDER, error))
        return NULL;
    if (strcmp(name, LAST_ERROR) == 0)
        return text_content_new(activity_last_error(activity));
    for (size_t i = 0; i < RECORD_KINDS; i++)
        if (strcmp(name, RECORD_NAMES[i]) == 0)
            return spool_content_new(activity->records[i]);
    return fail_null(error, ENOENT, "there is no such file");
}

static bool stat_file(Provider *provider, const Path *path, const Caller *caller, Entry *entry,
                      GError **error)
{
    *entry = (Entry){path->count == 1 ? ENTRY_FOLDER : ENTRY_STORED, .private = true};
    if (path->count == 1)
        return true;
    Content *content = open_file(provider, path, caller, NULL, error);
    if (!content)
        return false;
    bool measured = content->size(content, &entry->size, caller->cancel, error);
    content->free(content);
    return measured;
}

static bool list_files(Provider *provider, const Path *path, const Caller *caller, GArray *listed,
                       GError **error)
{
    if (!path->count && caller->is_owner)
        listed_add(listed, g_strdup(FOLDER), true);
    if (!claims(provider, path))
        return true;
    listed_add(listed, g_strdup(LAST_ERROR), false);
    for (size_t i = 0; i < RECORD_KINDS; i++)
        listed_add(listed, g_strdup(RECORD_NAMES[i]), false);
    return caller_check_owner(caller, FOLDER, error);
}

Provider *jobs_provider_new(Tree *tree)
{
    JobsFolder *self = g_new(JobsFolder, 1);
    *self = (JobsFolder){{claims, stat_file, list_files, open_file}, tree};
    return &self->provider;
}
