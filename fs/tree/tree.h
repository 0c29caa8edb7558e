/* The mounted tree: what its providers share, and the one place that picks a provider for a path and supplies
 * what it leaves out. */
#pragma once

#include "catalog/place.h"
#include "spoolfs/host.h"
#include "tree/provider.h"

typedef struct {
    GPtrArray *sources;
    GPtrArray *hosts;
    SpoolFolder spools;
    char *state_folder;
    bool allow_drop;
    Activity *activity;
    Cancel stopping;      /* the parent of every other */
    GPtrArray *providers; /* the first to claim a path serves it; each is freed with g_free */
} Tree;

/* With the providers of tables, queries, journals and services. The caller fills in the settings and the
 * activity. */
Tree *tree_new(void);
void tree_free(Tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, tree_free)

/* Takes the provider, and puts it before those already there. */
void tree_add_provider(Tree *tree, Provider *provider);

bool tree_stat(Tree *tree, const Path *path, const Caller *caller, Entry *entry, GError **error);
GArray *tree_list(Tree *tree, const Path *folder, const Caller *caller, GError **error);
Content *tree_open(Tree *tree, const Path *path, const Caller *caller, Sighting *sighting, GError **error);
bool tree_classify(Tree *tree, const Path *path, const Caller *caller, bool *is_scratch, GError **error);
Intake *tree_create(Tree *tree, const Path *path, const Caller *caller, bool appending, GError **error);
bool tree_make_folder(Tree *tree, const Path *path, const Caller *caller, GError **error);
bool tree_remove(Tree *tree, const Path *path, const Caller *caller, GError **error);
Table *tree_define(Tree *tree, const Path *path, Cancel *cancel);

bool caller_check_owner(const Caller *caller, const char *what, GError **error);
