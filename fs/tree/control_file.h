/* A file whose lines are commands, in a shell's words. Each is obeyed within the write that ends it. */
#pragma once

#include "tree/provider.h"

typedef struct {
    bool (*command)(void *context, char **words, Cancel *cancel, GError **error);
    void *context;
    void (*free_context)(void *context); /* optional */
    const char *form;                    /* of a line, for a message */
} ControlFile;

Intake *control_intake_new(ControlFile plan);
