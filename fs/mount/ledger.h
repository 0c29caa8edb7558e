/* Remembers which process has read which file. That tells a save what it would overwrite, and a new table
 * where its bytes came from. */
#pragma once

#include "mount/process.h"
#include "tree/provider.h"

typedef struct Ledger Ledger;

Ledger *ledger_new(void);
void ledger_free(Ledger *ledger);

void ledger_record(Ledger *ledger, const Process *reader, const char *identity, const char *path,
                   Sighting *sighting);

/* What the process last read of the whole of a thing; or NULL. It is a copy, since other processes may have
 * read the same export. The caller unrefs it. */
Sighting *ledger_last_seen(Ledger *ledger, const Process *reader, const char *identity);

/* Puts that copy, which a save has brought up to date, in its place. */
void ledger_record_save(Ledger *ledger, const Process *reader, const char *identity, Sighting *sighting);

/* The path of a file of this size that the writer has read, or that a parent running the same program has, as
 * with rsync. One with the same name wins. NULL if there is none, or no telling which. */
char *ledger_find_origin(Ledger *ledger, const Process *writer, uint64_t size, const char *name);

bool ledger_has_read(Ledger *ledger, const Process *reader, const char *identity);
