/* .jobs/strategies: the built-in strategies, to read and to copy. */
#include "jobs/job_names.h"
#include "jobs/jobs_folder.h"
#include "staging/template.h"

static bool claims(G_GNUC_UNUSED Provider *provider, const Path *path)
{
    return path->count >= 2 && strcmp(path->parts[0], ".jobs") == 0 &&
           strcmp(path->parts[1], STRATEGIES_FOLDER) == 0;
}

static const char *find(const Path *path, const Caller *caller, GError **error)
{
    if (!caller_check_owner(caller, ".jobs", error))
        return NULL;
    const char *text = path->count == 3 && g_str_has_suffix(path_last(path), ".sql")
                           ? built_in_strategy(path_last(path))
                           : NULL;
    return text ? text : fail_null(error, ENOENT, "there is no such strategy");
}

static bool stat_strategy(G_GNUC_UNUSED Provider *provider, const Path *path, const Caller *caller,
                          Entry *entry, GError **error)
{
    const char *text = path->count == 2 ? "" : find(path, caller, error);
    if (text)
        *entry = (Entry){*text ? ENTRY_STORED : ENTRY_FOLDER, strlen(text), .private = true};
    return text != NULL;
}

static bool list_strategies(Provider *provider, const Path *path, G_GNUC_UNUSED const Caller *caller,
                            GArray *listed, G_GNUC_UNUSED GError **error)
{
    if (path->count == 1 && strcmp(path->parts[0], ".jobs") == 0)
        listed_add(listed, g_strdup(STRATEGIES_FOLDER), true);
    for (const BuiltInStrategy *strategy = BUILT_IN_STRATEGIES; claims(provider, path) && strategy->name;
         strategy++)
        listed_add(listed, g_strdup(strategy->name), false);
    return true;
}

static Content *open_strategy(G_GNUC_UNUSED Provider *provider, const Path *path, const Caller *caller,
                              G_GNUC_UNUSED Sighting *sighting, GError **error)
{
    const char *text = find(path, caller, error);
    return text ? text_content_new(g_strdup(text)) : NULL;
}

Provider *strategies_provider_new(void)
{
    Provider provider = {claims, stat_strategy, list_strategies, open_strategy};
    return g_memdup2(&provider, sizeof provider);
}
