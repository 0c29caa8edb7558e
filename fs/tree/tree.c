#include "tree/tree.h"

#include "tree/tables.h"

Tree *tree_new(void)
{
    Tree *tree = g_new0(Tree, 1);
    tree->sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_free);
    tree->hosts = g_ptr_array_new_with_free_func((GDestroyNotify)host_free);
    tree->providers = g_ptr_array_new_with_free_func(g_free);
    tree_add_provider(tree, tables_provider_new(tree));
    tree_add_provider(tree, queries_provider_new(tree));
    tree_add_provider(tree, journals_provider_new(tree));
    tree_add_provider(tree, services_provider_new(tree));
    return tree;
}

void tree_free(Tree *tree)
{
    if (!tree)
        return;
    g_ptr_array_unref(tree->providers);
    g_ptr_array_unref(tree->sources);
    g_ptr_array_unref(tree->hosts);
    activity_free(tree->activity);
    g_free(tree->spools.path);
    g_free(tree->state_folder);
    g_free(tree);
}

void tree_add_provider(Tree *tree, Provider *provider)
{
    g_ptr_array_insert(tree->providers, 0, provider);
}

bool caller_check_owner(const Caller *caller, const char *what, GError **error)
{
    return caller->is_owner || fail(error, EACCES, "%s is for the owner of the mount alone", what);
}

static Provider *find_provider(Tree *tree, const Path *path, const Caller *caller, GError **error)
{
    if (path->options->where && !caller_check_owner(caller, "where=", error))
        return NULL;
    for (guint i = 0; i < tree->providers->len; i++) {
        Provider *provider = tree->providers->pdata[i];
        if (provider->claims(provider, path))
            return provider;
    }
    return fail_null(error, ENOENT, "there is no such source");
}

bool tree_stat(Tree *tree, const Path *path, const Caller *caller, Entry *entry, GError **error)
{
    *entry = (Entry){ENTRY_FOLDER};
    Provider *provider = path->count ? find_provider(tree, path, caller, error) : NULL;
    if (path->count && !(provider && provider->stat(provider, path, caller, entry, error)))
        return false;
    if (!entry->identity)
        entry->identity = g_strdup(path->text);
    return true;
}

GArray *tree_list(Tree *tree, const Path *folder, const Caller *caller, GError **error)
{
    g_autoptr(GArray) listed = listed_new();
    Provider *owner = folder->count ? find_provider(tree, folder, caller, error) : NULL;
    if (folder->count && !owner)
        return NULL;
    /* Below a source, no provider adds to another's folders. */
    if (owner && folder->count > 1)
        return owner->list(owner, folder, caller, listed, error) ? g_steal_pointer(&listed) : NULL;
    for (guint i = 0; i < tree->providers->len; i++) {
        Provider *provider = tree->providers->pdata[i];
        if (!provider->list(provider, folder, caller, listed, error))
            return NULL;
    }
    return g_steal_pointer(&listed);
}

Content *tree_open(Tree *tree, const Path *path, const Caller *caller, Sighting *sighting, GError **error)
{
    Provider *provider = find_provider(tree, path, caller, error);
    return provider ? provider->open(provider, path, caller, sighting, error) : NULL;
}

static bool refuse_writing(GError **error)
{
    return fail(error, EACCES, "nothing can be written here; tables go in SOURCE/SCHEMA/");
}

bool tree_classify(Tree *tree, const Path *path, const Caller *caller, bool *is_scratch, GError **error)
{
    Provider *provider = path->count > 1 ? find_provider(tree, path, caller, NULL) : NULL;
    return provider && provider->classify ? provider->classify(provider, path, is_scratch, error)
                                          : refuse_writing(error);
}

Intake *tree_create(Tree *tree, const Path *path, const Caller *caller, bool appending, GError **error)
{
    Provider *provider = find_provider(tree, path, caller, error);
    if (provider && !provider->create)
        refuse_writing(error);
    return provider && provider->create ? provider->create(provider, path, caller, appending, error) : NULL;
}

bool tree_make_folder(Tree *tree, const Path *path, const Caller *caller, GError **error)
{
    Provider *provider = find_provider(tree, path, caller, NULL);
    if (!provider || !provider->make_folder)
        return fail(error, EPERM, "no folder can be made here; mkdir in a source makes a schema");
    return provider->make_folder(provider, path, caller, error);
}

bool tree_remove(Tree *tree, const Path *path, const Caller *caller, GError **error)
{
    Provider *provider = find_provider(tree, path, caller, NULL);
    if (!provider || !provider->remove)
        return fail(error, EPERM, "this cannot be removed");
    return provider->remove(provider, path, caller, error);
}

Table *tree_define(Tree *tree, const Path *path, Cancel *cancel)
{
    Provider *provider = find_provider(tree, path, &(Caller){cancel, true}, NULL);
    return provider && provider->define ? provider->define(provider, path, cancel) : NULL;
}
