/* Each line is one KEY=VALUE. What is accepted must survive being copied and laid over other options. */
#include "fuzz.h"
#include "spoolfs/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) pairs = g_strsplit(text, "\n", -1);
    g_autoptr(Options) options = options_new();
    for (size_t i = 0; pairs[i]; i++) {
        g_autoptr(GError) error = NULL;
        int64_t bytes;
        bool accepted = options_set_pair(options, pairs[i], (OptionScope)(1 << i % 3), &error);
        g_assert(accepted == !error);
        size_parse(pairs[i], &bytes, NULL);
    }
    g_autoptr(Options) copy = options_copy(options);
    options_overlay(copy, options);
    g_assert(options_change_spelling(copy) == options_change_spelling(options));
    return 0;
}
