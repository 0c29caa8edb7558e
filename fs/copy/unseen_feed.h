/* Passes over rows that an earlier read gave. Rows that are alike are told apart by counting. */
#pragma once

#include "copy/feed.h"

/* A word that stands for these rows: their fingerprints, sorted, in base64. */
char *rows_remember(RowSource *rows, Cancel *cancel, GError **error);

/* Takes the feed, which is a table's. */
Feed *unseen_feed_new(Feed *whole, const char *remembered);
