/* Makes, reads and drops definitions. */
#pragma once

#include "catalog/source.h"

/* Gives a definition its new name and style of names, and checks that the database can hold those. */
bool definition_adapt(Table *table, const TableName *name, const DatabaseDriver *driver,
                      const Options *options, GError **error);

/* Gives an adapted definition what its first load's mode needs: a key, or the columns of a history. */
bool definition_suit_mode(Table *table, LoadMode mode, const Options *options, GError **error);

Table *definition_read(const Relation *relation, const Options *options, Cancel *cancel, GError **error);

/* Creates the whole of a definition, which it adapts, in one transaction. */
bool definition_create(const Relation *target, Table *table, const Options *options, Cancel *cancel,
                       Notes *notes, GError **error);

bool definition_drop(const Relation *target, const Options *options, Cancel *cancel, GError **error);
bool schema_create(Source *source, const char *name, Cancel *cancel, GError **error);
