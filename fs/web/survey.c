/* Learns a schema's tables as any program could, from the listing and the .schema files. */
#include <grp.h>
#include <mntent.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "catalog/path.h"
#include "format/format.h"
#include "format/json.h"
#include "web/site.h"

static void table_clear(void *table)
{
    g_free(((SiteTable *)table)->stem);
    shape_free(((SiteTable *)table)->shape);
}

void site_clear(Site *site)
{
    g_free(site->folder);
    g_free(site->title);
    g_free(site->listen);
    g_free(site->password_file);
    g_free(site->user);
    g_free(site->group);
    g_clear_pointer(&site->tables, g_array_unref);
}

/* What follows the mount point; or NULL if the folder is in no mount of ours. */
static const char *find_inside(const char *folder)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    const char *inside = NULL;
    for (const struct mntent *entry; mounts && (entry = getmntent(mounts));)
        if (strcmp(entry->mnt_type, "fuse.spoolfs") == 0 && g_str_has_prefix(folder, entry->mnt_dir) &&
            folder[strlen(entry->mnt_dir)] == '/')
            inside = folder + strlen(entry->mnt_dir);
    if (mounts)
        endmntent(mounts);
    return inside;
}

static char *member_text(const GArray *members, const char *key)
{
    return json_text_of(json_member(members, key));
}

static bool add_table(Site *site, const char *stem, GError **error)
{
    g_autofree char *path = g_strconcat(site->folder, "/", stem, ".schema", NULL), *text = NULL;
    const char *problem;
    if (!g_file_get_contents(path, &text, NULL, error)) {
        error_append(error, "; .jobs/last-error says why");
        return false;
    }
    g_autoptr(GArray) members = json_items(text, '{', &problem);
    g_autoptr(GArray) columns =
        json_member(members, "columns") ? json_items(json_member(members, "columns"), '[', &problem) : NULL;
    if (!columns)
        return fail(error, EIO, "%s lists no columns; use one version of spoolfs to mount and to publish",
                    path);
    g_autofree char *kind = member_text(members, "kind");
    SiteTable table = {g_strdup(stem), shape_new(), g_strcmp0(kind, "view") == 0};
    for (guint i = 0; i < columns->len; i++) {
        g_autoptr(GArray) about = json_items(g_array_index(columns, JsonItem, i).json, '{', &problem);
        g_autofree char *name = member_text(about, "name"), *type = member_text(about, "type");
        Column *column = shape_add(table.shape, name, type_parse(type ? type : ""));
        column->type_name = g_steal_pointer(&type);
        column->not_null = g_strcmp0(json_member(about, "nullable"), "false") == 0;
    }
    g_array_append_val(site->tables, table);
    return true;
}

static int compare_tables(const void *a, const void *b)
{
    return strcmp(((const SiteTable *)a)->stem, ((const SiteTable *)b)->stem);
}

static bool add_tables(Site *site, GError **error)
{
    g_autoptr(GDir) files = g_dir_open(site->folder, 0, error);
    site->tables = g_array_new(false, false, sizeof(SiteTable));
    g_array_set_clear_func(site->tables, table_clear);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        FileType type;
        size_t length;
        g_autofree char *stem =
            *name != '.' && file_type_of(name, &type, &length) ? g_strndup(name, length) : NULL;
        if (stem && !add_table(site, stem, error))
            return false;
    }
    g_array_sort(site->tables, compare_tables);
    return files != NULL;
}

bool site_survey(Site *site, const char *folder, GError **error)
{
    struct stat about;
    if (!(site->folder = realpath(folder, NULL)) || stat(site->folder, &about) < 0)
        return fail_errno(error, "cannot open %s", folder);
    const char *inside = find_inside(site->folder);
    g_autoptr(Path) path = inside ? path_parse(inside, NULL) : NULL;
    if (!path || path->count != 2 || *path->parts[0] == '.' || *path->parts[1] == '.')
        return fail(error, ERROR_DATA, "%s is not a schema in a mount; give MOUNTPOINT/SOURCE/SCHEMA",
                    folder);
    site->title = g_strdup(path->text);
    const struct passwd *user = getpwuid(about.st_uid);
    const struct group *group = getgrgid(about.st_gid);
    site->user = user && group ? g_strdup(user->pw_name) : NULL;
    site->group = user && group ? g_strdup(group->gr_name) : NULL;
    return add_tables(site, error);
}
