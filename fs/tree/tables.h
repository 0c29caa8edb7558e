/* The providers of tables, queries, journals and services, and the files that they share. */
#pragma once

#include "copy/export.h"
#include "tree/tree.h"

Provider *tables_provider_new(Tree *tree);
Provider *queries_provider_new(Tree *tree);
Provider *journals_provider_new(Tree *tree);
Provider *services_provider_new(Tree *tree);

/* What a path in .queries names, as a place with a query for its relation. */
bool path_is_in_queries(const Path *path);
Place *query_resolve(Tree *tree, const Path *path, GError **error);

/* Takes the supplier. The export starts at the first read, or the first need for the size. */
Content *supplied_content_new(Tree *tree, const Path *path, Supplier *supplier, bool may_be_saved,
                              Sighting *sighting);

/* These take the place. */
Content *export_content_new(Tree *tree, const Path *path, Place *place, Sighting *sighting);
Intake *rows_intake_new(Tree *tree, const Path *path, Place *place, bool appending);
Intake *ddl_intake_new(Tree *tree, const Path *path, Place *place);

/* The text of t.ddl or t.schema. */
char *definition_text(const Place *place, Cancel *cancel, GError **error);
