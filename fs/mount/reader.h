/* A file that is open for reading. A table is read within a visit, unless the program is known to need less.
 * Any thread may call these. */
#pragma once

#include "mount/visits.h"

typedef struct Reader Reader;

/* With `for_maps`, it goes through the kernel's page cache if the program might map it. */
Reader *reader_open(Tree *tree, Exports *exports, Visits *visits, const Visitor *opener, bool for_maps,
                    GError **error);

/* Takes the content. */
Reader *reader_of(Content *content, time_t modified);
void reader_free(Reader *reader);

ssize_t reader_read(Reader *reader, uint64_t offset, char *to, size_t length, Cancel *cancel, GError **error);
bool reader_close(Reader *reader, GError **error);
Sighting *reader_sighting(const Reader *reader);

/* The version may have no time. */
bool reader_measure(Reader *reader, Version *version, Cancel *cancel, GError **error);
bool reader_measure_by_name(Visits *visits, const Visitor *asker, Version *version, GError **error);

bool reader_is_cached(const Reader *reader);
