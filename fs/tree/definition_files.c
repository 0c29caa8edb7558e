/* t.ddl and t.schema. */
#include "copy/create.h"
#include "format/ddl/definition.h"
#include "spoolfs/ddl.h"
#include "tree/saved_text.h"
#include "tree/tables.h"

enum { MAX_DDL_BYTES = 16 << 20 };

char *definition_text(const Place *place, Cancel *cancel, GError **error)
{
    g_autoptr(Table) table = definition_read(&place->relation, place->options, cancel, error);
    if (!table)
        return NULL;
    return place->kind == PLACE_DDL ? ddl_print(table) : definition_to_json(table);
}

typedef struct {
    Intake intake;
    Tree *tree;
    char *subject;
    Place *place;
    char *current; /* for the rehearsal: the text of a table that exists */
} DdlIntake;

static bool refuse_change(GError **error)
{
    return fail(error, EEXIST,
                "the table exists, and a .ddl only creates; write it under a new name, or drop the "
                "table first by removing its .ddl under --allow-drop; to restore a folder, copy its .ddl "
                "files before its data, or use a job");
}

/* Writing back what is there is no change, so a second rsync of a backup succeeds. */
static bool check_same(const Place *place, const char *text, Cancel *cancel, GError **error)
{
    g_autofree char *current = definition_text(place, cancel, error);
    return current && (strcmp(current, text) == 0 || refuse_change(error));
}

static bool check_start(Intake *intake, const char *text, Cancel *cancel, GError **error)
{
    DdlIntake *self = (DdlIntake *)intake;
    if (!self->place->exists) {
        g_autofree char *settled = g_str_has_suffix(text, ";") ? g_strdup(text) : text_whole_lines(text);
        return ddl_check_start(settled, error);
    }
    if (!self->current)
        self->current = definition_text(self->place, cancel, NULL);
    return !self->current || g_str_has_prefix(self->current, text) || refuse_change(error);
}

static bool rehearse(Intake *intake, Rereadable *bytes, Cancel *cancel, GError **error)
{
    return text_rehearse(intake, check_start, bytes, cancel, error);
}

static bool commit(Intake *intake, const Delivery *delivery, GError **error)
{
    const DdlIntake *self = (DdlIntake *)intake;
    const Place *place = self->place;
    g_autofree char *text = spool_read_text(delivery->spool, MAX_DDL_BYTES, error);
    if (!text)
        return false;
    if (place->exists)
        return check_same(place, text, delivery->cancel, error);
    g_autoptr(Table) table = ddl_parse(text, error);
    if (!table ||
        !definition_create(&place->relation, table, place->options, delivery->cancel, delivery->notes, error))
        return false;
    activity_log_notes(self->tree->activity, self->subject, delivery->notes);
    activity_log(self->tree->activity, self->subject, "created the table");
    return true;
}

static void free_intake(Intake *intake)
{
    DdlIntake *self = (DdlIntake *)intake;
    place_free(self->place);
    g_free(self->current);
    g_free(self->subject);
    g_free(self);
}

Intake *ddl_intake_new(Tree *tree, const Path *path, Place *place)
{
    DdlIntake *self = g_new(DdlIntake, 1);
    *self = (DdlIntake){
        {.rehearse = rehearse, .commit = commit, .free = free_intake}, tree, g_strdup(path->text), place};
    return &self->intake;
}
