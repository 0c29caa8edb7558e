#include "tree/saved_text.h"

#include "core/spec.h"
#include "format/text_input.h"

typedef struct {
    Intake intake;
    SavedText plan;
    char *before; /* what an append adds to; or NULL */
} TextIntake;

static bool save_text(Intake *intake, const Delivery *delivery, GError **error)
{
    const TextIntake *self = (TextIntake *)intake;
    g_autofree char *added = spool_read_text(delivery->spool, SPEC_MAX_BYTES, error);
    if (!added)
        return false;
    const char *bare = added + (g_str_has_prefix(added, UTF8_BOM) ? strlen(UTF8_BOM) : 0);
    g_autofree char *text = g_strconcat(self->before ? self->before : "", bare, NULL);
    g_autofree char *folder = g_path_get_dirname(self->plan.file);
    if (!self->plan.check(&self->plan, text, delivery->cancel, error))
        return false;
    if (g_mkdir_with_parents(folder, 0700) < 0)
        return fail_errno(error, "cannot make the folder %s", folder);
    return g_file_set_contents_full(self->plan.file, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

static void free_intake(Intake *intake)
{
    TextIntake *self = (TextIntake *)intake;
    g_free(self->plan.file);
    g_free(self->before);
    g_free(self);
}

Intake *saved_text_intake_new(SavedText plan, bool appending)
{
    TextIntake *self = g_new(TextIntake, 1);
    *self = (TextIntake){{.commit = save_text, .free = free_intake}, plan};
    if (appending)
        g_file_get_contents(plan.file, &self->before, NULL, NULL);
    return &self->intake;
}
