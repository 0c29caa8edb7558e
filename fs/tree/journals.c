/* SOURCE/.journals: a folder for each journal, with its changes and its subscribers. */
#include "journals/journal.h"
#include "tree/tables.h"

#define CHANGES "changes"
#define SUBSCRIBERS "subscribers"

enum { CHANGES_ESTIMATE = 4096, PENDING_ESTIMATE = 32 };

typedef struct {
    Provider provider;
    Tree *tree;
} Journals;

typedef enum { TOP, JOURNAL, CHANGE_LIST, SUBSCRIBER_LIST, SUBSCRIBER } Kind;

typedef struct {
    Kind kind;
    Relation table;
    FileType type;
    char *subscriber;
} Named;

static void named_clear(Named *named)
{
    relation_clear(&named->table);
    g_free(named->subscriber);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Named, named_clear)

static bool claims(Provider *provider, const Path *path)
{
    return path->count >= 2 && strcmp(path->parts[1], JOURNALS_FOLDER) == 0 &&
           sources_find(((Journals *)provider)->tree->sources, path);
}

/* By the path alone. */
static bool identify(Provider *provider, const Path *path, const Caller *caller, Named *named, GError **error)
{
    size_t stem;
    named->table.source = sources_find(((Journals *)provider)->tree->sources, path);
    if (path->count == 2)
        return true;
    if (!caller_check_owner(caller, JOURNALS_FOLDER, error))
        return false;
    if (!journal_folder_parse(path->parts[2], &named->table.table))
        return fail(error, ENOENT,
                    "a journal's folder is named SCHEMA.TABLE, as in main.orders or public.orders");
    bool subscribers = path->count > 3 && strcmp(path->parts[3], SUBSCRIBERS) == 0;
    if (path->count == 3 || (path->count == 4 && subscribers))
        named->kind = subscribers ? SUBSCRIBER_LIST : JOURNAL;
    else if (path->count == 5 && subscribers &&
             (named->subscriber = name_decode(path->parts[4], strlen(path->parts[4]))))
        named->kind = SUBSCRIBER;
    else if (path->count == 4 && file_type_of(path->parts[3], &named->type, &stem) &&
             stem == strlen(CHANGES) && g_str_has_prefix(path->parts[3], CHANGES))
        named->kind = CHANGE_LIST;
    return named->kind != TOP || fail(error, ENOENT, "there is no such file");
}

static bool stat_journal(Provider *provider, const Path *path, const Caller *caller, Entry *entry,
                         GError **error)
{
    g_auto(Named) named = {0};
    if (!identify(provider, path, caller, &named, error))
        return false;
    *entry = (Entry){ENTRY_FOLDER, .writable = named.kind == TOP || named.kind >= SUBSCRIBER_LIST,
                     .private = true};
    if (named.kind == TOP)
        return true;
    g_auto(GStrv) subscribers = journal_list_subscribers(&named.table, caller->cancel, error);
    if (named.kind == CHANGE_LIST || named.kind == SUBSCRIBER) {
        entry->kind = ENTRY_GENERATED;
        entry->size = named.subscriber ? PENDING_ESTIMATE : CHANGES_ESTIMATE;
    }
    return subscribers &&
           (!named.subscriber || g_strv_contains((const char *const *)subscribers, named.subscriber) ||
            fail(error, ENOENT, "there is no such subscriber"));
}

static bool list_journals(Provider *provider, const Path *path, const Caller *caller, GArray *listed,
                          GError **error)
{
    g_auto(Named) named = {0};
    const Source *source = sources_find(((Journals *)provider)->tree->sources, path);
    if (path->count == 1 && caller->is_owner && source && source->driver->journaler)
        listed_add(listed, g_strdup(JOURNALS_FOLDER), true);
    if (!claims(provider, path))
        return true;
    if (!caller_check_owner(caller, JOURNALS_FOLDER, error) ||
        !identify(provider, path, caller, &named, error))
        return false;
    if (named.kind == JOURNAL) {
        listed_add(listed, g_strdup(CHANGES ".csv"), false);
        listed_add(listed, g_strdup(CHANGES ".jsonl"), false);
        listed_add(listed, g_strdup(SUBSCRIBERS), true);
        return true;
    }
    bool is_top = named.kind == TOP;
    g_auto(GStrv) names = is_top ? journals_list(named.table.source, caller->cancel, error)
                                 : journal_list_subscribers(&named.table, caller->cancel, error);
    for (char **name = names; names && *name; name++)
        listed_add(listed, is_top ? g_strdup(*name) : name_encode(*name), is_top);
    return names != NULL;
}

static Content *open_journal(Provider *provider, const Path *path, const Caller *caller, Sighting *sighting,
                             GError **error)
{
    Tree *tree = ((Journals *)provider)->tree;
    g_auto(Named) named = {0};
    int64_t pending;
    if (!identify(provider, path, caller, &named, error))
        return NULL;
    if (named.subscriber &&
        !journal_count_pending(&named.table, named.subscriber, caller->cancel, &pending, error))
        return NULL;
    if (named.subscriber)
        return text_content_new(pending == NO_COUNT
                                    ? g_strdup("pending=all\n")
                                    : g_strdup_printf("pending=%" G_GINT64_FORMAT "\n", pending));
    char *query = journal_changes_query(&named.table, caller->cancel, error);
    return query ? export_content_new(tree, path, place_of_query(named.table.source, path, query, named.type),
                                      sighting)
                 : NULL;
}

static bool start(Provider *provider, const Path *path, const Caller *caller, GError **error)
{
    g_auto(Named) named = {0};
    if (!identify(provider, path, caller, &named, error) ||
        !(named.kind == JOURNAL || fail(error, EPERM, "no folder can be made in a journal")) ||
        !journal_start(&named.table, caller->cancel, error))
        return false;
    activity_log(((Journals *)provider)->tree->activity, path->text, "started the journal");
    return true;
}

static bool stop(Provider *provider, const Path *path, const Caller *caller, GError **error)
{
    g_auto(Named) named = {0};
    if (!identify(provider, path, caller, &named, error))
        return false;
    if (named.kind != JOURNAL && named.kind != SUBSCRIBER)
        return fail(error, EPERM, "only a subscriber can be removed with rm, and a whole journal with rmdir");
    if (!(named.subscriber ? journal_unsubscribe(&named.table, named.subscriber, caller->cancel, error)
                           : journal_stop(&named.table, caller->cancel, error)))
        return false;
    activity_log(((Journals *)provider)->tree->activity, path->text, "removed the %s",
                 named.subscriber ? "subscriber" : "journal");
    return true;
}

Provider *journals_provider_new(Tree *tree)
{
    Journals *self = g_new(Journals, 1);
    *self = (Journals){{claims, stat_journal, list_journals, open_journal, NULL, NULL, start, stop}, tree};
    return &self->provider;
}
