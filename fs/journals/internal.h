/* What journal.c and subscribers.c share. */
#pragma once

#include "journals/journal.h"
#include "spoolfs/journaler.h"
#include "staging/bookmarks.h"

/* The journal's own bookmark has no owner, and holds what describe_fit said when it was installed. */
#define NO_SUBSCRIBER ""

/* A journal, in a transaction. */
typedef struct {
    Lease lease; /* unless the connection is the caller's */
    Connection *db;
    const Journaler *journaler;
    Bookmarks marks;
    TableName log;
    char *installed; /* NULL if there is no journal */
    Table *table;    /* NULL if it has been dropped */
    bool fits;
} Journal;

bool journal_look(Journal *journal, Connection *db, const TableName *table, GError **error);
/* Begins a transaction, and fails with ENOENT if there is no journal. */
bool journal_open(Journal *journal, const Relation *table, bool writing, Cancel *cancel, GError **error);
void journal_clear(Journal *journal);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Journal, journal_clear)

/* In place of whatever is there. */
bool journal_install(Journal *journal, GError **error);
