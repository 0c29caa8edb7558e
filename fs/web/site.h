/* What `spoolfs publish` makes of a schema's folder: files that let nginx serve it. */
#pragma once

#include "spoolfs/shape.h"

#define SITE_DESCRIPTION_FILE "openapi.json"

typedef struct {
    char *stem; /* of its files */
    Shape *shape;
    bool is_view;
} SiteTable;

typedef struct {
    char *folder;        /* absolute */
    char *title;         /* SOURCE/SCHEMA */
    char *listen;        /* ADDRESS:PORT */
    char *password_file; /* absolute; or NULL */
    char *user, *group;  /* that own the mount; or NULLs */
    bool is_writable;
    GArray *tables; /* of SiteTable */
} Site;

void site_clear(Site *site);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Site, site_clear)

/* Fills in the folder, its title, its owner and its tables, by reading the mount. */
bool site_survey(Site *site, const char *folder, GError **error);

char *site_spell_nginx(const Site *site, GError **error);
char *site_spell_openapi(const Site *site);
