/* Keys as text: the lines of a .job or .pipe file, and the words of a line written to .jobs/start. */
#pragma once

#include "spoolfs/options.h"

enum { SPEC_MAX_BYTES = 1 << 20 };

/* The error for a text that ends inside a quote, and that more text could mend. */
enum { SPEC_UNFINISHED = EBADMSG };

/* Sets KEY=VALUE. It may override the keys before the `first`, but not repeat a list or a hook after it. */
bool spec_set(Options *options, guint first, const char *pair, GError **error);

/* Sets the keys of "key = value" lines. A value that is one quoted word loses its quotes; any other is taken
 * as it stands. `lines` is optional, and gets each key's line, as a size_t. */
bool spec_parse(const char *text, Options *options, GArray *lines, GError **error);

/* Lines that spec_parse reads back as the same keys. */
char *spec_print(const Options *options);
