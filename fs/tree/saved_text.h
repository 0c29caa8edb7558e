/* A small text that is checked when it is written, and then kept as a file in the state folder. */
#pragma once

#include "tree/provider.h"

typedef struct SavedText SavedText;
struct SavedText {
    char *file;
    bool (*check)(const SavedText *self, const char *text, Cancel *cancel, GError **error);
    void *context;
    /* For a text that is still being written: fails only for what no more text could mend. */
    bool (*check_start)(const SavedText *self, const char *text, Cancel *cancel, GError **error);
};

/* Takes the file's name. */
Intake *saved_text_intake_new(SavedText plan, bool appending);

typedef bool (*StartCheck)(Intake *intake, const char *text, Cancel *cancel, GError **error);

/* The rehearsal of any intake of text: each time the file has grown, it checks all of it, less a BOM. */
bool text_rehearse(Intake *intake, StartCheck check, Rereadable *bytes, Cancel *cancel, GError **error);

/* Up to its last line feed. */
char *text_whole_lines(const char *text);
