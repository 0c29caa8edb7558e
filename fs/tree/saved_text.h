/* A small text that is checked when it is written, and then kept as a file in the state folder. */
#pragma once

#include "tree/provider.h"

typedef struct SavedText SavedText;
struct SavedText {
    char *file;
    bool (*check)(const SavedText *self, const char *text, Cancel *cancel, GError **error);
    void *context;
};

/* Takes the file's name. */
Intake *saved_text_intake_new(SavedText plan, bool appending);
