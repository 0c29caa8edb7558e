#include "tree/saved_text.h"

#include "catalog/listing.h"
#include "core/spec.h"
#include "format/text_input.h"

/* Each check starts over, so a text that is long or comes in many pieces is left to the close. */
enum { MOST_REHEARSED_BYTES = SPEC_MAX_BYTES, MOST_TIME_MS = 3000 };

typedef struct {
    Intake intake;
    SavedText plan;
    char *before; /* what an append adds to; or NULL */
} TextIntake;

char *text_whole_lines(const char *text)
{
    const char *last = strrchr(text, '\n');
    return g_strndup(text, last ? (size_t)(last + 1 - text) : 0);
}

bool text_rehearse(Intake *intake, StartCheck check, Rereadable *bytes, Cancel *cancel, GError **error)
{
    g_auto(Buffer) text = {0};
    gint64 spent = 0;
    while (intake->writer_ignores_close && text.length < MOST_REHEARSED_BYTES &&
           spent / 1000 < MOST_TIME_MS) {
        size_t room = MOST_REHEARSED_BYTES - text.length;
        ssize_t got = bytes->read_at(bytes, text.length, buffer_reserve(&text, room + 1), room, error);
        if (got <= 0)
            return got == 0;
        text.length += (size_t)got;
        text.data[text.length] = '\0';
        /* A write may end within a character, but a line does not. */
        const char *invalid;
        if (!g_utf8_validate_len(text.data, text.length, &invalid)) {
            if (memchr(invalid, '\n', text.length - (size_t)(invalid - text.data)))
                return fail(error, ERROR_DATA, "the file is not UTF-8 text; save it as UTF-8");
            continue;
        }
        gint64 start = g_get_monotonic_time();
        Patience patience = patience_of(cancel, MOST_TIME_MS - (int)(spent / 1000));
        if (!check(intake, text.data + (g_str_has_prefix(text.data, UTF8_BOM) ? strlen(UTF8_BOM) : 0),
                   &patience.cancel, error))
            return false;
        spent += g_get_monotonic_time() - start;
    }
    return true;
}

static bool check_start(Intake *intake, const char *added, Cancel *cancel, GError **error)
{
    const TextIntake *self = (TextIntake *)intake;
    g_autofree char *text = g_strconcat(self->before ? self->before : "", added, NULL);
    return self->plan.check_start(&self->plan, text, cancel, error);
}

static bool rehearse(Intake *intake, Rereadable *bytes, Cancel *cancel, GError **error)
{
    return text_rehearse(intake, check_start, bytes, cancel, error);
}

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
    *self = (TextIntake){{.rehearse = rehearse, .commit = save_text, .free = free_intake}, plan};
    if (appending)
        g_file_get_contents(plan.file, &self->before, NULL, NULL);
    return &self->intake;
}
